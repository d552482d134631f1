"""The loads that a loop repeats until another wave changes their value."""

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Atomic, Operation
from wavetank.isa.instruction import Pipe
from wavetank.isa.registers import EXEC, M0
from wavetank.sanitizer.shadow.state import Trait
from wavetank.toolchain.provenance.facts import AccessKind

# In instructions.
_LONGEST_POLL = 48
_PEELED = 16  # How far before its loop the first poll may stand.

_COPIES = (Operation.MOVE, Operation.LOGIC, Operation.COMPARE, Operation.SELECT, Operation.READ_FIRST_LANE)


def mark(listing: Listing, order: list[int], found: dict[int, int]) -> None:
    """Adds to the traits of the instructions in `order`, which is that of their addresses."""
    places = {index: place for place, index in enumerate(order)}
    for place, index in enumerate(order):
        target = listing.branch_target(index)
        if target in places and 0 <= place - places[target] < _LONGEST_POLL:
            start = places[target]
            _mark_loop(listing, order[start : place + 1], order[max(start - _PEELED, 0) : start], found)
    for index in order:
        if _is_volatile_load(listing, index) and _guards_work(listing, index):
            found[index] |= Trait.SYNC | Trait.AWAITS


def is_between_barriers(listing: Listing, load: int) -> bool:
    """Whether every lap has a barrier. Such a loop works in phases, and its condition is data."""
    quick = listing.after(load, lambda line: line.action is Action.BARRIER)
    return load not in quick and listing.reaches(load, load)


def _is_volatile_load(listing: Listing, index: int) -> bool:
    return listing.lines[index].action is Action.LOAD and listing.access_kind(index) is AccessKind.VOLATILE


def _guards_work(listing: Listing, load: int) -> bool:
    """Whether the loop only comes back to the same place, unless the value lets it do its work."""
    head, holders = [load, *listing.straight_after(load, _LONGEST_POLL - 1)], listing.lines[load].results
    for index in head[1:]:
        line = listing.lines[index]
        holders = holders & ~line.writes | line.fed_by(holders)
    onward = listing.onward(head[-1])
    if len(onward) != 2 or not listing.lines[head[-1]].reads & holders:
        return False
    laps = (_way_back(listing, start, load) for start in onward)
    return any(lap is not None and _is_idle([listing.lines[index] for index in head + lap]) for lap in laps)


def _way_back(listing: Listing, start: int, load: int) -> list[int] | None:
    """The instructions on all short ways from `start` to the load, or None if there is none."""
    ahead = [start]
    for index in ahead:
        if index != load and len(ahead) < _LONGEST_POLL:
            ahead += [each for each in listing.onward(index) if each not in ahead]
    behind = {load}
    while more := {i for i in ahead if i not in behind and behind.intersection(listing.onward(i))}:
        behind |= more
    return [index for index in ahead if index in behind and index != load] if start in behind else None


def _is_idle(lap: list[Line]) -> bool:
    if any(line.action in (Action.LOAD, Action.STORE, Action.ATOMIC) for line in lap[1:]):
        return False
    varying = _written(lap)
    for line in lap[1:]:
        varying = varying | line.writes if line.reads & ~EXEC & varying else varying & ~line.writes
    return not lap[0].role("addr", "base", "soffset") & varying and not _counts_laps(lap)


def _mark_loop(listing: Listing, loop: list[int], before: list[int], found: dict[int, int]) -> None:
    """A loop that only reads one place and tests the value: a compiler would have hoisted a plain load."""
    lines = [listing.lines[index] for index in loop]
    if any(line.action in (Action.STORE, Action.BARRIER) for line in lines):
        return
    reads = [i for i in loop if listing.lines[i].action >= Action.LOAD and listing.lines[i].results]
    varying = _varying(lines)
    if not reads or any(listing.lines[index].role("addr", "base", "soffset") & varying for index in reads):
        return
    is_cached = not any(line.action is Action.CACHE for line in lines)
    if not _counts_laps(lines):
        for index in loop:
            found[index] |= Trait.ENDLESS
    for index in reads:
        poll = listing.lines[index]
        if _is_tested(poll.results, lines):
            found[index] |= Trait.SYNC | Trait.AWAITS | (Trait.POLL if is_cached else 0)
            for earlier in before:
                line = listing.lines[earlier]
                if _is_alike(line, poll):
                    found[earlier] |= Trait.SYNC | Trait.AWAITS


def _is_alike(first: Line, second: Line) -> bool:
    """Whether two instructions differ in nothing but their registers."""
    return (first.name, first.modifiers) == (second.name, second.modifiers)


def _written(lines: list[Line]) -> int:
    registers = 0
    for line in lines:
        registers |= line.writes
    return registers


def _varying(lines: list[Line]) -> int:
    """The registers that may differ between laps. Those set from constants in the loop do not."""
    varying = _written(lines)
    for _ in range(2):
        still = 0
        for line in lines:
            if line.action is not Action.NOTHING or line.reads & ~EXEC & ~M0 & varying:
                still |= line.writes
        varying = still
    return varying


def _counts_laps(lines: list[Line]) -> bool:
    """Whether a branch depends on a number that the loop carries from lap to lap, as a time-out does."""
    carried, counted = _written(lines), 0
    for line in lines * 3:
        is_load = line.action >= Action.LOAD
        is_counted = _may_read_clock(line)
        copies = all(half.effects.operation in _COPIES for half in line.instruction.halves)
        is_counted |= bool(line.reads & counted or (line.sources & carried and not copies))
        if is_counted and line.instruction.pipe is Pipe.BRANCH:
            return True
        carried = (
            carried | line.writes if line.reads & ~EXEC & carried and not is_load else carried & ~line.writes
        )
        counted = counted | line.writes if is_counted and not is_load else counted & ~line.writes
    return False


def _may_read_clock(line: Line) -> bool:
    return line.action is Action.RETURN or line.effects.operation is Operation.GET_REGISTER


def _is_tested(registers: int, lines: list[Line]) -> bool:
    for line in lines * 2:
        if line.reads & registers:
            if line.effects.operation is Operation.COMPARE or line.effects.atomic is Atomic.COMPARE_SWAP:
                return True
            registers |= line.results
    return False
