"""The approximate functions. We compute them in f64, so they are at least as exact as the hardware's."""

import math
from collections.abc import Callable, Sequence

from wavetank.native import ops
from wavetank.native.types import f16, f32, f64, i32
from wavetank.native.values import Value, intrinsic, select
from wavetank.semantics import floats
from wavetank.semantics.floats import roomy
from wavetank.semantics.vector.valu import Trait, valu

# Series, long enough for a relative error under 1e-11 on the reduced ranges.
_EXP2 = [math.log(2) ** n / math.factorial(n) for n in range(11)]
_LOG2 = [2 / math.log(2) / n for n in range(1, 17, 2)]
_SINE = [(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(1, 19, 2)]


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _double(x: Value) -> Value:
    return roomy(x).to(f64)


def _square_root(x: Value) -> Value:
    return select(x < 0, floats.invalid(x), intrinsic("sqrt", x))


def exp2(x: Value) -> Value:
    bounded = ops.clip(roomy(x), -200.0, 200.0)
    whole = floats.rounded("roundeven", bounded)
    result = _polynomial(_double(bounded - whole), _EXP2) * floats.power_of_two(whole.to(i32), f64)
    return select(roomy(x) < math.inf, result, _double(floats.quieted(x)))


def log2(x: Value) -> Value:
    mantissa, power = floats.split(x)
    is_low = mantissa < math.sqrt(0.5)
    near_one = _double(select(is_low, mantissa * 2, mantissa))
    ratio = (near_one - 1) / (near_one + 1)
    result = ratio * _polynomial(ratio * ratio, _LOG2) + (power - is_low.to(i32)).to(f64)
    wide = _double(floats.quieted(x))
    result = select(wide == 0, -math.inf, select(floats.is_finite(x), result, wide))
    return select(wide < 0, floats.invalid(wide), result)


def _turns(x: Value) -> Value:
    """The angle's fraction of a turn, in [-0.5, 0.5]."""
    return _double(x) - floats.rounded("roundeven", _double(x))


def _quarter_sine(turns: Value) -> Value:
    return turns * _polynomial(turns * turns, _SINE)


def _sine(x: Value) -> Value:
    turns = _turns(x)
    folded = select(abs(turns) > 0.25, floats.with_sign(turns.like(0.5), turns) - turns, turns)
    return select(floats.magnitude(x) == 0, _double(x), _quarter_sine(folded))


def _cosine(x: Value) -> Value:
    return _quarter_sine(0.25 - abs(_turns(x)))


def _periodic(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    def of_any(x: Value) -> Value:
        nan = _double(select(floats.is_nan(x), floats.quiet(x), floats.invalid(x)))
        return select(floats.is_finite(x), function(x), nan)

    return of_any


for t in floats.FLOATS:
    unary, traits = f"{t} <- {t}", Trait.NEAREST | (Trait.FLUSHES if t == f32 else Trait.NONE)
    valu(f"v_rcp_{t}" + (" v_rcp_iflag_f32" if t == f32 else ""), unary, lambda x: 1 / roomy(x), traits)
    valu(f"v_sqrt_{t}", unary, lambda x: _square_root(roomy(x)), traits)
    valu(f"v_rsq_{t}", unary, lambda x: 1 / _square_root(_double(x)), traits)
    if t != f64:
        legacy = "" if t == f16 else "{,_legacy}"
        valu(f"v_exp{legacy}_{t}", unary, exp2, traits)
        valu(f"v_log{legacy}_{t}", unary, log2, traits)
        valu(f"v_sin_{t}", unary, _periodic(_sine), Trait.NEAREST)
        valu(f"v_cos_{t}", unary, _periodic(_cosine), Trait.NEAREST)
