"""Floating-point arithmetic."""

import functools
from collections.abc import Callable

from wavetank.native import ops
from wavetank.native.types import Type, f16, f32
from wavetank.native.values import Value, select
from wavetank.semantics import floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.floats import roomy
from wavetank.semantics.registry import define, operation
from wavetank.semantics.vector import dpp, results, sources
from wavetank.semantics.vector.valu import Trait, refuse_reserved_dpp, valu


def _fraction(x: Value) -> Value:
    below_one = 1 - 2.0 ** -(floats.mantissa_bits(x.type) + 1)
    return ops.minimum(below_one, roomy(x) - floats.rounded("floor", x))


def _unfused(a: Value, b: Value, c: Value) -> Value:
    """The product is rounded and flushed before the sum."""
    return roomy(floats.flush((roomy(a) * roomy(b)).to(a.type))) + roomy(c)


def _define_for(t: Type) -> None:
    unary, binary, ternary = (f"{t} <- " + f"{t} " * count for count in (1, 2, 3))
    power = "i16" if t == f16 else "i32"
    packable: list[tuple[str, str, Callable[..., Value], Trait]] = [
        ("add", binary, lambda a, b: roomy(a) + roomy(b), Trait.NONE),
        ("mul", binary, lambda a, b: roomy(a) * roomy(b), Trait.NONE),
        ("fma", ternary, floats.fused, Trait.KEEPS_HIGH),
    ]
    for name, types, function, traits in packable:
        valu(f"v_{name}_{t}", types, function, traits)
        if t.bits < 64:
            valu(f"v_pk_{name}_{t}", types, function, traits | Trait.PACKED)
    valu(f"v_fmac_{t}", ternary, floats.fused)
    valu(f"v_ldexp_{t}", f"{t} <- {t} {power}", floats.scale)
    valu(f"v_frexp_mant_{t}", unary, lambda x: floats.split(x)[0])
    valu(f"v_frexp_exp_{power}_{t}", f"{power} <- {t}", lambda x: floats.split(x)[1])
    valu(f"v_fract_{t}", unary, _fraction)
    for name, how in {"trunc": "trunc", "ceil": "ceil", "floor": "floor", "rndne": "roundeven"}.items():
        valu(f"v_{name}_{t}", unary, functools.partial(floats.rounded, how))
    if t.bits == 64:
        return
    valu(f"v_sub_{t}", binary, lambda a, b: roomy(a) - roomy(b))
    valu(f"v_subrev_{t}", binary, lambda a, b: roomy(b) - roomy(a))
    valu(f"v_fma{{mk,ak}}_{t}", ternary, floats.fused)
    for name in ("mad{,mk,ak}", "mac"):
        valu(f"v_{name}_{t}", ternary, _unfused, Trait.FLUSHES | Trait.KEEPS_HIGH)


for t in floats.FLOATS:
    _define_for(t)
valu("v_fma_legacy_f16", "f16 <- f16 f16 f16", floats.fused)
valu("v_mad_legacy_f16", "f16 <- f16 f16 f16", _unfused, Trait.FLUSHES)


def _has_zero(a: Value, b: Value) -> Value:
    """DirectX 9 has zero times anything be zero, even times infinity or NaN."""
    return (a == 0) | (b == 0)


def legacy_product(a: Value, b: Value) -> Value:
    return select(_has_zero(a, b), 0.0, a * b)


valu("v_mul_{legacy,dx9_zero}_f32", "f32 <- f32 f32", legacy_product)
valu(
    "v_{mad,mac}_legacy_f32",
    "f32 <- f32 f32 f32",
    lambda a, b, c: floats.flush(legacy_product(a, b)) + c,
    Trait.FLUSHES,
)
valu(
    "v_{fma,fmac}_{legacy,dx9_zero}_f32",
    "f32 <- f32 f32 f32",
    lambda a, b, c: select(_has_zero(a, b), c, ops.fma(a, b, c)),
)


@operation("v_pk_fmac_f16", uses_mode=True, rounds=f16, refuse=refuse_reserved_dpp)
def _packed_accumulate(c: Context) -> None:
    """The one packed operation in VOP2, which has no op_sel."""
    halves = zip(*(floats.halves(sources.raw(c, role)) for role in ("src0", "src1", "dst")), strict=True)
    sums = [floats.fused(*(sources.flushed(c, half.view(f16)) for half in three)) for three in halves]
    flush = mode.flushes_outputs(c.form.mode, f16)
    c.write([floats.pair(*(results.finish(c, total, f16, flush) for total in sums))], dpp.written_lanes(c))


def _mixed_source(c: Context, role: str) -> Value:
    """op_sel_hi makes a source an f16, and op_sel then picks its half."""
    operand, value = c.operands[role], sources.raw(c, role)
    if operand.op_sel_hi:
        value >>= 16 * operand.op_sel
    typed = sources.signed_as(value, f16 if operand.op_sel_hi else f32, operand.abs, operand.neg)
    return sources.flushed(c, typed).to(f32)


def _mixed(is_fused: bool, half: int | None, c: Context) -> None:
    inputs = [_mixed_source(c, f"src{index}") for index in range(3)]
    total = ops.fma(*inputs) if is_fused else floats.flush(_unfused(*map(floats.flush, inputs)))
    type = f32 if half is None else f16
    result = results.finish(c, total, type, mode.flushes_outputs(c.form.mode, type))
    if half is not None:
        result = results.insert(c.dword("dst"), result, 16 * half, 16)
    c.write([result], dpp.written_lanes(c))


for name in ("fma", "mad"):
    for suffix, half in {"_f32": None, "lo_f16": 0, "hi_f16": 1}.items():
        emit = functools.partial(_mixed, name == "fma", half)
        define(f"v_{name}_mix{suffix}", emit, uses_mode=True, rounds=f32, refuse=refuse_reserved_dpp)
