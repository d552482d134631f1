"""What a barrier orders, and whether the whole group reached it.

A barrier has two halves, which most targets execute as one instruction. What a wave did before its signal is
ordered before what the others do after their wait. Between its own two halves a wave gives and gains nothing,
so each wave keeps the `Meeting` that it last waited for.
"""

from wavetank.isa.effects import Barrier
from wavetank.isa.instruction import Scalar
from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import ordering, waits
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import (
    CHANNELS,
    MEETINGS,
    WAVE_BITS,
    Arrival,
    Channel,
    Checker,
    InstructionInfo,
    Meeting,
    WaveShadow,
    exec_of,
    who,
)
from wavetank.semantics.state import Status


@compiled
def execute(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it after a barrier instruction."""
    wave_shadow.barrier = c.index
    if info.halves & Barrier.ARRIVE:
        if info.dst_count:  # It asks whether it is the first, and the answer takes time.
            waits.issue(c, wave_shadow, info)
        _signal(c, wave_shadow)
    if info.halves & Barrier.WAIT:
        if not wave_shadow.has_signalled:
            _report_unpaired(c, wave_shadow, Problem.WAIT_WITHOUT_SIGNAL, NOBODY)
            _signal(c, wave_shadow)
        wave_shadow.waiting = True
        if wave_shadow.wave.status != Status.AT_BARRIER:
            leave(c, wave_shadow)


@compiled
def end(c: Checker, wave_shadow: WaveShadow) -> None:
    """A wave that ends counts as having signalled, so one that has just done that would count twice."""
    if wave_shadow.has_signalled:
        _report_unpaired(c, wave_shadow, Problem.END_WITHOUT_WAIT, _newest(wave_shadow).index)


@compiled
def _report_unpaired(c: Checker, wave_shadow: WaveShadow, problem: int, signal: int) -> None:
    if wave_shadow.wave.group.wave_count > 1:  # A wave that is alone has no barrier.
        c.log.add(problem, c.index, who(wave_shadow, 0), signal, who(wave_shadow, 0), 0)


@compiled
def _newest(wave_shadow: WaveShadow) -> Arrival:
    return wave_shadow.arrivals[wave_shadow.barriers % MEETINGS]


@compiled
def _signal(c: Checker, wave_shadow: WaveShadow) -> None:
    if wave_shadow.has_signalled:
        _report_unpaired(c, wave_shadow, Problem.SIGNAL_WITHOUT_WAIT, _newest(wave_shadow).index)
    wave_shadow.has_signalled = True
    _arrive(c, wave_shadow)
    c.infos[c.index].waves |= 1 << wave_shadow.wave.index
    if wave_shadow.alive & ~exec_of(wave_shadow.wave) & ~wave_shadow.absent:
        wave_shadow.absent |= wave_shadow.alive & ~exec_of(wave_shadow.wave)
        wave_shadow.missed = c.index


@compiled
def _arrive(c: Checker, wave_shadow: WaveShadow) -> None:
    c.now += 1
    wave_shadow.barriers = wave_shadow.group_shadow.barriers + 1
    arrival = _newest(wave_shadow)
    arrival.index, arrival.time = c.index, c.now
    arrival.known, arrival.past_l1 = wave_shadow.known, wave_shadow.past_l1
    arrival.past_both = wave_shadow.past_both
    ordering.publish(c, wave_shadow, True, False)
    for channel in range(CHANNELS):
        arrival.done[channel] = wave_shadow.published[channel]


@compiled
def count_at(wave_shadow: WaveShadow, time: int) -> int:
    """The wave's `barriers` when it made an access that may still race."""
    count, oldest = wave_shadow.barriers, max(wave_shadow.barriers - MEETINGS, 0)
    while count > oldest and wave_shadow.arrivals[count % MEETINGS].time > time:
        count -= 1
    return count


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
def leave(c: Checker, wave_shadow: WaveShadow) -> None:
    """The wave's wait is over."""
    group_shadow, arrival = wave_shadow.group_shadow, _newest(wave_shadow)
    if wave_shadow.barriers > group_shadow.barriers:
        _meet(c, wave_shadow)
    meeting = wave_shadow.meeting = group_shadow.meetings[wave_shadow.barriers % MEETINGS]
    wave_shadow.waiting, wave_shadow.has_signalled, wave_shadow.last_access = False, False, 0
    wave_shadow.registers[Scalar.SCC].channels = 0  # The answer to its signal comes no later.
    wave_shadow.known = _with_news(c, meeting.known, wave_shadow.known, arrival.known)
    wave_shadow.past_l1 = _with_news(c, meeting.past_l1, wave_shadow.past_l1, arrival.past_l1)
    if c.shares_cache:
        wave_shadow.past_both = _with_news(c, meeting.past_both, wave_shadow.past_both, arrival.past_both)


@compiled
def _with_news(c: Checker, shared: int, own: int, at_signal: int) -> int:
    return shared if own == at_signal else ordering.join(c, shared, own)


@compiled
def _meet(c: Checker, first: WaveShadow) -> None:
    """Every wave has signalled or ended, and `first` is the first to go on."""
    group_shadow, count = first.group_shadow, first.wave.group.wave_count
    for index in range(count):
        _check_presence(c, first, group_shadow.wave_shadows[index])
    group_shadow.barriers += 1
    meeting, settled = group_shadow.meetings[group_shadow.barriers % MEETINGS], c.now
    meeting.place, meeting.time = group_shadow.barriers % MEETINGS, c.now
    meeting.node = meeting.known = meeting.past_l1 = meeting.past_both = 0
    for index in range(count):
        wave_shadow = group_shadow.wave_shadows[index]
        arrival = _newest(wave_shadow)
        for channel in range(CHANNELS):
            # What it has not used since then counts up to now, which lets more accesses be settled.
            if arrival.done[channel] >= waits.last_issue(wave_shadow, channel):
                arrival.done[channel] = c.now
            if channel >= Channel.LDS:
                settled = min(settled, arrival.done[channel])
        _take_in(c, meeting, arrival, _newest(group_shadow.wave_shadows[max(index - 1, 0)]))
    meeting.settled = max(settled + 1 << WAVE_BITS, group_shadow.started)


@compiled
def _check_presence(c: Checker, first: WaveShadow, wave_shadow: WaveShadow) -> None:
    barrier, own = _newest(first).index, _newest(wave_shadow).index
    if wave_shadow.barriers == first.barriers:
        if own != barrier:
            wave_shadow.was_split = first.was_split = True
            c.log.add(Problem.SPLIT_BARRIER, own, who(wave_shadow, 0), barrier, who(first, 0), 0)
        return
    if wave_shadow.wave.status == Status.ENDED:  # Perhaps by a fault. Else another has signalled twice.
        access, wave_shadow.last_access = wave_shadow.last_access - 1, 0
        if access >= 0:
            c.log.add(Problem.SKIPPED_BARRIER, barrier, who(first, 0), access, who(wave_shadow, 0), 0)
        waits.finish(wave_shadow)
        c.is_unbalanced = c.is_unbalanced or wave_shadow.was_split
    _arrive(c, wave_shadow)


@compiled
def _take_in(c: Checker, meeting: Meeting, arrival: Arrival, before: Arrival) -> None:
    """Neighbours mostly know the same, and each union costs a node."""
    is_first = arrival is before
    if is_first or arrival.known != before.known:
        meeting.known = ordering.join(c, meeting.known, arrival.known)
    if is_first or arrival.past_l1 != before.past_l1:
        meeting.past_l1 = ordering.join(c, meeting.past_l1, arrival.past_l1)
    if c.shares_cache and (is_first or arrival.past_both != before.past_both):
        meeting.past_both = ordering.join(c, meeting.past_both, arrival.past_both)
