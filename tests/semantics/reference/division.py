"""The steps of a division, and the table of 2/pi. test_division.py checks the steps together."""

import math
from fractions import Fraction

from tests.semantics.reference.arithmetic import fused
from tests.semantics.reference.floats import F32, F64, INF, AnyNan, Either, Rounding, is_negative, times
from tests.semantics.reference.operation import define

_SCALE = {F32: 2**64, F64: 2**128}


def scale(a, denominator, numerator):
    """The manuals' branches, with the tests of exponents that cards make where the manuals put quotients."""
    format = a.format
    apart, limit = numerator.exponent - denominator.exponent, 96 if format is F32 else 768
    if numerator == 0 or denominator == 0:
        return AnyNan(format, quiet=False), abs(apart) >= limit
    up, down = times(a, _SCALE[format]), times(a, Fraction(1, _SCALE[format]))
    tiny_quotient, tiny_reciprocal = apart <= -limit, abs(denominator) >= 2.0 ** (format.bias - 1)
    if apart >= limit:
        return up if a == denominator else a, True
    if denominator.is_denormal:
        return up, False
    if tiny_reciprocal and tiny_quotient:
        return down if a == denominator else a, True
    if tiny_reciprocal:
        return down, False
    if tiny_quotient:
        return up if a == numerator else a, True
    return up if numerator.exponent <= format.fraction + 1 else a, False


def _fmas(a, b, c, scaled):
    """The manuals' factor is wrong. CLRX found that the size of the addend says which way to scale."""
    total = fused(a, b, c)
    if not scaled or total == 0:
        return total
    return times(total, _SCALE[c.format] if abs(c) >= 2 else Fraction(1, _SCALE[c.format]))


def _fixup(quotient, denominator, numerator):
    format = quotient.format
    for value in (numerator, denominator):
        if value != value:
            return value.quieted()
    if abs(numerator) == abs(denominator) and abs(numerator) in (0, INF):
        return format.number(format.default_nan)
    sign = -1.0 if is_negative(numerator) != is_negative(denominator) else 1.0
    if denominator == 0 or abs(numerator) == INF:
        return sign * INF
    if numerator == 0 or abs(denominator) == INF:
        return sign * 0.0
    if format.bits > 16 and numerator.exponent - denominator.exponent < -format.bias - format.fraction:
        return Fraction(int(sign), 2**3000)  # An underflow.
    if math.isfinite(quotient):
        return sign * abs(quotient)
    overflow = int(sign) * Fraction(2**3000)  # The manuals test the denominator here, but mean the quotient.
    return overflow if format.bits > 16 else Either([overflow, sign * INF, AnyNan(format, quiet=False)])


for _f in ("f32", "f64"):
    define(f"v_div_scale_{_f}", f"{_f} mask <- {_f}:quotient {_f} {_f}", scale)
    define(f"v_div_fmas_{_f}", f"{_f} <- {_f}:tame {_f}:tame {_f}:number vcc", _fmas, keeps_inputs=True)
    define(f"v_div_fixup_{_f}", f"{_f} <- {_f} {_f} {_f}", _fixup)
define("v_div_fixup_f16 v_div_fixup_legacy_f16", "f16 <- f16 f16 f16", _fixup)


def _arctangent(inverse, one):
    return sum((-1) ** k * (one // ((2 * k + 1) * inverse ** (2 * k + 1))) for k in range(300))


_TABLE_BITS = 1201
_ONE = 1 << 1300
_TWO_OVER_PI = (2 * _ONE << _TABLE_BITS) // (
    16 * _arctangent(5, _ONE) - 4 * _arctangent(239, _ONE)
)  # Machin.


def _trig_preop(a, segment):
    end = 53 * (segment % 32 + 1) + max(a.exponent - 1077, 0)
    digits = (_TWO_OVER_PI << end >> _TABLE_BITS) % 2**53
    return F64.rounded(Fraction(digits << 128 * (a.exponent >= 1968), 1 << end), Rounding.TO_ZERO)


define("v_trig_preop_f64", "f64 <- f64:number u32:segment", _trig_preop)
