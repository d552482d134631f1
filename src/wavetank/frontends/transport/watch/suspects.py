"""Sorts the races that the host has a part in from its polls, and from what only may have been a race."""

from collections import Counter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport.watch import flags
from wavetank.frontends.transport.watch.callers import Caller
from wavetank.frontends.transport.watch.flags import FLAG_BYTES, Reading
from wavetank.sanitizer.between.commands import PLAIN, Command, Form, Kind
from wavetank.sanitizer.between.detector import Race, Side
from wavetank.sanitizer.findings.finding import Site
from wavetank.system.ordering import Ordering


class Lapse(NamedTuple):
    """The origin of what the host may have done unseen."""

    name: str  # Why.

    def site(self, role: str) -> Site:
        return Site(role, 0, self.name)


class Suspects:
    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self.readings: WeakKeyDictionary[Command, Reading] = WeakKeyDictionary()
        self.open: dict[Reading, list[Race]] = {}  # Those that may yet be repeated.
        self.counts: Counter[Allocation] = Counter()  # Of races, since the host last sent work.
        self.is_driven = False  # Work runs now because the host has touched something.
        self._said: set[str] = set()
        ordering.stands = self._stands

    def close(self, reading: Reading) -> None:
        races = self.open.pop(reading, ())
        if not reading.is_repeated:
            for race in races:
                self._ordering.report([self._ordering.explain(race)])

    def _stands(self, race: Race) -> bool:
        for own, other in ((race.second, race.first), (race.first, race.second)):
            command, origin = own.command, own.command.origin
            if command.form is Form.UNSEEN and origin is not None:
                self._say(origin.name, race, other)
                return False
            if command.form is Form.HOST and isinstance(origin, Caller):
                return self._judge(race, own, other, origin)
            is_small_copy = command.form is Form.COPY and own.kind is Kind.READ and own.size <= FLAG_BYTES
            if is_small_copy and isinstance(origin, Caller) and flags.copy_polls(origin, other):
                return False
        return True

    def _judge(self, race: Race, own: Side, other: Side, caller: Caller) -> bool:
        if other.command.form is Form.ALLOCATION:
            return True
        reading = self.readings.get(own.command)
        if reading is None:
            is_flag = own.kind is Kind.WRITE and own.size <= FLAG_BYTES and flags.is_flag_store(caller, other)
        else:
            is_flag = reading.polls(other)
        if is_flag:
            return False
        self.counts[race.allocation] += 1
        if reading not in self.open:
            return True
        reading.is_overtaken |= not (self.is_driven or reading.is_late)
        self.open[reading].append(race)
        return False

    def _say(self, reason: str, race: Race, other: Side) -> None:
        buffer = f"memory from {race.allocated.name}" if race.allocated else race.allocation.name
        sentence = f"the host's accesses to {buffer} were not all watched while work used it: {reason}"
        if other.kind in PLAIN and sentence not in self._said:
            self._said.add(sentence)
            self._ordering.report(unchecked=[sentence])
