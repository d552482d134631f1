"""When the device's work ends by the program's own clock, under `profile`.

The device's clock leaves out the host's time, so that it repeats exactly. On the program's clock, work starts
when it is asked for or when the device has got that far, and the host goes on beside it until it waits.
"""

import bisect
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wavetank.runtime import Stream
    from wavetank.runtime.streams.clock import Clock

_MAX_STARTS = 4096


class _Start(NamedTuple):
    """The device had been idle, and went on from this cycle at this time."""

    cycle: int
    nanoseconds: int


class HostTime:
    def __init__(self) -> None:
        self._clock: Clock | None = None
        self._starts: list[_Start] = []
        self._now = self._cycles = self._host = self._awaited = 0

    def follow(self, clock: "Clock") -> None:
        self._clock = clock

    def begin(self, now: int) -> None:
        """A call comes in, at this time of the program's."""
        self._now, self._awaited = now, 0

    def wait_for(self, stream: "Stream") -> None:
        """The call returns once the stream is idle, though later commands need not wait for that."""
        self._awaited = stream.record().cycle

    def end(self) -> int:
        """The earliest time at which the call returns."""
        if (clock := self._clock) is None:
            return 0
        if clock.cycles > self._cycles and self._now > self._time_of(self._cycles):
            self._starts.append(_Start(self._cycles, self._now))
            del self._starts[:-_MAX_STARTS]
        awaited = max(self._awaited, clock.host if clock.host > self._host else 0)
        self._cycles, self._host = clock.cycles, clock.host
        return self._time_of(awaited)

    def _time_of(self, cycle: int) -> int:
        """When work that ends in this cycle does."""
        earlier = bisect.bisect_left(self._starts, (cycle,))
        if self._clock is None or not earlier:
            return 0
        start = self._starts[earlier - 1]
        return start.nanoseconds + round(self._clock.chip.seconds(cycle - start.cycle) * 1e9)
