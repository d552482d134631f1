"""What `loads`, `stores` and `atomics` share: each compares an access with the earlier ones to its bytes."""

from wavetank.code.listing import Action
from wavetank.native import compiled
from wavetank.sanitizer.shadow import contests, ordering
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.ordering import IN_FLIGHT, OBSERVED, ORDERED, SITE_BITS, SPARED
from wavetank.sanitizer.shadow.state import (
    WAVE_MASK,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    who,
)

ROW = 16  # Dwords.


@compiled
def report(
    c: Checker, wave_shadow: WaveShadow, problem: int, position: int, lane: int, stamp: int, site: int
) -> None:
    other = (stamp & WAVE_MASK) << 6 | site & 63
    entry = c.log.add(problem, c.index, who(wave_shadow, lane), site >> SITE_BITS, other, position)
    entry.detail = ordering.channel_of(c, site)


@compiled
def is_ordered(c: Checker, wave_shadow: WaveShadow, position: int, lane: int, stamp: int, site: int) -> bool:
    """Reports a race if the earlier access does not happen before this one."""
    verdict = ordering.order(c, wave_shadow, stamp, site)
    if verdict == IN_FLIGHT:
        report(c, wave_shadow, Problem.RACE_IN_FLIGHT, position, lane, stamp, site)
    elif verdict != ORDERED:
        is_far = not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)
        report(c, wave_shadow, Problem.RACE + is_far, position, lane, stamp, site)
        if c.infos[c.index].action == Action.LOAD:
            contests.record(c, wave_shadow, position, c.stamp, stamp & WAVE_MASK, is_far)
        elif c.infos[site >> SITE_BITS].action == Action.LOAD:
            contests.record(c, wave_shadow, position, stamp, wave_shadow.number, is_far)
    return verdict == ORDERED


@compiled
def is_foreign(c: Checker, wave_shadow: WaveShadow, stamp: int) -> bool:
    return stamp >= c.floor and stamp & WAVE_MASK != wave_shadow.number


@compiled
def is_flag(c: Checker, info: InstructionInfo) -> bool:
    is_scoped = info.traits & (Trait.SCOPED | Trait.DATA) == Trait.SCOPED
    return info.traits & Trait.SYNC != 0 or (is_scoped and not c.in_lds)


@compiled
def may_be_atomic(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, stamp: int) -> bool:
    """One of two accesses: the wave's own, and the one with that stamp."""
    if info.traits & Trait.SYNC:
        return True
    return is_flag(c, info) and not ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)


@compiled
def remember(c: Checker, wave_shadow: WaveShadow, cell: int, lane: int) -> None:
    """Keep the newest read or atomic, and one by another wave: of another group, if there is one."""
    shadow = c.shadow
    last, other = shadow.reads[cell], shadow.others[cell]
    if is_foreign(c, wave_shadow, last) and (
        other < c.floor
        or ordering.in_one_group(c, other & WAVE_MASK, wave_shadow.number)
        or not ordering.in_one_group(c, last & WAVE_MASK, wave_shadow.number)
    ):
        shadow.others[cell], shadow.other_sites[cell] = last, shadow.read_sites[cell]
    shadow.reads[cell], shadow.read_sites[cell] = c.stamp, c.index << SITE_BITS | lane


@compiled
def remember_spared(c: Checker, wave_shadow: WaveShadow, cell: int, lane: int) -> None:
    """Such an access must not push out one that meant the cell."""
    shadow = c.shadow
    if shadow.reads[cell] < c.settled or shadow.read_sites[cell] & SPARED:
        remember(c, wave_shadow, cell, lane)
        shadow.read_sites[cell] |= SPARED


@compiled
def is_beside(info: InstructionInfo, site: int) -> bool:
    """Whether the earlier read or atomic was for another part of the dword than this access."""
    return site & SPARED != 0 and info.traits & Trait.NARROW != 0


@compiled
def may_be_lock(atomic: InstructionInfo, store: InstructionInfo, is_alone: bool) -> bool:
    """Unlocking is a plain store in machine code, so a lock's exchange does not race with one.

    If the exchange `is_alone` among the cell's reads, the storing wave has not taken that lock.
    """
    is_data = store.traits & (Trait.DATA | Trait.VOLATILE) == Trait.DATA
    is_cleared = is_alone and is_data and not atomic.traits & Trait.AWAITS
    return atomic.traits & (Trait.SYNC | Trait.UPDATES) == Trait.SYNC and not is_cleared


@compiled
def seeds(load: InstructionInfo, atomic: InstructionInfo) -> bool:
    """A compare-and-swap loop starts from a plain load, whose value may be old without harm."""
    return load.traits & Trait.SEED != 0 and atomic.traits & Trait.COMPARES != 0


@compiled
def acquire(c: Checker, wave_shadow: WaveShadow, cell: int) -> None:
    shadow = c.shadow
    if shadow.writes[cell] >= c.floor:
        shadow.write_sites[cell] |= OBSERVED
    if not is_left_over(c, cell):
        ordering.acquire(c, wave_shadow, shadow.heads[cell])


@compiled
def is_left_over(c: Checker, cell: int) -> bool:
    """Whether its head is that of an earlier group."""
    return c.in_lds and max(c.shadow.writes[cell], c.shadow.reads[cell]) < c.floor


@compiled
def are_alike(c: Checker, wave_shadow: WaveShadow, cell: int) -> bool:
    """Whether a race with the cell's other read would only repeat one with its newest."""
    shadow, own = c.shadow, wave_shadow.number
    if shadow.read_sites[cell] >> SITE_BITS != shadow.other_sites[cell] >> SITE_BITS:
        return False
    is_near = ordering.in_one_group(c, shadow.reads[cell] & WAVE_MASK, own)
    return is_near == ordering.in_one_group(c, shadow.others[cell] & WAVE_MASK, own)
