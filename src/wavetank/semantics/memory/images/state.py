"""The working space of an image instruction. Afterwards it tells which texels were touched."""

from enum import IntEnum
from typing import Annotated, Any

from wavetank.isa.images import MAX_LEVELS
from wavetank.native import U32, Array, Length, Struct, compiled, ops
from wavetank.native.types import Type, boolean, i64, u16, u32
from wavetank.native.values import Value, select
from wavetank.semantics.state import MAX_LANES, Access

ROW = 16  # Lanes.
WHOLE_ROW = (1 << ROW) - 1
MAX_ADDRESSES = 13  # In registers.
CORNERS = 8  # Of the cube of texels around a point.
TAPS = 2 * CORNERS  # In two levels.
STAGING_BYTES = 8 * 4 * MAX_LANES  # Moves and atomics use the start of `Access.data`.


class Use:
    """The bits of `Texture.use`: what the opcode and its modifiers ask for."""

    SAMPLES = 1 << 0
    HALF_ADDRESSES = 1 << 1
    HALF_GRADIENTS = 1 << 2
    HALF_DATA = 1 << 3
    UNNORMALIZED = 1 << 4
    LAYERED = 1 << 5  # GCN's da bit.
    SHORT_DESCRIPTOR = 1 << 6
    LEVEL = 1 << 7  # The address ends in a level ...
    CLAMP = 1 << 8  # ... or in the least level of detail.
    OFFSET = 1 << 9
    BIAS = 1 << 10
    COMPARE = 1 << 11
    GRADIENTS = 1 << 12
    QUADS = 1 << 13  # The gradients are the differences between neighbouring lanes.
    GATHER = 1 << 14
    PACKED = 1 << 15
    SIGNED = 1 << 16
    LEVEL_ONLY = 1 << 17  # The address is nothing but a level.
    GIVES_LOD = 1 << 18
    PAIRED_DATA = 1 << 19  # Two halves share a register, as they do after gfx8.


class Part(IntEnum):
    """The rows of `Texture.parts`. Those that an instruction lacks are zero."""

    X = 0
    Y = 1
    Z = 2  # Or the layer.
    LEVEL = 3
    OFFSET = 4
    BIAS = 5
    COMPARE = 6
    ACROSS = 7  # Three gradients,
    DOWN = 10  # and three more.


PARTS = Part.DOWN + 3


class Texture(Struct):
    # From the handler.
    use: int
    dmask: int
    target: int  # From `descriptors.number_of`.
    stated_dimension: int  # -1 on GCN, where only the descriptor knows it.
    lanes: int  # EXEC.
    image: int  # The host addresses of the operands.
    sampler: int
    least_lod: int  # The sampler's, as is the next.
    most_lod: int
    data: int
    data_dwords: int
    registers: Annotated[Array[int], Length(MAX_ADDRESSES)]
    # The image descriptor, and then those of its fields that differ between targets.
    words: Annotated[Array[U32], Length(10)]
    base: int
    format: int
    width: int  # Those of sizes count from 1 here.
    height: int
    depth: int
    pitch: int
    base_level: int
    last_level: int
    max_level: int
    base_layer: int
    last_layer: int
    min_lod: int
    tiling: int
    type: int
    selectors: int
    border_swizzle: int
    # What follows from them.
    entry: int  # Of the format; 0 if no image is bound.
    is_srgb: bool
    is_layered: bool
    axes: int
    size_shift: int  # Of a texel's bytes.
    x_bits: int
    y_bits: int
    layer_texels: int
    starts: Annotated[Array[int], Length(MAX_LEVELS)]  # Of each level in a layer, in texels.
    pitches: Annotated[Array[int], Length(MAX_LEVELS)]
    # A tap is one texel for each lane.
    tap_lanes: Annotated[Array[int], Length(TAPS)]  # Those that needed it,
    tap_reads: Annotated[Array[int], Length(TAPS)]  # those for which it lay in the image,
    tap_unused: Annotated[Array[int], Length(TAPS)]  # and those that fetched it but gave it no weight.
    recalled: int  # The one that `Access` shows.
    indices: Annotated[Array[U32], Length(TAPS * MAX_LANES)]
    parts: Annotated[Array[U32], Length(PARTS * MAX_LANES)]
    results: Annotated[Array[U32], Length(4 * MAX_LANES)]
    texel: Annotated[Array[U32], Length(8 * MAX_LANES)]  # By dst_sel: zero, one, and the stored channels.


@compiled
def texture_of(access: Access) -> Texture:
    return Texture.at(access.data.address + STAGING_BYTES)


@compiled
def recall(access: Access, tap: int) -> int:
    """Make `Access` show one tap of the last image instruction. Returns its lanes."""
    texture = texture_of(access)
    base, shift = texture.base, texture.size_shift
    for lane in range(MAX_LANES):
        access.addresses[lane] = base + (texture.indices[tap * MAX_LANES + lane] << shift)
    access.lanes, texture.recalled = texture.tap_reads[tap], tap
    return access.lanes


def get(rows: Any, index: Any, first: Any, type: Type = u32) -> Value:
    """Emit a read of 16 lanes from `first` on, in one of an array's rows."""
    return ops.load(type.of(ROW), rows.address, 4 * (MAX_LANES * index + first))


def put(rows: Any, index: Any, first: Any, value: Value) -> None:
    ops.store(value.splat(ROW), rows.address, 4 * (MAX_LANES * index + first))


def spread(lanes: Any) -> Value:
    """The lowest 16 bits of a mask, as a boolean for each lane."""
    return ops.word(lanes).to(u16).reshape(boolean.of(ROW))


def ballot(conditions: Value) -> Value:
    return conditions.splat(ROW).reshape(u16).to(i64)


def merge(address: Any, offset: Any, value: Value, lanes: Any) -> None:
    """Emit a write of some of 16 lanes."""
    ops.store(select(spread(lanes), value, ops.load(value.type, address, offset)), address, offset)
