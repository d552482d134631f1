"""The loads that have raced in a launch, and what its replay says of them. See `contests`."""

import numpy as np

from wavetank.code.listing import Action, Listing
from wavetank.isa.effects import Space
from wavetank.native import Array
from wavetank.sanitizer.shadow import contests, dataflow, detours
from wavetank.sanitizer.shadow.log import Entry, Problem
from wavetank.sanitizer.shadow.state import Checker, Trait
from wavetank.sanitizer.shadow.undefined import MAX_SUSPECTS


class Suspects:
    """Where there are too many for their bits, several share them, and are all reported if one is used."""

    def __init__(self, checker: Checker, listing: Listing) -> None:
        self._checker, self._listing = checker, listing
        self._numbers: dict[int, int] = {}  # By instruction.
        self._bits: dict[int, int] = {}  # By the key of a race.
        if checker.contest_count == contests.SLOTS // 2:
            return
        for entry in checker.log.all():
            if (load := self._load_of(entry)) is not None:
                number = self._numbers.setdefault(load, len(self._numbers) % MAX_SUSPECTS)
                self._bits[entry.key] = 1 << 2 * number + (entry.problem is Problem.RACE_OF_GROUPS)

    def __bool__(self) -> bool:
        return bool(self._bits)

    def _load_of(self, entry: Entry) -> int | None:
        """The one in a race, if a compiler could have put it there."""
        if entry.problem not in (Problem.RACE, Problem.RACE_OF_GROUPS):
            return None
        lines = self._listing.lines
        load = next(
            (each for each in (entry.index, entry.other_index) if lines[each].action is Action.LOAD), None
        )
        if load is None or load in self._numbers:
            return load
        line = lines[load]
        if (
            not line.results
            or line.effects.space is Space.IMAGE
            or self._checker.infos[load].traits & Trait.VOLATILE
        ):
            return None
        if entry.where >= self._checker.shadow.lds_end:
            return load
        flow = dataflow.of(self._listing, load)  # None leaves a load of LDS that can never be used.
        return load if flow.steers or flow.outlets else None

    def prepare(self, replay: Checker) -> None:
        replay.is_replay, replay.contests = True, self._checker.contests
        marks = np.zeros(len(replay.infos), np.uint8)
        marks[list(detours.find(self._listing))] = 1
        replay.detours = Array.of(marks)
        for index, number in self._numbers.items():
            replay.infos[index].suspect = number + 1

    def are_all_used(self, replay: Checker) -> bool:
        return all(replay.used_loads & bit for bit in self._bits.values())

    def unused(self, replay: Checker) -> set[int]:
        """The keys of the races that happened again, and whose values went nowhere."""
        again = {entry.key for entry in replay.log.all()}
        return {key for key, bit in self._bits.items() if key in again and not replay.used_loads & bit}
