"""Memory from hipHostRegister. The program's own pages cannot become shared ones, so kernels get a copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.address_space import Allocation, DeviceMemory
from wavetank.frontends.hip.block import Block
from wavetank.frontends.hip.wire import Client

# Larger blocks are mostly for fast copies, and exchanging them would slow every launch. Until one is exposed
# it is not mapped, so that a kernel that finds its way there faults, and never reads a stale copy.
_EXPOSED_BYTES = 1 << 20
_MAX_RUNS = 4096


class _Registration(NamedTuple):
    size: int
    flags: int
    number: int


class Registry:
    """Registrations may overlap. Those that do share a block."""

    def __init__(self, memory: DeviceMemory, client: Client) -> None:
        self._memory, self._client = memory, client
        self._registrations: dict[int, _Registration] = {}  # By address.
        self._exposed: set[int] = set()  # Addresses for which the program has had a device pointer.
        self._blocks: dict[range, Block] = {}

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def find(self, address: int) -> Block | None:
        return next((block for span, block in self._blocks.items() if address in span), None)

    def add(self, address: int, size: int, flags: int, number: int) -> None:
        earlier = self._registrations.get(address)
        self._registrations[address] = _Registration(max(size, earlier.size if earlier else 0), flags, number)
        self._join()

    def remove(self, block: Block, address: int) -> None:
        del self._registrations[address if address in self._registrations else block.allocation.address]
        self._join()

    def clear(self) -> None:
        self._registrations.clear()
        self._join()

    def expose(self, block: Block) -> None:
        """From now on a kernel may have come by its address in any way."""
        if block.kind == "registered":
            self._exposed.add(block.allocation.address)

    def _join(self) -> None:
        spans: list[range] = []
        for address, registration in sorted(self._registrations.items()):
            span = range(address, address + registration.size)
            if spans and address in spans[-1]:
                earlier = spans.pop()
                span = range(earlier.start, max(earlier.stop, span.stop))
            spans.append(span)
        for span in self._blocks.keys() - set(spans):
            self._memory.release(self._blocks.pop(span).allocation)
        for span in spans:
            if span not in self._blocks:
                _, flags, number = self._registrations[span.start]
                name = f"allocation {number} from hipHostRegister"
                unmapped = Allocation(name, np.zeros(len(span), np.uint8), span.start, 0)
                self._blocks[span] = Block("registered", unmapped, flags, number)
        self._exposed = {block.allocation.address for block in map(self.find, self._exposed) if block}

    @contextmanager
    def mirrored(self, arguments: bytes) -> Iterator[None]:
        """Around a launch, bring in the blocks that it may use, and send back what it changed."""
        words = np.frombuffer(arguments, np.uint64, len(arguments) // 8).tolist()
        before = []
        for span, block in self._blocks.items():
            if len(span) <= _EXPOSED_BYTES or any(span.start <= word <= span.stop for word in words):
                self.expose(block)
            if span.start in self._exposed:
                own = block.allocation
                if self._memory.holding(span.start) is not own:
                    own = block.allocation = self._memory.map(own.name, own.data, address=span.start)
                own.data[:] = old = self._read(span.start, len(span))
                before.append((own, old))
        try:
            yield
        finally:
            for own, old in before:
                self._send_back(own, own.data != old)

    def _read(self, address: int, size: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._client.read(address, size), np.uint8)

    def _send_back(self, own: Allocation, changed: NDArray[np.bool_]) -> None:
        """Other threads may have written the bytes in between meanwhile."""
        edges = np.flatnonzero(np.diff(changed, prepend=False, append=False))
        data = own.data
        if len(edges) > 2 * _MAX_RUNS:
            data, edges = np.where(changed, data, self._read(own.address, own.size)), edges[[0, -1]]
        for first, end in edges.reshape(-1, 2).tolist():
            self._client.write(own.address + first, data[first:end].tobytes())
