"""Keeps our copies of a program's own memory in step with it, while both sides write."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport.pages import Bytes
from wavetank.frontends.transport.wire import Channel

_CHUNK = 1 << 18  # It is compared while the host's caches still have it.
_MAX_RUNS = 512  # In a chunk.
_REREADS, _SETTLED_BYTES = 3, 1 << 16

_libc = ctypes.CDLL(None)
_libc.memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
_LIST = ctypes.c_void_p, ctypes.c_ulong
_libc.process_vm_readv.argtypes = ctypes.c_int, *_LIST, *_LIST, ctypes.c_ulong
_libc.process_vm_readv.restype = ctypes.c_ssize_t
_Vector = ctypes.c_size_t * 2  # A struct iovec.

Mask = NDArray[np.bool_]


class Mirror:
    def __init__(self, pid: int) -> None:
        self._pid, self._buffer = pid, np.empty(_CHUNK, np.uint8)

    def meet(self, channel: Channel, copies: list[tuple[Allocation, Bytes]], reads: bool) -> None:
        """Each copy comes with what both sides held when they last met."""
        runs: list[tuple[int, Bytes]] = []
        has_sent = False
        if reads and any(own.size > _SETTLED_BYTES for own, _ in copies):
            channel.confirm()  # Orders that write its memory must come before we read that directly.
        for own, agreed in copies:
            for start in range(0, own.size, _CHUNK):
                address, ours, old = own.address + start, own.data[start:][:_CHUNK], agreed[start:][:_CHUNK]
                if (changed := self._merge(channel, address, ours, old, reads)) is not None:
                    runs += _runs(channel, address, ours, changed)
                    has_sent = True
        for address, data in sorted(runs, key=lambda run: -len(run[1])):  # Flags go last.
            channel.write(address, data.tobytes())
            if len(data) > _SETTLED_BYTES:
                channel.flush()
        if has_sent:
            channel.confirm()

    def _merge(self, channel: Channel, address: int, own: Bytes, agreed: Bytes, reads: bool) -> Mask | None:
        """Returns the bytes that kernels have changed, if any. Where both sides have, the kernels' stand."""
        has_changed = _differ(own, agreed)
        if not (has_changed or reads):
            return None
        if (theirs := self._read(channel, address, len(own) if reads else 1)) is None:
            return None
        if not has_changed:
            if _differ(theirs, agreed):
                agreed[:] = own[:] = theirs
            return None
        changed: Mask = own != agreed
        if reads:
            np.copyto(own, theirs, where=~changed)
        agreed[:] = own
        return changed

    def _read(self, channel: Channel, address: int, size: int) -> Bytes | None:
        """None if the program has unmapped it.

        A small block is read until it holds still, so that a flag comes with the data that it stands for. A
        large one is read directly, unless Linux forbids that or `check` has guarded its pages.
        """
        if size > _SETTLED_BYTES:
            here, there = _Vector(self._buffer.ctypes.data, size), _Vector(address, size)
            if _libc.process_vm_readv(self._pid, here, 1, there, 1, 0) == size:
                return self._buffer[:size]
        data = channel.peek(address, size)
        for _ in range(_REREADS if 1 < size <= _SETTLED_BYTES else 0):
            earlier, data = data, channel.peek(address, size)
            if data == earlier:
                break
        return np.frombuffer(data, np.uint8) if len(data) == size else None


def _differ(first: Bytes, second: Bytes) -> bool:
    return bool(_libc.memcmp(first.ctypes.data, second.ctypes.data, len(first)))


def _runs(channel: Channel, address: int, own: Bytes, changed: Mask) -> list[tuple[int, Bytes]]:
    """The host may be writing the bytes between them. Many are sent at once, with a mask."""
    edges = np.flatnonzero(np.diff(changed, prepend=False, append=False))
    if len(edges) <= 2 * _MAX_RUNS:
        return [(address + first, own[first:end]) for first, end in edges.reshape(-1, 2).tolist()]
    part = slice(edges[0], edges[-1])
    channel.patch(address + int(edges[0]), own[part].tobytes(), changed[part].tobytes())
    return []
