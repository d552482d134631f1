"""Allocating, registering and freeing memory."""

import struct
from collections.abc import Callable

from wavetank.engine.memory.allocation import EVERY_GPU
from wavetank.frontends.hip import grain
from wavetank.frontends.hip.interface import CONSTANTS
from wavetank.frontends.hip.process import Process, call
from wavetank.frontends.transport.block import Block, Kind
from wavetank.frontends.transport.pools import Pools
from wavetank.frontends.transport.sharing import Sharing
from wavetank.frontends.transport.wire import CallError, require
from wavetank.runtime.properties import PITCH_ALIGNMENT

_COHERENCE = CONSTANTS["hipHostMallocCoherent"] | CONSTANTS["hipHostMallocNonCoherent"]


def _allocate(process: Process, out: int, kind: Kind, size: int, flags: int = 0) -> None:
    require(out)
    name, blocks, gpu = process.name, process.blocks, process.device.gpu.number

    def give() -> None:
        seen_by = blocks.with_peers(gpu) if kind == "device" else EVERY_GPU
        address = size and blocks.allocate(kind, size, name, flags, grain.is_fine(kind, flags), gpu, seen_by)
        process.client.give_word(out, address)
        if address and process.is_checked:
            process.watch.allocated(block_at(process, address), process.caller)

    process.part(Pools).with_room(size if kind == "device" else 0, gpu, give)


def block_at(process: Process, address: int, missing: str = "InvalidValue") -> Block:
    if block := process.blocks.find(address):
        return block
    raise CallError(missing)


@call("hipMalloc", "hipExtMallocWithFlags")
def allocate(process: Process, out: int, size: int, flags: int = 0) -> None:
    is_signal = flags == CONSTANTS["hipMallocSignalMemory"]
    require(size == 8 if is_signal else flags <= CONSTANTS["hipDeviceMallocContiguous"])
    _allocate(process, out, "pinned" if is_signal else "device", size, flags)


@call("hipMallocManaged")
def allocate_managed(process: Process, out: int, size: int, flags: int) -> None:
    require(size and flags in (CONSTANTS["hipMemAttachGlobal"], CONSTANTS["hipMemAttachHost"]))
    _allocate(process, out, "managed", size)


@call("hipHostMalloc", "hipHostAlloc", "hipMallocHost", "hipMemAllocHost")
def allocate_pinned(process: Process, out: int, size: int, flags: int = 0) -> None:
    if process.name == "hipHostAlloc" and process.rules > 5:
        require(flags < 2 * CONSTANTS["hipHostAllocWriteCombined"])
    process.client.give_word(out, 0)
    require(not size or flags & _COHERENCE != _COHERENCE)
    _allocate(process, out, "pinned", size, flags)


@call("hipMallocPitch", "hipMemAllocPitch")
def allocate_rows(process: Process, out: int, pitch: int, width: int, height: int, element: int = 4) -> None:
    require(out and pitch)
    if process.name == "hipMemAllocPitch":
        require(width and height and element in (4, 8, 16))
    if width and height:
        process.client.give_word(pitch, _pitch(width))
    _allocate(process, out, "device", _pitch(width) * height)


@call("hipMalloc3D")
def allocate_slices(process: Process, out: int, width: int, height: int, depth: int) -> None:
    pitch = _pitch(width) if height and depth else 0
    _allocate(process, out, "device", pitch * height * depth)
    process.client.write(out + 8, struct.pack("<3Q", pitch, width, height))


def _pitch(width: int) -> int:
    require(width < 2**64 - PITCH_ALIGNMENT)
    return width + -width % PITCH_ALIGNMENT


@call("hipFree", "hipHostFree", "hipFreeHost")
def free(process: Process, address: int) -> None:
    if not address:
        return
    block, pools = allocated(process, address), process.part(Pools)
    if block.source == "imported":
        close_import(process, block)
    else:
        when_unused(process, block, lambda: pools.free(block, None))


def close_import(process: Process, block: Block) -> None:
    when_unused(process, block, lambda: process.part(Sharing).close(block))


def when_unused(process: Process, block: Block, then: Callable[[], None]) -> None:
    """As in AMD's runtime, device memory waits only for its own device, and the host's for all."""
    if block.allocation.on_host:
        process.wait_for_all(then)
    elif block.source == "imported":
        process.wait_for_device(process.device, then)
    else:
        process.wait_for_device(process.devices[block.allocation.gpu], then)


def allocated(process: Process, address: int) -> Block:
    """One that may be freed."""
    block = process.blocks.find(address)
    if block is None or block.is_freed:
        process.blocks.check_alive(address)
    if block is None or block.kind in ("registered", "code") or block.allocation.address != address:
        raise CallError(reason="the pointer is not one that an allocation returned")
    require(block.source != "mapped", reason="the memory was mapped, so hipMemUnmap ends it")
    return block


@call("hipHostRegister")
def register(process: Process, address: int, size: int, flags: int) -> None:
    plain = flags & ~CONSTANTS["hipExtHostRegisterUncached"] if process.rules > 6 else flags
    require(address and size and plain < 2 * CONSTANTS["hipHostRegisterReadOnly"])
    gpu = process.device.gpu.number
    block = process.blocks.register(address, size, flags, grain.is_fine("registered", flags))
    block.allocation.gpu = gpu
    if process.is_checked:
        process.watch.allocated(block, process.caller)


@call("hipHostUnregister")
def unregister(process: Process, address: int) -> None:
    require(address)
    block = block_at(process, address, "HostMemoryNotRegistered")
    require(block.kind == "registered", "HostMemoryNotRegistered")
    process.wait_for_all(lambda: process.blocks.registry.remove(block, address))


@call("hipHostGetDevicePointer")
def device_pointer(process: Process, out: int, address: int, flags: int) -> None:
    require(not flags)
    process.blocks.registry.expose(block_at(process, address))
    process.client.give_word(out, address)


@call("hipHostGetFlags")
def host_flags(process: Process, out: int, address: int) -> None:
    block = block_at(process, address)
    require(block.kind in ("pinned", "managed"))
    process.client.give_int(out, block.flags)


@call("hipMemGetInfo")
def room(process: Process, free: int, total: int) -> None:
    if free:
        process.client.give_word(free, process.part(Pools).available(process.device.gpu.number))
    if total:
        process.client.give_word(total, process.device.memory.capacity)
