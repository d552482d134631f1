"""PNG files as arrays."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.isa.images import MAX_SIDE
from wavetank.support import files, output_files
from wavetank.support.errors import FileError

MAX_BYTES = 2 << 30
# Pillow keeps only the high bytes of 16-bit colour. By the layout that it names: one that gives the low bytes
# instead, and the channels that they then lie in.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [1, 1, 1, 3]),
}


def read(path: files.PathLike, deep_colour: bool = False) -> NDArray[Any]:
    """Rows of RGBA pixels. 16-bit grey gives uint16, and so does 16-bit colour with `deep_colour`."""
    from PIL import PngImagePlugin

    data = files.read_bytes(path, MAX_BYTES)
    try:
        # Opening it this way skips Pillow's limit on pixels, which is below the hardware's.
        picture = PngImagePlugin.PngImageFile(io.BytesIO(data))
        if max(picture.size) > MAX_SIDE:
            raise FileError(
                f"cannot read {path}: it is {picture.width:,} x {picture.height:,} pixels; "
                f"the limit is {MAX_SIDE:,} a side"
            )
        if picture.mode.startswith("I"):
            grey = np.asarray(picture, np.uint16)
            return np.stack([grey, grey, grey, np.full_like(grey, 0xFFFF)], axis=-1)
        if deep_colour and picture.tile[0].args in _LOW_BYTES:
            return _all_bits(picture, PngImagePlugin.PngImageFile(io.BytesIO(data)))
        return np.asarray(picture.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError, struct.error) as error:
        cause = (
            f"it is a damaged PNG file ({error})" if data.startswith(b"\x89PNG") else "it is not a PNG file"
        )
        raise FileError(f"cannot read {path}: {cause}") from None


def _all_bits(picture: Any, again: Any) -> NDArray[np.uint16]:
    layout, channels = _LOW_BYTES[again.tile[0].args]
    again.tile = [again.tile[0]._replace(args=layout)]
    pixels = np.full((picture.height, picture.width, 4), 0xFFFF, np.uint16)
    pixels[..., : len(channels)] = np.asarray(picture, np.uint16) << 8 | np.asarray(again)[..., channels]
    if (clear := picture.info.get("transparency")) is not None:
        pixels[(pixels[..., :3] == clear).all(axis=-1), 3] = 0
    return pixels


def write(path: files.PathLike, pixels: NDArray[Any], overwrite: bool) -> None:
    """Rows of grey values (uint8 or uint16), or of RGB or RGBA pixels (uint8)."""
    from PIL import Image

    with output_files.writing(path, output_files.ARRAY, overwrite=overwrite) as stream:
        Image.fromarray(np.ascontiguousarray(pixels)).save(stream, "PNG")
