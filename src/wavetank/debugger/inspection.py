"""Reads a stopped wave's registers and memories."""

import ctypes
import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wavetank.binary.descriptor import Descriptor
from wavetank.isa.instruction import Scalar
from wavetank.semantics.state import Wave
from wavetank.support.errors import LaunchError

_NUMBERED = re.compile(r"([sva])(?:(\d{1,4})|\[(\d{1,4}):(\d{1,4})\])")
_NAMED = re.compile(r"(vcc|exec|flat_scratch)(?:_(lo|hi))?|m0|scc")


def host_bytes(address: int, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(ctypes.string_at(address, size), np.uint8).copy()


def register(wave: Wave, descriptor: Descriptor, name: str, dtype: DTypeLike | None) -> Any:
    """A vector register has a row for each lane. Without a type, a pair is one 64-bit number."""
    name = name.strip().lower()
    if found := _NUMBERED.fullmatch(name):
        file, first, last = found[1], int(found[2] or found[3]), int(found[2] or found[4])
    elif found := _NAMED.fullmatch(name):
        file, first = "", Scalar[(found[1] or name).upper()] + (found[2] == "hi")
        last = first + bool(
            found[1] and not found[2] and (wave.lane_count == 64 or found[1] == "flat_scratch")
        )
    else:
        raise LaunchError(f"{name!r} is no register; try v3, v[4:5], s7, a0, vcc, exec, scc or m0")
    split = descriptor.accum_offset or descriptor.vgprs
    limit = {"s": Scalar.VCC.value, "v": split, "a": descriptor.vgprs - split}.get(file, last + 1)
    if not first <= last < limit:
        raise LaunchError(f"there is no {name}: the kernel has {limit} {file.upper()}GPRs")
    count, lanes = last - first + 1, wave.lane_count if file in ("v", "a") else 1
    offset = 4 * lanes * split if file == "a" else 0
    start = wave.vgpr.address + offset if lanes > 1 else wave.sgpr.address
    rows = (
        host_bytes(start + 4 * lanes * first, 4 * lanes * count)
        .view(np.uint32)
        .reshape(count, lanes)
        .T.copy()
    )
    wanted = _type(dtype if dtype is not None else np.uint64 if count == 2 else np.uint32)
    if 4 * count % wanted.itemsize:
        raise LaunchError(f"{name} has {4 * count} bytes, which are no whole number of {wanted}")
    values = rows.view(wanted)
    values = values[:, 0] if values.shape[1] == 1 else values
    return values if lanes > 1 else values[0]


def scratch(wave: Wave, lane: int) -> NDArray[np.uint8]:
    """One work-item's bytes, which lie between the other lanes' a dword at a time."""
    if not 0 <= lane < wave.lane_count:
        raise LaunchError(f"there is no lane {lane}: the wave has {wave.lane_count}")
    dwords = host_bytes(wave.scratch.host, wave.scratch.size).view(np.uint32)
    return dwords[lane :: wave.lane_count].copy().view(np.uint8)


def elements(
    data: NDArray[np.uint8], name: str, offset: int, count: int | None, dtype: DTypeLike
) -> NDArray[Any]:
    """A copy of `count` elements from a byte offset on, or of all that are left."""
    wanted = _type(dtype)
    count = max(data.size - offset, 0) // wanted.itemsize if count is None else count
    end = offset + count * wanted.itemsize
    if not 0 <= offset <= end <= data.size:
        raise LaunchError(f"bytes {offset} to {end} are not all inside {name}, which has {data.size}")
    return data[offset:end].copy().view(wanted)


def _type(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        wanted = np.dtype(dtype)
    except TypeError as error:
        raise LaunchError(str(error)) from None
    if wanted.hasobject or not wanted.itemsize:
        raise LaunchError(f"memory cannot be read as {wanted}")
    return wanted
