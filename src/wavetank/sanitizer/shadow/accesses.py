"""Hands what a memory instruction touched to the checks for each space."""

from wavetank.code.listing import Action
from wavetank.isa.instruction import Scalar
from wavetank.native import compiled
from wavetank.native.primitives import below, lowest_bit
from wavetank.sanitizer.shadow import (
    atomics,
    barriers,
    contests,
    device_accesses,
    loads,
    races,
    stores,
    undefined,
    undefined_memory,
)
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.patterns import WHOLE_ROW, is_row, relation, run_length, stores_plain_dwords
from wavetank.sanitizer.shadow.state import (
    WAVE_BITS,
    Channel,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    exec_of,
    values_of,
    who,
)
from wavetank.semantics.memory.images.state import TAPS, recall, texture_of
from wavetank.semantics.state import MAX_LANES, Op


@compiled
def check(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op) -> None:
    wave = wave_shadow.wave
    access = wave.access
    c.stamp = c.now << WAVE_BITS | wave_shadow.number
    if info.action != Action.STORE and wave_shadow.tainted:
        undefined.forget_results(wave_shadow, info)
    if info.traits & Trait.LIMITED_BY_M0 and exec_of(wave) & ~access.lds_lanes:
        _report_m0(c, wave_shadow)
    lanes = access.lanes
    if access.swizzled or (
        lanes and below(access.addresses[lowest_bit(lanes)] - wave.scratch.start, wave.scratch.size)
    ):
        lanes &= ~_in_scratch(c, wave_shadow, info)
    if not lanes | access.lds_lanes:
        return
    if not info.traits & Trait.SCALAR:
        barriers.note_access(c, wave_shadow, lanes | access.lds_lanes)
    if wave_shadow.steered and info.action != Action.LOAD:
        c.used_loads |= wave_shadow.steered
    if info.action == Action.STORE:
        wave_shadow.stores |= 1 << (c.index & 63)
    if lanes:
        c.in_lds, c.floor, c.settled, c.store_node = False, 1, 1, 0
        if info.traits & Trait.IMAGE and info.action == Action.LOAD:  # A sample reads several texels.
            for tap in range(TAPS):
                used = texture_of(access).tap_reads[tap] & ~texture_of(access).tap_unused[tap]
                if used:
                    access.lanes = recall(access, tap) & used
                    device_accesses.check(c, wave_shadow, info, op, access.lanes)
        else:
            device_accesses.check(c, wave_shadow, info, op, lanes)
    if access.lds_lanes:
        c.in_lds, c.floor, c.settled, c.store_node = (
            True,
            wave_shadow.group_shadow.started,
            wave_shadow.meeting.settled,
            0,
        )
        for part in range(access.lds_parts):
            if info.action == Action.LOAD and info.lds_channel != Channel.TO_LDS:
                _read_lds(c, wave_shadow, info, part)
            else:
                _write_lds(c, wave_shadow, info, part)
        if info.lds_channel == Channel.TO_LDS:
            device_accesses.follow_to_lds(c, wave_shadow, op)


@compiled
def _report_m0(c: Checker, wave_shadow: WaveShadow) -> None:
    wave = wave_shadow.wave
    lane = lowest_bit(exec_of(wave) & ~wave.access.lds_lanes)
    offset = wave.access.offsets[(wave.access.lds_parts - 1) * MAX_LANES + lane]
    if offset < wave.sgpr[Scalar.M0]:  # The lane was left out because it faulted.
        return
    entry = c.log.add(Problem.PAST_M0, c.index, who(wave_shadow, lane), NOBODY, NOBODY, offset)
    if entry.count == 1:
        entry.detail = wave.sgpr[Scalar.M0]


@compiled
def _in_scratch(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> int:
    """Follows the lanes that are in scratch, and returns them."""
    wave = wave_shadow.wave
    access, lanes, found, highest = wave.access, wave.access.lanes, 0, 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset = access.addresses[lane] - wave.scratch.start
        if not below(offset, wave.scratch.size):
            continue
        found, highest = found | 1 << lane, max(highest, offset)
        stride = access.stride if access.swizzled >> lane & 1 else 4
        if info.action == Action.STORE:
            undefined_memory.store(
                c, wave_shadow, info, wave_shadow.scratch + offset, stride, lane, info.data
            )
        else:
            undefined_memory.load(c, wave_shadow, info, wave_shadow.scratch + offset, stride, lane, info.dst)
    if found:
        start = highest // (4 * wave.lane_count) * 4 + (highest & 3)
        end = start + access.size
        wave_shadow.scratch_used = max(
            wave_shadow.scratch_used, min((end + 3 & ~3) * wave.lane_count, wave.scratch.size)
        )
        if end > c.stack_limit:
            entry = c.log.add(
                Problem.STACK, c.index, who(wave_shadow, lowest_bit(found)), NOBODY, NOBODY, start
            )
            entry.detail = max(entry.detail, end)
    return found


@compiled
def _read_lds(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, part: int) -> None:
    access, base = wave_shadow.wave.access, wave_shadow.group_shadow.lds
    first, size, address = part * MAX_LANES, access.size, access.offsets.address + 4 * part * MAX_LANES
    lanes = access.lds_lanes & ~relation(address, False, access.lds_lanes, 0)
    following, is_defined = 0 if info.unused else relation(address, False, lanes, size), True
    while lanes:
        lane = lowest_bit(lanes)
        count, start = run_length(following, lane), base + access.offsets[first + lane]
        lanes &= -2 << lane + count - 1
        loads.read(c, wave_shadow, info, start, count * size - info.unused, lane, size)
        is_defined = is_defined and undefined_memory.is_defined(c, start, count * size)
        if wave_shadow.polled_at != c.changes:
            wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
    lanes = 0 if is_defined and not info.suspect else access.lds_lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        start, register = base + access.offsets[first + lane], info.dst + part * size // 4
        undefined_memory.load(c, wave_shadow, info, start, 4, lane, register)
        if info.suspect:
            contests.taint(c, wave_shadow, info, start, lane, register)


@compiled
def _write_lds(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, part: int) -> None:
    access, lanes = wave_shadow.wave.access, wave_shadow.wave.access.lds_lanes
    data = info.data1 if part else info.data
    if stores_plain_dwords(wave_shadow, info):
        following = relation(access.offsets.address + 4 * part * MAX_LANES, False, lanes, 4)
        for lane in range(0, wave_shadow.wave.lane_count, races.ROW):
            start = wave_shadow.group_shadow.lds + access.offsets[part * MAX_LANES + lane]
            if is_row(following, lane) and stores.write_row(
                c, wave_shadow, start, lane, values_of(wave_shadow.wave, data).address
            ):
                undefined_memory.define_memory(c, start, races.ROW)
                lanes &= ~(WHOLE_ROW << lane)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        start = wave_shadow.group_shadow.lds + access.offsets[part * MAX_LANES + lane]
        if info.action == Action.ATOMIC:
            atomics.update(c, wave_shadow, info, start, access.size, lane, False)
            undefined_memory.update(c, wave_shadow, info, start, lane)
            wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
        else:
            stores.store(c, wave_shadow, info, start, access.size, lane, data, 0)
            undefined_memory.store(c, wave_shadow, info, start, 4, lane, data)
