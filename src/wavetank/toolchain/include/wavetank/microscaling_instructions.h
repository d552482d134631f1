// The conversions of microscaling.h, as gfx950's instructions. Those of fp6 take 32 values, and the others one or two.
#pragma once

#define __WT_SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
#define __WT_SPLIT_PAIR(pair) pair[0], pair[1]
#define __WT_WHOLE_PAIR(pair) pair
#define __WT_SPLIT_32(name, values) __WT_SCALED(2xpk16_##name)(values.lo, values.hi, scale)
#define __WT_WHOLE_32(name, values) __WT_SCALED(pk32_##name)(values, scale)

#define __WT_MX_INSTRUCTIONS(_Tp, type, PAIR, ALL_32)                                                                 \
  __WT_BOTH unsigned narrow_pair(vector_of<_Tp, 2> pair, format to, float scale, rounding how) {                      \
    if (to.bits() == 4)                                                                                               \
      return how.is_stochastic ? __WT_SCALED(sr_pk_fp4_##type)(0, pair, how.seed, scale, 0)                           \
                               : __WT_SCALED(pk_fp4_##type)(0, PAIR(pair), scale, 0);                                 \
    if (!how.is_stochastic)                                                                                           \
      return __builtin_bit_cast(unsigned, to.is_e5m2() ? __WT_SCALED(pk_bf8_##type)({}, PAIR(pair), scale, false)     \
                                                       : __WT_SCALED(pk_fp8_##type)({}, PAIR(pair), scale, false));   \
    unsigned both = 0;                                                                                                \
    for (int i = 0; i < 2; ++i)                                                                                       \
      both |= uint8_t(to.is_e5m2() ? __WT_SCALED(sr_bf8_##type)(0, pair[i], how.seed, scale, 0)                       \
                                   : __WT_SCALED(sr_fp8_##type)(0, pair[i], how.seed, scale, 0)) << 8 * i;            \
    return both;                                                                                                      \
  }                                                                                                                   \
  __WT_BOTH __amd_fp6x32_storage_t narrow_32(vector_of<_Tp, 32> values, format to, float scale, rounding how) {       \
    if (!how.is_stochastic) return to.mantissa_bits == 3 ? ALL_32(fp6_##type, values) : ALL_32(bf6_##type, values);   \
    return to.mantissa_bits == 3 ? __WT_SCALED(sr_pk32_fp6_##type)(values, how.seed, scale)                           \
                                 : __WT_SCALED(sr_pk32_bf6_##type)(values, how.seed, scale);                          \
  }                                                                                                                   \
  __WT_BOTH vector_of<_Tp, 2> widen_pair(_Tp, unsigned pair, format from, float scale) {                              \
    if (from.bits() == 4) return __WT_SCALED(pk_##type##_fp4)(pair, scale, 0);                                        \
    return from.is_e5m2() ? __WT_SCALED(pk_##type##_bf8)(pair, scale, false)                                          \
                          : __WT_SCALED(pk_##type##_fp8)(pair, scale, false);                                         \
  }                                                                                                                   \
  __WT_BOTH vector_of<_Tp, 32> widen_32(_Tp, __amd_fp6x32_storage_t given, format from, float scale) {                \
    return from.mantissa_bits == 3 ? __WT_SCALED(pk32_##type##_fp6)(given, scale)                                     \
                                   : __WT_SCALED(pk32_##type##_bf6)(given, scale);                                    \
  }

namespace __wavetank {
namespace mx {
__WT_MX_INSTRUCTIONS(float, f32, __WT_SPLIT_PAIR, __WT_SPLIT_32)
__WT_MX_INSTRUCTIONS(_Float16, f16, __WT_WHOLE_PAIR, __WT_WHOLE_32)
__WT_MX_INSTRUCTIONS(__bf16, bf16, __WT_WHOLE_PAIR, __WT_WHOLE_32)

template <class _Tp, int N>
__WT_BOTH codes narrow_in_hardware(vector_of<_Tp, N> values, format to, int scale, rounding how) {
  codes found = {};
  vector_of<_Tp, 32> padded = {};
  for (int i = 0; i < N; ++i) padded[i] = values[i];
  if (to.bits() == 6) {
    __amd_fp6x32_storage_t words = narrow_32(padded, to, scale_as_float(scale), how);
    for (int i = 0; i < 6; ++i) found.words[i] = words[i];
    return found;
  }
  for (int i = 0; i < N; i += 2) {
    vector_of<_Tp, 2> pair = {padded[i], padded[i + 1]};
    // For the lowest byte of a register, LLVM 22 does not set up the bytes that an instruction keeps.
    found.put(i / 2, 2 * to.bits(), narrow_pair(pair, to, scale_as_float(scale), how) & ((1 << 2 * to.bits()) - 1));
  }
  return found;
}

template <class _Tp, int N>
__WT_BOTH vector_of<_Tp, N> widen_in_hardware(codes given, format from, int scale) {
  vector_of<_Tp, 32> padded = {};
  if (from.bits() == 6) {
    padded = widen_32(_Tp(), __builtin_bit_cast(__amd_fp6x32_storage_t, given), from, scale_as_float(scale));
  } else {
    for (int i = 0; i < N; i += 2) {
      vector_of<_Tp, 2> pair = widen_pair(_Tp(), given.get(i / 2, 2 * from.bits()), from, scale_as_float(scale));
      padded[i] = pair[0], padded[i + 1] = pair[1];
    }
  }
  vector_of<_Tp, N> values;
  for (int i = 0; i < N; ++i) values[i] = padded[i];
  return values;
}
}  // namespace mx
}  // namespace __wavetank
