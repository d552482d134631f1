// The backend's way to the simulator: calls of our HIP runtime by name, with a word for each argument.
// The calls that start with "torch" are in server/calls.py.
#pragma once
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/Stream.h>
#include <c10/util/Exception.h>

#include <array>
#include <atomic>

#define EXPORT extern "C" __attribute__((visibility("default")))
#define IMPORT extern "C" __attribute__((visibility("default")))

IMPORT int wavetank_call(const char* name, const uint64_t* words, size_t count);
IMPORT int wavetank_has_pending_work();
IMPORT volatile int wavetank_interrupts;
IMPORT const char* hipGetErrorString(int error);
// These exist only in a process that is checked or profiled.
IMPORT __attribute__((weak)) void wavetank_guard_lift(uintptr_t start, size_t size);
IMPORT __attribute__((weak)) void wavetank_guard_lower(uintptr_t start, size_t size);
IMPORT __attribute__((weak)) int64_t wavetank_clock_hold(int64_t glue, int reads_real_time);
IMPORT __attribute__((weak)) void wavetank_clock_release(int64_t until);

// What Python shares with this library. library.py has the same layout.
struct Shared {
  void (*locate)();            // Tells the simulator where in the script the thread is, if that matters.
  std::atomic<int> stands_in;        // Operators that have a stand-in run as kernels.
  int stands_in_when_timed, captures, is_in_bad_fork, has_tensors, has_fused_attention, sync_debug_mode;
};
EXPORT Shared wavetank_shared;
Shared wavetank_shared;

namespace wavetank {
using namespace c10;

constexpr int kOutOfMemory = 2, kNotReady = 600, kMostGpus = 16;

template <class... Words> int attempt(const char* name, Words... words) {
  std::array<uint64_t, sizeof...(Words)> packed{(uint64_t)words...};
  return wavetank_call(name, packed.data(), packed.size());
}

inline void check(int error) {
  if (error < 0) {  // Only Python's code can raise KeyboardInterrupt, so startup.py has an operator for that.
    Stack none;
    Dispatcher::singleton().findSchemaOrThrow("wavetank::interrupt", "").callBoxed(none);
  }
  if (error) throw AcceleratorError({__func__, __FILE__, __LINE__}, error, str("HIP error: ", hipGetErrorString(error)));
}

template <class... Words> void call(const char* name, Words... words) { check(attempt(name, words...)); }

template <class... Words> bool is_ready(const char* name, Words... words) {
  int error = attempt(name, words...);
  if (error != kNotReady) check(error);
  return !error;
}

inline void locate() {
  if (wavetank_shared.locate) wavetank_shared.locate();
}

// For torch.cuda.set_sync_debug_mode.
inline void note_wait() {
  TORCH_CHECK(wavetank_shared.sync_debug_mode != 2, "called a synchronizing CUDA operation");
  if (wavetank_shared.sync_debug_mode) TORCH_WARN("called a synchronizing CUDA operation");
}

// A stream's id is its hipStream_t.
inline thread_local DeviceIndex current_device = 0;
inline thread_local std::array<StreamId, kMostGpus> current_streams{};
inline StreamId current_stream() { return current_streams[current_device]; }

inline bool is_capturing(StreamId stream) {
  int status = 0;
  if (wavetank_shared.captures && stream) call("hipStreamIsCapturing", stream, &status);
  return status;
}
}  // namespace wavetank
