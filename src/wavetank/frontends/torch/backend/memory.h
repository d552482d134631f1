// Storage in the device's memory and in pinned memory. server/allocator.py does the caching.
#pragma once
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/ResizeCommon.h>

#include "devices.h"

namespace wavetank {
using at::Tensor;

constexpr int kByPointers = 4;  // hipMemcpyDefault.

// A free makes no call, since it can come from any thread at any time. It travels with the next allocation.
struct Frees {
  static constexpr size_t kPerCall = 9;
  std::mutex lock;
  std::vector<uint64_t> addresses;

  // Returns how many are left.
  size_t take(uint64_t* to) {
    std::lock_guard held(lock);
    for (size_t i = 0; i < kPerCall && !addresses.empty(); ++i) to[i] = addresses.back(), addresses.pop_back();
    return addresses.size();
  }
};
inline Frees& frees = *new Frees;

inline void release(void* data) {
  if (!data || wavetank_shared.is_in_bad_fork) return;
  std::lock_guard held(frees.lock);
  frees.addresses.push_back((uint64_t)data);
}

inline void flush_frees() {
  for (bool has_more = true; has_more;) {
    uint64_t words[Frees::kPerCall] = {};
    has_more = frees.take(words);
    if (words[0]) check(wavetank_call("torchFree", words, Frees::kPerCall));
  }
}

inline void* allocate(size_t size, bool is_pinned) {
  void* data = nullptr;
  uint64_t words[4 + Frees::kPerCall] = {(uint64_t)&data, size, (uint64_t)current_stream(), is_pinned};
  if (frees.take(words + 4)) flush_frees();
  locate();
  int error = wavetank_call("torchAllocate", words, std::size(words));
  if (error == kOutOfMemory) {
    size_t free = 0, total = 0;
    attempt("hipMemGetInfo", &free, &total);
    auto gib = [](size_t bytes) { return str(std::round(bytes * 100.0 / (1 << 30)) / 100, " GiB"); };
    TORCH_CHECK_WITH(OutOfMemoryError, false, "HIP out of memory. Tried to allocate ", gib(size), ". GPU ",
                     int(current_device), " has a total capacity of ", gib(total), " of which ", gib(free), " is free.");
  }
  check(error);
  return data;
}

struct Memory final : Allocator {
  bool is_pinned;
  explicit Memory(bool pinned) : is_pinned(pinned) {}

  DataPtr allocate(size_t size) override {
    if (!is_pinned) wavetank_shared.has_tensors = true;
    void* data = size ? wavetank::allocate(size, is_pinned) : nullptr;
    return {data, data, &release, is_pinned ? Device(kCPU) : Device(kCUDA, current_device)};
  }
  DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, size_t size) const override {
    call("hipMemcpyWithStream", to, from, size, kByPointers, current_stream());
  }
};
inline Memory &device_memory = *new Memory(false), &pinned_memory = *new Memory(true);

inline void resize_storage(StorageImpl* storage, size_t size) {
  TORCH_CHECK(storage->resizable(), "Trying to resize storage that is not resizable");
  DeviceGuard on(storage->device());
  DataPtr data = device_memory.allocate(size);
  if (size_t kept = std::min(size, storage->nbytes()); kept && storage->data()) {
    call("hipMemcpyAsync", data.get(), storage->data(), kept, kByPointers, current_stream());
  }
  storage->set_data_ptr_noswap(std::move(data));
  storage->set_nbytes(size);
}

inline void make_room(const Tensor& tensor) {
  size_t size = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  if (tensor.numel() && size > tensor.storage().nbytes()) resize_storage(tensor.storage().unsafeGetStorageImpl(), size);
}

// A stand-in's results are not filled, as those of PyTorch's own kernels are not.
inline thread_local bool is_standing_in = false;
inline bool fills_new_memory() {
  return at::globalContext().deterministicAlgorithms() && at::globalContext().deterministicFillUninitializedMemory() && !is_standing_in;
}
inline Tensor as_new(Tensor tensor) { return fills_new_memory() ? at::native::fill_empty_deterministic_(tensor) : tensor; }

inline const Tensor& resize_tensor(const Tensor& tensor, IntArrayRef sizes, std::optional<MemoryFormat> format) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(format != MemoryFormat::Preserve, "Unsupported memory format", *format);
  auto* impl = tensor.unsafeGetTensorImpl();
  size_t old_size = tensor.storage().nbytes();
  if (sizes != tensor.sizes()) {
    size_t size = at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(), tensor.storage_offset());
    if (multiply_integers(sizes) && size > tensor.storage().nbytes()) resize_storage(tensor.storage().unsafeGetStorageImpl(), size);
    impl->set_sizes_contiguous(sizes);
  }
  if (format) impl->empty_tensor_restride(*format), make_room(tensor);
  return fills_new_memory() ? at::native::fill_resize_deterministic_(tensor, old_size) : tensor;
}

inline Tensor& set_storage(Tensor& tensor, Storage storage, int64_t offset, IntArrayRef sizes, IntArrayRef strides) {
  TORCH_CHECK(storage.device() == tensor.device(), "Attempted to set the storage of a tensor on device \"", tensor.device(),
              "\" to a storage on different device \"", storage.device(), "\".  This is no longer allowed; the devices must match.");
  TORCH_CHECK(offset >= 0, "Tensor: invalid storage offset ", offset);
  TORCH_CHECK(!strides.data() || strides.size() == sizes.size(), "unequal size length and stride length");
  auto* impl = tensor.unsafeGetTensorImpl();
  impl->set_storage_keep_dtype(std::move(storage));
  impl->set_storage_offset(offset);
  strides.data() ? impl->set_sizes_and_strides(sizes, strides) : impl->set_sizes_contiguous(sizes);
  make_room(tensor);
  return tensor;
}

inline Tensor& set_nothing(Tensor& tensor) {
  DeviceGuard on(tensor.device());
  return set_storage(tensor, Storage(Storage::use_byte_size_t(), 0, &device_memory, true), 0, {0}, {});
}

void initialize();

inline Device device_for_new(std::optional<Device> device, std::optional<bool> is_pinned) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  initialize();
  return device.value_or(Device(kCUDA));
}

inline Tensor empty(IntArrayRef sizes, std::optional<ScalarType> type, std::optional<Layout>, std::optional<Device> device,
                    std::optional<bool> is_pinned, std::optional<MemoryFormat> format) {
  DeviceGuard on(device_for_new(device, is_pinned));
  return as_new(at::detail::empty_generic(sizes, &device_memory, DispatchKeySet(DispatchKey::CUDA), dtype_or_default(type), format));
}

inline Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, std::optional<ScalarType> type, std::optional<Layout>,
                            std::optional<Device> device, std::optional<bool> is_pinned) {
  DeviceGuard on(device_for_new(device, is_pinned));
  return as_new(at::detail::empty_strided_generic(sizes, strides, &device_memory, DispatchKeySet(DispatchKey::CUDA), dtype_or_default(type)));
}

inline void record_stream(Tensor& tensor, Stream stream) { Guard().recordDataPtrOnStream(tensor.storage().data_ptr(), stream); }
}  // namespace wavetank
