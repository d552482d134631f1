"""Which levels a sample takes, and where it falls among their texels. Fractions have eight bits."""

from typing import Any, NamedTuple

from wavetank.isa.images import FRACTION_BITS, MAX_LEVELS, Clamp
from wavetank.native import flow, ops
from wavetank.native.types import f32, i32
from wavetank.native.values import Value, constant, select
from wavetank.semantics import bits, floats
from wavetank.semantics.memory.images.descriptors import sampler_field
from wavetank.semantics.memory.images.state import ROW, Part, Use, get
from wavetank.semantics.vector.transcendental import log2

UNIT = 1 << FRACTION_BITS
_FAR = 2.0**21  # In texels. Twice as far would not fit a fixed-point number.
_QUAD = 4
_LOD_BIAS_BITS = 14


def _fixed(real: Value, limit: float, how: str = "roundeven") -> Value:
    """NaN gives 0."""
    bounded = select(floats.is_nan(real), 0.0, ops.clip(real, -limit, limit))
    return floats.rounded(how, bounded * UNIT).to(i32)


def _is_normalized(texture: Any) -> Value:
    normalized: Value = (texture.use & Use.UNNORMALIZED == 0) & (sampler_field(texture, "unnormalized") == 0)
    return normalized


def _gradient(texture: Any, first: Any, direction: int, axis: int) -> Value:
    """Each four lanes are a square: its top left, its top right, and then the two below."""
    own = get(texture.parts, axis, first, f32)
    corner, neighbour = (
        own.shuffle([lane - lane % _QUAD + step for lane in range(ROW)]) for step in (0, 1 + direction)
    )
    given = get(texture.parts, Part.ACROSS + 3 * direction + axis, first, f32)
    return select(texture.use & Use.QUADS != 0, neighbour - corner, given)


def _from_gradients(texture: Any, first: Any) -> list[Value]:
    squares = [constant(f32.of(ROW), 0)] * 2
    for axis, side in enumerate((texture.width, texture.height, texture.depth)):
        scale = select(_is_normalized(texture), ops.maximum(side >> texture.base_level, 1), 1).to(f32)
        for direction in range(2):
            step = select(texture.axes > axis, _gradient(texture, first, direction, axis) * scale, 0.0)
            squares[direction] += step * step
    return [(log2(ops.maximum(*squares)) * 0.5).to(f32)]


def level_of_detail(texture: Any, first: Any) -> tuple[Value, Value]:
    """As it is worked out, and within the sampler's limits. Both count from the base level."""
    last = get(texture.parts, Part.LEVEL, first, f32)
    (real,) = flow.choose(
        texture.use & (Use.GRADIENTS | Use.QUADS) != 0,
        lambda: _from_gradients(texture, first),
        lambda: [select(texture.use & Use.LEVEL != 0, last, 0.0)],
    )
    bias = bits.low_bits(sampler_field(texture, "lod_bias").to(i32), _LOD_BIAS_BITS)
    raw = _fixed(real + get(texture.parts, Part.BIAS, first, f32), 4.0 * MAX_LEVELS) + bias
    least = ops.maximum(texture.least_lod, texture.min_lod - texture.base_level * UNIT).to(i32)
    floor = ops.maximum(select(texture.use & Use.CLAMP != 0, _fixed(last, MAX_LEVELS), 0), least)
    return raw, ops.clip(raw, floor, texture.most_lod.to(i32))


class Span(NamedTuple):
    """The two texels on either side of a point, along one axis. The border is at -1."""

    low: Value
    high: Value
    fraction: Value  # The weight of `high`.


def span(texture: Any, axis: int, first: Any, size: Value, is_linear: Value) -> Span:
    mode = sampler_field(texture, "clamps") >> 3 * axis & 7
    coordinate, is_normalized = get(texture.parts, axis, first, f32), _is_normalized(texture)
    # Taking off whole periods first is exact, and keeps the fraction of a point that is far away.
    near = coordinate - floats.rounded("roundeven", coordinate * 0.5) * 2
    scaled = select(is_normalized, select(mode <= Clamp.MIRROR, near, coordinate) * size.to(f32), coordinate)
    truncates = ~is_linear & (sampler_field(texture, "truncate") != 0)
    point = _fixed(select(truncates, floats.rounded("floor", scaled), scaled), _FAR)
    point += bits.low_bits(get(texture.parts, Part.OFFSET, first, i32) >> 8 * axis, 6) * UNIT
    within = ops.clip(
        select(mode == Clamp.MIRROR_ONCE_HALF_BORDER, abs(point), point),
        0,
        size * UNIT - (~is_linear).to(i32),
    )
    point = select(mode | 1 == Clamp.MIRROR_ONCE_HALF_BORDER, within, point)
    point = select(is_linear, point - UNIT // 2, point & -UNIT)
    low = point >> FRACTION_BITS
    return Span(_in_range(low, size, mode), _in_range(low + 1, size, mode), point & UNIT - 1)


def _in_range(index: Value, size: Value, mode: Value) -> Value:
    def repeating() -> list[Value]:
        period = size << mode
        turns = floats.rounded("floor", (index.to(f32) + 0.5) / period.to(f32))
        rest = index - turns.to(i32) * period
        return [select(rest < size, rest, period - 1 - rest)]

    def ending() -> list[Value]:
        mirrors = (mode == Clamp.MIRROR_ONCE_EDGE) | (mode == Clamp.MIRROR_ONCE_BORDER)
        folded = select((index < 0) & mirrors, ~index, index)
        outside = select(mode <= Clamp.MIRROR_ONCE_EDGE, ops.clip(folded, 0, size - 1), -1)
        return [select(folded.unsigned < size, folded, outside)]

    return flow.choose(mode <= Clamp.MIRROR, repeating, ending)[0]


def layer(texture: Any, first: Any, count: Value) -> Span:
    nearest = ops.clip(
        floats.rounded("roundeven", get(texture.parts, Part.Z, first, f32)).to(i32), 0, count - 1
    )
    return Span(nearest, nearest, nearest.like(0))
