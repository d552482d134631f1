// __hip_bfloat16 and __hip_bfloat162. Their constructors and conversions are HIP's set, so the same expressions
// are ambiguous.
#pragma once
#ifndef __HIP__
#error "wavetank's hip_bf16.h is for HIP sources: build this file with hipcc"
#endif
#include <hip/hip_runtime.h>

typedef __bf16 __bf16_2 __attribute__((ext_vector_type(2)));

struct __hip_bfloat16_raw {
  unsigned short x;
};
struct alignas(4) __hip_bfloat162_raw {
  unsigned short x, y;
};

#define __WT_BFLOAT16_FROM(_Tp)                           \
  __WT_BOTH __hip_bfloat16(_Tp value) : __value(value) {} \
  __WT_BOTH __hip_bfloat16& operator=(_Tp value) { return __value = value, *this; }
#define __WT_CONVERTS_TO(_Tp, result) \
  __WT_BOTH operator _Tp() const { return result; }
#define __WT_EACH_INTEGER(define, with)                                                                      \
  define(char, with) define(signed char, with) define(unsigned char, with) define(short, with)               \
  define(unsigned short, with) define(int, with) define(unsigned, with) define(long, with)                   \
  define(unsigned long, with) define(long long, with) define(unsigned long long, with)

struct __hip_bfloat16 {
  __hip_bfloat16() = default;
  __WT_BOTH __hip_bfloat16(__bf16 value) : __value(value) {}
  __WT_BFLOAT16_FROM(short) __WT_BFLOAT16_FROM(unsigned short) __WT_BFLOAT16_FROM(int) __WT_BFLOAT16_FROM(unsigned)
  __WT_BFLOAT16_FROM(float) __WT_BFLOAT16_FROM(double)
  __WT_EACH_INTEGER(__WT_CONVERTS_TO, __value) __WT_CONVERTS_TO(float, __value) __WT_CONVERTS_TO(__bf16, __value)
  __WT_BOTH constexpr operator bool() const { return __value != 0.0f; }

  __WT_BOTH constexpr __hip_bfloat16(const __hip_bfloat16_raw& raw) : __x(raw.x) {}
  __WT_BOTH __hip_bfloat16& operator=(const __hip_bfloat16_raw& raw) { return __x = raw.x, *this; }
  __WT_BOTH volatile __hip_bfloat16& operator=(const __hip_bfloat16_raw& raw) volatile { return __x = raw.x, *this; }
  __WT_BOTH volatile __hip_bfloat16& operator=(const volatile __hip_bfloat16_raw& raw) volatile {
    return __x = raw.x, *this;
  }
  __WT_BOTH operator __hip_bfloat16_raw() const { return {__x}; }
  __WT_BOTH operator __hip_bfloat16_raw() const volatile { return {__x}; }

 protected:
  union {
    unsigned short __x;
    __bf16 __value;
  };
};

struct alignas(4) __hip_bfloat162 {
  __hip_bfloat16 x, y;

  __hip_bfloat162() = default;
  __WT_BOTH constexpr __hip_bfloat162(const __hip_bfloat16& low, const __hip_bfloat16& high) : x(low), y(high) {}
  __WT_BOTH __hip_bfloat162(__bf16_2 both) : x(both.x), y(both.y) {}
  __WT_BOTH __hip_bfloat162(const __hip_bfloat162_raw& raw) : __hip_bfloat162(__builtin_bit_cast(__bf16_2, raw)) {}
  __WT_CONVERTS_TO(__hip_bfloat162_raw, __builtin_bit_cast(__hip_bfloat162_raw, *this))
  __WT_CONVERTS_TO(__bf16_2, __builtin_bit_cast(__bf16_2, *this))
  __WT_CONVERTS_TO(float2, float2(float(x), float(y)))
};

#if __has_builtin(__builtin_amdgcn_flat_atomic_fadd_v2bf16)
namespace __wavetank {
__WT_DEVICE __hip_bfloat162 packed_atomic_add(__hip_bfloat162* address, __hip_bfloat162 value) {
  using _Bits = short2::Native_vec_;
  _Bits before = __builtin_amdgcn_flat_atomic_fadd_v2bf16((_Bits*)address, __builtin_bit_cast(_Bits, value));
  return __builtin_bit_cast(__hip_bfloat162, before);
}
}  // namespace __wavetank
#endif

#define _Scalar __hip_bfloat16
#define _Pair __hip_bfloat162
#define _Native __bf16
#define _NativePair __bf16_2
#define __WT_NAME(before, after) before##bfloat16##after
#include <wavetank/narrow_float.inc>

__WT_BOTH _Scalar __double2bfloat16(double a) { return a; }
__WT_BOTH _Pair __bfloat162bfloat162(_Scalar both) { return {both, both}; }

__WT_BOTH int __hisinf(_Scalar a) { return __bfloat16_as_ushort(__habs(a)) == 0x7f80; }
__WT_BOTH _Scalar __hmin(_Scalar a, _Scalar b) { return __wavetank::unless_nan(a, b, __hlt(a, b) ? a : b); }
__WT_BOTH _Pair __hmin2(_Pair a, _Pair b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
__WT_BOTH _Pair __hmax2(_Pair a, _Pair b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }

#define __WT_BOTH_HALVES(name, join) \
  __WT_BOTH bool __hb##name##2(_Pair a, _Pair b) { return __h##name(a.x, b.x) join __h##name(a.y, b.y); }
__WT_BOTH_HALVES(equ, &&) __WT_BOTH_HALVES(ltu, &&) __WT_BOTH_HALVES(leu, &&)
__WT_BOTH_HALVES(gtu, &&) __WT_BOTH_HALVES(geu, &&)
// Slips of HIP's, which a card repeats: one half is enough for the first, and the high half of the others is always 1.
__WT_BOTH_HALVES(neu, ||)
__WT_BOTH _Pair __hgt2(_Pair a, _Pair b) { return __WT_TRUTHS(__hgt(a.x, b.x), true); }
__WT_BOTH _Pair __hisnan2(_Pair a) { return __WT_TRUTHS(__hisnan(a.x), true); }

#define __WT_BFLOAT16_ARITHMETIC(_Tp, op)                                                          \
  __WT_BOTH _Tp operator op(const _Tp& a, const _Tp& b) { return __WT_WRAP(__WT_N(a) op __WT_N(b)); } \
  __WT_BOTH _Tp& operator op##=(_Tp& a, const _Tp& b) { return a = a op b; }
#define __WT_BFLOAT16_STEP(_Tp, op, by)                                          \
  __WT_BOTH _Tp& operator op(_Tp& a) { return a = __WT_WRAP(__WT_N(a) + __bf16(by)); } \
  __WT_BOTH _Tp operator op(_Tp& a, int) {                                       \
    _Tp before = a;                                                              \
    return op a, before;                                                         \
  }
#define __WT_BFLOAT16_OPERATORS(_Tp, negate)                        \
  __WT_BFLOAT16_ARITHMETIC(_Tp, +) __WT_BFLOAT16_ARITHMETIC(_Tp, -) \
  __WT_BFLOAT16_ARITHMETIC(_Tp, *) __WT_BFLOAT16_ARITHMETIC(_Tp, /) \
  __WT_BFLOAT16_STEP(_Tp, ++, 1) __WT_BFLOAT16_STEP(_Tp, --, -1)    \
  __WT_BOTH _Tp operator+(const _Tp& a) { return a; }               \
  __WT_BOTH _Tp operator-(const _Tp& a) { return negate(a); }
__WT_BFLOAT16_OPERATORS(_Scalar, __hneg)
__WT_BFLOAT16_OPERATORS(_Pair, __hneg2)

#define __WT_BFLOAT16_COMPARISON(name, op) \
  __WT_BOTH bool operator op(const _Scalar& a, const _Scalar& b) { return __h##name(a, b); }
__WT_EACH_COMPARISON(__WT_BFLOAT16_COMPARISON)
__WT_BOTH bool operator==(const _Pair& a, const _Pair& b) { return __hbeq2(a, b); }
__WT_BOTH bool operator!=(const _Pair& a, const _Pair& b) { return !__hbeq2(a, b); }
// Another slip: HIP compares a.x with both halves of b, and never reads a.y.
#define __WT_BFLOAT16_ORDER(op) \
  __WT_BOTH bool operator op(const _Pair& a, const _Pair& b) { return a.x op b.x && a.x op b.y; }
__WT_BFLOAT16_ORDER(<) __WT_BFLOAT16_ORDER(<=) __WT_BFLOAT16_ORDER(>) __WT_BFLOAT16_ORDER(>=)

#define __WT_IN_FLOAT(name) __WT_NARROW_MATH(name, name##f(a))
__WT_IN_FLOAT(ceil) __WT_IN_FLOAT(floor) __WT_IN_FLOAT(rint) __WT_IN_FLOAT(trunc) __WT_IN_FLOAT(sqrt)
__WT_IN_FLOAT(rsqrt) __WT_IN_FLOAT(exp) __WT_IN_FLOAT(exp2) __WT_IN_FLOAT(exp10) __WT_IN_FLOAT(log)
__WT_IN_FLOAT(log2) __WT_IN_FLOAT(log10)
__WT_NARROW_MATH(sin, __ocml_sin_f32(a))
__WT_NARROW_MATH(cos, __ocml_cos_f32(a))
__WT_NARROW_MATH(rcp, 1.0f / float(a))

// HIP shuffles a pair only through the _sync forms, and only with an unsigned long long mask.
#define __WT_PAIR_SHUFFLE_SYNC(name, _Lane, ...)                                                   \
  __WT_DEVICE _Pair name##_sync(unsigned long long mask, _Pair value, _Lane lane, int width = warpSize) { \
    return __builtin_bit_cast(_Pair, name##_sync(mask, __builtin_bit_cast(int, value), lane, width));     \
  }
__WT_EACH_SHUFFLE(__WT_PAIR_SHUFFLE_SYNC)

#undef _Scalar
#undef _Pair
#undef _Native
#undef _NativePair
#undef __WT_NAME

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)

#ifndef __HIP_DEVICE_COMPILE__
// The compiler calls these on the host, and libgcc has them only from release 13.
extern "C" inline __attribute__((used)) __bf16 __truncsfbf2(float value) {
  uint32_t bits = __builtin_bit_cast(uint32_t, value);
  bits = value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, uint16_t(bits >> 16));
}
extern "C" inline __attribute__((used)) __bf16 __truncdfbf2(double value) {
  // Rounding to odd first makes the second rounding the only one that counts.
  float near = float(value);
  uint32_t bits = __builtin_bit_cast(uint32_t, near) - (__builtin_fabs(near) > __builtin_fabs(value));
  return __truncsfbf2(__builtin_bit_cast(float, bits | (near != value)));
}
#endif
