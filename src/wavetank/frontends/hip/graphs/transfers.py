"""Nodes that copy and fill. The calls for streams check the arguments, and hand over what they would send."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from wavetank.frontends.hip.graphs import works
from wavetank.frontends.hip.graphs.model import Work
from wavetank.frontends.hip.interface import ENUMS, ctype
from wavetank.frontends.hip.process import Process
from wavetank.frontends.transport.wire import CallError, require

if TYPE_CHECKING:
    from wavetank.runtime import Device

_WITHIN_HOST, _TO_DEVICE, _FROM_DEVICE, _WITHIN_DEVICE, DEFAULT, _WITHOUT_CUS = ENUMS[
    "hipMemcpyKind"
].values()


class CopyParams(NamedTuple):
    direction: int  # A hipMemcpyKind.
    described: Any = None  # A hipMemcpy3DParms, if the copy was given as one or fits one.
    of_driver: Any = None  # A HIP_MEMCPY3D, if it was given as one.


def recorded(process: Process, act: Callable[[], None]) -> list[Any]:
    """The commands that a handler would send."""
    commands: list[Any] = []
    outer, process.recorder = process.recorder, commands.append
    try:
        act()
    finally:
        process.recorder = outer
    return commands


def _commands_of(process: Process, name: str, *arguments: int) -> list[Any]:
    return recorded(process, lambda: process.call_as(name, *arguments, 0))


def copy_described(process: Process, address: int) -> Work:
    given = process.structure("hipMemcpy3DParms", address)
    commands = _commands_of(process, "hipMemcpy3DAsync", address)
    return works.make(process, "Memcpy", commands, CopyParams(given.kind, given), process.device)


def copy_of_driver(process: Process, address: int) -> Work:
    given = process.structure("HIP_MEMCPY3D_5" if process.major == 5 else "HIP_MEMCPY3D", address)
    commands = _commands_of(process, "hipDrvMemcpy3DAsync", address)
    return works.make(process, "Memcpy", commands, CopyParams(DEFAULT, None, given), process.device)


def copy_bytes(process: Process, to: int, source: int, size: int, kind: int) -> Work:
    require(to and source and size)
    commands = _commands_of(process, "hipMemcpyAsync", to, source, size, kind)
    is_ours = [process.blocks.find(address) is not None for address in (to, source)]
    if is_ours[0] != is_ours[1] and kind not in (DEFAULT, _TO_DEVICE if is_ours[0] else _FROM_DEVICE):
        raise CallError(reason="the kind of the copy does not fit its pointers")
    return of_copies(process, commands, kind, process.device)


def copy_symbol(
    process: Process, other: int, symbol: int, size: int, offset: int, kind: int, is_read: bool
) -> Work:
    """`other` is the end that is not the symbol."""
    require(other and size)
    address, room = process.binaries.symbol(process.device, symbol)
    if offset + size > room:
        raise CallError(reason=f"{size:,} bytes at offset {offset:,} pass the end of a variable of {room:,}")
    require(kind in ENUMS["hipMemcpyKind"].values(), "InvalidMemcpyDirection")
    if "SetParams" in process.name:  # AMD's runtime looks closer at a change than at a new node.
        _check_change(process, other, kind, is_read)
    ends = (other, address + offset) if is_read else (address + offset, other)
    return of_copies(
        process, _commands_of(process, "hipMemcpyAsync", *ends, size, DEFAULT), kind, process.device
    )


def _check_change(process: Process, other: int, kind: int, is_read: bool) -> None:
    require(other not in process.binaries.variable_names, reason="both ends of the copy are symbols")
    block, across = process.blocks.find(other), (_FROM_DEVICE if is_read else _TO_DEVICE,)
    within = (_WITHIN_DEVICE, _WITHOUT_CUS)
    fitting = across if block is None else within if block.kind == "device" else (*across, *within)
    require(kind in (DEFAULT, *fitting), "InvalidMemcpyDirection" if is_read else "InvalidValue")


def of_copies(process: Process, commands: list[Any], kind: int, device: "Device") -> Work:
    described = None
    if len(commands) == 1 and commands[0].to.has_rows and commands[0].source.has_rows:
        extent, described = commands[0].extent, ctype("hipMemcpy3DParms")(kind=kind)
        described.extent = ctype("hipExtent")(*extent)
        for name, end in (("dstPtr", commands[0].to), ("srcPtr", commands[0].source)):
            pitch = end.pitch or extent.width
            rows = end.slice_pitch // pitch or extent.height
            setattr(described, name, ctype("hipPitchedPtr")(end.address, pitch, extent.width, rows))
    return works.make(process, "Memcpy", commands, CopyParams(kind, described), device)


def fill(process: Process, given: Any) -> Work:
    """From a hipMemsetParams, or the driver's struct with the same members."""
    require(given.dst and given.width and given.height and given.elementSize in (1, 2, 4))
    block, unit = process.blocks.find(given.dst), f"D{8 * given.elementSize}Async"
    require(block is None or given.pitch * given.height <= block.allocation.size)
    if given.height == 1:
        commands = _commands_of(process, f"hipMemset{unit}", given.dst, given.value, given.width)
    else:
        commands = _commands_of(
            process, f"hipMemsetD2{unit}", given.dst, given.pitch, given.value, given.width, given.height
        )
    kind = ctype("hipMemsetParams")
    return works.make(
        process,
        "Memset",
        commands,
        kind(*(getattr(given, name) for name, _ in kind._fields_)),
        process.device,
    )


def of_fills(process: Process, commands: list[Any], device: "Device") -> Work:
    """As in AMD's runtime, the parameters of a fill of several slices are those of its first."""
    params = ctype("hipMemsetParams")(elementSize=1)
    for command in commands[:1]:
        params.dst, params.pitch, params.elementSize = (
            command.to.address,
            command.to.pitch,
            len(command.pattern),
        )
        params.width, params.height = command.extent.width // params.elementSize, command.extent.height
        params.value = int.from_bytes(command.pattern, "little")
    return works.make(process, "Memset", commands, params, device)


def check_update(process: Process, old: Work, new: Work) -> None:
    """In an executable graph, a fill of rows keeps its shape, and a fill's memory stays on its device."""
    if new.kind == "Memset":
        shapes = [(each.params.width * each.params.elementSize, each.params.height) for each in (old, new)]
        require(
            new.params.height == 1 or shapes[0] == shapes[1], reason="a fill of rows cannot change its shape"
        )
        blocks = [process.blocks.find(each.params.dst) for each in (old, new)]
        require(
            len({each.allocation.gpu for each in blocks if each}) < 2,
            reason="the memory is of another device",
        )
    elif new.kind == "Memcpy":
        require(old.params.direction == new.params.direction, reason="the kind of a copy cannot change")
