"""Tells whether a program that makes no call is waiting for the device.

Timed work starts only when the host waits for it, so that no result depends on how fast the host is. But a
host can also wait without a call, by reading a flag in shared memory again and again. That shows in its page
tables: the pages that we drop from them keep coming back unchanged. They are a file's, so nothing is lost.
"""

import time
import zlib
from collections import Counter
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.blocks import Blocks
from wavetank.frontends.transport.wire import Order
from wavetank.semantics.state import PAGE_BYTES

# In seconds.
PATIENCE = 0.5  # No shorter pause of the host's changes a cycle, unless the program has polled before.
_LAST_PATIENCE = 30.0
_SHORTEST_GAP, _LONGEST_GAP = 0.001, 0.1

_RETURNS = 3  # A host that reads an array once is seen on one page twice at most.
_MOST_POLLED_PAGES = 1024
_PAGES_AT_ONCE = 1 << 18


class PollDetector:
    def __init__(self, pid: int, blocks: Blocks, agents: Agents) -> None:
        self._pid, self._blocks, self._agents = pid, blocks, agents
        self._patience, self._can_look = PATIENCE, True
        self.least_patience = _SHORTEST_GAP
        self.writes_registered = False  # Pending work does.
        self.awaits_callback: Callable[[], bool] = lambda: False  # Whether pending work will cause one.
        self.restart()

    def restart(self) -> None:
        """The host has sent work or waited for some in a call, so it was not polling."""
        self.host_polls = self.has_signs = False
        self.since = time.monotonic()
        self._next_look = self.since + self._patience
        self._sightings: Counter[tuple[int, int]] | None = None
        self._dropped: list[Allocation] = []

    def seconds_to_look(self) -> float:
        return max(self._next_look - time.monotonic(), 0)

    def look(self) -> None:
        """A wait for a host function leaves no trace, nor does one on the program's own pages."""
        started = time.monotonic()
        silence = started - self.since
        is_registered = self.writes_registered or self._blocks.registry.is_mirrored
        leaves_no_trace = (
            self._agents.queued_functions or self.awaits_callback() or is_registered or not self._can_look
        )
        self.has_signs = bool(leaves_no_trace) or self._pages_return(silence)
        self.host_polls = self.has_signs or silence >= _LAST_PATIENCE
        if self.has_signs:
            self._patience = max(self._patience / 8, self.least_patience)
        now, gap = time.monotonic(), min((silence - self._patience) / 4, _LONGEST_GAP)
        self._next_look = now + max(gap, _SHORTEST_GAP, 10 * (now - started))

    def _pages_return(self, silence: float) -> bool:
        sightings = self._sightings = self._sightings or Counter()
        try:
            with open(f"/proc/{self._pid}/pagemap", "rb", buffering=0) as pagemap:
                for allocation in filter(self._blocks.has, self._dropped):
                    if 0 < len(pages := _present(pagemap, allocation)) <= _MOST_POLLED_PAGES:
                        sightings[allocation.address, _checksum(allocation, pages)] += 1
        except OSError:
            self._can_look = False
        if max(sightings.values(), default=0) >= _RETURNS:
            return True
        self._drop(
            [each.allocation for each in self._blocks if each.allocation.is_shared or silence >= PATIENCE]
        )
        return False

    def _drop(self, allocations: list[Allocation]) -> None:
        self._dropped, channel = allocations, self._agents.channel
        for allocation in allocations:
            channel.order(Order.DROP_PAGES, allocation.address, allocation.size)
        channel.confirm()


def _present(pagemap: BinaryIO, allocation: Allocation) -> list[int]:
    """Linux's pagemap has eight bytes for each page, whose top bit says that it is in the page table."""
    pages: list[int] = []
    count = -(-allocation.size // PAGE_BYTES)
    pagemap.seek(allocation.address // PAGE_BYTES * 8)
    for first in range(0, count, _PAGES_AT_ONCE):
        entries = np.frombuffer(pagemap.read(8 * min(count - first, _PAGES_AT_ONCE)), np.int64)
        pages += (first + np.flatnonzero(entries < 0)[: _MOST_POLLED_PAGES + 1]).tolist()
    return pages


def _checksum(allocation: Allocation, pages: list[int]) -> int:
    """Of which they are and what they hold."""
    total = zlib.crc32(np.array(pages).data)
    for page in pages:
        total = zlib.crc32(allocation.data[page * PAGE_BYTES :][:PAGE_BYTES].data, total)
    return total
