"""Memory in the program for what calls return by pointer, such as a node's arguments or a kernel's name."""

import os
from collections import defaultdict

from wavetank.frontends.hip.process import Process
from wavetank.frontends.transport.wire import require
from wavetank.support import memory_files

_SMALLEST, _CHUNK = 64, 1 << 16


class Lender:
    """Each owner has one piece, which stays where it is for as long as what it must hold fits."""

    def __init__(self, process: Process) -> None:
        self._client = process.client
        self._free: defaultdict[int, list[int]] = defaultdict(list)  # By size.
        self._pieces: dict[object, tuple[int, int]] = {}

    def room(self, owner: object, size: int) -> int:
        if owner not in self._pieces or self._pieces[owner][1] < size:
            self.take_back(owner)
            size = max(1 << size.bit_length(), _SMALLEST)
            free = self._free[size] = self._free[size] or self._map(size)
            self._pieces[owner] = free.pop(), size
        return self._pieces[owner][0]

    def lend(self, owner: object, data: bytes) -> int:
        address = self.room(owner, len(data))
        self._client.write(address, data)
        return address

    def take_back(self, owner: object) -> None:
        if (piece := self._pieces.pop(owner, None)) is not None:
            self._free[piece[1]].append(piece[0])

    def _map(self, size: int) -> list[int]:
        file, total = memory_files.create("wavetank"), max(size, _CHUNK)
        try:
            os.ftruncate(file, total)
            start = self._client.map(file, 0, total)
        finally:
            os.close(file)
        require(start, "OutOfMemory")
        return list(range(start, start + total, size))
