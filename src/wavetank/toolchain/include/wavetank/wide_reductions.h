// The reductions that HIP_ENABLE_EXTRA_WARP_SYNC_TYPES adds.
#pragma once

#include "prelude.h"

__WT_REDUCE_NUMBERS(long long)
__WT_REDUCE_NUMBERS(unsigned long long)
__WT_REDUCE_BITS(int)
__WT_REDUCE_BITS(long long)
__WT_REDUCE_BITS(unsigned long long)

// A float's result depends on the order of the steps and on what a NaN does, so the library's part stays with it.
#define __WT_REDUCE_FLOAT(name, _Tp, _Native, suffix, combined)                                               \
  extern "C" __device__ _Native __ockl_wfred_##name##_##suffix(_Native);                                      \
  template <class _Mask>                                                                                      \
  __WT_DEVICE _Tp __reduce_##name##_sync(_Mask __mask, _Tp __value) {                                         \
    uint64_t __members = __wavetank::lanes(__mask);                                                           \
    if (__wavetank::reduces_in_library(__members))                                                            \
      return __builtin_bit_cast(_Tp, __ockl_wfred_##name##_##suffix(__builtin_bit_cast(_Native, __value)));   \
    return __wavetank::reduce(__members, __value, [](_Tp __a, _Tp __b) { return combined; });                 \
  }
#define __WT_REDUCE_FLOATS(...)                              \
  __WT_REDUCE_FLOAT(add, __VA_ARGS__, __a + __b)             \
  __WT_REDUCE_FLOAT(min, __VA_ARGS__, __b < __a ? __b : __a) \
  __WT_REDUCE_FLOAT(max, __VA_ARGS__, __a < __b ? __b : __a)
__WT_REDUCE_FLOATS(float, float, f32)
__WT_REDUCE_FLOATS(double, double, f64)
