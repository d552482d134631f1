"""What AMD's runtime hands a kernel for an image: the hardware's descriptor, and three dwords after it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.isa import formats, images
from wavetank.isa.images import Dimension
from wavetank.isa.targets import Target
from wavetank.runtime.images.formats import ImageFormat
from wavetank.runtime.images.layout import SurfaceLayout

DIMENSIONS = {
    "1d": Dimension.LINE,
    "2d": Dimension.PLANE,
    "3d": Dimension.VOLUME,
    "1d_array": Dimension.LINES,
    "2d_array": Dimension.PLANES,
}
# HSA's numbers, from which the device libraries answer get_image_channel_data_type and _order.
_CHANNEL_TYPES = {
    **{("snorm", 8): 0, ("snorm", 16): 1, ("unorm", 8): 2, ("srgb", 8): 2, ("unorm", 16): 3},
    **{("sint", 8): 8, ("sint", 16): 9, ("sint", 32): 10},
    **{("uint", 8): 11, ("uint", 16): 12, ("uint", 32): 13, ("float", 16): 14, ("float", 32): 15},
}
_CHANNEL_ORDERS = {"r": 1, "rg": 3, "rgba": 8, "bgra": 9, "srgba": 14, "sbgra": 15}
_BORDER_ZYXW = 4


def dwords(bits: int, count: int) -> NDArray[np.uint32]:
    """A descriptor as an array that cannot be written."""
    return np.frombuffer(bits.to_bytes(4 * count, "little"), np.uint32)


class View(NamedTuple):
    """What a descriptor says of an image."""

    target: Target
    address: int
    format: ImageFormat
    kind: str
    layout: SurfaceLayout


def describe(image: View) -> NDArray[np.uint32]:
    format = image.format
    order = _CHANNEL_ORDERS[f"s{format.order}" if format.numeric == "srgb" else format.order]
    extra = _CHANNEL_TYPES[format.numeric, format.bits] | order << 32 | image.layout.width << 64
    return dwords((_of_buffer(image) if image.kind == "1d_buffer" else _of_image(image)) | extra << 256, 12)


def _selectors(format: ImageFormat) -> int:
    picks = [
        images.RED + format.order.index(channel) if channel in format.order else images.ONE * (channel == "a")
        for channel in "rgba"
    ]
    return sum(pick << 3 * index for index, pick in enumerate(picks))


def _of_image(image: View) -> int:
    target, layout = image.target, image.layout
    has_pitch = not target.has("image_pitch_in_depth") or (not layout.tiled and image.kind in ("1d", "2d"))
    values = {
        "base": image.address // images.BLOCK_BYTES,
        "format": images.format_number(target, *image.format.hardware),
        "width": layout.width - 1,
        "height": layout.height - 1,
        "depth": layout.layers - 1,
        "last_layer": 0 if image.kind == "3d" else layout.layers - 1,
        "pitch": layout.padded(0)[1] - 1 if has_pitch else 0,
        "selectors": _selectors(image.format),
        "border_swizzle": _BORDER_ZYXW * (image.format.order == "bgra"),
        "last_level": layout.levels - 1,
        "max_level": layout.levels - 1,
        "tiling": images.tiling_modes(target)[layout.tiled],
        "type": images.FIRST_TYPE + DIMENSIONS[image.kind],
        "resource_level": 1,
    }
    return images.pack(target.fields("image_descriptor"), values)


def _of_buffer(image: View) -> int:
    """A typed buffer's, whose records are texels."""
    target, size = image.target, image.format.texel_bytes
    values = {
        "base": image.address,
        "stride": size,
        "records": image.layout.width * (size if target.has("buffer_records_in_bytes") else 1),
        "selectors": _selectors(image.format),
        "format": formats.number(target, *image.format.hardware),
        "resource_level": 1,
    }
    return images.pack(target.fields("buffer_descriptor"), values)
