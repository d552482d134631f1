"""The steps of correctly rounded division, and the argument reduction of f64 sine and cosine.

The manuals' pseudo-code for the division steps is wrong in places. These definitions follow what tinygrad
and AMD's rocjitsu found on cards, and under them the sequence that LLVM emits rounds quotients correctly.
"""

import functools
import math
from typing import NamedTuple

from wavetank.native import ops
from wavetank.native.types import f32, f64, i32, u64
from wavetank.native.values import Value, select, vector
from wavetank.semantics import floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.vector.cross_lane import look_up
from wavetank.semantics.vector.valu import Trait, valu


class _Scaling(NamedTuple):
    factor: float
    wide_gap: int  # Between the exponents, from which the quotient is near overflow or underflow.
    tiny_exponent: int  # Up to which the numerator's residuals would be denormal.


_SCALINGS = {32: _Scaling(2.0**64, 96, 24), 64: _Scaling(2.0**128, 768, 53)}


def _scale(x: Value, denominator: Value, numerator: Value) -> tuple[Value, Value]:
    """x is one of the other two. The mask says that only one was scaled, so the quotient must be too.

    The exponent fields alone decide, so a zero operand sets the mask too if the other is large enough.
    """
    factor, wide_gap, tiny_exponent = _SCALINGS[x.type.bits]
    up, down = x * factor, x * (1 / factor)
    top, bottom = floats.exponent(numerator), floats.exponent(denominator)
    huge_quotient, tiny_quotient = top - bottom >= wide_gap, bottom - top >= wide_gap
    huge_denominator = bottom >= 2 * floats.bias(x.type) - 1
    cases = [
        ((numerator == 0) | (denominator == 0), floats.invalid(x)),
        (huge_quotient, select(x == denominator, up, x)),
        (huge_denominator & tiny_quotient, select(x == denominator, down, x)),
        (huge_denominator, down),
        (tiny_quotient, select(x == numerator, up, x)),
        ((bottom == 0) | (top <= tiny_exponent), up),
    ]
    result = x
    for applies, value in reversed(cases):
        result = select(applies, value, result)
    return result, huge_quotient | tiny_quotient


def _rescaled_sum(c: Context, a: Value, b: Value, quotient: Value, rescale: Value) -> Value:
    """a * b + quotient, scaled away from 1 where asked, with one rounding."""
    step = _SCALINGS[a.type.bits].factor
    factor = select(rescale, select(abs(quotient) >= 2, a.like(step), 1 / step), 1.0)
    total = ops.fma(a, b, quotient)
    result = total * factor
    if mode.rounding(c.form.mode, a.type) is not mode.Rounding.NEAREST:
        return result
    # A denormal result was rounded twice. That is wrong only where the first rounding made a false tie.
    smallest = floats.from_bits(a, 1)
    lost, residual = total - result * step, ops.fma(a, b, quotient - total)
    is_tie = (factor < 1) & (abs(lost) == smallest * (step / 2))
    went_wrong = is_tie & select(lost > 0, residual > 0, residual < 0)
    return select(went_wrong, result + floats.with_sign(smallest, lost), result)


def _out_of_range(c: Context, like: Value, negative: Value) -> tuple[Value, Value]:
    """The sizes that an underflow and an overflow round to."""
    rounding = mode.rounding(c.form.mode, like.type)
    outward = {mode.Rounding.UP: ~negative, mode.Rounding.DOWN: negative}.get(rounding, negative.like(0))
    infinite = outward | int(rounding is mode.Rounding.NEAREST)
    return select(outward, floats.from_bits(like, 1), 0.0), select(infinite, math.inf, floats.largest(like))


def _fix_up(c: Context, quotient: Value, denominator: Value, numerator: Value) -> Value:
    type = quotient.type
    zero_top, zero_bottom = floats.magnitude(numerator) == 0, floats.magnitude(denominator) == 0
    infinite_top, infinite_bottom = floats.is_infinite(numerator), floats.is_infinite(denominator)
    result = quotient
    if type.bits > 16:
        gap = floats.exponent(numerator) - floats.exponent(denominator)
        underflows = gap < -floats.bias(type) - floats.mantissa_bits(type)
        tiny, huge = _out_of_range(
            c, quotient, floats.is_negative(numerator) ^ floats.is_negative(denominator)
        )
        result = select(underflows, tiny, select(floats.is_finite(quotient), quotient, huge))
    result = select(zero_bottom | infinite_top, math.inf, select(infinite_bottom | zero_top, 0.0, result))
    result = floats.with_sign(result, numerator.unsigned ^ denominator.unsigned)
    result = select(zero_top & zero_bottom | infinite_top & infinite_bottom, floats.invalid(result), result)
    result = select(floats.is_nan(denominator), floats.quiet(denominator), result)
    return select(floats.is_nan(numerator), floats.quiet(numerator), result)


for t in floats.FLOATS:
    valu(f"v_div_fixup_{t}", f"{t} <- {t} {t} {t}", _fix_up, Trait.CONTEXT | Trait.KEEPS_HIGH)
valu("v_div_fixup_legacy_f16", "f16 <- f16 f16 f16", _fix_up, Trait.CONTEXT)
for t in (f32, f64):
    valu(f"v_div_scale_{t}", f"{t} mask <- {t} {t} {t}", _scale)
    valu(f"v_div_fmas_{t}", f"{t} <- {t} {t} {t} mask", _rescaled_sum, Trait.CONTEXT | Trait.RAW_INPUTS)

_KNOWN_BITS = 1201  # Of 2 / pi, in the hardware's table.
_TABLE_WORDS = 32


@functools.cache
def _two_over_pi() -> list[int]:
    """The fraction in 64-bit words, highest first, with pi from Machin's formula."""
    one = 1 << (_KNOWN_BITS + 64)

    def arccot(x: int) -> int:
        return sum((-1) ** n * (one // x ** (2 * n + 1) // (2 * n + 1)) for n in range(_KNOWN_BITS // 4))

    fraction: int = (2 * one << _KNOWN_BITS) // (16 * arccot(5) - 4 * arccot(239))
    padded = fraction << (64 * _TABLE_WORDS - _KNOWN_BITS)
    return [padded >> 64 * word & (2**64 - 1) for word in reversed(range(_TABLE_WORDS))]


def _segment_of_two_over_pi(c: Context, x: Value, segment: Value) -> Value:
    exponent = floats.exponent(x)
    shift = (segment & 31) * 53 + ops.maximum(exponent - 1077, 0)
    table = vector(u64, _two_over_pi())
    first, second = (look_up(c, table, ops.minimum((shift >> 6) + step, _TABLE_WORDS - 1)) for step in (0, 1))
    window = first << shift | second >> 1 >> ~shift
    power = select(exponent >= 1968, shift.like(128), 0) - 53 - shift
    # The result is truncated, so bits below the smallest denormal go first.
    dropped = ops.clip(-1074 - power, 0, 63)
    return floats.scale((window >> 11 >> dropped << dropped).to(f64), power.to(i32))


valu("v_trig_preop_f64", "f64 <- f64 i32", _segment_of_two_over_pi, Trait.CONTEXT | Trait.NEAREST)
