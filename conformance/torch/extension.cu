// An extension as they are written for NVIDIA's GPUs. PyTorch hipifies it.
#include <ATen/Dispatch.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include <ATen/cuda/Atomic.cuh>

template <class T> __global__ void square_and_add(T* squares, T* total, const T* source, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T value = source[min(i, 99)];
  squares[i] = value * value;
  gpuAtomicAdd(total, value);
}

std::tuple<at::Tensor, at::Tensor> squares(const at::Tensor& source, int64_t excess) {
  c10::cuda::CUDAGuard guard(source.device());
  auto squares = source.new_empty(source.sizes()), total = source.new_zeros({1});
  int block = at::cuda::getCurrentDeviceProperties()->warpSize, count = source.numel() + excess;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, source.scalar_type(), "squares", [&] {
    square_and_add<<<(count + block - 1) / block, block, 0, at::cuda::getCurrentCUDAStream()>>>(
        squares.data_ptr<scalar_t>(), total.data_ptr<scalar_t>(), source.data_ptr<scalar_t>(), count);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return {squares, total};
}

TORCH_LIBRARY(sample, library) { library.def("squares(Tensor source, int excess) -> (Tensor, Tensor)"); }
TORCH_LIBRARY_IMPL(sample, CUDA, library) { library.impl("squares", squares); }
