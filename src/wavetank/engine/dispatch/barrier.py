"""The workgroup barrier, for every way of running a kernel."""

from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.semantics.state import Group, Status


@compiled
def release(group: Group) -> int:
    """Once every wave has arrived or ended, make those that arrived READY. Returns a bit for each of them."""
    if group.signalled:
        return _release_split(group)
    arrived = 0
    for index in range(group.wave_count - 1, -1, -1):  # The youngest is the likeliest to be missing.
        wave = group.waves[index]
        assert wave is not None
        if wave.status == Status.AT_BARRIER:
            arrived |= 1 << index
        elif wave.status != Status.ENDED:
            return 0
    return _wake(group, arrived)


@compiled
def _release_split(group: Group) -> int:
    """The barrier is complete once it has as many signals as there are waves that have not ended."""
    live = waiting = 0
    for index in range(group.wave_count):
        wave = group.waves[index]
        assert wave is not None
        live |= (wave.status != Status.ENDED) << index
        waiting |= (wave.status == Status.AT_BARRIER) << index
    if group.signals >= live.bit_count():
        group.signals, group.completed = group.signals - live.bit_count(), live
    released = waiting & group.completed
    group.signalled, group.completed = group.signalled & ~released, group.completed & ~released
    return _wake(group, released)


@compiled
def _wake(group: Group, waves: int) -> int:
    left = waves
    while left:
        wave = group.waves[lowest_bit(left)]
        assert wave is not None
        wave.status = Status.READY
        left &= left - 1
    return waves
