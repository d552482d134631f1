"""Images and samplers: descriptors from AMD's manuals, and sampling as Vulkan's specification has it."""

import functools
import itertools
import math
from dataclasses import dataclass

from tests.semantics.reference.bits import join
from tests.semantics.reference.floats import F32
from tests.semantics.reference.formats import LAYOUTS, Format
from tests.semantics.reference.memory import read

TYPES = {"1D": 8, "2D": 9, "3D": 10, "1D_ARRAY": 12, "2D_ARRAY": 13}
# By a texel's bytes: where each bit of its number in a block comes from, the lowest first.
SWIZZLES = {1: "xxxxyyyy", 2: "xxxyyyx", 4: "xxyyyx", 8: "xyyxx", 16: "yyxx"}
WRAP, MIRROR, EDGE, ONCE_EDGE, HALF_BORDER, ONCE_HALF_BORDER, BORDER, ONCE_BORDER = range(8)
NEVER, LESS, EQUAL, LESS_EQUAL, GREATER, NOT_EQUAL, GREATER_EQUAL, ALWAYS = range(8)


def from_srgb(value):
    return value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4


@functools.cache
def _numbers(format, srgb, element):
    channels = format.unpack(element, F32)
    if not format.kind.endswith("INT"):
        channels = [float(F32.number(bits)) for bits in channels]
    return [from_srgb(value) if srgb and index < 3 else value for index, value in enumerate(channels)]


@dataclass
class Image:
    dimension: str
    format: Format
    size: tuple  # Width, height, and depth or layers.
    levels: int = 1
    tiled: bool = True
    srgb: bool = False
    selects: tuple = (4, 5, 6, 7)
    base_level: int = 0
    base_layer: int = 0

    @property
    def axes(self):
        return int(self.dimension[0])

    @property
    def is_array(self):
        return "ARRAY" in self.dimension

    @property
    def last_level(self):
        """Counted from the base level, as all levels here are."""
        return self.levels - 1 - self.base_level

    def extent(self, level):
        width, height, depth = (max(side >> self.base_level + level, 1) for side in self.size)
        return width, height, depth if self.axes == 3 else self.size[2] - self.base_layer

    @property
    def _swizzle(self):
        return SWIZZLES[self.format.size] if self.tiled else "x" * len(SWIZZLES[self.format.size])

    def _blocks(self, level):
        """Across and down."""
        return [-(-self.extent(level)[n] >> self._swizzle.count(axis)) for n, axis in enumerate("xy")]

    @functools.cached_property
    def _starts(self):
        levels = range(-self.base_level, self.last_level + 1)
        return [0, *itertools.accumulate(math.prod(self._blocks(level)) for level in levels)]

    def _start(self, level):
        return self._starts[self.base_level + level]

    @property
    def nbytes(self):
        return 256 * self._start(self.last_level + 1) * self.size[2]

    def offset(self, level, position):
        """None if it is out of range."""
        if not 0 <= level <= self.last_level:
            return None
        if not all(0 <= part < side for part, side in zip(position, self.extent(level), strict=True)):
            return None
        rest, inside = dict(zip("xyz", position, strict=True)), 0
        for bit, axis in enumerate(self._swizzle):
            inside |= (rest[axis] & 1) << bit
            rest[axis] >>= 1
        block = (rest["z"] + self.base_layer) * self._start(self.last_level + 1) + self._start(level)
        return 256 * (block + rest["y"] * self._blocks(level)[0] + rest["x"]) + inside * self.format.size

    def channels(self, memory, level, position):
        at = self.offset(level, position)
        return None if at is None else _numbers(self.format, self.srgb, read(memory, at, self.format.size))

    def swizzled(self, channels):
        return [{0: 0, 1: 1, **dict(enumerate(channels, 4))}.get(select, 0) for select in self.selects]

    def descriptor(self, target, address):
        generation, (width, height, depth) = int(target[3:-2]), (side - 1 for side in self.size)
        tiling = {8: (8, 13), 11: (0, 2)}.get(generation, (0, 1))[self.tiled]
        bits = address >> 8 | height << 78 | join(self.selects, 3) << 96
        bits |= tiling << 116 | TYPES[self.dimension] << 124 | depth << 128
        if generation == 12:
            format = 64 + len(self.format.widths) // 2 if self.srgb else self.format.code(generation)
            bits |= self.levels - 1 << 44 | format << 49 | self.base_level << 57 | width << 62
            return bits | self.levels - 1 << 111 | self.base_layer << 144
        bits |= self.base_level << 108 | self.levels - 1 << 112
        if generation < 10:
            numeric = 9 if self.srgb else self.format.code(generation) & 7
            bits |= 1 + LAYOUTS.index(self.format.layout) << 52 | numeric << 58 | width << 64
            bits |= (self._blocks(-self.base_level)[0] << self._swizzle.count("x")) - 1 << 141
            return (
                bits | self.base_layer << 160 | (depth << 173 if generation == 8 else self.levels - 1 << 188)
            )
        srgb = (128 if generation == 10 else 64) + len(self.format.widths) // 2
        bits |= (
            (srgb if self.srgb else self.format.code(generation)) << 52 | width << 62 | self.base_layer << 144
        )
        return bits | (1 << 95 | self.levels - 1 << 164 if generation == 10 else self.levels - 1 << 48)


@dataclass
class Sampler:
    clamps: tuple = (EDGE,) * 3
    magnifies: int = 0  # 1 for linear.
    shrinks: int = 0
    across: int = 0  # 0 for none, 1 for point and 2 for linear.
    mip: int = 0
    unnormalized: bool = False
    border: int = 0
    compare: int = NEVER
    reduction: int = 0
    min_lod: float = 0
    max_lod: float = 15
    bias: float = 0

    def descriptor(self, generation):
        bits = join(self.clamps, 3) | self.compare << 12 | self.unnormalized << 15 | self.reduction << 29
        bits |= join([int(256 * self.min_lod), int(256 * self.max_lod)], 13 if generation == 12 else 12) << 32
        bits |= int(256 * self.bias) % 2**14 << 64
        return (
            bits | join([self.magnifies, self.shrinks, self.across, self.mip], 2) << 84 | self.border << 126
        )


def _wrapped(index, side, mode):
    if mode == WRAP:
        return index % side
    if mode == MIRROR:
        return min(index % (2 * side), 2 * side - 1 - index % (2 * side))
    if mode in (ONCE_EDGE, ONCE_BORDER) and index < 0:
        index = -1 - index
    return min(max(index, 0), side - 1) if mode in (EDGE, ONCE_EDGE) else index


def _along(point, side, mode, linear):
    """The texels of one axis, with their weights."""
    if mode in (HALF_BORDER, ONCE_HALF_BORDER):
        point = min(max(abs(point) if mode == ONCE_HALF_BORDER else point, 0), side - 0.5 * (not linear))
    if not linear:
        return [(_wrapped(math.floor(point), side, mode), 1)]
    low, fraction = divmod(point - 0.5, 1)
    return [(_wrapped(int(low), side, mode), 1 - fraction), (_wrapped(int(low) + 1, side, mode), fraction)]


@dataclass
class Lookup:
    """One lane's sample."""

    image: Image
    sampler: Sampler
    memory: object
    point: list
    layer: float = 0
    offsets: tuple = (0, 0, 0)
    lod: float = 0
    bias: float = 0
    clamp: float = 0
    gradients: list | None = None  # Across and down.
    reference: float | None = None

    def raw_lod(self):
        lod = self.lod
        if self.gradients:
            scales = (1, 1, 1) if self.sampler.unnormalized else self.image.extent(0)
            length = max(
                math.hypot(*(a * b for a, b in zip(g, scales, strict=False))) for g in self.gradients
            )
            lod = math.log2(length) if length else -1000
        return round(256 * (lod + self.bias)) / 256 + self.sampler.bias

    def _lod(self):
        return min(max(self.raw_lod(), self.sampler.min_lod, self.clamp), self.sampler.max_lod)

    def level(self, blends=True):
        level = min(self._lod(), self.image.last_level if self.sampler.mip else 0)
        return level if self.sampler.mip == 2 and blends else math.floor(level + 0.5)

    def _axes(self, level, linear):
        extent, found = self.image.extent(level), [[(0, 1)]] * 3
        for axis, part in enumerate(self.point):
            point = (part if self.sampler.unnormalized else part * extent[axis]) + self.offsets[axis]
            found[axis] = _along(point, extent[axis], self.sampler.clamps[axis], linear[axis])
        if self.image.is_array:
            found[2] = [(min(max(round(self.layer), 0), extent[2] - 1), 1)]
        return found

    def _texel(self, level, position):
        border = [(0, 0, 0, 0), (0, 0, 0, 1), (1, 1, 1, 1)][self.sampler.border]
        channels = self.image.channels(self.memory, level, position) or border
        if self.reference is not None:
            given = min(max(self.reference, 0), 1) if self.image.format.kind == "UNORM" else self.reference
            relation = {LESS: given < channels[0], EQUAL: given == channels[0], GREATER: given > channels[0]}
            channels = [
                float(any(self.sampler.compare & bit and holds for bit, holds in relation.items()))
            ] * 4
        return self.image.swizzled(channels)

    def sample(self):
        sampler, blends = self.sampler, not self.image.format.kind.endswith("INT")
        linear = blends and (sampler.shrinks if self._lod() > 0 else sampler.magnifies)
        filters = linear, linear, blends and sampler.across == 2 if sampler.across else linear
        low, fraction = divmod(self.level(blends), 1)
        weighted = [
            (self._texel(level, [index for index, _ in corner]), weight)
            for level, share in ((int(low), 1 - fraction), (int(low) + 1, fraction))
            if share
            for corner in itertools.product(*self._axes(level, filters))
            if (weight := share * math.prod(weight for _, weight in corner))
        ]
        if sampler.reduction:
            pick = min if sampler.reduction == 1 else max
            return [pick(texel[component] for texel, _ in weighted) for component in range(4)]
        return [sum(texel[component] * weight for texel, weight in weighted) for component in range(4)]

    def gather(self, component):
        level = self.level(blends=False)
        xs, ys, ((z, _),) = self._axes(level, (True, True, False))
        corners = (0, 1), (1, 1), (1, 0), (0, 0)
        return [self._texel(level, (xs[i][0], ys[j][0], z))[component] for i, j in corners]
