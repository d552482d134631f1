"""What a barrier orders, and whether the whole group reached it."""

from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import ordering, waits
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.state import CHANNELS, WAVE_BITS, Channel, Checker, WaveShadow, exec_of, who


@compiled
def arrive(c: Checker, wave_shadow: WaveShadow) -> None:
    wave_shadow.waiting, wave_shadow.barrier = True, c.index
    wave_shadow.barriers += 1
    c.infos[c.index].waves |= 1 << wave_shadow.wave.index
    if wave_shadow.alive & ~exec_of(wave_shadow.wave) & ~wave_shadow.absent:
        wave_shadow.absent, wave_shadow.missed = (
            wave_shadow.absent | wave_shadow.alive & ~exec_of(wave_shadow.wave),
            c.index,
        )


@compiled
def note_access(c: Checker, wave_shadow: WaveShadow, lanes: int) -> None:
    """Lanes that miss a barrier because they have returned are fine. These have come back."""
    wave_shadow.last_access = c.index + 1
    if lanes & wave_shadow.absent:
        present = who(wave_shadow, lowest_bit(~wave_shadow.absent))
        absent = who(wave_shadow, lowest_bit(lanes & wave_shadow.absent))
        c.log.add(Problem.PARTIAL_BARRIER, wave_shadow.missed, present, c.index, absent, 0)
        wave_shadow.absent = 0


@compiled
def meet(c: Checker, first: WaveShadow) -> None:
    """The group has been let through its barrier, and `first` is the first wave to go on."""
    group_shadow, count = first.group_shadow, first.wave.group.wave_count
    settled, known, past_l1, past_both = c.now, 0, 0, 0
    for index in range(count):
        wave_shadow = group_shadow.wave_shadows[index]
        if wave_shadow.waiting and wave_shadow.barrier != first.barrier:
            wave_shadow.was_split = first.was_split = True
            c.log.add(
                Problem.SPLIT_BARRIER,
                wave_shadow.barrier,
                who(wave_shadow, 0),
                first.barrier,
                who(first, 0),
                0,
            )
        elif not wave_shadow.waiting and wave_shadow.last_access:
            c.log.add(
                Problem.SKIPPED_BARRIER,
                first.barrier,
                who(first, 0),
                wave_shadow.last_access - 1,
                who(wave_shadow, 0),
                0,
            )
        if not wave_shadow.waiting:  # It has ended, perhaps by a fault.
            waits.finish(wave_shadow)
            c.is_unbalanced = c.is_unbalanced or wave_shadow.was_split
        wave_shadow.waiting, wave_shadow.last_access = False, 0
        ordering.publish(c, wave_shadow, True, False)
        for channel in range(CHANNELS):
            wave_shadow.passed[channel] = wave_shadow.published[channel]
            if channel >= Channel.LDS:
                settled = min(settled, wave_shadow.passed[channel])
        before = group_shadow.wave_shadows[max(index - 1, 0)]
        if not index or wave_shadow.known != before.known:
            known = ordering.join(c, known, wave_shadow.known)
        if not index or wave_shadow.past_l1 != before.past_l1:
            past_l1 = ordering.join(c, past_l1, wave_shadow.past_l1)
        if c.shares_cache and (not index or wave_shadow.past_both != before.past_both):
            past_both = ordering.join(c, past_both, wave_shadow.past_both)
    group_shadow.met, group_shadow.node, group_shadow.settled = (
        c.now,
        0,
        max(settled + 1 << WAVE_BITS, group_shadow.started),
    )
    for index in range(count):
        wave_shadow = group_shadow.wave_shadows[index]
        wave_shadow.known, wave_shadow.past_l1 = known, past_l1
        if c.shares_cache:
            wave_shadow.past_both = past_both
