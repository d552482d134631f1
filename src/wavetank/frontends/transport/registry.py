"""Registered memory. The program's own pages cannot become shared ones, so kernels get a copy."""

import bisect
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wavetank.engine.memory.address_space import QUARANTINE, AddressSpace
from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.mirror import Mirror
from wavetank.frontends.transport.pages import Bytes
from wavetank.frontends.transport.spans import Spans

# Larger blocks are mostly for fast copies, and exchanging them would slow every launch. Until one is exposed
# it is not mapped, so that a kernel that finds its way there faults, and never reads a stale copy.
_EXPOSED_BYTES = 1 << 20


class _Registration(NamedTuple):
    size: int
    flags: int
    is_fine: bool
    number: int


class Registry:
    """Registrations may overlap. Those that do share a block."""

    def __init__(self, memory: AddressSpace, agents: Agents, pid: int) -> None:
        self._memory, self._agents, self._mirror = memory, agents, Mirror(pid)
        self._registrations: dict[int, _Registration] = {}
        self._addresses: list[int] = []  # Theirs, in order.
        self._blocks: Spans[Block] = Spans()
        # Those that the next kernel may use and are not mapped yet, with whether that is only presumed.
        self._exposed: dict[Block, bool] = {}
        self._agreed: dict[Block, Bytes] = {}  # What both sides of a mapped one held when they last met.
        self.released: deque[int] = deque(maxlen=QUARANTINE)  # The addresses of the latest that were mapped.
        # It is told of a block's new allocation, and its old one.
        self.on_map: Callable[[Allocation, Allocation], None] = lambda new, old: None

    def __bool__(self) -> bool:
        return bool(self._addresses)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def find(self, address: int) -> Block | None:
        return self._blocks.at(address) if self._addresses else None

    def registration(self, address: int) -> range | None:
        """Of those that have the address, the one that starts last."""
        first = block.span.start if (block := self.find(address)) else address + 1
        starts = reversed(self._starting_in(first, address + 1))
        spans = (range(start, start + self._registrations[start].size) for start in starts)
        return next((span for span in spans if address in span), None)

    def add(self, address: int, size: int, flags: int, is_fine: bool, number: int) -> None:
        if earlier := self._registrations.get(address):
            size = max(size, earlier.size)
        else:
            bisect.insort(self._addresses, address)
        self._registrations[address] = _Registration(size, flags, is_fine, number)
        self._join(range(address, address + size))

    def remove(self, block: Block, address: int) -> None:
        if address not in self._registrations:
            address = block.allocation.address
        if (found := self._registrations.pop(address, None)) is None:
            return  # Another thread was first.
        del self._addresses[bisect.bisect_left(self._addresses, address)]
        self._join(range(address, address + found.size))

    def clear(self) -> None:
        self._registrations.clear()
        self._addresses.clear()
        for block in self._blocks:
            self._drop(block)

    def expose(self, block: Block) -> None:
        """From now on a kernel may have come by its address in any way."""
        if block.kind == "registered" and block not in self._agreed:
            self._exposed[block] = False

    def presume_exposed(self, block: Block) -> None:
        """Where a program need not ask for a device pointer. If a copy uses it first, it was for that."""
        if block not in self._agreed:
            self._exposed.setdefault(block, True)

    def note_copy(self, block: Block) -> None:
        if self._exposed.get(block):
            del self._exposed[block]

    def _starting_in(self, start: int, stop: int) -> list[int]:
        addresses = self._addresses
        return addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, stop)]

    def _join(self, changed: range) -> None:
        """Make the blocks around these addresses again."""
        old = self._blocks.meeting(changed.start, changed.stop)
        around = [changed, *(block.span for block in old)]
        spans: list[range] = []
        for start in self._starting_in(min(each.start for each in around), max(each.stop for each in around)):
            first = spans.pop() if spans and start in spans[-1] else range(start, start)
            spans.append(range(first.start, max(first.stop, start + self._registrations[start].size)))
        mapped = [block.span for block in old if block in self._agreed]
        exposed = [block.span for block in old if self._exposed.get(block) is False]
        for block in old:
            if block.span in spans:
                spans.remove(block.span)
            else:
                self._drop(block)
        for span in spans:
            self._blocks.add(span, block := self._block(span))
            if _meets(span, mapped):  # Work that has been sent may use it.
                self._map(block)
                self._meet([block], reads=True)
            elif len(span) <= _EXPOSED_BYTES or _meets(span, exposed):
                self.expose(block)

    def _block(self, span: range) -> Block:
        _, flags, is_fine, number = self._registrations[span.start]
        name = f"allocation {number} from hipHostRegister"
        unmapped = Allocation(
            name, np.zeros(len(span), np.uint8), span.start, 0, on_host=True, takes_room=False
        )
        unmapped.fine_grained = ((0, len(span)),) if is_fine else ()
        return Block("registered", unmapped, flags, number)

    def _drop(self, block: Block) -> None:
        if block in self._agreed:
            self._meet([block], reads=False)  # A kernel may be running.
            del self._agreed[block]
            self.released.append(block.allocation.address)
            self._memory.release(block.allocation)
        self._exposed.pop(block, None)
        self._blocks.remove(block.allocation.address)

    def bring_in(self, arguments: bytes) -> None:
        """Map the blocks that a kernel with these arguments may use."""
        if len(self._agreed) + len(self._exposed) < len(self._blocks):
            for word in np.frombuffer(arguments, np.uint64, len(arguments) // 8).tolist():
                for block in self._blocks.meeting(word - 1, word + 1):  # It may point just past the end.
                    self.expose(block)
        while self._exposed:
            self._map(self._exposed.popitem()[0])

    def _map(self, block: Block) -> None:
        own = block.allocation
        block.allocation = replace(own, is_shared=True)
        self._memory.place(block.allocation)
        self._agreed[block] = np.zeros(own.size, np.uint8)
        self.on_map(block.allocation, own)

    @property
    def mirrored(self) -> list[Block]:
        """Those that kernels can reach."""
        return list(self._agreed)

    @property
    def is_mirrored(self) -> bool:
        return bool(self._agreed)

    def exchange(self) -> None:
        """Send the program what kernels have changed since the last time, and take in what it has."""
        self._meet(self.mirrored, reads=True)

    def give_back(self) -> None:
        """The first half of that, which is enough after a kernel."""
        self._meet(self.mirrored, reads=False)

    def _meet(self, blocks: list[Block], reads: bool) -> None:
        copies = [(block.allocation, self._agreed[block]) for block in blocks]
        self._mirror.meet(self._agents.channel, copies, reads)


def _meets(span: range, others: list[range]) -> bool:
    return any(other.start < span.stop and span.start < other.stop for other in others)
