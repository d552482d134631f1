"""Packs a launch's arguments into the kernarg segment, and maps their arrays into the device."""

import functools
import math
import operator
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import Argument, KernelInfo
from wavetank.engine.dispatch import abi
from wavetank.engine.memory import views
from wavetank.engine.memory.allocation import Allocation
from wavetank.runtime import by_value, conversions, foreign, packing
from wavetank.runtime.arrays import DeviceArray
from wavetank.runtime.by_value import Label
from wavetank.runtime.context import Context
from wavetank.runtime.conversions import Dtype, describe
from wavetank.runtime.images import Image
from wavetank.runtime.images import arguments as image_arguments
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

_POINTER_BYTES = 8
_ADDRESS = struct.Struct("<Q")
_PACKED: dict[type, str] = {int: "iIlLqQ", float: "fd"}  # The dtypes that `struct` packs each Python type as.
_STANDARD = {("i", 4): "<i", ("u", 4): "<I", ("i", 8): "<q", ("u", 8): "<Q", ("f", 4): "<f", ("f", 8): "<d"}


@dataclass(frozen=True)
class Local:
    """The size in bytes of an OpenCL `__local` pointer argument."""

    nbytes: int


@dataclass(frozen=True, eq=False)
class Pointer:
    """A pointer of any type, `offset` bytes into an array, all of which the kernel may reach."""

    array: Any
    offset: int = 0


@dataclass(frozen=True)
class RawArguments:
    """A launch's only argument: its kernarg segment, already packed. The hidden arguments are filled in."""

    data: bytes


@functools.lru_cache(maxsize=256)
def _parameters(kernel: KernelInfo, in_full: bool = False) -> list[tuple[Argument, Label]]:
    found, arguments = [], kernel.arguments if in_full else kernel.quick_arguments
    for index, parameter in enumerate(each for each in arguments or () if not each.hidden):
        name = f"argument '{parameter.name}'" if parameter.name else f"argument {index}"
        found.append((parameter, Label(name, f"{name} ({parameter.type_name}) of {kernel.source_name}")))
    return found


@functools.lru_cache(maxsize=256)
def _untyped(kernel: KernelInfo) -> list[int]:
    """The by-value parameters whose types only debug information that is slow to read may tell."""
    parameters = enumerate(each for each, _ in _parameters(kernel))
    return [index for index, each in parameters if each.kind == "by_value" and each.dtype is None]


def _plain_number(value: object, dtype: Dtype) -> bytes | None:
    """The commonest arguments, quickly. Whatever needs a message or a second thought gives None."""
    if dtype.char in _PACKED.get(type(value), ""):
        with suppress(struct.error, OverflowError):
            return struct.pack(_STANDARD[dtype.kind, dtype.itemsize], value)
    return None


class Binding:
    """The arguments of one launch. `release` unmaps the host arrays among them.

    Where a host array goes depends on the others. So a pointer to one is packed as its host address, and
    is moved once all are known. `backed` is as for `views.place`.
    """

    def __init__(self, device: Context, kernel: KernelInfo, dynamic_lds: int, backed: bool) -> None:
        self._device, self._kernel, self._backed = device, kernel, backed
        self._views: dict[tuple[int, int, bool], views.View] = {}
        self._pointers: list[tuple[int, views.View]] = []  # With their positions in the segment.
        self._mapped: list[Allocation] = []
        self.arrays: list[Allocation] = []  # All that the arguments point at, on the host or on the device.
        self.lds_bytes = kernel.descriptor.lds_bytes + dynamic_lds

    def release(self) -> None:
        while self._mapped:
            self._device.memory.release(self._mapped.pop())

    def pack(self, values: Sequence[object]) -> bytes:
        if len(values) == 1 and isinstance(values[0], RawArguments):
            return self._take_packed(values[0].data)
        if self._kernel.stated_arguments is None:
            return self._pack_untyped(values)
        parameters = _parameters(self._kernel)
        if len(values) != len(parameters):
            listed = ", ".join(f"{each.type_name} {each.name or ''}".strip() for each, _ in parameters)
            raise LaunchError(
                f"{self._kernel.source_name}({listed}) takes {len(parameters)} "
                f"argument{'' if len(parameters) == 1 else 's'}, but got {len(values)}"
            )
        untyped = _untyped(self._kernel)
        if untyped and not all(by_value.has_own_type(values[index]) for index in untyped):
            parameters = _parameters(self._kernel, in_full=True)
        segment = bytearray(self._kernel.kernarg_size)
        for (parameter, label), value in zip(parameters, values, strict=True):
            data = self._convert(parameter, value, label)[: parameter.size]
            segment[parameter.offset : parameter.offset + len(data)] = data
        return self._with_host_arrays(segment)

    def _with_host_arrays(self, segment: bytearray) -> bytes:
        if not self._views:
            return bytes(segment)
        memory = self._device.memory
        for family in views.families(self._views.values()):
            for allocation in views.place(memory, family, self._backed):
                allocation.gpu = self._device.gpu.number
                memory.adopt(allocation)
                self._mapped.append(allocation)
        for position, view in self._pointers:
            _ADDRESS.pack_into(segment, position, _ADDRESS.unpack_from(segment, position)[0] + view.shift)
        self.arrays += self._mapped
        return bytes(segment)

    def _take_packed(self, data: bytes) -> bytes:
        for word in struct.unpack_from(f"<{len(data) // _POINTER_BYTES}Q", data):
            if allocation := self._device.memory.holding(word):
                self.arrays.append(allocation)
        size = self._kernel.kernarg_size or len(data)
        return abi.with_offset(self._kernel, bytes(data[:size]).ljust(size, b"\0"), (0, 0, 0))

    def _pack_untyped(self, values: Sequence[object]) -> bytes:
        """Without metadata, arrays are pointers, and each value lies at its natural alignment."""
        kernel, size, segment = self._kernel.source_name, self._kernel.kernarg_size, bytearray()
        for index, value in enumerate(values):
            label = Label(f"argument {index}", f"argument {index} of {kernel}")
            position = len(segment) + -len(segment) % _POINTER_BYTES
            if isinstance(value, image_arguments.DESCRIBED):
                value = np.uint64(self._descriptor(value, label, position))
            elif by_value.is_pointer(value) or isinstance(value, Pointer):
                value = np.uint64(self._address(value, label, position))
            data = by_value.untyped(value, None, label)
            segment += bytes(-len(segment) % math.gcd(len(data), _POINTER_BYTES)) + data
        if size and len(segment) > size:
            raise LaunchError(f"{kernel} takes {size} bytes of arguments, but got {len(segment)}")
        return self._with_host_arrays(segment.ljust(size, b"\0"))

    def _convert(self, parameter: Argument, value: Any, label: Label) -> bytes:
        dtype = parameter.dtype
        if parameter.kind in ("image", "sampler") or isinstance(value, image_arguments.DESCRIBED):
            image_arguments.check(parameter, value, label.full)
            return self._descriptor(value, label, parameter.offset).to_bytes(_POINTER_BYTES, "little")
        if parameter.kind == "global_buffer":
            return self._address(value, label, parameter.offset, dtype).to_bytes(_POINTER_BYTES, "little")
        if parameter.kind == "dynamic_shared_pointer":
            return self._local(value, parameter.pointee_align or 4, label).to_bytes(_POINTER_BYTES, "little")
        if parameter.kind != "by_value":
            raise LaunchError(f"{label.full} is of the kind '{parameter.kind}', which is not simulated")
        if dtype is not None and (data := _plain_number(value, dtype)):
            return data
        if foreign.is_tensor(value):
            value = foreign.view(value, label.full)
        if dtype is None:
            return by_value.untyped(value, parameter.size, label)
        if parameter.type_name.endswith("3") and dtype.shape == (4,) and operator.length_hint(value) == 3:
            dtype = np.dtype((dtype.base, 3))  # OpenCL pads a vector of three.
        return by_value.typed(value, dtype, label, self._address, parameter.offset)

    def _descriptor(self, value: Any, label: Label, position: int) -> int:
        """The address of an image's or a sampler's."""
        if isinstance(value, Image):
            if value.device.system is not self._device.system:
                raise LaunchError(f"{label.full} got an image that lives on another device")
            self._use(value.allocation, label)
        descriptor = (
            value.descriptor if isinstance(value, Image) else value.descriptor_for(self._device.target)
        )
        return self._address(descriptor, Label(f"the descriptor of {label.name}", label.full), position)

    def _local(self, value: Any, alignment: int, label: Label) -> int:
        size = value.nbytes if isinstance(value, Local) else value
        if not isinstance(size, int | np.integer) or not 0 <= size < 2**32:
            given = describe(size)
            raise LaunchError(f"{label.full} points into LDS; give its size as wt.Local(nbytes), not {given}")
        offset = self.lds_bytes + -self.lds_bytes % alignment
        self.lds_bytes = offset + int(size)
        return offset

    def _address(self, value: object, label: Label, position: int, element: Dtype | None = None) -> int:
        if value is None or isinstance(value, np.uint64):
            return int(value or 0)
        if isinstance(value, Pointer):
            offset = whole(value.offset, f"the offset of {label.full}", 0, 2**48)
            return self._address(value.array, label, position) + offset
        array = value if isinstance(value, (np.ndarray, DeviceArray)) else foreign.view(value, label.full)
        if array is None:
            raise LaunchError(
                f"{label.full} takes a NumPy array, a device array or None, not {describe(value)}"
            )
        conversions.check_plain(array.dtype, label.full)
        if packing.needs_packing(array.dtype):
            raise LaunchError(
                f"{label.full} got an array of {array.dtype}, which has a byte for each value; "
                "pass wt.pack(array), or array.view(np.uint8) if the kernel wants it that way"
            )
        if not (
            element is None
            or conversions.serves(array.dtype, element)
            or isinstance(value, foreign.RAW_BYTES)
        ):
            raise LaunchError(
                f"{label.full} takes an array of {element.base}, not of {conversions.name_of(array.dtype)}; "
                "convert it with .astype(), or pass its bits with .view()"
            )
        if isinstance(array, DeviceArray):
            return self._own(array, label)
        return self._on_host(array, value, label, position)

    def _own(self, array: DeviceArray, label: Label) -> int:
        if array.device.system is not self._device.system:
            raise LaunchError(f"{label.full} got an array that lives on another device")
        self._use(array.allocation, label)
        return array.address

    def _use(self, allocation: Allocation, label: Label) -> None:
        allocation.name = label.name
        self.arrays.append(allocation)

    def _on_host(self, array: NDArray[Any], source: object, label: Label, position: int) -> int:
        if not array.flags.c_contiguous:
            raise LaunchError(
                f"{label.full} needs a C-contiguous array, but its strides are {array.strides}; "
                "copy it with np.ascontiguousarray()"
            )
        start, owner = foreign.extent(array, source)
        if allocation := self._device.memory.in_place(start, array.nbytes):
            self._use(allocation, label)
        else:
            view = views.View(label.name, np.asarray(array), start, start + array.nbytes, owner)
            view = self._views.setdefault((start, array.nbytes, array.flags.writeable), view)
            self._pointers.append((position, view))
        return start
