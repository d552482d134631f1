"""Whether the value of a load that races is ever used.

Compilers hoist a load out of its branch, and Triton lets spare waves load what they never store. Neither is
a bug. A race with a later write shows only once the value is gone, so the first run records the contested
places, and a replay follows what the racing loads read there, as if it were undefined.
"""

from wavetank.native import compiled
from wavetank.sanitizer.shadow import barriers, ordering, undefined
from wavetank.sanitizer.shadow.cells import cell_at, width_of_cell
from wavetank.sanitizer.shadow.state import WAVE_BITS, WAVE_MASK, Checker, InstructionInfo, WaveShadow

SLOTS = 1 << 24
_SEVERAL = -1


@compiled
def _key(wave_shadow: WaveShadow, position: int, is_far: bool, signals: int) -> int:
    """Within a group, a place is contested only between two of the reader's signals of the barrier.

    Neighbours stay close in the table.
    """
    interval = 0 if is_far else wave_shadow.group_shadow.number << 32 ^ signals
    mixed = ((position >> 8) * 0x1E3779B97F4A7C15 ^ interval) * 0x2545F4914F6CDD1D
    return ((mixed ^ mixed >> 32) | 1 << 62) & ~63 | position >> 2 & 63


@compiled
def _slot(c: Checker, key: int) -> int:
    slot = key & SLOTS - 1
    while c.contests[slot].key and c.contests[slot].key != key:
        slot = slot + 65 & SLOTS - 1
    return slot


@compiled
def _party(c: Checker, wave: int, is_far: bool) -> int:
    return (wave >> c.wave_shift if is_far else wave) + 1


@compiled
def record(c: Checker, wave_shadow: WaveShadow, position: int, load: int, writer: int, is_far: bool) -> None:
    """The load with that stamp races with a write by the wave `writer`."""
    if c.is_replay or c.contest_count == SLOTS // 2:
        return
    signals = 0
    if not is_far:
        signals = barriers.count_at(ordering.neighbour(c, wave_shadow, load & WAVE_MASK), load >> WAVE_BITS)
    key, party = _key(wave_shadow, position, is_far, signals), _party(c, writer, is_far)
    contest = c.contests[_slot(c, key)]
    if not contest.key:
        contest.key = key
        c.contest_count += 1
    first = position & 3
    for byte in range(first, min(first + width_of_cell(c.shadow, cell_at(c.shadow, position)), 4)):
        writer = contest.writers[byte]
        contest.writers[byte] = party if not writer or writer == party else _SEVERAL


@compiled
def taint(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, lane: int, first: int
) -> None:
    """In the replay, one lane of a racing load has filled the registers from `first` on."""
    size = wave_shadow.wave.access.size
    for dword in range(undefined.dwords_read(wave_shadow, info, first)):
        length, loads = min(size - 4 * dword, 4), 0
        for far in range(2):
            for position in range(start + 4 * dword, start + 4 * dword + length):
                key = _key(wave_shadow, position, far != 0, wave_shadow.barriers)
                writer = c.contests[_slot(c, key)].writers[position & 3]
                if writer and writer != _party(c, wave_shadow.number, far != 0):
                    loads |= 1 << 2 * (info.suspect - 1) + far
        if loads:
            bits = (1 << 8 * length) - 1
            undefined.receive(wave_shadow, info, first + dword, lane, bits, undefined.of_race(loads))
