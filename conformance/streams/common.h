// What the programs share. Each exits with 0 if its results are right.
#include <hip/hip_runtime.h>

#include <vector>

#define ON(stream, count) (count) / 64, 64, 0, stream
#define ITEM int(blockIdx.x * blockDim.x + threadIdx.x)

constexpr int N = 1024, BYTES = 4 * N;

inline hipStream_t new_stream() { hipStream_t made; hipStreamCreateWithFlags(&made, hipStreamNonBlocking); return made; }
inline hipEvent_t new_event() { hipEvent_t made; hipEventCreateWithFlags(&made, hipEventDisableTiming); return made; }
inline int* on_device(int count) { int* made; hipMalloc(&made, 4 * count); return made; }
inline int* pinned(int count) { int* made; hipHostMalloc(&made, 4 * count); return made; }
inline int* managed(int count) { int* made; hipMallocManaged(&made, 4 * count); return made; }

__global__ void count_from(int* out, int first) { out[ITEM] = first + ITEM; }
__global__ void scale(int* out, const int* in, int factor) { out[ITEM] = factor * in[ITEM]; }
__global__ void add(int* out, const int* a, const int* b) { out[ITEM] = a[ITEM] + b[ITEM]; }

template <class Expected> int differs(const int* values, int count, Expected expected) {
    for (int i = 0; i < count; ++i) if (values[i] != expected(i)) return 1;
    return 0;
}
