"""Launches aiter's assembly kernels through HIP's module calls, as aiter does, under a wavetank command."""

import csv
import ctypes
import os
import struct
from pathlib import Path

import numpy as np

_hip = ctypes.CDLL("libamdhip64.so")
_INFERRED_DIRECTION, _BUFFER, _BUFFER_SIZE, _END = 4, 1, 2, 3


def _call(name, *arguments):
    status = getattr(_hip, name)(
        *(ctypes.c_uint64(each) if type(each) is int else each for each in arguments)
    )
    assert status == 0, f"{name} gave {status}"


def _handle(name, *arguments):
    _call(name, ctypes.byref(made := ctypes.c_uint64()), *arguments)
    return made.value


class Buffer:
    """A copy of an array on the device."""

    def __init__(self, array):
        self.array = np.ascontiguousarray(array)
        self.address = _handle("hipMalloc", self.array.nbytes)
        _call("hipMemcpy", self.address, self.array.ctypes.data, self.array.nbytes, _INFERRED_DIRECTION)

    def read(self):
        _call("hipMemcpy", self.array.ctypes.data, self.address, self.array.nbytes, _INFERRED_DIRECTION)
        return self.array.astype("f8")


def table(name):
    """The rows of one of aiter's lists of kernels, each with the path of its code."""
    path = Path(os.environ["WAVETANK_AITER"], "hsa", "gfx950", name)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return [
        {key: int(text) if text.isdigit() else text for key, text in row.items()}
        | {"path": path.with_name(row["co_name"])}
        for row in rows
    ]


def launch(row, grid, block, *arguments):
    """Each argument has a slot of 16 bytes."""
    words = (getattr(each, "address", each) for each in arguments)
    slots = b"".join(struct.pack("<f12x" if isinstance(each, float) else "<q8x", each) for each in words)
    data, size = ctypes.create_string_buffer(slots), ctypes.c_size_t(len(slots))
    extra = (ctypes.c_void_p * 5)(_BUFFER, ctypes.addressof(data), _BUFFER_SIZE, ctypes.addressof(size), _END)
    module = _handle("hipModuleLoad", bytes(row["path"]))
    kernel = _handle("hipModuleGetFunction", module, row["knl_name"].encode())
    _call("hipModuleLaunchKernel", kernel, *grid, block, 1, 1, 0, 0, 0, extra)
    _call("hipDeviceSynchronize")


def judge(row, tolerance, *pairs):
    """Each pair is a result and its reference. An error counts as a share of that one's largest value."""
    error = max(
        np.abs(np.nan_to_num(found, nan=np.inf) - right).max() / np.abs(right).max() for found, right in pairs
    )
    print(f"{row['co_name']}: {error:.2g}", flush=True)
    return error <= tolerance
