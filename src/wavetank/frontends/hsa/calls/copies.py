"""Copies and fills by the copy engines."""

import struct

from wavetank.frontends.hsa.copy_queues import CopyQueues
from wavetank.frontends.hsa.process import U32, Process, call
from wavetank.frontends.hsa.signals import SharedSignal
from wavetank.frontends.hsa.topology import Agent
from wavetank.frontends.transport import transfers
from wavetank.frontends.transport.extents import End, Extent
from wavetank.frontends.transport.wire import require
from wavetank.system.queue import Queue

_PITCHED, _TRIPLE = struct.Struct("<3Q"), struct.Struct("<3I")
_UPLOADS, _DOWNLOADS = 1, 2  # Engines are named by their bits.
_NAMES = ("the host's copies", "the uploads", "the downloads", "the device's copies")  # By direction.
_WITHIN_HOST, _WITHIN_DEVICE = 0, 3


def _send(
    process: Process,
    agent: Agent,
    direction: int,
    ends: tuple[End, End],
    extent: Extent,
    awaited: tuple[int, int],
    completion: int,
) -> None:
    count, address = awaited
    require(bool(count) == bool(address))
    signals: list[SharedSignal] = [process.signals[each] for each in process.words(address, count)]
    done = process.signals[completion]
    for end in ends if extent.size else ():
        transfers.locate(process, end, extent)
    queue = process.part(CopyQueues).take(agent, _NAMES[direction], signals, done)
    process.begin(queue).wait_for([*signals])
    if extent.size:
        transfers.copy(process, queue, *ends, extent)
    process.queues.finish(queue, signals, done)


@call("hsa_amd_memory_async_copy_on_engine")
def copy_on_engine(
    process: Process,
    to: int,
    to_agent: int,
    source: int,
    source_agent: int,
    size: int,
    count: U32,
    awaited: int,
    completion: int,
    engine: U32,
) -> None:
    require(to and source and engine.bit_count() <= 1)
    target, origin = process.topology.agent(to_agent), process.topology.agent(source_agent)
    agent = origin if origin.is_gpu else target if target.is_gpu else process.topology.first
    direction = target.is_gpu + 2 * origin.is_gpu
    _send(process, agent, direction, (End(to), End(source)), Extent(size), (count, awaited), completion)


@call("hsa_amd_memory_async_copy")
def copy_async(
    process: Process,
    to: int,
    to_agent: int,
    source: int,
    source_agent: int,
    size: int,
    count: U32,
    awaited: int,
    completion: int,
) -> None:
    copy_on_engine(process, to, to_agent, source, source_agent, size, count, awaited, completion, 0)


@call("hsa_amd_memory_async_copy_rect")
def copy_box(
    process: Process,
    to: int,
    to_corner: int,
    source: int,
    corner: int,
    shape: int,
    agent: int,
    direction: U32,
    count: U32,
    awaited: int,
    completion: int,
) -> None:
    def end(pitched: int, corner: int) -> End:
        base, pitch, slice_pitch = _PITCHED.unpack(process.client.read(pitched, _PITCHED.size))
        x, y, z = _TRIPLE.unpack(process.client.read(corner, _TRIPLE.size))
        return End(base + x + y * pitch + z * slice_pitch, pitch, slice_pitch)

    require(_WITHIN_HOST < direction <= _WITHIN_DEVICE)
    extent = Extent(*_TRIPLE.unpack(process.client.read(shape, _TRIPLE.size)))
    ends = end(to, to_corner), end(source, corner)
    _send(process, process.topology.gpu(agent), direction, ends, extent, (count, awaited), completion)


@call("hsa_amd_memory_copy_engine_status")
def engine_status(process: Process, to: int, source: int, out: int) -> None:
    """One for each direction, always. Which are idle would depend on how fast the host is."""
    process.topology.agent(to)
    process.client.give_int(out, _DOWNLOADS if process.topology.agent(source).is_gpu else _UPLOADS)


@call("hsa_amd_memory_get_preferred_copy_engine")
def preferred_engine(process: Process, to: int, source: int, out: int) -> None:
    engine_status(process, to, source, out)


def _own_queue(process: Process) -> Queue:
    return process.begin(process.part(CopyQueues).take(process.topology.first, _NAMES[_WITHIN_HOST]))


@call("hsa_memory_copy")
def copy(process: Process, to: int, source: int, size: int) -> None:
    require(to and source)
    if size:
        transfers.copy(process, queue := _own_queue(process), End(to), End(source), Extent(size))
        process.wait_for([queue])


@call("hsa_amd_memory_fill")
def fill(process: Process, to: int, value: U32, count: int) -> None:
    require(to and not to % 4)
    if count:
        block = process.blocks.find(to)
        require(block and 4 * count <= len(block.bytes_from(to)), "INVALID_ALLOCATION")
        transfers.fill(
            process, queue := _own_queue(process), End(to), value.to_bytes(4, "little"), Extent(4 * count)
        )
        process.wait_for([queue])
