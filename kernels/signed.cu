// A full load that each SM signs. A block asks for so much shared memory that no two fit on one SM,
// fills it from the seed, and multiplies what it holds, round after round. Every accumulator of
// every round goes into a signature, which is left beside the SM's number.
//
// The host defines TYPE. Hopper uses warpgroup MMA; other cards use mma.sync, or FMA for a type
// that their tensor cores lack.

typedef unsigned long long u64;

#define FP64 0
#define FP32 1
#define TF32 2
#define FP16 3
#define BF16 4
#define FP8 5
#ifndef TYPE
#define TYPE FP16
#endif

struct Row {
    u64 sm, signature, flops;  // of one round
};

constexpr unsigned THREADS = 256, SLICES = 16;  // a round has one step for each slice of k

__device__ __forceinline__ u64 mix(u64 x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
    x = (x ^ x >> 27) * 0x94D049BB133111EBull;
    return x ^ x >> 31;
}

// Numbers of either sign from 1/8 up to 2, with random mantissas.
__device__ __forceinline__ u64 as_operands(u64 x) {
    if (TYPE == FP64) return (x & 0x803FFFFFFFFFFFFFull) | 0x3FC0000000000000ull;
    if (TYPE == FP16) return (x & 0x8FFF8FFF8FFF8FFFull) | 0x3000300030003000ull;
    if (TYPE == BF16) return (x & 0x81FF81FF81FF81FFull) | 0x3E003E003E003E00ull;
    if (TYPE == FP8) return (x & 0x9F9F9F9F9F9F9F9Full) | 0x2020202020202020ull;
    return (x & 0x81FFFFFF81FFFFFFull) | 0x3E0000003E000000ull;
}

// The elements of 32 bytes, which is one slice of k.
constexpr unsigned K = TYPE == FP8 ? 32 : TYPE >= FP16 ? 16 : TYPE == FP64 ? 4 : 8;

#if TYPE == FP64
typedef double Sum;
__device__ __forceinline__ u64 bits_of(double x) {
    const u64 bits = __double_as_longlong(x);
    return bits ^ bits >> 32;
}
#else
typedef float Sum;
__device__ __forceinline__ unsigned bits_of(float x) { return __float_as_uint(x); }
#endif

constexpr unsigned SUMS = 512 / sizeof(Sum);  // in each thread

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && TYPE >= TF32

// Four stages, each of 128 rows of A and 256 of B. A row has 128 bytes, which is four slices.
constexpr unsigned A_BYTES = 128 * 128, STAGE_BYTES = 3 * A_BYTES, BYTES = 4 * STAGE_BYTES;
// The tensor cores idle while the sums are signed, so a round goes over the slices many times.
constexpr unsigned PASSES = 16;
constexpr u64 FLOPS = 2ull * 128 * 256 * K * SLICES * PASSES;

#if TYPE == TF32
#define SHAPE "m64n256k8.f32.tf32.tf32"
#elif TYPE == FP16
#define SHAPE "m64n256k16.f32.f16.f16"
#elif TYPE == BF16
#define SHAPE "m64n256k16.f32.bf16.bf16"
#else
#define SHAPE "m64n256k32.f32.e4m3.e4m3"
#endif
#if TYPE == FP16 || TYPE == BF16
#define TRANSPOSES ", 0, 0"
#else
#define TRANSPOSES
#endif
#define TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define D4(n) "+f"(d[n]), "+f"(d[n + 1]), "+f"(d[n + 2]), "+f"(d[n + 3])
#define D32(n) D4(n), D4(n + 4), D4(n + 8), D4(n + 12), D4(n + 16), D4(n + 20), D4(n + 24), D4(n + 28)

// With the 128-byte swizzle, and groups of eight rows 1024 bytes apart.
__device__ __forceinline__ u64 descriptor(unsigned tile, unsigned slice) {
    const unsigned address = tile + slice / 4 * STAGE_BYTES + slice % 4 * 32;
    return (address & 0x3FFFF) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

__device__ __forceinline__ void multiply(Sum (&d)[SUMS], const void* data, unsigned round) {
    const unsigned base = __cvta_generic_to_shared(data);
    const unsigned group = __shfl_sync(~0u, threadIdx.x / 128, 0);
#pragma unroll 1
    for (unsigned pass = 0; pass < PASSES; pass++) {
        asm volatile("wgmma.fence.sync.aligned;" : D32(0), D32(32), D32(64), D32(96) : : "memory");
#pragma unroll
        for (unsigned slice = 0; slice < SLICES; slice++) {
            const unsigned of_a = (slice + pass + round) % SLICES;
            asm volatile("{.reg .pred adds; setp.ne.u32 adds, %130, 0;"
                         "wgmma.mma_async.sync.aligned." SHAPE " {" TEN() TEN(1) TEN(2) TEN(3) TEN(4)
                         TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
                         "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, adds, 1, 1" TRANSPOSES ";}"
                         : D32(0), D32(32), D32(64), D32(96)
                         : "l"(descriptor(base + group * A_BYTES / 2, of_a)),
                           "l"(descriptor(base + A_BYTES, slice)), "r"(slice | pass));
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : D32(0), D32(32), D32(64), D32(96) : : "memory");
}

#else

constexpr unsigned BYTES = 32 * 1024, FRAGMENTS = BYTES / 512;  // each has 16 bytes a lane

// One lane's part in the product of two fragments. It adds to a sixteenth of the sums.
#if TYPE == FP64 && __CUDA_ARCH__ >= 800
constexpr u64 WARP_FLOPS = 2 * 2 * 8 * 8 * K;
__device__ __forceinline__ void step(Sum* d, uint4 a, uint4 b) {
    const auto mma = [](Sum* d, double a, double b) {
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+d"(d[0]), "+d"(d[1])
                     : "d"(a), "d"(b));
    };
    mma(d, __hiloint2double(a.y, a.x), __hiloint2double(b.y, b.x));
    mma(d + 2, __hiloint2double(a.w, a.z), __hiloint2double(b.w, b.z));
}
#elif TYPE == FP64
constexpr u64 WARP_FLOPS = 2 * 4 * 32;
__device__ __forceinline__ void step(Sum* d, uint4 a, uint4 b) {
    const double x[] = {__hiloint2double(a.y, a.x), __hiloint2double(a.w, a.z)};
    const double y[] = {__hiloint2double(b.y, b.x), __hiloint2double(b.w, b.z)};
#pragma unroll
    for (int n = 0; n < 4; n++) d[n] = fma(x[n / 2], y[n % 2], d[n]);
}
#elif TYPE == FP32 || __CUDA_ARCH__ < 700
constexpr u64 WARP_FLOPS = 2 * 16 * 32;
__device__ __forceinline__ void step(Sum* d, uint4 a, uint4 b) {
    const unsigned x[] = {a.x, a.y, a.z, a.w}, y[] = {b.x, b.y, b.z, b.w};
#pragma unroll
    for (int n = 0; n < 16; n++)
        d[n % 8] = fmaf(__uint_as_float(x[n / 4]), __uint_as_float(y[n % 4]), d[n % 8]);
}
#elif __CUDA_ARCH__ < 750
constexpr u64 WARP_FLOPS = 2 * 2 * 4 * 8 * 8 * 4;
__device__ __forceinline__ void step(Sum* d, uint4 a, uint4 b) {
    const auto mma = [d](unsigned a0, unsigned a1, unsigned b0, unsigned b1) {
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32"
                     " {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]),
                       "+f"(d[6]), "+f"(d[7])
                     : "r"(a0), "r"(a1), "r"(b0), "r"(b1));
    };
    mma(a.x, a.y, b.x, b.y);
    mma(a.z, a.w, b.z, b.w);
}
#else
constexpr u64 WARP_FLOPS = 2 * 2 * 16 * 8 * K;
#if TYPE == TF32
#define SHAPE "m16n8k8.row.col.f32.tf32.tf32.f32"
#elif TYPE == FP16
#define SHAPE "m16n8k16.row.col.f32.f16.f16.f32"
#elif TYPE == BF16
#define SHAPE "m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define SHAPE "m16n8k32.row.col.f32.e4m3.e4m3.f32"
#endif
__device__ __forceinline__ void step(Sum* d, uint4 a, uint4 b) {
    const auto mma = [a](Sum* d, unsigned b0, unsigned b1) {
        asm volatile(
#if __CUDA_ARCH__ >= 800
            "mma.sync.aligned." SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
#else
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
#endif
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
    };
    mma(d, b.x, b.y);
    mma(d + 4, b.z, b.w);
}
#endif

constexpr u64 FLOPS = WARP_FLOPS * 16 * SLICES * (THREADS / 32);

// In each step a warp multiplies four fragments by four others.
__device__ __forceinline__ void multiply(Sum (&d)[SUMS], const void* data, unsigned round) {
    const uint4* lanes = (const uint4*)data + threadIdx.x % 32;
#pragma unroll
    for (unsigned n = 0; n < SUMS; n++) d[n] = 0;
#pragma unroll 2
    for (unsigned slice = 0; slice < SLICES; slice++) {
        uint4 a[4], b[4];
#pragma unroll
        for (unsigned n = 0; n < 4; n++) {
            a[n] = lanes[(4 * slice + n + round + threadIdx.x / 32 * 5) % FRAGMENTS * 32];
            b[n] = lanes[(FRAGMENTS - 1 - 4 * slice - n) * 32];
        }
#pragma unroll
        for (unsigned n = 0; n < 16; n++) step(d + n * (SUMS / 16), a[n / 4], b[n % 4]);
    }
}

#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    signed_load(Row* rows, u64 seed, unsigned rounds, int plant_on_sm) {
    extern __shared__ __align__(1024) u64 data[];
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    for (unsigned i = threadIdx.x; i < BYTES / 8; i += THREADS)
        data[i] = as_operands(mix(seed + i * 0x9E3779B97F4A7C15ull));
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    __syncthreads();

    Sum d[SUMS] = {};
    u64 signature = threadIdx.x;
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) {
        multiply(d, data, round);
        const bool plant = (int)sm == plant_on_sm && threadIdx.x == 1 && round == 0;
        u64 folded = bits_of(d[0]) ^ plant;
#pragma unroll
        for (unsigned n = 1; n < SUMS; n++) folded += (u64)bits_of(d[n]) * (n * n * 0x9E3779B9u | 1);
        signature = mix(signature + folded);
    }

    __syncthreads();
    if (threadIdx.x == 0) data[0] = 0;
    __syncthreads();
    atomicAdd(data, signature);
    __syncthreads();
    if (threadIdx.x == 0) rows[blockIdx.x] = {sm, data[0], FLOPS};
}
