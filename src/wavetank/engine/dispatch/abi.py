"""What a kernel finds when it starts (LLVM's AMDGPUUsage, "Initial Kernel Execution State")."""

import struct
from collections.abc import Mapping

import numpy as np

from wavetank.engine.dispatch.request import Request
from wavetank.engine.dispatch.waves import Plan
from wavetank.isa.instruction import Scalar
from wavetank.semantics.state import DISCARD, PRIVATE_BASE, SHARED_BASE

# One allocation holds the AQL dispatch packet, the queue, the grid's sync record and the arguments.
QUEUE_OFFSET = 64
SYNC_OFFSET = 320
ARGUMENTS_OFFSET = 512
_QUEUE_APERTURES = 0x40
_KERNEL_DISPATCH = 2


def segment_size(request: Request) -> int:
    """Compilers read arguments in wide, aligned pieces that may pass their end."""
    return ARGUMENTS_OFFSET + (len(request.arguments) + 127 & ~63)


def fill_segment(request: Request, segment: memoryview, address: int, services: Mapping[str, int]) -> None:
    """`services` has the values of the hidden arguments that point at other allocations."""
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
    hidden = {**_hidden_arguments(request, address), **services}
    for argument in program.kernel.stated_arguments or ():
        if argument.hidden:
            value = hidden.get(argument.kind.removeprefix("hidden_"), 0) & (1 << 8 * argument.size) - 1
            arguments[argument.offset : argument.offset + argument.size] = value.to_bytes(
                argument.size, "little"
            )


def _hidden_arguments(request: Request, address: int) -> dict[str, int]:
    geometry = request.geometry
    values = {
        "grid_dims": geometry.dimensions,
        "dynamic_lds_size": request.lds_bytes - request.program.kernel.descriptor.lds_bytes,
        "shared_base": SHARED_BASE >> 32,
        "private_base": PRIVATE_BASE >> 32,
        "queue_ptr": address + QUEUE_OFFSET,
        "multigrid_sync_arg": address + SYNC_OFFSET,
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
    plan.scratch_buffer_sgpr = plan.flat_scratch_sgpr = DISCARD
    contents = _user_sgprs(request, address)
    values: list[int] = []
    for name in descriptor.user_sgprs:
        if name == "private_segment_buffer":
            plan.scratch_buffer_sgpr = len(values)
        elif name == "flat_scratch_init" and target.generation > 8:
            plan.flat_scratch_sgpr = len(values)
        values += contents[name]
    arguments = np.frombuffer(segment[ARGUMENTS_OFFSET:], "<u4")
    values += arguments[descriptor.preload_offset :][: descriptor.preload_dwords].tolist()
    values = values[: Scalar.VCC]
    plan.sgprs.numpy()[: len(values)] = values

    places = iter(range(descriptor.user_sgpr_count, Scalar.VCC))
    for axis, enabled in enumerate(descriptor.group_ids):
        plan.group_id_sgprs[axis] = next(places) if enabled else DISCARD
    plan.group_info_sgpr = next(places) if descriptor.group_info else DISCARD
    if "architected_scratch" in target.features:
        plan.flat_scratch_sgpr = Scalar.FLAT_SCRATCH
    plan.id_dimensions, plan.packs_ids = descriptor.work_item_dims, "packed_work_item_ids" in target.features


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
    generation, wave = request.program.target.generation, request.program.kernel.descriptor.wave
    swizzle, adds_lane, in_order = 1 << (30 if generation == 11 else 31), 1 << 23, 0xFAC
    index_stride = (wave.bit_length() - 4) << 21
    # 32-bit integers: with no range check on RDNA, in 4-byte elements on GCN.
    format = 20 << 12 | 2 << 28 if generation >= 10 else 4 << 12 | 1 << 19
    return [0, swizzle, 0xFFFFFFFF, in_order | format | index_stride | adds_lane]
