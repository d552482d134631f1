// The kernels of returns.cpp.
#include <hip/hip_runtime.h>

__device__ int table[4];

extern "C" __global__ void plain(int*) {}
extern "C" __global__ void bare() {}
extern "C" __global__ void __launch_bounds__(128) bounded(int*) {}
extern "C" __global__ void __launch_bounds__(256) wide(int*) { asm volatile("" ::: "v99"); }
extern "C" __global__ void tiled(int* out) {
  __shared__ volatile int tile[5000];
  tile[threadIdx.x] = table[0];
  if (out) *out = tile[1];
}
