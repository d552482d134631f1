"""The workgroup barrier, for every way of running a kernel."""

from wavetank.native import compiled
from wavetank.semantics.state import Group, Status


@compiled
def release(group: Group) -> int:
    """Once every wave has arrived or ended, make those that arrived READY. Returns a bit for each of them."""
    arrived = 0
    for index in range(group.wave_count - 1, -1, -1):  # The youngest is the likeliest to be missing.
        wave = group.waves[index]
        assert wave is not None
        if wave.status == Status.AT_BARRIER:
            arrived |= 1 << index
        elif wave.status != Status.ENDED:
            return 0
    for index in range(group.wave_count):
        wave = group.waves[index]
        assert wave is not None
        if arrived >> index & 1:
            wave.status = Status.READY
    return arrived
