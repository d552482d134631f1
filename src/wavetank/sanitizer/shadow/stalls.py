"""Finds waves that loop for ever: they come back to the same state while memory stays the same."""

from wavetank.native import Array, compiled
from wavetank.sanitizer.shadow.state import Checker, GroupShadow, Trait, WaveShadow
from wavetank.semantics.state import SCALAR_SLOTS, Group, Status

FIRST_GAP = 512  # Instructions between two looks at a wave. It doubles while the wave gets on.
_LONGEST_GAP = 1 << 16
_LAPS = 8  # A loop may take this many to come back to its state.


@compiled
def _mix(total: int, address: int, size: int) -> int:
    words = Array.at(int, address)
    for index in range(size // 8):
        total = (total ^ words[index]) * 0x1E3779B97F4A7C15
        total ^= total >> 29
    return total


@compiled
def _digest(wave_shadow: WaveShadow) -> int:
    wave = wave_shadow.wave
    total = _mix(1, wave.sgpr.address, 4 * SCALAR_SLOTS)
    total = _mix(total, wave.vgpr.address, 4 * wave.lane_count * wave.dispatch.vgprs)
    return _mix(total, wave.scratch.host, wave_shadow.scratch_used)


@compiled
def look(c: Checker, wave_shadow: WaveShadow) -> None:
    """Call it at the start of a wave's turn."""
    wave = wave_shadow.wave
    if wave.clock < wave_shadow.probe_clock or wave_shadow.stuck_at == c.changes:
        return
    wave_shadow.probe, wave_shadow.probe_clock = 0, wave.clock + wave_shadow.probe_gap
    if wave_shadow.quiet_at == c.changes:
        wave_shadow.probe, wave_shadow.probe_hash, wave_shadow.probes_left = (
            wave.op.address,
            _digest(wave_shadow),
            _LAPS + 1,
        )
        wave_shadow.probe_traits = -1
        wave_shadow.last_read = 0  # Only a read inside the loop says what it waits for.
        wave_shadow.probe_met, wave_shadow.probe_gap = (
            wave_shadow.barriers,
            min(2 * wave_shadow.probe_gap, _LONGEST_GAP),
        )
    wave_shadow.quiet_at = c.changes


@compiled
def compare(c: Checker, wave_shadow: WaveShadow) -> None:
    """The wave is at the instruction where `look` saw it."""
    wave_shadow.probes_left -= 1
    if wave_shadow.probes_left == _LAPS:
        return
    only_polls = not wave_shadow.probes_left and wave_shadow.probe_traits & Trait.ENDLESS != 0
    if wave_shadow.quiet_at == c.changes and (only_polls or _digest(wave_shadow) == wave_shadow.probe_hash):
        wave_shadow.stuck_at, wave_shadow.stuck_alone = (
            c.changes,
            wave_shadow.probe_met == wave_shadow.barriers,
        )
        wave_shadow.probe, wave_shadow.probe_gap = 0, FIRST_GAP
    elif not wave_shadow.probes_left or wave_shadow.quiet_at != c.changes:
        wave_shadow.probe = 0


@compiled
def _is_stuck(c: Checker, group_shadow: GroupShadow, group: Group) -> bool:
    if group_shadow.number != group.number + 1:
        return False
    blocks, waits, loops = False, False, False
    for index in range(group.wave_count):
        wave_shadow = group_shadow.wave_shadows[index]
        if wave_shadow.stuck_at == c.changes:
            loops, blocks = True, blocks or wave_shadow.stuck_alone
        elif wave_shadow.wave.status == Status.AT_BARRIER:
            waits = True
        elif wave_shadow.wave.status != Status.ENDED:
            return False
    return blocks or (loops and not waits)


@compiled
def is_deadlocked(c: Checker) -> bool:
    scheduler = c.scheduler
    for slot in range(scheduler.slot_count):
        group = scheduler.resident[slot]
        if group is None:
            if scheduler.started < scheduler.plan.group_count:
                return False
        elif not _is_stuck(c, c.group_shadows[slot], group):
            return False
    return True
