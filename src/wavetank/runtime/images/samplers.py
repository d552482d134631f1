"""How a kernel samples an image."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wavetank.isa import images
from wavetank.isa.images import Clamp
from wavetank.isa.targets import Target
from wavetank.runtime.images.descriptors import dwords
from wavetank.support.errors import LaunchError

FILTERS = {"nearest": 0, "point": 0, "linear": 1}
ADDRESS_MODES = {
    "clamp_to_edge": Clamp.EDGE,
    "clamp": Clamp.BORDER,
    "none": Clamp.BORDER,
    "repeat": Clamp.WRAP,
    "mirrored_repeat": Clamp.MIRROR,
    "mirror_once": Clamp.MIRROR_ONCE_EDGE,
}
_BORDERS = {"transparent": 0, "black": 1, "white": 2}
_RELATIONS = ("never", "less", "equal", "less_equal", "greater", "not_equal", "greater_equal", "always")
_REDUCTIONS = {"average": 0, "min": 1, "max": 2}
_LOD_UNIT = 1 << images.FRACTION_BITS


@dataclass(frozen=True)
class Sampler:
    """An OpenCL `sampler_t`. docs/images.md lists the choices. It serves any device."""

    filter: str = "nearest"
    address: str | tuple[str, ...] = "clamp_to_edge"  # One for all axes, or one for each.
    normalized: bool = False
    mip_filter: str = "nearest"
    border: str = "transparent"
    min_lod: float = 0
    max_lod: float = images.MAX_LEVELS
    lod_bias: float = 0
    compare: str = "never"
    reduction: str = "average"

    def __post_init__(self) -> None:
        self._fields()

    def descriptor_for(self, target: Target) -> NDArray[np.uint32]:
        """The four dwords that image instructions take."""
        return dwords(images.pack(images.sampler_fields(target), self._fields()), 4)

    def _fields(self) -> dict[str, int]:
        filter, most = _choice("filter", self.filter, FILTERS), images.MAX_LEVELS
        return {
            "clamps": sum(mode << 3 * axis for axis, mode in enumerate(self._clamps())),
            "unnormalized": not self.normalized,
            "mag_filter": filter,
            "min_filter": filter,
            "mip_filter": 1 + _choice("mip_filter", self.mip_filter, FILTERS | {"none": -1}),
            "border": _choice("border", self.border, _BORDERS),
            "min_lod": _fixed("min_lod", self.min_lod, 0, most),
            "max_lod": _fixed("max_lod", self.max_lod, 0, most),
            "lod_bias": _fixed("lod_bias", self.lod_bias, -most, most),
            "compare": _choice("compare", self.compare, {name: n for n, name in enumerate(_RELATIONS)}),
            "reduction": _choice("reduction", self.reduction, _REDUCTIONS),
        }

    def _clamps(self) -> list[int]:
        names = list(self.address) if isinstance(self.address, tuple | list) else [self.address]
        if not 1 <= len(names) <= 3:
            raise LaunchError(f"a sampler has an address mode for up to 3 axes, not {len(names)}")
        modes = [_choice("address", name, ADDRESS_MODES) for name in names]
        if not isinstance(self.normalized, bool | np.bool_) and self.normalized not in (0, 1):
            raise LaunchError(f"a sampler's normalized is True or False, not {repr(self.normalized)[:40]}")
        if not self.normalized and {Clamp.WRAP, Clamp.MIRROR} & set(modes):
            raise LaunchError("a sampler that repeats needs normalized coordinates")
        return modes + modes[-1:] * (3 - len(modes))


def _choice(key: str, given: object, choices: Mapping[str, int]) -> int:
    name = given.strip().lower().replace("-", "_") if isinstance(given, str) else ""
    if name not in choices:
        raise LaunchError(f"a sampler's {key} is one of {', '.join(choices)}, not {repr(given)[:40]}")
    return choices[name]


def _fixed(key: str, given: object, low: int, high: int) -> int:
    if not isinstance(given, numbers.Real) or not low <= given <= high:  # type: ignore[operator]
        raise LaunchError(f"a sampler's {key} is a number from {low} to {high}, not {repr(given)[:40]}")
    return min(round(float(given) * _LOD_UNIT), high * _LOD_UNIT - 1)
