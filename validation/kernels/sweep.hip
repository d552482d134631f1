// A small grid passes over a whole array, with as many 16-byte accesses on their way as it can have.
#include <hip/hip_runtime.h>

typedef unsigned Vector __attribute__((ext_vector_type(4)));

__global__ void read(Vector *data, int trips) {
  Vector *own = data + blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
#pragma unroll 16
  for (int trip = 0; trip < trips; trip++) sum ^= own[(size_t)trip * gridDim.x * blockDim.x];
  if (sum.x + sum.y + sum.z + sum.w == 123) *own = sum;
}

__global__ void write(Vector *data, int trips) {
  Vector *own = data + blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 16
  for (int trip = 0; trip < trips; trip++) own[(size_t)trip * gridDim.x * blockDim.x] = trip;
}
