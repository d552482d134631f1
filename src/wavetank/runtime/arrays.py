"""Arrays that stay on a device."""

import dataclasses
import math
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation, Written
from wavetank.runtime import conversions, watching
from wavetank.runtime.context import Context
from wavetank.runtime.watching import Call
from wavetank.support.errors import LaunchError

_NOTHING = np.zeros(0, np.uint8)


class DeviceArray:
    """Made by `Device.array`, `zeros` and `empty`. Its memory is freed when nothing refers to it."""

    def __init__(self, device: Context, data: NDArray[Any]) -> None:
        conversions.check_plain(data.dtype, "a device array")
        self.device = device
        with device.lock:
            self._allocation = device.memory.map(
                "a device array", data, persistent=True, gpu=device.gpu.number
            )
        self._finalizer = weakref.finalize(self, device.memory.abandon, self._allocation)

    @property
    def allocation(self) -> Allocation:
        if self._allocation.data is _NOTHING:
            raise LaunchError("the device array has been freed")
        return self._allocation

    def free(self) -> None:
        """Give its memory back now. A kernel that still has its address faults."""
        with self.device.lock:
            if self._finalizer.detach():
                self.device.memory.release(self._allocation)
                self._allocation = dataclasses.replace(self._allocation, data=_NOTHING)

    def __repr__(self) -> str:
        if self._allocation.data is _NOTHING:
            return "<wavetank.DeviceArray, freed>"
        return f"<wavetank.DeviceArray {self.dtype}{list(self.shape)} on {self.device.name}>"

    def __len__(self) -> int:
        return len(self.allocation.data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.allocation.data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.allocation.data.dtype

    @property
    def nbytes(self) -> int:
        return self.allocation.size

    @property
    def address(self) -> int:
        """Where kernels see it, for building tables of pointers."""
        return self.allocation.address

    @watching.watched(Call.COMMAND)
    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        with self.device.lock:
            self.device.note_copy("device to host", self.nbytes)
            return self.allocation.data.copy()

    @watching.watched(Call.COMMAND)
    def write(self, data: ArrayLike) -> None:
        """Replace the contents with data of the same shape, or with one value."""
        with self.device.lock:
            self.assign(data)
            self.device.note_copy("host to device", self.nbytes)

    def assign(self, data: ArrayLike) -> None:
        """As `write`, for a command that accounts for it by itself."""
        values = conversions.to_array(data, self.dtype, "the device array")
        if values.ndim and values.shape != self.shape:
            raise LaunchError(f"the device array has the shape {self.shape}, not {values.shape}")
        with self.device.lock:
            self.allocation.data[...] = values
            self.allocation.written = None


@watching.watched(Call.COMMAND)
def copy_of(device: Context, data: ArrayLike, dtype: DTypeLike | None) -> DeviceArray:
    device.check_room("a device array", getattr(data, "nbytes", 0) if dtype is None else 0)
    try:
        array = DeviceArray(device, np.array(data, dtype, order="C"))
    except (TypeError, ValueError, OverflowError, MemoryError) as error:
        raise LaunchError(f"cannot make a device array: {error}") from None
    with device.lock:
        device.note_copy("host to device", array.nbytes)
    return array


def zeros(device: Context, shape: int | Sequence[int], dtype: DTypeLike) -> DeviceArray:
    return _new(device, shape, dtype, lambda size: np.zeros(size, np.uint8))


def empty(device: Context, shape: int | Sequence[int], dtype: DTypeLike) -> DeviceArray:
    array = _new(device, shape, dtype, written.blank)
    # Either half of the filling is a NaN, but also a small integer that any program might store.
    grain = 2 if array.dtype.kind == "f" and array.dtype.itemsize == 2 else 4
    array.allocation.written = Written(array.nbytes, is_filled=True, grain=grain)
    return array


def _new(
    device: Context, shape: int | Sequence[int], dtype: DTypeLike, memory: Callable[[int], NDArray[np.uint8]]
) -> DeviceArray:
    try:
        lengths = [operator.index(length) for length in (shape if isinstance(shape, Sequence) else [shape])]
        conversions.check_plain(np.dtype(dtype), "a device array")
        size = max(math.prod(lengths), 0) * np.dtype(dtype).itemsize
        device.check_room("a device array", size)
        return DeviceArray(device, np.ndarray(lengths, dtype, memory(size)))
    except (TypeError, ValueError, MemoryError) as error:
        raise LaunchError(f"cannot make a device array: {error}") from None
