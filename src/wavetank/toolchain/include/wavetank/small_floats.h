// What hip_fp4.h and hip_fp6.h share: the members of their classes, for one, two and four values.
#pragma once
#include <hip/hip_fp8.h>

#include "microscaling.h"

enum hipRoundMode { hipRoundNearest, hipRoundZero, hipRoundPosInf, hipRoundMinInf };  // HIP heeds none but the first.

// `fp` is fp4 or fp6, and `step` the distance between two values' codes.
#define __WT_SMALL_OF(convert, value, kind) __hip_cvt_##convert(value, kind, hipRoundNearest)
#define __WT_SMALL_FROM(name, _Tp, convert, kind) \
  __WT_BOTH explicit name(_Tp value) : __x(__WT_SMALL_OF(convert, value, kind)) {}
#define __WT_SMALL_FROM_INTEGER(name, _Tp, fp, kind) \
  __WT_SMALL_FROM(name, _Tp, float_to_##fp, kind) __WT_SMALL_FROM(name, unsigned _Tp, float_to_##fp, kind)
#define __WT_SMALL_AT(_Tp, place, step, format) \
  __wavetank::mx::decode<_Tp>(__x >> place * step & ((1 << step) - 1), format, 0)

#define __WT_SMALL_ONE_FROM(name, fp, kind)                                                                      \
  __WT_SMALL_FROM(name, __half, halfraw_to_##fp, kind) __WT_SMALL_FROM(name, __hip_bfloat16, bfloat16raw_to_##fp, kind) \
  __WT_SMALL_FROM(name, float, float_to_##fp, kind) __WT_SMALL_FROM(name, double, double_to_##fp, kind)          \
  __WT_SMALL_FROM_INTEGER(name, short, fp, kind) __WT_SMALL_FROM_INTEGER(name, int, fp, kind)                    \
  __WT_SMALL_FROM_INTEGER(name, long, fp, kind) __WT_SMALL_FROM_INTEGER(name, long long, fp, kind)
#define __WT_SMALL_ONE_TO(fp, kind, step, format)                                                   \
  __WT_BOTH operator __half_raw() const { return __hip_cvt_##fp##_to_halfraw(__x, kind); }          \
  __WT_BOTH operator __hip_bfloat16_raw() const {                                                   \
    return __builtin_bit_cast(__hip_bfloat16_raw, __WT_SMALL_AT(__bf16, 0, step, format));          \
  }                                                                                                 \
  __WT_BOTH operator float() const { return __WT_SMALL_AT(float, 0, step, format); }                \
  __WT_BOTH operator double() const { return float(*this); }

#define __WT_SMALL_TWO_FROM(name, fp, kind)                                                                  \
  __WT_SMALL_FROM(name, __half2, halfraw2_to_##fp##x2, kind) __WT_SMALL_FROM(name, float2, float2_to_##fp##x2, kind) \
  __WT_SMALL_FROM(name, __hip_bfloat162, bfloat16raw2_to_##fp##x2, kind)                                     \
  __WT_SMALL_FROM(name, double2, double2_to_##fp##x2, kind)
#define __WT_SMALL_TWO(_Tp, step, format) __WT_SMALL_AT(_Tp, 0, step, format), __WT_SMALL_AT(_Tp, 1, step, format)
#define __WT_SMALL_TWO_TO(fp, kind, step, format)                                                                   \
  __WT_BOTH operator __half2_raw() const { return __hip_cvt_##fp##x2_to_halfraw2(__x, kind); }                      \
  __WT_BOTH operator __hip_bfloat162_raw() const {                                                                  \
    return __builtin_bit_cast(__hip_bfloat162_raw, __amd_bf16x2_storage_t{__WT_SMALL_TWO(__bf16, step, format)});   \
  }                                                                                                                 \
  __WT_BOTH operator float2() const { return {__WT_SMALL_TWO(float, step, format)}; }                               \
  __WT_BOTH operator double2() const { return {__WT_SMALL_TWO(float, step, format)}; }

#define __WT_SMALL_JOIN(convert, low, high, kind, step) \
  __x(__WT_SMALL_OF(convert, low, kind) | __WT_SMALL_OF(convert, high, kind) << 2 * step) {}
// The last two name the parameters for pairs, in their order.
#define __WT_SMALL_FOUR_FROM(name, fp, kind, step, first, second)                                                     \
  __WT_BOTH explicit name(__half2 first, __half2 second) : __WT_SMALL_JOIN(halfraw2_to_##fp##x2, low, high, kind, step) \
  __WT_BOTH explicit name(__hip_bfloat162 first, __hip_bfloat162 second)                                              \
      : __WT_SMALL_JOIN(bfloat16raw2_to_##fp##x2, low, high, kind, step)                                              \
  __WT_BOTH explicit name(float4 a) : __WT_SMALL_JOIN(float2_to_##fp##x2, float2(a.x, a.y), float2(a.z, a.w), kind, step) \
  __WT_BOTH explicit name(double4 a)                                                                                  \
      : __WT_SMALL_JOIN(double2_to_##fp##x2, double2(a.x, a.y), double2(a.z, a.w), kind, step)
#define __WT_SMALL_FOUR(step, format) \
  __WT_SMALL_TWO(float, step, format), __WT_SMALL_AT(float, 2, step, format), __WT_SMALL_AT(float, 3, step, format)
#define __WT_SMALL_FOUR_TO(step, format)                                       \
  __WT_BOTH operator float4() const { return {__WT_SMALL_FOUR(step, format)}; } \
  __WT_BOTH operator double4() const { return {__WT_SMALL_FOUR(step, format)}; }

#define __WT_SMALL_CLASS(name, storage, constructors, operators) \
  struct name {                                                  \
    storage __x;                                                 \
    __WT_BOTH name() = default;                                  \
    constructors operators                                       \
  };
// `FROM` and `TO` are macros that keep their argument, or drop it where the program has turned those members off.
#define __WT_SMALL_CLASSES(fp, name, kind, step, format, FROM, TO, first, second)                                   \
  __WT_SMALL_CLASS(__hip_##fp##_##name, __hip_##fp##_storage_t, FROM(__WT_SMALL_ONE_FROM(__hip_##fp##_##name, fp, kind)), \
                   TO(__WT_SMALL_ONE_TO(fp, kind, step, format)))                                                   \
  __WT_SMALL_CLASS(__hip_##fp##x2_##name, __hip_##fp##x2_storage_t,                                                 \
                   FROM(__WT_SMALL_TWO_FROM(__hip_##fp##x2_##name, fp, kind)), TO(__WT_SMALL_TWO_TO(fp, kind, step, format))) \
  __WT_SMALL_CLASS(__hip_##fp##x4_##name, __hip_##fp##x4_storage_t,                                                 \
                   FROM(__WT_SMALL_FOUR_FROM(__hip_##fp##x4_##name, fp, kind, step, first, second)),                \
                   TO(__WT_SMALL_FOUR_TO(step, format)))
#define __WT_KEEP(...) __VA_ARGS__
#define __WT_DROP(...)
