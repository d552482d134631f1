"""Hands what an instruction touched in device memory to the checks."""

from wavetank.code.listing import Action
from wavetank.native import compiled
from wavetank.native.primitives import below, copy, lowest_bit
from wavetank.native.structs import size_of
from wavetank.sanitizer.shadow import (
    atomics,
    caches,
    contests,
    lines,
    loads,
    narrow_atomics,
    races,
    stores,
    undefined,
    undefined_memory,
    undefined_texels,
    unwritten,
)
from wavetank.sanitizer.shadow.cells import cell_at
from wavetank.sanitizer.shadow.patterns import WHOLE_ROW, is_row, relation, run_length, stores_plain_dwords
from wavetank.sanitizer.shadow.state import (
    Buffer,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    values_of,
)
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.state import Op, Region

_REGION_BYTES = size_of(Region)


@compiled
def buffer_of(c: Checker, wave_shadow: WaveShadow, region: Region) -> Buffer:
    return c.buffers[(region.address - wave_shadow.wave.memory.regions.address) // _REGION_BYTES]


@compiled
def check(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, all_lanes: int) -> None:
    wave = wave_shadow.wave
    access, following, is_suspect = wave.access, 0, info.suspect != 0
    if access.swizzled & all_lanes and info.action != Action.ATOMIC:
        _check_swizzled(c, wave_shadow, info, op, access.swizzled & all_lanes)
        all_lanes &= ~access.swizzled
    lanes = all_lanes
    if info.action == Action.LOAD and not access.clipped and lanes != 1:
        lanes &= ~relation(access.addresses.address, True, lanes, 0)
        following = 0 if info.unused else relation(access.addresses.address, True, lanes, access.size)
    elif stores_plain_dwords(wave_shadow, info) and not access.clipped:
        lanes &= ~_write_rows(c, wave_shadow, info, op, lanes)
    while lanes:
        lane = lowest_bit(lanes)
        count = run_length(following, lane)
        region = region_of(wave, op, access.addresses[lane])
        offset = access.addresses[lane] - region.start
        if offset + count * access.size > region.size:  # The run may go on in another view of the array.
            count = max((region.size - offset) // access.size, 1)
        lanes &= -2 << lane + count - 1
        wanted = access.room[lane] if access.clipped >> lane & 1 else count * access.size
        if not wanted or not below(offset, region.size) or region is wave.scratch:
            continue
        buffer, length = buffer_of(c, wave_shadow, region), min(wanted, region.size - offset)
        if not buffer.position:
            _pass_over(c, wave_shadow, info, buffer, offset, length, lane)
            continue
        start = buffer.position + offset
        if info.action != Action.STORE:
            _note_read(c, wave_shadow, info, region, buffer, start, length, lane)
        if info.action == Action.LOAD:
            caches.fill(c, wave_shadow, info, start, length)
            used = min(length, count * access.size - info.unused)
            if used > 0:
                loads.read(c, wave_shadow, info, start, used, lane, access.size)
            is_suspect = is_suspect or length < wanted or not unwritten.is_marked(buffer, offset, length)
            continue
        if info.action == Action.ATOMIC:
            _update(c, wave_shadow, info, region, buffer, offset, length, lane)
            continue
        if wave_shadow.tainted and info.traits & Trait.IMAGE:
            undefined.check_texel(c, wave_shadow, info, lane)
        elif wave_shadow.tainted:
            undefined.check_output(c, wave_shadow, info, buffer, offset, length, lane, 0)
        stores.store(c, wave_shadow, info, start, length, lane, info.data, 0)
        unwritten.mark(buffer, offset, length)
    if is_suspect:
        _load_suspects(c, wave_shadow, info, op, all_lanes)


@compiled
def _pass_over(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    buffer: Buffer,
    offset: int,
    length: int,
    lane: int,
) -> None:
    """A buffer with no shadow. Printing a racing value uses it, but printf also sends stale registers."""
    buffer.is_missed = True
    if info.action != Action.LOAD:
        c.changes += 1
        unwritten.mark(buffer, offset, length)
        if c.is_replay and wave_shadow.tainted:
            undefined.check_output(c, wave_shadow, info, buffer, offset, length, lane, 0)


@compiled
def _note_read(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    region: Region,
    buffer: Buffer,
    start: int,
    length: int,
    lane: int,
) -> None:
    size = wave_shadow.wave.access.size
    wave_shadow.last_read, wave_shadow.last_position = c.index + 1, start
    if info.action == Action.ATOMIC:
        wave_shadow.polled_at = c.changes
    lines.save(c, region, buffer, start, length)
    if info.traits & Trait.SYNC and info.dst_count and (region.is_shared or c.has_company):
        for step in range(length // size):
            atomics.compare_flag(c, wave_shadow, info, start + step * size, lane + step)


@compiled
def _update(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    region: Region,
    buffer: Buffer,
    offset: int,
    length: int,
    lane: int,
) -> None:
    """An atomic has changed its line by the time that it is saved, but its handler keeps what it found."""
    shadow, access, start = c.shadow, wave_shadow.wave.access, buffer.position + offset
    cell = cell_at(shadow, start)
    if not (shadow.writes[cell] or shadow.reads[cell] or info.traits & Trait.SCALAR):
        copy(shadow.originals.address + start, access.data.address + access.size * lane, access.size)
    is_whole = length == access.size and unwritten.is_marked(buffer, offset, length)
    spared = 0 if is_whole else narrow_atomics.spared_bits(wave_shadow, info, region, buffer, offset, lane)
    if wave_shadow.tainted:
        undefined.check_output(c, wave_shadow, info, buffer, offset, length, lane, spared)
    if not (is_whole or spared):
        undefined_memory.update_device(c, wave_shadow, info, buffer, offset, lane)
        unwritten.mark(buffer, offset, length)
    elif spared and info.dst_count:
        origin = undefined.origin_at(c, undefined.IN_DEVICE, start + lowest_bit(spared) // 8)
        undefined.receive(wave_shadow, info, info.dst, lane, spared, origin)
    atomics.update(c, wave_shadow, info, start, access.size, lane, region.is_shared)


@compiled
def _write_rows(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, lanes: int) -> int:
    """Returns the lanes that it has dealt with."""
    wave, done = wave_shadow.wave, 0
    following = relation(wave.access.addresses.address, True, lanes, 4)
    for lane in range(0, wave.lane_count, races.ROW):
        if is_row(following, lane):
            region = region_of(wave, op, wave.access.addresses[lane])
            buffer, offset = buffer_of(c, wave_shadow, region), wave.access.addresses[lane] - region.start
            data = values_of(wave, info.data).address
            is_inside = buffer.position != 0 and offset + 4 * races.ROW <= region.size
            if is_inside and stores.write_row(c, wave_shadow, buffer.position + offset, lane, data):
                unwritten.mark(buffer, offset, 4 * races.ROW)
                done |= WHOLE_ROW << lane
    return done


@compiled
def _load_suspects(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, lanes: int) -> None:
    wave, access = wave_shadow.wave, wave_shadow.wave.access
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        region = region_of(wave, op, access.addresses[lane])
        offset = access.addresses[lane] - region.start
        if below(offset, region.size) and region is not wave.scratch:
            buffer = buffer_of(c, wave_shadow, region)
            size = access.size_of(lane)
            if buffer.position:
                if info.traits & (Trait.IMAGE | Trait.CONVERTS) and not info.traits & Trait.HIGH_HALF:
                    undefined_texels.load(c, wave_shadow, info, region, buffer, offset, lane)
                else:
                    undefined_memory.load_device(
                        c, wave_shadow, info, region, buffer, offset, size, lane, info.dst
                    )
                if info.suspect:
                    contests.taint(c, wave_shadow, info, buffer.position + offset, lane, info.dst)


@compiled
def follow_to_lds(c: Checker, wave_shadow: WaveShadow, op: Op) -> None:
    """Call it once a load straight to LDS has defined what it filled."""
    wave, access = wave_shadow.wave, wave_shadow.wave.access
    lanes = access.lanes & access.lds_lanes & ~access.swizzled
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        region = region_of(wave, op, access.addresses[lane])
        offset = access.addresses[lane] - region.start
        if below(offset, region.size) and region is not wave.scratch:
            buffer = buffer_of(c, wave_shadow, region)
            size = access.size_of(lane)
            if buffer.position and not unwritten.is_marked(buffer, offset, min(size, region.size - offset)):
                position = wave_shadow.group_shadow.lds + access.offsets[lane]
                undefined_memory.copy_to_lds(c, region, buffer, offset, size, position)


@compiled
def _check_swizzled(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op, lanes: int) -> None:
    """Each dword of a lane may lie in a piece of its own."""
    wave, access = wave_shadow.wave, wave_shadow.wave.access
    c.used_loads |= (3 << 2 * (info.suspect - 1)) if info.suspect else 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        address, size = access.addresses[lane], access.size_of(lane)
        for byte in range(0, size, 4):
            gaps = (address % access.element + byte) // access.element * (access.stride - access.element)
            region = region_of(wave, op, address + byte + gaps)
            offset, length = address + byte + gaps - region.start, min(size - byte, 4)
            if offset >= 0 and offset + length <= region.size and region is not wave.scratch:
                _check_piece(c, wave_shadow, info, region, offset, length, lane, byte // 4)


@compiled
def _check_piece(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    region: Region,
    offset: int,
    length: int,
    lane: int,
    dword: int,
) -> None:
    buffer = buffer_of(c, wave_shadow, region)
    start = buffer.position + offset
    if not buffer.position:
        _pass_over(c, wave_shadow, info, buffer, offset, length, lane)
    elif info.action == Action.LOAD:
        lines.save(c, region, buffer, start, length)
        loads.read(c, wave_shadow, info, start, length, lane, length)
        undefined_memory.load_device(
            c, wave_shadow, info, region, buffer, offset, length, lane, info.dst + dword
        )
    else:
        if wave_shadow.tainted and not dword:
            undefined.check_output(
                c, wave_shadow, info, buffer, offset, wave_shadow.wave.access.size, lane, 0
            )
        stores.store(c, wave_shadow, info, start, length, lane, info.data, dword)
        unwritten.mark(buffer, offset, length)
