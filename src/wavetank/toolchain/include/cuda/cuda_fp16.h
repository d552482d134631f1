// HIP's half, and the functions that only CUDA has for it.
#pragma once
#include <cuda_runtime.h>
#include <hip/hip_fp16.h>

__WT_BOTH __half __double2half(double a) { return __WT_WRAP(_Float16(a)); }
__WT_BOTH __half2 __hmax2(__half2 a, __half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
__WT_BOTH __half2 __hmin2(__half2 a, __half2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }

#define _Scalar __half
#define _Pair __half2
#define _Native _Float16
#include <wavetank/cuda_narrow_float.inc>
