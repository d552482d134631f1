"""The bytes of an argument that is passed by value: a number, a vector or a struct."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wavetank.runtime import conversions, foreign
from wavetank.runtime.arrays import DeviceArray
from wavetank.runtime.conversions import Dtype, describe
from wavetank.support.errors import LaunchError

_RAW = (bytes, bytearray, ctypes.Structure, ctypes.Union, ctypes.Array)


class Label(NamedTuple):
    """How messages refer to an argument, or to a part of one."""

    name: str  # In a fault: "argument 'view'.data".
    full: str  # In a refusal, with its type and its kernel.

    def part(self, member: str) -> "Label":
        return Label(f"{self.name}.{member}", f"{member} in {self.full}")


Mapper = Callable[[object, Label, int], int]  # Takes a pointer, and its position in the kernarg segment.


def is_pointer(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return value is None or isinstance(value, DeviceArray | memoryview) or foreign.is_tensor(value)


def has_own_type(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic, *_RAW))


def untyped(value: object, size: int | None, label: Label) -> bytes:
    """A value whose own type must stand in for the parameter's."""
    if isinstance(value, np.ndarray | np.generic):
        conversions.check_plain(value.dtype, label.full)
        data = value.tobytes()
    elif isinstance(value, _RAW):
        data = bytes(value)
    else:
        raise LaunchError(
            f"the type of {label.full} is not known, so it cannot take {describe(value)}; "
            "pass a NumPy scalar, such as np.int32(1) or np.float32(1)"
        )
    if size is not None and len(data) != size:
        raise LaunchError(f"{label.full} has {size} bytes, but {describe(value)} has {len(data)}")
    return data


def typed(value: Any, dtype: Dtype, label: Label, address: Mapper, position: int) -> bytes:
    if not dtype.fields and not dtype.shape:
        return conversions.number(value, dtype, label.full).tobytes()
    if isinstance(value, _RAW) or _has_layout(value, dtype):
        return untyped(value, dtype.itemsize, label)
    data, members = bytearray(dtype.itemsize), _members(dtype)
    for (name, (type, offset)), item in zip(members.items(), _items(value, dtype, label), strict=True):
        if type == np.uint64 and is_pointer(item):
            item = address(item, label.part(name), position + offset)
        data[offset : offset + type.itemsize] = typed(
            item, type, label.part(name), address, position + offset
        )
    return bytes(data)


def _has_layout(value: object, dtype: Dtype) -> bool:
    if not isinstance(value, np.ndarray | np.generic):
        return False
    return value.nbytes == dtype.itemsize and conversions.holds(value.dtype, dtype)


def _members(dtype: Dtype) -> dict[str, tuple[Dtype, int]]:
    """The type and offset of each part of a struct or vector."""
    if dtype.fields:
        return {name: (field[0], field[1]) for name, field in dtype.fields.items()}
    item = np.dtype((dtype.base, dtype.shape[1:]))
    return {f"element {index}": (item, index * item.itemsize) for index in range(dtype.shape[0])}


def _items(value: Any, dtype: Dtype, label: Label) -> list[object]:
    """The value given for each member."""
    names = list(_members(dtype))
    if isinstance(value, Mapping) and set(value) == set(names):
        return [value[name] for name in names]
    if isinstance(value, np.ndarray | np.void) and value.dtype.fields and value.size == 1:
        value = value.item()
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if is_sequence and len(value) == len(names):
        return list(value)
    wanted = f"a tuple or dict of {', '.join(names)}" if dtype.fields else f"{len(names)} values"
    given = f"{len(value)} values" if is_sequence else describe(value)
    raise LaunchError(f"{label.full} takes {wanted}, not {given}")
