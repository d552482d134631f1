"""Compares each access to LDS or device memory with the earlier ones to the same bytes."""

from wavetank.code.listing import Action
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U8, Array, compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import caches, contests, lines, ordering, rows
from wavetank.sanitizer.shadow.caches import FRESH
from wavetank.sanitizer.shadow.cells import cell_at, split_ends, width_of_cell
from wavetank.sanitizer.shadow.lines import FLAGGED, SPECIAL, SPLIT, WRITTEN
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.ordering import AGREED, IN_FLIGHT, OBSERVED, ORDERED, SITE_BITS
from wavetank.sanitizer.shadow.state import (
    LINE_BITS,
    WAVE_BITS,
    WAVE_MASK,
    Channel,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    values_of,
    who,
)
from wavetank.semantics.state import MAX_LANES

ROW = 16  # Dwords.


@compiled
def _report(
    c: Checker, wave_shadow: WaveShadow, problem: int, position: int, lane: int, stamp: int, site: int
) -> None:
    other = (stamp & WAVE_MASK) << 6 | site & 63
    entry = c.log.add(problem, c.index, who(wave_shadow, lane), site >> SITE_BITS, other, position)
    entry.detail = ordering.channel_of(c, site)


@compiled
def _is_ordered(c: Checker, wave_shadow: WaveShadow, position: int, lane: int, stamp: int, site: int) -> bool:
    """Reports a race if the earlier access does not happen before this one."""
    verdict = ordering.order(c, wave_shadow, stamp, site)
    if verdict == IN_FLIGHT:
        _report(c, wave_shadow, Problem.RACE_IN_FLIGHT, position, lane, stamp, site)
    elif verdict != ORDERED:
        is_far = not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)
        _report(c, wave_shadow, Problem.RACE + is_far, position, lane, stamp, site)
        if c.infos[c.index].action == Action.LOAD:
            contests.record(c, wave_shadow, position, stamp & WAVE_MASK, is_far)
        elif c.infos[site >> SITE_BITS].action == Action.LOAD:
            contests.record(c, wave_shadow, position, wave_shadow.number, is_far)
    return verdict == ORDERED


@compiled
def _is_foreign(c: Checker, wave_shadow: WaveShadow, stamp: int) -> bool:
    return stamp >= c.floor and stamp & WAVE_MASK != wave_shadow.number


@compiled
def _is_flag(c: Checker, info: InstructionInfo) -> bool:
    is_scoped = info.traits & (Trait.SCOPED | Trait.DATA) == Trait.SCOPED
    return info.traits & Trait.SYNC != 0 or (is_scoped and not c.in_lds)


@compiled
def _may_be_atomic(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, stamp: int) -> bool:
    """One of two accesses: the wave's own, and the one with that stamp."""
    if info.traits & Trait.SYNC:
        return True
    return _is_flag(c, info) and not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)


@compiled
def _remember(c: Checker, wave_shadow: WaveShadow, cell: int, lane: int) -> None:
    """Keep the newest read or atomic, and one by another wave: of another group, if there is one."""
    shadow = c.shadow
    last, other = shadow.reads[cell], shadow.others[cell]
    if _is_foreign(c, wave_shadow, last) and (
        other < c.floor
        or ordering.in_one_group(c, other & WAVE_MASK, wave_shadow.number)
        or not ordering.in_one_group(c, last & WAVE_MASK, wave_shadow.number)
    ):
        shadow.others[cell], shadow.other_sites[cell] = last, shadow.read_sites[cell]
    shadow.reads[cell], shadow.read_sites[cell] = c.stamp, c.index << SITE_BITS | lane


@compiled
def read(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    start: int,
    length: int,
    first_lane: int,
    size: int,
) -> None:
    """Lanes from `first_lane` on have each read `size` bytes, one after the other."""
    shadow, end, flags = c.shadow, start + length, 0
    for line in range(start >> LINE_BITS, (end - 1 >> LINE_BITS) + 1):
        flags |= shadow.lines[line]
    position = start
    if not (flags & (SPLIT | SPECIAL | WRITTEN) or (start | end) & 3 or _is_flag(c, info)):
        step = (1 << rows.FRACTION) // 3 + 1 if size == 12 else 4 << rows.FRACTION >> lowest_bit(size)
        sites = (c.index << SITE_BITS | first_lane) << rows.FRACTION
        for count in (ROW, 4, 1):
            while end - position >= 4 * count and rows.read(
                c, wave_shadow, position >> 2, count, sites, step
            ):
                position += 4 * count
                sites += step * count
    if position < end:
        _read_slowly(c, wave_shadow, info, position, end, first_lane * size - start, size)


@compiled
def _read_slowly(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, position: int, end: int, bias: int, size: int
) -> None:
    shadow = c.shadow
    split_ends(shadow, position, end)
    while position < end:
        cell, lane = cell_at(shadow, position), (position + bias) // size
        if _is_flag(c, info):
            _read_flag(c, wave_shadow, info, position, cell, lane)
        else:
            _read_cell(c, wave_shadow, info, position, cell, lane)
        position += width_of_cell(shadow, cell)


@compiled
def _read_cell(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, position: int, cell: int, lane: int
) -> None:
    shadow = c.shadow
    stamp, site = shadow.writes[cell], shadow.write_sites[cell]
    if _is_foreign(c, wave_shadow, stamp):
        if not _wrote_it_too(wave_shadow, site):
            _read_from(c, wave_shadow, info, position, lane, stamp, site)
    elif stamp >= c.floor and _is_filling(c, wave_shadow, stamp, site):
        _report(c, wave_shadow, Problem.EARLY_LDS, position, lane, stamp, site)
    if shadow.lines[position >> LINE_BITS] & SPECIAL:
        for slot in range(2):
            stamp = shadow.others[cell] if slot else shadow.reads[cell]
            site = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
            other = c.infos[site >> SITE_BITS]
            if (
                _is_foreign(c, wave_shadow, stamp)
                and other.action == Action.ATOMIC
                and not _seeds(info, other)
            ):
                _read_from(c, wave_shadow, info, position, lane, stamp, site)
    _remember(c, wave_shadow, cell, lane)


@compiled
def _is_filling(c: Checker, wave_shadow: WaveShadow, stamp: int, site: int) -> bool:
    """Whether the wave's own write is a load straight to LDS that it has not waited for."""
    is_direct = ordering.channel_of(c, site) == Channel.TO_LDS
    return is_direct and stamp >> WAVE_BITS > wave_shadow.queues[Channel.VM].done


@compiled
def _seeds(load: InstructionInfo, atomic: InstructionInfo) -> bool:
    """A compare-and-swap loop starts from a plain load, whose value may be old without harm."""
    return load.traits & Trait.SEED != 0 and atomic.traits & Trait.COMPARES != 0


@compiled
def _read_from(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    position: int,
    lane: int,
    stamp: int,
    site: int,
) -> None:
    is_ordered = _is_ordered(c, wave_shadow, position, lane, stamp, site)
    if not c.in_lds and (is_ordered or ordering.order(c, wave_shadow, stamp, site) == IN_FLIGHT):
        problem = caches.staleness(c, wave_shadow, info, position >> LINE_BITS, stamp, site)
        if problem != FRESH:
            _report(c, wave_shadow, problem, position, lane, stamp, site)


@compiled
def _read_flag(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, position: int, cell: int, lane: int
) -> None:
    """An atomic load races with nothing, and acquires."""
    shadow = c.shadow
    stamp, site = shadow.writes[cell], shadow.write_sites[cell]
    if not c.in_lds:
        shadow.flag_reads[cell] = c.index + 1
        shadow.lines[position >> LINE_BITS] |= FLAGGED
    if info.traits & Trait.POLL:
        if max(stamp, shadow.reads[cell]) == shadow.reads[cell]:
            stamp, site = shadow.reads[cell], shadow.read_sites[cell]
        is_far = stamp >= c.floor and not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)
        is_write = c.infos[site >> SITE_BITS].action != Action.LOAD
        if is_far and is_write and not info.traits & Trait.UNCACHED:
            _report(c, wave_shadow, Problem.STALE_POLL, position, lane, stamp, site)
    elif not info.traits & Trait.SYNC:
        _remember(c, wave_shadow, cell, lane)
        if _is_foreign(c, wave_shadow, stamp) and not _is_sound(c, wave_shadow, position, lane, stamp, site):
            return
    _acquire(c, wave_shadow, cell)


@compiled
def _is_sound(c: Checker, wave_shadow: WaveShadow, position: int, lane: int, stamp: int, site: int) -> bool:
    """A volatile load looks like an atomic one. Between groups it may be a flag; within one it is data."""
    writer = c.infos[site >> SITE_BITS]
    if writer.traits & Trait.SYNC or _wrote_it_too(wave_shadow, site):
        return True
    if ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number):
        return _is_ordered(c, wave_shadow, position, lane, stamp, site)
    if writer.traits & Trait.SCOPED or ordering.order(c, wave_shadow, stamp, site) != IN_FLIGHT:
        return True
    return _is_ordered(c, wave_shadow, position, lane, stamp, site)


@compiled
def _wrote_it_too(wave_shadow: WaveShadow, site: int) -> bool:
    return site & AGREED != 0 and wave_shadow.stores >> (site >> SITE_BITS & 63) & 1 != 0


@compiled
def _acquire(c: Checker, wave_shadow: WaveShadow, cell: int) -> None:
    shadow = c.shadow
    if shadow.writes[cell] >= c.floor:
        shadow.write_sites[cell] |= OBSERVED
    if not _is_left_over(c, cell):
        ordering.acquire(c, wave_shadow, shadow.heads[cell])


@compiled
def _is_left_over(c: Checker, cell: int) -> bool:
    """Whether its head is that of an earlier group."""
    return c.in_lds and max(c.shadow.writes[cell], c.shadow.reads[cell]) < c.floor


@compiled
def compare_flag(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, lane: int) -> None:
    """A value that the launch did not leave there has come from the host or another kernel."""
    shadow, wave = c.shadow, wave_shadow.wave
    split_ends(shadow, start, start + wave.access.size)
    cell = cell_at(shadow, start)
    value = values_of(wave, info.dst)[lane] & (1 << 8 * width_of_cell(shadow, cell)) - 1
    if value != shadow.values[cell] and shadow.reads[cell] != c.stamp:
        shadow.values[cell], shadow.heads[cell] = value, ordering.from_outside(c)


@compiled
def _has_failed(wave_shadow: WaveShadow, info: InstructionInfo, lane: int) -> bool:
    """Whether it is a compare-and-swap of device memory that is known to have stored nothing."""
    if not info.traits & Trait.COMPARES or not info.dst_count or info.traits & Trait.SCALAR:
        return False
    wave, compared = wave_shadow.wave, info.data + info.data_count // 2
    return info.dst != compared and values_of(wave, info.dst)[lane] != values_of(wave, compared)[lane]


@compiled
def write_row(c: Checker, wave_shadow: WaveShadow, start: int, lane: int, data: int) -> bool:
    """ROW lanes have stored a dword each from this host address. False if they must be taken one by one."""
    first, last = start >> LINE_BITS, start + 4 * ROW - 1 >> LINE_BITS
    flags = c.shadow.lines[first] | c.shadow.lines[last]
    if flags & (SPLIT | SPECIAL) or start & 3 or c.stores_release >> c.in_lds & 1:
        return False
    if not rows.write(c, wave_shadow, start >> 2, ROW, lane, data, c.in_lds or flags != 0):
        return False
    if not c.in_lds:
        lines.write(c, first)
        lines.write(c, last)
    return True


@compiled
def store(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    start: int,
    size: int,
    lane: int,
    data: int,
    first: int,
) -> None:
    """One lane has stored the registers from `data` on, beginning with the dword `first`."""
    for number in range((size + 3) // 4):
        dword, length, value = first + number, min(size - 4 * number, 4), 0
        if info.traits & Trait.CONVERTS:  # The handler leaves what it wrote in its working space.
            value = wave_shadow.wave.access.data[dword * MAX_LANES + lane]
        elif dword < info.data_count:
            value = values_of(wave_shadow.wave, data + dword)[lane if data >= FIRST_VGPR else 0]
            value = value >> 16 if info.traits & Trait.HIGH_HALF else value
        _write(c, wave_shadow, info, start + 4 * number, length, lane, value & (1 << 8 * length) - 1)


@compiled
def _write(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, length: int, lane: int, value: int
) -> None:
    """One lane has stored up to four bytes."""
    shadow, position, end = c.shadow, start, start + length
    if (start | end) & 3:
        split_ends(shadow, start, end)
    while position < end:
        cell, line = cell_at(shadow, position), position >> LINE_BITS
        part = value >> 8 * (position - start) & 0xFF if cell >= shadow.byte_cells else value
        stamp, flags = shadow.writes[cell], 0
        is_same = stamp >= c.floor and shadow.values[cell] == part and info.data_count != 0
        c.changes += not is_same
        newest = max(stamp, shadow.reads[cell])
        if newest >= c.settled:
            flags = _check_write(c, wave_shadow, info, position, cell, lane, is_same)
        shadow.writes[cell], shadow.values[cell] = c.stamp, part
        shadow.write_sites[cell] = c.index << SITE_BITS | flags | lane
        if c.stores_release >> c.in_lds & 1:
            if not c.store_node:
                c.store_node = ordering.release(c, wave_shadow, 0)
            shadow.heads[cell] = c.store_node
        elif shadow.lines[line] & SPECIAL:
            shadow.heads[cell] = 0
        if not c.in_lds:
            lines.write(c, line)
        elif info.lds_channel == Channel.TO_LDS:
            shadow.lines[line] |= SPECIAL
        position += width_of_cell(shadow, cell)


@compiled
def _check_write(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    position: int,
    cell: int,
    lane: int,
    is_same: bool,
) -> int:
    """Returns AGREED if waves are storing one value side by side, which is harmless."""
    shadow = c.shadow
    written, site = shadow.writes[cell], shadow.write_sites[cell]
    flags = site & AGREED if is_same and written >= wave_shadow.group_shadow.met << WAVE_BITS else 0
    if _may_be_atomic(c, wave_shadow, info, written) and _may_be_atomic(
        c, wave_shadow, c.infos[site >> SITE_BITS], written
    ):
        pass
    elif not _is_foreign(c, wave_shadow, written):
        if written >= c.floor and site & 63 != lane:
            _check_lanes(c, wave_shadow, position, cell, lane, is_same)
    else:
        if not is_same:
            _is_ordered(c, wave_shadow, position, lane, written, site)
        elif ordering.order(c, wave_shadow, written, site) != ORDERED:
            flags = AGREED
    for slot in range(2):
        stamp = shadow.others[cell] if slot else shadow.reads[cell]
        if _is_foreign(c, wave_shadow, stamp):
            earlier = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
            other = c.infos[earlier >> SITE_BITS]
            if other.action == Action.ATOMIC:
                is_harmless = other.traits & Trait.SYNC != 0 or _may_be_atomic(c, wave_shadow, info, stamp)
            elif _is_flag(c, other):
                is_harmless = info.traits & Trait.SYNC != 0 or _may_be_atomic(c, wave_shadow, other, stamp)
            else:
                is_harmless = flags != 0 and (stamp > written or site & AGREED != 0)
            is_race = not is_harmless and not _is_ordered(c, wave_shadow, position, lane, stamp, earlier)
            if is_race and _are_alike(c, wave_shadow, cell):
                break
    return flags


@compiled
def _are_alike(c: Checker, wave_shadow: WaveShadow, cell: int) -> bool:
    """Whether a race with the cell's other read would only repeat one with its newest."""
    shadow, own = c.shadow, wave_shadow.number
    if shadow.read_sites[cell] >> SITE_BITS != shadow.other_sites[cell] >> SITE_BITS:
        return False
    is_near = ordering.in_one_group(c, shadow.reads[cell] & WAVE_MASK, own)
    return is_near == ordering.in_one_group(c, shadow.others[cell] & WAVE_MASK, own)


@compiled
def _check_lanes(
    c: Checker, wave_shadow: WaveShadow, position: int, cell: int, lane: int, is_same: bool
) -> None:
    """Another lane of the wave wrote here last. Its update is lost if this one's was read before it."""
    shadow = c.shadow
    written, read, site = shadow.writes[cell], shadow.reads[cell], shadow.read_sites[cell]
    if written == c.stamp and not is_same:
        _report(c, wave_shadow, Problem.RACE_OF_LANES, position, lane, written, shadow.write_sites[cell])
    elif (
        max(c.floor, wave_shadow.group_shadow.met + 1 << WAVE_BITS) <= read < written
        and read & WAVE_MASK == wave_shadow.number
        and (written == c.stamp or site & 63 == lane)
    ):
        site = site & ~63 | shadow.write_sites[cell] & 63
        _report(c, wave_shadow, Problem.LOST_UPDATE, position, lane, read, site)


@compiled
def update(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    start: int,
    length: int,
    lane: int,
    is_shared: bool,
) -> None:
    """One lane's atomic."""
    shadow, position = c.shadow, start
    memory = Array.at(U8, wave_shadow.wave.access.hosts[lane])
    first = cell_at(shadow, start)
    if _is_left_over(c, first) and shadow.heads[first]:
        shadow.heads[first] = 0
    # What the host has stored since then must not pass for the wave's own.
    is_kept = is_shared and _has_failed(wave_shadow, info, lane)
    while position < start + length:
        cell, value = cell_at(shadow, position), 0
        _check_atomic(c, wave_shadow, info, position, cell, lane)
        _remember(c, wave_shadow, cell, lane)
        for byte in range(width_of_cell(shadow, cell)):
            value |= memory[position - start + byte] << 8 * byte
        if not is_kept:
            c.changes += shadow.values[cell] != value
            shadow.values[cell] = value
        position += width_of_cell(shadow, cell)
    shadow.lines[start >> LINE_BITS] |= SPECIAL
    if not c.in_lds:
        lines.write(c, start >> LINE_BITS)
    if info.dst_count:
        _acquire(c, wave_shadow, first)
    if c.atomics_release >> c.in_lds & 1:
        ordering.release_atomic(c, wave_shadow, first)


@compiled
def _check_atomic(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, position: int, cell: int, lane: int
) -> None:
    """Unlocking is a plain store in machine code, so a lock's exchange does not race with one."""
    shadow = c.shadow
    stamp, site = shadow.writes[cell], shadow.write_sites[cell]
    is_harmless = info.traits & Trait.SYNC or _may_be_atomic(
        c, wave_shadow, c.infos[site >> SITE_BITS], stamp
    )
    if _is_foreign(c, wave_shadow, stamp) and not is_harmless:
        _is_ordered(c, wave_shadow, position, lane, stamp, site)
    for slot in range(2):
        stamp = shadow.others[cell] if slot else shadow.reads[cell]
        site = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
        other = c.infos[site >> SITE_BITS]
        is_read = (
            _is_foreign(c, wave_shadow, stamp) and other.action == Action.LOAD and not _seeds(other, info)
        )
        is_plain = is_read and not _is_flag(c, other)
        is_race = is_plain and not _is_ordered(c, wave_shadow, position, lane, stamp, site)
        if is_race and _are_alike(c, wave_shadow, cell):
            break
