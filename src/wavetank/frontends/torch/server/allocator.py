"""The memory of a process's tensors.

As in PyTorch's caching allocator, a free waits for nothing, and the stream that made a tensor may have its
memory again at once. Here that goes only to a tensor of the very same size, so bounds stay exact to the byte.
"""

import os
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from wavetank.engine.memory.allocation import Written
from wavetank.frontends.hip.graphs.capture import Captures
from wavetank.frontends.hip.process import Process
from wavetank.frontends.hip.queues import Stream
from wavetank.frontends.torch.server.segments import Piece, Segments
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.blocks import needing_room
from wavetank.frontends.transport.wire import CallError, require
from wavetank.system.queue import Queue
from wavetank.system.signals import Signal

# No 32-bit index of a float leads from one tensor into another. The odd part keeps their addresses apart from
# those of a device in the script's own process, which may borrow them.
_MARGIN = (1 << 32) + (1 << 27)
_IDLE_BLOCKS, _IDLE_BYTES = 1024, 256 << 20  # Beyond these, the host gets the oldest back.


class Owner(NamedTuple):
    queue: Queue
    pool: int  # That of a graph, or 0.


@dataclass(eq=False, slots=True)
class _Tensor:
    block: Block
    piece: Piece | None = None  # None for pinned memory.
    owner: Owner | None = None
    other_users: set[Queue] = field(default_factory=set)  # From `record_stream`.


class Allocator:
    def __init__(self, process: Process) -> None:
        self._process, self._blocks, self._memory = process, process.blocks, process.system.memory
        self._blocks.places.margin = _MARGIN
        self.segments: defaultdict[int, Segments] = defaultdict(Segments)  # By GPU, as is the next.
        self.fractions: dict[int, float] = {}
        self.capture_pools: dict[Stream, int] = {}  # By the stream in which a capture began.
        self.live_pools: defaultdict[int, int] = defaultdict(int)  # How many graphs have each.
        self.makes_dummies = False  # As in a `Place`.
        self._live: dict[int, _Tensor] = {}
        self._idle: defaultdict[tuple[Owner, int], list[Block]] = defaultdict(list)  # By size.
        self._ages: dict[Block, Owner] = {}  # Of the idle ones that are no graph's, the oldest first.
        self._idle_bytes = 0
        self._retired: deque[tuple[list[Signal], _Tensor]] = deque()

    def allocate(self, size: int, stream: Stream) -> int:
        self._collect()
        capture = self._process.part(Captures).of_stream.get(stream)
        owner = Owner(stream.queue, self.capture_pools.get(capture.origin, 0) if capture else 0)
        piece = self._reserve(owner, size)
        if idle := self._idle.get((owner, size)):
            self._wake(block := idle[-1], owner)
            if self._process.is_checked and capture is None and not self.makes_dummies:
                self._blank(block, stream)
        else:
            block = self._new_block(size, stream.queue.gpu.number)
        if self.makes_dummies:
            block.allocation.written = None
        return self._hand_out(_Tensor(block, piece, owner))

    def allocate_pinned(self, size: int) -> int:
        self._collect()
        gpu = self._process.device.gpu.number
        block = self._blocks.find(self._blocks.allocate("pinned", size, "pin_memory", is_fine=True, gpu=gpu))
        assert block is not None
        return self._hand_out(_Tensor(block))

    def use_in(self, address: int, stream: Stream) -> None:
        if (tensor := self._live.get(address)) and tensor.owner and stream.queue is not tensor.owner.queue:
            tensor.other_users.add(stream.queue)

    def free(self, address: int) -> None:
        require(tensor := self._live.pop(address, None), reason=f"{address:#x} is no tensor's memory")
        assert tensor is not None
        if tensor.piece is None or tensor.owner is None:
            self._retire(tensor)
            return
        segments = self.segments[tensor.owner.queue.gpu.number]
        segments.end_allocation(tensor.piece)
        if not tensor.other_users:
            segments.give_back(tensor.piece)
            self._rest(tensor.block, tensor.owner)
        elif tensor.owner.pool:  # Its graph will use it again, so it stays until that has gone.
            self._idle[tensor.owner, 0].append(tensor.block)
            segments.give_back(tensor.piece)
        else:
            self._retire(tensor)

    def empty_cache(self) -> None:
        for (owner, _), idle in list(self._idle.items()):
            for block in [] if self.live_pools[owner.pool] else list(idle):
                self._evict(block, owner)
        self._collect()
        for gpu, segments in self.segments.items():
            before = segments.reserved
            for each in segments.owners():
                if isinstance(each, Owner) and not self.live_pools[each.pool]:
                    segments.release(each)
            self._memory.charge(gpu, segments.reserved - before)

    def _reserve(self, owner: Owner, size: int) -> Piece:
        gpu = owner.queue.gpu.number
        segments = self.segments[gpu]
        for event in ("num_alloc_retries", "num_ooms"):
            before, allowed = segments.reserved, int(self._memory.capacity * self.fractions.get(gpu, 1))
            if piece := segments.take(owner, size, min(self._memory.free(gpu), allowed - before)):
                self._memory.charge(gpu, segments.reserved - before)
                return piece
            segments.events[event] += 1
            self.empty_cache()
        raise CallError("OutOfMemory")

    def _new_block(self, size: int, gpu: int) -> Block:
        with needing_room():
            block = self._blocks.add("device", self._blocks.places.take(size), "PyTorch", gpu)
        block.allocation.readers = block.allocation.writers = self._blocks.with_peers(gpu)
        self._blocks.enter(block)
        return block

    def _hand_out(self, tensor: _Tensor) -> int:
        allocation, process = tensor.block.allocation, self._process
        self._live[allocation.address] = tensor
        line = process.script_lines.get(process.thread)
        where = f" from {os.path.basename(line.file)}:{line.line}" if line and line.file else ""
        allocation.name = f"{'the' if where else 'a'} {'' if tensor.piece else 'pinned '}tensor{where}"
        if process.is_checked:
            process.watch.allocated(tensor.block, process.caller_of("allocation"))
        return allocation.address

    def _blank(self, block: Block, stream: Stream) -> None:
        """It is unwritten from its place in the stream on, after the kernels of its last tensor."""

        def blank(queue: Queue) -> None:
            block.allocation.written = Written(block.allocation.size)

        if stream.queue.pending:
            self._process.enter(stream).call(blank)
        else:
            blank(stream.queue)

    def _rest(self, block: Block, owner: Owner) -> None:
        self._idle[owner, block.allocation.size].append(block)
        if not owner.pool:
            self._ages[block] = owner
            self._idle_bytes += block.allocation.size
        while len(self._ages) > _IDLE_BLOCKS or self._idle_bytes > _IDLE_BYTES:
            self._evict(*next(iter(self._ages.items())))

    def _wake(self, block: Block, owner: Owner) -> None:
        size = block.allocation.size
        key = owner, size if block in self._idle.get((owner, size), ()) else 0
        self._idle[key].remove(block)
        if not self._idle[key]:
            del self._idle[key]
        if self._ages.pop(block, None):
            self._idle_bytes -= size

    def _evict(self, block: Block, owner: Owner) -> None:
        self._wake(block, owner)
        self._retire(_Tensor(block))

    def _retire(self, tensor: _Tensor) -> None:
        """It goes once all the work that has been sent has ended."""
        system = self._process.system
        self._retired.append(
            ([_end_of(self._process, each) for each in system.processor.busy_queues], tensor)
        )

    def _collect(self) -> None:
        while self._retired and not any(signal.value for signal in self._retired[0][0]):
            tensor = self._retired.popleft()[1]
            if tensor.piece is not None:
                self.segments[tensor.block.allocation.gpu].give_back(tensor.piece)
            self._blocks.release(tensor.block)


def _end_of(process: Process, queue: Queue) -> Signal:
    """Unlike a marker, it takes no packet."""
    signal = process.system.signals.create(1)
    queue.when_ended(lambda: signal.store(0, queue.time))
    return signal
