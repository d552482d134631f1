"""Copies and fills in a process's queues, with either end in the program's own memory."""

from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from wavetank.frontends.transport import pages
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.extents import End, Extent
from wavetank.frontends.transport.process import Process
from wavetank.frontends.transport.watch import copied
from wavetank.frontends.transport.wire import CallError, Order, require
from wavetank.support.errors import LaunchError
from wavetank.system import copying
from wavetank.system.queue import Queue

_LARGE_FILL = 1 << 18


def locate(process: Process, end: End, extent: Extent, writes: bool = False) -> Block | None:
    """None for the program's own memory."""
    require(end.address and end.address + end.reach(extent) < 2**63)
    block = process.blocks.find(end.address)
    if block is None:
        process.blocks.check_alive(end.address)
    elif end.reach(extent) > len(block.bytes_from(end.address)):
        own = block.allocation
        raise CallError(
            reason=f"{end.reach(extent):,} bytes at offset {end.address - own.address:,} "
            f"pass the end of {own.name}, which has {own.size:,}"
        )
    elif block.source == "mapped":
        _check_access(block, writes)
    return block


def _check_access(block: Block, writes: bool) -> None:
    own = block.allocation
    require(own.readers or block.for_host, reason=f"no access has been set for {own.name}")
    require(own.data.flags.writeable or not writes, reason=f"{own.name} may only be read")


def _by_now(process: Process, block: Block | None, end: End, extent: Extent) -> Block | None:
    """When a command has its turn, a mapped range may have grown, and a graph's memory may be gone."""
    if block is None or block.source == "allocated":
        return block
    if block.source == "kept" and process.system.memory.index_of(block.allocation) is None:
        raise LaunchError(f"a copy or a fill uses {block.allocation.name}, which is not allocated by then")
    now = process.blocks.around(end.address) if block.source == "mapped" else None
    if now and end.address + end.reach(extent) <= now.span.stop:
        is_alike = now.allocation.data.flags.writeable == block.allocation.data.flags.writeable
        return now if is_alike else block
    return block


def copy(process: Process, queue: Queue, to: End, source: End, extent: Extent) -> None:
    """Into a queue that `begin` has made ready."""
    target, origin = locate(process, to, extent, writes=True), locate(process, source, extent)
    _expect(process, target, origin)
    start, end = (block.allocation if block and block.on_device else None for block in (origin, target))

    def move() -> None:
        nonlocal target, origin
        target, origin = _by_now(process, target, to, extent), _by_now(process, origin, source, extent)
        if queue.strand is not None:
            copied.copy(queue.strand, extent, to, target, source, origin)
        _move(process, to, target, source, origin, extent)
        if process.session.inspector is not None and origin and start and not end:
            process.session.inspector.copy_to_host(start, source.view(origin, extent))

    if start or end:
        copying.submit(
            queue, copying.kind_of(start, end), extent.size, (start, end), move, process.session.timing
        )
    else:
        queue.call(lambda _: move())


def fill(process: Process, queue: Queue, to: End, pattern: bytes, extent: Extent) -> None:
    """Each row is a whole number of patterns."""
    found = locate(process, to, extent, writes=True)
    if found is None:
        raise CallError(reason=f"{to.address:#x} is not in memory that the device can reach")
    _expect(process, found)
    value = np.frombuffer(pattern, f"u{len(pattern)}" if len(pattern) in (1, 2, 4, 8) else f"V{len(pattern)}")

    def move() -> None:
        block = _by_now(process, found, to, extent) or found
        if queue.strand is not None:
            copied.fill(queue.strand, extent, to, block, any(pattern))
        if block.kind == "registered" or not to.has_rows:
            _store(process, to, block, extent, value.repeat(extent.size // len(pattern)).view(np.uint8))
        elif extent.size == extent.width >= _LARGE_FILL and not any(pattern):
            pages.clear(block.bytes_from(to.address)[: extent.size])
        else:
            to.view(block, extent).view(value.dtype).fill(value[0])

    copying.submit(queue, "fill", extent.size, (None, found.allocation), move, process.session.timing)


def _expect(process: Process, target: Block | None, origin: Block | None = None) -> None:
    if process.is_checked:
        process.watch.expect([target, origin])
    for block in (target, origin):
        if block is not None and block.kind == "registered":
            process.blocks.registry.note_copy(block)
    if target is not None and target.kind == "registered":
        process.work.detector.writes_registered = True


def _is_ours(block: Block | None) -> TypeGuard[Block]:
    """Whether the simulator has its very pages."""
    return block is not None and block.kind != "registered"


def _move(
    process: Process, to: End, target: Block | None, source: End, origin: Block | None, extent: Extent
) -> None:
    """The program has all the pages but a module's, so it can do the copies of rows that we cannot."""
    if _is_ours(origin) and (_is_ours(target) or origin.kind == "code" or not source.has_rows):
        _store(process, to, target, extent, source.view(origin, extent))
        return
    channel = process.agents.channel
    if target and (target.kind == "code" or not to.has_rows):
        starts, size = _pieces(source, extent)
        rows = b"".join(channel.read(start, size) for start in starts)
        _store(process, to, target, extent, np.frombuffer(rows, np.uint8).reshape(extent[::-1]))
        return
    for z in range(extent.depth):
        places = (
            to.address + z * to.slice_pitch,
            to.pitch,
            source.address + z * source.slice_pitch,
            source.pitch,
        )
        channel.order(Order.COPY, *places, extent.width, extent.height)
    _confirm(process)


def _store(process: Process, to: End, block: Block | None, extent: Extent, data: NDArray[np.uint8]) -> None:
    if _is_ours(block):
        to.store(block, extent, data)
        return
    starts, size = _pieces(to, extent)
    for address, piece in zip(starts, data.reshape(-1, size), strict=True):
        process.agents.channel.write(address, piece.tobytes())
    _confirm(process)


def _pieces(end: End, extent: Extent) -> tuple[list[int], int]:
    """Where its rows start, and their size; or the same of all of them, if they follow each other."""
    is_dense = end.reach(extent) == extent.size and (extent.height == 1 or end.pitch == extent.width)
    return ([end.address], extent.size) if is_dense else (end.rows(extent), extent.width)


def _confirm(process: Process) -> None:
    """A calling thread obeys before it returns, which is soon enough if no other packet is waiting."""
    queues = process.system.processor.busy_queues
    if not process.agents.is_in_call or sum(len(queue.pending) for queue in queues) > 1:
        process.agents.channel.confirm()
