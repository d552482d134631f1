"""Compares a load from LDS or device memory with the earlier writes, and lets one of a flag acquire."""

from wavetank.code.listing import Action
from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import caches, ordering, rows
from wavetank.sanitizer.shadow.caches import FRESH
from wavetank.sanitizer.shadow.cells import cell_at, split_ends, width_of_cell
from wavetank.sanitizer.shadow.lines import FLAGGED, SPECIAL, SPLIT, WRITTEN
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.ordering import AGREED, IN_FLIGHT, SITE_BITS
from wavetank.sanitizer.shadow.races import (
    ROW,
    acquire,
    is_beside,
    is_flag,
    is_foreign,
    is_ordered,
    may_be_atomic,
    remember,
    remember_spared,
    report,
    seeds,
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
)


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
    is_special = is_flag(c, info) or info.traits & Trait.SPARES != 0
    if not (flags & (SPLIT | SPECIAL | WRITTEN) or (start | end) & 3 or is_special):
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
        if is_flag(c, info):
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
    if is_foreign(c, wave_shadow, stamp):
        is_spared = info.traits & Trait.SPARES != 0 and c.infos[site >> SITE_BITS].traits & Trait.NARROW != 0
        if not (is_spared or _wrote_it_too(wave_shadow, site)):
            _read_from(c, wave_shadow, info, position, lane, stamp, site)
    elif stamp >= c.floor and _is_filling(c, wave_shadow, stamp, site):
        report(c, wave_shadow, Problem.EARLY_LDS, position, lane, stamp, site)
    if shadow.lines[position >> LINE_BITS] & SPECIAL:
        for slot in range(2):
            stamp = shadow.others[cell] if slot else shadow.reads[cell]
            site = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
            other = c.infos[site >> SITE_BITS]
            is_atomic = is_foreign(c, wave_shadow, stamp) and other.action == Action.ATOMIC
            if is_atomic and not (seeds(info, other) or is_beside(info, site)):
                _read_from(c, wave_shadow, info, position, lane, stamp, site)
    if info.traits & Trait.SPARES:
        remember_spared(c, wave_shadow, cell, lane)
    else:
        remember(c, wave_shadow, cell, lane)


@compiled
def _is_filling(c: Checker, wave_shadow: WaveShadow, stamp: int, site: int) -> bool:
    """Whether the wave's own write is a load straight to LDS that it has not waited for."""
    is_direct = ordering.channel_of(c, site) == Channel.TO_LDS
    return is_direct and stamp >> WAVE_BITS > wave_shadow.queues[Channel.LOAD].done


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
    is_after = is_ordered(c, wave_shadow, position, lane, stamp, site)
    if not c.in_lds and (is_after or ordering.order(c, wave_shadow, stamp, site) == IN_FLIGHT):
        problem = caches.staleness(c, wave_shadow, info, position >> LINE_BITS, stamp, site)
        if problem != FRESH:
            report(c, wave_shadow, problem, position, lane, stamp, site)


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
    is_guess = info.traits & Trait.UPDATES != 0 and is_foreign(c, wave_shadow, stamp)
    if is_guess and not may_be_atomic(c, wave_shadow, c.infos[site >> SITE_BITS], stamp):
        return  # To acquire a plain store would hide its race with the swap that follows.
    if info.traits & Trait.POLL:
        if max(stamp, shadow.reads[cell]) == shadow.reads[cell]:
            stamp, site = shadow.reads[cell], shadow.read_sites[cell]
        is_far = stamp >= c.floor and not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)
        is_write = c.infos[site >> SITE_BITS].action != Action.LOAD
        if is_far and is_write and not info.traits & Trait.UNCACHED:
            report(c, wave_shadow, Problem.STALE_POLL, position, lane, stamp, site)
    elif not info.traits & Trait.SYNC:
        remember(c, wave_shadow, cell, lane)
        if is_foreign(c, wave_shadow, stamp) and not _is_sound(c, wave_shadow, position, lane, stamp, site):
            return
    acquire(c, wave_shadow, cell)


@compiled
def _is_sound(c: Checker, wave_shadow: WaveShadow, position: int, lane: int, stamp: int, site: int) -> bool:
    """A volatile load looks like an atomic one. Between groups it may be a flag; within one it is data."""
    writer = c.infos[site >> SITE_BITS]
    if writer.traits & Trait.SYNC or _wrote_it_too(wave_shadow, site):
        return True
    if ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number):
        return is_ordered(c, wave_shadow, position, lane, stamp, site)
    if writer.traits & Trait.SCOPED or ordering.order(c, wave_shadow, stamp, site) != IN_FLIGHT:
        return True
    return is_ordered(c, wave_shadow, position, lane, stamp, site)


@compiled
def _wrote_it_too(wave_shadow: WaveShadow, site: int) -> bool:
    return site & AGREED != 0 and wave_shadow.stores >> (site >> SITE_BITS & 63) & 1 != 0
