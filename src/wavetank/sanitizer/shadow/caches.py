"""Whether a read that is ordered after a write is also sure to see it."""

from wavetank.code.listing import Action
from wavetank.native import compiled
from wavetank.sanitizer.shadow import ordering
from wavetank.sanitizer.shadow.lines import LOADED, OUTDATED, WRITTEN
from wavetank.sanitizer.shadow.log import Problem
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

FRESH = -1


@compiled
def maintain(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    if info.traits & Trait.INVALIDATES_L1:
        wave_shadow.misordered = wave_shadow.past_l0 == wave_shadow.known
        wave_shadow.past_l1 = wave_shadow.known
    if info.traits & Trait.INVALIDATES_L0:
        wave_shadow.past_l0, wave_shadow.past_both, wave_shadow.met_at_l0 = (
            wave_shadow.known,
            wave_shadow.past_l1,
            wave_shadow.meeting.time,
        )
        wave_shadow.misordered = False
    if info.traits & Trait.INVALIDATES_SCALAR:
        wave_shadow.past_scalar, wave_shadow.met_at_scalar = wave_shadow.known, wave_shadow.meeting.time
    if info.traits & Trait.WRITES_BACK:
        wave_shadow.writing_back = c.now + 1  # The time that it is about to get in its queue.


@compiled
def note_wait(wave_shadow: WaveShadow) -> None:
    group_shadow = wave_shadow.group_shadow
    if 0 < wave_shadow.writing_back <= wave_shadow.queues[Channel.LOAD].done:
        group_shadow.written_back = max(group_shadow.written_back, wave_shadow.writing_back)
        wave_shadow.writing_back = 0


@compiled
def _is_written_back(c: Checker, wave_shadow: WaveShadow, stamp: int) -> bool:
    """Whether the wave has acquired a release that the writer's group made after a write-back had ended."""
    first = (stamp & WAVE_MASK) >> c.wave_shift << c.wave_shift
    for wave in range(first, first + (1 << c.wave_shift)):
        number = ordering.acquired(c, wave_shadow, stamp & ~WAVE_MASK | wave)
        if number == ordering.EVERYTHING or c.nodes[number].written_back > stamp >> WAVE_BITS:
            return True
    return False


@compiled
def fill(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, length: int) -> None:
    """Record a load from device memory."""
    if info.traits & Trait.UNCACHED:
        return
    for line in range(start >> LINE_BITS, (start + length - 1 >> LINE_BITS) + 1):
        _fill_line(c, wave_shadow, info, line)


@compiled
def _fill_line(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, line: int) -> None:
    shadow, is_scalar = c.shadow, info.traits & Trait.SCALAR != 0
    flags = shadow.lines[line]
    if flags & WRITTEN and not flags & OUTDATED << is_scalar:
        stamp = shadow.line_writes[line]
        is_near = ordering.in_one_group(c, stamp & WAVE_MASK, wave_shadow.number)
        if not is_near and not ordering.acquired(c, wave_shadow, stamp):
            flags |= OUTDATED << is_scalar  # In another order, this load would have come first.
    shadow.lines[line] = flags | LOADED << is_scalar


@compiled
def staleness(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, line: int, stamp: int, site: int
) -> int:
    """The `Problem` with reading what another wave wrote to device memory, or FRESH."""
    wave, time = stamp & WAVE_MASK, stamp >> WAVE_BITS
    is_near, writer = ordering.in_one_group(c, wave, wave_shadow.number), c.infos[site >> ordering.SITE_BITS]
    stays_in_l2 = writer.action == Action.STORE and not writer.traits & Trait.UNCACHED
    if c.has_dies and not is_near and stays_in_l2 and not _is_written_back(c, wave_shadow, stamp):
        return Problem.STALE_L2
    if info.traits & Trait.UNCACHED:
        return FRESH
    if info.traits & Trait.SCALAR:
        if not c.shadow.lines[line] & OUTDATED << 1 or (is_near and time <= wave_shadow.met_at_scalar):
            return FRESH
        return (
            FRESH
            if ordering.covering(c, c.cache_view, wave_shadow.past_scalar, stamp)
            else Problem.STALE_SCALAR
        )
    if is_near:
        if c.shares_cache or time <= wave_shadow.met_at_l0:
            return FRESH
        return (
            FRESH
            if ordering.covering(c, c.cache_view, wave_shadow.past_l0, stamp)
            else Problem.STALE_IN_GROUP
        )
    if wave_shadow.past_both == wave_shadow.known or not (
        wave_shadow.misordered or c.shadow.lines[line] & OUTDATED
    ):
        return FRESH
    if ordering.covering(c, c.cache_view, wave_shadow.past_both, stamp):
        return FRESH
    return Problem.STALE_ORDER if wave_shadow.misordered else Problem.STALE_ACROSS_GROUPS
