"""Reads an image's descriptor, and finds what is wrong with it or with a sampler's."""

from enum import IntEnum
from typing import Any

from wavetank.isa import formats, images, targets
from wavetank.isa.formats import DATA_FORMATS
from wavetank.isa.images import SAMPLER_FIELDS, Clamp, Dimension
from wavetank.isa.targets import Target
from wavetank.native import U32, Array, compiled, ops
from wavetank.native.primitives import lowest_bit
from wavetank.native.types import i64, u32
from wavetank.native.values import Value, constant, select, vector
from wavetank.semantics.memory.formats import Format, Numeric, look_up
from wavetank.semantics.memory.images.state import Texture, Use
from wavetank.semantics.state import Fault, Wave
from wavetank.support.errors import Error, KernelFault, UnsupportedInstruction

# What reading a descriptor asks of a target. One reader is built for each base that has images.
ASKED = (
    "image_descriptor",
    "sampler_descriptor",
    "image_codes",
    "image_pitch_in_depth",
    "unified_formats",
    "format_numbers",
)
_TARGETS = tuple(target for target in map(targets.target, targets.BASES) if target.has("images"))
_NUMBERS = tuple(range(len(_TARGETS)))
_SKIPS_DEGAMMA = sum(target.has("sampler_skip_degamma") << n for n, target in enumerate(_TARGETS))
_FROM_ONE = ("width", "height", "depth", "pitch")
_STORED = (
    *("base", "base_layer", "base_level", "border_swizzle", "depth", "format", "height", "last_layer"),
    *("last_level", "max_level", "min_lod", "pitch", "selectors", "tiling", "type", "width"),
)
_BORDER_TABLE = 3
_FIRST_ANISOTROPIC = 2
_UNKNOWN_TILING = 2


class Flaw(IntEnum):
    TYPE = 0
    LEVELS = 1
    LAYERS = 2
    SELECTOR = 3
    ATOMIC_SIZE = 4
    REDUCTION = 5
    # From here on, real hardware would go on.
    DIMENSION = 6
    FORMAT = 7
    TILING = 8
    SIZE = 9
    BORDER = 10
    ANISOTROPY = 11
    LEVEL_COUNT = 12


_CAUSES = {
    Flaw.TYPE: "its image descriptor has the type {}, but an image's is 8 to 15; a HIP texture of linear "
    "memory takes only tex1Dfetch",
    Flaw.LEVELS: "its image descriptor has the base level {}, which is past its last level",
    Flaw.LAYERS: "its image descriptor has the base layer {}, which is past its last layer",
    Flaw.SELECTOR: "its image descriptor has the reserved dst_sel {}",
    Flaw.ATOMIC_SIZE: "an image atomic must be as wide as a texel, which here has {} bytes",
    Flaw.REDUCTION: "its sampler has the reserved filter mode {}",
    Flaw.DIMENSION: "cube maps and MSAA images (descriptor type {}) are not simulated",
    Flaw.FORMAT: "the image format {} is not simulated",
    Flaw.TILING: "the tiling mode {} is not simulated; use a linear image, or one from gpu.image",
    Flaw.SIZE: f"its image descriptor spans {{:,}} texels; the limit is {images.MAX_TEXELS:,}",
    Flaw.LEVEL_COUNT: f"its image descriptor has {{}} levels; the limit is {images.MAX_LEVELS}",
    Flaw.BORDER: "border colours from a table (type {}) are not simulated",
    Flaw.ANISOTROPY: "anisotropic filtering ({}:1) is not simulated",
}


def explain(detail: int) -> tuple[type[Error], str]:
    """The class and the cause of the error for a BAD_DESCRIPTOR."""
    flaw = Flaw(detail & 0xFF)
    return UnsupportedInstruction if flaw >= Flaw.DIMENSION else KernelFault, _CAUSES[flaw].format(
        detail >> 8
    )


@compiled
def reject(wave: Wave, texture: Texture, flaw: int, number: int) -> bool:
    wave.fault, wave.fault_lane = Fault.BAD_DESCRIPTOR, lowest_bit(texture.lanes)
    wave.detail = number << 8 | flaw
    return False


def _field(address: Any, first: int, width: int) -> Value:
    return ops.load(i64, address, first // 8) >> first % 8 & (1 << width) - 1


def sampler_field(texture: Any, name: str) -> Any:
    return _field(texture.sampler, *SAMPLER_FIELDS[name])


def format_of(texture: Any) -> Format:
    return Format(texture.entry.to(u32))


def number_of(target: Target) -> int:
    """What `Texture.target` holds for it."""
    return _TARGETS.index(target)


def _read_fields(texture: Any, number: int) -> None:
    """Emit the reading for one target. `tiling` becomes 0 for linear and 1 for tiled."""
    target = _TARGETS[number]
    fields = target.fields("image_descriptor")
    values = {name: _field(texture.words.address, *fields[name]) for name in _STORED if name in fields}
    values.setdefault("last_layer", values["depth"])
    for name in _STORED:
        setattr(texture, name, values.get(name, 0) + (name in _FROM_ONE))
    if target.has("image_pitch_in_depth"):
        texture.pitch = select(texture.type <= images.FIRST_TYPE + Dimension.PLANE, texture.pitch, 1)
    linear, tiled = images.tiling_modes(target)
    mode = values["tiling"]
    texture.tiling = select(mode == linear, 0, select(mode == tiled, 1, mode + _UNKNOWN_TILING))
    buffer_format, texture.is_srgb = _as_buffer_format(target, values["format"])
    texture.entry = look_up(target, buffer_format)


def _read_lod_range(texture: Any, number: int) -> None:
    fields = _TARGETS[number].fields("sampler_descriptor")
    texture.least_lod, texture.most_lod = (
        _field(texture.sampler, *fields[name]) for name in ("min_lod", "max_lod")
    )


def _as_buffer_format(target: Target, number: Value) -> tuple[Value, Value]:
    """Its number among the formats of typed buffers, or 0; and whether it is sRGB on top of that."""
    if not target.has("unified_formats"):
        data, numeric = number & 63, number >> 6
        plain = select((data < len(DATA_FORMATS)) & (numeric <= Numeric.FLOAT), data << 3 | numeric, 0)
    else:
        plain = select(number < images.first_srgb(target), number, 0)
    is_srgb = number != number
    for name in images.SRGB_DATA:
        unorm = formats.number(target, name, Numeric.UNORM)
        matches = number == images.format_number(target, name, images.SRGB)
        plain, is_srgb = select(matches, unorm, plain), is_srgb | matches
    return plain, is_srgb


def _texel_bytes(texture: Any) -> Any:
    return format_of(texture).size.to(i64)


def _is_unorm8(texture: Any) -> Any:
    format = format_of(texture)
    return (format.widths[0] == 8) & (format.numeric == Numeric.UNORM)


def _tiling(shift: Any, part: int) -> Any:
    return vector(i64, [tiling[part] for tiling in images.TILINGS])[shift]


def axes_of(dimension: Any) -> Any:
    axes = {Dimension.LINE: 1, Dimension.LINES: 1, Dimension.VOLUME: 3}
    return vector(i64, [axes.get(each, 2) for each in Dimension])[dimension & 7]


def has_layers(dimension: Any) -> Any:
    layered = Dimension.CUBE, Dimension.LINES, Dimension.PLANES, Dimension.MSAA_ARRAY
    return constant(i64, sum(1 << each for each in layered)) >> dimension & 1 != 0


@compiled
def read_image(wave: Wave, texture: Texture) -> bool:
    any_bits, count = 0, 4 if texture.use & Use.SHORT_DESCRIPTOR else 8
    for index in range(8):
        texture.words[index] = Array.at(U32, texture.image)[index] if index < count else 0
        any_bits |= texture.words[index] & (0x7FFFFFFF if index == 2 else -1)  # Less the resource level.
    for number in _NUMBERS:
        if texture.target == number:
            _read_fields(texture, number)
    dimension = texture.type - images.FIRST_TYPE
    if any_bits and dimension < 0:
        return reject(wave, texture, Flaw.TYPE, texture.type)
    texture.axes, texture.is_layered = axes_of(dimension), has_layers(dimension)
    for component in range(4):
        selector = texture.selectors >> 3 * component & 7
        if images.ONE < selector < images.RED:
            return reject(wave, texture, Flaw.SELECTOR, selector)
    if not texture.format:  # Nothing is bound, so every texel is out of range.
        texture.entry = texture.size_shift = texture.base_level = texture.last_level = 0
        return True
    return _check(wave, texture, dimension) and _lay_out(wave, texture)


@compiled
def _check(wave: Wave, texture: Texture, dimension: int) -> bool:
    size = _texel_bytes(texture)
    if dimension == Dimension.CUBE or dimension >= Dimension.MSAA:
        return reject(wave, texture, Flaw.DIMENSION, texture.type)
    if size.bit_count() != 1:
        return reject(wave, texture, Flaw.FORMAT, texture.format)
    if texture.tiling >= _UNKNOWN_TILING:
        return reject(wave, texture, Flaw.TILING, texture.tiling - _UNKNOWN_TILING)
    if texture.base_level > texture.last_level:
        return reject(wave, texture, Flaw.LEVELS, texture.base_level)
    if max(texture.max_level, texture.last_level) >= images.MAX_LEVELS:
        return reject(wave, texture, Flaw.LEVEL_COUNT, max(texture.max_level, texture.last_level) + 1)
    if texture.is_layered and texture.base_layer > texture.last_layer:
        return reject(wave, texture, Flaw.LAYERS, texture.base_layer)
    texture.size_shift = lowest_bit(size)
    return True


@compiled
def _lay_out(wave: Wave, texture: Texture) -> bool:
    """Layer follows layer, and each holds all its levels. From here on `depth` counts the view's layers."""
    texture.base *= images.BLOCK_BYTES
    if texture.axes == 1:
        texture.height = 1
    if texture.axes == 3:
        texture.base_layer = 0
    else:
        texture.depth = texture.last_layer - texture.base_layer + 1 if texture.is_layered else 1
    texture.x_bits = _tiling(texture.size_shift, 0) * texture.tiling
    texture.y_bits = _tiling(texture.size_shift, 1) * texture.tiling
    rows, columns = 1 << texture.y_bits, images.BLOCK_BYTES >> texture.size_shift + texture.y_bits
    start = 0
    for level in range(max(texture.max_level, texture.last_level) + 1):
        pitch = max(texture.width >> level, 1) + columns - 1 & -columns
        if level == 0 and not texture.tiling and texture.pitch >= max(texture.width, 2):
            pitch = texture.pitch
        texture.starts[level], texture.pitches[level] = start, pitch
        start += pitch * (max(texture.height >> level, 1) + rows - 1 & -rows)
    texture.layer_texels = start
    texels = start * (texture.base_layer + texture.depth)
    return texels <= images.MAX_TEXELS or reject(wave, texture, Flaw.SIZE, texels)


@compiled
def read_sampler(wave: Wave, texture: Texture) -> bool:
    for number in _NUMBERS:
        if texture.target == number:
            _read_lod_range(texture, number)
    if sampler_field(texture, "reduction") == 3:
        return reject(wave, texture, Flaw.REDUCTION, 3)
    for axis in range(texture.axes):
        has_border = sampler_field(texture, "clamps") >> 3 * axis & 7 >= Clamp.HALF_BORDER
        if has_border and sampler_field(texture, "border") == _BORDER_TABLE:
            return reject(wave, texture, Flaw.BORDER, _BORDER_TABLE)
    ratio = sampler_field(texture, "anisotropy")
    filters = sampler_field(texture, "mag_filter") | sampler_field(texture, "min_filter")
    if ratio and filters >= _FIRST_ANISOTROPIC and texture.use & (Use.GRADIENTS | Use.QUADS):
        return reject(wave, texture, Flaw.ANISOTROPY, 1 << ratio)
    if sampler_field(texture, "force_degamma") and _is_unorm8(texture):
        texture.is_srgb = True
    if sampler_field(texture, "skip_degamma") and _SKIPS_DEGAMMA >> texture.target & 1:
        texture.is_srgb = False
    return True
