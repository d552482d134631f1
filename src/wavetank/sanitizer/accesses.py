"""Hands what a memory instruction touched to the checks for each space."""

from typing import Any

from wavetank.isa.instruction import Scalar
from wavetank.native import compiled, ops
from wavetank.native.primitives import below, lowest_bit
from wavetank.native.structs import size_of
from wavetank.native.types import Type, i64, u32
from wavetank.sanitizer import barriers, caches, races, undefined
from wavetank.sanitizer.log import NOBODY, Problem
from wavetank.sanitizer.state import (
    FIRST_VGPR,
    WAVE_BITS,
    Action,
    Buffer,
    Channel,
    Checker,
    Note,
    Trait,
    Watch,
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
def _stores_plain_dwords(watch: Watch, note: Note) -> bool:
    if note.action != Action.STORE or watch.wave.access.size != 4 or note.data < FIRST_VGPR:
        return False
    if note.traits & Trait.CONVERTS:
        return False
    return not (watch.registers[note.data].origin or (note.data1 >= 0 and watch.registers[note.data1].origin))


@compiled
def check(c: Checker, watch: Watch, note: Note, op: Op) -> None:
    wave = watch.wave
    access = wave.access
    c.stamp = c.now << WAVE_BITS | watch.number
    if note.action != Action.STORE and watch.tainted:
        undefined.forget_results(watch, note)
    if note.traits & Trait.LIMITED_BY_M0 and exec_of(wave) & ~access.lds_lanes:
        _report_m0(c, watch)
    lanes = access.lanes
    if lanes | access.lds_lanes | access.swizzled:
        note.waves |= 1 << (watch.number & (1 << c.wave_shift) - 1)
    if access.swizzled or (
        lanes and below(access.addresses[lowest_bit(lanes)] - wave.scratch.start, wave.scratch.size)
    ):
        lanes &= ~access.swizzled & ~_in_scratch(c, watch, note)
    if not lanes | access.lds_lanes:
        return
    if not note.traits & Trait.SCALAR:
        barriers.note_access(c, watch, lanes | access.lds_lanes)
    if note.action == Action.STORE:
        watch.stores |= 1 << c.index
    if lanes:
        c.in_lds, c.floor, c.settled, c.store_node = False, 1, 1, 0
        if note.traits & Trait.IMAGE and note.action == Action.LOAD:  # A sample reads several texels.
            for tap in range(TAPS):
                if texture_of(access).tap_reads[tap]:
                    _in_device(c, watch, note, op, recall(access, tap))
        else:
            _in_device(c, watch, note, op, lanes)
    if access.lds_lanes:
        c.in_lds, c.floor, c.settled, c.store_node = True, watch.team.started, watch.team.settled, 0
        for part in range(access.lds_parts):
            if note.action == Action.LOAD and note.lds_channel != Channel.TO_LDS:
                _read_lds(c, watch, note, part)
            else:
                _write_lds(c, watch, note, part)


@compiled
def _report_m0(c: Checker, watch: Watch) -> None:
    wave = watch.wave
    lane = lowest_bit(exec_of(wave) & ~wave.access.lds_lanes)
    offset = wave.access.offsets[(wave.access.lds_parts - 1) * MAX_LANES + lane]
    if offset < wave.sgpr[Scalar.M0]:  # The lane was left out because it faulted.
        return
    entry = c.log.add(Problem.PAST_M0, c.index, who(watch, lane), NOBODY, NOBODY, offset)
    if entry.count == 1:
        entry.detail = wave.sgpr[Scalar.M0]


@compiled
def _in_scratch(c: Checker, watch: Watch, note: Note) -> int:
    """Follows the lanes that are in scratch, and returns them."""
    wave = watch.wave
    access, lanes, found, highest = wave.access, wave.access.lanes, 0, 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset = access.addresses[lane] - wave.scratch.start
        if not below(offset, wave.scratch.size):
            continue
        found, highest = found | 1 << lane, max(highest, offset)
        stride = access.stride if access.swizzled >> lane & 1 else 4
        if note.action == Action.STORE:
            undefined.store(c, watch, note, watch.scratch + offset, stride, lane, note.data)
        else:
            undefined.load(c, watch, note, watch.scratch + offset, stride, lane, note.dst)
    if found:
        start = highest // (4 * wave.lane_count) * 4 + (highest & 3)
        end = start + access.size
        watch.scratch_used = max(watch.scratch_used, min((end + 3 & ~3) * wave.lane_count, wave.scratch.size))
        if end > c.stack_limit:
            entry = c.log.add(Problem.STACK, c.index, who(watch, lowest_bit(found)), NOBODY, NOBODY, start)
            entry.detail = max(entry.detail, end)
    return found


@compiled
def _read_lds(c: Checker, watch: Watch, note: Note, part: int) -> None:
    access, base = watch.wave.access, watch.team.lds
    first, size, address = part * MAX_LANES, access.size, access.offsets.address + 4 * part * MAX_LANES
    lanes = access.lds_lanes & ~_relation(address, False, access.lds_lanes, 0)
    following, is_defined = 0 if note.unused else _relation(address, False, lanes, size), True
    while lanes:
        lane = lowest_bit(lanes)
        count, start = _run_length(following, lane), base + access.offsets[first + lane]
        lanes &= -2 << lane + count - 1
        races.read(c, watch, note, start, count * size - note.unused, lane, size)
        is_defined = is_defined and undefined.is_defined(c, start, count * size)
        watch.last_read, watch.last_position = c.index + 1, start
    lanes = 0 if is_defined else access.lds_lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        undefined.load(
            c, watch, note, base + access.offsets[first + lane], 4, lane, note.dst + part * size // 4
        )


@compiled
def _write_lds(c: Checker, watch: Watch, note: Note, part: int) -> None:
    access, lanes = watch.wave.access, watch.wave.access.lds_lanes
    data = note.data1 if part else note.data
    if _stores_plain_dwords(watch, note):
        following = _relation(access.offsets.address + 4 * part * MAX_LANES, False, lanes, 4)
        for lane in range(0, watch.wave.lane_count, races.ROW):
            start = watch.team.lds + access.offsets[part * MAX_LANES + lane]
            if _is_row(following, lane) and races.write_row(
                c, watch, start, lane, values_of(watch.wave, data).address
            ):
                undefined.define_memory(c, start, races.ROW)
                lanes &= ~(_WHOLE_ROW << lane)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        start = watch.team.lds + access.offsets[part * MAX_LANES + lane]
        if note.action == Action.ATOMIC:
            races.update(c, watch, note, start, access.size, lane)
            undefined.update(c, watch, note, start, lane)
            watch.last_read, watch.last_position = c.index + 1, start
        else:
            _store(c, watch, note, start, access.size, lane, data)
            undefined.store(c, watch, note, start, 4, lane, data)


@compiled
def _store(c: Checker, watch: Watch, note: Note, start: int, size: int, lane: int, data: int) -> None:
    for dword in range((size + 3) // 4):
        length, value = min(size - 4 * dword, 4), 0
        if note.traits & Trait.CONVERTS:  # The handler leaves what it wrote in its working space.
            value = watch.wave.access.data[dword * MAX_LANES + lane]
        elif dword < note.data_count:
            value = values_of(watch.wave, data + dword)[lane if data >= FIRST_VGPR else 0]
            value = value >> 16 if note.traits & Trait.HIGH_HALF else value
        races.write(c, watch, note, start + 4 * dword, length, lane, value & (1 << 8 * length) - 1)


@compiled
def _in_device(c: Checker, watch: Watch, note: Note, op: Op, all_lanes: int) -> None:
    wave = watch.wave
    access, lanes, following, is_suspect = wave.access, all_lanes, 0, False
    if note.action == Action.LOAD and not access.clipped and lanes != 1:
        lanes &= ~_relation(access.addresses.address, True, lanes, 0)
        following = 0 if note.unused else _relation(access.addresses.address, True, lanes, access.size)
    elif _stores_plain_dwords(watch, note) and not access.clipped:
        lanes &= ~_write_device_rows(c, watch, note, op, lanes)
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
        buffer = _buffer_of(c, watch, region)
        if not buffer.position:
            c.changes += note.action != Action.LOAD
            continue
        start, length = buffer.position + offset, min(wanted, region.size - offset)
        if note.action != Action.STORE:
            watch.last_read, watch.last_position = c.index + 1, start
        if note.action == Action.LOAD:
            caches.fill(c, watch, note, start, length)
            used = min(length, count * access.size - note.unused)
            if used > 0:
                races.read(c, watch, note, start, used, lane, access.size)
            is_suspect = is_suspect or length < wanted or buffer.blank
            continue
        if watch.tainted and note.traits & Trait.IMAGE and note.action == Action.STORE:
            undefined.check_texel(c, watch, note, lane)
        elif watch.tainted:
            undefined.check_output(c, watch, note, buffer, offset, length, lane)
        if note.action == Action.STORE:
            _store(c, watch, note, start, length, lane, note.data)
        else:
            if buffer.blank:
                undefined.check_blank_atomic(c, watch, note, start, lane)
            races.update(c, watch, note, start, length, lane)
    if is_suspect:
        _load_suspects(c, watch, note, op, all_lanes)


@compiled
def _write_device_rows(c: Checker, watch: Watch, note: Note, op: Op, lanes: int) -> int:
    """Returns the lanes that it has dealt with."""
    wave, done = watch.wave, 0
    following = _relation(wave.access.addresses.address, True, lanes, 4)
    for lane in range(0, wave.lane_count, races.ROW):
        if _is_row(following, lane):
            region = region_of(wave, op, wave.access.addresses[lane])
            base, offset = _buffer_of(c, watch, region).position, wave.access.addresses[lane] - region.start
            if base and races.write_row(c, watch, base + offset, lane, values_of(wave, note.data).address):
                done |= _WHOLE_ROW << lane
    return done


@compiled
def _load_suspects(c: Checker, watch: Watch, note: Note, op: Op, lanes: int) -> None:
    wave = watch.wave
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        region = region_of(wave, op, wave.access.addresses[lane])
        if below(wave.access.addresses[lane] - region.start, region.size) and region is not wave.scratch:
            buffer = _buffer_of(c, watch, region)
            if buffer.position:
                undefined.load_device(c, watch, note, region, buffer, lane)


@compiled
def _buffer_of(c: Checker, watch: Watch, region: Region) -> Buffer:
    return c.buffers[(region.address - watch.wave.memory.regions.address) // _REGION_BYTES]
