"""The pages that hold a process's signals and queues. Its host code, its kernels and we all use them."""

import ctypes
import mmap
import os
from collections import defaultdict, deque

import numpy as np

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.frontends.hsa.layouts import ARENA_BYTES, CELL_BYTES
from wavetank.frontends.transport.pages import File
from wavetank.frontends.transport.wire import CallError, Client
from wavetank.semantics.state import PAGE_BYTES
from wavetank.support import memory_files

_WISHED_ADDRESS = 1 << 43  # Below all allocations.
_CHUNK_BYTES = 1 << 16  # Kernels can reach those that are in use.
_QUARANTINE = 1024  # So many freed places stay unused, so that a stale handle is seen to be one.
_SYS_FUTEX, _FUTEX_WAKE = 202, 1
_libc = ctypes.CDLL(None)


class Arena:
    def __init__(self, client: Client, memory: AddressSpace) -> None:
        file = memory_files.create("wavetank-signals")
        try:
            os.ftruncate(file, ARENA_BYTES)
            self._bytes = np.frombuffer(mmap.mmap(file, ARENA_BYTES), np.uint8)
            self.address = client.map(file, _WISHED_ADDRESS, ARENA_BYTES)
        finally:
            os.close(file)
        if not self.address:
            raise CallError("OutOfMemory", "the program has no room for its signals")
        self.words, self.dwords = self._bytes.data.cast("q"), self._bytes.data.cast("I")
        self._memory, self._top, self._reachable = memory, CELL_BYTES, 0
        self._freed: defaultdict[int, deque[int]] = defaultdict(deque)  # By their numbers of cells.

    def take(self, cells: int) -> int:
        """The offset of so many zeroed ones."""
        freed, size = self._freed[cells], cells * CELL_BYTES
        if len(freed) > _QUARANTINE or (freed and self._top + size > ARENA_BYTES):
            offset = freed.popleft()
            self._bytes[offset : offset + size] = 0
            return offset
        if self._top + size > ARENA_BYTES:
            raise CallError("OutOfMemory", f"a process can have {ARENA_BYTES // CELL_BYTES:,} signals")
        offset, self._top = self._top, self._top + size
        while self._reachable < self._top:
            start, self._reachable = self._reachable, self._reachable + _CHUNK_BYTES
            data = self._bytes[start : self._reachable]
            chunk = self._memory.map("HSA's signals", data, address=self.address + start, is_shared=True)
            chunk.fine_grained = ((0, _CHUNK_BYTES),)
        return offset

    def take_page(self, file: File, client: Client) -> int:
        """The offset of a page that is this file's from now on."""
        self.take(-self._top % PAGE_BYTES // CELL_BYTES)
        offset = self.take(PAGE_BYTES // CELL_BYTES)
        file.show_in(self._bytes[offset : offset + PAGE_BYTES])
        client.map(file.number, self.address + offset, PAGE_BYTES, replaces=True)
        return offset

    def give_back(self, offset: int, cells: int) -> None:
        self.words[offset // 8] = 0  # Its kind.
        self._freed[cells].append(offset)

    def write(self, offset: int, data: bytes) -> None:
        self._bytes.data[offset : offset + len(data)] = data

    def wake_sleepers(self) -> None:
        self.dwords[0] = self.dwords[0] + 1 & 0xFFFFFFFF
        _libc.syscall(_SYS_FUTEX, ctypes.c_void_p(self._bytes.ctypes.data), _FUTEX_WAKE, 2**31 - 1)
