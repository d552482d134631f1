"""Conversions between number formats."""

import functools
from collections.abc import Callable

from wavetank.native import ops
from wavetank.native.types import Type, f16, f32, f64, i8, i16, i32, u8, u16, u32
from wavetank.native.values import Value, select
from wavetank.semantics import bits, floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.floats import roomy
from wavetank.semantics.vector import results
from wavetank.semantics.vector.valu import Trait, valu


def _to_integer(type: Type, x: Value) -> Value:
    return roomy(x).to(type)


def _to_float(type: Type, x: Value) -> Value:
    return x.to(f32 if type == f16 else type)


for integer, real in ((i32, f32), (u32, f32), (i32, f64), (u32, f64), (i16, f16), (u16, f16)):
    valu(f"v_cvt_{integer}_{real}", f"{integer} <- {real}", functools.partial(_to_integer, integer))
    valu(f"v_cvt_{real}_{integer}", f"{real} <- {integer}", functools.partial(_to_float, real))
for target, source in ((f16, f32), (f32, f16), (f32, f64), (f64, f32)):
    valu(f"v_cvt_{target}_{source}", f"{target} <- {source}", lambda x: x)


def _floor_of(value: Value, source: Value) -> Value:
    """Unlike the other conversions, these saturate a NaN by its sign, as CLRX measured."""
    return select(
        floats.is_nan(source), source.signed >> 31 ^ 0x7FFFFFFF, floats.rounded("floor", value).to(i32)
    )


valu("v_cvt_{flr,floor}_i32_f32", "i32 <- f32", lambda x: _floor_of(x, x))
valu("v_cvt_{rpi,nearest}_i32_f32", "i32 <- f32", lambda x: _floor_of(x.to(f64) + 0.5, x))
valu("v_cvt_off_f32_i4", "f32 <- i32", lambda x: bits.low_bits(x, 4).to(f32) / 16)


def _byte_to_float(byte: int, x: Value) -> Value:
    return (x >> 8 * byte & 0xFF).signed.to(f32)


for byte in range(4):
    valu(f"v_cvt_f32_ubyte{byte}", "f32 <- u32", functools.partial(_byte_to_float, byte))


def normalised(x: Value, highest: Value | int, signed: bool) -> Value:
    """[-1, 1] or [0, 1] spread over the integers up to `highest`, to nearest. NaN gives 0."""
    wide = roomy(x).to(f64)
    bounded = ops.minimum(1.0, ops.maximum(-1.0 if signed else 0.0, wide))
    scale = highest.to(f64) if isinstance(highest, Value) else highest
    return floats.rounded("roundeven", bounded * scale).to(i32)


def _to_norm(type: Type, x: Value) -> Value:
    return normalised(x, type.range[1], type.kind == "i").to(type)


def _saturated(type: Type, x: Value) -> Value:
    return x.to(type) if x.type.is_float else ops.clip(x, *type.range).to(type)


def _pack(names: str, source: Type, convert: Callable[[Value], Value]) -> None:
    valu(names, f"u32 <- {source} {source}", lambda a, b: floats.pair(convert(a), convert(b)))


for t in (i16, u16):
    valu(f"v_cvt_norm_{t}_f16", f"{t} <- f16", functools.partial(_to_norm, t))
    for source in (f16, f32):
        _pack(f"v_cvt_{{pknorm,pk_norm}}_{t}_{source}", source, functools.partial(_to_norm, t))
    for source in (f32, Type(t.kind, 32)):
        _pack(f"v_cvt_pk_{t}_{source}", source, functools.partial(_saturated, t))
_pack("v_pack_b32_f16", f16, lambda x: x)


def _pack_to_zero(c: Context, a: Value, b: Value) -> Value:
    halves = [floats.truncate_to_half(x) for x in (a, b)]
    return floats.pair(
        *(results.modified(c, half, mode.flushes_outputs(c.form.mode, f16)) for half in halves)
    )


valu("v_cvt_{pkrtz,pk_rtz}_f16_f32", "u32 <- f32 f32", _pack_to_zero, Trait.CONTEXT)


def _saturate_bytes(x: Value) -> Value:
    low, high = (_saturated(u8, half.signed).to(u16) for half in floats.halves(x))
    return low | high << 8


def _insert_byte(c: Context, x: Value, position: Value, old: Value) -> Value:
    shift, how = 8 * (position & 3), ("roundeven", "ceil", "floor", "trunc")[mode.rounding(c.form.mode, f32)]
    return old & ~(0xFF << shift) | floats.rounded(how, x).to(u8).to(u32) << shift


def _accumulate_byte(c: Context, x: Value, position: Value) -> Value:
    return _insert_byte(c, x, position, c.dword("dst"))


def _shift_to_bytes(type: Type, a: Value, b: Value, count: Value) -> Value:
    low, high = (_saturated(type, each >> count).unsigned.to(u16) for each in (a, b))
    return low | high << 8


for t in (i8, u8):
    valu(f"v_ashr_pk_{t}_i32", "u16 <- i32 i32 u32", functools.partial(_shift_to_bytes, t), Trait.KEEPS_HIGH)
valu("v_sat_pk_u8_i16", "u16 <- u32", _saturate_bytes)
valu("v_cvt_pk_u8_f32", "u32 <- f32 u32 u32", _insert_byte, Trait.CONTEXT)
valu("v_cvt_pkaccum_u8_f32", "u32 <- f32 u32", _accumulate_byte, Trait.CONTEXT)
