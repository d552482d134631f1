// Devices, streams and events, as PyTorch's core asks for them.
#pragma once
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <mutex>

#include "runtime.h"

namespace wavetank {

inline DeviceIndex device_count() {
  static int count = [] {
    int found = 0;
    return attempt("hipGetDeviceCount", &found) ? 0 : found;
  }();
  return count;
}

inline void set_device(DeviceIndex index) {
  if (index < 0 || index == current_device) return;
  if (index >= device_count()) {
    throw AcceleratorError({__func__, __FILE__, __LINE__}, 101,
                           str("HIP error: invalid device ordinal\nThe program sees ", int(device_count()),
                               " of wavetank's GPUs; --gpus gives it more."));
  }
  call("hipSetDevice", index);
  current_device = index;
}

// As on a GPU, new streams come in turn from a pool for each priority.
inline StreamId pooled_stream(bool is_urgent) {
  constexpr int kPoolSize = 32, kNonBlocking = 1;
  static struct { StreamId streams[kPoolSize]; unsigned taken; } pools[kMostGpus][2];
  static std::mutex lock;
  std::lock_guard held(lock);
  auto& pool = pools[current_device][is_urgent];
  StreamId& stream = pool.streams[pool.taken++ % kPoolSize];
  if (!stream) call("hipStreamCreateWithPriority", &stream, kNonBlocking, -int(is_urgent));
  return stream;
}

void flush_frees();

struct Guard final : impl::DeviceGuardImplInterface {
  static DeviceIndex index_of(Device device) {
    TORCH_CHECK(device.index() < std::max<int>(device_count(), 1), "HIP error: invalid device ordinal");
    return device.has_index() ? device.index() : current_device;
  }
  static Stream stream_of(DeviceIndex index, StreamId id) { return Stream(Stream::UNSAFE, Device(kCUDA, index), id); }

  DeviceType type() const override { return kCUDA; }
  DeviceIndex deviceCount() const noexcept override { return device_count(); }
  Device getDevice() const override { return Device(kCUDA, current_device); }
  void setDevice(Device device) const override { set_device(device.index()); }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index() && device.index() != current_device) attempt("hipSetDevice", current_device = device.index());
  }
  Device exchangeDevice(Device device) const override {
    Device earlier = getDevice();
    set_device(device.index());
    return earlier;
  }
  void synchronizeDevice(DeviceIndex index) const override {
    DeviceGuard on(Device(kCUDA, index));
    call("hipDeviceSynchronize");
  }

  Stream getStream(Device device) const override {
    DeviceIndex index = device.index() > 0 ? index_of(device) : device.has_index() ? 0 : current_device;
    return stream_of(index, current_streams[index]);
  }
  Stream getDefaultStream(Device device) const override { return stream_of(index_of(device), 0); }
  Stream getNewStream(Device device, int priority) const override { return getStreamFromGlobalPool(device, priority < 0); }
  Stream getStreamFromGlobalPool(Device device, bool is_urgent) const override {
    DeviceGuard on(device);
    return stream_of(current_device, pooled_stream(is_urgent));
  }
  Stream exchangeStream(Stream stream) const override {
    return stream_of(stream.device_index(), std::exchange(current_streams[stream.device_index()], stream.id()));
  }
  // Earlier releases lack these two, so they override nothing there.
  void* getStreamNativeHandle(const Stream stream) const { return (void*)stream.id(); }
  bool isStreamCapturing(const Stream& stream) const { return is_capturing(stream.id()); }
  bool queryStream(const Stream& stream) const override {
    DeviceGuard on(stream.device());
    return is_ready("hipStreamQuery", stream.id());
  }
  void synchronizeStream(const Stream& stream) const override {
    DeviceGuard on(stream.device());
    note_wait();
    call("hipStreamSynchronize", stream.id());
  }
  void recordDataPtrOnStream(const DataPtr& data, const Stream& stream) const override {
    DeviceGuard on(stream.device());
    flush_frees();
    if (data.get()) call("torchUseIn", data.get(), stream.id());
  }

  void record(void** event, const Stream& stream, DeviceIndex index, EventFlag flag) const override {
    constexpr int kDisableTiming = 2;
    TORCH_CHECK(index == -1 || index == stream.device_index(), "Event device ", int(index),
                " does not match recording stream's device ", int(stream.device_index()), ".");
    DeviceGuard on(stream.device());
    bool is_timed = flag == EventFlag::BACKEND_DEFAULT;
    if (is_timed && wavetank_shared.stands_in_when_timed) wavetank_shared.stands_in = true;
    if (!*event) call("hipEventCreateWithFlags", event, is_timed ? 0 : kDisableTiming);
    call("hipEventRecord", *event, stream.id());
  }
  void block(void* event, const Stream& stream) const override {
    DeviceGuard on(stream.device());
    if (event) call("hipStreamWaitEvent", stream.id(), event, 0);
  }
  bool queryEvent(void* event) const override { return !event || is_ready("hipEventQuery", event); }
  void synchronizeEvent(void* event) const override {
    if (event) call("hipEventSynchronize", event);
  }
  double elapsedTime(void* start, void* end, DeviceIndex) const override {
    float milliseconds = 0;
    call("hipEventElapsedTime", &milliseconds, start, end);
    return milliseconds;
  }
  void destroyEvent(void* event, DeviceIndex) const noexcept override {
    if (event && !wavetank_shared.is_in_bad_fork) attempt("hipEventDestroy", event);
  }
};
}  // namespace wavetank

EXPORT int wavetank_current_device() { return wavetank::current_device; }
EXPORT int64_t wavetank_current_stream(int device) {
  return device < 0 || device >= wavetank::kMostGpus ? wavetank::current_stream() : wavetank::current_streams[device];
}
