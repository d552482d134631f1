"""Starts workgroups: the one place where waves get their initial state."""

from typing import Annotated

from wavetank.isa.instruction import Scalar
from wavetank.native import U32, Array, Length, Struct, compiled
from wavetank.native.primitives import clear, copy
from wavetank.native.structs import offset_of, size_of
from wavetank.semantics.state import (
    SCALAR_SLOTS,
    SGPR_OFFSET,
    Access,
    Dispatch,
    Group,
    Op,
    Region,
    Table,
    Wave,
)

MAX_GROUP_SIZE = 1024
GROUP_BYTES = -(-size_of(Group) // 64) * 64
REGION_BYTES = -(-size_of(Region) // 64) * 64
WAVE_HEADER_BYTES = offset_of(Wave, "vgpr")


class Plan(Struct):
    """How each workgroup of a launch starts."""

    dispatch: Dispatch
    access: Access
    table: Table
    entry: Op
    mode: int
    lanes: int
    waves_per_group: int  # Of a whole one.
    group_count: int
    grid: Annotated[Array[int], Length(3)]
    block: Annotated[Array[int], Length(3)]
    items: Annotated[Array[int], Length(3)]

    # A slot is a Group, its LDS, and then for each wave a scratch Region and a Wave with its VGPRs.
    slots: int  # The host address of the first.
    slot_bytes: int
    lds_size: int
    lds_bytes: int  # With padding.
    wave_bytes: int
    scratch: int  # The host address.
    scratch_address: int  # The one that kernels use.
    scratch_size: int  # Of one wave.
    scratch_stride: int
    scratch_cleared: int  # The fixed part. Clearing a whole stack would cost more than most waves do.

    sgprs: Annotated[Array[U32], Length(SCALAR_SLOTS)]
    # Where these go, or DISCARD.
    group_id_sgprs: Annotated[Array[int], Length(3)]
    has_ids_in_ttmps: bool
    has_y_and_z: bool
    group_info_sgpr: int
    scratch_buffer_sgpr: int
    flat_scratch_sgpr: int
    id_dimensions: int
    packs_ids: bool

    id_shape: int  # Of the group that `ids` is for.
    ids: Annotated[Array[U32], Length(3 * MAX_GROUP_SIZE)]


@compiled
def start_group(plan: Plan, slot: int, number: int) -> Group:
    """Put the workgroup with this number, counted along x first, in a free slot."""
    group = Group.at(plan.slots + slot * plan.slot_bytes)
    rest = number // plan.grid[0]
    group.number, group.x, group.y, group.z = (
        number,
        number % plan.grid[0],
        rest % plan.grid[1],
        rest // plan.grid[1],
    )
    group.width = min(plan.block[0], plan.items[0] - group.x * plan.block[0])
    group.height = min(plan.block[1], plan.items[1] - group.y * plan.block[1])
    group.depth = min(plan.block[2], plan.items[2] - group.z * plan.block[2])
    group.wave_count = (group.width * group.height * group.depth + plan.lanes - 1) // plan.lanes
    group.signals = group.signalled = group.completed = 0
    _number_work_items(plan, group)
    # Hardware leaves what was there before. Zeros make a kernel that reads it repeat in every mode.
    clear(group.address + GROUP_BYTES, plan.lds_bytes)
    for index in range(group.wave_count):
        group.waves[index] = _start_wave(plan, group, index, slot * plan.waves_per_group + index)
    return group


@compiled
def _number_work_items(plan: Plan, group: Group) -> None:
    shape = group.width | group.height << 16 | group.depth << 32
    if shape == plan.id_shape:
        return
    plan.id_shape = shape
    clear(plan.ids.address, 4 * 3 * MAX_GROUP_SIZE)
    item = 0
    for z in range(group.depth):
        for y in range(group.height):
            for x in range(group.width):
                shown_y, shown_z = y if plan.id_dimensions > 1 else 0, z if plan.id_dimensions > 2 else 0
                plan.ids[item] = x | shown_y << 10 | shown_z << 20 if plan.packs_ids else x
                plan.ids[MAX_GROUP_SIZE + item], plan.ids[2 * MAX_GROUP_SIZE + item] = y, z
                item += 1


@compiled
def _start_wave(plan: Plan, group: Group, index: int, position: int) -> Wave:
    scratch = Region.at(group.address + GROUP_BYTES + plan.lds_bytes + index * plan.wave_bytes)
    scratch.start = scratch.cache_address = plan.scratch_address + position * plan.scratch_stride
    scratch.size = scratch.writable_size = plan.scratch_size
    scratch.host = plan.scratch + position * plan.scratch_stride
    clear(scratch.host, plan.scratch_cleared)

    wave = Wave.at(scratch.address + REGION_BYTES)
    clear(wave.address, SGPR_OFFSET)
    clear(wave.vgpr.address, 4 * plan.lanes * plan.dispatch.vgprs)
    wave.op, wave.table, wave.mode = plan.entry, plan.table, plan.mode
    wave.dispatch, wave.memory, wave.access = plan.dispatch, plan.dispatch.memory, plan.access
    wave.group, wave.index, wave.lane_count, wave.scratch = group, index, plan.lanes, scratch
    wave.lds, wave.lds_size = group.address + GROUP_BYTES, plan.lds_size
    _set_sgprs(plan, wave)
    for dimension in range(1 if plan.packs_ids else plan.id_dimensions):
        ids = plan.ids.address + 4 * (dimension * MAX_GROUP_SIZE + index * plan.lanes)
        copy(wave.vgpr.address + 4 * plan.lanes * dimension, ids, 4 * plan.lanes)
    return wave


@compiled
def _set_sgprs(plan: Plan, wave: Wave) -> None:
    sgpr, group, scratch = wave.sgpr, wave.group, wave.scratch.start
    copy(sgpr.address, plan.sgprs.address, 4 * SCALAR_SLOTS)
    sgpr[plan.group_id_sgprs[0]] = group.x
    sgpr[plan.group_id_sgprs[1]] = group.y
    sgpr[plan.group_id_sgprs[2]] = group.z
    sgpr[plan.group_info_sgpr] = (wave.index == 0) << 31 | wave.index * (1 << 20 | 1 << 6) | group.wave_count
    if plan.has_ids_in_ttmps:
        sgpr[Scalar.TTMP + 7] = group.z << 16 | group.y & 0xFFFF if plan.has_y_and_z else 0
        sgpr[Scalar.TTMP + 8] = plan.has_y_and_z << 30 | wave.index << 25
        sgpr[Scalar.TTMP + 9] = group.x
    # Each wave gets the address of its own scratch, so the wave offset that kernels add is always zero.
    sgpr[plan.scratch_buffer_sgpr] = sgpr[plan.flat_scratch_sgpr] = scratch
    sgpr[plan.scratch_buffer_sgpr + 1] |= scratch >> 32
    sgpr[plan.flat_scratch_sgpr + 1] = scratch >> 32
    active = min(group.width * group.height * group.depth - wave.index * plan.lanes, plan.lanes)
    mask = (2 << active - 1) - 1
    sgpr[Scalar.EXEC], sgpr[Scalar.EXEC + 1] = mask, mask >> 32
