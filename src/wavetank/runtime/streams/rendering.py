"""What the render backends do to an image: set a box of its largest level to one colour."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavetank.engine.memory.surface import BLOCK_BYTES
from wavetank.runtime import conversions
from wavetank.runtime.images import Image
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

Mask = NDArray[np.bool_]


def fill(image: Image, colour: ArrayLike, box: Sequence[int] | None) -> Mask:
    """Returns the texels that it set, by layer, row and column."""
    if not image.device.chip.render_pixels_per_cycle:
        raise LaunchError(f"{image.device.name} has no render backends")
    inside, texels = _inside(image, box), image.texels_of(_colour(image, colour))
    image.layout.write(
        image.allocation.data, 0, np.where(inside, texels, image.numpy().reshape(texels.shape))
    )
    return np.broadcast_to(inside, (*texels.shape[:3], 1))


def all_texels(image: Image) -> Mask:
    return np.ones((image.layout.layers, *image.layout.size(0), 1), bool)


def bytes_of(image: Image, texels: Mask) -> Mask:
    """Where these texels of its largest level lie in its memory."""
    covered = np.zeros(image.nbytes, np.uint8)
    image.layout.write(covered, 0, texels.repeat(image.layout.texel_bytes, axis=3).view(np.uint8))
    return covered.view(bool)


def coverage(image: Image, texels: Mask) -> tuple[Mask, int, Mask]:
    """The blocks that hold some of these texels, how many texels they are, and the blocks not all set."""
    blocks = bytes_of(image, texels).reshape(-1, BLOCK_BYTES)
    touched = np.asarray(blocks.any(axis=1))
    return touched, int(texels.sum()), touched & ~blocks.all(axis=1)


def is_flat(value: Any, axes: int) -> bool:
    """Whether it is a number, or an array of at most so many axes."""
    try:
        return not isinstance(value, str | bytes | os.PathLike) and np.ndim(value) <= axes
    except ValueError:
        return False


def _colour(image: Image, given: ArrayLike) -> NDArray[Any]:
    """As a shader would give it, so that (0, 0, 0, 1) is opaque black in every format."""
    if not is_flat(given, 1) or np.size(given) > 4 or np.asarray(given).dtype.kind not in "iuf":
        raise LaunchError(
            f"a colour is one number, or one for each channel, not {conversions.describe(given)}"
        )
    values = np.asarray(given)
    if image.format.is_integer:
        return values
    if image.format.numeric != "float" and values.dtype.kind != "f" and (abs(values) > 1).any():
        raise LaunchError(f"a colour of {image.format} has channels up to 1, not {values.tolist()}")
    return values.astype(np.float64)


def _inside(image: Image, box: Sequence[int] | None) -> Mask:
    """A mask over an image's rows, columns and channels. A box is cut off at the edges."""
    inside = np.full((image.height, image.width, 1), box is None)
    if box is not None:
        if not isinstance(box, Sequence | np.ndarray) or len(box) != 4:
            raise LaunchError("a box is (x, y, width, height)")
        x, y, width, height = (whole(each, "each number of a box", 0, 2**31) for each in box)
        inside[y : y + height, x : x + width] = True
    return inside
