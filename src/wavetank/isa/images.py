"""The descriptors of images and samplers, and where an image's texels lie.

An image's fields are in tables/targets.txt, with those of a sampler that differ between targets. The
order of texels in a block is the standard 256 B swizzle of AMD's addrlib.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from wavetank.isa import formats
from wavetank.isa.targets import Target

BLOCK_BYTES = 256
MAX_SIDE = 1 << 14
MAX_LAYERS = 1 << 13
MAX_LEVELS = 16
MAX_TEXELS = 1 << 31  # Ours: a texel's index must fit a lane.
FIRST_TYPE = 8  # A descriptor's type is this plus its `Dimension`.
ONE, RED = 1, 4  # In a dst_sel field. 0 selects zero, and the other components follow red.
SRGB = 9  # As a numeric format of GCN.
SRGB_DATA = ("8", "8_8", "8_8_8_8")

Fields = Mapping[str, tuple[int, int]]  # The first bit and the width.


class Dimension(IntEnum):
    LINE = 0
    PLANE = 1
    VOLUME = 2
    CUBE = 3
    LINES = 4
    PLANES = 5
    MSAA = 6
    MSAA_ARRAY = 7


class Clamp(IntEnum):
    """What a sampler does with a coordinate that is out of range."""

    WRAP = 0
    MIRROR = 1
    EDGE = 2
    MIRROR_ONCE_EDGE = 3
    HALF_BORDER = 4
    MIRROR_ONCE_HALF_BORDER = 5
    BORDER = 6
    MIRROR_ONCE_BORDER = 7


class Tiling(NamedTuple):
    """From its lowest bit, a texel's index has `x_bits` of x, `y_bits` of y, and then the rest of x."""

    x_bits: int
    y_bits: int


LINEAR = Tiling(0, 0)
TILINGS = (Tiling(4, 4), Tiling(3, 3), Tiling(2, 3), Tiling(1, 2), Tiling(0, 2))  # For 1 to 16 bytes a texel.

SAMPLER_FIELDS: Fields = {
    "clamps": (0, 9),
    "anisotropy": (9, 3),
    "compare": (12, 3),
    "unnormalized": (15, 1),
    "force_degamma": (20, 1),
    "truncate": (27, 1),
    "reduction": (29, 2),
    "skip_degamma": (31, 1),  # With sampler_skip_degamma.
    "lod_bias": (64, 14),
    "mag_filter": (84, 2),
    "min_filter": (86, 2),
    "z_filter": (88, 2),
    "mip_filter": (90, 2),
    "border": (126, 2),
}
GATHER_PLACES = (3, 2, 0, 1)  # By corner. The results go anticlockwise from the lower left.
FRACTION_BITS = 8  # Of a level of detail, and of a position between two texels.


def pack(fields: Fields, values: Mapping[str, int]) -> int:
    """A descriptor as one number. Values for fields that the target lacks are left out."""
    bits = 0
    for name, (first, width) in fields.items():
        bits |= (values.get(name, 0) & (1 << width) - 1) << first
    return bits


def sampler_fields(target: Target) -> Fields:
    return {**SAMPLER_FIELDS, **target.fields("sampler_descriptor")}


def tiling_modes(target: Target) -> tuple[int, int]:
    """The `tiling` field of a linear and of a tiled image."""
    codes = target.numbers("image_codes")
    return codes["linear"], codes["tiled"]


def first_srgb(target: Target) -> int:
    """Unified formats have those of `SRGB_DATA` in a row, after the formats of buffers."""
    return target.numbers("image_codes")["first_srgb"]


def format_number(target: Target, data: str, numeric: int) -> int:
    """The `format` field of an image descriptor."""
    if not target.has("unified_formats"):
        return formats.DATA_FORMATS.index(data) | numeric << 6
    if numeric == SRGB:
        return first_srgb(target) + SRGB_DATA.index(data)
    return formats.number(target, data, numeric)
