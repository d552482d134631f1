"""Tells whether a program that makes no call is waiting for the device.

Timed work starts only when the host waits for it, so that no result depends on how fast the host is. But a
host can also wait without a call, by reading a flag in shared memory again and again. That shows in its page
tables: the pages that we drop from them keep coming back. Their contents are safe, since they are a file's.
"""

import struct
import time
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from wavetank.engine.memory.address_space import Allocation
from wavetank.frontends.hip.agents import Agents
from wavetank.frontends.hip.block import Block
from wavetank.frontends.hip.blocks import Blocks
from wavetank.frontends.hip.wire import Order
from wavetank.semantics.state import PAGE_BYTES

# In seconds.
_FIRST_LOOK, _LONGEST_GAP = 0.002, 0.1
_UNTIL_ALL_BLOCKS = 1.0  # Before this, only those count that the pending work is known to reach.
_FIRST_PATIENCE = 0.25  # For a wait that leaves no trace. It halves each time that it runs out.
_LAST_PATIENCE = 30.0

_RETURNS = 3  # A host that only fills or reads an array is seen on one page twice at most.
_PAGES_AT_ONCE = 1 << 18


class PollDetector:
    def __init__(self, pid: int, blocks: Blocks, agents: Agents) -> None:
        self._pid, self._blocks, self._agents = pid, blocks, agents
        self._arguments: list[bytes] = []
        self._reached: set[Allocation] = set()
        self._patience = _FIRST_PATIENCE
        self._can_look, self._reaches_registered = True, False
        self.restart()

    def restart(self) -> None:
        """The host has sent work or waited in a call, so it was not polling."""
        self.host_polls, self.since = False, time.monotonic()
        self._next_look = self.since + _FIRST_LOOK
        self._returns: Counter[int] | None = None  # By page.
        self._dropped: list[Allocation] = []

    def expect(self, target: Block) -> None:
        """Pending work may write there."""
        if target.kind == "registered":
            self._reaches_registered = True
        elif target.allocation.is_shared:
            self._reached.add(target.allocation)

    def expect_arguments(self, arguments: bytes) -> None:
        if self._blocks.has_shared or self._blocks.registry:
            self._arguments.append(arguments)

    def forget(self) -> None:
        """No work is pending."""
        if self._arguments or self._reached or self._reaches_registered:
            self._arguments, self._reached, self._reaches_registered = [], set(), False

    def seconds_to_look(self) -> float:
        return max(self._next_look - time.monotonic(), 0)

    def look(self) -> None:
        """A wait for a host function leaves no trace, nor does one on the host's own pages."""
        leaves_no_trace = self._agents.queued_functions or self._reaches_registered
        started = time.monotonic()
        silence = started - self.since
        if (leaves_no_trace or not self._can_look) and silence >= self._patience:
            self.host_polls, self._patience = True, max(self._patience / 2, _FIRST_LOOK)
        else:
            self.host_polls = silence >= _LAST_PATIENCE or self._pages_return(silence)
        now = time.monotonic()
        self._next_look = now + max(min(silence / 4, _LONGEST_GAP), _FIRST_LOOK / 2, 10 * (now - started))

    def _pages_return(self, silence: float) -> bool:
        returns = self._returns = self._returns or Counter()
        try:
            returns.update(self._present(each for each in self._dropped if self._blocks.has(each)))
        except OSError:
            self._can_look = False
        if max(returns.values(), default=0) >= _RETURNS:
            return True
        self._dropped = self._watched(silence) if self._can_look else []
        if self._dropped:
            channel = self._agents.channel
            for allocation in self._dropped:
                channel.order(Order.DROP_PAGES, allocation.address, allocation.size)
            channel.confirm()
        return False

    def _watched(self, silence: float) -> list[Allocation]:
        for arguments in self._arguments:
            for block in filter(
                None, map(self._blocks.find, struct.unpack_from(f"<{len(arguments) // 8}Q", arguments))
            ):
                self.expect(block)
        self._arguments = []
        if silence >= _UNTIL_ALL_BLOCKS:
            self._reaches_registered |= self._blocks.registry.is_mirrored
            return [block.allocation for block in self._blocks]
        return [each for each in self._reached | self._blocks.variables if self._blocks.has(each)]

    def _present(self, allocations: Iterable[Allocation]) -> Iterator[int]:
        """Linux's pagemap has eight bytes for each page, whose top bit says that it is in the page table."""
        with open(f"/proc/{self._pid}/pagemap", "rb", buffering=0) as pagemap:
            for allocation in allocations:
                end = -(-(allocation.address + allocation.size) // PAGE_BYTES)
                for first in range(allocation.address // PAGE_BYTES, end, _PAGES_AT_ONCE):
                    pagemap.seek(8 * first)
                    entries = np.frombuffer(pagemap.read(8 * min(end - first, _PAGES_AT_ONCE)), np.int64)
                    yield from (first + np.flatnonzero(entries < 0)).tolist()
