"""How matrix cores and dot products add, one result at a time, in exact arithmetic.

CDNA 1 to 3 are as MMA-Sim 2.1.1 has them, and RDNA 3 and 4 as AMD's rocjitsu has them.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from tests.semantics.reference.floats import BF16, F16, F32, F64, plus, times

LEAST_EXPONENTS = {"f16": -14, "bf16": -126, "xf32": -126, "fp6": 0, "bf6": -2, "fp4": 0}
LEAST_EXPONENTS |= {"fp8": -6, "bf8": -14, "fp8z": -7, "bf8z": -15}
_FACTOR_NANS = {F32: 0xFFC00A3D, F16: 0xFE3D, BF16: 0xFFFD}
_NONE = -9999


class Factor(NamedTuple):
    value: float
    exponent: int
    is_denormal: bool

    @classmethod
    def of(cls, value, type, scale=1.0):
        least = LEAST_EXPONENTS.get(type, _NONE)
        exponent = max(_exponent(value), least) + _exponent(scale) if value else _NONE
        return cls(value * scale, exponent, abs(value) < 2.0**least)


def _exponent(value):
    return math.frexp(value)[1] - 1 if value else _NONE


def _power(exponent):
    return Fraction(2) ** exponent


def _cut(value, exponent, rounding=math.floor):
    """To a multiple of that power of two."""
    return rounding(Fraction(value) / _power(exponent)) * _power(exponent) if value else Fraction(0)


def _top(pairs):
    return max(x.exponent + y.exponent for x, y in pairs)


def _aligned(pairs, rounding):
    last = _top(pairs) - 24
    return sum(rounding(math.ldexp(x.value * y.value, -last)) for x, y in pairs) * _power(max(last, -999))


def _products(pairs):
    return [x.value * y.value for x, y in pairs]


def _fused(pairs, c):
    ((x, y),) = pairs
    return c.format.rounded(plus(times(x.value, y.value), c))


def _exact(pairs, c):
    terms = [*_products(pairs), c]
    return F32.rounded(sum(map(Fraction, terms)) if math.isfinite(sum(terms)) else sum(terms))


def _pairwise(pairs, c):
    factors = [[0.0 if each.is_denormal else each.value for each in pair] for pair in pairs]
    terms = [F32.rounded(x * y).flushed() for x, y in factors]
    while len(terms) > 1:
        terms = [F32.rounded(plus(*terms[i : i + 2])).flushed() for i in range(0, len(terms), 2)]
    return F32.rounded(plus(c, terms[0])).flushed()


def _cdna3(pairs, c, ways=1):
    terms = [p * math.inf if abs(p) >= 2.0**128 else p for p in _products(pairs)]
    if not math.isfinite(sum(terms) + c):
        return F32.rounded(sum(terms) + c)
    top, own = _top(pairs), max(_exponent(c), -126)
    dot = sum(_cut(_aligned(pairs[first::ways], math.trunc), top - 24) for first in range(ways))
    addend = 0 if ways == 2 and own < top - 25 else c
    total = _cut(dot, max(top, own) - 32) + _cut(addend, max(top, own) - 24)
    return F32.rounded(_cut(total, max(_exponent(total), -126) - 31))


def _cdna3_bytes(pairs, c):
    return _cdna3(pairs, c, 2)


def _rdna_special(pairs, c, invalid):
    products = sum(_products(pairs))
    if any(math.isnan(each.value) for pair in pairs for each in pair):
        return c.format.number(_FACTOR_NANS[c.format])
    if math.isnan(c) and not math.isnan(products):
        return c.quieted()
    return c.format.number(invalid) if math.isnan(products + c) else c.format.rounded(products + c)


def _rdna_result(format, total):
    """Zero is positive, and a bf16 is an f32 cut short."""
    number = (F32 if format is BF16 else format).rounded(total)
    return format.number(0 if number == 0 else number.bits >> 16 * (format is BF16))


def _rdna3(pairs, c):
    if c.format is not F16:
        c = c.flushed()
    pairs = [[x._replace(value=x.value * 0, exponent=_NONE) if _is_tiny(x) else x for x in p] for p in pairs]
    terms = [*_products(pairs), c]
    if not math.isfinite(sum(terms)):
        return _rdna_special(pairs, c, c.format.default_nan)
    if not any(terms):
        return c.format.number(0)
    last = max(_top(pairs) - 24, max(_exponent(c), -14 if c.format is F16 else _NONE) - 26)
    sign = math.copysign(1, c)
    sizes = [(int(math.ldexp(abs(term), -last)), math.copysign(1, term)) for term in terms]
    units = int(sign) * sum(size if own == sign else ~size for size, own in sizes)
    if c.format is F16:
        return _rdna_result(F16, units * _power(last))
    total = Fraction(F32.rounded(units)) * _power(last)
    return _rdna_result(c.format, total if abs(total) >= _power(-126) else 0)


def _is_tiny(factor):
    return abs(factor.value) < 2.0**-126


def _rdna4(pairs, c, group=2):
    if not math.isfinite(sum(_products(pairs)) + c):
        return _rdna_special(pairs, c, _FACTOR_NANS[F32] if group == 4 else c.format.default_nan)
    least = -14 if c.format is F16 else -126
    last = max(_top(pairs) - 24, max(_exponent(c), least) - 26)
    total = 0 if abs(c) < _power(last) and last > least else _cut(c, last)
    total += sum(_cut(_aligned(pairs[i : i + group], math.floor), last) for i in range(0, len(pairs), group))
    return _rdna_result(c.format, total)


def _rdna4_bytes(pairs, c):
    return _rdna4(pairs, c, 4)


def _model(target, type, is_1k):
    """A step, and the products in it."""
    is_wide = type in ("f16", "bf16")
    if type in ("f32", "f64"):
        return _fused, 1
    if target in ("gfx908", "gfx90a"):
        return _exact if target == "gfx908" else _pairwise, 4 if type == "f16" or is_1k else 2
    if target in ("gfx942", "gfx950"):
        return (_cdna3, 8) if is_wide else (_cdna3, 4) if type == "xf32" else (_cdna3_bytes, 16)
    if target.startswith("gfx11"):
        return _rdna3, 2
    return (_rdna4, 4) if is_wide else (_rdna4_bytes, 8)


def add(target, type, a, b, c, *, is_1k=False, fp16_overflow=False):
    """c plus the products of two lists of Factors, where c is a Number and `type` is that of A."""
    step, count = _model(target, type, is_1k)
    saturates = fp16_overflow and c.format is (F32 if target in ("gfx942", "gfx950") else F16)
    if step is _pairwise and c.exponent == 0:
        c = F32.number(0)
    pairs = list(zip(a, b, strict=True))
    for first in range(0, len(pairs), count):
        own = pairs[first : first + count]
        is_finite = c.format is not F64 and math.isfinite(sum(_products(own)) + c)
        c = step(own, c)
        if saturates and is_finite and math.isinf(c):
            c = c.format.number(c.bits - 1)
    return c
