#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cuda_runtime.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#include <iostream>
#include <vector>

using namespace std;

#define CHECK(call) \
  if (hipError_t status = call; status != hipSuccess) throw runtime_error(hipGetErrorString(status))

__constant__ float offsets[4];

// Programs often bring their own versions of these.
__device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
__device__ double atomicAdd(double* address, double value) { return *address += value; }

template <class T>
__global__ void scale(T* x, T factor) {
  complex<T> z(x[0], x[1]);
  float3 sum = make_float3(x[0], 1, 2) + float3(factor);
  x[max(1, 2)] = min(exp(x[2]), factor) + (z * z / z).real() + offsets[1] + sum.x * HIP_PI_F;
  x[3] = hipCrealf(hipCmulf(make_hipFloatComplex(x[0], 1), make_hipFloatComplex(x[1], 2)));
}

int main() {
  vector<float> host(64, 1.0f);
  float* device;
  hipDeviceProp_t properties;
  hipEvent_t start;
  CHECK(hipGetDeviceProperties(&properties, 0));
  CHECK(hipEventCreate(&start));
  CHECK(hipMalloc(&device, host.size() * sizeof(float)));
  CHECK(cudaMemcpy(device, host.data(), 256, cudaMemcpyHostToDevice));
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(offsets), host.data(), sizeof offsets));
  scale<<<1, dim3(8, 8)>>>(device, 2.0f);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(scale<float>), dim3(1), dim3(64), 0, 0, device, 2.0f);
  CHECK(hipDeviceSynchronize());
  assert(!isnan(*max_element(host.begin(), host.end())));
  cout << properties.gcnArchName << pow(host[0], 2) << endl;
  free(malloc(1));
}
