// Arithmetic with a stated rounding, which HIP has only under OCML_BASIC_ROUNDED_OPERATIONS.
#pragma once

#include "prelude.h"

#define __WT_DIRECTED(_Tp, name, symbol, preference, parameters, arguments) \
  __WT_OCML _Tp symbol parameters;                                          \
  __WT_DEVICE _Tp name parameters preference { return symbol arguments; }

// The macro also makes the _rn forms library calls, which are never fused.
// The attribute prefers them to the plain ones.
#ifdef OCML_BASIC_ROUNDED_OPERATIONS
#define __WT_NEAREST(_Tp, name, symbol, ...) \
  __WT_DIRECTED(_Tp, name, symbol, __attribute__((enable_if(true, ""))), __VA_ARGS__)
#else
#define __WT_NEAREST(...)
#endif

#define __WT_DIRECTIONS(_Tp, name, operation, ocml, ...)                         \
  __WT_NEAREST(_Tp, name##_rn, __ocml_##operation##_rte_##ocml, __VA_ARGS__)     \
  __WT_DIRECTED(_Tp, name##_rd, __ocml_##operation##_rtn_##ocml, , __VA_ARGS__)  \
  __WT_DIRECTED(_Tp, name##_ru, __ocml_##operation##_rtp_##ocml, , __VA_ARGS__)  \
  __WT_DIRECTED(_Tp, name##_rz, __ocml_##operation##_rtz_##ocml, , __VA_ARGS__)

// HIP declares division and roots too, but its library has none.
#define __WT_DIRECTED_ARITHMETIC(_Tp, letter, fused, ocml)                                \
  __WT_DIRECTIONS(_Tp, __##letter##add, add, ocml, (_Tp __x, _Tp __y), (__x, __y))        \
  __WT_DIRECTIONS(_Tp, __##letter##sub, sub, ocml, (_Tp __x, _Tp __y), (__x, __y))        \
  __WT_DIRECTIONS(_Tp, __##letter##mul, mul, ocml, (_Tp __x, _Tp __y), (__x, __y))        \
  __WT_DIRECTIONS(_Tp, fused, fma, ocml, (_Tp __x, _Tp __y, _Tp __z), (__x, __y, __z))
__WT_DIRECTED_ARITHMETIC(float, f, __fmaf, f32)
__WT_DIRECTED_ARITHMETIC(double, d, __fma, f64)
