// What an extension finds in libc10_hip and libtorch_hip: devices, streams, events and errors.
// It goes through PyTorch's generic interfaces, which the backend serves, so it needs no library.
#pragma once
#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <hip/hip_runtime_api.h>

#define C10_CUDA_API
#define C10_COMPILE_TIME_MAX_GPUS 16
#define C10_CUDA_CHECK(call)                                                                  \
  do {                                                                                        \
    hipError_t wavetank_error = (call);                                                       \
    TORCH_CHECK(wavetank_error == hipSuccess, "HIP error: ", hipGetErrorString(wavetank_error)); \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(hipGetLastError())
#define C10_HIP_CHECK C10_CUDA_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK
#define AT_CUDA_CHECK C10_CUDA_CHECK

namespace c10::cuda {
inline impl::VirtualGuardImpl devices() { return impl::VirtualGuardImpl(kCUDA); }
inline DeviceIndex device_count() { return devices().deviceCount(); }
inline DeviceIndex current_device() { return devices().getDevice().index(); }
inline void set_device(DeviceIndex index) { devices().setDevice(Device(kCUDA, index)); }
inline void device_synchronize() { devices().synchronizeDevice(current_device()); }

class CUDAStream {
  Stream own_;

 public:
  explicit CUDAStream(Stream stream) : own_(stream) { TORCH_CHECK(stream.device_type() == kCUDA); }
  hipStream_t stream() const { return (hipStream_t)own_.id(); }
  operator hipStream_t() const { return stream(); }
  operator Stream() const { return own_; }
  Stream unwrap() const { return own_; }
  StreamId id() const { return own_.id(); }
  Device device() const { return own_.device(); }
  DeviceIndex device_index() const { return own_.device_index(); }
  bool query() const { return own_.query(); }
  void synchronize() const { own_.synchronize(); }
  bool operator==(const CUDAStream& other) const { return own_ == other.own_; }
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex index = -1) { return CUDAStream(devices().getStream(Device(kCUDA, index))); }
inline CUDAStream getDefaultCUDAStream(DeviceIndex index = -1) { return CUDAStream(devices().getDefaultStream(Device(kCUDA, index))); }
inline CUDAStream getStreamFromPool(bool is_urgent = false, DeviceIndex index = -1) {
  return CUDAStream(devices().getStreamFromGlobalPool(Device(kCUDA, index), is_urgent));
}
inline CUDAStream getStreamFromExternal(hipStream_t stream, DeviceIndex index) {
  return CUDAStream(Stream(Stream::UNSAFE, Device(kCUDA, index), (StreamId)stream));
}
inline void setCurrentCUDAStream(CUDAStream stream) { devices().exchangeStream(stream); }

struct CUDAGuard : DeviceGuard {
  explicit CUDAGuard(Device device) : DeviceGuard(device) {}
  explicit CUDAGuard(DeviceIndex index) : DeviceGuard(Device(kCUDA, index)) {}
  void set_device(Device device) { reset_device(device); }
};
struct OptionalCUDAGuard : OptionalDeviceGuard {
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(std::optional<Device> device) : OptionalDeviceGuard(device) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex> index) {
    if (index) set_index(*index);
  }
  void set_device(Device device) { reset_device(device); }
  void set_index(DeviceIndex index) { reset_device(Device(kCUDA, index)); }
};
using CUDAStreamGuard = StreamGuard;
using OptionalCUDAStreamGuard = OptionalStreamGuard;

class CUDAEvent {
  Event own_;

 public:
  CUDAEvent(unsigned flags = hipEventDisableTiming)
      : own_(kCUDA, flags & hipEventDisableTiming ? EventFlag::PYTORCH_DEFAULT : EventFlag::BACKEND_DEFAULT) {}
  operator hipEvent_t() const { return (hipEvent_t)own_.eventId(); }
  void record(const CUDAStream& stream = getCurrentCUDAStream()) { own_.record(stream); }
  void block(const CUDAStream& stream) { own_.block(stream); }
  bool query() const { return own_.query(); }
  void synchronize() const { own_.synchronize(); }
  float elapsed_time(const CUDAEvent& end) const { return own_.elapsedTime(end.own_); }
};

namespace CUDACachingAllocator {
inline Allocator* get() { return GetAllocator(kCUDA); }
inline void* raw_alloc(size_t size) { return get()->raw_allocate(size); }
inline void raw_delete(void* data) { get()->raw_deallocate(data); }
inline void recordStream(const DataPtr& data, CUDAStream stream) { devices().recordDataPtrOnStream(data, stream); }
}  // namespace CUDACachingAllocator
}  // namespace c10::cuda

// Code that an earlier release has hipified, or that was written for ROCm, has these names.
namespace c10::hip {
using namespace c10::cuda;
using HIPStream = CUDAStream;
using HIPStreamMasqueradingAsCUDA = CUDAStream;
using HIPGuard = CUDAGuard;
using HIPGuardMasqueradingAsCUDA = CUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = OptionalCUDAGuard;
using HIPStreamGuardMasqueradingAsCUDA = CUDAStreamGuard;
inline CUDAStream getCurrentHIPStream(DeviceIndex index = -1) { return getCurrentCUDAStream(index); }
inline CUDAStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex index = -1) { return getCurrentCUDAStream(index); }
inline CUDAStream getDefaultHIPStream(DeviceIndex index = -1) { return getDefaultCUDAStream(index); }
}  // namespace c10::hip

namespace at::hip {
using namespace c10::hip;
}

namespace at::cuda {
using namespace c10::cuda;
inline int64_t getNumGPUs() { return c10::cuda::device_count(); }
inline bool is_available() { return getNumGPUs() > 0; }
inline hipDeviceProp_t* getDeviceProperties(c10::DeviceIndex index) {
  static hipDeviceProp_t found[C10_COMPILE_TIME_MAX_GPUS];
  TORCH_CHECK(index >= 0 && index < getNumGPUs(), "HIP error: invalid device ordinal");
  if (!found[index].warpSize) C10_CUDA_CHECK(hipGetDeviceProperties(found + index, index));
  return found + index;
}
inline hipDeviceProp_t* getCurrentDeviceProperties() { return getDeviceProperties(c10::cuda::current_device()); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
}  // namespace at::cuda
