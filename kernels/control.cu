// Small kernels that timing and integrity tests are built on.

typedef unsigned long long u64;

// Holds a stream until the host sets *flag, so that the cost of queueing stays out of a time.
extern "C" __global__ void hold(const volatile int* flag, u64 timeout_cycles) {
    const u64 start = clock64();
    while (!*flag && clock64() - start < timeout_cycles) {
    }
}

extern "C" __global__ void empty() {}

// Plants an error.
extern "C" __global__ void flip(unsigned char* byte, int bit) { *byte ^= 1 << bit; }

// Hands results to the host, and clears them. A copy would wait behind the burn's traffic.
extern "C" __global__ void post(u64* host, u64* words, u64 count) {
    for (u64 i = threadIdx.x; i < count; i += blockDim.x) {
        host[i] = words[i];
        words[i] = 0;
    }
}

// Holds a stream until `after_ns` past *origin, which a launch with zero sets.
extern "C" __global__ void pause(u64* origin, u64 after_ns, u64 timeout_cycles) {
    const u64 start = clock64();
    u64 now;
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        if (!after_ns) *origin = now;
    } while (now - *origin < after_ns && clock64() - start < timeout_cycles);
}
