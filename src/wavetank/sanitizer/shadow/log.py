"""Where native code counts what goes wrong: one entry for each problem and pair of instructions."""

from enum import IntEnum

from wavetank.native import U32, Array, Struct, compiled

CAPACITY = 1 << 17
BUCKETS = 2 * CAPACITY
NOBODY = -1


class Problem(IntEnum):
    BAD_ACCESS = 0  # `where` is the address, `detail` the size and the `Fault`, `other_who` the scratch.
    PAST_M0 = 1  # `where` is the offset, and `detail` M0.
    STACK = 2  # `where` is the offset, and `detail` the highest end.
    # For these three, `where` is the value's origin.
    UNDEFINED_OUTPUT = 3
    UNDEFINED_ADDRESS = 4
    UNDEFINED_BRANCH = 5
    # For these two, `where` is the register, and `detail` the channels that its load is in.
    EARLY_READ = 6
    EARLY_WRITE = 7
    SPLIT_BARRIER = 8
    SKIPPED_BARRIER = 9
    PARTIAL_BARRIER = 10
    # `where` is what the address loses, and `detail` the dropped bits' mask, the base's and the offset's.
    LOW_BITS = 11
    DROPPED_ATOMIC = 12  # `where` is the address.
    WAIT_WITHOUT_SIGNAL = 13
    SIGNAL_WITHOUT_WAIT = 14  # For this one and the next, the other instruction is the earlier signal.
    END_WITHOUT_WAIT = 15
    PARTIAL_TRANSPOSE = 16  # `where` is the first lane that is off.
    OVERRUN = 20  # `where` is the array and distance, `detail` the place, and `other_who` the size.
    # A descriptor dropped the lane. `where` is its base, and `detail` the offset and the size. For the last
    # two, the other instruction is a select whose arms were equal, and the lane took the one that is named.
    CLAMPED = 24
    CLAMPED_IF_CLEAR = 25
    CLAMPED_IF_SET = 26
    # From here on, `where` is a position in the shadow.
    EARLY_LDS = 32
    RACE = 33  # Between waves of one group.
    RACE_OF_GROUPS = 34
    RACE_IN_FLIGHT = 35  # `detail` is the other access's channel.
    RACE_OF_LANES = 36
    LOST_UPDATE = 37  # Among lanes, if the store's value is computed from the other instruction's load.
    STALE_IN_GROUP = 38
    STALE_ACROSS_GROUPS = 39
    STALE_ORDER = 40
    STALE_SCALAR = 41
    STALE_POLL = 42
    STALE_L2 = 43
    OVERTAKING = 44  # Among lanes, if the other instruction is one of the store's `overtakers`.
    OUTSIDE_TENSOR = 56  # `detail` is the size.


class Entry(Struct):
    key: int
    count: int
    problem: Problem
    index: int  # Of the instruction.
    who: int  # The wave's number, times 64, plus the lane.
    other_index: int
    other_who: int
    where: int
    detail: int


class Log(Struct):
    count: int
    buckets: Array[U32]  # One more than an entry's number.
    entries: Array[Entry]  # And one more, which takes what does not fit.

    def all(self) -> list[Entry]:
        return [self.entries[number] for number in range(self.count)]

    @compiled
    def add(self, problem: int, index: int, who: int, other_index: int, other_who: int, where: int) -> Entry:
        """Count an occurrence. The caller may fill in `detail` if it was the first."""
        # A crowded log stops telling pairs apart, which keeps room for every other instruction.
        paired = other_index + 1 if self.count < CAPACITY // 2 else 0
        key = (paired << 24 | index) << 8 | problem
        bucket = key * 0x1E3779B97F4A7C15 >> 40 & BUCKETS - 1
        while self.buckets[bucket]:
            entry = self.entries[self.buckets[bucket] - 1]
            if entry.key == key:
                entry.count += 1
                return entry
            bucket = bucket + 1 & BUCKETS - 1
        entry = self.entries[self.count]
        if self.count < CAPACITY:
            self.count += 1
            self.buckets[bucket] = self.count
        entry.key, entry.count, entry.index, entry.who = key, 1, index, who
        entry.problem = problem  # type: ignore[assignment]
        entry.other_index, entry.other_who, entry.where = other_index, other_who, where
        return entry
