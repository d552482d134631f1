// Complex numbers as float2 and double2.
#pragma once
#include <hip/hip_runtime.h>

// The order of the terms decides which products are fused, and so the last bit.
#define __WT_COMPLEX(_Complex_t, _Real, f)                                                           \
  using _Complex_t = HIP_vector_type<_Real, 2>;                                                      \
  __WT_BOTH _Complex_t make_##_Complex_t(_Real real, _Real imaginary) { return {real, imaginary}; }  \
  __WT_BOTH _Real hipCreal##f(_Complex_t z) { return z.x; }                                          \
  __WT_BOTH _Real hipCimag##f(_Complex_t z) { return z.y; }                                          \
  __WT_BOTH _Complex_t hipConj##f(_Complex_t z) { return {z.x, -z.y}; }                              \
  __WT_BOTH _Real hipCsqabs##f(_Complex_t z) { return z.x * z.x + z.y * z.y; }                       \
  __WT_BOTH _Real hipCabs##f(_Complex_t z) { return sqrt(hipCsqabs##f(z)); }                         \
  __WT_BOTH _Complex_t hipCadd##f(_Complex_t a, _Complex_t b) { return a + b; }                      \
  __WT_BOTH _Complex_t hipCsub##f(_Complex_t a, _Complex_t b) { return a - b; }                      \
  __WT_BOTH _Complex_t hipCmul##f(_Complex_t a, _Complex_t b) {                                      \
    return {a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y};                                           \
  }                                                                                                  \
  __WT_BOTH _Complex_t hipCdiv##f(_Complex_t a, _Complex_t b) {                                      \
    _Real scale = hipCsqabs##f(b);                                                                   \
    return {(a.x * b.x + a.y * b.y) / scale, (a.y * b.x - a.x * b.y) / scale};                       \
  }                                                                                                  \
  __WT_BOTH _Complex_t hipCfma##f(_Complex_t a, _Complex_t b, _Complex_t c) {                        \
    return {(a.x * b.x + c.x) - a.y * b.y, a.x * b.y + (a.y * b.x + c.y)};                           \
  }
__WT_COMPLEX(hipFloatComplex, float, f)
__WT_COMPLEX(hipDoubleComplex, double, )

using hipComplex = hipFloatComplex;
__WT_BOTH hipComplex make_hipComplex(float real, float imaginary) { return {real, imaginary}; }
__WT_BOTH hipFloatComplex hipComplexDoubleToFloat(hipDoubleComplex z) { return {z.x, z.y}; }
__WT_BOTH hipDoubleComplex hipComplexFloatToDouble(hipFloatComplex z) { return {z.x, z.y}; }
