"""Conversions to and from fp8 and bf8, without a scale."""

import functools

from wavetank.native.types import u32
from wavetank.native.values import Value
from wavetank.semantics import mode
from wavetank.semantics.context import Context, join
from wavetank.semantics.vector import minifloats, results
from wavetank.semantics.vector.valu import Trait, valu


def _saturates(c: Context) -> bool:
    return bool(c.form.mode & mode.FP16_OVERFLOW)


def _decode(name: str, c: Context, dword: Value) -> Value:
    return minifloats.named(c, name).decode(dword >> 8 * c.modifier("byte_sel"))


def _decode_pair(name: str, c: Context, word: Value) -> Value:
    low, high = (minifloats.named(c, name).decode(word.to(u32) >> shift) for shift in (0, 8))
    return join(low.unsigned, high.unsigned)


def _encode_pair(name: str, c: Context, a: Value, b: Value) -> Value:
    low, high = (minifloats.named(c, name).nearest(x, _saturates(c)) for x in (a, b))
    return results.insert(c.dword("dst"), low | high << 8, 16 * c.operands["dst"].op_sel, 16)


def _encode_stochastic(name: str, c: Context, x: Value, noise: Value) -> Value:
    byte = minifloats.named(c, name).dithered(x, noise, _saturates(c))
    position = c.modifier("byte_sel") or 2 * c.operands["dst"].op_sel + c.modifier("op_sel2")
    return results.insert(c.dword("dst"), byte, 8 * position, 8)


_TRAITS = Trait.CONTEXT | Trait.USES_TARGET | Trait.NEAREST
for name in ("fp8", "bf8"):
    valu(f"v_cvt_f32_{name}", "f32 <- u32", functools.partial(_decode, name), _TRAITS)
    valu(f"v_cvt_pk_f32_{name}", "u64 <- u16", functools.partial(_decode_pair, name), _TRAITS)
    valu(f"v_cvt_pk_{name}_f32", "u32 <- f32 f32", functools.partial(_encode_pair, name), _TRAITS)
    valu(f"v_cvt_sr_{name}_f32", "u32 <- f32 u32", functools.partial(_encode_stochastic, name), _TRAITS)
