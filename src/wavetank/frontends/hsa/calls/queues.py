"""Making queues, their settings, and their doorbells."""

from wavetank.frontends.hsa import aql
from wavetank.frontends.hsa.aql import AqlQueue
from wavetank.frontends.hsa.calls import memory
from wavetank.frontends.hsa.layouts import CELL_BYTES
from wavetank.frontends.hsa.process import I32, U32, Process, call, u64
from wavetank.frontends.hsa.topology import HOST, Grain, Pool
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.wire import CallError, require
from wavetank.system import packets

_COOPERATIVE, _KERNEL_DISPATCH = 2, 1
_HIGHEST_PRIORITY = 2


def _queue(process: Process, handle: int) -> AqlQueue:
    require(handle)
    if (own := process.queues.by_doorbell.get(handle - CELL_BYTES)) is None:
        raise CallError("INVALID_QUEUE", f"{handle:#x} is no queue, or one that has been destroyed")
    return own


def _ring(process: Process, size: int, kind: int) -> Block:
    require(size.bit_count() == 1 and size <= aql.MAX_PACKETS and kind <= _COOPERATIVE)
    return memory.allocate_block(process, Pool(HOST, Grain.KERNARG), size * packets.SIZE, process.name)


@call("hsa_queue_create")
def create(
    process: Process,
    handle: int,
    size: U32,
    kind: U32,
    on_error: int,
    data: int,
    scratch: U32,
    lds: U32,
    out: int,
) -> None:
    agent, queues = process.topology.agent(handle), process.queues
    require(out and size.bit_count() == 1)
    require(agent.is_gpu, "INVALID_QUEUE_CREATION")
    require(sum(each.agent == agent for each in queues.by_doorbell.values()) < aql.MAX_QUEUES, "OutOfMemory")
    own = queues.create(agent, _ring(process, max(size, aql.MIN_PACKETS), kind), kind, _KERNEL_DISPATCH)
    own.on_error, own.data = on_error, data
    process.client.give_word(out, own.handle)


@call("hsa_soft_queue_create")
def create_soft(
    process: Process, region: int, size: U32, kind: U32, features: U32, doorbell: int, out: int
) -> None:
    """The program serves it itself."""
    require(out and doorbell)
    process.topology.pool(region, "INVALID_REGION")
    own = process.queues.create(
        HOST, _ring(process, size, kind), kind, features, process.signals[doorbell].handle
    )
    process.client.give_word(out, own.handle)


@call("hsa_queue_inactivate")
def inactivate(process: Process, handle: int) -> None:
    own = _queue(process, handle)
    own.is_active = False
    if own.queue is not None:
        process.queues.drop(own.queue)


@call("hsa_queue_destroy")
def destroy(process: Process, handle: int) -> None:
    inactivate(process, handle)
    process.queues.destroy(own := _queue(process, handle))
    process.blocks.release(own.ring)


@call("__doorbell")
def ring(process: Process, doorbell: int, index: int) -> None:
    queues = process.queues
    queues.ring(queues.by_doorbell[doorbell], index)


@call("hsa_amd_profiling_set_profiler_enabled")
def set_profiled(process: Process, handle: int, is_wanted: I32) -> None:
    _queue(process, handle).is_profiled = bool(is_wanted)


@call("hsa_amd_queue_set_priority")
def set_priority(process: Process, handle: int, priority: U32) -> None:
    """As in our own runtime, it changes no timing."""
    _queue(process, handle)
    require(priority <= _HIGHEST_PRIORITY)


@call("hsa_amd_queue_get_info")
def get_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    own = _queue(process, handle)
    process.answer(out, attribute, {0: u64(own.agent.handle), 1: u64(own.doorbell.handle)})


@call("hsa_amd_queue_cu_set_mask")
def set_mask(process: Process, handle: int, bits: U32, address: int) -> None:
    own, every = _queue(process, handle), (1 << process.chip.cus) - 1
    require(not bits % 32)
    own.cu_mask = int.from_bytes(process.client.read(address, bits // 8), "little") & every if bits else every
    if own.queue is not None:
        per_unit = process.chip.cus_per_wgp
        units = (unit for unit in range(process.chip.cus // per_unit) if own.cu_mask >> unit * per_unit & 1)
        own.queue.unit_mask = 0 if own.cu_mask == every else sum(1 << unit for unit in units)


@call("hsa_amd_queue_cu_get_mask")
def get_mask(process: Process, handle: int, bits: U32, out: int) -> None:
    own = _queue(process, handle)
    require(bits and not bits % 32)
    mask = (1 << process.chip.cus) - 1 if own.cu_mask is None else own.cu_mask
    process.client.write(out, (mask % (1 << bits)).to_bytes(bits // 8, "little"))


@call("hsa_amd_register_system_event_handler")
def add_event_handler(process: Process, function: int, data: int) -> None:
    require(function)
    process.queues.faults.event_handlers.append((function, data))
