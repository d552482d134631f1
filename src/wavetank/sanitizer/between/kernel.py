"""Tells from a kernel's code what its accesses mean to other commands."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.code.listing import Action, Line
from wavetank.engine.memory.allocation import Allocation
from wavetank.sanitizer.between import runs
from wavetank.sanitizer.between.commands import WRITES, Kind, Touch
from wavetank.sanitizer.between.runs import Runs
from wavetank.sanitizer.checked_run import CheckedRun
from wavetank.sanitizer.shadow.footprint import Use
from wavetank.sanitizer.shadow.state import Trait

_FLAG_BYTES = 16  # Volatile loads of more of a buffer are of data, unless they poll.
_AS_THEY_ARE = {Use.READ: Kind.READ, Use.WRITE: Kind.WRITE, Use.FLAG_WRITE: Kind.FLAG}


class Touches:
    """Call it for what a launch has touched so far. The answer is kept until the launch changes memory."""

    def __init__(self, run: CheckedRun) -> None:
        self._run, self._moment = run, (-1, False)
        self._touches: list[Touch] = []

    def __call__(self) -> list[Touch]:
        run = self._run
        if self._moment != (moment := (run.changes, run.finished)):
            meanings = run.execution.program.derived(_Meanings)
            self._moment, self._touches = (
                moment,
                [
                    touch
                    for allocation, uses in run.footprint().runs.items()
                    if allocation.persistent
                    for touch in _touches(run, meanings, allocation, uses)
                    if len(touch.runs.starts)
                ],
            )
        return self._touches


class _Meanings:
    """Of a program's atomics, by their indices."""

    def __init__(self, program: object) -> None:
        self._kinds: dict[int, Kind] = {}

    def of_atomic(self, run: CheckedRun, index: int) -> Kind:
        if index not in self._kinds:
            listing = run.code.listing
            traits = run.rows["traits"][: len(listing)]
            may_acquire = traits[index] & Trait.AWAITS or (traits & Trait.INVALIDATES_L1).any()
            if may_acquire and not listing.lines[index].results and self._opens_barrier(run, index):
                self._kinds[index] = Kind.TICKET
            elif not (may_acquire and listing.lines[index].results) or traits[index] & Trait.UPDATES:
                self._kinds[index] = Kind.COUNT
            else:
                self._kinds[index] = Kind.LOCK if traits[index] & Trait.SYNC else Kind.TICKET
        return self._kinds[index]

    def _opens_barrier(self, run: CheckedRun, index: int) -> bool:
        """The last to arrive adds to the word again, and the shadow then keeps this atomic for its ticket."""
        listing = run.code.listing
        place = _place(listing.lines[index])
        return any(
            self.of_atomic(run, other) is Kind.TICKET and listing.reaches(other, index)
            for other, line in enumerate(listing.lines)
            if line.action is Action.ATOMIC and line.results and _place(line) == place
        )


def _place(line: Line) -> tuple[int, int | None]:
    return line.role("addr", "base"), line.modifiers.get("offset")


def _touches(
    run: CheckedRun, meanings: _Meanings, allocation: Allocation, uses: Mapping[Use, NDArray[Any]]
) -> list[Touch]:
    def touch(kind: Kind, records: NDArray[Any]) -> Touch:
        return Touch(allocation, kind, _runs(records), records["index"].copy())

    def kinds_of(atomics: NDArray[Any]) -> NDArray[Any]:
        indices, places = np.unique(atomics["index"], return_inverse=True)
        return np.array([meanings.of_atomic(run, index) for index in indices.tolist()], int)[places]

    found = [touch(kind, uses[use]) for use, kind in _AS_THEY_ARE.items() if use in uses]
    if (flags := uses.get(Use.FLAG_READ)) is not None:
        loads = flags[run.rows["action"][flags["index"]] == Action.LOAD]
        polls = run.rows["traits"][loads["index"]] & Trait.SYNC != 0
        polls |= _runs(loads[~polls]).size <= _FLAG_BYTES
        found += [touch(Kind.POLL, loads[polls]), touch(Kind.VOLATILE, loads[~polls])]
    if (atomics := uses.get(Use.ATOMIC)) is None:
        return found
    # A lock's last atomic is its release, and the one that took it is among the reads of flags.
    takers = atomics[:0] if flags is None else flags[run.rows["action"][flags["index"]] == Action.ATOMIC]
    locks, kinds = touch(Kind.LOCK, takers[kinds_of(takers) == Kind.LOCK]), kinds_of(atomics)
    updates = (touch(Kind(kind), atomics[kinds == kind]) for kind in np.unique(kinds).tolist())
    # The load that gives a compare-and-swap its first guess is part of that atomic, in all its dword.
    swaps = _runs(atomics[run.rows["traits"][atomics["index"]] & Trait.COMPARES != 0])
    swaps = runs.union([Runs(swaps.starts & -4, swaps.stops + 3 & -4)])
    found = [each if each.kind in WRITES else _without(each, swaps) for each in found]
    return [*found, locks, *(_without(each, locks.runs) for each in updates)]


def _runs(records: NDArray[Any]) -> Runs:
    return Runs(records["start"].copy(), records["stop"].copy())


def _without(touch: Touch, others: Runs) -> Touch:
    assert touch.indices is not None
    left, sources = runs.without(touch.runs, others)
    return touch._replace(runs=left, indices=touch.indices[sources])
