// All of CDNA 4's LDS, half of it static and half dynamic.
#include "expect.h"

constexpr int HALF = 80 << 10, WORDS = HALF / 4;

__global__ void reverse(int* out) {
  __shared__ int fixed[WORDS];
  extern __shared__ int dynamic[];
  for (int i = threadIdx.x; i < WORDS; i += blockDim.x) fixed[i] = i, dynamic[i] = 2 * i;
  __syncthreads();
  out[threadIdx.x] = fixed[WORDS - 1 - threadIdx.x] + dynamic[WORDS - 1 - threadIdx.x];
}

int main() {
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  EXPECT(device.sharedMemPerBlock == 2 * HALF && device.maxSharedMemoryPerMultiProcessor == 2 * HALF);
  int blocks, *out = on_device<int>(256);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 256, 0));
  EXPECT(blocks == 2);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 256, HALF));
  EXPECT(blocks == 1);
  reverse<<<1, 256, HALF>>>(out);
  OK(hipGetLastError());
  EXPECT(fetch(out) == 3 * (WORDS - 1) && fetch(out + 255) == 3 * (WORDS - 256));
  reverse<<<1, 256, HALF + 4>>>(out);
  EXPECT(hipGetLastError() == hipErrorInvalidValue);
  puts("done");
}
