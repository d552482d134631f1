"""The two forms of a rule: a number of wait states, and an erratum that lasts until something ends it."""

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeVar

from wavetank.code.listing import Line, Listing
from wavetank.isa.effects import Operation
from wavetank.sanitizer.hazards.paths import Paths

T = TypeVar("T")
_LONGEST_NOP = 8  # On every target.
_Gap = tuple[int, int]  # The wait states so far, and what the rule has noted of them.


class Hazard(NamedTuple):
    first: int
    second: int
    message: str
    fix: str


class WaitRule(NamedTuple):
    what: str
    starts: Callable[[Line], object]
    # The wait states that a second instruction needs after the first, given the notes on those between.
    needs: Callable[[Line, Line, int], int]
    reach: int  # No need is greater.
    # The notes after one more instruction between, or None if that ends the hazard. They start as 0.
    notes: Callable[[Line, Line, int], int | None] = lambda first, line, noted: noted
    outlasts_calls: bool = False

    def broken(self, paths: Paths) -> Iterator[Hazard]:
        listing = paths.listing
        for start, _ in _starts(listing, self.starts):
            first = listing.lines[start]
            hits, after = functools.partial(self._hits, first), functools.partial(self._after, first)
            for index, (distance, noted) in paths.search(
                start, (0, 0), hits, after, outlasts_calls=self.outlasts_calls
            ):
                needed = self.needs(first, listing.lines[index], noted)
                states = "1 wait state" if needed == 1 else f"{needed} wait states"
                has = f"{listing.target.name} needs {states} between them, and there are {distance}"
                yield Hazard(start, index, f"{self.what}: {has}", _nops(needed - distance))

    def _hits(self, first: Line, gap: _Gap, line: Line) -> bool:
        return self.needs(first, line, gap[1]) > gap[0]

    def _after(self, first: Line, gap: _Gap, line: Line) -> _Gap | None:
        distance = gap[0] + _wait_states(line)
        noted = self.notes(first, line, gap[1]) if distance < self.reach else None
        return None if noted is None else (distance, noted)


class Erratum(NamedTuple):
    """A state, which is never false, carries what is at risk from one instruction to the next."""

    what: str
    starts: Callable[[Line], Hashable]  # The state after a first instruction, or something false.
    hits: Callable[[Any, Line], object]
    after: Callable[[Any, Line], Hashable]  # Something false if the instruction ends the hazard.
    remedy: str

    def broken(self, paths: Paths) -> Iterator[Hazard]:
        starts = functools.cache(self.starts)

        def after(state: Hashable, line: Line) -> Hashable:
            """Where an instruction starts the same hazard anew, its own search goes on from there."""
            following = self.after(state, line)
            return following if following and following != starts(line) else None

        message = f"{self.what}, which {paths.listing.target.name} gets wrong"
        for start, state in _starts(paths.listing, starts):
            for index, _ in paths.search(start, state, self.hits, after):
                yield Hazard(start, index, message, self.remedy)


def _starts(listing: Listing, starts: Callable[[Line], T]) -> Iterator[tuple[int, T]]:
    states = {line: state for line in listing.distinct if (state := starts(line))}
    if states:
        yield from ((index, states[line]) for index, line in enumerate(listing.lines) if line in states)


def _wait_states(line: Line) -> int:
    is_nop = line.effects.operation is Operation.WAIT_STATES
    return 1 + (line.modifiers.get("simm16", 0) & 15) if is_nop else 1


def _nops(count: int) -> str:
    nops = [f"s_nop {min(left, _LONGEST_NOP) - 1}" for left in range(count, 0, -_LONGEST_NOP)]
    return f"Put {', '.join(nops)} between the two."
