// The maths library. What the compiler can lower by itself needs no device library; the rest calls AMD's OCML.
#pragma once

#include "traits.h"

#define __WT_OCML extern "C" __device__
#define __WT_PRIVATE __attribute__((address_space(5)))
// The library's own arithmetic is never fused with its caller's, so neither is what stands in for it here.
#define __WT_UNFUSED _Pragma("clang fp contract(off)")

// A function that C++ lacks comes only as namef(float) and name(double), so name(1.0f) computes in double.
#define __WT_C_UNARY(name, for_float, for_double)         \
  __WT_DEVICE auto name##f(float x) { return for_float; } \
  __WT_DEVICE auto name(double x) { return for_double; }
#define __WT_C_BINARY(name, for_float, for_double)                  \
  __WT_DEVICE float name##f(float x, float y) { return for_float; } \
  __WT_DEVICE double name(double x, double y) { return for_double; }

// One of <cmath> also has name(float), and a template for other numbers.
#define __WT_UNARY(name, for_float, for_double)         \
  __WT_C_UNARY(name, for_float, for_double)             \
  __WT_DEVICE auto name(float x) { return name##f(x); } \
  template <class T, __wavetank::if_integer<T> = 0>     \
  __WT_DEVICE auto name(T x) { return name(double(x)); }
#define __WT_IN_DOUBLE(Result, name)                            \
  template <class A, class B, __wavetank::if_numbers<A, B> = 0> \
  __WT_DEVICE Result name(A x, B y) { return name(double(x), double(y)); }
#define __WT_BINARY(name, for_float, for_double)                     \
  __WT_C_BINARY(name, for_float, for_double)                         \
  __WT_DEVICE float name(float x, float y) { return name##f(x, y); } \
  __WT_IN_DOUBLE(double, name)

#define __WT_DECLARE_UNARY(symbol)              \
  __WT_OCML float __ocml_##symbol##_f32(float); \
  __WT_OCML double __ocml_##symbol##_f64(double);
#define __WT_DECLARE_BINARY(symbol)                    \
  __WT_OCML float __ocml_##symbol##_f32(float, float); \
  __WT_OCML double __ocml_##symbol##_f64(double, double);

#define __WT_NATIVE(name) __WT_UNARY(name, __builtin_##name##f(x), __builtin_##name(x))
#define __WT_NATIVE2(name) __WT_BINARY(name, __builtin_##name##f(x, y), __builtin_##name(x, y))
#define __WT_LIBRARY_DOUBLE(name, for_float) \
  __WT_DECLARE_UNARY(name) __WT_UNARY(name, for_float, __ocml_##name##_f64(x))
#define __WT_LIBRARY(name) __WT_LIBRARY_DOUBLE(name, __ocml_##name##_f32(x))
#define __WT_LIBRARY2(name) \
  __WT_DECLARE_BINARY(name) __WT_BINARY(name, __ocml_##name##_f32(x, y), __ocml_##name##_f64(x, y))
#define __WT_C_LIBRARY_AS(name, symbol) \
  __WT_DECLARE_UNARY(symbol) __WT_C_UNARY(name, __ocml_##symbol##_f32(x), __ocml_##symbol##_f64(x))
#define __WT_C_LIBRARY(name) __WT_C_LIBRARY_AS(name, name)

__WT_NATIVE(ceil) __WT_NATIVE(fabs) __WT_NATIVE(floor) __WT_NATIVE(logb) __WT_NATIVE(nearbyint) __WT_NATIVE(rint)
__WT_NATIVE(round) __WT_NATIVE(sqrt) __WT_NATIVE(trunc)
__WT_NATIVE2(copysign) __WT_NATIVE2(fmax) __WT_NATIVE2(fmin)

__WT_LIBRARY_DOUBLE(exp, __builtin_expf(x)) __WT_LIBRARY_DOUBLE(exp2, __builtin_exp2f(x))
__WT_LIBRARY_DOUBLE(log, __builtin_logf(x)) __WT_LIBRARY_DOUBLE(log10, __builtin_log10f(x))
__WT_DECLARE_UNARY(exp10) __WT_C_UNARY(exp10, __builtin_exp10f(x), __ocml_exp10_f64(x))

#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__  // Set by -ffast-math.
__WT_LIBRARY_DOUBLE(log2, __builtin_amdgcn_logf(x))
__WT_LIBRARY_DOUBLE(cos, __builtin_cosf(x)) __WT_LIBRARY_DOUBLE(sin, __builtin_sinf(x))
#else
__WT_LIBRARY_DOUBLE(log2, __builtin_log2f(x))
__WT_LIBRARY(cos) __WT_LIBRARY(sin)
#endif

__WT_LIBRARY(acos) __WT_LIBRARY(acosh) __WT_LIBRARY(asin) __WT_LIBRARY(asinh) __WT_LIBRARY(atan)
__WT_LIBRARY(atanh) __WT_LIBRARY(cbrt) __WT_LIBRARY(cosh) __WT_LIBRARY(erf) __WT_LIBRARY(erfc)
__WT_LIBRARY(expm1) __WT_LIBRARY(lgamma) __WT_LIBRARY(log1p) __WT_LIBRARY(sinh) __WT_LIBRARY(tan)
__WT_LIBRARY(tanh) __WT_LIBRARY(tgamma)
__WT_LIBRARY2(atan2) __WT_LIBRARY2(fmod) __WT_LIBRARY2(hypot) __WT_LIBRARY2(nextafter) __WT_LIBRARY2(pow)
__WT_LIBRARY2(remainder)

__WT_C_LIBRARY(cospi) __WT_C_LIBRARY(erfcinv) __WT_C_LIBRARY(erfcx) __WT_C_LIBRARY(erfinv) __WT_C_LIBRARY(j0)
__WT_C_LIBRARY(j1) __WT_C_LIBRARY(rcbrt) __WT_C_LIBRARY(sinpi) __WT_C_LIBRARY(y0) __WT_C_LIBRARY(y1)
__WT_C_LIBRARY_AS(cyl_bessel_i0, i0) __WT_C_LIBRARY_AS(cyl_bessel_i1, i1)
__WT_C_LIBRARY_AS(normcdf, ncdf) __WT_C_LIBRARY_AS(normcdfinv, ncdfinv)
__WT_DECLARE_BINARY(rhypot) __WT_C_BINARY(rhypot, __ocml_rhypot_f32(x, y), __ocml_rhypot_f64(x, y))

namespace __wavetank {
template <class T>
__WT_DEVICE T excess(T x, T y) { __WT_UNFUSED return x <= y ? T(0) : x - y; }

// v_rsq_f32 flushes a denormal, so one is scaled up first.
__WT_DEVICE float rsqrt(float x) {
  bool tiny = x < 0x1p-126f;
  return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1.0f);
}

template <class T>
__WT_DEVICE T sum_of_squares(int count, const T* values) {
  T sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i] * values[i];
  return sum;
}

// A Bessel function by the upward recurrence, which loses its accuracy once the order passes x.
template <class T>
__WT_DEVICE T bessel(int order, T x, T of_order_0, T of_order_1) {
  T lower = of_order_0, current = of_order_1;
  for (int reached = 1; reached < order; ++reached) {
    T next = 2 * reached / x * current - lower;
    lower = current, current = next;
  }
  return order ? current : lower;
}

// The payload of nan(): decimal, or octal after a 0. HIP gives 0 for any other text, "0x1" included.
__WT_DEVICE uint64_t nan_payload(const char* text) {
  unsigned base = *text == '0' ? 8 : 10;
  uint64_t payload = 0;
  for (; *text; ++text) {
    if (unsigned(*text - '0') >= base) return 0;
    payload = payload * base + (*text - '0');
  }
  return payload;
}
}  // namespace __wavetank

__WT_BINARY(fdim, __wavetank::excess(x, y), __wavetank::excess(x, y))
__WT_UNARY(lrint, long(rint(x)), long(rint(x)))
__WT_UNARY(lround, long(round(x)), long(round(x)))
__WT_UNARY(llrint, (long long)rint(x), (long long)rint(x))
__WT_UNARY(llround, (long long)round(x), (long long)round(x))

__WT_OCML int __ocml_ilogb_f32(float);
__WT_OCML int __ocml_ilogb_f64(double);
__WT_UNARY(ilogb, __ocml_ilogb_f32(x), __ocml_ilogb_f64(x))

__WT_DECLARE_UNARY(rsqrt) __WT_C_UNARY(rsqrt, __wavetank::rsqrt(x), __ocml_rsqrt_f64(x))

// Functions with other signatures: `f` is the suffix of the C name and `ocml` that of the library's.
#define __WT_DECLARE_OTHERS(T, ocml)                                \
  __WT_OCML T __ocml_pown_##ocml(T, int);                           \
  __WT_OCML T __ocml_len3_##ocml(T, T, T);                          \
  __WT_OCML T __ocml_len4_##ocml(T, T, T, T);                       \
  __WT_OCML T __ocml_rlen3_##ocml(T, T, T);                         \
  __WT_OCML T __ocml_rlen4_##ocml(T, T, T, T);                      \
  __WT_OCML T __ocml_sincos_##ocml(T, __WT_PRIVATE T*);             \
  __WT_OCML T __ocml_sincospi_##ocml(T, __WT_PRIVATE T*);           \
  __WT_OCML T __ocml_remquo_##ocml(T, T, __WT_PRIVATE int*);

#define __WT_OTHERS(T, f, builtin, ocml)                                                          \
  __WT_DEVICE T fma##f(T x, T y, T z) { return __builtin_fma##builtin(x, y, z); }                 \
  __WT_DEVICE T ldexp##f(T x, int exponent) { return __builtin_ldexp##builtin(x, exponent); }     \
  __WT_DEVICE T scalbn##f(T x, int exponent) { return __builtin_ldexp##builtin(x, exponent); }    \
  __WT_DEVICE T scalbln##f(T x, long exponent) {                                                  \
    return scalbn##f(x, exponent < -9999 ? -9999 : exponent > 9999 ? 9999 : int(exponent));       \
  }                                                                                               \
  __WT_DEVICE T frexp##f(T x, int* exponent) { return __builtin_frexp##builtin(x, exponent); }    \
  __WT_DEVICE T modf##f(T x, T* whole) {                                                          \
    __WT_UNFUSED                                                                                  \
    *whole = trunc(x);                                                                            \
    return copysign(__builtin_isinf(x) ? T(0) : x - *whole, x);                                   \
  }                                                                                               \
  __WT_DEVICE T remquo##f(T x, T y, int* quotient) {                                              \
    int local;                                                                                    \
    T rest = __ocml_remquo_##ocml(x, y, (__WT_PRIVATE int*)&local);                               \
    *quotient = local;                                                                            \
    return rest;                                                                                  \
  }

#define __WT_C_OTHERS(T, f, ocml)                                                                 \
  __WT_SINE_AND_COSINE(T, sincos##f, __ocml_sincos_##ocml)                                        \
  __WT_SINE_AND_COSINE(T, sincospi##f, __ocml_sincospi_##ocml)                                    \
  __WT_DEVICE T powi##f(T x, int n) { return __ocml_pown_##ocml(x, n); }                          \
  __WT_DEVICE T jn##f(int n, T x) { return __wavetank::bessel(n, x, j0##f(x), j1##f(x)); }        \
  __WT_DEVICE T yn##f(int n, T x) { return __wavetank::bessel(n, x, y0##f(x), y1##f(x)); }        \
  __WT_DEVICE T norm3d##f(T x, T y, T z) { return __ocml_len3_##ocml(x, y, z); }                  \
  __WT_DEVICE T norm4d##f(T x, T y, T z, T w) { return __ocml_len4_##ocml(x, y, z, w); }          \
  __WT_DEVICE T rnorm3d##f(T x, T y, T z) { return __ocml_rlen3_##ocml(x, y, z); }                \
  __WT_DEVICE T rnorm4d##f(T x, T y, T z, T w) { return __ocml_rlen4_##ocml(x, y, z, w); }        \
  __WT_DEVICE T norm##f(int count, const T* values) {                                             \
    return sqrt(__wavetank::sum_of_squares(count, values));                                       \
  }                                                                                               \
  __WT_DEVICE T rnorm##f(int count, const T* values) {                                            \
    return rsqrt##f(__wavetank::sum_of_squares(count, values));                                   \
  }                                                                                               \
  __WT_DEVICE bool __finite##f(T x) { return __builtin_isfinite(x); }                             \
  __WT_DEVICE bool __isinf##f(T x) { return __builtin_isinf(x); }                                 \
  __WT_DEVICE bool __isnan##f(T x) { return __builtin_isnan(x); }                                 \
  __WT_DEVICE bool __signbit##f(T x) { return __builtin_signbit(x); }

#define __WT_SINE_AND_COSINE(T, name, function)     \
  __WT_DEVICE void name(T x, T* sine, T* cosine) {  \
    T local;                                        \
    *sine = function(x, (__WT_PRIVATE T*)&local);   \
    *cosine = local;                                \
  }

__WT_DECLARE_OTHERS(float, f32)
__WT_DECLARE_OTHERS(double, f64)
__WT_OTHERS(float, f, f, f32)
__WT_OTHERS(float, , f, f32)
__WT_OTHERS(double, , , f64)
__WT_C_OTHERS(float, f, f32)
__WT_C_OTHERS(double, , f64)

template <class A, class B, class C, __wavetank::if_numbers<A, B, C> = 0>
__WT_DEVICE double fma(A x, B y, C z) { return fma(double(x), double(y), double(z)); }
template <class A, class B, __wavetank::if_numbers<A, B> = 0>
__WT_DEVICE double remquo(A x, B y, int* quotient) { return remquo(double(x), double(y), quotient); }
#define __WT_OF_INTEGER(name, Second)               \
  template <class T, __wavetank::if_integer<T> = 0> \
  __WT_DEVICE double name(T x, Second second) { return name(double(x), second); }
__WT_OF_INTEGER(ldexp, int) __WT_OF_INTEGER(scalbn, int) __WT_OF_INTEGER(scalbln, long)
__WT_OF_INTEGER(frexp, int*) __WT_OF_INTEGER(modf, double*)

// An integer power keeps its precision, as in HIP.
__WT_DEVICE float pow(float x, int n) { return powif(x, n); }
__WT_DEVICE double pow(double x, int n) { return powi(x, n); }
__WT_OCML _Float16 __ocml_pown_f16(_Float16, int);
__WT_DEVICE _Float16 pow(_Float16 x, int n) { return __ocml_pown_f16(x, n); }
__WT_DEVICE _Float16 fma(_Float16 x, _Float16 y, _Float16 z) { return __builtin_fmaf16(x, y, z); }

__WT_DEVICE float fdividef(float x, float y) { return x / y; }
__WT_DEVICE float nanf(const char* tag) {
  return __builtin_bit_cast(float, 0x7fc00000u | (uint32_t(__wavetank::nan_payload(tag)) & 0x3fffff));
}
__WT_DEVICE double nan(const char* tag) {
  return __builtin_bit_cast(double, 0xfffull << 51 | (__wavetank::nan_payload(tag) & ~0ull >> 13));
}

#define __WT_CLASSIFY(T)                                                                    \
  __WT_DEVICE bool isfinite(T x) { return __builtin_isfinite(x); }                          \
  __WT_DEVICE bool isinf(T x) { return __builtin_isinf(x); }                                \
  __WT_DEVICE bool isnan(T x) { return __builtin_isnan(x); }                                \
  __WT_DEVICE bool isnormal(T x) { return __builtin_isnormal(x); }                          \
  __WT_DEVICE bool signbit(T x) { return __builtin_signbit(x); }                            \
  __WT_DEVICE bool isunordered(T x, T y) { return __builtin_isunordered(x, y); }            \
  __WT_DEVICE bool isgreater(T x, T y) { return x > y; }                                    \
  __WT_DEVICE bool isgreaterequal(T x, T y) { return x >= y; }                              \
  __WT_DEVICE bool isless(T x, T y) { return x < y; }                                       \
  __WT_DEVICE bool islessequal(T x, T y) { return x <= y; }                                 \
  __WT_DEVICE bool islessgreater(T x, T y) { return x < y || x > y; }                       \
  /* The numbers are FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL and FP_ZERO. */           \
  __WT_DEVICE int fpclassify(T x) { return __builtin_fpclassify(0, 1, 4, 3, 2, x); }        \
  __WT_DEVICE T abs(T x) { return fabs(x); }
__WT_CLASSIFY(float)
__WT_CLASSIFY(double)

#define __WT_CLASSIFY_INTEGER(name)                 \
  template <class T, __wavetank::if_integer<T> = 0> \
  __WT_DEVICE auto name(T x) { return name(double(x)); }
__WT_CLASSIFY_INTEGER(isfinite) __WT_CLASSIFY_INTEGER(isinf) __WT_CLASSIFY_INTEGER(isnan)
__WT_CLASSIFY_INTEGER(isnormal) __WT_CLASSIFY_INTEGER(signbit) __WT_CLASSIFY_INTEGER(fpclassify)
__WT_IN_DOUBLE(bool, isunordered) __WT_IN_DOUBLE(bool, isgreater) __WT_IN_DOUBLE(bool, isgreaterequal)
__WT_IN_DOUBLE(bool, isless) __WT_IN_DOUBLE(bool, islessequal) __WT_IN_DOUBLE(bool, islessgreater)

__WT_DEVICE int abs(int x) { return x < 0 ? 0u - x : x; }
__WT_DEVICE long abs(long x) { return x < 0 ? 0ul - x : x; }
__WT_DEVICE long long abs(long long x) { return x < 0 ? 0ull - x : x; }
__WT_DEVICE long labs(long x) { return abs(x); }
__WT_DEVICE long long llabs(long long x) { return abs(x); }

// As in HIP, two numbers of different types give a double, and the host has only the form for ints.
#define __WT_EXTREME(name, compare)                                     \
  template <class T>                                                    \
  __WT_DEVICE T name(T a, T b) { return a compare b ? a : b; }          \
  __WT_DEVICE int name(int a, int b) { return a compare b ? a : b; }    \
  __WT_DEVICE float name(float a, float b) { return f##name(a, b); }    \
  __WT_DEVICE double name(double a, double b) { return f##name(a, b); } \
  __WT_IN_DOUBLE(double, name)                                          \
  __host__ inline int name(int a, int b) { return a compare b ? a : b; }
__WT_EXTREME(min, <)
__WT_EXTREME(max, >)
