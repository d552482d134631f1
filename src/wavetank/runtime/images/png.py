"""PNG files as arrays."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank import files, output_files
from wavetank.errors import FileError
from wavetank.isa.images import MAX_SIDE

MAX_BYTES = 2 << 30


def read(path: files.PathLike) -> NDArray[Any]:
    """Rows of RGBA pixels. They are uint8, or uint16 for 16-bit grey."""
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
        return np.asarray(picture.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError, struct.error) as error:
        cause = (
            f"it is a damaged PNG file ({error})" if data.startswith(b"\x89PNG") else "it is not a PNG file"
        )
        raise FileError(f"cannot read {path}: {cause}") from None


def write(path: files.PathLike, pixels: NDArray[Any], overwrite: bool) -> None:
    """Rows of grey values (uint8 or uint16), or of RGB or RGBA pixels (uint8)."""
    from PIL import Image

    with output_files.writing(path, output_files.ARRAY, overwrite=overwrite) as stream:
        Image.fromarray(np.ascontiguousarray(pixels)).save(stream, "PNG")
