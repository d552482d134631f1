// CPU tensors over the very bytes of an operator's arguments. Nothing is copied, so aliasing and overlap checks hold.
#pragma once
#include <ATen/NestedTensorImpl.h>
#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/core/ivalue.h>
#include <c10/core/CPUAllocator.h>

#include "memory.h"

namespace wavetank {

// As in server/operators.py.
enum Use : int64_t { kReads = 1, kWrites = 2, kMakes = 4 };

template <class Change> void change_tensors(IValue& value, Change change) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = change(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    auto list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      IValue each = list.get(i);
      change_tensors(each, change);
      list.set(i, each);
    }
    value = list;
  }
}

inline bool is_dense(const Tensor& tensor) { return tensor.layout() == kStrided && !tensor.is_nested(); }

inline Tensor over(Storage storage, const Tensor& like) {
  DispatchKeySet keys(storage.device().is_cuda() ? DispatchKey::CUDA : DispatchKey::CPU);
  Tensor tensor = at::detail::make_tensor<TensorImpl>(std::move(storage), like._is_zerotensor() ? keys.add(DispatchKey::ZeroTensor) : keys, like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

// A sparse tensor gets the shape of another, and what `move` makes of its dense parts.
template <class Move> Tensor take_parts(const Tensor& to, const Tensor& from, Move move) {
  if (from.is_sparse()) {
    auto *own = static_cast<at::SparseTensorImpl*>(to.unsafeGetTensorImpl()), *other = static_cast<at::SparseTensorImpl*>(from.unsafeGetTensorImpl());
    own->raw_resize_(other->sparse_dim(), other->dense_dim(), from.sizes());
    own->set_indices_and_values_unsafe(move(other->indices()), move(other->values()));
    own->set_coalesced(other->coalesced());
  } else {
    auto *own = static_cast<at::SparseCsrTensorImpl*>(to.unsafeGetTensorImpl()), *other = static_cast<at::SparseCsrTensorImpl*>(from.unsafeGetTensorImpl());
    own->set_member_tensors(move(other->compressed_indices()), move(other->plain_indices()), move(other->values()), from.sizes());
  }
  return to;
}

// A sparse or a nested tensor like this one, on the other side.
template <class Move> Tensor from_parts(const Tensor& like, Move move) {
  bool is_cuda = !like.is_cuda();
  if (like.is_nested()) {
    auto* nested = static_cast<at::native::NestedTensorImpl*>(like.unsafeGetTensorImpl());
    return at::detail::make_tensor<at::native::NestedTensorImpl>(move(nested->get_unsafe_storage_as_tensor()), nested->get_nested_sizes(),
                                                                 nested->get_nested_strides(), nested->get_storage_offsets());
  }
  if (like.is_sparse()) {
    DispatchKeySet keys(is_cuda ? DispatchKey::SparseCUDA : DispatchKey::SparseCPU);
    return take_parts(at::detail::make_tensor<at::SparseTensorImpl>(keys, like.dtype()), like, move);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(!like.is_mkldnn(), "a CUDA tensor cannot have the layout ", like.layout());
  DispatchKeySet keys(is_cuda ? DispatchKey::SparseCsrCUDA : DispatchKey::SparseCsrCPU);
  Device device = is_cuda ? Device(kCUDA, current_device) : Device(kCPU);
  return take_parts(at::detail::make_tensor<at::SparseCsrTensorImpl>(keys, device, like.layout(), like.dtype()), like, move);
}

// Under `check`, host code that touches the device's memory is a finding, but for as long as this lasts.
class Access {
  std::vector<std::pair<uintptr_t, size_t>> spans_;

 public:
  void add(const Storage& storage) {
    if (!wavetank_guard_lift || !storage.data()) return;
    spans_.emplace_back((uintptr_t)storage.data(), storage.nbytes());
    wavetank_guard_lift((uintptr_t)storage.data(), storage.nbytes());
  }
  ~Access() {
    for (auto [start, size] : spans_) wavetank_guard_lower(start, size);
  }
};

class Twins {
  template <class T> struct Pair { T device, host; };
  std::vector<Pair<Storage>> storages_;
  std::vector<Pair<Tensor>> tensors_, rebuilt_;  // The second are sparse ones that get new parts.
  std::vector<Pair<Storage>> unfilled_;  // New on the device, with what they are to hold.

  Storage host_storage(const Storage& storage) {
    for (auto& [device, host] : storages_) {
      if (device.is_alias_of(storage)) return host;
    }
    DataPtr data(const_cast<void*>(storage.data()), kCPU);
    storages_.push_back({storage, Storage(Storage::use_byte_size_t(), storage.nbytes(), std::move(data), GetCPUAllocator(), storage.resizable())});
    return storages_.back().host;
  }

  Storage device_storage(const Storage& storage, bool is_zero = false) {
    for (auto& [device, host] : storages_) {
      if (host.is_alias_of(storage)) return device;
    }
    DataPtr data = device_memory.allocate(is_zero ? 0 : storage.nbytes());
    storages_.push_back({Storage(Storage::use_byte_size_t(), storage.nbytes(), std::move(data), &device_memory, true), storage});
    if (!is_zero) unfilled_.push_back(storages_.back());
    return storages_.back().device;
  }

 public:
  std::vector<std::pair<Tensor, Use>> uses;  // Of the dense tensors on the device.

  Tensor down(const Tensor& tensor, Use use) {
    if (!tensor.is_cuda()) return tensor;
    TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_quantized(), "wavetank has no quantized CUDA tensors");
    if (is_dense(tensor)) uses.emplace_back(tensor, use);
    for (auto& [device, host] : tensors_) {
      if (device.is_same(tensor)) return host;
    }
    Tensor twin = is_dense(tensor) ? over(host_storage(tensor.storage()), tensor)
                                   : from_parts(tensor, [&](const Tensor& part) { return down(part, use); });
    if (tensor.requires_grad() && !twin.is_inference()) twin.set_requires_grad(true);  // Some kernels then save more.
    tensors_.push_back({tensor, twin});
    if (!is_dense(tensor) && !tensor.is_nested() && (use & kWrites)) rebuilt_.push_back({tensor, twin});
    return twin;
  }

  // A result. Its bytes come with `fill`.
  Tensor up(const Tensor& tensor) {
    for (auto& [device, host] : tensors_) {
      if (host.is_same(tensor)) return device;
    }
    TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_quantized(), "wavetank has no quantized CUDA tensors");
    if (!is_dense(tensor)) return from_parts(tensor, [&](const Tensor& part) { return up(part); });
    size_t known = storages_.size();
    Tensor result = over(device_storage(tensor.storage(), tensor._is_zerotensor()), tensor);
    if (storages_.size() > known || is_new(result.storage())) uses.emplace_back(result, kMakes);
    return result;
  }

  bool is_new(const Storage& storage) const {
    return std::any_of(unfilled_.begin(), unfilled_.end(), [&](auto& each) { return each.device.is_alias_of(storage); });
  }

  void open(Access& access) const {
    for (auto& each : storages_) access.add(each.device);
  }

  // An operator may have resized its arguments, as it does those of `out=`.
  void settle() {
    for (auto& [device, host] : storages_) {
      if (device.data() == host.data()) continue;
      device.set_data_ptr_noswap(device_memory.allocate(host.nbytes()));
      device.set_nbytes(host.nbytes());
      unfilled_.push_back({device, host});
    }
    for (auto& [device, host] : tensors_) {
      if (!is_dense(device)) continue;
      auto* impl = device.unsafeGetTensorImpl();
      if (Storage storage = device_storage(host.storage()); !storage.is_alias_of(device.storage())) impl->set_storage_keep_dtype(storage);
      if (device.sizes() != host.sizes() || device.strides() != host.strides() || device.storage_offset() != host.storage_offset()) {
        impl->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
      }
    }
    for (auto& [device, host] : rebuilt_) take_parts(device, host, [&](const Tensor& part) { return up(part); });
  }

  void fill() {
    Access access;
    for (auto& [device, host] : unfilled_) {
      access.add(device);
      if (host.nbytes()) std::memcpy(device.mutable_data(), host.data(), host.nbytes());
    }
  }
};
}  // namespace wavetank
