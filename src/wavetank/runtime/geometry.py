"""Checks the shape of a launch."""

import math
from typing import Any

import numpy as np

from wavetank.binary import KernelInfo
from wavetank.engine.dispatch.request import Geometry, Triple
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

MAX_ITEMS = 2**32 - 1  # Along one axis: the dispatch packet has a dword for it.
MAX_GROUPS = 2**48


def _axes(value: Any, name: str, least: int = 1, most: int = MAX_ITEMS) -> list[int]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    values = list(value) if isinstance(value, tuple | list) else [value]
    if not 1 <= len(values) <= 3:
        raise LaunchError(f"the {name} has {len(values)} dimensions; it takes one to three")
    return [whole(each, f"each dimension of the {name}", least, most) for each in values]


def _padded(axes: list[int], filler: int = 1) -> Triple:
    x, y, z = [*axes, filler, filler][:3]
    return x, y, z


def key(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape if it is made of plain integers, and else (). 1.0 and True equal 1, but are errors."""
    for part in shape:
        if type(part) is not int and (type(part) is not tuple or set(map(type, part)) != {int}):
            return ()
    return shape


def of_groups(grid: Any, block: Any) -> Geometry:
    groups, sizes = _axes(grid, "grid"), _axes(block, "block")
    items = [count * size for count, size in zip(_padded(groups), _padded(sizes), strict=True)]
    return Geometry(_padded(items), _padded(sizes), dimensions=max(len(groups), len(sizes)))


def of_items(global_size: Any, local_size: Any, offset: Any) -> Geometry:
    items, sizes = _axes(global_size, "global size"), _axes(local_size, "local size")
    start = _axes(0 if offset is None else offset, "offset", 0, 2**64 - 1)
    return Geometry(_padded(items), _padded(sizes), _padded(start, 0), max(len(items), len(sizes)))


def check(geometry: Geometry, kernel: KernelInfo) -> None:
    name, block = kernel.source_name, geometry.block
    if max(geometry.items) > MAX_ITEMS or geometry.group_count > MAX_GROUPS:
        raise LaunchError(
            f"the grid {geometry.grid} of {block} workgroups is too large: the limits are "
            f"{MAX_ITEMS:,} work-items along an axis and {MAX_GROUPS:,} workgroups"
        )
    if kernel.required_group_size not in (None, block):
        raise LaunchError(f"{name} requires workgroups of {kernel.required_group_size}, not {block}")
    if math.prod(block) > kernel.max_group_size:
        raise LaunchError(
            f"{name} is compiled for workgroups of at most {kernel.max_group_size} work-items, not "
            f"{math.prod(block)}; raise its __launch_bounds__, or give it reqd_work_group_size in OpenCL"
        )
    if kernel.uniform_groups and any(items % size for items, size in zip(geometry.items, block, strict=True)):
        raise LaunchError(
            f"{name} is compiled for whole workgroups, but {block} does not divide {geometry.items}; "
            "OpenCL allows partial ones with -cl-std=CL2.0"
        )
