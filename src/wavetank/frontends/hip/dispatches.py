"""A kernel launch that has been checked and has its arguments, ready for a stream or for a graph's node."""

import math
import operator
import struct
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from wavetank.binary.kernels import MAX_KERNARG_BYTES
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.engine.dispatch import abi
from wavetank.frontends.hip.binaries import Function
from wavetank.frontends.hip.occupancy import Occupancy
from wavetank.frontends.hip.process import Process
from wavetank.frontends.transport.wire import CallError, require
from wavetank.record.events import Scope
from wavetank.runtime import Launch, properties
from wavetank.runtime.geometry import MAX_ITEMS
from wavetank.sanitizer.intent import Intent
from wavetank.support.errors import LaunchError
from wavetank.system import packets
from wavetank.system.queue import Queue

if TYPE_CHECKING:
    from wavetank.runtime import Device

Shape = tuple[int, ...]  # The grid, the block and the dynamic LDS.

_SHAPES_KEPT = 256
_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3


class Dispatch(NamedTuple):
    handle: int  # What the program calls the kernel by.
    function: Function
    launch: Launch
    head: bytes
    arguments: bytes
    is_cooperative: bool = False
    scope: Scope | None = None
    intent: Intent | None = None

    def in_any_order(self) -> "Dispatch":
        """Its packet need not wait for those before it to end."""
        header = int.from_bytes(self.head[:2], "little") & ~packets.BARRIER_BIT
        return self._replace(head=header.to_bytes(2, "little") + self.head[2:])

    def send(self, process: Process, queue: Queue) -> None:
        launch, arguments = self.launch, self.arguments
        options = process.session.options(launch)
        if self.scope is not None:
            keeps_inputs = None if self.scope.stands_in else options.keeps_inputs
            options = replace(options, scope=self.scope, intent=self.intent, keeps_inputs=keeps_inputs)
        if self.is_cooperative:
            process.streams.await_cooperative(queue)
        if process.blocks.registry:
            process.before_kernel(queue, arguments)
        queue.dispatch(self.head, arguments.ljust(launch.kernel.info.kernarg_size, b"\0"), options, launch)
        if self.is_cooperative:
            process.streams.end_cooperative(queue)
        process.after_kernel(queue)


def prepare(
    process: Process,
    device: "Device",
    handle: int,
    shape: Shape,
    pointers: int,
    extra: int = 0,
    is_cooperative: bool = False,
) -> Dispatch:
    """The errors, and whether the grid counts work-items, depend on the call in progress."""
    function = _function(process, device, handle)
    counts_items = process.name.endswith(("ExtModuleLaunchKernel", "HccModuleLaunchKernel"))
    launch = function.launches.get((*shape, counts_items)) or _shaped(process, function, shape, counts_items)
    if is_cooperative:
        check_resident(launch)
    arguments, scope = _arguments(process, function, pointers, extra), process.scope
    try:
        return Dispatch(handle, function, launch, launch.packet_head(), arguments, is_cooperative, scope)
    except LaunchError as error:
        raise CallError("LaunchOutOfResources", str(error)) from None


def _function(process: Process, device: "Device", handle: int) -> Function:
    is_symbol = handle and process.name.startswith("hipLaunchCooperative")
    try:
        return process.binaries.function(
            device, handle, "InvalidSymbol" if is_symbol else "InvalidDeviceFunction"
        )
    except CallError as error:
        reason = error.reason or f"{handle:#x} is no kernel with code in this program"
        raise CallError(error.name, reason) from None


def _shaped(process: Process, function: Function, shape: Shape, counts_items: bool) -> Launch:
    kernel, grid, block, lds = function.kernel, shape[:3], shape[3:6], shape[6]
    if counts_items and all(grid) and math.prod(block) <= kernel.info.max_group_size:
        block = tuple(map(min, grid, block))
    try:
        launch = kernel.ndrange(grid, block, lds_bytes=lds) if counts_items else kernel[grid, block, lds]
    except LaunchError as error:
        reason = f"cannot launch {kernel.name}: {error}"
        raise CallError(_error_for(process, function, shape, counts_items), reason) from None
    if len(function.launches) == _SHAPES_KEPT:
        function.launches.clear()
    function.launches[*shape, counts_items] = launch
    return launch


def _error_for(process: Process, function: Function, shape: Shape, counts_items: bool) -> str:
    """The calls check in different orders, and HIP 7 changed the errors of some."""
    grid, block, size, rules = shape[:3], shape[3:6], math.prod(shape[3:6]), process.rules
    items = grid if counts_items else tuple(map(operator.mul, grid, block))
    has_too_much_lds = shape[6] > process.device.chip.lds_kib_per_group << 10
    is_cooperative = process.name.startswith("hipLaunchCooperative")
    if process.name.startswith(
        "hipGraph"
    ):  # Programs built with our headers get the errors of their release.
        rules = process.major
    if process.name == "hipModuleLaunchKernel" and rules > 6:
        return (
            "LaunchFailure"
            if function.kernel.info.max_group_size < size <= MAX_GROUP_SIZE
            else "InvalidValue"
        )
    checks = (
        (max(items) > MAX_ITEMS or (is_cooperative and size > MAX_GROUP_SIZE), "InvalidConfiguration"),
        (is_cooperative and has_too_much_lds, "CooperativeLaunchTooLarge"),
        (not all(items), "InvalidConfiguration" if rules > 6 else "InvalidValue"),
        (not size, "InvalidConfiguration"),
        (has_too_much_lds, "InvalidValue"),
        (size > MAX_GROUP_SIZE, "InvalidValue" if rules == 6 else "InvalidConfiguration"),
        (size > function.kernel.info.max_group_size, "LaunchFailure"),
    )
    return next((error for fails, error in checks if fails), "InvalidValue")


def check_resident(launch: Launch) -> None:
    kernel, device = launch.kernel, launch.device
    if not properties.of(device.chip)["cooperativeLaunch"]:
        raise CallError("LaunchFailure", f"AMD's runtime has no cooperative launches on {device.target.name}")
    reckoned = Occupancy(kernel, launch.lds_bytes).grid(launch.geometry.group_size)
    wanted, room = launch.geometry.group_count, min(launch.occupancy.resident_groups, reckoned)
    if wanted > room:
        reason = f"{kernel.name} has {wanted:,} workgroups, and {device.name} takes {room:,} at once"
        raise CallError("CooperativeLaunchTooLarge", reason)


def _arguments(process: Process, function: Function, pointers: int, extra: int) -> bytes:
    client, info = process.client, function.kernel.info
    require(not (pointers and extra))
    if extra:
        first, buffer, second, length, last = struct.unpack("<5Q", client.read(extra, 40))
        if (first, second, last) != (_BUFFER_POINTER, _BUFFER_SIZE, _END):
            raise CallError(
                reason="`extra` must have the buffer, its size and HIP_LAUNCH_PARAM_END, in that order"
            )
        # Programs often round the size up, or give that of a struct with padding at its end.
        size = min(client.word(length), info.kernarg_size or MAX_KERNARG_BYTES)
        data = client.read(buffer, size) if size else b""
        return abi.with_offset(info, data.ljust(info.kernarg_size, b"\0"), (0, 0, 0))
    if info.stated_arguments is None and pointers:
        raise CallError(reason=f"{info.source_name} has no metadata, so pass its arguments in `extra`")
    if not function.slots:
        return b""
    require(pointers)
    return client.gather(pointers, function.slots, function.size)


def extra_words(buffer: int, size: int) -> list[int]:
    """An `extra` array that is to lie right after its buffer, followed by the size that it points to."""
    return [_BUFFER_POINTER, buffer, _BUFFER_SIZE, buffer + size + 40, _END, size]
