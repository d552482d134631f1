// Relaxed atomics on global memory and LDS. They are templates, so a program's own overloads take precedence.
#pragma once

#include "traits.h"

namespace __wavetank {
// The types that HIP has each operation for. Only the pointer decides; the other arguments convert.
template <class T, class... More>
using atomic_bits = std::enable_if_t<is_one_of<T, int, unsigned, unsigned long, unsigned long long, More...>, T>;
template <class T, class... More>
using atomic_number = atomic_bits<T, float, double, More...>;
template <class T>
using atomic_ordered = atomic_number<T, long long>;
template <class T>
using atomic_swappable = atomic_number<T, unsigned short>;
template <class T>
using atomic_float = std::enable_if_t<is_one_of<T, float, double>, T>;

// Stores `value` for as long as it beats what is there. So a NaN is never stored, and never replaced.
template <bool maximum, class T>
__WT_DEVICE T atomic_extreme(T* address, T value) {
  T seen = __hip_atomic_load(address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while ((maximum ? value > seen : value < seen) &&
         !__hip_atomic_compare_exchange_strong(address, &seen, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                               __HIP_MEMORY_SCOPE_AGENT)) {}
  return seen;
}
}  // namespace __wavetank

#define __WT_ATOMIC_FUNCTION(name, Types) \
  template <class _Tp>                    \
  __WT_DEVICE __wavetank::Types<_Tp> name(_Tp* __address, __wavetank::Types<_Tp> __value)
#define __WT_ATOMIC_FETCH(operation, value, scope) __hip_atomic_##operation(__address, value, __ATOMIC_RELAXED, scope)

// "Unsafe" allows the hardware's float instruction even where it flushes denormals.
__WT_ATOMIC_FUNCTION(unsafeAtomicAdd, atomic_float) {
  [[clang::atomic(ignore_denormal_mode)]] { return __WT_ATOMIC_FETCH(fetch_add, __value, __HIP_MEMORY_SCOPE_AGENT); }
}
__WT_ATOMIC_FUNCTION(safeAtomicAdd, atomic_float) {
#ifdef __gfx908__
  // Its instruction flushes denormals, and the compiler would choose it where the result is unused.
  _Tp seen = __hip_atomic_load(__address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (!__hip_atomic_compare_exchange_strong(__address, &seen, seen + __value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                               __HIP_MEMORY_SCOPE_AGENT)) {}
  return seen;
#else
#ifdef __gfx90a__
  constexpr int scope = __HIP_MEMORY_SCOPE_SYSTEM;
#else
  constexpr int scope = __HIP_MEMORY_SCOPE_AGENT;
#endif
  [[clang::atomic(ignore_denormal_mode)]] { return __WT_ATOMIC_FETCH(fetch_add, __value, scope); }
#endif
}
__WT_DEVICE void atomicAddNoRet(float* address, float value) { unsafeAtomicAdd(address, value); }

#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define __WT_HAS_F64_EXTREMES true
#else
#define __WT_HAS_F64_EXTREMES false
#endif
#define __WT_FLOAT_EXTREME(name, operation, maximum)                                                             \
  __WT_ATOMIC_FUNCTION(safeAtomic##name, atomic_float) {                                                         \
    return __wavetank::atomic_extreme<maximum>(__address, __value);                                              \
  }                                                                                                              \
  __WT_ATOMIC_FUNCTION(unsafeAtomic##name, atomic_float) {                                                       \
    if (__WT_HAS_F64_EXTREMES && sizeof(_Tp) == 8) return __WT_ATOMIC_FETCH(operation, __value, __HIP_MEMORY_SCOPE_AGENT); \
    return __wavetank::atomic_extreme<maximum>(__address, __value);                                              \
  }
__WT_FLOAT_EXTREME(Min, fetch_min, false)
__WT_FLOAT_EXTREME(Max, fetch_max, true)

#ifdef __AMDGCN_UNSAFE_FP_ATOMICS__  // Set by -munsafe-fp-atomics.
#define __WT_UNSAFE_FLOATS true
#else
#define __WT_UNSAFE_FLOATS false
#endif

// HIP makes the system's atomics, and arithmetic on floats, right for any kind of memory, often by a CAS loop.
#define __WT_RETURN_FETCHED(is_float_arithmetic, operation, value, scope)                           \
  if (is_float_arithmetic || scope == __HIP_MEMORY_SCOPE_SYSTEM)                                    \
    [[clang::atomic(fine_grained_memory, remote_memory)]] { return __WT_ATOMIC_FETCH(operation, value, scope); } \
  return __WT_ATOMIC_FETCH(operation, value, scope);
#define __WT_ATOMIC(name, Types, operation, scope) \
  __WT_ATOMIC_FUNCTION(name, Types) { __WT_RETURN_FETCHED(false, operation, __value, scope) }
#define __WT_ARITHMETIC_ATOMIC(name, Types, operation, given, scope, unsafe, may_be_unsafe) \
  __WT_ATOMIC_FUNCTION(name, Types) {                                                       \
    if constexpr (std::is_floating_point<_Tp>::value && __WT_UNSAFE_FLOATS && may_be_unsafe) \
      return unsafe(__address, given);                                                      \
    __WT_RETURN_FETCHED(std::is_floating_point<_Tp>::value, operation, given, scope)        \
  }

#define __WT_ATOMICS(suffix, scope)                                                                                  \
  __WT_ARITHMETIC_ATOMIC(atomicAdd##suffix, atomic_number, fetch_add, __value, scope, unsafeAtomicAdd,               \
                         scope == __HIP_MEMORY_SCOPE_AGENT)                                                          \
  __WT_ARITHMETIC_ATOMIC(atomicSub##suffix, atomic_number, fetch_add, -__value, scope, unsafeAtomicAdd,              \
                         scope == __HIP_MEMORY_SCOPE_AGENT)                                                          \
  __WT_ARITHMETIC_ATOMIC(atomicMin##suffix, atomic_ordered, fetch_min, __value, scope, unsafeAtomicMin, true)        \
  __WT_ARITHMETIC_ATOMIC(atomicMax##suffix, atomic_ordered, fetch_max, __value, scope, unsafeAtomicMax, true)        \
  __WT_ATOMIC(atomicAnd##suffix, atomic_bits, fetch_and, scope)                                                      \
  __WT_ATOMIC(atomicOr##suffix, atomic_bits, fetch_or, scope)                                                        \
  __WT_ATOMIC(atomicXor##suffix, atomic_bits, fetch_xor, scope)                                                      \
  __WT_ATOMIC(atomicExch##suffix, atomic_number, exchange, scope)                                                    \
  template <class _Tp>                                                                                               \
  __WT_DEVICE __wavetank::atomic_swappable<_Tp> atomicCAS##suffix(                                                   \
      _Tp* __address, __wavetank::atomic_swappable<_Tp> __expected, __wavetank::atomic_swappable<_Tp> __value) {     \
    __hip_atomic_compare_exchange_strong(__address, &__expected, __value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope); \
    return __expected;                                                                                               \
  }
__WT_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT)
__WT_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM)

#define __WT_COUNTING_ATOMICS(suffix, scope)                                           \
  __WT_DEVICE unsigned atomicInc##suffix(unsigned* __address, unsigned __limit) {      \
    return __builtin_amdgcn_atomic_inc32(__address, __limit, __ATOMIC_RELAXED, scope); \
  }                                                                                    \
  __WT_DEVICE unsigned atomicDec##suffix(unsigned* __address, unsigned __limit) {      \
    return __builtin_amdgcn_atomic_dec32(__address, __limit, __ATOMIC_RELAXED, scope); \
  }
__WT_COUNTING_ATOMICS(, "agent")
