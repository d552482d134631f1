"""What a kernel finds when it starts (LLVM's AMDGPUUsage, "Initial Kernel Execution State")."""

import struct
from collections.abc import Mapping

import numpy as np

from wavetank.binary import KernelInfo
from wavetank.engine.dispatch.request import Request, Triple
from wavetank.engine.dispatch.waves import Plan
from wavetank.isa.instruction import Scalar
from wavetank.semantics.state import DISCARD, PRIVATE_BASE, SHARED_BASE
from wavetank.support.errors import UnsupportedInstruction

# One allocation holds the AQL dispatch packet, the queue, the grid's sync record and the arguments.
QUEUE_OFFSET = 64
SYNC_OFFSET = 320
ARGUMENTS_OFFSET = 512
_QUEUE_APERTURES = 0x40
_KERNEL_DISPATCH = 2
_OFFSETS = ("global_offset_x", "global_offset_y", "global_offset_z")


def segment_size(request: Request) -> int:
    """Compilers read arguments in wide, aligned pieces that may pass their end."""
    return ARGUMENTS_OFFSET + (len(request.arguments) + 127 & ~63)


def fill_segment(request: Request, segment: memoryview, address: int, services: Mapping[str, int]) -> None:
    """Hidden arguments that follow from the packet are set, and so are pointers that the sender left zero.

    `services` has the values of those that point at other allocations.
    """
    geometry, program = request.geometry, request.program
    struct.pack_into(
        "<5H2x5I2Q",
        segment,
        0,
        *(_KERNEL_DISPATCH, geometry.dimensions, *geometry.block, *geometry.items),
        *(request.scratch_bytes, request.lds_bytes),
        *(program.image.address + program.kernel.descriptor.address, address + ARGUMENTS_OFFSET),
    )
    struct.pack_into("<2I", segment, QUEUE_OFFSET + _QUEUE_APERTURES, SHARED_BASE >> 32, PRIVATE_BASE >> 32)
    # AMD's device library reads this for a grid-wide sync: one grid, its size, and its number of groups.
    size, groups = geometry.group_count * geometry.group_size, geometry.group_count
    struct.pack_into("<8x2I2Q8xI", segment, SYNC_OFFSET, 0, 1, 0, size & (2**64 - 1), groups & 0xFFFFFFFF)
    arguments = segment[ARGUMENTS_OFFSET:]
    arguments[: len(request.arguments)] = request.arguments
    pointers = {"queue_ptr": address + QUEUE_OFFSET, "multigrid_sync_arg": address + SYNC_OFFSET, **services}
    wanted = left_out(request)
    own = {name: value for name, value in pointers.items() if f"hidden_{name}" in wanted}
    _set_hidden(program.kernel, arguments, own | _hidden_arguments(request))


def left_out(request: Request) -> set[str]:
    """The kinds of the hidden arguments that are zero."""
    hidden = (each for each in request.program.kernel.stated_arguments or () if each.hidden)
    return {each.kind for each in hidden if not any(request.arguments[each.offset :][: each.size])}


def hidden_value(request: Request, kind: str) -> int:
    """As it was sent, or 0 if the kernel has no such argument."""
    found = (each for each in request.program.kernel.stated_arguments or () if each.kind == kind)
    return next(
        (int.from_bytes(request.arguments[each.offset :][: each.size], "little") for each in found), 0
    )


def with_offset(kernel: KernelInfo, arguments: bytes, offset: Triple) -> bytes:
    """A kernarg segment as our runtimes send it: of its hidden arguments, only the grid's offset is set."""
    segment = bytearray(arguments)
    hidden = {each.kind.removeprefix("hidden_"): 0 for each in kernel.stated_arguments or () if each.hidden}
    _set_hidden(kernel, memoryview(segment), hidden | dict(zip(_OFFSETS, offset, strict=True)))
    return bytes(segment)


def offset_spans(kernel: KernelInfo) -> list[slice]:
    """Where a kernarg segment has the grid's offset along each axis, which a packet has no room for."""
    spans = {each.kind: slice(each.offset, each.offset + each.size) for each in kernel.stated_arguments or ()}
    return [spans.get(f"hidden_{name}", slice(0)) for name in _OFFSETS]


def _set_hidden(kernel: KernelInfo, arguments: memoryview, values: Mapping[str, int]) -> None:
    for each in kernel.stated_arguments or ():
        if each.hidden and (value := values.get(each.kind.removeprefix("hidden_"))) is not None:
            data = (value & (1 << 8 * each.size) - 1).to_bytes(each.size, "little")
            arguments[each.offset : each.offset + each.size] = data


def _hidden_arguments(request: Request) -> dict[str, int]:
    geometry = request.geometry
    values = {
        "grid_dims": geometry.dimensions,
        "dynamic_lds_size": request.lds_bytes - request.program.kernel.descriptor.lds_bytes,
        "shared_base": SHARED_BASE >> 32,
        "private_base": PRIVATE_BASE >> 32,
    }
    for axis, items, block, offset in zip(
        "xyz", geometry.items, geometry.block, geometry.offset, strict=True
    ):
        values[f"block_count_{axis}"], values[f"remainder_{axis}"] = divmod(items, block)
        values[f"group_size_{axis}"], values[f"global_offset_{axis}"] = block, offset
    return values


def plan_registers(plan: Plan, request: Request, segment: memoryview, address: int) -> None:
    """Lay out the user SGPRs, then the system SGPRs, and say where work-item ids go."""
    descriptor, target = request.program.kernel.descriptor, request.program.target
    if descriptor.dynamic_vgprs:
        name = request.program.kernel.name
        raise UnsupportedInstruction(f"{name} asks for dynamic VGPRs, which are not simulated")
    plan.scratch_buffer_sgpr = plan.flat_scratch_sgpr = DISCARD
    contents = _user_sgprs(request, address)
    values: list[int] = []
    for name in descriptor.user_sgprs:
        if name == "private_segment_buffer":
            plan.scratch_buffer_sgpr = len(values)
        elif name == "flat_scratch_init" and target.has("flat_scratch_is_pointer"):
            plan.flat_scratch_sgpr = len(values)
        values += contents[name]
    arguments = np.frombuffer(segment[ARGUMENTS_OFFSET:], "<u4")
    values += arguments[descriptor.preload_offset :][: descriptor.preload_dwords].tolist()
    values = values[: Scalar.VCC]
    plan.sgprs.numpy()[: len(values)] = values

    places = iter(range(descriptor.user_sgpr_count, Scalar.VCC))
    plan.has_ids_in_ttmps, plan.has_y_and_z = target.has("architected_sgprs"), any(descriptor.group_ids[1:])
    for axis, enabled in enumerate(descriptor.group_ids):
        plan.group_id_sgprs[axis] = next(places) if enabled and not plan.has_ids_in_ttmps else DISCARD
    plan.group_info_sgpr = next(places) if descriptor.group_info else DISCARD
    if target.has("architected_scratch"):
        plan.flat_scratch_sgpr = Scalar.FLAT_SCRATCH
    plan.id_dimensions, plan.packs_ids = descriptor.work_item_dims, target.has("packed_work_item_ids")


def _user_sgprs(request: Request, address: int) -> dict[str, list[int]]:
    def pointer(offset: int) -> list[int]:
        return [address + offset & 0xFFFFFFFF, address + offset >> 32]

    return {
        "private_segment_buffer": _scratch_descriptor(request),
        "dispatch_ptr": pointer(0),
        "queue_ptr": pointer(QUEUE_OFFSET),
        "kernarg_segment_ptr": pointer(ARGUMENTS_OFFSET),
        "dispatch_id": [0, 0],
        "flat_scratch_init": [0, request.scratch_bytes],  # gfx8's offset and size. Later, an address.
        "private_segment_size": [request.scratch_bytes],
    }


def _scratch_descriptor(request: Request) -> list[int]:
    """A swizzled buffer of dwords that adds the lane number. Each wave's own address is filled in later."""
    target, wave = request.program.target, request.program.kernel.descriptor.wave
    words, field = target.numbers("scratch_descriptor"), target.fields("buffer_descriptor")["index_stride"]
    return [0, words["word1"], 0xFFFFFFFF, words["word3"] | (wave.bit_length() - 4) << field.first % 32]
