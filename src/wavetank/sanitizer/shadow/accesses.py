"""Hands what a memory instruction touched to the checks for each space."""

from typing import Any

from wavetank.code.listing import Action
from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled, ops
from wavetank.native.primitives import below, lowest_bit
from wavetank.native.structs import size_of
from wavetank.native.types import Type, i64, u32
from wavetank.sanitizer.shadow import barriers, caches, races, undefined
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import (
    WAVE_BITS,
    Buffer,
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
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.state import MAX_LANES, Op, Region

_ROW = 16  # A 16-wide tile repeats its addresses after this many lanes.
_WHOLE_ROW = (1 << races.ROW) - 1
_REGION_BYTES = size_of(Region)


def _following(type: Type, address: Any, back: int, distance: Any) -> Any:
    """Emit the mask of those among 32 lanes whose address is `distance` past that of `back` lanes before."""
    own = ops.load(type.of(32), address, 0, "array")
    earlier = own.shuffle([max(lane - back, 0) for lane in range(32)])
    mask = (own == earlier + ops.word(distance).to(type)).reshape(u32).to(i64)
    return mask & -1 << back


@compiled
def _relation(address: int, wide: bool, lanes: int, size: int) -> int:
    """With `size`, the lanes that go on where the lane before ends. With 0, those that repeat another."""
    found = 0
    for half in range(1 + (lanes >> 32 != 0)):
        if wide:
            mask = _following(i64, address + 256 * half, 1, size) & lanes >> 32 * half << 1
            if not size:
                mask |= _following(i64, address + 256 * half, _ROW, 0) & lanes >> 32 * half << _ROW
        else:
            mask = _following(u32, address + 128 * half, 1, size) & lanes >> 32 * half << 1
            if not size:
                mask |= _following(u32, address + 128 * half, _ROW, 0) & lanes >> 32 * half << _ROW
        found |= mask << 32 * half
    return found & lanes


@compiled
def _run_length(following: int, lane: int) -> int:
    return min(1 + lowest_bit(~(following >> lane >> 1)), MAX_LANES - lane)


@compiled
def _is_row(following: int, lane: int) -> bool:
    return (following >> lane | 1) & _WHOLE_ROW == _WHOLE_ROW


@compiled
def _stores_plain_dwords(wave_shadow: WaveShadow, info: InstructionInfo) -> bool:
    if info.action != Action.STORE or wave_shadow.wave.access.size != 4 or info.data < FIRST_VGPR:
        return False
    if info.traits & Trait.CONVERTS:
        return False
    return not (
        wave_shadow.registers[info.data].origin
        or (info.data1 >= 0 and wave_shadow.registers[info.data1].origin)
    )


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
    if lanes | access.lds_lanes | access.swizzled:
        info.waves |= 1 << (wave_shadow.number & (1 << c.wave_shift) - 1)
    if access.swizzled or (
        lanes and below(access.addresses[lowest_bit(lanes)] - wave.scratch.start, wave.scratch.size)
    ):
        lanes &= ~access.swizzled & ~_in_scratch(c, wave_shadow, info)
    if not lanes | access.lds_lanes:
        return
    if not info.traits & Trait.SCALAR:
        barriers.note_access(c, wave_shadow, lanes | access.lds_lanes)
    if info.action == Action.STORE:
        wave_shadow.stores |= 1 << (c.index & 63)
    if lanes:
        c.in_lds, c.floor, c.settled, c.store_node = False, 1, 1, 0
        if info.traits & Trait.IMAGE and info.action == Action.LOAD:  # A sample reads several texels.
            for tap in range(TAPS):
                if texture_of(access).tap_reads[tap]:
                    _in_device(c, wave_shadow, info, op, recall(access, tap))
        else:
            _in_device(c, wave_shadow, info, op, lanes)
    if access.lds_lanes:
        c.in_lds, c.floor, c.settled, c.store_node = (
            True,
            wave_shadow.group_shadow.started,
            wave_shadow.group_shadow.settled,
            0,
        )
        for part in range(access.lds_parts):
            if info.action == Action.LOAD and info.lds_channel != Channel.TO_LDS:
                _read_lds(c, wave_shadow, info, part)
            else:
                _write_lds(c, wave_shadow, info, part)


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
            undefined.store(c, wave_shadow, info, wave_shadow.scratch + offset, stride, lane, info.data)
        else:
            undefined.load(c, wave_shadow, info, wave_shadow.scratch + offset, stride, lane, info.dst)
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
    lanes = access.lds_lanes & ~_relation(address, False, access.lds_lanes, 0)
    following, is_defined = 0 if info.unused else _relation(address, False, lanes, size), True
    while lanes:
        lane = lowest_bit(lanes)
        count, start = _run_length(following, lane), base + access.offsets[first + lane]
        lanes &= -2 << lane + count - 1
        races.read(c, wave_shadow, info, start, count * size - info.unused, lane, size)
        is_defined = is_defined and undefined.is_defined(c, start, count * size)
        wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
    lanes = 0 if is_defined else access.lds_lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        undefined.load(
            c, wave_shadow, info, base + access.offsets[first + lane], 4, lane, info.dst + part * size // 4
        )


@compiled
def _write_lds(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, part: int) -> None:
    access, lanes = wave_shadow.wave.access, wave_shadow.wave.access.lds_lanes
    data = info.data1 if part else info.data
    if _stores_plain_dwords(wave_shadow, info):
        following = _relation(access.offsets.address + 4 * part * MAX_LANES, False, lanes, 4)
        for lane in range(0, wave_shadow.wave.lane_count, races.ROW):
            start = wave_shadow.group_shadow.lds + access.offsets[part * MAX_LANES + lane]
            if _is_row(following, lane) and races.write_row(
                c, wave_shadow, start, lane, values_of(wave_shadow.wave, data).address
            ):
                undefined.define_memory(c, start, races.ROW)
                lanes &= ~(_WHOLE_ROW << lane)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        start = wave_shadow.group_shadow.lds + access.offsets[part * MAX_LANES + lane]
        if info.action == Action.ATOMIC:
            races.update(c, wave_shadow, info, start, access.size, lane, False)
            undefined.update(c, wave_shadow, info, start, lane)
            wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
        else:
            _store(c, wave_shadow, info, start, access.size, lane, data)
            undefined.store(c, wave_shadow, info, start, 4, lane, data)


@compiled
def _store(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, size: int, lane: int, data: int
) -> None:
    for dword in range((size + 3) // 4):
        length, value = min(size - 4 * dword, 4), 0
        if info.traits & Trait.CONVERTS:  # The handler leaves what it wrote in its working space.
            value = wave_shadow.wave.access.data[dword * MAX_LANES + lane]
        elif dword < info.data_count:
            value = values_of(wave_shadow.wave, data + dword)[lane if data >= FIRST_VGPR else 0]
            value = value >> 16 if info.traits & Trait.HIGH_HALF else value
        races.write(c, wave_shadow, info, start + 4 * dword, length, lane, value & (1 << 8 * length) - 1)


@compiled
def _in_device(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, all_lanes: int) -> None:
    wave = wave_shadow.wave
    access, lanes, following, is_suspect = wave.access, all_lanes, 0, False
    if info.action == Action.LOAD and not access.clipped and lanes != 1:
        lanes &= ~_relation(access.addresses.address, True, lanes, 0)
        following = 0 if info.unused else _relation(access.addresses.address, True, lanes, access.size)
    elif _stores_plain_dwords(wave_shadow, info) and not access.clipped:
        lanes &= ~_write_device_rows(c, wave_shadow, info, op, lanes)
    while lanes:
        lane = lowest_bit(lanes)
        count = _run_length(following, lane)
        region = region_of(wave, op, access.addresses[lane])
        offset = access.addresses[lane] - region.start
        if offset + count * access.size > region.size:  # The run may go on in another view of the array.
            count = max((region.size - offset) // access.size, 1)
        lanes &= -2 << lane + count - 1
        wanted = access.room[lane] if access.clipped >> lane & 1 else count * access.size
        if not wanted or not below(offset, region.size) or region is wave.scratch:
            continue
        buffer = _buffer_of(c, wave_shadow, region)
        if not buffer.position:
            c.changes += info.action != Action.LOAD
            continue
        start, length = buffer.position + offset, min(wanted, region.size - offset)
        if info.action != Action.STORE:
            wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
            if info.traits & Trait.SYNC and info.dst_count and (region.is_shared or c.has_company):
                for step in range(length // access.size):
                    races.compare_flag(c, wave_shadow, info, start + step * access.size, lane + step)
        if info.action == Action.LOAD:
            caches.fill(c, wave_shadow, info, start, length)
            used = min(length, count * access.size - info.unused)
            if used > 0:
                races.read(c, wave_shadow, info, start, used, lane, access.size)
            is_suspect = is_suspect or length < wanted or buffer.blank
            continue
        if wave_shadow.tainted and info.traits & Trait.IMAGE and info.action == Action.STORE:
            undefined.check_texel(c, wave_shadow, info, lane)
        elif wave_shadow.tainted:
            undefined.check_output(c, wave_shadow, info, buffer, offset, length, lane)
        if info.action == Action.STORE:
            _store(c, wave_shadow, info, start, length, lane, info.data)
        else:
            if buffer.blank:
                undefined.check_blank_atomic(c, wave_shadow, info, start, lane)
            races.update(c, wave_shadow, info, start, length, lane, region.is_shared)
    if is_suspect:
        _load_suspects(c, wave_shadow, info, op, all_lanes)


@compiled
def _write_device_rows(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, lanes: int) -> int:
    """Returns the lanes that it has dealt with."""
    wave, done = wave_shadow.wave, 0
    following = _relation(wave.access.addresses.address, True, lanes, 4)
    for lane in range(0, wave.lane_count, races.ROW):
        if _is_row(following, lane):
            region = region_of(wave, op, wave.access.addresses[lane])
            base, offset = (
                _buffer_of(c, wave_shadow, region).position,
                wave.access.addresses[lane] - region.start,
            )
            if base and races.write_row(
                c, wave_shadow, base + offset, lane, values_of(wave, info.data).address
            ):
                done |= _WHOLE_ROW << lane
    return done


@compiled
def _load_suspects(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, lanes: int) -> None:
    wave = wave_shadow.wave
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        region = region_of(wave, op, wave.access.addresses[lane])
        if below(wave.access.addresses[lane] - region.start, region.size) and region is not wave.scratch:
            buffer = _buffer_of(c, wave_shadow, region)
            if buffer.position:
                undefined.load_device(c, wave_shadow, info, region, buffer, lane)


@compiled
def _buffer_of(c: Checker, wave_shadow: WaveShadow, region: Region) -> Buffer:
    return c.buffers[(region.address - wave_shadow.wave.memory.regions.address) // _REGION_BYTES]
