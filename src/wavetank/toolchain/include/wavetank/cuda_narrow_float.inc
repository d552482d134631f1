// The functions that CUDA has for both half and bfloat16, and HIP for neither. The macros are narrow_float.inc's.

__WT_BOTH _Pair __hmax2_nan(_Pair a, _Pair b) { return {__hmax_nan(a.x, b.x), __hmax_nan(a.y, b.y)}; }
__WT_BOTH _Pair __hmin2_nan(_Pair a, _Pair b) { return {__hmin_nan(a.x, b.x), __hmin_nan(a.y, b.y)}; }
__WT_DEVICE _Scalar __hfma_relu(_Scalar a, _Scalar b, _Scalar c) { return __hmax_nan(__hfma(a, b, c), _Scalar()); }
__WT_DEVICE _Pair __hfma2_relu(_Pair a, _Pair b, _Pair c) { return __hmax2_nan(__hfma2(a, b, c), _Pair()); }
__WT_NARROW_MATH(tanh, tanhf(a))

// They are templates, so a program's own versions take precedence.
template <class = void>
__WT_DEVICE _Pair atomicAdd(_Pair* address, _Pair value) { return unsafeAtomicAdd(address, value); }
template <class = void>
__WT_DEVICE _Scalar atomicAdd(_Scalar* address, _Scalar value) {
  return __WT_WRAP(
      __hip_atomic_fetch_add((_Native*)address, __WT_N(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT));
}

#undef _Scalar
#undef _Pair
#undef _Native
#undef _NativePair
