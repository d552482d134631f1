"""Dot products of the small numbers packed in a dword."""

import functools

from wavetank.native import ops
from wavetank.native.types import Type, f16, f32, f64, i32, i64, u16, u32
from wavetank.native.values import Value
from wavetank.semantics import bits, floats, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define
from wavetank.semantics.vector import dpp, results, sources
from wavetank.semantics.vector.valu import Trait, refuse_reserved_dpp, valu


def unpack(dword: Value, width: int, signed: bool) -> list[Value]:
    """The integers in a dword, lowest first."""
    typed = dword.view(i32 if signed else u32)
    return [bits.low_bits(typed >> offset, width).signed for offset in range(0, 32, width)]


def _halves(c: Context, role: str, selectable: bool) -> list[Value]:
    """Only the VOP3P forms can choose and negate each half."""
    if selectable:
        return [sources.fetch_half(c, role, u16, high) for high in (False, True)]
    return list(floats.halves(sources.raw(c, role)))


def _integers(c: Context, role: str, width: int, kind: str, selectable: bool) -> list[Value]:
    signed = c.operands[role].neg if kind == "iu" else kind == "i"
    if width == 16:
        return [(half.signed if signed else half).to(i64) for half in _halves(c, role, selectable)]
    return unpack(sources.raw(c, role), width, signed)


def _integer_dot(width: int, kind: str, selectable: bool, c: Context) -> None:
    type = Type(kind[0], 32)
    a, b = (_integers(c, role, width, kind, selectable) for role in ("src0", "src1"))
    products = functools.reduce(Value.__add__, map(Value.__mul__, a, b))
    total = products.to(i64) + c.dword("src2").view(type).to(i64)
    c.write([results.finish(c, total, type, False)], dpp.written_lanes(c))


for count in (2, 4, 8):
    width = 32 // count
    for kind in ("i", "u", "iu"):
        emit = functools.partial(_integer_dot, width, kind, True)
        define(f"v_dot{count}_{kind[0]}32_{kind}{width}", emit, refuse=refuse_reserved_dpp)
    emit = functools.partial(_integer_dot, width, "i", False)
    define(f"v_dot{count}c_i32_i{width}", emit, refuse=refuse_reserved_dpp)


def _as_float(half: Value, is_bfloat: bool) -> Value:
    return floats.flush(floats.from_bfloat(half)) if is_bfloat else half.view(f16).to(f32)


def _sum_of_products(a: list[Value], b: list[Value], addend: Value, is_bfloat: bool) -> Value:
    """In f64, so that the caller's rounding is the only one that counts."""
    x, y = ([_as_float(half, is_bfloat).to(f64) for half in source] for source in (a, b))
    return ops.fma(x[0], y[0], x[1] * y[1]) + addend.to(f64)


def _float_dot(is_bfloat: bool, selectable: bool, c: Context) -> Value:
    a, b = (_halves(c, role, selectable) for role in ("src0", "src1"))
    addend = sources.flushed(c, sources.fetch(c, "src2", f32))
    if targets.has(c, "dot_flushes_denormals"):  # Without them among the inputs, none can result.
        a, b = ([floats.flush(half.view(f16)).unsigned for half in source] for source in (a, b))
        addend = floats.flush(addend)
    return _sum_of_products(a, b, addend, is_bfloat)


def _half_dot(c: Context, a: Value, b: Value, addend: Value) -> Value:
    return _sum_of_products(list(floats.halves(a)), list(floats.halves(b)), addend.to(f32), False)


def _bfloat_dot(a: Value, b: Value, addend: Value) -> Value:
    total = _sum_of_products(list(floats.halves(a)), list(floats.halves(b)), _as_float(addend, True), True)
    return floats.to_bfloat(floats.flush(total.to(f32)))


_TO_F32 = Trait.CONTEXT | Trait.NEAREST | Trait.USES_TARGET
valu("v_dot2_f32_f16", "f32 <-", functools.partial(_float_dot, False, True), _TO_F32)
valu("v_dot2_f32_bf16", "f32 <-", functools.partial(_float_dot, True, True), _TO_F32)
valu("v_dot2{c,acc}_f32_f16", "f32 <-", functools.partial(_float_dot, False, False), _TO_F32)
valu("v_dot2acc_f32_bf16", "f32 <-", functools.partial(_float_dot, True, False), _TO_F32)
valu("v_dot2_f16_f16", "f16 <- u32 u32 f16", _half_dot, _TO_F32 | Trait.RAW_INPUTS)
valu("v_dot2_bf16_bf16", "u16 <- u32 u32 u16", _bfloat_dot)
