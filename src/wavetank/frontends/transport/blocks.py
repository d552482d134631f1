"""A process's memory. Its pages are shared with the simulator, and kernels see them at the same addresses."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wavetank.engine.memory.allocation import EVERY_GPU, Allocation, Written
from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.block import Block, Kind, Source
from wavetank.frontends.transport.places import Place, Places
from wavetank.frontends.transport.registry import Registry
from wavetank.frontends.transport.spans import Spans
from wavetank.frontends.transport.wire import CallError, Client, require
from wavetank.semantics.state import PAGE_BYTES
from wavetank.support.errors import LaunchError

if TYPE_CHECKING:
    from wavetank.runtime import Device

HOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@contextmanager
def needing_room() -> Iterator[None]:
    try:
        yield
    except (LaunchError, OSError, OverflowError) as error:
        raise CallError("OutOfMemory", str(error)) from None


class Blocks:
    """With `blank`, device memory starts as never written, for `check`.

    A block is known from `add` to `release`. Kernels reach it only from `enter` to `leave`.
    """

    def __init__(self, device: "Device", client: Client, agents: Agents, blank: bool) -> None:
        self._memory, self._client, self._blank = device.memory, client, blank
        self._blocks: Spans[Block] = Spans()
        self.shared: dict[Block, None] = {}  # Those that the host may use too.
        self.reserved: Spans[range] = (
            Spans()
        )  # Addresses of the program's that hold only what is mapped there.
        self.places, self.registry = (
            Places(device.memory, client),
            Registry(device.memory, agents, client.pid),
        )
        self._count = self._host_bytes = 0
        self._peers: defaultdict[int, int] = defaultdict(int)  # By GPU, a mask of those with access to it.
        if len(device.gpu.peers) > 1:
            device.memory.keep_apart(len(device.gpu.peers))

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def has(self, allocation: Allocation) -> bool:
        block = self._blocks.at(allocation.address)
        return block is not None and block.allocation is allocation

    def is_live(self, block: Block) -> bool:
        address = block.allocation.address
        return block is (self.registry.find if block.kind == "registered" else self._blocks.at)(address)

    def around(self, address: int) -> Block | None:
        """The one that has the address, or else its page, even if a stream is about to free it."""
        return self._blocks.at(address - address % PAGE_BYTES) or self.registry.find(address)

    def find(self, address: int) -> Block | None:
        if block := self._blocks.at(address):
            return None if block.is_freed and block.source != "kept" else block
        if block := self.registry.find(address):
            return block
        allocation = self._memory.holding(address)
        return Block("code", allocation) if allocation else None

    def check_alive(self, address: int) -> None:
        """Of an address that is in no block. Memory that is no longer registered is still the program's."""
        block = self._blocks.at(address)
        freed = block.allocation if block else self._memory.freed(address)
        if freed and freed.address not in self.registry.released:
            raise CallError(reason=f"{freed.name} has been freed")
        if beside := self._blocks.at(address - address % PAGE_BYTES):
            raise CallError(reason=f"{address:#x} is past the end of {beside.allocation.name}")
        if self.reserved.at(address):
            raise CallError(reason=f"{address:#x} is reserved, but no memory is mapped there")

    def allocate(
        self,
        kind: Kind,
        size: int,
        origin: str,
        flags: int = 0,
        is_fine: bool = False,
        gpu: int = 0,
        seen_by: int = EVERY_GPU,
    ) -> int:
        """`origin` is the call, for messages. `flags` are the API's; device memory that has any is shared."""
        self.require_room(kind, size, gpu, origin)
        with needing_room():
            block = self.add(kind, self.places.take(size), origin, gpu, flags=flags)
        block.allocation.fine_grained = ((0, size),) if is_fine else ()
        block.allocation.readers = block.allocation.writers = seen_by
        block.is_counted = True
        self.count(kind, size, gpu)
        self.enter(block)
        return block.allocation.address

    def add(
        self, kind: Kind, place: Place, origin: str, gpu: int, source: Source = "allocated", flags: int = 0
    ) -> Block:
        """It counts against no memory."""
        for_host, number = kind != "device" or bool(flags), self.next_number()
        allocation = Allocation(f"allocation {number} from {origin}", place.data, place.address, 0, gpu=gpu)
        allocation.on_host, allocation.takes_room, allocation.is_shared = kind != "device", False, for_host
        self.adopt(block := Block(kind, allocation, flags, number, source, place, for_host))
        return block

    def adopt(self, block: Block) -> None:
        self._blocks.add(block.span, block)
        if block.is_shared:
            self.shared[block] = None

    def next_number(self) -> int:
        self._count += 1
        return self._count

    def enter(self, block: Block) -> None:
        """It starts a life, in which nothing has written it yet."""
        allocation = block.allocation
        if self._memory.index_of(allocation) is None and self.is_live(block):
            allocation.written = (
                Written(allocation.size) if self._blank and not allocation.is_shared else None
            )
            self._memory.place(allocation)

    def leave(self, block: Block) -> None:
        self._memory.release(block.allocation, is_freed=block.source != "mapped")

    def release(self, block: Block) -> None:
        if not self.has(allocation := block.allocation):
            return  # Another thread was first.
        self._blocks.remove(allocation.address)
        self.shared.pop(block, None)
        self.leave(block)
        if block.is_counted:
            self.count(block.kind, -allocation.size, allocation.gpu)
        if block.place is not None:
            self.places.give_back(block.place)

    def register(self, address: int, size: int, flags: int, is_fine: bool) -> Block:
        require(address + size < 2**63)
        require(self._client.peek(address, 1) and self._client.peek(address + size - 1, 1))
        require(not self._blocks.meeting(address, address + size), "HostMemoryAlreadyRegistered")
        self.registry.add(address, size, flags, is_fine, self.next_number())
        block = self.registry.find(address)
        assert block is not None
        return block

    # How much there is.

    def require_room(self, kind: Kind, size: int, gpu: int, origin: str) -> None:
        """Managed memory may lie on either side."""
        name = f"allocation {self._count + 1} from {origin}"
        if kind == "device":
            with needing_room():
                self._memory.check_room(name, size, gpu)
        elif size > (
            room := HOST_BYTES + (self._memory.capacity if kind == "managed" else 0) - self._host_bytes
        ):
            raise CallError(
                "OutOfMemory", f"cannot allocate {size:,} bytes for {name}: {max(room, 0):,} are free"
            )

    def count(self, kind: Kind, size: int, gpu: int) -> None:
        """A negative size gives the memory back."""
        if kind == "device":
            self._memory.charge(gpu, size)
        else:
            self._host_bytes += size

    # Which GPUs reach a block. Each set of them is a mask.

    def allow(self, block: Block, gpus: int) -> None:
        self._memory.allow(block.allocation, gpus, gpus)

    def with_peers(self, owner: int) -> int:
        return 1 << owner | self._peers[owner]

    def give_peer_access(self, gpu: int, owner: int) -> None:
        """For good. AMD's runtime takes back no memory, and cuts later allocations from what the GPU has."""
        self._peers[owner] |= 1 << gpu
        for block in self._blocks:
            if (own := block.allocation).gpu == owner and block.source != "mapped":
                self._memory.allow(own, own.readers | 1 << gpu, own.writers | 1 << gpu)
