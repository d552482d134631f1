"""A vector operation on one lane, with the modifiers and MODE bits that wrap them all alike."""

import functools
import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from tests.semantics.reference import bits
from tests.semantics.reference.floats import (
    DEFAULT,
    F16,
    FORMATS,
    AnyNan,
    AnyOf,
    Between,
    Either,
    Mode,
    Near,
    Number,
    Rounding,
    is_special,
    times,
)

HIDDEN = ("mode", "lane", "vcc")  # Inputs that are no operand.


class Operation(NamedTuple):
    """Types are u16, i24, f32, bf16 and the like, or "mask". A suffix, as in i32:exponent, picks samples.

    An integer result is unbounded, and a float one is exact, unless it is a Number, whose bits pass through.
    """

    results: tuple
    sources: tuple
    compute: Callable
    accumulates: bool = False  # The last source is the destination.
    literal: int | None = None  # The source that is always a literal.
    flushes: bool = False  # Denormals become zero, whatever MODE says.
    keeps_inputs: bool = False  # Denormal sources stay, whatever MODE says.
    selects: bool = False  # The result is a source, so it is not flushed again. On gfx8, nor is the source.


OPERATIONS = {}


def define(names, signature, compute, **traits):
    results, sources = (tuple(side.split()) for side in signature.split("<-"))
    operation = Operation(results, sources, compute, **traits)
    for name in bits.names(names):
        assert OPERATIONS.setdefault(name, operation) is operation, name


@functools.cache
def width(type):
    return int(re.search(r"\d+", type)[0])


def float_format(type):
    return FORMATS.get(type.partition(":")[0])


class Setting(NamedTuple):
    generation: int
    mode: Mode = DEFAULT
    clamp: bool = False
    omod: float = 1


@functools.lru_cache(1 << 19)
def evaluate(operation, setting, values):
    """The bits of each result, given the bits of each source."""
    denorm = (
        (0, 0) if operation.flushes else tuple(bits | operation.keeps_inputs for bits in setting.mode.denorm)
    )
    if setting.generation == 12:  # MODE has no IEEE and no DX10_CLAMP there, and omod flushes by itself.
        denorm = denorm if setting.omod == 1 else tuple(bits & 1 for bits in denorm)
        setting = setting._replace(mode=setting.mode._replace(dx10_clamp=True, ieee=setting.omod == 1))
    if operation.selects:
        denorm = tuple(bits | 2 * (setting.omod == 1) | (setting.generation == 8) for bits in denorm)
    setting = setting._replace(mode=setting.mode._replace(denorm=denorm))
    sources = [_source(type, value, setting) for type, value in zip(operation.sources, values, strict=True)]
    exact = operation.compute(*sources)
    nans = [source for source in sources if source != source]
    pairs = zip(operation.results, exact if len(operation.results) > 1 else [exact], strict=True)
    return tuple(_result(type, value, setting, nans) for type, value in pairs)


def _source(type, value, setting):
    if type == "mode":
        return setting.mode
    if format := float_format(type):
        number = format.number(value)
        return number.flushed() if setting.mode.flushes_input(format) else number
    return bits.signed(value, width(type)) if type[0] == "i" else value


def _result(type, value, setting, nans):
    if isinstance(value, Either):
        return AnyOf(tuple(_result(type, option, setting, nans) for option in value))
    if isinstance(value, AnyNan) and setting.clamp and setting.mode.dx10_clamp:
        return 0
    if hasattr(value, "__contains__") and not isinstance(value, Near):
        return value
    if type == "mask":
        return bool(value)
    if format := float_format(type):
        return _float_result(format, value, setting, nans)
    value = bits.saturate(value, width(type), type[0] == "i") if setting.clamp else value
    return bits.field(value, 0, width(type))


def _float_result(format, value, setting, nans):
    mode = setting.mode
    if isinstance(value, Near):
        center, error = Fraction(value.value), Fraction(value.error)
        ends = [(center - error, Rounding.UP), (center + error, Rounding.DOWN), (center, Rounding.NEAREST)]
        ends += [(center, mode.rounding(format))]
        found = [_modified(format, _round(format, *end, mode), setting) for end in ends]
        return Between(format, min(found, key=format.rank), max(found, key=format.rank))
    if value == value:
        return _modified(format, _round(format, value, mode.rounding(format), mode), setting)
    if setting.clamp and mode.dx10_clamp:
        return 0
    if isinstance(value, Number):
        return value.bits if setting.omod == 1 else AnyNan(format, quiet=False)
    # The manuals say that a NaN source comes out quiet, but not which one, nor with which sign.
    return AnyNan(format, quiet=mode.ieee) if nans else format.default_nan


def _round(format, value, rounding, mode):
    number = format.rounded(value, rounding)
    if format is F16 and mode.fp16_overflow and not is_special(value) and abs(number) > format.largest:
        number = format.number(number.bits - 1)
    return number.flushed() if mode.flushes_output(format) else number


def _modified(format, number, setting):
    mode = setting.mode
    if setting.omod != 1 and mode.flushes_output(format) and not mode.ieee:
        number = _round(format, times(number, setting.omod), mode.rounding(format), mode) or format.number(0)
    return format.round(min(number, 1) if number > 0 else 0.0) if setting.clamp else number.bits
