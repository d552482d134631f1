// AMD's functions and classes for packed fp8, fp6 and fp4, with scales and stochastic rounding.
#pragma once
#include <wavetank/microscaling.h>

#ifdef __gfx950__
#define HIP_ENABLE_GFX950_OCP_BUILTINS 1
#define HIP_ENABLE_HOST_OCP_CONVERSIONS 0
#else
#define HIP_ENABLE_GFX950_OCP_BUILTINS 0
#define HIP_ENABLE_HOST_OCP_CONVERSIONS 1
#endif

enum __amd_fp8_interpretation_t { __AMD_OCP_E4M3, __AMD_OCP_E5M2 };
enum __amd_fp6_interpretation_t { __AMD_OCP_E2M3, __AMD_OCP_E3M2 };
enum __amd_fp4_interpretation_t { __AMD_OCP_E2M1 };

#define __WT_OF(name) __amd_##name##_storage_t

namespace __wavetank {
namespace mx {
__WT_BOTH format named(__amd_fp8_interpretation_t kind) { return fp8(kind == __AMD_OCP_E4M3); }
__WT_BOTH format named(__amd_fp6_interpretation_t kind) { return fp6(kind == __AMD_OCP_E2M3); }
__WT_BOTH format named(__amd_fp4_interpretation_t) { return e2m1(); }

// In a few places, HIP's software takes a seed and rounds to nearest.
__WT_BOTH rounding seeded_in_hardware(unsigned seed) { return HIP_ENABLE_GFX950_OCP_BUILTINS ? seeded(seed) : nearest(); }
}  // namespace mx
}  // namespace __wavetank

// Packing.
__WT_BOTH __WT_OF(fp8x2) __amd_create_fp8x2(__WT_OF(fp8) x, __WT_OF(fp8) y) { return x | y << 8; }
__WT_BOTH __WT_OF(fp4x2) __amd_create_fp4x2(uint8_t x, uint8_t y) { return x | y << 4; }
__WT_BOTH __WT_OF(fp4x8) __amd_create_fp4x8(__WT_OF(fp4x2) x, __WT_OF(fp4x2) y, __WT_OF(fp4x2) z, __WT_OF(fp4x2) w) {
  return x | y << 8 | z << 16 | unsigned(w) << 24;
}
__WT_BOTH __WT_OF(fp8x8) __amd_create_fp8x8(__WT_OF(fp8x2) x, __WT_OF(fp8x2) y, __WT_OF(fp8x2) z, __WT_OF(fp8x2) w) {
  return __builtin_bit_cast(__WT_OF(fp8x8), __wavetank::vector_of<uint16_t, 4>{x, y, z, w});
}
__WT_BOTH __WT_OF(fp8) __amd_extract_fp8(__WT_OF(fp8x2) x, size_t index) { return index ? x >> 8 : x; }
__WT_BOTH uint8_t __amd_extract_fp4(__WT_OF(fp4x2) x, size_t index) { return index ? x >> 4 : x & 15; }
__WT_BOTH __WT_OF(fp8x2) __amd_extract_fp8x2(__WT_OF(fp8x8) x, size_t index) { return __builtin_bit_cast(uint64_t, x) >> 16 * index; }
__WT_BOTH __WT_OF(fp4x2) __amd_extract_fp4x2(__WT_OF(fp4x8) x, size_t index) { return x >> 8 * index; }
__WT_BOTH float __amd_scale_to_float(__amd_scale_t scale) { return __wavetank::mx::scale_as_float(scale); }

// With a scale. `fp` is the narrow format, and `count` how many values there are.
#define __WT_KIND(fp) __amd_##fp##_interpretation_t kind
#define __WT_WIDENS(name, _Tp, fp, count)                                                       \
  __WT_BOTH __WT_OF(name##x##count) __amd_cvt_##fp##x##count##_to_##name##x##count##_scale(     \
      __WT_OF(fp##x##count) codes, __WT_KIND(fp), __amd_scale_t scale) {                        \
    return __wavetank::mx::widen<_Tp, count>(codes, __wavetank::mx::named(kind), scale);        \
  }
#define __WT_NARROWS(name, fp, count)                                                           \
  __WT_BOTH __WT_OF(fp##x##count) __amd_cvt_##name##x##count##_to_##fp##x##count##_scale(       \
      __WT_OF(name##x##count) values, __WT_KIND(fp), __amd_scale_t scale) {                     \
    return __wavetank::mx::narrow<__WT_OF(fp##x##count)>(values, __wavetank::mx::named(kind), scale); \
  }
#define __WT_NARROWS_BY(how, name, fp, count)                                                   \
  __WT_BOTH __WT_OF(fp##x##count) __amd_cvt_##name##x##count##_to_##fp##x##count##_sr_scale(    \
      __WT_OF(name##x##count) values, __WT_KIND(fp), unsigned seed, __amd_scale_t scale) {      \
    using namespace __wavetank::mx;                                                             \
    return narrow<__WT_OF(fp##x##count)>(values, named(kind), scale, how(seed));                \
  }
#define __WT_BOTH_WAYS(name, _Tp, fp, count) __WT_WIDENS(name, _Tp, fp, count) __WT_NARROWS(name, fp, count)
#define __WT_SCALED_CONVERSIONS(name, _Tp, of_eight_fp4)                                                            \
  __WT_BOTH_WAYS(name, _Tp, fp4, 2) __WT_BOTH_WAYS(name, _Tp, fp4, 8) __WT_BOTH_WAYS(name, _Tp, fp6, 32)            \
  __WT_BOTH_WAYS(name, _Tp, fp8, 8) __WT_NARROWS_BY(seeded, name, fp8, 8) __WT_NARROWS_BY(seeded, name, fp6, 32)    \
  __WT_NARROWS_BY(seeded, name, fp4, 2) __WT_NARROWS_BY(of_eight_fp4, name, fp4, 8)                                 \
  __WT_BOTH _Tp __amd_cvt_fp8_to_##name##_scale(__WT_OF(fp8) code, __WT_KIND(fp8), __amd_scale_t scale) {           \
    return __wavetank::mx::widen<_Tp, 1>(code, __wavetank::mx::named(kind), scale)[0];                              \
  }                                                                                                                 \
  __WT_BOTH __WT_OF(fp8) __amd_cvt_##name##_to_fp8_sr_scale(_Tp value, __WT_KIND(fp8), unsigned seed, __amd_scale_t scale) { \
    using namespace __wavetank::mx;                                                                                 \
    return narrow<uint8_t>(alone(value), named(kind), scale, seeded(seed));                                         \
  }
__WT_SCALED_CONVERSIONS(float, float, seeded_in_hardware)
__WT_SCALED_CONVERSIONS(fp16, _Float16, seeded)
__WT_SCALED_CONVERSIONS(bf16, __bf16, seeded)
__WT_BOTH_WAYS(fp16, _Float16, fp8, 2)
__WT_BOTH_WAYS(bf16, __bf16, fp8, 2)

#if HIP_ENABLE_GFX950_OCP_BUILTINS
__WT_BOTH_WAYS(float, float, fp8, 2)
#else
// HIP's software swaps the two, and does not mask the second.
__WT_BOTH __WT_OF(floatx2) __amd_cvt_fp8x2_to_floatx2_scale(__WT_OF(fp8x2) codes, __WT_KIND(fp8), __amd_scale_t scale) {
  using namespace __wavetank::mx;
  return {decode<float>(codes >> 8, named(kind), scale), decode<float>(codes, named(kind), scale)};
}
__WT_BOTH __WT_OF(fp8x2) __amd_cvt_floatx2_to_fp8x2_scale(__WT_OF(floatx2) pair, __WT_KIND(fp8), __amd_scale_t scale) {
  return __wavetank::mx::narrow<uint16_t>(__WT_OF(floatx2)(pair.yx), __wavetank::mx::named(kind), scale);
}
#endif

__WT_BOTH __WT_OF(fp6x32) __amd_cvt_floatx16_floatx16_to_fp6x32_scale(__WT_OF(floatx16) first, __WT_OF(floatx16) second,
                                                                      __WT_KIND(fp6), __amd_scale_t scale) {
  return __wavetank::mx::narrow_halves(first, second, __wavetank::mx::named(kind), scale);
}

// With no scale. Between fp8 and float, the instructions are others.
#if HIP_ENABLE_GFX950_OCP_BUILTINS
#define __WT_UNSCALED(e4m3, e5m2, arguments, ...) \
  kind == __AMD_OCP_E4M3 ? __builtin_amdgcn_cvt_##e4m3 arguments : __builtin_amdgcn_cvt_##e5m2 arguments
#define __WT_SEEDED(type, _Tp) __builtin_amdgcn_cvt_sr_##type##_f32(__wavetank::vector_of<_Tp, 2>{}, value, seed, false)[0]
#else
#define __WT_UNSCALED(e4m3, e5m2, arguments, ...) __VA_ARGS__
#define __WT_SEEDED(type, _Tp) ((void)value, (void)seed, __builtin_trap(), _Tp())
#endif
__WT_BOTH __WT_OF(floatx2) __amd_cvt_fp8x2_to_floatx2(__WT_OF(fp8x2) codes, __WT_KIND(fp8)) {
  return __WT_UNSCALED(pk_f32_fp8, pk_f32_bf8, (codes, false), __wavetank::mx::widen<float, 2>(codes, __wavetank::mx::named(kind)));
}
__WT_BOTH float __amd_cvt_fp8_to_float(__WT_OF(fp8) code, __WT_KIND(fp8)) { return __amd_cvt_fp8x2_to_floatx2(code, kind)[0]; }
__WT_BOTH __WT_OF(fp8x2) __amd_cvt_floatx2_to_fp8x2(__WT_OF(floatx2) pair, __WT_KIND(fp8)) {
  return __WT_UNSCALED(pk_fp8_f32, pk_bf8_f32, (pair[0], pair[1], 0, false), __wavetank::mx::narrow<uint16_t>(pair, __wavetank::mx::named(kind)));
}
__WT_BOTH __WT_OF(fp8) __amd_cvt_float_to_fp8_sr(float value, __WT_KIND(fp8), unsigned seed) {
  return __WT_UNSCALED(sr_fp8_f32, sr_bf8_f32, (value, seed, 0, 0), __amd_cvt_float_to_fp8_sr_scale(value, kind, seed, 0));
}
__WT_BOTH _Float16 __amd_cvt_fp8_to_fp16(__WT_OF(fp8) code, __WT_KIND(fp8)) { return __amd_cvt_fp8_to_fp16_scale(code, kind, 0); }
__WT_BOTH __WT_OF(fp16x2) __amd_cvt_fp8x2_to_fp16x2(__WT_OF(fp8x2) codes, __WT_KIND(fp8)) {
  return __amd_cvt_fp8x2_to_fp16x2_scale(codes, kind, 0);
}
__WT_BOTH __WT_OF(fp8x2) __amd_cvt_fp16x2_to_fp8x2(__WT_OF(fp16x2) pair, __WT_KIND(fp8)) {
  return __amd_cvt_fp16x2_to_fp8x2_scale(pair, kind, 0);
}
__WT_BOTH __WT_OF(fp8) __amd_cvt_fp16_to_fp8_sr(_Float16 value, __WT_KIND(fp8), short seed) {
  return __amd_cvt_fp16_to_fp8_sr_scale(value, kind, seed, 0);
}
// These three trap where there is no instruction.
__WT_BOTH _Float16 __amd_cvt_float_to_fp16_sr(float value, unsigned seed) { return __WT_SEEDED(f16, _Float16); }
__WT_BOTH __bf16 __amd_cvt_float_to_bf16_sr(float value, unsigned seed) { return __WT_SEEDED(bf16, __bf16); }
__WT_BOTH __WT_OF(fp16x2) __amd_cvt_float_float_to_fp16x2_sr(float first, float second, unsigned seed) {
  return {__amd_cvt_float_to_fp16_sr(first, seed), __amd_cvt_float_to_fp16_sr(second, seed)};
}

// To and from the types of the other headers.
__WT_BOTH float2 __amd_cvt_floatx2_to_float2(__WT_OF(floatx2) pair) { return {pair[0], pair[1]}; }
#define __WT_SAME_BITS(name, hip_name, _Hip)                                       \
  __WT_BOTH _Hip __amd_cvt_##name##_to_##hip_name(__WT_OF(name) value) {           \
    _Hip same;                                                                     \
    return __builtin_memcpy((void*)&same, &value, sizeof same), same;              \
  }                                                                                \
  __WT_BOTH __WT_OF(name) __amd_cvt_##hip_name##_to_##name(_Hip value) {           \
    __WT_OF(name) same;                                                            \
    return __builtin_memcpy(&same, (void*)&value, sizeof same), same;              \
  }
__WT_SAME_BITS(fp16, half, __half)
__WT_SAME_BITS(fp16x2, half2, __half2)
__WT_SAME_BITS(bf16, hipbf16, __hip_bfloat16)
__WT_SAME_BITS(bf16x2, hipbf162, __hip_bfloat162)

// The classes.
#define __WT_OCP_DATA(storage, fp, kind) \
  __WT_OF(storage) __x;                  \
  static constexpr __amd_##fp##_interpretation_t __default_interpret = kind;
#define __WT_OCP_FORMAT __wavetank::mx::named(__default_interpret)
#define __WT_OCP_GETS(name, _Tp, count)                                                           \
  __WT_BOTH __WT_OF(name##x##count) get_scaled_##name##x##count(__amd_scale_t scale) const {      \
    return __wavetank::mx::widen<_Tp, count>(__x, __WT_OCP_FORMAT, scale);                        \
  }
#define __WT_OCP_GETTERS(count) \
  __WT_OCP_GETS(float, float, count) __WT_OCP_GETS(fp16, _Float16, count) __WT_OCP_GETS(bf16, __bf16, count)
#define __WT_OCP_SCALES(type, values)                                 \
  __WT_BOTH type(__WT_OF(values) given, __amd_scale_t scale)          \
      : __x(__wavetank::mx::narrow<decltype(__x)>(given, __WT_OCP_FORMAT, scale)) {}
#define __WT_OCP_SEEDS(type, values, how)                                      \
  __WT_BOTH type(__WT_OF(values) given, unsigned seed, __amd_scale_t scale)    \
      : __x(__wavetank::mx::narrow<decltype(__x)>(given, __WT_OCP_FORMAT, scale, __wavetank::mx::how(seed))) {}
#define __WT_OCP_FROM_TWO(type) \
  __WT_BOTH type(float first, float second, __amd_scale_t scale) : type(__WT_OF(floatx2){first, second}, scale) {}

#define __WT_OCP_ONE_OF(type, name, _Tp, kind, read_as)                                            \
  __WT_BOTH explicit type(_Tp value, unsigned seed, __amd_scale_t scale)                           \
      : __x(__amd_cvt_##name##_to_fp8_sr_scale(value, kind, seed, scale)) {}                       \
  __WT_BOTH _Tp get_scaled_##name(__amd_scale_t scale) const { return __amd_cvt_fp8_to_##name##_scale(__x, read_as, scale); }
// On gfx950, HIP reads either class as E4M3 when it makes a bfloat16.
#define __WT_OCP_FP8(type, kind)                                                                                \
  struct type {                                                                                                 \
    __WT_OCP_DATA(fp8, fp8, kind)                                                                               \
    __WT_BOTH type() = default;                                                                                 \
    __WT_BOTH explicit type(float value) : __x(__amd_cvt_floatx2_to_fp8x2(value, kind)) {}                      \
    __WT_BOTH explicit type(float value, unsigned seed) : __x(__amd_cvt_float_to_fp8_sr(value, kind, seed)) {}  \
    __WT_OCP_ONE_OF(type, float, float, kind, kind) __WT_OCP_ONE_OF(type, fp16, _Float16, kind, kind)           \
    __WT_OCP_ONE_OF(type, bf16, __bf16, kind, HIP_ENABLE_GFX950_OCP_BUILTINS ? __AMD_OCP_E4M3 : kind)           \
    __WT_BOTH operator float() const { return __amd_cvt_fp8_to_float(__x, kind); }                              \
  };
__WT_OCP_FP8(__hipext_ocp_fp8_e4m3, __AMD_OCP_E4M3)
__WT_OCP_FP8(__hipext_ocp_fp8_e5m2, __AMD_OCP_E5M2)

#define __WT_OCP_FP8X2(type, kind, maybe_explicit)                                                          \
  struct type {                                                                                             \
    __WT_OCP_DATA(fp8x2, fp8, kind)                                                                         \
    __WT_BOTH type() = default;                                                                             \
    maybe_explicit __WT_BOTH type(__WT_OF(floatx2) pair) : __x(__amd_cvt_floatx2_to_fp8x2(pair, kind)) {}   \
    maybe_explicit __WT_BOTH type(float first, float second) : type(__WT_OF(floatx2){first, second}) {}     \
    maybe_explicit __WT_OCP_FROM_TWO(type) maybe_explicit __WT_OCP_SCALES(type, floatx2)                    \
    __WT_OCP_SCALES(type, fp16x2) maybe_explicit __WT_OCP_SCALES(type, bf16x2)                              \
    __WT_OCP_GETTERS(2)                                                                                     \
    __WT_BOTH operator __WT_OF(floatx2)() const { return __amd_cvt_fp8x2_to_floatx2(__x, kind); }           \
  };
__WT_OCP_FP8X2(__hipext_ocp_fp8x2_e4m3, __AMD_OCP_E4M3, explicit)
__WT_OCP_FP8X2(__hipext_ocp_fp8x2_e5m2, __AMD_OCP_E5M2, )

#define __WT_OCP_FP6X32(type, kind)                                                                          \
  struct type {                                                                                              \
    __WT_OCP_DATA(fp6x32, fp6, kind)                                                                         \
    __WT_BOTH type(__WT_OF(floatx16) first, __WT_OF(floatx16) second, __amd_scale_t scale)                   \
        : __x(__amd_cvt_floatx16_floatx16_to_fp6x32_scale(first, second, kind, scale)) {}                    \
    __WT_OCP_SCALES(type, fp16x32) __WT_OCP_SCALES(type, bf16x32)                                            \
    __WT_OCP_SEEDS(type, fp16x32, seeded) __WT_OCP_SEEDS(type, bf16x32, seeded)                              \
    __WT_OCP_SEEDS(type, floatx32, seeded_in_hardware)                                                       \
    __WT_OCP_GETTERS(32)                                                                                     \
  };
__WT_OCP_FP6X32(__hipext_ocp_fp6x32_e2m3, __AMD_OCP_E2M3)
__WT_OCP_FP6X32(__hipext_ocp_fp6x32_e3m2, __AMD_OCP_E3M2)

#define __WT_OCP_FP4X2_OF(values) \
  __WT_OCP_SCALES(__hipext_ocp_fp4x2_e2m1, values) __WT_OCP_SEEDS(__hipext_ocp_fp4x2_e2m1, values, seeded)
struct __hipext_ocp_fp4x2_e2m1 {
  __WT_OCP_DATA(fp4x2, fp4, __AMD_OCP_E2M1)
  __WT_OCP_FROM_TWO(__hipext_ocp_fp4x2_e2m1)
  __WT_OCP_FP4X2_OF(floatx2) __WT_OCP_FP4X2_OF(fp16x2) __WT_OCP_FP4X2_OF(bf16x2)
  __WT_OCP_GETTERS(2)
};
