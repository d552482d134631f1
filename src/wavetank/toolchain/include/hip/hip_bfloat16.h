// hip_bfloat16, the older bfloat16 class, whose `data` holds the bits.
#pragma once
#include <hip/hip_runtime.h>

#ifndef __HIP__
typedef struct hip_bfloat16 { uint16_t data; } hip_bfloat16;
#else
#include <iosfwd>

struct hip_bfloat16 {
  uint16_t data;
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __WT_BOTH explicit hip_bfloat16(float value) : hip_bfloat16(value, truncate) {
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    bool is_finite = (bits & 0x7f800000) != 0x7f800000;
    if (is_finite) data += (bits & 0xffff) + (data & 1) > 0x8000;
  }
  // A NaN whose payload is all in the low half must stay a NaN.
  __WT_BOTH explicit hip_bfloat16(float value, truncate_t) {
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    data = bits >> 16 | ((bits & 0x7f80ffff) > 0x7f800000);
  }
  __WT_BOTH hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
  __WT_BOTH operator float() const { return __builtin_bit_cast(float, uint32_t(data) << 16); }

  static __WT_BOTH hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
  static __WT_BOTH hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return hip_bfloat16(value, truncate); }
};

#define __WT_BFLOAT16_OPERATOR(op)                                                                          \
  __WT_BOTH hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
  __WT_BOTH hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
__WT_BFLOAT16_OPERATOR(+)
__WT_BFLOAT16_OPERATOR(-)
__WT_BFLOAT16_OPERATOR(*)
__WT_BFLOAT16_OPERATOR(/)

__WT_BOTH hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
__WT_BOTH hip_bfloat16 operator-(hip_bfloat16 a) { return a.data ^= 0x8000, a; }
__WT_BOTH hip_bfloat16& operator++(hip_bfloat16& a) { return a = float(a) + 1; }
__WT_BOTH hip_bfloat16& operator--(hip_bfloat16& a) { return a = float(a) - 1; }
__WT_BOTH hip_bfloat16 operator++(hip_bfloat16& a, int) {
  hip_bfloat16 before = a;
  return ++a, before;
}
__WT_BOTH hip_bfloat16 operator--(hip_bfloat16& a, int) {
  hip_bfloat16 before = a;
  return --a, before;
}

// As in HIP, <= and >= are true of a NaN.
__WT_BOTH bool operator==(hip_bfloat16 a, hip_bfloat16 b) { return float(a) == float(b); }
__WT_BOTH bool operator!=(hip_bfloat16 a, hip_bfloat16 b) { return float(a) != float(b); }
__WT_BOTH bool operator<(hip_bfloat16 a, hip_bfloat16 b) { return float(a) < float(b); }
__WT_BOTH bool operator>(hip_bfloat16 a, hip_bfloat16 b) { return float(a) > float(b); }
__WT_BOTH bool operator<=(hip_bfloat16 a, hip_bfloat16 b) { return !(a > b); }
__WT_BOTH bool operator>=(hip_bfloat16 a, hip_bfloat16 b) { return !(a < b); }

template <class _Char, class _Traits>
std::basic_ostream<_Char, _Traits>& operator<<(std::basic_ostream<_Char, _Traits>& stream, const hip_bfloat16& a) {
  return stream << float(a);
}

namespace std {
__WT_BOTH constexpr bool isinf(hip_bfloat16 a) { return (a.data & 0x7fff) == 0x7f80; }
__WT_BOTH constexpr bool isnan(hip_bfloat16 a) { return (a.data & 0x7fff) > 0x7f80; }
__WT_BOTH constexpr bool iszero(hip_bfloat16 a) { return (a.data & 0x7fff) == 0; }
}  // namespace std
#endif
