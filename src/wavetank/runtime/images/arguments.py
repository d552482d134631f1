"""Which images and samplers a kernel's parameters take."""

import numpy as np

from wavetank.binary import Argument
from wavetank.runtime import conversions
from wavetank.runtime.images.image import Image
from wavetank.runtime.images.samplers import Sampler
from wavetank.support.errors import LaunchError

DESCRIBED = (Image, Sampler)  # A kernel gets the address of their descriptor.


def kind_of(parameter: Argument) -> str | None:
    """The kind of image that an OpenCL type stands for; None if the type is not known."""
    name = parameter.type_name.rpartition(" ")[2]
    is_known = name.startswith("image") and name.endswith("_t")
    return name.removeprefix("image").removesuffix("_t").removesuffix("_depth") if is_known else None


def check(parameter: Argument, value: object, label: str) -> None:
    given = f"a {value.kind} image" if isinstance(value, Image) else conversions.describe(value)
    if parameter.kind == "sampler":
        if not isinstance(value, Sampler):
            raise LaunchError(f"{label} takes a sampler from gpu.sampler(...), not {given}")
    elif parameter.kind == "image":
        if not isinstance(value, Image):
            raise LaunchError(f"{label} takes an image from gpu.image(...), not {given}")
        if kind_of(parameter) not in (None, value.kind):
            raise LaunchError(f'{label} takes an image of kind="{kind_of(parameter)}", not {given}')
    elif parameter.kind != "global_buffer" or not _points_at_dwords(parameter):
        raise LaunchError(f"{label} cannot take {given}")


def _points_at_dwords(parameter: Argument) -> bool:
    return parameter.dtype is None or conversions.holds(np.dtype(np.uint32), parameter.dtype)
