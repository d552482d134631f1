"""CDNA 4's conversions with a scale, of which only the exponent counts. Narrowing divides by it."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from wavetank.native import flow
from wavetank.native.types import f16, f32, u32
from wavetank.native.values import Value, select
from wavetank.semantics import floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define, expand
from wavetank.semantics.vector import minifloats, results, sources, staging, sums
from wavetank.semantics.vector.staging import Array, Index
from wavetank.semantics.vector.valu import valu

_COUNTS = {"": 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}


class _Conversion(NamedTuple):
    is_stochastic: bool
    elements: int
    result: str
    source: str

    @staticmethod
    def of(mnemonic: str) -> "_Conversion":
        found = re.fullmatch(r"v_cvt_scalef32_(sr_)?(\w*pk\d*_)?(\w+)_(\w+)", mnemonic)
        assert found, mnemonic
        stochastic, packing, result, source = found.groups("")
        return _Conversion(bool(stochastic), _COUNTS[packing], result, source)


def _next_random(seed: Value) -> Value:
    """A linear feedback shift register."""
    return seed << 1 ^ (seed.signed >> 31).unsigned & 197


def _each(c: Context, count: int, compute: Callable[[Index], Value]) -> list[Value]:
    """A dword for each index. Many are computed in a loop, which is quicker to build."""
    if count <= 2:
        return [compute(index) for index in range(count)]
    dwords = Array(u32, count * c.lanes)
    with flow.count(count) as position:
        dwords.write(position * c.lanes, compute(position))
    return [dwords.read(index * c.lanes, c.lanes) for index in range(count)]


def _packed(codes: list[Value], bits: int) -> list[Value]:
    """Side by side, across as many dwords as they need."""
    dwords: list[Value] = []
    for index, code in enumerate(codes):
        shift = index * bits % 32
        if shift:
            dwords[-1] |= code << shift
        if not shift or shift + bits > 32:
            dwords.append(code >> -shift % 32)
    return dwords


def _write(c: Context, codes: list[Value], bits: int) -> None:
    """Less than a dword goes where op_sel says, and the rest of the register stays."""
    dwords, size = _packed(codes, bits), len(codes) * bits
    if size < 32:
        low_bit = c.operands["src2"].op_sel if c.has("src2") else c.modifier("op_sel2")
        offset = 16 * c.operands["dst"].op_sel + (8 * low_bit if size == 8 else 0)
        dwords = [results.insert(c.dword("dst"), dwords[0], offset, size)]
    c.write(dwords)


def _wide_item(c: Context, format: str, role: str, index: Index) -> Value:
    """As an f32. A constant stands for every element."""
    operand = c.operands[role]
    if format == "f32":
        code = staging.item(c, role, index, 32) if c.is_vgpr(role) else c.dword(role)
        return sources.flushed(c, sources.signed_as(code, f32, operand.abs, operand.neg))
    value = minifloats.named(c, format).decode(staging.item(c, role, index, 16))
    return sources.signed_as(value.unsigned, f32, operand.abs, operand.neg)


def _narrow(conversion: _Conversion, c: Context) -> None:
    format, count = minifloats.named(c, conversion.result), conversion.elements
    saturates = bool(c.form.mode & mode.FP16_OVERFLOW)
    biased = floats.exponent(c.dword("src2" if c.has("src2") else "src1").view(f32))
    divisor = minifloats.scale_factor(select(biased == 255, 255, 254 - biased))
    seed = flow.Variable(u32.of(c.lanes), c.dword("src1"))

    def encode(role: str, index: Index) -> Value:
        x = _wide_item(c, conversion.source, role, index)
        quotient = floats.with_sign(x * divisor, x)  # A NaN has the sign of the source, too.
        if not conversion.is_stochastic:
            return format.nearest(quotient, saturates)
        noise = seed.get()
        seed.set(_next_random(noise))
        if conversion.source != "f32":  # It takes only as many random bits as the source has to lose.
            noise &= -1 << 32 - minifloats.named(c, conversion.source).mantissa_bits + format.mantissa_bits
        return format.stochastic(quotient, noise, saturates)

    if conversion.source == "f32" and not conversion.is_stochastic:  # Its two sources are interleaved.
        pairs = _each(c, count // 2, lambda i: encode("src0", i) | encode("src1", i) << format.bits)
        return _write(c, pairs, 2 * format.bits)
    first = c.operands["src0"].op_sel if count == 1 and conversion.source != "f32" else 0
    _write(c, _each(c, count, lambda i: encode("src0", first + i)), format.bits)


def _widen(conversion: _Conversion, c: Context) -> None:
    format, count = minifloats.named(c, conversion.source), conversion.elements
    scale = minifloats.scale_factor(floats.exponent(c.dword("src1").view(f32)))
    low, high = (c.operands[role].op_sel for role in ("src0", "src1"))
    part = {8: low + 2 * high, 16: low}.get(count * format.bits, 0)

    def decode(index: Index) -> Value:
        value = format.decode(staging.item(c, "src0", part * count + index, format.bits))
        x = select(floats.is_nan(value * scale), floats.invalid(value), value * scale)
        if conversion.result == "f32":
            return x.unsigned
        if conversion.result == "bf16":
            return floats.to_bfloat(x).to(u32)
        finite = select(floats.is_finite(value), sums.saturated(x), x)  # So that FP16_OVFL sees an overflow.
        return results.to_float(c, finite, f16).unsigned.to(u32)

    _write(c, _each(c, count, decode), 32 if conversion.result == "f32" else 16)


valu("v_prng_b32", "u32 <- u32", _next_random)
_FAMILIES = {
    _narrow: """
        {pk,sr}_{fp8,bf8}_{f32,f16,bf16} {pk,sr_pk}_fp4_{f32,f16,bf16}
        2xpk16_{fp6,bf6}_f32 pk32_{fp6,bf6}_{f16,bf16} sr_pk32_{fp6,bf6}_{f32,f16,bf16}
    """,
    _widen: "{f32,f16}_{fp8,bf8} pk_{f32,f16,bf16}_{fp8,bf8,fp4} pk32_{f32,f16,bf16}_{fp6,bf6}",
}
for convert, names in _FAMILIES.items():
    for name in (f"v_cvt_scalef32_{each}" for each in expand(names)):
        emit = functools.partial(convert, _Conversion.of(name))
        define(name, emit, uses_mode=True, uses_target=True, called=True)
