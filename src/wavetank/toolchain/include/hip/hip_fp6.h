// 6-bit floats, E2M3 and E3M2, each in a byte. They have no infinity and no NaN, and either becomes the largest value.
#pragma once
#include <wavetank/small_floats.h>

enum __hip_fp6_interpretation_t { __HIP_E3M2, __HIP_E2M3 };

typedef unsigned char __hip_fp6_storage_t;
typedef unsigned short __hip_fp6x2_storage_t;
typedef unsigned int __hip_fp6x4_storage_t;

namespace __wavetank {
namespace mx {
template <class _Tp>
__WT_BOTH unsigned short fp6_bytes(vector_of<_Tp, 2> pair, format to) {
#ifdef __gfx950__
  // HIP takes the bits of each bfloat16 for an integer, and leaves the codes as the instruction packs them.
  if constexpr (__is_same(_Tp, __bf16)) {
    auto integers = __builtin_bit_cast(vector_of<unsigned short, 2>, pair);
    return narrow<unsigned short>(__builtin_convertvector(integers, vector_of<__bf16, 2>), to);
  }
#endif
  return narrow<uint8_t>(alone<_Tp>(pair[0]), to) | narrow<uint8_t>(alone<_Tp>(pair[1]), to) << 8;
}
}  // namespace mx
}  // namespace __wavetank

#define __WT_TO_FP6(name, _One, _Two)                                                                                 \
  __WT_BOTH __hip_fp6_storage_t __hip_cvt_##name##_to_fp6(_One value, __hip_fp6_interpretation_t kind, hipRoundMode) { \
    using namespace __wavetank::mx;                                                                                   \
    return narrow<uint8_t>(alone(native(value)), fp6(kind == __HIP_E2M3));                                            \
  }                                                                                                                   \
  __WT_BOTH __hip_fp6x2_storage_t __hip_cvt_##name##2_to_fp6x2(_Two pair, __hip_fp6_interpretation_t kind, hipRoundMode) { \
    using namespace __wavetank::mx;                                                                                   \
    return fp6_bytes(native(pair), fp6(kind == __HIP_E2M3));                                                          \
  }
__WT_TO_FP6(float, float, float2)
__WT_TO_FP6(double, double, double2)
__WT_TO_FP6(halfraw, __half_raw, __half2_raw)
__WT_TO_FP6(bfloat16raw, __hip_bfloat16_raw, __hip_bfloat162_raw)

__WT_BOTH __half_raw __hip_cvt_fp6_to_halfraw(__hip_fp6_storage_t code, __hip_fp6_interpretation_t kind) {
  using namespace __wavetank::mx;
#ifdef __gfx950__
  return {widen<_Float16, 1>(code, fp6(kind == __HIP_E2M3))[0]};
#else
  return {decode<_Float16>(code, fp6(kind == __HIP_E2M3), 0)};
#endif
}
__WT_BOTH __half2_raw __hip_cvt_fp6x2_to_halfraw2(__hip_fp6x2_storage_t codes, __hip_fp6_interpretation_t kind) {
  return __half2(__hip_cvt_fp6_to_halfraw(codes, kind), __hip_cvt_fp6_to_halfraw(codes >> 8, kind));
}

#ifdef __HIP_NO_FP6_CONVERSIONS__
#define __WT_FP6_FROM __WT_DROP
#else
#define __WT_FP6_FROM __WT_KEEP
#endif
#ifdef __HIP_NO_FP6_CONVERSION_OPERATORS__
#define __WT_FP6_TO __WT_DROP
#else
#define __WT_FP6_TO __WT_KEEP
#endif
__WT_SMALL_CLASSES(fp6, e2m3, __HIP_E2M3, 8, __wavetank::mx::fp6(true), __WT_FP6_FROM, __WT_FP6_TO, low, high)
// HIP takes this one's pairs in the other order.
__WT_SMALL_CLASSES(fp6, e3m2, __HIP_E3M2, 8, __wavetank::mx::fp6(false), __WT_FP6_FROM, __WT_FP6_TO, high, low)
