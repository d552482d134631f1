// The functions that half and bfloat16 have in common. hip_fp16.h and hip_bf16.h each include this, with:
//   _Scalar, _Pair             the names of the classes
//   _Native, _NativePair       the compiler's types
//   __WT_NAME(before, after)   a function name with "half" or "bfloat16" in the middle

// A program can switch off the classes' conversions and operators, so the functions use these.
namespace __wavetank {
__WT_BOTH _Native native(_Scalar a) { return __builtin_bit_cast(_Native, a); }
__WT_BOTH _NativePair native(_Pair a) { return __builtin_bit_cast(_NativePair, a); }
__WT_BOTH _Scalar wrap(_Native a) { return __builtin_bit_cast(_Scalar, a); }
__WT_BOTH _Pair wrap(_NativePair a) { return __builtin_bit_cast(_Pair, a); }
}  // namespace __wavetank
#define __WT_N __wavetank::native
#define __WT_WRAP __wavetank::wrap

// Conversions.
__WT_BOTH float __WT_NAME(__, 2float)(_Scalar a) { return __WT_N(a); }
__WT_BOTH _Scalar __WT_NAME(__float2, )(float a) { return __WT_WRAP(_Native(a)); }
__WT_BOTH _Scalar __WT_NAME(__int2, _rn)(int a) { return __WT_WRAP(_Native(a)); }
__WT_BOTH short __WT_NAME(__, _as_short)(_Scalar a) { return __builtin_bit_cast(short, a); }
__WT_BOTH unsigned short __WT_NAME(__, _as_ushort)(_Scalar a) { return __builtin_bit_cast(unsigned short, a); }
__WT_BOTH _Scalar __WT_NAME(__short_as_, )(short bits) { return __builtin_bit_cast(_Scalar, bits); }
__WT_BOTH _Scalar __WT_NAME(__ushort_as_, )(unsigned short bits) { return __builtin_bit_cast(_Scalar, bits); }

// Making and taking apart pairs.
__WT_BOTH _Pair __WT_NAME(__halves2, 2)(_Scalar x, _Scalar y) { return {x, y}; }
__WT_BOTH _Pair __WT_NAME(__float22, 2_rn)(float2 a) { return {__WT_WRAP(_Native(a.x)), __WT_WRAP(_Native(a.y))}; }
__WT_BOTH float2 __WT_NAME(__, 22float2)(_Pair a) { return {__WT_N(a.x), __WT_N(a.y)}; }
__WT_BOTH float __low2float(_Pair a) { return __WT_N(a.x); }
__WT_BOTH float __high2float(_Pair a) { return __WT_N(a.y); }
__WT_BOTH _Scalar __WT_NAME(__low2, )(_Pair a) { return a.x; }
__WT_BOTH _Scalar __WT_NAME(__high2, )(_Pair a) { return a.y; }
__WT_BOTH _Pair __WT_NAME(__low2, 2)(_Pair a) { return {a.x, a.x}; }
__WT_BOTH _Pair __WT_NAME(__high2, 2)(_Pair a) { return {a.y, a.y}; }
__WT_BOTH _Pair __WT_NAME(__lows2, 2)(_Pair a, _Pair b) { return {a.x, b.x}; }
__WT_BOTH _Pair __WT_NAME(__highs2, 2)(_Pair a, _Pair b) { return {a.y, b.y}; }
__WT_BOTH _Pair __lowhigh2highlow(_Pair a) { return {a.y, a.x}; }

// Arithmetic. The _rn forms are never fused.
#define __WT_OPERATION(_Tp, name, op) \
  __WT_BOTH _Tp name(_Tp a, _Tp b) { return __WT_WRAP(__WT_N(a) op __WT_N(b)); }
#define __WT_UNFUSED_OPERATION(_Tp, name, op) \
  __WT_BOTH _Tp name(_Tp a, _Tp b) { __WT_UNFUSED return __WT_WRAP(__WT_N(a) op __WT_N(b)); }
#define __WT_ARITHMETIC(name, op)                                                    \
  __WT_OPERATION(_Scalar, name, op) __WT_UNFUSED_OPERATION(_Scalar, name##_rn, op)   \
  __WT_OPERATION(_Pair, name##2, op) __WT_UNFUSED_OPERATION(_Pair, name##2_rn, op)
__WT_ARITHMETIC(__hadd, +)
__WT_ARITHMETIC(__hsub, -)
__WT_ARITHMETIC(__hmul, *)
__WT_OPERATION(_Scalar, __hdiv, /)
__WT_OPERATION(_Pair, __h2div, /)

__WT_BOTH _Scalar __hneg(_Scalar a) { return __WT_NAME(__ushort_as_, )(__WT_NAME(__, _as_ushort)(a) ^ 0x8000); }
__WT_BOTH _Scalar __habs(_Scalar a) { return __WT_NAME(__ushort_as_, )(__WT_NAME(__, _as_ushort)(a) & 0x7fff); }
__WT_BOTH _Pair __hneg2(_Pair a) { return {__hneg(a.x), __hneg(a.y)}; }
__WT_BOTH _Pair __habs2(_Pair a) { return {__habs(a.x), __habs(a.y)}; }
__WT_DEVICE _Scalar __hfma(_Scalar a, _Scalar b, _Scalar c) {
  return __WT_WRAP(__builtin_elementwise_fma(__WT_N(a), __WT_N(b), __WT_N(c)));
}
__WT_DEVICE _Pair __hfma2(_Pair a, _Pair b, _Pair c) {
  return __WT_WRAP(__builtin_elementwise_fma(__WT_N(a), __WT_N(b), __WT_N(c)));
}

// Comparisons. A name that ends in "u" is also true when an operand is a NaN, and in HIP so is __hne.
#define __WT_COMPARISON(name, op)                                                   \
  __WT_BOTH bool __h##name(_Scalar a, _Scalar b) { return __WT_N(a) op __WT_N(b); } \
  __WT_BOTH bool __h##name##u(_Scalar a, _Scalar b) { return __h##name(a, b) || __hisnan(a) || __hisnan(b); } \
  __WT_BOTH bool __hb##name##2(_Pair a, _Pair b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __WT_EACH_COMPARISON(define) \
  define(eq, ==) define(ne, !=) define(lt, <) define(le, <=) define(gt, >) define(ge, >=)
__WT_BOTH bool __hisnan(_Scalar a) { return __WT_N(__habs(a)) != __WT_N(__habs(a)); }
__WT_EACH_COMPARISON(__WT_COMPARISON)

// Each half of the result is 1 or 0.
#define __WT_TRUTHS(first, second) __WT_WRAP(_NativePair{_Native(first ? 1 : 0), _Native(second ? 1 : 0)})
#define __WT_PAIR_COMPARISON(name) \
  __WT_BOTH _Pair name##2(_Pair a, _Pair b) { return __WT_TRUTHS(name(a.x, b.x), name(a.y, b.y)); }
__WT_PAIR_COMPARISON(__heq) __WT_PAIR_COMPARISON(__hne) __WT_PAIR_COMPARISON(__hlt)
__WT_PAIR_COMPARISON(__hle) __WT_PAIR_COMPARISON(__hge)

namespace __wavetank {
// For a minimum or maximum: a NaN loses to a number, and two give the canonical NaN.
__WT_BOTH _Scalar unless_nan(_Scalar a, _Scalar b, _Scalar chosen) {
  if (__hisnan(a)) return __hisnan(b) ? __WT_NAME(__ushort_as_, )(0x7fff) : b;
  return __hisnan(b) ? a : chosen;
}
}  // namespace __wavetank
__WT_BOTH _Scalar __hmax(_Scalar a, _Scalar b) { return __wavetank::unless_nan(a, b, __hgt(a, b) ? a : b); }

// HIP has these for half alone, and CUDA for both.
#define __WT_KEEPING_NAN(name) \
  __WT_BOTH _Scalar name##_nan(_Scalar a, _Scalar b) { return __hisnan(a) ? a : __hisnan(b) ? b : name(a, b); }
#define __WT_SATURATING(name)                                                                       \
  __WT_DEVICE _Scalar name##_sat(_Scalar a, _Scalar b) { return __wavetank::saturate(name(a, b)); } \
  __WT_DEVICE _Pair name##2_sat(_Pair a, _Pair b) { return __wavetank::saturate(name##2(a, b)); }
#define __WT_SATURATING_FMA                                                                                         \
  __WT_DEVICE _Scalar __hfma_sat(_Scalar a, _Scalar b, _Scalar c) { return __wavetank::saturate(__hfma(a, b, c)); } \
  __WT_DEVICE _Pair __hfma2_sat(_Pair a, _Pair b, _Pair c) { return __wavetank::saturate(__hfma2(a, b, c)); }

#define __WT_NARROW_MATH(name, result)                                                \
  __WT_DEVICE _Scalar h##name(_Scalar __given) {                                      \
    __WT_UNFUSED                                                                      \
    _Native a = __WT_N(__given);                                                      \
    return __WT_WRAP(_Native(result));                                                \
  }                                                                                   \
  __WT_DEVICE _Pair h2##name(_Pair a) { return {h##name(a.x), h##name(a.y)}; }

__WT_SHUFFLES(_Scalar)

__WT_DEVICE _Pair unsafeAtomicAdd(_Pair* address, _Pair value) {
#if __has_builtin(__builtin_amdgcn_flat_atomic_fadd_v2f16)
  return __wavetank::packed_atomic_add(address, value);
#else
  unsigned* word = reinterpret_cast<unsigned*>(address);
  unsigned seen = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), expected;
  do {
    expected = seen;
    seen = atomicCAS(word, expected, __builtin_bit_cast(unsigned, __hadd2(__builtin_bit_cast(_Pair, expected), value)));
  } while (seen != expected);
  return __builtin_bit_cast(_Pair, seen);
#endif
}
// As in HIP, this also adds 0 to the other half of the word.
__WT_DEVICE _Scalar unsafeAtomicAdd(_Scalar* address, _Scalar value) {
  bool is_high = reinterpret_cast<uintptr_t>(address) & 2;
  _Pair added(is_high ? _Scalar() : value, is_high ? value : _Scalar());
  _Pair before = unsafeAtomicAdd(reinterpret_cast<_Pair*>(address - is_high), added);
  return is_high ? before.y : before.x;
}
