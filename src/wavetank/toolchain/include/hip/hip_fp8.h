// 8-bit floats: the OCP formats, and the "fnuz" formats of gfx942, which have no infinity and no negative zero.
#pragma once
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned int __hip_fp8x4_storage_t;

// Where a chip converts in hardware, its device code has only the formats that the hardware has.
#if defined(__gfx942__) && defined(__HIP_DEVICE_COMPILE__)
#define HIP_FP8_TYPE_OCP 0
#define __WT_WITH_OCP __host__ inline
#else
#define HIP_FP8_TYPE_OCP 1
#define __WT_WITH_OCP __WT_BOTH
#endif
#if (defined(__gfx950__) || defined(__gfx1200__) || defined(__gfx1201__)) && defined(__HIP_DEVICE_COMPILE__)
#define HIP_FP8_TYPE_FNUZ 0
#define __WT_WITH_FNUZ __host__ inline
#else
#define HIP_FP8_TYPE_FNUZ 1
#define __WT_WITH_FNUZ __WT_BOTH
#endif
#if HIP_FP8_TYPE_OCP && HIP_FP8_TYPE_FNUZ
#define HIP_FP8_CVT_FAST_PATH 0
#else
#define HIP_FP8_CVT_FAST_PATH 1
#endif

namespace __wavetank {
struct fp8_format {
  bool fnuz;
  int mantissa_bits, bias;
  unsigned largest;  // the code of the largest finite value

  __WT_BOTH constexpr fp8_format(__hip_fp8_interpretation_t kind)
      : fnuz(kind >= __HIP_E4M3_FNUZ),
        mantissa_bits(kind & 1 ? 2 : 3),
        bias((kind & 1 ? 15 : 7) + fnuz),
        largest(fnuz ? 0x7f : kind & 1 ? 0x7b : 0x7e) {}

  __WT_BOTH bool has_infinity() const { return largest == 0x7b; }
  __WT_BOTH bool is_infinite(unsigned code) const { return has_infinity() && (code & 0x7f) == 0x7c; }
  __WT_BOTH bool is_nan(unsigned code) const {
    return fnuz ? code == 0x80 : (code & 0x7f) > largest && !is_infinite(code);
  }

  // With `clamp`, an infinity becomes the largest finite value. HIP's NaN is the first code after infinity.
  template <class _Tp>
  __WT_BOTH _Tp decode(unsigned code, bool clamp = false) const {
    using _Bits = bits_of<_Tp>;
    if (is_nan(code)) return __builtin_bit_cast(_Tp, _Bits(__builtin_bit_cast(_Bits, _Tp(__builtin_inff())) + 1));
    if (clamp && is_infinite(code)) --code;
    unsigned magnitude = code & 0x7f, exponent = magnitude >> mantissa_bits;
    unsigned mantissa = (magnitude & ((1 << mantissa_bits) - 1)) | (exponent != 0) << mantissa_bits;
    float value = __builtin_ldexpf(mantissa, int(exponent ? exponent : 1) - bias - mantissa_bits);
    if (is_infinite(code)) value = __builtin_inff();
    return code & 0x80 ? -value : value;
  }

  // Rounds to nearest even. As in HIP, anything above the largest value overflows, and saturation spares an infinity.
  template <class _Tp>
  __WT_BOTH unsigned encode(_Tp value, bool saturate) const {
    unsigned sign = __builtin_signbit(value) ? 0x80 : 0;
    if (value != value) return fnuz ? 0x80 : sign | 0x7f;
    _Tp size = __builtin_elementwise_abs(value);
    if (size > decode<float>(largest)) {
      if (saturate && !__builtin_isinf(value)) return sign | largest;
      return fnuz ? 0x80 : sign | (largest + 1);
    }
    constexpr int fraction_bits = std::numeric_limits<_Tp>::digits - 1;
    int own = int(__builtin_bit_cast(bits_of<_Tp>, size) >> fraction_bits) + std::numeric_limits<_Tp>::min_exponent - 2;
    int least = 1 - bias, exponent = own < least ? least : own;
    // HIP shifts a small value right by the gap between the two, and the hardware takes a shift modulo 64.
    int lost = (exponent - own) / 64 * 64;
    unsigned steps = __builtin_elementwise_rint(__builtin_elementwise_ldexp(size, mantissa_bits - exponent + lost));
    unsigned code = ((exponent - least) << mantissa_bits) + steps;
    return fnuz && code == 0 ? 0 : sign | code;
  }
};

__WT_BOTH fp8_format supported(__hip_fp8_interpretation_t kind) {
  __WT_REQUIRE(kind >= __HIP_E4M3_FNUZ ? HIP_FP8_TYPE_FNUZ : HIP_FP8_TYPE_OCP);
  return kind;
}

__WT_BOTH float fp8_to_float(unsigned code, __hip_fp8_interpretation_t kind, bool clamp = false) {
#if HIP_FP8_CVT_FAST_PATH
  return kind & 1 ? __builtin_amdgcn_cvt_f32_bf8(code, 0) : __builtin_amdgcn_cvt_f32_fp8(code, 0);
#else
  return fp8_format(kind).decode<float>(code & 0xff, clamp);
#endif
}

// A NaN gives 0. So does a negative value for an unsigned type, and the smallest types saturate.
template <class _Tp>
__WT_BOTH _Tp fp8_to_integer(unsigned code, __hip_fp8_interpretation_t kind) {
  using _Limits = std::numeric_limits<_Tp>;
  if (fp8_format(kind).is_nan(code)) return 0;
  float value = fp8_to_float(code, kind);
  long long whole = value;
  if (sizeof(_Tp) < 4 || !_Limits::is_signed) {
    if (whole <= (long long)_Limits::min()) return _Limits::min();
    if (_Limits::max() <= SHRT_MAX && whole >= (long long)_Limits::max()) return _Limits::max();
  }
  return value;
}

#if HIP_FP8_CVT_FAST_PATH
__WT_DEVICE unsigned pack_fp8(float low, float high, __hip_fp8_interpretation_t kind) {
  return kind & 1 ? __builtin_amdgcn_cvt_pk_bf8_f32(low, high, 0, false)
                  : __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false);
}
#endif
}  // namespace __wavetank

#define __WT_FP8_ARGUMENTS __hip_saturation_t saturation, __hip_fp8_interpretation_t kind

__WT_BOTH __hip_fp8_storage_t __hip_cvt_float_to_fp8(float value, __WT_FP8_ARGUMENTS) {
  __wavetank::fp8_format format = __wavetank::supported(kind);
#if HIP_FP8_CVT_FAST_PATH
  float limit = format.decode<float>(format.largest);
  if (saturation && __builtin_isfinite(value)) value = __builtin_amdgcn_fmed3f(value, limit, -limit);
  return __wavetank::pack_fp8(value, value, kind);
#else
  return format.encode(value, saturation);
#endif
}
__WT_BOTH __hip_fp8_storage_t __hip_cvt_double_to_fp8(double value, __WT_FP8_ARGUMENTS) {
  return __wavetank::supported(kind).encode(value, saturation);
}
__WT_BOTH __hip_fp8_storage_t __hip_cvt_halfraw_to_fp8(__half_raw value, __WT_FP8_ARGUMENTS) {
  return __hip_cvt_float_to_fp8(value.data, saturation, kind);
}
__WT_BOTH __hip_fp8_storage_t __hip_cvt_bfloat16raw_to_fp8(__hip_bfloat16_raw value, __WT_FP8_ARGUMENTS) {
  return __hip_cvt_float_to_fp8(__hip_bfloat16(value), saturation, kind);
}

__WT_BOTH __hip_fp8x2_storage_t __hip_cvt_float2_to_fp8x2(float2 pair, __WT_FP8_ARGUMENTS) {
#if HIP_FP8_CVT_FAST_PATH
  // HIP clamps a copy and converts the original, so here a pair never saturates.
  __wavetank::supported(kind);
  return __wavetank::pack_fp8(pair.x, pair.y, kind);
#else
  return __hip_cvt_float_to_fp8(pair.x, saturation, kind) | __hip_cvt_float_to_fp8(pair.y, saturation, kind) << 8;
#endif
}
__WT_BOTH __hip_fp8x2_storage_t __hip_cvt_double2_to_fp8x2(double2 pair, __WT_FP8_ARGUMENTS) {
  return __hip_cvt_double_to_fp8(pair.x, saturation, kind) | __hip_cvt_double_to_fp8(pair.y, saturation, kind) << 8;
}
__WT_BOTH __hip_fp8x2_storage_t __hip_cvt_halfraw2_to_fp8x2(__half2_raw pair, __WT_FP8_ARGUMENTS) {
  return __hip_cvt_float2_to_fp8x2(__half22float2(pair), saturation, kind);
}
__WT_BOTH __hip_fp8x2_storage_t __hip_cvt_bfloat16raw2_to_fp8x2(__hip_bfloat162_raw pair, __WT_FP8_ARGUMENTS) {
  return __hip_cvt_float2_to_fp8x2(__bfloat1622float2(pair), saturation, kind);
}

__WT_BOTH __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t code, __hip_fp8_interpretation_t kind) {
  return {__wavetank::supported(kind).decode<_Float16>(code)};
}
__WT_BOTH __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t codes, __hip_fp8_interpretation_t kind) {
  return __half2(__hip_cvt_fp8_to_halfraw(codes, kind), __hip_cvt_fp8_to_halfraw(codes >> 8, kind));
}

// The classes have HIP's set of constructors and conversions, so the same expressions are ambiguous.
#define __WT_FP8_CONSTANTS(kind)                                              \
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE; \
  static constexpr __hip_fp8_interpretation_t __default_interpret = kind;     \
  static constexpr unsigned __we = kind & 1 ? 5 : 4, __wm = 7 - __we;
#define __WT_FP8_OF(convert, value) __hip_cvt_##convert(value, __default_saturation, __default_interpret)
#define __WT_FP8_FROM(where, name, _Tp) \
  where name(_Tp value) : __x(__WT_FP8_OF(float_to_fp8, float(value))) {}
#define __WT_FP8_TO(_Tp, where) \
  where operator _Tp() const { return __wavetank::fp8_to_integer<_Tp>(__x, __default_interpret); }

#define __WT_FP8_SCALAR(where, from_short, name, kind)                                                          \
  struct name {                                                                                                \
    __hip_fp8_storage_t __x;                                                                                   \
    __WT_FP8_CONSTANTS(kind)                                                                                   \
    where name() = default;                                                                                    \
    __WT_FP8_FROM(from_short, name, short) __WT_FP8_FROM(where, name, unsigned short)                          \
    __WT_FP8_FROM(where, name, int) __WT_FP8_FROM(where, name, unsigned)                                       \
    __WT_FP8_FROM(where, name, long) __WT_FP8_FROM(where, name, unsigned long)                                 \
    __WT_FP8_FROM(where, name, float) __WT_FP8_FROM(where, name, __hip_bfloat16)                               \
    where name(double value) : __x(__WT_FP8_OF(double_to_fp8, value)) {}                                       \
    where name(__half value) : __x(__WT_FP8_OF(halfraw_to_fp8, value)) {}                                      \
    __WT_EACH_INTEGER(__WT_FP8_TO, where)                                                                      \
    where operator bool() const { return __x & (kind >= __HIP_E4M3_FNUZ ? 0xff : 0x7f); }                      \
    where operator float() const { return __wavetank::fp8_to_float(__x, kind); }                               \
    where operator double() const { return __wavetank::fp8_format(kind).decode<double>(__x, true); }           \
    where operator __half() const { return __hip_cvt_fp8_to_halfraw(__x, kind); }                              \
    where operator __hip_bfloat16() const { return __wavetank::fp8_to_float(__x, kind); }                      \
  };

#define __WT_FP8_BYTE(number) __wavetank::fp8_to_float(__x >> 8 * number, __default_interpret, true)
#define __WT_FP8_PAIR(where, name, kind)                                                   \
  struct name {                                                                            \
    __hip_fp8x2_storage_t __x;                                                             \
    __WT_FP8_CONSTANTS(kind)                                                               \
    where name() = default;                                                                \
    where name(float2 pair) : __x(__WT_FP8_OF(float2_to_fp8x2, pair)) {}                   \
    where name(double2 pair) : __x(__WT_FP8_OF(double2_to_fp8x2, pair)) {}                 \
    where name(__half2 pair) : __x(__WT_FP8_OF(halfraw2_to_fp8x2, pair)) {}                \
    where name(__hip_bfloat162 pair) : __x(__WT_FP8_OF(bfloat16raw2_to_fp8x2, pair)) {}    \
    where operator float2() const { return {__WT_FP8_BYTE(0), __WT_FP8_BYTE(1)}; }         \
    where operator __half2() const { return __hip_cvt_fp8x2_to_halfraw2(__x, kind); }      \
  };

// From two pairs, HIP puts `high` in the low half.
#define __WT_FP8_FOUR_OF(convert, a)                                           \
  __WT_FP8_OF(convert, a.x) | __WT_FP8_OF(convert, a.y) << 8 | __WT_FP8_OF(convert, a.z) << 16 | \
      unsigned(__WT_FP8_OF(convert, a.w)) << 24
#define __WT_FP8_PAIRS_OF(convert) __WT_FP8_OF(convert, high) | unsigned(__WT_FP8_OF(convert, low)) << 16
#define __WT_FP8_FOUR(where, name, kind)                                                                           \
  struct name {                                                                                                    \
    __hip_fp8x4_storage_t __x;                                                                                     \
    __WT_FP8_CONSTANTS(kind)                                                                                       \
    where name() = default;                                                                                        \
    where name(float4 four) : __x(__WT_FP8_FOUR_OF(float_to_fp8, four)) {}                                         \
    where name(double4 four) : __x(__WT_FP8_FOUR_OF(double_to_fp8, four)) {}                                       \
    where name(__half2 low, __half2 high) : __x(__WT_FP8_PAIRS_OF(halfraw2_to_fp8x2)) {}                           \
    where name(__hip_bfloat162 low, __hip_bfloat162 high) : __x(__WT_FP8_PAIRS_OF(bfloat16raw2_to_fp8x2)) {}       \
    where operator float4() const { return {__WT_FP8_BYTE(0), __WT_FP8_BYTE(1), __WT_FP8_BYTE(2), __WT_FP8_BYTE(3)}; } \
  };

#define __WT_FP8_CLASSES(where, from_short, name, kind)      \
  __WT_FP8_SCALAR(where, from_short, __hip_fp8_##name, kind) \
  __WT_FP8_PAIR(where, __hip_fp8x2_##name, kind)             \
  __WT_FP8_FOUR(where, __hip_fp8x4_##name, kind)
// On gfx942 HIP leaves device code one constructor of __hip_fp8_e4m3, which traps.
__WT_FP8_CLASSES(__WT_WITH_OCP, __WT_BOTH, e4m3, __HIP_E4M3)
__WT_FP8_CLASSES(__WT_WITH_OCP, __WT_WITH_OCP, e5m2, __HIP_E5M2)
__WT_FP8_CLASSES(__WT_WITH_FNUZ, __WT_WITH_FNUZ, e4m3_fnuz, __HIP_E4M3_FNUZ)
__WT_FP8_CLASSES(__WT_WITH_FNUZ, __WT_WITH_FNUZ, e5m2_fnuz, __HIP_E5M2_FNUZ)
