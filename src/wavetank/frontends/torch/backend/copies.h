// Copies between the host and a device, and between devices: HIP's own, in the order of the streams.
#pragma once
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <c10/core/Event.h>

#include "memory.h"

namespace wavetank {

inline bool has_same_bytes(const Tensor& to, const Tensor& from) {
  if (to.dtype() != from.dtype() || to.sizes() != from.sizes() || to.is_conj() != from.is_conj() || to.is_neg() != from.is_neg()) {
    return false;
  }
  return (to.is_contiguous() && from.is_contiguous()) || (to.strides() == from.strides() && to.is_non_overlapping_and_dense());
}

inline void wait_for(Device waiter, Device other) {
  Event event(kCUDA);
  event.record(Guard().getStream(other));
  event.block(Guard().getStream(waiter));
}

// It runs in the source's stream, after and before the work of the target's. It also opens the way for kernels.
inline void copy_to_peer(const Tensor& to, const Tensor& from) {
  static std::atomic<bool> is_enabled[kMostGpus][kMostGpus];
  if (!is_enabled[from.get_device()][to.get_device()].exchange(true)) attempt("hipDeviceEnablePeerAccess", to.get_device(), 0);
  wait_for(from.device(), to.device());
  call("hipMemcpyAsync", to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes(), kByPointers, current_stream());
  wait_for(to.device(), from.device());
}

inline void copy_bytes(const Tensor& to, const Tensor& from, bool non_blocking) {
  DeviceGuard on(from.is_cuda() ? from.device() : to.device());
  bool is_on_devices = to.is_cuda() && from.is_cuda(), waits = !is_on_devices && !non_blocking;
  locate();
  if (is_on_devices && to.device() != from.device()) return copy_to_peer(to, from);
  if (waits) note_wait();
  if (!is_on_devices && is_capturing(current_stream())) {
    if (waits) call("hipStreamSynchronize", current_stream());  // It fails, and ends the capture.
    TORCH_CHECK((to.is_cuda() ? from : to).is_pinned(),
                "Cannot copy between CPU and CUDA tensors during CUDA graph capture unless the CPU tensor is pinned.");
  }
  call(waits ? "hipMemcpyWithStream" : "hipMemcpyAsync", to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes(), kByPointers,
       current_stream());
}

// False if it converts or rearranges within one device, which is an operator's work.
inline bool transfer(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.is_meta() || to.is_same(from)) return true;
  TORCH_CHECK_NOT_IMPLEMENTED(!from.is_meta(), "Cannot copy out of meta tensor; no data!");
  TORCH_CHECK(!to._is_zerotensor(), "ZeroTensors are immutable. Please materialize the tensor using `.clone()`, if you want a mutable zero tensor.");
  if (from._is_zerotensor()) return to.zero_(), true;
  if (has_same_bytes(to, from)) {
    at::assert_no_partial_overlap(to, from);
    if (to.numel() && to.const_data_ptr() != from.const_data_ptr()) copy_bytes(to, from, non_blocking);
    return true;
  }
  if (to.device() == from.device()) return false;
  Tensor staged = at::empty(to.sizes(), to.options().device(from.device()));
  bool is_ready = from.is_contiguous() && has_same_bytes(staged, from);
  staged = is_ready ? from : staged.copy_(from);
  if (has_same_bytes(to, staged)) return transfer(to, staged, non_blocking);
  Tensor landed = at::empty(to.sizes(), to.options());
  transfer(landed, staged, non_blocking && to.is_cuda());
  return to.copy_(landed), true;
}

inline Scalar item(const Tensor& tensor) {
  TORCH_CHECK(tensor.numel(), "_local_scalar_dense: Empty tensor not supported");
  Tensor value = at::empty({}, tensor.options().device(kCPU));
  transfer(value, tensor.as_strided({}, {}), false);
  return value.item();
}
}  // namespace wavetank
