// Peak arithmetic: independent chains of fused multiply-adds in registers. The host knows every
// chain's answer: for timing it passes a = 1 and a whole b, which the compiler cannot know.

constexpr int CHAINS = 8, UNROLL = 128;

template <typename T>
__device__ __forceinline__ void chains(T* out, T a, T b, int rounds) {
    T x[CHAINS];
#pragma unroll
    for (int c = 0; c < CHAINS; c++) x[c] = threadIdx.x + c;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < UNROLL; step++) {
#pragma unroll
            for (int c = 0; c < CHAINS; c++) x[c] = fma(x[c], a, b);
        }
    }
    T sum = 0;
#pragma unroll
    for (int c = 0; c < CHAINS; c++) sum += x[c];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

extern "C" __global__ void fma_fp32(float* out, float a, float b, int rounds) {
    chains(out, a, b, rounds);
}

extern "C" __global__ void fma_fp64(double* out, double a, double b, int rounds) {
    chains(out, a, b, rounds);
}
