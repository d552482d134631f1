// Votes, shuffles and matches across the lanes of a wave.
#pragma once

#include "coordinates.h"
#include "intrinsics.h"
#include "wave64_warning.h"

__WT_DEVICE unsigned long long __ballot(int predicate) {
#if __WAVETANK_WAVE__ == 32
  return __builtin_amdgcn_ballot_w32(predicate);
#else
  return __builtin_amdgcn_ballot_w64(predicate);
#endif
}
__WT_DEVICE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__WT_DEVICE unsigned long long __activemask() { return __ballot(1); }
__WT_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
__WT_DEVICE int __all(int predicate) { return __ballot(!predicate) == 0; }

__WT_DEVICE unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
// Unlike CUDA's, these two leave out the lanes that are inactive. HIP's second one never has lane 63.
__WT_DEVICE unsigned long long __lanemask_lt() { return __activemask() & (__lanemask_eq() - 1); }
__WT_DEVICE unsigned long long __lanemask_gt() { return __activemask() & ~1ull << __lane_id() & ~0ull >> 1; }

namespace __wavetank {
constexpr uint64_t whole_wave = ~0ull >> (64 - __WAVETANK_WAVE__);

__WT_DEVICE unsigned first_lane(uint64_t mask) { return __builtin_ctzll(mask); }

// The word that lane `source` holds, modulo the wave size; 0 if that lane is inactive.
__WT_DEVICE int permute(int word, unsigned source) {
  int result = __builtin_amdgcn_ds_bpermute(source << 2, word);
#if __WAVETANK_WAVE__ == 64 && (defined(__GFX10__) || defined(__GFX11__))
  // On RDNA 1 to 3, ds_bpermute_b32 stays inside each half of a wave64, which HIP does not support there.
  bool crosses = (source ^ __lane_id()) & 32;
#ifndef __GFX10__
  if (__activemask() == ~0ull) {
    int far = __builtin_amdgcn_ds_bpermute(source << 2, __builtin_amdgcn_permlane64(word));
    return crosses ? far : result;
  }
#endif
  for (uint64_t waiting = __ballot(crosses); waiting;) {
    unsigned wanted = __builtin_amdgcn_readlane(source, first_lane(waiting));
    int far = __activemask() >> wanted % 64 & 1 ? __builtin_amdgcn_readlane(word, wanted % 64) : 0;
    result = source == wanted ? far : result;
    waiting &= ~__ballot(source == wanted);
  }
#endif
  return result;
}

// With `uniform`, `source` must be the same in every lane.
template <bool uniform = false, class T>
__WT_DEVICE T from_lane(T value, unsigned source) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int& word : words) word = uniform ? __builtin_amdgcn_readlane(word, source) : permute(word, source);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// The active lanes whose value equals this lane's.
template <class T>
__WT_DEVICE uint64_t peers(T value) {
  uint64_t found = 0;
  for (uint64_t left = __activemask(); left;) {
    bool same = value == from_lane<true>(value, first_lane(left));
    uint64_t matching = __ballot(same);
    if (!matching) abort();  // A NaN, on which HIP's loop never ends.
    found = same ? matching : found;
    left &= ~matching;
  }
  return found;
}

// The lanes that a _sync function's mask names. HIP traps unless exactly those are active and give this mask.
template <class Mask>
__WT_DEVICE uint64_t lanes(Mask mask) {
  constexpr bool is_cudas = sizeof(Mask) == 4 && __WAVETANK_WAVE__ == 32 && cuda_dialect<Mask>::value;
  static_assert(std::is_integral<Mask>::value && (sizeof(Mask) == 8 || is_cudas),
                "a lane mask must be a 64-bit integer, such as ~0ull or __activemask(): "
                "a 32-bit mask leaves out half of a wave64");
  uint64_t named = uint64_t(mask) & whole_wave;
  if (is_cudas) return named & __activemask();
  __WT_REQUIRE(named == (__builtin_constant_p(named) ? __activemask() : peers(named)));
  return named;
}

template <class T>
__WT_DEVICE T matchable(T value) {
  static_assert(std::is_arithmetic<T>::value && (sizeof(T) == 4 || sizeof(T) == 8),
                "only integers and floats of 32 or 64 bits can be matched");
  return value;
}

// The lane that each shuffle reads. The arithmetic is signed, as in HIP, so a negative delta goes the other way.
__WT_DEVICE int source_of__shfl(int source, int width) { return (int(__lane_id()) & -width) + (source & (width - 1)); }
__WT_DEVICE int source_of__shfl_up(unsigned delta, int width) {
  int self = __lane_id(), source = self - delta;
  return source < (self & -width) ? self : source;
}
__WT_DEVICE int source_of__shfl_down(unsigned delta, int width) {
  int self = __lane_id();
  return int((self & (width - 1)) + delta) >= width ? self : self + delta;
}
__WT_DEVICE int source_of__shfl_xor(int flip, int width) {
  int self = __lane_id(), source = self ^ flip;
  return source >= ((self + width) & -width) ? self : source;
}
}  // namespace __wavetank

#define __WT_EACH_SHUFFLE(define, ...)                                        \
  define(__shfl, int, __VA_ARGS__) define(__shfl_up, unsigned, __VA_ARGS__)   \
  define(__shfl_down, unsigned, __VA_ARGS__) define(__shfl_xor, int, __VA_ARGS__)

// Lanes that only receive often pass a variable that they never set.
#define __WT_SHUFFLE(name, _Lane, _Tp)                                                                   \
  __WT_DEVICE _Tp name(__attribute__((maybe_undef)) _Tp __value, _Lane __lane, int __width = warpSize) { \
    int __source = __wavetank::source_of##name(__lane, __width);                                         \
    return __wavetank::from_lane(__value, __wavetank::warn_if_crossing(__source, __width));              \
  }
#define __WT_SHUFFLES(_Tp) __WT_EACH_SHUFFLE(__WT_SHUFFLE, _Tp)
__WT_SHUFFLES(int) __WT_SHUFFLES(long) __WT_SHUFFLES(long long) __WT_SHUFFLES(float) __WT_SHUFFLES(double)
__WT_SHUFFLES(unsigned) __WT_SHUFFLES(unsigned long) __WT_SHUFFLES(unsigned long long)

#define __WT_SHUFFLE_SYNC(name, Lane, ...)                                         \
  template <class Mask, class T>                                                   \
  __WT_DEVICE T name##_sync(Mask mask, T value, Lane lane, int width = warpSize) { \
    __wavetank::lanes(mask);                                                       \
    return name(value, lane, width);                                               \
  }
__WT_EACH_SHUFFLE(__WT_SHUFFLE_SYNC)

template <class Mask>
__WT_DEVICE unsigned long long __ballot_sync(Mask mask, int predicate) {
  return __wavetank::lanes(mask) & __ballot(predicate);
}
template <class Mask>
__WT_DEVICE int __any_sync(Mask mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
template <class Mask>
__WT_DEVICE int __all_sync(Mask mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

template <class T>
__WT_DEVICE unsigned long long __match_any(T value) { return __wavetank::peers(__wavetank::matchable(value)); }
template <class Mask, class T>
__WT_DEVICE unsigned long long __match_any_sync(Mask mask, T value) {
  return __wavetank::lanes(mask) & __match_any(value);
}

namespace __wavetank {
template <class T>
__WT_DEVICE uint64_t match_all(uint64_t members, T value, int* all_match) {
  *all_match = !(members & __ballot(matchable(value) != from_lane(value, first_lane(members))));
  return *all_match ? members : 0;
}
}  // namespace __wavetank

template <class T>
__WT_DEVICE unsigned long long __match_all(T value, int* all_match) {
  return __wavetank::match_all(__activemask(), value, all_match);
}
template <class Mask, class T>
__WT_DEVICE unsigned long long __match_all_sync(Mask mask, T value, int* all_match) {
  return __wavetank::match_all(__wavetank::lanes(mask), value, all_match);
}

// HIP's names for single instructions.
__WT_DEVICE unsigned __hip_ds_bpermute(int address, unsigned x) { return __builtin_amdgcn_ds_bpermute(address, x); }
__WT_DEVICE unsigned __hip_ds_permute(int address, unsigned x) { return __builtin_amdgcn_ds_permute(address, x); }
__WT_DEVICE float __hip_ds_bpermutef(int address, float x) {
  return __builtin_bit_cast(float, __hip_ds_bpermute(address, __builtin_bit_cast(unsigned, x)));
}
__WT_DEVICE float __hip_ds_permutef(int address, float x) {
  return __builtin_bit_cast(float, __hip_ds_permute(address, __builtin_bit_cast(unsigned, x)));
}
template <int pattern>
__WT_DEVICE unsigned __hip_ds_swizzle_N(unsigned x) { return __builtin_amdgcn_ds_swizzle(x, pattern); }
template <int pattern>
__WT_DEVICE float __hip_ds_swizzlef_N(float x) {
  return __builtin_bit_cast(float, __hip_ds_swizzle_N<pattern>(__builtin_bit_cast(unsigned, x)));
}
template <int control, int rows, int banks, bool bound>
__WT_DEVICE int __hip_move_dpp_N(int x) { return __builtin_amdgcn_mov_dpp(x, control, rows, banks, bound); }
#define __hip_ds_swizzle(x, pattern) __hip_ds_swizzle_N<(pattern)>(x)
#define __hip_ds_swizzlef(x, pattern) __hip_ds_swizzlef_N<(pattern)>(x)
#define __hip_move_dpp(x, control, rows, banks, bound) __hip_move_dpp_N<(control), (rows), (banks), (bound)>(x)
