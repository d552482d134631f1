"""Images that stay on a device."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.memory.surface import Surface
from wavetank.isa.images import BLOCK_BYTES, MAX_LAYERS, MAX_SIDE, MAX_TEXELS
from wavetank.runtime import conversions
from wavetank.runtime.arrays import DeviceArray
from wavetank.runtime.context import Context
from wavetank.runtime.images import descriptors, formats, png
from wavetank.runtime.images.formats import ImageFormat
from wavetank.runtime.images.layout import SurfaceLayout
from wavetank.runtime.images.samplers import Sampler
from wavetank.support import files, output_files
from wavetank.support.errors import FileError, LaunchError
from wavetank.support.numbers import whole

# Which of layers, rows and columns each kind has. Those that shrink from level to level are capitals.
_AXES = {"1d": "X", "2d": "YX", "3d": "ZYX", "1d_array": "zX", "2d_array": "zYX", "1d_buffer": "X"}
_MAX_BUFFER_TEXELS = 1 << 27  # Its descriptor must be able to count their bytes.

Source = ArrayLike | files.PathLike
Levels = int | Literal["all"]


class Image:
    """Made by `Device.image`. Its memory is freed when nothing refers to it."""

    def __init__(
        self, device: Context, format: ImageFormat, kind: str, layout: SurfaceLayout, dcc: bool = True
    ) -> None:
        if not device.target.has("images"):
            raise LaunchError(f"{device.name} ({device.target.name}) has no image instructions; use arrays")
        self.device, self.format, self.kind, self.layout = device, format, kind, layout
        self.dcc = dcc and layout.tiled  # Whether a chip that has colour compression uses it here.
        self.sampler: Sampler | None = None  # Of one from `texture`.
        with device.lock:
            device.check_room("an image", layout.nbytes)
            try:
                self.memory = DeviceArray(device, np.zeros(layout.nbytes, np.uint8))  # In tiled order.
            except MemoryError:
                raise LaunchError(f"the host has no room for an image of {layout.nbytes:,} bytes") from None
        self.memory.allocation.name = "an image"
        self.memory.allocation.texel_at = layout.texel_at
        if self.dcc and device.chip.dcc:
            bits = (format.bits,) * format.channels
            self.memory.allocation.surface = Surface.plain(layout.nbytes, format.texel_bytes, bits)
        self.descriptor = descriptors.describe(
            descriptors.View(device.target, self.address, format, kind, layout)
        )

    def __repr__(self) -> str:
        size = "x".join(map(str, reversed(self._extent(0))))
        return f"<wavetank.Image {self.kind} {size} {self.format} on {self.device.name}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def __deepcopy__(self, memo: object) -> "Image":
        return self.copy()

    @property
    def allocation(self) -> Allocation:
        try:
            return self.memory.allocation
        except LaunchError:
            raise LaunchError("the image has been freed") from None

    @property
    def address(self) -> int:
        return self.allocation.address

    @property
    def nbytes(self) -> int:
        """In device memory, with all levels and padding."""
        return self.layout.nbytes

    @property
    def width(self) -> int:
        return self.layout.width

    @property
    def height(self) -> int:
        return self.layout.height

    @property
    def levels(self) -> int:
        return self.layout.levels

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.format.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Of `numpy()`. A format of one channel has no axis for it."""
        return self._shape(0)

    def blocks(self) -> NDArray[np.uint8]:
        """The device's own memory, with a row for each 256 B block."""
        return self.allocation.data.reshape(-1, BLOCK_BYTES)

    def copy(self, device: Context | None = None) -> "Image":
        """Another with the same contents, on this device or on another."""
        other = Image(device or self.device, self.format, self.kind, self.layout, self.dcc)
        with self.device.lock:
            other.allocation.data[:] = self.allocation.data
        return other.with_sampler(self.sampler)

    def texture(self, sampler: Sampler | None = None) -> "Image":
        """The same image and memory, as a hipTextureObject_t with this sampler."""
        if not isinstance(sampler, Sampler | None):
            raise LaunchError(
                f"a texture takes a sampler from gpu.sampler(...), not {conversions.describe(sampler)}"
            )
        return self.with_sampler(sampler or Sampler())

    def with_sampler(self, sampler: Sampler | None) -> "Image":
        """As `texture`, but with none it is a plain image."""
        other = copy.copy(self)
        other.sampler, other.descriptor = sampler, self.descriptor[: descriptors.IMAGE_DWORDS]
        if sampler is not None:
            other.descriptor = descriptors.texture_object(
                other.descriptor, sampler.descriptor_for(self.device.target)
            )
        return other

    def free(self) -> None:
        self.memory.free()

    def numpy(self, level: int = 0) -> NDArray[Any]:
        """A copy on the host of what is stored."""
        return self._texels(level).reshape(self._shape(level))

    def write(self, data: Source, level: int = 0) -> None:
        """Replace a level with an array of its shape, a PNG file or one colour."""
        texels = self.texels_of(data, level)
        with self.device.lock:
            self.layout.write(self.allocation.data, level, texels)

    def texels_of(self, data: Source, level: int = 0) -> NDArray[Any]:
        """What `write` would store: by layer, row, column and channel."""
        level = whole(level, "level", 0, self.levels - 1)
        format, shape = self.format, self._shape(level)
        values = _from_png(data, format) if isinstance(data, str | os.PathLike) else _array(data)
        given, texels = values.shape, format.stored(values) if format.numeric != "srgb" else values
        if format.channels == 4 and given[-1:] == (3,):
            opaque = 1 if texels.dtype.kind == "f" else format.one
            texels = np.concatenate([texels, np.full_like(texels[..., :1], opaque)], axis=-1)
        if texels.shape not in (shape, (*self._extent(level), format.channels), (), (format.channels,)):
            raise LaunchError(f"level {level} of the image has the shape {shape}, not {given}")
        shape = (self._layers(level), *self.layout.size(level), format.channels)
        if texels.size > format.channels:
            return format.stored(texels.reshape(shape))
        return np.broadcast_to(format.stored(np.resize(texels, format.channels)), shape)

    def make_levels(self) -> None:
        """Fill each smaller level with the averages of the one above it."""
        if self.levels == 1:
            return
        values = self.format.decode(self._texels(0))
        for level in range(1, self.levels):
            for axis, length in enumerate((self._layers(level), *self.layout.size(level))):
                if length < values.shape[axis]:
                    firsts = 2 * np.arange(length)
                    values = (values.take(firsts, axis) + values.take(firsts + 1, axis)) / 2
            with self.device.lock:
                self.layout.write(self.allocation.data, level, self.format.encode(values))

    def save(self, path: files.PathLike, level: int = 0, *, overwrite: bool = False) -> None:
        """Write a .png file, with any layers one below the other, or a .npy file.

        `overwrite` lets it replace a file that wavetank did not save.
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".png":
            png.write(path, _to_png(self._texels(level), self.format), overwrite)
        elif suffix == ".npy":
            texels = self.numpy(level)
            with output_files.writing(path, output_files.ARRAY, overwrite=overwrite) as stream:
                np.save(stream, texels)
        else:
            raise FileError(f"cannot write {path}: an image is saved as .png or .npy")

    def _layers(self, level: int) -> int:
        return max(self.layout.layers >> level, 1) if self.kind == "3d" else self.layout.layers

    def _extent(self, level: int) -> tuple[int, ...]:
        lengths = dict(zip("zyx", (self._layers(level), *self.layout.size(level)), strict=True))
        return tuple(lengths[axis] for axis in _AXES[self.kind].lower())

    def _shape(self, level: int) -> tuple[int, ...]:
        extent, channels = self._extent(level), self.format.channels
        return (*extent, channels) if channels > 1 else tuple(extent)

    def _texels(self, level: int) -> NDArray[Any]:
        level = whole(level, "level", 0, self.levels - 1)
        with self.device.lock:
            return self.layout.read(self.allocation.data, level)[: self._layers(level)].view(self.dtype)


def make(
    device: Context,
    source: Source,
    format: str | ImageFormat | None = None,
    kind: str | None = None,
    levels: Levels = 1,
    tiled: bool = True,
    dcc: bool = True,
) -> Image:
    chosen = None if format is None else formats.named(format)
    kind = None if kind is None else _kind(kind)
    values = None
    if isinstance(source, tuple):
        extent = [whole(length, "an image's size", 1) for length in source]
        chosen = chosen or formats.named("rgba8_unorm")
    else:
        values = _from_png(source, chosen) if isinstance(source, str | os.PathLike) else _array(source)
        extent, channels = _split(values.shape, chosen, kind)
        chosen = chosen or formats.fitting(values.dtype, channels)
    kind = kind or {1: "1d", 3: "3d"}.get(len(extent), "2d")
    image = Image(device, chosen, kind, _layout(extent, chosen, kind, levels, bool(tiled)), bool(dcc))
    if values is not None:
        image.write(values)
        image.make_levels()
    return image


def _kind(given: object) -> str:
    """OpenCL's names serve too."""
    name = str(given).strip().lower().replace("-", "_").removeprefix("image").removesuffix("_t")
    if name not in _AXES:
        raise LaunchError(f"an image's kind is one of {', '.join(_AXES)}, not {repr(given)[:40]}")
    return name


def _array(data: ArrayLike) -> NDArray[Any]:
    try:
        values = np.asarray(data)
    except (TypeError, ValueError) as error:
        raise LaunchError(f"cannot make an image: {error}") from None
    if values.dtype.kind not in "iubf":
        raise LaunchError(f"an image takes numbers, not {conversions.describe(data)}")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _split(shape: tuple[int, ...], format: ImageFormat | None, kind: str | None) -> tuple[list[int], int]:
    """An array's size in texels, and its channels."""
    if format and format.channels > 1:
        has_channels = True
    elif kind:
        has_channels = len(shape) > len(_AXES[kind])
    else:
        has_channels = len(shape) > 2 and shape[-1] <= (1 if format else 4)
    channels = shape[-1] if has_channels and shape else 1
    wanted = (1, 2, 3, 4) if format is None else (3, 4) if format.channels == 4 else (format.channels,)
    if channels not in wanted:
        whose = f"{format} has {format.channels}" if format else "an image has at most 4"
        raise LaunchError(f"the array's shape {shape} ends in {channels} channels, but {whose}")
    return list(shape[: len(shape) - has_channels]), channels


def _layout(
    extent: Sequence[int], format: ImageFormat, kind: str, levels: Levels, tiled: bool
) -> SurfaceLayout:
    axes = _AXES[kind]
    if len(extent) != len(axes) or 0 in extent:
        names = ", ".join({"X": "width", "Y": "height", "Z": "depth", "z": "layers"}[axis] for axis in axes)
        raise LaunchError(f"a {kind} image has the size ({names}), none of them 0, not {tuple(extent)}")
    lengths = dict(zip(axes.lower(), extent, strict=True))
    limits = {"x": _MAX_BUFFER_TEXELS if kind == "1d_buffer" else MAX_SIDE, "y": MAX_SIDE, "z": MAX_LAYERS}
    for axis, word in (("x", "wide"), ("y", "high"), ("z", "deep")):
        if lengths.get(axis, 1) > limits[axis]:
            raise LaunchError(
                f"a {kind} image is at most {limits[axis]:,} texels {word}, not {lengths[axis]:,}"
            )
    most = max(length for axis, length in zip(axes, extent, strict=True) if axis.isupper()).bit_length()
    if kind == "1d_buffer":
        most = 1
        if format.numeric == "srgb":
            raise LaunchError("a buffer has no sRGB formats")
    count = most if isinstance(levels, str) and levels == "all" else whole(levels, "levels", 1, most)
    sizes = lengths["x"], lengths.get("y", 1), lengths.get("z", 1)
    layout = SurfaceLayout(*sizes, count, format.texel_bytes, tiled and "Y" in axes)
    if (texels := layout.nbytes // format.texel_bytes) > MAX_TEXELS:
        raise LaunchError(f"an image has at most {MAX_TEXELS:,} texels, not {texels:,}")
    return layout


def _from_png(path: files.PathLike, format: ImageFormat | None) -> NDArray[Any]:
    """Integer and sRGB formats take the file's numbers as they are, and the others their share of white."""
    pixels = png.read(path, deep_colour=format is None or format.bits > 8)
    if format is None:
        return pixels
    pixels = pixels[..., ["rgba".index(channel) for channel in format.order]]
    if format.is_integer or (format.numeric != "float" and pixels.dtype == format.dtype):
        return pixels
    shares = pixels / np.float32(np.iinfo(pixels.dtype).max)
    return np.asarray(np.rint(shares * 255).astype(np.uint8) if format.numeric == "srgb" else shares)


def _to_png(texels: NDArray[Any], format: ImageFormat) -> NDArray[Any]:
    texels = texels.reshape(-1, *texels.shape[2:])
    if texels.dtype != np.uint8 and not (texels.dtype == np.uint16 and format.channels == 1):
        eight = ImageFormat(format.order, 8, "uint" if format.is_integer else "unorm")
        texels = eight.encode(format.decode(texels))
    if format.channels == 1:
        return texels[..., 0]
    if format.channels == 2:
        return np.pad(texels, [(0, 0), (0, 0), (0, 1)])
    return texels[..., [format.order.index(channel) for channel in "rgba"]]
