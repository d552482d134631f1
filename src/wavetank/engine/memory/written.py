"""Keeps `Allocation.written` up to date with what the host and its copies write."""

import ctypes
import mmap
import sys

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.allocation import Allocation, Written, untouched
from wavetank.support import memory_files

BLANK = 0xFFF7FFA5  # A NaN in every float format of 16 bits or more.

_BLANK_BYTES = np.array([BLANK], "<u4").view(np.uint8)
_CHUNK = 1 << 23  # Of memory, whose bits are unpacked together.
_TILE, _MOST_TILES, _FEWEST_TILES = 1 << 20, 256, 64
_MAP_FIXED = 0x10


def mark(allocation: Allocation, offset: int, size: int) -> None:
    if (written := allocation.written) is None or not size:
        return
    if size == allocation.size:
        allocation.written = None
        return
    first, last = -(-offset // 8), (offset + size) // 8
    written.bits[first:last] = 0xFF
    for start, stop in ((offset, min(8 * first, offset + size)), (max(8 * last, offset), offset + size)):
        written.bits[start // 8] |= (1 << stop - start) - 1 << start % 8


def copy(target: Allocation, offset: int, source: Allocation, source_offset: int, size: int) -> None:
    """Call it before the bytes themselves move."""
    if source.written is None:
        mark(target, offset, size)
        return
    starts = range(0, size, _CHUNK)
    for start in reversed(starts) if offset > source_offset else starts:  # The two may overlap.
        missing = unwritten(source, source_offset + start, min(_CHUNK, size - start))
        if missing.any():
            assign(target, offset + start, ~missing)
        else:
            mark(target, offset + start, len(missing))


def is_whole(allocation: Allocation, offset: int, size: int) -> bool:
    """A quick test that all of it has been written."""
    if (written := allocation.written) is None:
        return True
    first, last = min(offset + -offset % 8, offset + size), max((offset + size) // 8 * 8, offset)
    edges = (offset, first - offset), (last, offset + size - last)
    return bool((written.bits[first // 8 : last // 8] == 0xFF).all()) and not any(
        count and unwritten(allocation, start, count).any() for start, count in edges
    )


def unwritten(allocation: Allocation, offset: int, size: int) -> NDArray[np.bool_]:
    if (written := allocation.written) is None:
        return np.zeros(size, bool)
    first, last = offset // 8, -(-(offset + size) // 8)
    missing: NDArray[np.bool_] = np.unpackbits(written.bits[first:last], bitorder="little") == 0
    if written.grain:
        data = allocation.bytes_from(allocation.address)[8 * first : 8 * last]
        changed = np.zeros_like(missing)
        changed[: len(data)] = data != np.resize(_BLANK_BYTES, len(data))
        missing &= ~(changed & missing).reshape(-1, written.grain).any(axis=1).repeat(written.grain)
    return missing[offset % 8 :][:size]


def assign(allocation: Allocation, offset: int, flags: NDArray[np.bool_]) -> None:
    if allocation.written is None:
        allocation.written = Written(allocation.size)
        allocation.written.bits[:] = 0xFF
    part = allocation.written.bits[offset // 8 : -(-(offset + len(flags)) // 8)]
    unpacked = np.unpackbits(part, bitorder="little")
    unpacked[offset % 8 :][: len(flags)] = flags
    part[:] = np.packbits(unpacked, bitorder="little")


def blank(size: int) -> NDArray[np.uint8]:
    """Memory that holds BLANK. A large array maps one tile many times, and costs only what is written."""
    if size < _FEWEST_TILES * _TILE or sys.platform != "linux":
        return np.full(-(-size // 4), BLANK, "<u4").view(np.uint8)[:size]
    tile = -(-size // (_MOST_TILES * _TILE)) * _TILE
    data = untouched(-(-size // tile) * tile, "a device array")
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    with open(memory_files.create("wavetank"), "wb") as file:
        file.write(np.full(tile // 4, BLANK, "<u4").data)
        file.flush()
        how = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED, file.fileno(), ctypes.c_long(0)
        for address in range(data.ctypes.data, data.ctypes.data + len(data), tile):
            if libc.mmap(ctypes.c_void_p(address), ctypes.c_size_t(tile), *how) != address:
                raise MemoryError(f"the host has no room for {size:,} bytes")
    return data[:size]
