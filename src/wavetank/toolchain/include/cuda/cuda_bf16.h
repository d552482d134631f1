// CUDA's names for HIP's bfloat16, and the functions that only CUDA has for it.
#pragma once
#include <cuda_runtime.h>
#include <hip/hip_bf16.h>

using __nv_bfloat16 = __hip_bfloat16;
using __nv_bfloat162 = __hip_bfloat162;
using nv_bfloat16 = __hip_bfloat16;
using nv_bfloat162 = __hip_bfloat162;

#define _Scalar __hip_bfloat16
#define _Pair __hip_bfloat162
#define _Native __bf16
#define _NativePair __bf16_2

__WT_BOTH _Pair make_bfloat162(_Scalar x, _Scalar y) { return {x, y}; }
__WT_BOTH _Pair __floats2bfloat162_rn(float x, float y) { return {x, y}; }
__WT_BOTH _Pair __float2bfloat162_rn(float both) { return {both, both}; }

#define __WT_TO_BFLOAT16(mode, name, _Tp)                       \
  __WT_BOTH _Scalar __##name##2bfloat16_##mode(_Tp a) {         \
    return __wavetank::narrow<__bf16, __wavetank::rounding::mode>(a); \
  }
#define __WT_BFLOAT16_TO_INTEGER(mode, name, _Tp)                             \
  __WT_BOTH _Tp __bfloat162##name##_##mode(_Scalar a) {                       \
    return __wavetank::to_integer<_Tp, __wavetank::rounding::mode>(float(a)); \
  }
#define __WT_BFLOAT16_AND_INTEGER(name, _Tp) \
  __WT_EACH_ROUNDING(__WT_TO_BFLOAT16, name, _Tp) __WT_EACH_ROUNDING(__WT_BFLOAT16_TO_INTEGER, name, _Tp)
__WT_EACH_ROUNDING(__WT_TO_BFLOAT16, float, float)
__WT_BFLOAT16_AND_INTEGER(short, short)
__WT_BFLOAT16_AND_INTEGER(ushort, unsigned short)
__WT_BFLOAT16_AND_INTEGER(uint, unsigned)
__WT_BFLOAT16_AND_INTEGER(ll, long long)
__WT_BFLOAT16_AND_INTEGER(ull, unsigned long long)
__WT_EACH_ROUNDING(__WT_BFLOAT16_TO_INTEGER, int, int)
__WT_TO_BFLOAT16(rz, int, int) __WT_TO_BFLOAT16(rd, int, int) __WT_TO_BFLOAT16(ru, int, int)

// CUDA's saturation makes 0 of a NaN.
namespace __wavetank {
__WT_DEVICE _Scalar saturate(_Scalar a) { return fminf(fmaxf(a, 0), 1); }
__WT_DEVICE _Pair saturate(_Pair a) { return {saturate(a.x), saturate(a.y)}; }
}  // namespace __wavetank
__WT_SATURATING(__hadd) __WT_SATURATING(__hsub) __WT_SATURATING(__hmul) __WT_SATURATING_FMA

__WT_PAIR_COMPARISON(__hequ) __WT_PAIR_COMPARISON(__hneu) __WT_PAIR_COMPARISON(__hltu)
__WT_PAIR_COMPARISON(__hleu) __WT_PAIR_COMPARISON(__hgtu) __WT_PAIR_COMPARISON(__hgeu)
__WT_KEEPING_NAN(__hmax) __WT_KEEPING_NAN(__hmin)
__WT_SHUFFLES(_Pair)

#include <wavetank/cuda_narrow_float.inc>
