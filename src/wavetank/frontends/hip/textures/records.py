"""Structs that the runtime keeps in the program's own memory, because programs read their members."""

from collections import deque

from wavetank.engine.memory.address_space import QUARANTINE
from wavetank.frontends.hip.process import Process
from wavetank.frontends.transport.wire import require
from wavetank.support import memory_files

_SLOT_BYTES = 128
_CHUNK_BYTES = 4 * QUARANTINE * _SLOT_BYTES


class Records:
    """A slot is not used again soon, so that a stale handle stays an error."""

    def __init__(self, process: Process) -> None:
        self._client = process.client
        self._free: deque[int] = deque()

    def add(self, data: bytes) -> int:
        if len(self._free) < QUARANTINE:
            self._grow()
        address = self._free.popleft()
        self._client.write(address, data)
        return address

    def remove(self, address: int) -> None:
        self._free.append(address)

    def _grow(self) -> None:
        with open(memory_files.create("wavetank"), "wb") as file:
            file.truncate(_CHUNK_BYTES)
            start = self._client.map(file.fileno(), 0, _CHUNK_BYTES)
        require(start, "OutOfMemory")
        self._free.extendleft(range(start, start + _CHUNK_BYTES, _SLOT_BYTES))
