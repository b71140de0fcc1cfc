// Compares a sweep kernel's output with the host's.

typedef unsigned long long u64;

// Written so that a NaN differs from everything.
extern "C" __global__ void count_different(const float* seen, const float* wanted, u64 count,
                                           float tolerance, u64* different) {
    const u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    const bool wrong = i < count && !(fabsf(seen[i] - wanted[i]) <= tolerance * fabsf(wanted[i]));
    const unsigned in_warp = __popc(__ballot_sync(~0u, wrong));
    if (threadIdx.x % 32 == 0 && in_warp) atomicAdd(different, (u64)in_warp);
}
