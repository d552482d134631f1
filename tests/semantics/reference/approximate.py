"""Transcendentals and float dot products, which are right if they are close enough."""

import math
from fractions import Fraction

from tests.semantics.reference.bits import split
from tests.semantics.reference.floats import (
    BF16,
    F16,
    F32,
    INF,
    NAN,
    AnyNan,
    Near,
    divided,
    is_special,
    plus,
    times,
)
from tests.semantics.reference.operation import OPERATIONS, define

ULPS = {"f16": Fraction(51, 100), "f32": 1, "f64": 2**29}  # The manuals' bounds.
SINE_ULPS = 1  # They give none for sine and cosine, so this is ours.


def _sqrt(a):
    return NAN if a < 0 else math.sqrt(a)


def _log(a):
    return NAN if a < 0 else -INF if a == 0 else math.log2(a)


def _exp(a):
    return NAN if a != a else 2.0**a if math.isinf(a) else 2.0 ** max(-300, min(a, 300))


def sine(turns):
    """Reduced exactly, to within a quarter turn of 0."""
    turns = (Fraction(turns) + Fraction(1, 4)) % 1 - Fraction(1, 4)
    return math.sin(2 * math.pi * min(turns, Fraction(1, 2) - turns))


FUNCTIONS = {
    "rcp": lambda a: divided(1, a),
    "sqrt": _sqrt,
    "rsq": lambda a: divided(1, _sqrt(a)),
    "log": _log,
    "exp": _exp,
    "sin": lambda a: float(a) if a == 0 else sine(a) if math.isfinite(a) else NAN,
    "cos": lambda a: sine(Fraction(a) + Fraction(1, 4)) if math.isfinite(a) else NAN,
}


def _within(function, ulps):
    def compute(a):
        value = function(a)
        if is_special(value):
            return value
        return Near(value, ulps * a.format.ulp(min(abs(value), a.format.largest)))

    return compute


for _name, _function in FUNCTIONS.items():
    for _f, _ulps in ULPS.items():
        _periodic = _name in ("sin", "cos")
        _aliases = f"v_{_name}_{{legacy,iflag}}_f32" * (_f == "f32")
        define(
            f"v_{_name}_{_f} {_aliases}",
            f"{_f} <- {_f}",
            _within(_function, SINE_ULPS if _periodic else _ulps),
            flushes=_f == "f32" and not _periodic,
        )


def _dot(format, result, flushes=False):
    """The manuals disagree on the order of the sums, and say nothing of how they round."""

    def compute(a, b, c):
        x, y = ([format.number(half) for half in split(pair, 16, 2)] for pair in (a, b))
        if flushes:
            x, y = ([half.flushed() for half in pair] for pair in (x, y))
        terms = [times(x[0], y[0]), times(x[1], y[1]), c]
        total = plus(plus(*terms[:2]), c)
        if isinstance(total, float) and not math.isfinite(total):
            return AnyNan(result) if total != total else total
        return Near(total, 2 * result.ulp(sum(abs(Fraction(term)) for term in terms)))

    return compute


_HALVES, _BRAINS = "u32:f16x2 u32:f16x2", "u32:bf16x2 u32:bf16x2"
define("v_dot2_f32_f16", f"f32 <- {_HALVES} f32:tame", _dot(F16, F32))
define("v_dot2c_f32_f16", f"f32 <- {_HALVES} f32:tame", _dot(F16, F32), accumulates=True)
define("v_dot2_f32_bf16", f"f32 <- {_BRAINS} f32:tame", _dot(BF16, F32))
define("v_dot2c_f32_bf16", f"f32 <- {_BRAINS} f32:tame", _dot(BF16, F32), accumulates=True)
# The CDNA manuals have their float dots flush denormals, whatever MODE says.
ON_CDNA = {
    name: OPERATIONS[name]._replace(compute=_dot(format, F32, flushes=True), flushes=True)
    for format in (F16, BF16)
    for name in (f"v_dot2_f32_{format.name}", f"v_dot2c_f32_{format.name}")
}


def integer_dot(count, first_signed, second_signed):
    def compute(a, b, c):
        x, y = split(a, 32 // count, count, first_signed), split(b, 32 // count, count, second_signed)
        return sum(p * q for p, q in zip(x, y, strict=True)) + c

    return compute


for _n in (2, 4, 8):
    _w = 32 // _n
    define(f"v_dot{_n}_u32_u{_w}", "u32 <- u32 u32 u32", integer_dot(_n, False, False))
    define(f"v_dot{_n}_i32_iu{_w}", "i32 <- u32 u32 i32", integer_dot(_n, False, False))
    define(f"v_dot{_n}_i32_i{_w}", "i32 <- u32 u32 i32", integer_dot(_n, True, True))
    define(f"v_dot{_n}c_i32_i{_w}", "i32 <- u32 u32 i32", integer_dot(_n, True, True), accumulates=True)
