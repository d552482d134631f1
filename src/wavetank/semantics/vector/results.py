"""Takes a vector instruction's result through rounding, omod, clamp, op_sel and SDWA."""

from wavetank.isa.instruction import Select
from wavetank.native import ops
from wavetank.native.types import Type, i32, u32
from wavetank.native.values import Value, select
from wavetank.semantics import bits, floats, mode, targets
from wavetank.semantics.context import Context, dwords_of
from wavetank.semantics.vector.sources import selected_field

_OUTPUT_SCALES = {1: 2.0, 2: 4.0, 3: 0.5}
_SIGN_EXTEND, _PRESERVE = 1, 2  # SDWA's dst_unused.


def finish(c: Context, value: Value, type: Type, flush: bool) -> Value:
    """A result as `type`. It may come in a wider type, so that clamp can saturate it."""
    if type.is_float:
        result = modified(c, to_float(c, value, type), flush)
        c.float_result(result)
        return result
    if c.modifier("clamp") and value.type.bits > type.bits:
        value = ops.clip(value, *type.range)
    return value.to(type)


def modified(c: Context, result: Value, flush: bool) -> Value:
    """A rounded float after flushing, omod and clamp."""
    type = result.type.of(0)
    flush = flush or bool(c.form.mode & mode.OMOD_ALWAYS)
    if flush:
        result = floats.flush(result)
    if c.modifier("omod") and flush and not c.form.mode & mode.IEEE:
        scaled = floats.flush(to_float(c, floats.roomy(result) * _OUTPUT_SCALES[c.modifier("omod")], type))
        result = select(floats.magnitude(scaled) == 0, 0.0, scaled)
    if c.modifier("clamp"):
        clamped = ops.clip(floats.roomy(result), 0.0, 1.0).to(type)
        result = clamped if c.form.mode & mode.DX10_CLAMP else select(floats.is_nan(result), result, clamped)
    return result


def to_float(c: Context, value: Value, type: Type) -> Value:
    result = floats.narrow(value, type)
    if type.bits == 16 and value.type.bits > 16 and c.form.mode & mode.FP16_OVERFLOW:
        overflowed = floats.is_infinite(result) & floats.is_finite(value)
        return select(overflowed, floats.with_sign(floats.largest(result), result), result)
    return result


def insert(old: Value, value: Value, offset: int, width: int) -> Value:
    field = ((1 << width) - 1) << offset
    return old & ~field | value.unsigned.to(u32) << offset & field


def place(c: Context, value: Value, keeps_high: bool) -> list[Value]:
    """The destination's new dwords."""
    target = c.operands["dst"]
    if value.type.bits == 64:
        return dwords_of(value)
    if c.modifier("sdwa"):
        return [_place_sdwa(c, value.unsigned.to(u32), target.select)]
    if value.type.bits == 16 and c.is_vgpr("dst") and (target.op_sel or _keeps_high_half(c, keeps_high)):
        return [insert(c.dword("dst"), value, 16 * target.op_sel, 16)]
    return [value.unsigned.to(u32)]


def _keeps_high_half(c: Context, is_like_mad: bool) -> bool:
    return targets.has(c, "keeps_high_half") or (is_like_mad and targets.has(c, "mad_keeps_high_half"))


def _place_sdwa(c: Context, value: Value, where: Select) -> Value:
    offset, width = selected_field(where)
    if c.modifier("dst_unused") == _PRESERVE:
        return insert(c.dword("dst"), value, offset, width)
    return (
        bits.low_bits(value.view(i32 if c.modifier("dst_unused") == _SIGN_EXTEND else u32), width) << offset
    )
