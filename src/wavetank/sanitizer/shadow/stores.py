"""Compares a store to LDS or device memory with the earlier accesses, and lets it release."""

from wavetank.code.listing import Action
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled
from wavetank.sanitizer.shadow import lines, ordering, rows
from wavetank.sanitizer.shadow.cells import cell_at, split_ends, width_of_cell
from wavetank.sanitizer.shadow.lines import SPECIAL, SPLIT
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.ordering import AGREED, ORDERED, SITE_BITS
from wavetank.sanitizer.shadow.races import (
    ROW,
    are_alike,
    is_beside,
    is_flag,
    is_foreign,
    is_ordered,
    may_be_atomic,
    may_be_lock,
    report,
)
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
)
from wavetank.semantics.state import MAX_LANES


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
            flags = _check_write(c, wave_shadow, info, position, cell, lane, is_same or _is_replica(c, cell))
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
def _is_replica(c: Checker, cell: int) -> bool:
    """A reduction leaves its result in many lanes, each rounded in its own order, and any of them will do."""
    shadow = c.shadow
    if not (c.has_replicas and c.in_lds):
        return False
    return shadow.writes[cell] >= c.floor and shadow.write_sites[cell] >> SITE_BITS == c.index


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
    if (
        info.traits & Trait.OVERTAKEN
        and _is_own_read(c, wave_shadow, cell)
        and shadow.read_sites[cell] & 63 != lane
    ):
        report(
            c, wave_shadow, Problem.OVERTAKING, position, lane, shadow.reads[cell], shadow.read_sites[cell]
        )
    flags = site & AGREED if is_same and written >= wave_shadow.meeting.time << WAVE_BITS else 0
    if may_be_atomic(c, wave_shadow, info, written) and may_be_atomic(
        c, wave_shadow, c.infos[site >> SITE_BITS], written
    ):
        pass
    elif not is_foreign(c, wave_shadow, written):
        if written >= c.floor and site & 63 != lane:
            _check_lanes(c, wave_shadow, position, cell, lane, is_same)
    else:
        if not is_same:
            is_ordered(c, wave_shadow, position, lane, written, site)
        elif ordering.order(c, wave_shadow, written, site) != ORDERED:
            flags = AGREED
    for slot in range(2):
        stamp = shadow.others[cell] if slot else shadow.reads[cell]
        earlier = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
        if is_foreign(c, wave_shadow, stamp) and not is_beside(info, earlier):
            other = c.infos[earlier >> SITE_BITS]
            if other.action == Action.ATOMIC:
                is_lock = may_be_lock(other, info, shadow.others[cell] < c.floor)
                is_harmless = is_lock or may_be_atomic(c, wave_shadow, info, stamp)
            elif is_flag(c, other):
                is_harmless = info.traits & Trait.SYNC != 0 or may_be_atomic(c, wave_shadow, other, stamp)
            else:
                is_harmless = flags != 0 and (stamp > written or site & AGREED != 0)
            is_race = not is_harmless and not is_ordered(c, wave_shadow, position, lane, stamp, earlier)
            if is_race and are_alike(c, wave_shadow, cell):
                break
    return flags


@compiled
def _is_own_read(c: Checker, wave_shadow: WaveShadow, cell: int) -> bool:
    """Whether the cell's newest read is the wave's, with no barrier since."""
    stamp = c.shadow.reads[cell]
    is_recent = stamp >= max(c.floor, wave_shadow.meeting.time + 1 << WAVE_BITS)
    return is_recent and stamp & WAVE_MASK == wave_shadow.number


@compiled
def _check_lanes(
    c: Checker, wave_shadow: WaveShadow, position: int, cell: int, lane: int, is_same: bool
) -> None:
    """Another lane of the wave wrote here last. Its update is lost if this one's was read before it."""
    shadow = c.shadow
    written, read, site = shadow.writes[cell], shadow.reads[cell], shadow.read_sites[cell]
    if written == c.stamp and not is_same:
        report(c, wave_shadow, Problem.RACE_OF_LANES, position, lane, written, shadow.write_sites[cell])
    elif _is_own_read(c, wave_shadow, cell) and read < written and (written == c.stamp or site & 63 == lane):
        site = site & ~63 | shadow.write_sites[cell] & 63
        report(c, wave_shadow, Problem.LOST_UPDATE, position, lane, read, site)
