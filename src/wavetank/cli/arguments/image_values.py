"""Images and samplers as the text of an --arg, and PNG files as outputs."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, cast

import numpy as np

from wavetank.binary import Argument
from wavetank.cli.arguments import array_files, parsing, values
from wavetank.cli.arguments.array_files import Array
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.arguments.values import ParsedArgument
from wavetank.runtime import Device, Image, Kernel, Sampler
from wavetank.runtime.images import formats, png, samplers
from wavetank.runtime.images.arguments import kind_of
from wavetank.support.errors import FileError, LaunchError

_IMAGE = re.compile(
    r"(?P<format>s?(?:r|rg|rgba?|bgra)[_-]?\d[\w-]*)\s*(?P<mips>\+\s*mips)?\s*"
    r"(?:\[(?P<size>[^\]]*)\])?\s*(?:=\s*(?P<fill>.*))?",
    re.DOTALL | re.IGNORECASE,
)
_SAMPLER = re.compile(r"sampler\s*(?:\((?P<settings>.*)\))?", re.DOTALL)
_SAMPLER_WORDS: dict[str, tuple[str, object]] = {
    **{name: ("filter", name) for name in samplers.FILTERS},
    **{name: ("address", name) for name in samplers.ADDRESS_MODES},
    "normalized": ("normalized", True),
}


def parse_all(texts: Sequence[str], seed: int, kernel: Kernel) -> list[ParsedArgument]:
    """As `values.parse_all`. An array or a PNG file becomes whichever its parameter takes."""
    parameters = dict(enumerate(each for each in kernel.info.arguments or () if not each.hidden))

    def parse(text: str, stream: tuple[int, int]) -> ParsedArgument:
        try:
            return _parse(text, stream, cast(Device, kernel.module.device), parameters.get(stream[1]))
        except LaunchError as error:
            raise UsageError(str(error)) from None

    return values.parse_all(texts, seed, parse)


def _is_png(path: str) -> bool:
    return PurePath(path).suffix.lower() == ".png"


def _parse(text: str, seed: tuple[int, int], device: Device, parameter: Argument | None) -> ParsedArgument:
    takes_image = parameter is not None and parameter.kind == "image"
    kind = kind_of(parameter) if parameter and takes_image else None
    is_file = os.path.isfile(text)
    if not is_file and (found := _SAMPLER.fullmatch(text.strip().lower())):
        return ParsedArgument(text, _sampler(found["settings"] or ""))
    if not is_file and (found := _IMAGE.fullmatch(text.strip())):
        return _image(found, seed, device, kind)
    if _is_png(text):
        is_pointer = parameter is not None and parameter.kind == "global_buffer"
        return ParsedArgument(
            text, png.read(text).copy() if is_pointer else device.image(text, kind=kind), text
        )
    value = values.parse(text, seed)
    if takes_image and isinstance(value.value, np.ndarray):
        return value._replace(value=device.image(value.value, kind=kind))
    return value


def _image(found: re.Match[str], seed: tuple[int, int], device: Device, kind: str | None) -> ParsedArgument:
    format, fill = formats.named(found["format"]), found["fill"]
    options: dict[str, Any] = {"format": str(format), "kind": kind, "levels": "all" if found["mips"] else 1}
    if found["size"] is None:
        if not fill:
            raise UsageError(f"an image needs a size or a file, as in '{format}[480,640]' or {format}=in.png")
        source = fill if _is_png(fill) else array_files.read_npy(fill)
        return ParsedArgument(found[0], device.image(source, **options), fill)
    size = parsing.sizes(found["size"])
    if size is None:
        raise UsageError("an image's size is whole numbers, such as [480,640] for 480 rows")
    image = device.image(tuple(size), **options)
    if fill is None:
        return ParsedArgument(found[0], image)
    if _is_png(fill):
        image.write(fill)
        path: str | None = fill
    else:
        # Raw bytes are what is stored. Other fills give what a kernel reads.
        dtype = format.dtype if format.is_integer or fill.startswith("@") else np.dtype(np.float32)
        is_colour = fill.count(",") == format.channels - 1 and "(" not in fill and format.channels > 1
        shape = ",".join(map(str, [format.channels] if is_colour else image.shape))
        _, array, path = values.parse(f"{values.type_name(dtype)}[{shape}]={fill}", seed)
        image.write(np.asarray(array))
    image.make_levels()
    return ParsedArgument(found[0], image, path)


def _sampler(settings: str) -> Sampler:
    keys = [key.name for key in dataclasses.fields(Sampler)]
    chosen: dict[str, Any] = {}
    for setting in filter(None, map(str.strip, settings.split(","))):
        key, _, given = (part.strip() for part in setting.partition("="))
        if key in keys and given:
            number = {"true": True, "false": False}.get(given, parsing.number(given))
            chosen[key] = given if number is None else number
        elif word := _SAMPLER_WORDS.get(setting.replace("-", "_")):
            chosen.update([word])
        else:
            raise UsageError(
                f"{setting!r} is no setting of a sampler; there are {', '.join(_SAMPLER_WORDS)}, "
                f"and KEY=VALUE for {', '.join(keys)}"
            )
    return Sampler(**chosen)


def check_format(path: str) -> None:
    if not _is_png(path):
        array_files.check_format(path)


def check_output(value: Array | Image, path: str) -> None:
    if isinstance(value, Image) or not _is_png(path):
        return
    if value.dtype != np.uint8 or value.ndim < 2 or value.shape[2:] not in ((), (3,), (4,)):
        raise FileError(f"cannot write {path}: a PNG file takes an image, u8[H,W], u8[H,W,3] or u8[H,W,4]")


def write(path: str, value: Array | Image, overwrite: bool) -> None:
    if not _is_png(path):
        array_files.write(path, np.asarray(value), overwrite)
    elif isinstance(value, Image):
        value.save(path, overwrite=overwrite)
    else:
        png.write(path, value, overwrite)
