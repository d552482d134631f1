// __half and __half2. Their constructors and conversions are HIP's set, so the same expressions are ambiguous.
#pragma once
#ifndef __HIP__
#include <wavetank/host_half.h>
#else
#include <hip/hip_runtime.h>

typedef _Float16 _Float16_2 __attribute__((ext_vector_type(2)));

struct __half_raw {
  union {
    _Float16 data;
    unsigned short x;
  };
};
struct __half2_raw {
  union {
    struct {
      __half_raw x, y;
    };
    _Float16_2 data;
  };
};

namespace __wavetank {
template <class _Tp>
using if_converts_with_half =
    std::enable_if_t<std::is_arithmetic<_Tp>::value || std::is_same<_Tp, _Float16>::value, int>;
}  // namespace __wavetank

#ifdef __HIP_NO_HALF_OPERATORS__
#define __WT_HALF_OPERATORS(_Tp, equal, less)
#else
#define __WT_HALF_ARITHMETIC(_Tp, op)                                         \
  __WT_BOTH _Tp& operator op##=(const _Tp& b) { return data op##= b.data, *this; } \
  friend __WT_BOTH _Tp operator op(const _Tp& a, const _Tp& b) { return _Tp(a) op##= b; }
#define __WT_HALF_STEP(_Tp, op, by)                                       \
  __WT_BOTH _Tp& operator op() { return data += _Float16(by), *this; }    \
  __WT_BOTH _Tp operator op(int) {                                        \
    _Tp before = *this;                                                   \
    return op *this, before;                                              \
  }
// HIP derives the other comparisons from == and <.
// So <= and >= are true of a NaN, and true of a pair if true of either half.
#define __WT_HALF_OPERATORS(_Tp, equal, less)                                        \
  __WT_HALF_ARITHMETIC(_Tp, +) __WT_HALF_ARITHMETIC(_Tp, -)                          \
  __WT_HALF_ARITHMETIC(_Tp, *) __WT_HALF_ARITHMETIC(_Tp, /)                          \
  __WT_HALF_STEP(_Tp, ++, 1) __WT_HALF_STEP(_Tp, --, -1)                             \
  __WT_BOTH _Tp operator+() const { return *this; }                                  \
  __WT_BOTH _Tp operator-() const { return __builtin_bit_cast(_Tp, -data); }         \
  friend __WT_BOTH bool operator==(const _Tp& a, const _Tp& b) { return equal; }     \
  friend __WT_BOTH bool operator<(const _Tp& a, const _Tp& b) { return less; }       \
  friend __WT_BOTH bool operator!=(const _Tp& a, const _Tp& b) { return !(a == b); } \
  friend __WT_BOTH bool operator>(const _Tp& a, const _Tp& b) { return b < a; }      \
  friend __WT_BOTH bool operator<=(const _Tp& a, const _Tp& b) { return !(a > b); }  \
  friend __WT_BOTH bool operator>=(const _Tp& a, const _Tp& b) { return !(a < b); }
#endif

struct __half {
  __half() = default;
  __WT_BOTH constexpr __half(const __half_raw& raw) : data(raw.data) {}
  __WT_BOTH __half& operator=(const __half_raw& raw) { return data = raw.data, *this; }
  __WT_BOTH __half& operator=(__half_raw&& raw) { return data = raw.data, *this; }
  __WT_BOTH volatile __half& operator=(const __half_raw& raw) volatile { return data = raw.data, *this; }
  // HIP leaves these to the host, so device code can assign only a named __half_raw to a volatile half.
  volatile __half& operator=(__half_raw&& raw) volatile { return data = raw.data, *this; }
  volatile __half& operator=(volatile __half_raw&& raw) volatile { return data = raw.data, *this; }
  volatile __half& operator=(const volatile __half_raw& raw) volatile { return data = raw.data, *this; }
  __WT_BOTH operator __half_raw() const { return {data}; }
  __WT_BOTH operator __half_raw() const volatile { return {data}; }

#ifndef __HIP_NO_HALF_CONVERSIONS__
  __WT_BOTH __half(_Float16 value) : data(value) {}
  template <class _Tp, __wavetank::if_converts_with_half<_Tp> = 0>
  __WT_BOTH __half(_Tp value) : data(value) {}
  template <class _Tp, __wavetank::if_converts_with_half<_Tp> = 0>
  __WT_BOTH __half& operator=(_Tp value) { return data = value, *this; }
  template <class _Tp, __wavetank::if_converts_with_half<_Tp> = 0>
  __WT_BOTH operator _Tp() const { return data; }
#endif

  __WT_HALF_OPERATORS(__half, a.data == b.data, a.data < b.data)

 protected:
  _Float16 data;
};

struct __half2 {
  union {
    struct {
      __half x, y;
    };
    _Float16_2 data;
  };

  __half2() = default;
  __WT_BOTH constexpr __half2(const __half& low, const __half& high) : x(low), y(high) {}
  __WT_BOTH __half2(_Float16_2 both) : data(both) {}
  __WT_BOTH __half2(const __half2_raw& raw) : data(raw.data) {}
  __WT_BOTH __half2& operator=(const __half2_raw& raw) { return data = raw.data, *this; }
  __WT_BOTH operator _Float16_2() const { return data; }
  __WT_BOTH operator __half2_raw() const { return __builtin_bit_cast(__half2_raw, data); }

  __WT_HALF_OPERATORS(__half2, a.x == b.x && a.y == b.y, a.x < b.x && a.y < b.y)
};

#ifndef HIP_NO_HALF
using half = __half;
using half2 = __half2;
#endif

#if __has_builtin(__builtin_amdgcn_flat_atomic_fadd_v2f16)
namespace __wavetank {
__WT_DEVICE __half2 packed_atomic_add(__half2* address, __half2 value) {
  return __builtin_amdgcn_flat_atomic_fadd_v2f16(&address->data, value.data);
}
}  // namespace __wavetank
#endif

#define _Scalar __half
#define _Pair __half2
#define _Native _Float16
#define _NativePair _Float16_2
#define __WT_NAME(before, after) before##half##after
#include <wavetank/narrow_float.inc>

__WT_BOTH __half2 make_half2(__half x, __half y) { return {x, y}; }
__WT_BOTH __half2 __half2half2(__half both) { return {both, both}; }
__WT_BOTH __half2 __floats2half2_rn(float x, float y) { return {__float2half(x), __float2half(y)}; }
__WT_BOTH __half2 __float2half2_rn(float both) { return __floats2half2_rn(both, both); }
__WT_BOTH __half __float2half_rn(float a) { return __float2half(a); }

// On the host, HIP rounds these to nearest.
#define __WT_FLOAT_TO_HALF(mode)                                                       \
  __host__ inline __half __float2half_##mode(float a) { return __float2half(a); }      \
  __WT_DEVICE __half __float2half_##mode(float a) {                                    \
    return __WT_WRAP(__wavetank::narrow<_Float16, __wavetank::rounding::mode>(a));     \
  }
__WT_FLOAT_TO_HALF(rz) __WT_FLOAT_TO_HALF(rd) __WT_FLOAT_TO_HALF(ru)

// HIP ignores the rounding in these names: to an integer it truncates, and from one it rounds to nearest.
#define __WT_HALF_TO_INTEGER(mode, name, _Tp) \
  __WT_DEVICE _Tp __half2##name##_##mode(__half a) { return __WT_N(a); }
#define __WT_INTEGER_TO_HALF(mode, name, _Tp) \
  __WT_DEVICE __half __##name##2half_##mode(_Tp a) { return __WT_WRAP(_Float16(a)); }
#define __WT_HALF_AND_INTEGER(name, _Tp) \
  __WT_EACH_ROUNDING(__WT_HALF_TO_INTEGER, name, _Tp) __WT_EACH_ROUNDING(__WT_INTEGER_TO_HALF, name, _Tp)
__WT_HALF_AND_INTEGER(short, short)
__WT_HALF_AND_INTEGER(ushort, unsigned short)
__WT_HALF_AND_INTEGER(uint, unsigned)
__WT_HALF_AND_INTEGER(ll, long long)
__WT_HALF_AND_INTEGER(ull, unsigned long long)
__WT_EACH_ROUNDING(__WT_HALF_TO_INTEGER, int, int)
__WT_INTEGER_TO_HALF(rz, int, int) __WT_INTEGER_TO_HALF(rd, int, int) __WT_INTEGER_TO_HALF(ru, int, int)

// HIP's __hbequ2 and its kin are the ordered comparisons.
#define __WT_UNORDERED_PAIRS(name, op) \
  __WT_PAIR_COMPARISON(__h##name##u)   \
  __WT_BOTH bool __hb##name##u2(__half2 a, __half2 b) { return __hb##name##2(a, b); }
__WT_EACH_COMPARISON(__WT_UNORDERED_PAIRS)
__WT_PAIR_COMPARISON(__hgt)

__WT_BOTH bool __hisinf(__half a) { return __half_as_ushort(__habs(a)) == 0x7c00; }
__WT_BOTH __half2 __hisnan2(__half2 a) { return __WT_TRUTHS(__hisnan(a.x), __hisnan(a.y)); }
// Here true is -1, as in OpenCL's vectors.
__WT_DEVICE __half2 __hisinf2(__half2 a) { return {__int2half_rn(-__hisinf(a.x)), __int2half_rn(-__hisinf(a.y))}; }

__WT_BOTH __half __hmin(__half a, __half b) { return __wavetank::unless_nan(a, b, __hgt(a, b) ? b : a); }
__WT_KEEPING_NAN(__hmax) __WT_KEEPING_NAN(__hmin)

// A NaN stays. HIP declares the first six for the host too, where a call does not compile.
namespace __wavetank {
__WT_DEVICE __half saturate(__half a) {
  return wrap(native(a) < 0 ? _Float16(0) : native(a) > 1 ? _Float16(1) : native(a));
}
__WT_DEVICE __half2 saturate(__half2 a) { return {saturate(a.x), saturate(a.y)}; }
}  // namespace __wavetank
__WT_SATURATING(__hadd) __WT_SATURATING(__hsub) __WT_SATURATING(__hmul) __WT_SATURATING_FMA

// These take the device library's steps, so that only the sine and cosine need it.
__WT_OCML _Float16 __ocml_sin_f16(_Float16);
__WT_OCML _Float16 __ocml_cos_f16(_Float16);
namespace __wavetank {
// The compiler fuses this into v_rsq_f16.
__WT_DEVICE _Float16 half_rsqrt(_Float16 a) {
#pragma clang fp contract(fast)
  return 1 / __builtin_elementwise_sqrt(a);
}
}  // namespace __wavetank
__WT_NARROW_MATH(ceil, __builtin_elementwise_ceil(a))
__WT_NARROW_MATH(floor, __builtin_elementwise_floor(a))
__WT_NARROW_MATH(rint, __builtin_elementwise_rint(a))
__WT_NARROW_MATH(trunc, __builtin_elementwise_trunc(a))
__WT_NARROW_MATH(rcp, __WT_N(__hdiv(__int2half_rn(1), __WT_WRAP(a))))
__WT_NARROW_MATH(sqrt, __builtin_elementwise_sqrt(a))
__WT_NARROW_MATH(rsqrt, __wavetank::half_rsqrt(a))
__WT_NARROW_MATH(exp, __expf(a))
__WT_NARROW_MATH(exp2, __builtin_elementwise_exp2(a))
__WT_NARROW_MATH(exp10, __exp10f(a))
__WT_NARROW_MATH(log, __log2f(a) * float(M_LN2))
__WT_NARROW_MATH(log2, __builtin_elementwise_log2(a))
__WT_NARROW_MATH(log10, __log2f(a) * float(M_LN2 / M_LN10))
__WT_NARROW_MATH(sin, __ocml_sin_f16(a))
__WT_NARROW_MATH(cos, __ocml_cos_f16(a))

// The library ignores `saturate`. Where there is an instruction, it always asks that for a clamp.
__WT_DEVICE float amd_mixed_dot(__half2 a, __half2 b, float start, bool) {
#if __has_builtin(__builtin_amdgcn_fdot2)
  return __builtin_amdgcn_fdot2(a.data, b.data, start, true);
#else
  return float(a.data.y) * float(b.data.y) + (float(a.data.x) * float(b.data.x) + start);
#endif
}

#define __WT_HALF_LOAD(name)                                         \
  __WT_DEVICE __half name(const __half* address) { return *address; } \
  __WT_BOTH __half2 name(const __half2* address) { return *address; }
__WT_HALF_LOAD(__ldg) __WT_HALF_LOAD(__ldca) __WT_HALF_LOAD(__ldcg) __WT_HALF_LOAD(__ldcs)

__WT_SHUFFLES(__half2)
#if defined(HIP_ENABLE_EXTRA_WARP_SYNC_TYPES) && !defined(__HIP_NO_HALF_OPERATORS__)
#include <wavetank/wide_reductions.h>
__WT_REDUCE_FLOATS(__half, _Float16, f16)
#endif

#undef _Scalar
#undef _Pair
#undef _Native
#undef _NativePair
#undef __WT_NAME

#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)
#endif
