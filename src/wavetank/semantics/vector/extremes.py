"""Minima, maxima and medians of floats. They come in three kinds, which differ in what a NaN does."""

import functools
from collections.abc import Callable

from wavetank.native.types import Type
from wavetank.native.values import Value, select
from wavetank.semantics import floats, mode
from wavetank.semantics.context import Context
from wavetank.semantics.floats import roomy
from wavetank.semantics.vector.valu import Trait, valu

Choice = Callable[[Context, Value, Value, bool], Value]  # The greater of two, or else the lesser.
_TRAITS = Trait.SELECTS | Trait.CONTEXT


def _chain(choose: Choice, steps: tuple[bool, ...], c: Context, result: Value, *others: Value) -> Value:
    for greatest, other in zip(steps, others, strict=True):
        result = choose(c, result, other, greatest)
    return result


def _median(choose: Choice, c: Context, x: Value, y: Value, z: Value) -> Value:
    greatest, least = (_chain(choose, (step, step), c, x, y, z) for step in (True, False))
    others = select(roomy(greatest) == roomy(y), choose(c, x, z, True), choose(c, x, y, True))
    middle = select(roomy(greatest) == roomy(x), choose(c, y, z, True), others)
    return select(floats.is_nan(x) | floats.is_nan(y) | floats.is_nan(z), least, middle)


def _define(t: Type, low: str, high: str, suffix: str, choose: Choice) -> None:
    chains = {low: (False,), high: (True,), low + high: (False, True), high + low: (True, False)}
    for name, steps in (chains | {f"{low}3": (False, False), f"{high}3": (True, True)}).items():
        types, function = f"{t} <- {t}" + f" {t}" * len(steps), functools.partial(_chain, choose, steps)
        valu(f"v_{name}{suffix}_{t}", types, function, _TRAITS | Trait.KEEPS_HIGH if "3" in name else _TRAITS)
        valu(f"v_pk_{name}{suffix}_{t}", types, function, _TRAITS | Trait.PACKED)
    if low == "min":
        median = functools.partial(_median, choose)
        valu(f"v_med3{suffix}_{t}", f"{t} <- {t} {t} {t}", median, _TRAITS | Trait.KEEPS_HIGH)


for t in floats.FLOATS:
    _define(t, "min", "max", "", lambda c, a, b, up: floats.extreme(a, b, up, bool(c.form.mode & mode.IEEE)))
    _define(t, "min", "max", "_num", lambda c, a, b, up: floats.extreme_number(a, b, up))
    _define(t, "minimum", "maximum", "", lambda c, a, b, up: floats.extreme_or_nan(a, b, up))
