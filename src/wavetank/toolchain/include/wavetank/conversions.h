// Bit casts, and conversions with a stated rounding: _rn to nearest, _rz to zero, _rd down and _ru up.
#pragma once

#include "math.h"

#define __WT_BIT_CAST(a, A, b, B)                                             \
  __WT_DEVICE B __##a##_as_##b(A x) { return __builtin_bit_cast(B, x); }      \
  __WT_DEVICE A __##b##_as_##a(B x) { return __builtin_bit_cast(A, x); }
__WT_BIT_CAST(float, float, int, int)
__WT_BIT_CAST(float, float, uint, unsigned)
__WT_BIT_CAST(double, double, longlong, long long)

__WT_DEVICE int __double2loint(double x) { return int(__double_as_longlong(x)); }
__WT_DEVICE int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
__WT_DEVICE double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(high) << 32 | unsigned(low));
}

namespace __wavetank {
enum class rounding { rn, rz, rd, ru };

template <class T>
using bits_of = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// The sign of `rounded - exact`, found without rounding.
template <class To, class From>
__WT_BOTH int rounding_error(To rounded, From exact) {
  if constexpr (std::is_integral<From>::value) {
    constexpr float above = 2.0f * float(std::numeric_limits<From>::max() / 2 + 1);
    if (rounded >= above) return 1;
    if (rounded == -__builtin_inff()) return -1;
  }
  return (From(rounded) > exact) - (From(rounded) < exact);
}

// Rounds to nearest, and steps to the neighbouring float if that went the wrong way.
template <class To, rounding mode, class From>
__WT_BOTH To narrow(From exact) {
  using Bits = bits_of<To>;
  To nearest = To(exact);
  if (mode == rounding::rn) return nearest;
  bool negative = exact < 0;
  bool down = mode == rounding::rd || (mode == rounding::rz && !negative);
  if (rounding_error(nearest, exact) != (down ? 1 : -1)) return nearest;
  return __builtin_bit_cast(To, Bits(__builtin_bit_cast(Bits, nearest) + (down == negative ? 1 : -1)));
}

// A value out of range gives what the conversion instruction gives.
template <class To, rounding mode, class From>
__WT_BOTH To to_integer(From x) {
  return To(mode == rounding::rn   ? __builtin_elementwise_rint(x)
            : mode == rounding::rd ? __builtin_elementwise_floor(x)
            : mode == rounding::ru ? __builtin_elementwise_ceil(x)
                                   : x);
}
}  // namespace __wavetank

#define __WT_EACH_ROUNDING(define, ...) \
  define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(rd, __VA_ARGS__) define(ru, __VA_ARGS__)

#define __WT_CONVERSION(mode, name, To, From, how) \
  __WT_DEVICE To name##_##mode(From x) { return __wavetank::how<To, __wavetank::rounding::mode>(x); }

#define __WT_INTEGER_CONVERSIONS(name, T)                                   \
  __WT_EACH_ROUNDING(__WT_CONVERSION, __float2##name, T, float, to_integer)   \
  __WT_EACH_ROUNDING(__WT_CONVERSION, __double2##name, T, double, to_integer) \
  __WT_EACH_ROUNDING(__WT_CONVERSION, __##name##2float, float, T, narrow)
__WT_INTEGER_CONVERSIONS(int, int)
__WT_INTEGER_CONVERSIONS(uint, unsigned)
__WT_INTEGER_CONVERSIONS(ll, long long)
__WT_INTEGER_CONVERSIONS(ull, unsigned long long)
__WT_CONVERSION(rn, __int2double, double, int, narrow)
__WT_CONVERSION(rn, __uint2double, double, unsigned, narrow)
__WT_EACH_ROUNDING(__WT_CONVERSION, __ll2double, double, long long, narrow)
__WT_EACH_ROUNDING(__WT_CONVERSION, __ull2double, double, unsigned long long, narrow)

// Where float denormals are flushed, as on gfx803, a step from 0 must not make one.
#define __WT_DOUBLE_TO_FLOAT(mode, ...)                                                      \
  __WT_DEVICE float __double2float_##mode(double x) {                                        \
    return __builtin_canonicalizef(__wavetank::narrow<float, __wavetank::rounding::mode>(x)); \
  }
__WT_EACH_ROUNDING(__WT_DOUBLE_TO_FLOAT)
