"""Copies and fills, of one to three dimensions."""

from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from wavetank.frontends.hip.block import Block
from wavetank.frontends.hip.calls.devices import check_device
from wavetank.frontends.hip.extents import End, Extent
from wavetank.frontends.hip.interface import CONSTANTS, ENUMS
from wavetank.frontends.hip.process import Process, call
from wavetank.frontends.hip.queues import Stream
from wavetank.frontends.hip.watch import copied
from wavetank.frontends.hip.wire import HipError, Order, require
from wavetank.runtime.properties import INT_MAX
from wavetank.system import copying
from wavetank.system.queue import Queue

_WITHIN_HOST, _TO_DEVICE, _FROM_DEVICE, _WITHIN_DEVICE, _DEFAULT, _WITHOUT_CUS = ENUMS[
    "hipMemcpyKind"
].values()
_DEVICE_ONLY = ("device", "code")


def _locate(process: Process, end: End, extent: Extent) -> Block | None:
    """None for the program's own memory."""
    require(end.address and end.address + end.reach(extent) < 2**63)
    block = process.blocks.find(end.address)
    if block is None:
        process.blocks.check_alive(end.address)
    elif end.reach(extent) > len(block.bytes_from(end.address)):
        own = block.allocation
        raise HipError(
            reason=f"{end.reach(extent):,} bytes at offset {end.address - own.address:,} "
            f"pass the end of {own.name}, which has {own.size:,}"
        )
    return block


def _check_kind(process: Process, kind: int) -> None:
    require(kind in ENUMS["hipMemcpyKind"].values() or process.client.rules == 5, "InvalidMemcpyDirection")


def _check_on_device(process: Process, *addresses: int) -> None:
    """At least one of them must be. Pinned memory counts."""
    if not any(map(process.blocks.find, addresses)):
        for address in addresses:
            process.blocks.check_alive(address)
        raise HipError(reason="the kind of the copy names the device, but its memory is not from HIP")


def _check_sides(process: Process, to: End, source: End, extent: Extent, kind: int) -> None:
    """Copies of rows take the kind at its word, where plain ones go by the pointers."""
    if extent.size and kind in (_TO_DEVICE, _WITHIN_DEVICE, _WITHOUT_CUS):
        _check_on_device(process, to.address)
    if extent.size and kind in (_FROM_DEVICE, _WITHIN_DEVICE, _WITHOUT_CUS):
        _check_on_device(process, source.address)


def _transfer(process: Process, to: End, source: End, extent: Extent, stream: int) -> None:
    found = process.stream(stream)
    if not extent.size:
        return
    target, origin = _locate(process, to, extent), _locate(process, source, extent)
    queue = _enter(process, found, target, origin)
    start, end = (block.allocation if block and block.on_device else None for block in (origin, target))

    def move() -> None:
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
    # As in AMD's runtime: any copy of pageable memory or within the host blocks, and none within the device.
    is_within = target and origin and target.kind in _DEVICE_ONLY and origin.kind in _DEVICE_ONLY
    if not (target and origin) or not (start or end) or not (is_within or "Async" in process.name):
        process.wait_for([queue])


def _enter(process: Process, stream: Stream, target: Block | None, origin: Block | None = None) -> Queue:
    if process.is_checked:
        process.watch.expect([target, origin])
    if target is not None and target.kind == "registered":
        process.work.detector.writes_registered = True
    return process.enter(stream)


def _is_ours(block: Block | None) -> TypeGuard[Block]:
    """Whether the simulator has its very pages."""
    return block is not None and block.kind != "registered"


def _move(
    process: Process, to: End, target: Block | None, source: End, origin: Block | None, extent: Extent
) -> None:
    """The program has all the pages but a module's, so it can do the copies that we cannot."""
    if _is_ours(origin) and (_is_ours(target) or origin.kind == "code"):
        _store(process, to, target, extent, source.view(origin, extent))
        return
    channel = process.agents.channel
    if target and target.kind == "code":
        rows = b"".join(channel.read(row, extent.width) for row in source.rows(extent))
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
        to.view(block, extent)[...] = data
        return
    for address, row in zip(to.rows(extent), data.reshape(-1, extent.width), strict=True):
        process.agents.channel.write(address, row.tobytes())
    _confirm(process)


def _confirm(process: Process) -> None:
    """A calling thread obeys before it returns, which is soon enough if no other packet is waiting."""
    queues = process.device.system.processor.busy_queues
    if not process.agents.is_in_call or sum(len(queue.pending) for queue in queues) > 1:
        process.agents.channel.confirm()


@call("hipMemcpy", "hipMemcpyAsync", "hipMemcpyWithStream")
def copy(process: Process, to: int, source: int, size: int, kind: int, stream: int = 0) -> None:
    require(not size or (to and source), reason=f"its {'source' if to else 'destination'} is a null pointer")
    if size or "Async" in process.name:
        _check_kind(process, kind)
    if size and kind not in (_WITHIN_HOST, _DEFAULT):
        _check_on_device(process, to, source)
    _transfer(process, End(to), End(source), Extent(size), stream)


@call(*(f"hipMemcpy{way}{end}" for way in ("HtoD", "DtoH", "DtoD") for end in ("", "Async")))
def copy_one_way(process: Process, to: int, source: int, size: int, stream: int = 0) -> None:
    copy(process, to, source, size, _WITHIN_DEVICE, stream)


@call("hipMemcpyPeer", "hipMemcpyPeerAsync")
def copy_peer(
    process: Process, to: int, device: int, source: int, peer: int, size: int, stream: int = 0
) -> None:
    check_device(device, peer)
    copy(process, to, source, size, _WITHIN_DEVICE, stream)


@call("hipMemcpy2D", "hipMemcpy2DAsync")
def copy_rows(
    process: Process,
    to: int,
    to_pitch: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: int = 0,
) -> None:
    _check_kind(process, kind)
    process.stream(stream, "InvalidValue")
    require(width <= min(to_pitch, pitch) or not height, "InvalidPitchValue", "a row is wider than its pitch")
    ends = End(to, to_pitch), End(source, pitch), Extent(width, height)
    _check_sides(process, *ends, kind)
    _transfer(process, *ends, stream)


@call("hipMemcpy3D", "hipMemcpy3DAsync")
def copy_slices(process: Process, description: int, stream: int = 0) -> None:
    given = process.client.structure("hipMemcpy3DParms", description)
    _refuse_arrays(given)
    extent = Extent(given.extent.width, given.extent.height, given.extent.depth)
    sides = (given.dstPtr, given.dstPos), (given.srcPtr, given.srcPos)
    require(all(pitched.ptr for pitched, _ in sides))
    require(all(pitched.pitch >= pitched.xsize for pitched, _ in sides), "InvalidPitchValue")
    require(all(at.x + extent.width <= pitched.pitch < INT_MAX for pitched, at in sides))
    _check_kind(process, given.kind)
    to, source = (
        _corner(pitched.ptr, pitched.pitch, pitched.ysize, (at.x, at.y, at.z), extent)
        for pitched, at in sides
    )
    _check_sides(process, to, source, extent, given.kind)
    _transfer(process, to, source, extent, stream)


@call(
    "hipMemcpyParam2D",
    "hipMemcpyParam2DAsync",
    "hipDrvMemcpy2DUnaligned",
    "hipDrvMemcpy3D",
    "hipDrvMemcpy3DAsync",
)
def copy_described(process: Process, description: int, stream: int = 0) -> None:
    is_old = process.client.major == 5
    name = "hip_Memcpy2D" if "2D" in process.name else "HIP_MEMCPY3D_5" if is_old else "HIP_MEMCPY3D"
    given = process.client.structure(name, description)
    extent = Extent(given.WidthInBytes, given.Height, getattr(given, "Depth", 1))

    def end(side: str) -> End:
        kind, host, device, pitch, height, *at = (
            getattr(given, side + member, 0)
            for member in ("MemoryType", "Host", "Device", "Pitch", "Height", "XInBytes", "Y", "Z")
        )
        if kind == (2 if is_old else CONSTANTS["hipMemoryTypeArray"]):
            _refuse_arrays(given)
        on_host = kind == (0 if is_old else CONSTANTS["hipMemoryTypeHost"])
        if extent.size and kind == (1 if is_old else CONSTANTS["hipMemoryTypeDevice"]):
            _check_on_device(process, device)
        return _corner(host if on_host else device, pitch or extent.width, height, tuple(at), extent)

    _transfer(process, end("dst"), end("src"), extent, stream)


def _refuse_arrays(given: Any) -> None:
    if given.srcArray or given.dstArray:
        raise HipError("NotSupported", "texture arrays are not simulated")


def _corner(address: int, pitch: int, height: int, at: tuple[int, ...], extent: Extent) -> End:
    require(not extent.size or (address and extent.width <= pitch and not 0 < height < extent.height))
    (x, y, z), slice_pitch = at, pitch * (height or extent.height)
    return End(address + x + y * pitch + z * slice_pitch, pitch, slice_pitch)


@call("hipGetSymbolAddress", "hipGetSymbolSize")
def find_symbol(process: Process, out: int, symbol: int) -> None:
    require(out)
    address, size = process.binaries.symbol(process.device, symbol)
    process.client.give_word(out, size if process.name.endswith("Size") else address)


def _check_symbol_kind(process: Process, kind: int, across: int) -> None:
    if kind == _DEFAULT and process.client.rules > 5:
        raise HipError("InvalidMemcpyDirection", "AMD's runtime takes no hipMemcpyDefault for a symbol")
    require(kind in (across, _WITHIN_DEVICE, _WITHOUT_CUS, _DEFAULT), "InvalidMemcpyDirection")


def _in_symbol(process: Process, symbol: int, size: int, offset: int) -> int:
    if symbol not in process.binaries.variable_names and symbol not in process.binaries.managed:
        raise HipError("InvalidSymbol", f"{symbol:#x} is no __device__ or __constant__ variable")
    address, room = process.binaries.symbol(process.device, symbol)
    if offset + size > room:
        raise HipError(reason=f"{size:,} bytes at offset {offset:,} pass the end of a variable of {room:,}")
    return address + offset


@call("hipMemcpyToSymbol", "hipMemcpyToSymbolAsync")
def copy_to_symbol(
    process: Process, symbol: int, source: int, size: int, offset: int, kind: int, stream: int = 0
) -> None:
    _check_symbol_kind(process, kind, _TO_DEVICE)
    copy(process, _in_symbol(process, symbol, size, offset), source, size, kind, stream)


@call("hipMemcpyFromSymbol", "hipMemcpyFromSymbolAsync")
def copy_from_symbol(
    process: Process, to: int, symbol: int, size: int, offset: int, kind: int, stream: int = 0
) -> None:
    _check_symbol_kind(process, kind, _FROM_DEVICE)
    copy(process, to, _in_symbol(process, symbol, size, offset), size, kind, stream)


def _fill(process: Process, to: End, value: int, extent: Extent, stream: int) -> None:
    """The call's name gives the size of an element, in which the width counts."""
    found = process.stream(stream)
    if not extent.size:
        return
    element = np.dtype(next((f"u{bits // 8}" for bits in (16, 32) if f"D{bits}" in process.name), "u1"))
    extent = extent._replace(width=extent.width * element.itemsize)
    require(extent.width <= to.pitch or extent.height == extent.depth == 1)
    block = _locate(process, to, extent)
    if block is None:
        raise HipError(reason="the pointer is not into memory that HIP allocated")
    value &= (1 << 8 * element.itemsize) - 1

    def move() -> None:
        if queue.strand is not None:
            copied.fill(queue.strand, extent, to, block, value)
        if block.kind == "registered":
            values = np.full(extent.size // element.itemsize, value, element)
            _store(process, to, block, extent, values.view(np.uint8))
        else:
            to.view(block, extent).view(element).fill(value)

    queue = _enter(process, found, block)
    copying.submit(queue, "fill", extent.size, (None, block.allocation), move, process.session.timing)
    # AMD's runtime does not wait for a fill from the start of device memory.
    if "Async" not in process.name and not (
        block.kind == "device" and to.address == block.allocation.address
    ):
        process.wait_for([queue])


@call(*(f"hipMemset{unit}{end}" for unit in ("", "D8", "D16", "D32") for end in ("", "Async")))
def fill(process: Process, to: int, value: int, count: int, stream: int = 0) -> None:
    _fill(process, End(to), value, Extent(count), stream)


@call(*(f"hipMemset{unit}{end}" for unit in ("2D", "D2D8", "D2D16", "D2D32") for end in ("", "Async")))
def fill_rows(
    process: Process, to: int, pitch: int, value: int, width: int, height: int, stream: int = 0
) -> None:
    _fill(process, End(to, pitch), value, Extent(width, height), stream)


@call("hipMemset3D", "hipMemset3DAsync")
def fill_slices(process: Process, to: int, pitch: int, _: int, rows: int, value: int, *rest: int) -> None:
    width, height, depth, stream = (*rest, 0)[:4]
    _fill(process, End(to, pitch, pitch * rows), value, Extent(width, height, depth), stream)
