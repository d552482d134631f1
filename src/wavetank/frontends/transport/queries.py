"""Calls that ask whether work has ended. To ask again, or long after sending it, is to wait a while."""

import time

from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.polling import PATIENCE
from wavetank.frontends.transport.work import Work
from wavetank.system.queue import RING_PACKETS
from wavetank.system.system import System

_GAP = 0.005  # Seconds. Held work would have ended by a query that comes so much later, unless it is long.
_STEPS = 512  # Of the longest while.
_REMEMBERED = RING_PACKETS // 2


class Queries:
    def __init__(self, work: Work, system: System) -> None:
        self._work, self._processor, self._clock = work, system.processor, system.clock
        self._asked: dict[object, int] = {}  # How often, by goal.

    def ask(self, goal: Goal, is_patient: bool = False) -> bool:
        """Whether it has been reached."""
        work, key = self._work, (tuple(goal.ends), goal.signal)
        times, silence = self._asked.get(key, 0), time.monotonic() - work.detector.since
        if not (times or is_patient or goal.is_reached) and silence > PATIENCE:
            is_patient = True
            work.ran_ahead.update(self._processor.busy_queues)
        if work.holds and work.could_start and not (times or is_patient):
            self._wait_a_while(goal, _STEPS if silence > _GAP else 1)
        if work.fault is None and not goal.is_reached and (times or is_patient):
            self._wait_a_while(goal, min(1 << min(times, 16), _STEPS) if times else _STEPS)
        if work.fault is None and not goal.is_reached:
            self._asked[key] = times + 1
            if len(self._asked) > _REMEMBERED:
                del self._asked[next(iter(self._asked))]
            return False
        self._asked.pop(key, None)
        work.reach(goal)
        return True

    def _wait_a_while(self, goal: Goal, steps: int) -> None:
        """It ends if another queue runs empty, so that a host that polls several can refill that at once."""
        work, processor, clock = self._work, self._processor, self._clock
        clock.host_waits = clock.host_may_send = True
        if work.outsiders.member is not None:
            work.outsiders.member.waits()
        busy, moved = len(processor.busy_queues), False
        for _ in range(steps):
            if work.fault or goal.is_reached or len(processor.busy_queues) < busy:
                break
            if not work.step(host_is_blocked=False):
                break
            moved = True
        if moved:
            clock.wait_until(processor.time)
