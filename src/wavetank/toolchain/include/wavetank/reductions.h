// __reduce_add_sync and its kin, for 32-bit integers.
#pragma once

#include "wave.h"

namespace __wavetank {
// Whether HIP leaves a reduction to the device library: in optimised code, for the first lanes with no gap.
__WT_DEVICE bool reduces_in_library(uint64_t members) {
#ifdef __OPTIMIZE__
  return (members & (members + 1)) == 0;
#else
  return false;
#endif
}

// Each lane gets the combination of the values in its own mask: neighbours first, then pairs, and so on.
template <class T, class Combine>
__WT_DEVICE T reduce(uint64_t members, T value, Combine combine) {
  bool whole = members == whole_wave;
  unsigned self = __lane_id(), count = __popcll(members);
  for (unsigned step = 1; step < count; step *= 2) {
    int partner = whole ? self ^ step : __fns64(members, self, step + 1);
    T other = from_lane(value, partner < 0 ? self : partner);
    if (partner >= 0) value = combine(value, other);
  }
  return from_lane(value, first_lane(members));
}

// Outside the library, HIP combines with &&, || and a logical xor, and so gives 0 or 1.
template <class T>
__WT_DEVICE T bits_to_reduce(uint64_t members, T value) {
  return reduces_in_library(members) || __popcll(members) == 1 ? value : value != 0;
}
}  // namespace __wavetank

#define __WT_REDUCE(name, _Tp, given, combined)                                             \
  template <class _Mask>                                                                    \
  __WT_DEVICE _Tp __reduce_##name##_sync(_Mask __mask, _Tp __value) {                       \
    uint64_t __members = __wavetank::lanes(__mask);                                         \
    return __wavetank::reduce(__members, given, [](_Tp __a, _Tp __b) { return combined; }); \
  }
#define __WT_REDUCE_NUMBERS(_Tp)                        \
  __WT_REDUCE(add, _Tp, __value, __a + __b)             \
  __WT_REDUCE(min, _Tp, __value, __b < __a ? __b : __a) \
  __WT_REDUCE(max, _Tp, __value, __a < __b ? __b : __a)
#define __WT_REDUCE_BITS(_Tp)                                                      \
  __WT_REDUCE(and, _Tp, __wavetank::bits_to_reduce(__members, __value), __a & __b) \
  __WT_REDUCE(or, _Tp, __wavetank::bits_to_reduce(__members, __value), __a | __b)  \
  __WT_REDUCE(xor, _Tp, __wavetank::bits_to_reduce(__members, __value), __a ^ __b)

__WT_REDUCE_NUMBERS(int)
__WT_REDUCE_NUMBERS(unsigned)
__WT_REDUCE_BITS(unsigned)
