"""The form of a hazard rule, and the search for pairs of instructions that break one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavetank.code.listing import Line, Listing

UNTIL_ENDED = 1 << 20


class Hazard(NamedTuple):
    first: int
    second: int
    message: str
    fix: str


def wait_states(line: Line) -> int:
    return 1 + (line.modifiers.get("simm16", 0) & 15) if line.name == "s_nop" else 1


class Rule(NamedTuple):
    what: str
    starts: Callable[[Line], object]
    # The distance that a second instruction needs from the first, or 0. It is told the distance so far.
    needs: Callable[[Line, Line, int], int]
    reach: int  # No need is greater.
    ends: Callable[[Line, Line, int], object] = lambda first, line, distance: False
    length: Callable[[Line], int] = wait_states  # What an instruction adds to the distance.
    remedy: str = ""  # If wait states are not it.


def violations(listing: Listing, rule: Rule) -> Iterator[tuple[int, int, int, int]]:
    """The two instructions, and the distance that they need and have, along any path."""
    lines, successors = listing.lines, listing.successors
    starters = {id(line) for line in listing.distinct if rule.starts(line)}
    for start, first in enumerate(lines):
        if id(first) not in starters:
            continue
        pending, seen = [(index, 0) for index in successors[start]], set()
        while pending:
            index, distance = state = pending.pop()
            line = lines[index]
            if state in seen:
                continue
            seen.add(state)
            if (needed := rule.needs(first, line, distance)) > distance:
                yield start, index, needed, distance
                continue
            following = distance + rule.length(line)
            if (
                following < rule.reach
                and line.name != "s_swappc_b64"
                and not rule.ends(first, line, distance)
            ):
                pending += [(each, following) for each in successors[index]]


def broken(listing: Listing, rule: Rule) -> Iterator[Hazard]:
    for first, second, needed, distance in violations(listing, rule):
        if rule.remedy:
            yield Hazard(first, second, f"{rule.what}, which {listing.target.name} gets wrong", rule.remedy)
        else:
            states = "1 wait state" if needed == 1 else f"{needed} wait states"
            message = (
                f"{rule.what}: {listing.target.name} needs {states} between them, and there are {distance}"
            )
            nops = [f"s_nop {min(left, 8) - 1}" for left in range(needed - distance, 0, -8)]
            yield Hazard(first, second, message, f"Put {', '.join(nops)} between the two.")
