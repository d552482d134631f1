// Conversions to and from the narrow floats of OCP's Microscaling formats, for hip_fp4.h, hip_fp6.h and hip_ext_ocp.h.
// gfx950 has instructions for them. Elsewhere they give what HIP's software gives, quirks included.
#pragma once
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

namespace __wavetank {
template <class _Tp, int N>
using vector_of = _Tp __attribute__((ext_vector_type(N)));
}

typedef int8_t __amd_scale_t;  // An exponent of 2, of which the least stands for NaN.
typedef uint8_t __amd_fp8_storage_t, __amd_fp4x2_storage_t;
typedef uint16_t __amd_fp8x2_storage_t;
typedef uint32_t __amd_fp4x8_storage_t;
typedef __bf16 __amd_bf16_storage_t;
typedef _Float16 __amd_fp16_storage_t;
#define __WT_STORAGE(name, _Tp, count) typedef _Tp __attribute__((ext_vector_type(count))) __amd_##name##_storage_t;
#define __WT_FLOAT_STORAGE(name, _Tp) \
  __WT_STORAGE(name##x2, _Tp, 2) __WT_STORAGE(name##x8, _Tp, 8) __WT_STORAGE(name##x32, _Tp, 32)
__WT_FLOAT_STORAGE(float, float) __WT_FLOAT_STORAGE(fp16, _Float16) __WT_FLOAT_STORAGE(bf16, __bf16)
__WT_STORAGE(floatx16, float, 16) __WT_STORAGE(uintx2, unsigned, 2) __WT_STORAGE(shortx2, short, 2)
__WT_STORAGE(fp8x8, uint8_t, 8) __WT_STORAGE(fp6x32, uint32_t, 6)

namespace __wavetank {
namespace mx {
constexpr int nan_scale = -128;

// A magnitude with its leading bit where a normal number's hidden bit is.
struct unpacked {
  unsigned significand;
  int exponent;
};

// With a seed, it is stochastic. Without, it is to nearest even.
struct rounding {
  bool is_stochastic;
  unsigned seed;
};
__WT_BOTH constexpr rounding nearest() { return {false, 0}; }
__WT_BOTH constexpr rounding seeded(unsigned seed) { return {true, seed}; }

struct format {
  int exponent_bits, mantissa_bits;

  __WT_BOTH constexpr int bits() const { return 1 + exponent_bits + mantissa_bits; }
  __WT_BOTH constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  __WT_BOTH constexpr unsigned sign() const { return 1u << (bits() - 1); }
  __WT_BOTH constexpr unsigned hidden() const { return 1u << mantissa_bits; }
  __WT_BOTH constexpr unsigned infinity() const { return sign() - hidden(); }
  __WT_BOTH constexpr bool is_e5m2() const { return bits() == 8 && mantissa_bits == 2; }
  // Where HIP's software saturates. For E4M3 that is its NaN.
  __WT_BOTH constexpr unsigned top() const { return is_e5m2() ? infinity() - 1 : sign() - 1; }

  __WT_BOTH unpacked unpack(unsigned magnitude, bool normalises) const {
    int field = magnitude >> mantissa_bits;
    int shift = field || !normalises ? 0 : __builtin_clz(magnitude) - __builtin_clz(hidden());
    return {(magnitude << shift & (hidden() - 1)) | hidden(), (field ? field : 1) - bias() - shift};
  }

  // The magnitude's code, which may lie beyond the largest. `digits` follow the significand's leading bit.
  __WT_BOTH unsigned pack(unpacked number, int digits, rounding how) const {
    int least = 1 - bias(), exponent = number.exponent < least ? least : number.exponent;
    int gap = exponent - number.exponent > 30 ? 30 : exponent - number.exponent, lost = digits - mantissa_bits;
    uint64_t steps = uint64_t(number.significand) << (32 - lost) >> gap;  // In units of 2^-32.
    bool has_tail = gap > 32 - lost && number.significand & ((1u << (gap + lost - 32)) - 1);
    if (how.is_stochastic) steps = (steps >> (32 - lost) << (32 - lost)) + (how.seed >> (32 - lost) << (32 - lost));
    else steps += 0x7fffffffu + (steps >> 32 & 1 || has_tail);
    return (unsigned(exponent - least) << mantissa_bits) + unsigned(steps >> 32);
  }
};

__WT_BOTH constexpr format e2m1() { return {2, 1}; }
__WT_BOTH constexpr format fp6(bool is_e2m3) { return is_e2m3 ? format{2, 3} : format{3, 2}; }
__WT_BOTH constexpr format fp8(bool is_e4m3) { return is_e4m3 ? format{4, 3} : format{5, 2}; }
template <class _Tp>
__WT_BOTH constexpr format format_of() {
  return sizeof(_Tp) == 4 ? format{8, 23} : __is_same(_Tp, __bf16) ? format{8, 7} : format{5, 10};
}

// For fp8, HIP ignores the scale, and reads a denormal as if it had the hidden bit.
template <class _Tp>
__WT_BOTH unsigned encode(_Tp value, format to, int scale, rounding how) {
  constexpr format from = format_of<_Tp>();
  bool is_scaled = to.bits() < 8;
  unsigned bits = __builtin_bit_cast(bits_of<_Tp>, value), magnitude = bits & (from.sign() - 1);
  unsigned sign = bits & from.sign() ? to.sign() : 0;
  if (magnitude > from.infinity()) return sign | (to.is_e5m2() ? 0x7e : to.top());
  if (magnitude == from.infinity() || (is_scaled && scale == nan_scale)) return sign | to.top();
  if (!magnitude) return sign;
  unpacked number = from.unpack(magnitude, is_scaled);
  number.exponent -= is_scaled ? scale : 0;
  unsigned code = to.pack(number, from.mantissa_bits, how);
  return sign | (code < to.top() ? code : to.top());
}

// For a 16-bit zero, infinity or NaN, HIP converts the integer that has its bits. So -0 becomes 32768.
template <class _Tp>
__WT_BOTH _Tp special(unsigned bits) {
  if constexpr (sizeof(_Tp) == 4) return __builtin_bit_cast(float, bits);
  else return _Tp(bits);
}

// HIP knows zero, E4M3's NaN and E5M2's infinity only with no bit set above the code. It takes the largest E5M2
// for infinity, and for fp8 it ignores the scale and lets the exponent wrap.
template <class _Tp>
__WT_BOTH _Tp decode(unsigned code, format from, int scale) {
  constexpr format to = format_of<_Tp>();
  bool is_scaled = from.bits() < 8;
  unsigned sign = code & from.sign() ? to.sign() : 0, rest = code & ~from.sign(), magnitude = code & (from.sign() - 1);
  if (is_scaled ? scale == nan_scale : from.is_e5m2() ? magnitude > from.infinity() : rest == from.top())
    return special<_Tp>(sign | (sizeof(_Tp) == 4 ? to.infinity() | to.hidden() / 2 : to.sign() - 1));
  if (!rest) return special<_Tp>(sign);
  unpacked number = magnitude ? from.unpack(magnitude, true) : unpacked{from.hidden(), -from.bias()};
  number.significand <<= to.mantissa_bits - from.mantissa_bits;
  number.exponent += is_scaled ? scale : 0;
  if (is_scaled ? number.exponent > to.bias() : from.is_e5m2() && rest == from.top()) return special<_Tp>(sign | to.infinity());
  if (is_scaled && number.exponent < -to.bias() - to.mantissa_bits) return special<_Tp>(sign);
  unsigned bits = is_scaled ? to.pack(number, to.mantissa_bits, nearest())
                            : (unsigned(number.exponent + to.bias() - 1) << to.mantissa_bits) + number.significand;
  return __builtin_bit_cast(_Tp, bits_of<_Tp>(sign | bits));
}

// Codes with no gaps between them, the first in the lowest bits.
struct codes {
  uint32_t words[8];

  __WT_BOTH unsigned get(int place, int bits) const {
    int word = place * bits / 32;
    return (uint64_t(words[word + 1]) << 32 | words[word]) >> place * bits % 32 & ((1 << bits) - 1);
  }
  __WT_BOTH void put(int place, int bits, unsigned code) {
    uint64_t moved = uint64_t(code) << place * bits % 32;
    words[place * bits / 32] |= moved, words[place * bits / 32 + 1] |= moved >> 32;
  }
};

// Its exponent is all that the instructions read.
__WT_BOTH float scale_as_float(int scale) { return __builtin_bit_cast(float, unsigned(scale + 127 & 0xff) << 23); }

template <class _Tp, int N>
__WT_BOTH codes narrow_in_software(vector_of<_Tp, N> values, format to, int scale, rounding how) {
  codes found = {};
  for (int i = 0; i < N; ++i) found.put(i, to.bits(), encode<_Tp>(values[i], to, scale, how));
  return found;
}

template <class _Tp, int N>
__WT_BOTH vector_of<_Tp, N> widen_in_software(codes given, format from, int scale) {
  vector_of<_Tp, N> values;
  for (int i = 0; i < N; ++i) values[i] = decode<_Tp>(given.get(i, from.bits()), from, scale);
  return values;
}
}  // namespace mx
}  // namespace __wavetank

#ifdef __gfx950__
#include "microscaling_instructions.h"
#define __WT_MX_WAY(name) name##_in_hardware
#else
#define __WT_MX_WAY(name) name##_in_software
#endif

namespace __wavetank {
namespace mx {
// Divides each value by 2^scale, and rounds it.
template <class _Packed, class _Tp, int N>
__WT_BOTH _Packed narrow(vector_of<_Tp, N> values, format to, int scale = 0, rounding how = nearest()) {
  codes found = __WT_MX_WAY(narrow)<_Tp, N>(values, to, scale, how);
  _Packed packed;
  __builtin_memcpy(&packed, &found, sizeof packed);
  return packed;
}

template <class _Tp, int N, class _Packed>
__WT_BOTH vector_of<_Tp, N> widen(_Packed packed, format from, int scale = 0) {
  codes given = {};
  __builtin_memcpy(&given, &packed, sizeof packed);
  return __WT_MX_WAY(widen)<_Tp, N>(given, from, scale);
}

template <class _Tp>
__WT_BOTH vector_of<_Tp, 1> alone(_Tp value) { return value; }

// The instruction takes its results from the two in turn. HIP's software puts one after the other.
__WT_BOTH __amd_fp6x32_storage_t narrow_halves(vector_of<float, 16> first, vector_of<float, 16> second, format to, int scale) {
  vector_of<float, 32> both;
  both.lo = first, both.hi = second;
  return narrow<__amd_fp6x32_storage_t>(both, to, scale);
}

// HIP's own types as the compiler's.
__WT_BOTH float native(float value) { return value; }
__WT_BOTH float native(double value) { return value; }
__WT_BOTH _Float16 native(__half_raw value) { return value.data; }
__WT_BOTH __bf16 native(__hip_bfloat16_raw value) { return __builtin_bit_cast(__bf16, value); }
__WT_BOTH vector_of<float, 2> native(float2 pair) { return {pair.x, pair.y}; }
__WT_BOTH vector_of<float, 2> native(double2 pair) { return {float(pair.x), float(pair.y)}; }
__WT_BOTH vector_of<_Float16, 2> native(__half2_raw pair) { return pair.data; }
__WT_BOTH vector_of<__bf16, 2> native(__hip_bfloat162_raw pair) { return __builtin_bit_cast(vector_of<__bf16, 2>, pair); }
}  // namespace mx
}  // namespace __wavetank
