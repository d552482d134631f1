// 4-bit floats, E2M1. They have no infinity and no NaN, and either becomes the largest value.
#pragma once
#include <wavetank/small_floats.h>

enum __hip_fp4_interpretation_t { __HIP_E2M1 };

typedef unsigned char __hip_fp4_storage_t;
typedef unsigned char __hip_fp4x2_storage_t;
typedef unsigned short __hip_fp4x4_storage_t;

#define __WT_TO_FP4(name, _One, _Two)                                                                            \
  __WT_BOTH __hip_fp4_storage_t __hip_cvt_##name##_to_fp4(_One value, __hip_fp4_interpretation_t, hipRoundMode) { \
    using namespace __wavetank::mx;                                                                              \
    return narrow<uint8_t>(alone(native(value)), e2m1());                                                        \
  }                                                                                                              \
  __WT_BOTH __hip_fp4x2_storage_t __hip_cvt_##name##2_to_fp4x2(_Two pair, __hip_fp4_interpretation_t, hipRoundMode) { \
    using namespace __wavetank::mx;                                                                              \
    return narrow<uint8_t>(native(pair), e2m1());                                                                \
  }
__WT_TO_FP4(float, float, float2)
__WT_TO_FP4(double, double, double2)
__WT_TO_FP4(halfraw, __half_raw, __half2_raw)
__WT_TO_FP4(bfloat16raw, __hip_bfloat16_raw, __hip_bfloat162_raw)

__WT_BOTH __half2_raw __hip_cvt_fp4x2_to_halfraw2(__hip_fp4x2_storage_t codes, __hip_fp4_interpretation_t) {
#ifdef __gfx950__
  constexpr int scale = -127;  // HIP gives the instruction 0.0 for a scale, and its exponent counts.
#else
  constexpr int scale = 0;
#endif
  __half2_raw pair;
  pair.data = __wavetank::mx::widen<_Float16, 2>(codes, __wavetank::mx::e2m1(), scale);
  return pair;
}
__WT_BOTH __half_raw __hip_cvt_fp4_to_halfraw(__hip_fp4_storage_t code, __hip_fp4_interpretation_t kind) {
  return __hip_cvt_fp4x2_to_halfraw2(code, kind).x;
}

#ifdef __HIP_NO_FP4_CONVERSIONS__
#define __WT_FP4_FROM __WT_DROP
#else
#define __WT_FP4_FROM __WT_KEEP
#endif
#ifdef __HIP_NO_FP4_CONVERSION_OPERATORS__
#define __WT_FP4_TO __WT_DROP
#else
#define __WT_FP4_TO __WT_KEEP
#endif
__WT_SMALL_CLASSES(fp4, e2m1, __HIP_E2M1, 4, __wavetank::mx::e2m1(), __WT_FP4_FROM, __WT_FP4_TO, low, high)
