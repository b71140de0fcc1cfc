// The SM census. A block asks for so much shared memory that no two fit on one SM. Every block does
// the same work, and folds each unit's results into a signature beside its SM's number.
// hardware/cuda/census.py computes the exact signatures on the host.

typedef unsigned long long u64;

constexpr unsigned THREADS = 512, STEPS = 256;
enum Unit {
    INTEGER, FP32, FP64, SPECIAL, SHARED, TENSOR_FP16,
    SPECIAL_BOUNDS, TENSOR_BF16, TENSOR_TF32, TENSOR_FP64, TENSOR_INT8, TENSOR_FP8, UNITS
};

struct Row {
    u64 sm, cycles, signatures[UNITS];
};

__device__ __forceinline__ unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x7FEB352Du;
    x = (x ^ x >> 15) * 0x846CA68Bu;
    return x ^ x >> 16;
}

// Of either sign, from 2^exponent up to twice that, with every bit of the mantissa in use.
__device__ __forceinline__ float as_float(unsigned x, int exponent) {
    return __uint_as_float(x << 31 | 127 + exponent << 23 | x >> 9);
}

__device__ __forceinline__ double as_double(unsigned x, int exponent) {
    return __hiloint2double(x << 31 | 1023 + exponent << 20 | x >> 12, mix(x));
}

// A whole number of either sign, from `bits` bits of x.
__device__ __forceinline__ int field(unsigned x, int from, int bits) {
    return (int)(x >> from & (1u << bits) - 1) - (1 << bits - 1);
}

// A register of whole numbers, small enough for every sum of their products to be exact.
template <int UNIT>
__device__ __forceinline__ unsigned packed(unsigned x) {
    unsigned word = x ^ 0x80808080;  // four of int8
    if (UNIT == TENSOR_FP16)
        asm("{.reg .f16 low, high; cvt.rn.f16.s32 low, %1; cvt.rn.f16.s32 high, %2;"
            " mov.b32 %0, {low, high};}"
            : "=r"(word)
            : "r"(field(x, 0, 10)), "r"(field(x, 16, 10)));
    if (UNIT == TENSOR_BF16)
        word = __float_as_uint(field(x, 0, 9)) >> 16 | __float_as_uint(field(x, 16, 9));
    if (UNIT == TENSOR_TF32) word = __float_as_uint(field(x, 0, 11));
#if __CUDA_ARCH__ >= 890
    if (UNIT == TENSOR_FP8)
        asm("{.reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
            " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high};}"
            : "=r"(word)
            : "f"((float)field(x, 0, 5)), "f"((float)field(x, 8, 5)), "f"((float)field(x, 16, 5)),
              "f"((float)field(x, 24, 5)));
#endif
    return word;
}

#define MMA(shape, kind, d)                                                                      \
    asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%4}, {%6,%5}, {%0,%1,%2,%3};" \
                 : "+" kind(d[0]), "+" kind(d[1]), "+" kind(d[2]), "+" kind(d[3])                \
                 : "r"(a), "r"(b), "r"(c))

template <int UNIT>
__device__ __forceinline__ u64 tensor(unsigned a, unsigned b, unsigned c) {
    a = packed<UNIT>(a), b = packed<UNIT>(b), c = packed<UNIT>(c);
    float d[8] = {};
#if __CUDA_ARCH__ >= 750
    if (UNIT == TENSOR_FP16)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                     " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "r"(a), "r"(b), "r"(c));
#elif __CUDA_ARCH__ >= 700
    if (UNIT == TENSOR_FP16)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32"
                     " {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%8}, {%0,%1,%2,%3,%4,%5,%6,%7};"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]),
                       "+f"(d[6]), "+f"(d[7])
                     : "r"(a), "r"(b), "r"(c));
#endif
#if __CUDA_ARCH__ >= 800
    if (UNIT == TENSOR_BF16) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "f", d);
    if (UNIT == TENSOR_TF32) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "f", d);
    if (UNIT == TENSOR_INT8) {
        int sums[4] = {};
        MMA("m16n8k32.row.col.s32.s8.s8.s32", "r", sums);
#pragma unroll
        for (int k = 0; k < 4; k++) d[k] = sums[k];
    }
#endif
#if __CUDA_ARCH__ >= 890
    if (UNIT == TENSOR_FP8) MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "f", d);
#endif
    u64 folded = 0;
#pragma unroll
    for (int k = 0; k < 8; k++) folded += (u64)__float_as_uint(d[k] + 0.0f) * (2 * k + 1);
    return folded;
}

// Folding the high half down keeps two flipped sign bits from cancelling.
__device__ __forceinline__ u64 bits_of(double x) {
    const u64 bits = __double_as_longlong(x);
    return bits ^ bits >> 32;
}

__device__ __forceinline__ u64 tensor_fp64(unsigned a, unsigned b) {
    double d[2] = {};
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(d[0]), "+d"(d[1])
                 : "d"((double)field(a, 0, 26)), "d"((double)field(b, 0, 26)));
#endif
    return bits_of(d[0] + 0.0) + 3 * bits_of(d[1] + 0.0);
}

// The special functions have no exact answer. They are held to what polynomials and products give.
__device__ __forceinline__ u64 out_of_bounds(float x) {
    const float root = rsqrtf(x);
    const float errors[] = {__sinf(x) - sinf(x), __log2f(x) - log2f(x), logf(__expf(x)) - x,
                            root * root * x - 1};
    u64 count = 0;
#pragma unroll
    for (int k = 0; k < 4; k++) count += !(fabsf(errors[k]) < 1e-5f);
    return count;
}

template <int UNIT>
__device__ __forceinline__ u64 result(unsigned i) {
    const unsigned a = mix(i), b = mix(a), c = mix(b), e = mix(c);
    if (UNIT == INTEGER) return (u64)a * b + (c << (a & 31));
    if (UNIT == FP32) {  // c is near enough to the product for the host to add them exactly
        const int first = field(e, 0, 6), second = field(e, 8, 6);
        const float addend = as_float(c, first + second + field(e, 16, 2));
        return __float_as_uint(__fmaf_rn(as_float(a, first), as_float(b, second), addend));
    }
    if (UNIT == FP64) {
        const int first = field(e, 0, 9), second = field(e, 9, 9);
        const double product = __dmul_rn(as_double(a, first), as_double(b, second));
        return bits_of(__dadd_rn(product, as_double(c, first + second + field(e, 18, 6))));
    }
    if (UNIT == TENSOR_FP64) return tensor_fp64(a, b);
    const float x = fabsf(as_float(a, 0));
    if (UNIT == SPECIAL_BOUNDS) return out_of_bounds(x);
    if (UNIT != SPECIAL) return tensor<UNIT>(a, b, c);
    return (u64)__float_as_uint(__sinf(x)) + 3ull * __float_as_uint(__expf(as_float(b, 0))) +
           5ull * __float_as_uint(__log2f(x)) + 7ull * __float_as_uint(rsqrtf(x));
}

struct Work {
    unsigned first, rounds;  // an odd number of them, so that no lasting error adds up to zero
    unsigned salt;           // zero, which the compiler cannot know: each round is really computed
};

template <int UNIT>
__device__ void sign(Row* row, Work work, bool plant = false) {
    u64 signature = 0;
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; round++) {
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < THREADS * STEPS; i += THREADS) {
            const u64 flipped = plant && i == 1 && round == 0;
            signature += (result<UNIT>(work.first + i + work.salt * round) ^ flipped) * (2 * i + 1);
        }
    }
    atomicAdd(&row->signatures[UNIT], signature);
}

__device__ void sign_shared(Row* row, Work work, unsigned words) {
    extern __shared__ unsigned shared[];
    u64 signature = 0;
    for (unsigned round = 0; round < work.rounds; round++) {
        for (unsigned i = threadIdx.x; i < words; i += THREADS)
            shared[i] = mix(work.first + i) ^ -(round & 1);
        __syncthreads();
        for (unsigned i = threadIdx.x; i < words; i += THREADS)
            signature += (u64)shared[words - 1 - i] * (2 * i + 1) * (2 * round + 1);
        __syncthreads();
    }
    atomicAdd(&row->signatures[SHARED], signature);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    census(Row* rows, unsigned first, unsigned rounds, unsigned salt, unsigned shared_words,
           int plant_on_sm) {
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    Row* row = rows + blockIdx.x;
    const Work work = {first, rounds, salt};
    const u64 start = clock64();
    sign<INTEGER>(row, work);
    sign<FP32>(row, work, (int)sm == plant_on_sm);
    sign<FP64>(row, work);
    sign<SPECIAL>(row, work);
    sign<SPECIAL_BOUNDS>(row, work);
    sign<TENSOR_FP16>(row, work);
#if __CUDA_ARCH__ >= 800
    sign<TENSOR_BF16>(row, work);
    sign<TENSOR_TF32>(row, work);
    sign<TENSOR_FP64>(row, work);
    sign<TENSOR_INT8>(row, work);
#endif
#if __CUDA_ARCH__ >= 890
    sign<TENSOR_FP8>(row, work);
#endif
    sign_shared(row, work, shared_words);
    if (threadIdx.x == 0) {
        row->sm = sm;
        row->cycles = clock64() - start;
    }
}
