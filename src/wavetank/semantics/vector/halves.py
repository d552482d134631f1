"""CDNA 4's conversions between f32 and the 16-bit floats."""

import functools

from wavetank.native.types import f16
from wavetank.native.values import Value, select
from wavetank.semantics import floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.vector import minifloats, results
from wavetank.semantics.vector.valu import Trait, valu


def _pack_halves(c: Context, a: Value, b: Value) -> Value:
    flush = mode.flushes_outputs(c.form.mode, f16)
    return floats.pair(*(results.finish(c, x, f16, flush) for x in (a, b)))


def _pack_bfloats(c: Context, a: Value, b: Value) -> Value:
    """A bf16 is flushed, scaled and clamped as the f32 of the same value is."""
    flush = mode.flushes_outputs(c.form.mode, a.type)
    rounded = (results.modified(c, floats.from_bfloat(floats.to_bfloat(x)), flush) for x in (a, b))
    return floats.pair(*(floats.halves(x.unsigned)[1] for x in rounded))


def _stochastic(format: minifloats.Format, c: Context, x: Value, noise: Value) -> Value:
    code = format.stochastic(x, noise, False)
    if format is minifloats.F16 and c.form.mode & mode.FP16_OVERFLOW:
        code = select(floats.is_finite(x), format.stochastic(x, noise, True), code)
    return results.insert(c.dword("dst"), code, 16 * c.operands["dst"].op_sel, 16)


valu("v_cvt_f32_bf16", "f32 <- u16", floats.from_bfloat, Trait.NEAREST)
valu("v_cvt_pk_f16_f32", "u32 <- f32 f32", _pack_halves, Trait.CONTEXT)
valu("v_cvt_pk_bf16_f32", "u32 <- f32 f32", _pack_bfloats, Trait.CONTEXT)
valu("v_cvt_sr_f16_f32", "u32 <- f32 u32", functools.partial(_stochastic, minifloats.F16), Trait.CONTEXT)
valu("v_cvt_sr_bf16_f32", "u32 <- f32 u32", functools.partial(_stochastic, minifloats.BF16), Trait.CONTEXT)
