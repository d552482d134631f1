"""What a compare-and-swap is for: it takes a lock, or stands for an atomic that the chip lacks."""

from collections.abc import Container, Iterator

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Atomic, Operation
from wavetank.isa.registers import EXEC
from wavetank.sanitizer.shadow.state import Trait
from wavetank.toolchain.provenance.facts import Access

# In instructions.
_SEEDED = 64  # How far before a swap its first load may stand.
_LONGEST_RETRY = 512  # From a swap round to itself.
_SEEDED_LINES = 6  # The first in source lines, for code that is not optimised.
_BITWISE = (Atomic.AND, Atomic.OR, Atomic.XOR)


def mark(listing: Listing, order: list[int], found: dict[int, int]) -> None:
    """Adds to the traits of the instructions in `order`, which is that of their addresses."""
    # Following which part of its dword an atomic means is costly, and needless if it clearly means all.
    has_narrow = any(line.effects.narrow for line in listing.distinct)
    for place, index in enumerate(order):
        line = listing.lines[index]
        if line.action is not Action.ATOMIC:
            continue
        source = _source(listing, index)
        is_whole = source and source.is_update and not source.is_widened and line.effects.elements != 2
        spares = 0 if is_whole and not has_narrow else Trait.SPARES
        dwords = 0 if line.is_smem else _operands(line).bit_count()
        if line.effects.atomic is Atomic.COMPARE_SWAP:
            before = order[max(place - _SEEDED, 0) : place]
            _mark_swap(listing, index, before, spares if dwords == 2 else 0, found)
        elif dwords == 1 and (line.effects.atomic in _BITWISE or line.effects.elements == 2):
            found[index] |= spares


def _mark_swap(listing: Listing, swap: int, before: list[int], spares: int, found: dict[int, int]) -> None:
    loads, source = list(_loads(listing, before)), _source(listing, swap)
    if source and source.is_update:
        guesses = [each for each in loads if (own := _source(listing, each)) and own.is_update]
        seeds, updates = [each for each in loads if each in guesses or not _source(listing, each)], True
    else:
        operands = _operands(listing.lines[swap])
        guesses = [each for each in loads if _fed(listing, each, swap, before) == operands]
        # Of a swap on a byte or a half, the compiler makes a loop that keeps up with the neighbours.
        is_widened = source is not None and source.is_widened
        updates = not is_widened and bool(guesses or _fed(listing, swap, swap, range(len(listing))))
        if guesses:
            seeds = [each for each in loads if each in guesses or _is_compared(listing, each, before)]
        else:
            seeds = [*loads, *_loads_above(listing, swap)]
    for index in seeds:
        found[index] |= Trait.SEED
        # In a counted loop it looks like a poll, but a stale first guess only costs another try.
        if updates and not found[index] & Trait.ENDLESS and _fed(listing, index, swap, before):
            found[index] &= ~Trait.POLL
    if updates:
        for index in _retry_tests(listing, swap):
            found[index] |= Trait.RETRIES
    for index in (swap, *guesses):
        found[index] |= (Trait.UPDATES if updates else 0) | (spares if guesses else 0)


def _source(listing: Listing, index: int) -> Access | None:
    return listing.provenance.access(listing.addresses[index]) if listing.provenance else None


def _operands(atomic: Line) -> int:
    return atomic.role("data", "data1")


def _loads(listing: Listing, before: list[int]) -> Iterator[int]:
    for index in reversed(before):
        if listing.lines[index].action in (Action.BARRIER, Action.END):
            return
        if listing.lines[index].action is Action.LOAD:
            yield index


def _loads_above(listing: Listing, swap: int) -> Iterator[int]:
    """Those of the source lines that lead up to it."""
    if listing.code.has_quick_lines and (source := listing.code.line(listing.addresses[swap])):
        for index, line in enumerate(listing.lines):
            own = listing.code.line(listing.addresses[index]) if line.action is Action.LOAD else None
            if own and own.file == source.file and 0 <= source.line - own.line <= _SEEDED_LINES:
                yield index


def _retry_tests(listing: Listing, swap: int) -> Iterator[int]:
    """The test, straight after it, of whether it found what it expected."""
    holders = listing.lines[swap].results
    for index in listing.straight_after(swap, _SEEDED):
        line = listing.lines[index]
        if line.effects.tests_equality and line.sources & holders and line.sources & ~holders:
            yield index
        holders &= ~line.writes


def _is_compared(listing: Listing, load: int, before: list[int]) -> bool:
    """As when a maximum looks first whether the swap is worth trying."""
    holders = listing.lines[load].results
    for index in before[before.index(load) + 1 :]:
        line = listing.lines[index]
        if line.reads & holders and line.effects.operation is Operation.COMPARE:
            return True
        holders = holders & ~line.writes | line.fed_by(holders) & line.results
    return False


def _fed(listing: Listing, start: int, swap: int, between: Container[int]) -> int:
    """The swap's operands that come from an instruction's result, on a path through `between`."""
    pending, seen = [(start, listing.lines[start].results)], set[tuple[int, int]]()
    while pending and len(seen) < _LONGEST_RETRY:
        seen.add(state := pending.pop())
        index, holders = state
        for following in listing.onward(index):
            line = listing.lines[following]
            if following == swap and holders & _operands(line):
                return holders & _operands(line)
            kept = holders & ~line.writes if line.writes_whole else holders
            fed = (kept | (line.fed_by(holders) if line.action < Action.LOAD else 0)) & ~EXEC
            if fed and following != swap and following in between and (following, fed) not in seen:
                pending.append((following, fed))
    return 0
