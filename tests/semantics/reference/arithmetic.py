"""Floating-point operations whose results are exact or correctly rounded."""

import functools
import math
from fractions import Fraction

from tests.semantics.reference.floats import (
    CANCELLED,
    F32,
    FORMATS,
    NAN,
    Either,
    Rounding,
    is_negative,
    is_special,
    plus,
    times,
)
from tests.semantics.reference.operation import define


def fused(a, b, c):
    return plus(times(a, b), c)


def unfused(a, b, c, mode):
    """LLVM selects these for a separate multiply and add when denormals are off, so they round twice."""
    product = c.format.rounded(times(a, b), mode.rounding(c.format)).flushed()
    return plus(product, c)


def _legacy_times(a, b):
    return 0.0 if a == 0 or b == 0 else times(a, b)


def _legacy(multiply_add):
    """One manual adds +0 and another returns the addend, which differ when that is -0."""
    return lambda a, b, c, *mode: (
        Either([plus(0.0, c), c]) if a == 0 or b == 0 else multiply_add(a, b, c, *mode)
    )


def _choose(pick):
    def choose(a, b, mode):
        for value in (a, b):
            if mode.ieee and value.is_signalling:
                return value.quieted()
        if a != a or b != b:
            return b if a != a else a
        return pick(a, b, key=lambda value: value.format.rank(value.bits))

    return choose


def _choose_number(pick):
    """IEEE 754's minimumNumber and maximumNumber."""
    return lambda a, b, mode: (
        a.quieted() if a != a and b != b else _choose(pick)(a, b, mode._replace(ieee=False))
    )


def _choose_or_nan(pick):
    """IEEE 754's minimum and maximum."""

    def choose(a, b, mode):
        nans = [value for value in (a, b) if value.is_signalling] + [
            value for value in (a, b) if value != value
        ]
        return nans[0].quieted() if nans else _choose(pick)(a, b, mode)

    return choose


minimum, maximum = _choose(min), _choose(max)


def _chain(first, second):
    return lambda a, b, c, mode: second(first(a, b, mode), c, mode)


def _median(minimum, maximum, a, b, c, mode):
    if a != a or b != b or c != c:
        return minimum(minimum(a, b, mode), c, mode)
    largest = max(a, b, c)
    by_manual = maximum(*((b, c) if largest == a else (a, c) if largest == b else (a, b)), mode)
    # The manual's == cannot tell zeros apart, which its own min and max do.
    return Either([by_manual, sorted([a, b, c], key=lambda value: value.format.rank(value.bits))[1]])


def _whole(function):
    return lambda a: float(a) if is_special(a) else math.copysign(function(a), a)


def _fract(a, mode):
    """The RDNA3 manual adds that the result stays below 1."""
    if not math.isfinite(a):
        return NAN
    exact, below_one = plus(a, -_whole(math.floor)(a)), a.format.number(a.format.round(1) - 1)
    if exact is CANCELLED and mode.rounding(a.format) == Rounding.DOWN:
        return Either([0.0, -0.0])
    return min(exact, below_one)


def _ldexp(a, exponent):
    return times(a, Fraction(2) ** max(-2200, min(exponent, 2200)))


def _extremes(f, low, high, suffix, chooser):
    """`selects` is from the RDNA3 manual's notes on denormals, and LLVM's supportsMinMaxDenormModes."""
    least, most = chooser(min), chooser(max)
    for name, function in {low: least, high: most}.items():
        define(f"v_{name}{suffix}_{f}", f"{f} <- {f} {f} mode", function, selects=True)
    of_three = {
        f"{low}3": _chain(least, least),
        f"{high}3": _chain(most, most),
        low + high: _chain(least, most),
        high + low: _chain(most, least),
    }
    if low == "min":
        of_three["med3"] = functools.partial(_median, least, most)
    for name, function in of_three.items():
        define(f"v_{name}{suffix}_{f}", f"{f} <- {f} {f} {f} mode", function, selects=True)


def _each_format(f):
    one, two, three = f"{f} <- {f}", f"{f} <- {f} {f}", f"{f} <- {f} {f} {f}"
    whole = "i16" if f == "f16" else "i32"
    define(f"v_add_{f}", two, plus)
    define(f"v_sub_{f}", two, lambda a, b: plus(a, -b))
    define(f"v_subrev_{f}", two, lambda a, b: plus(b, -a))
    define(f"v_mul_{f}", two, times)
    define(f"v_fma_{f}", three, fused)
    define(f"v_fmac_{f}", three, fused, accumulates=True)
    define(f"v_fmamk_{f}", three, fused, literal=1)
    define(f"v_fmaak_{f}", three, fused, literal=2)
    define(f"v_mad_{f}", f"{three} mode", unfused, flushes=True)
    define(f"v_mac_{f}", f"{three} mode", unfused, flushes=True, accumulates=True)
    define(f"v_madmk_{f}", f"{three} mode", unfused, flushes=True, literal=1)
    define(f"v_madak_{f}", f"{three} mode", unfused, flushes=True, literal=2)
    _extremes(f, "min", "max", "", _choose)
    _extremes(f, "min", "max", "_num", _choose_number)
    _extremes(f, "minimum", "maximum", "", _choose_or_nan)
    define(f"v_trunc_{f}", one, _whole(math.trunc))
    define(f"v_ceil_{f}", one, _whole(math.ceil))
    define(f"v_floor_{f}", one, _whole(math.floor))
    define(f"v_rndne_{f}", one, _whole(round))
    define(f"v_fract_{f}", f"{one} mode", _fract)
    define(f"v_ldexp_{f}", f"{one} {whole}:exponent", _ldexp)
    define(f"v_frexp_mant_{f}", one, lambda a: Either([a, NAN]) if a != a else math.frexp(a)[0])
    define(f"v_frexp_exp_{whole}_{f}", f"{whole} <- {f}", lambda a: math.frexp(a)[1])


for _format in ("f16", "f32", "f64"):
    _each_format(_format)

_THREE = "f32 <- f32 f32 f32"
define("v_fma_legacy_f16", "f16 <- f16 f16 f16", fused)  # Legacy only in what happens to the high half.
define("v_mad_legacy_f16", "f16 <- f16 f16 f16 mode", unfused, flushes=True)
define("v_mul_legacy_f32 v_mul_dx9_zero_f32", "f32 <- f32 f32", _legacy_times)
define("v_fma_legacy_f32 v_fma_dx9_zero_f32", _THREE, _legacy(fused))
define("v_fmac_legacy_f32 v_fmac_dx9_zero_f32", _THREE, _legacy(fused), accumulates=True)
define("v_mad_legacy_f32", f"{_THREE} mode", _legacy(unfused), flushes=True)
define("v_mac_legacy_f32", f"{_THREE} mode", _legacy(unfused), flushes=True, accumulates=True)
define(
    "v_mullit_f32",
    _THREE,
    lambda a, b, c: _legacy_times(a, b) if b > -F32.largest and c > 0 else -F32.largest,
)


def _cube(x, y, z):
    """The face, the two coordinates on it, and the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return 4.0 + (z < 0), -x if z < 0 else +x, -y, z
    if abs(y) >= abs(x):
        return 2.0 + (y < 0), +x, -z if y < 0 else +z, y
    return 0.0 + (x < 0), +z if x < 0 else -z, -y, x


_VECTOR = "f32 <- f32:number f32:number f32:number"
define("v_cubeid_f32", _VECTOR, lambda *vector: _cube(*vector)[0])
define("v_cubesc_f32", _VECTOR, lambda *vector: _cube(*vector)[1])
define("v_cubetc_f32", _VECTOR, lambda *vector: _cube(*vector)[2])
define("v_cubema_f32", _VECTOR, lambda *vector: times(2, _cube(*vector)[3]))

_FLOAT_TESTS = {
    "f": lambda a, b: False,
    "lt": lambda a, b: a < b,
    "eq": lambda a, b: a == b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "lg": lambda a, b: a < b or a > b,
    "ge": lambda a, b: a >= b,
    "o": lambda a, b: a == a and b == b,
}
_OPPOSITES = {"f": "t,tru", "o": "u"}


def _class(format):
    def test(bits, classes):
        a = format.number(bits)
        size = 0 if a == 0 else 1 if a.is_denormal else 2 if math.isfinite(a) else 3
        index = int(not a.is_signalling) if a != a else 5 - size if is_negative(a) else 6 + size
        return classes >> index & 1

    return test


def _compares(t):
    signature = f"mask <- {t} {t}"
    for name, test in _FLOAT_TESTS.items():
        opposite = _OPPOSITES.get(name, f"n{name}")
        define(f"v_cmp{{,x}}_{'ne' if name == 'lg' and t[0] != 'f' else name}_{t}", signature, test)
        define(f"v_cmp{{,x}}_{{{opposite}}}_{t}", signature, lambda a, b, test=test: not test(a, b))
    if t[0] == "f":  # This looks at bits, so MODE has no say.
        define(f"v_cmp{{,x}}_class_{t}", f"mask <- u{t[1:]}:{t} u16", _class(FORMATS[t]))


for _kind in "fiu":
    for _width in (16, 32, 64):
        _compares(f"{_kind}{_width}")
