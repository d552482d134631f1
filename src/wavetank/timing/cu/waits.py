"""The counters that s_waitcnt and its successors wait on."""

from typing import Annotated

from wavetank.isa import memory_model
from wavetank.isa.effects import Event
from wavetank.isa.targets import Target
from wavetank.native import Array, Length, Struct, compiled
from wavetank.timing.reasons import REASONS

DEPTH = 64  # The widest counter has six bits.
REASON_BITS = REASONS.bit_length()
LOADS, LDS = 0, 1  # The places of their counters, on every target.


def counter_names(target: Target) -> list[str]:
    """Those that are timed. The rest count only exports and rays, which no simulated wave has."""
    events = Event.LOAD, Event.LDS, Event.STORE, Event.SCALAR, Event.SAMPLE
    return list(dict.fromkeys(filter(None, map(memory_model.of(target).counter, events))))


class WaitCounter(Struct):
    """When each outstanding operation ends, earliest first. The low bits hold the `Reason` to wait."""

    count: int  # Those that were added since it was last seen empty.
    last: int
    ends: Annotated[Array[int], Length(DEPTH)]

    @compiled
    def add(self, now: int, end: int, reason: int, in_order: bool) -> None:
        if self.last >> REASON_BITS <= now:
            self.count = 0
        elif in_order:
            end = max(end, self.last >> REASON_BITS)
        entry = end << REASON_BITS | reason
        place = self.count
        oldest = max(place - DEPTH + 1, 0)
        while place > oldest and self.ends[place - 1 & DEPTH - 1] >> REASON_BITS > end:
            self.ends[place & DEPTH - 1] = self.ends[place - 1 & DEPTH - 1]
            place -= 1
        self.ends[place & DEPTH - 1] = entry
        self.count += 1
        self.last = self.ends[self.count - 1 & DEPTH - 1]

    @compiled
    def falls_to(self, limit: int) -> int:
        """The entry at whose end no more than `limit` are outstanding; 0 if there never were more."""
        if self.count <= limit or limit >= DEPTH:
            return 0
        return self.last if limit == 0 else self.ends[self.count - 1 - limit & DEPTH - 1]
