"""Dot products of the small numbers packed in a dword."""

import functools
import itertools
from collections.abc import Callable

from wavetank.native import flow, ops
from wavetank.native.types import Type, f16, f32, f64, i32, i64, u16, u32
from wavetank.native.values import Value, select
from wavetank.semantics import bits, floats, mode, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define
from wavetank.semantics.vector import dpp, minifloats, results, sources, sums
from wavetank.semantics.vector.minifloats import Format
from wavetank.semantics.vector.sums import Factor, Summation
from wavetank.semantics.vector.valu import Trait, refuse_reserved_dpp, valu

_Codes = Callable[[Context, str], list[Value]]  # The factors in a source, after its modifiers.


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


def _chosen_halves(c: Context, role: str) -> list[Value]:
    return _halves(c, role, True)


def _signed_halves(c: Context, role: str) -> list[Value]:
    operand = c.operands[role]
    return [sources.signed_as(half, u16, operand.abs, operand.neg) for half in _halves(c, role, False)]


def _negated_halves(c: Context, role: str) -> list[Value]:
    """The CDNA4 manual has v_dot2c take its abs bits for neg_hi."""
    (low, high), operand = _halves(c, role, False), c.operands[role]
    return [sources.signed_as(low, u16, False, operand.neg), sources.signed_as(high, u16, False, operand.abs)]


def _bytes(c: Context, role: str) -> list[Value]:
    return unpack(sources.raw(c, role), 8, False)


def _modelled(c: Context, rule: Summation, a: list[Factor], b: list[Factor], addend: Value) -> Value:
    """Only the lanes of EXEC can force the slower way."""
    is_ordinary = sums.are_ordinary_addends([addend])
    for factor in (*a, *b):
        is_ordinary &= sums.is_ordinary_factor(factor, True)
    wide = [[factor._replace(value=factor.value.to(f64)) for factor in side] for side in (a, b)]
    (total,) = flow.choose(
        flow.usually(c.ballot(~is_ordinary) & c.exec == 0),
        lambda: [rule.add(a, b, addend)],
        lambda: [rule.add(wide[0], wide[1], addend)],
    )
    return total


def _addend(c: Context, result: str, takes_abs: bool) -> Value:
    """As an f32. Where `takes_abs`, a packed instruction's neg_hi means that."""
    if result != "f32":
        return minifloats.named(c, result).decode(sources.fetch(c, "src2", u16))
    operand = c.operands["src2"]
    return sources.signed_as(c.dword("src2"), f32, operand.abs or (takes_abs and operand.neg_hi), operand.neg)


def _float_dot(result: str, names: tuple[str, str], codes: _Codes, c: Context, *_: Value) -> Value:
    """The result's bits, since MODE does not flush it where there is a model."""
    formats = [minifloats.named(c, name) for name in names]
    a, b = (
        [format.decode(code) for code in codes(c, role)]
        for role, format in zip(("src0", "src1"), formats, strict=True)
    )
    target = targets.asking(c, "dot_sums")
    if not target.has_table("dot_sums"):
        return _unmodelled(c, formats[0], a, b)
    saturates = bool(c.form.mode & mode.FP16_OVERFLOW)
    rule = Summation.parse(target.table("dot_sums")[names[0]], len(a), result, saturates)
    x, y = ([rule.factor(v, f.least_exponent) for v in side] for side, f in zip((a, b), formats, strict=True))
    total = _modelled(c, rule, x, y, rule.addend(_addend(c, result, True)))
    if result == "bf16":
        return floats.halves(total.unsigned)[1]
    return results.finish(c, total, f32 if result == "f32" else f16, False).unsigned


def _unmodelled(c: Context, format: Format, a: list[Value], b: list[Value]) -> Value:
    """In f64, so that the last rounding is the only one that counts."""
    addend = sources.flushed(c, _addend(c, "f32", False))
    flushes = targets.has(c, "dot_flushes_denormals")
    if flushes:
        least = 2.0**format.least_exponent
        a, b = ([select(abs(x) < least, x * 0.0, x) for x in side] for side in (a, b))
        addend = floats.flush(addend)
    x, y = ([value.to(f64) for value in side] for side in (a, b))
    total = ops.fma(x[0], y[0], x[1] * y[1]) + addend.to(f64)
    return results.finish(c, total, f32, flushes or mode.flushes_outputs(c.form.mode, f32)).unsigned


def _define_float(names: str, result: str, formats: tuple[str, str], codes: _Codes) -> None:
    types = "u32 <- u32 u32 f32" if result == "f32" else "u16 <- u32 u32 f16"
    function = functools.partial(_float_dot, result, formats, codes)
    valu(names, types, function, Trait.CONTEXT | Trait.USES_TARGET)


for half in ("f16", "bf16"):
    _define_float(f"v_dot2_f32_{half}", "f32", (half, half), _chosen_halves)
    _define_float(f"v_dot2c_f32_{half}", "f32", (half, half), _negated_halves)
    _define_float(f"v_dot2acc_f32_{half}", "f32", (half, half), _signed_halves)
    _define_float(f"v_dot2_{half}_{half}", half, (half, half), _signed_halves)
for first, second in itertools.product(("fp8", "bf8"), repeat=2):
    _define_float(f"v_dot4_f32_{first}_{second}", "f32", (first, second), _bytes)
