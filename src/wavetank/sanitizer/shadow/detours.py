"""Finds the branches that only compute, such as those of `tanh`.

A value that steers one of these changes nothing but its wave's registers.
"""

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Control, Logic
from wavetank.isa.registers import EXEC

_LONGEST = 1024  # In instructions.
_PLAIN = (Control.NEXT, Control.BRANCH, Control.CONDITIONAL_BRANCH)


def find(listing: Listing) -> set[int]:
    """A divergent one's instructions, from where it switches lanes off to where they are back, and a uniform
    one's jump."""
    found: set[int] = set()
    for index, line in enumerate(listing.lines):
        if _nesting(line) > 0 and index not in found:
            found |= _region(listing, index)
        elif line.effects.control is Control.CONDITIONAL_BRANCH and _rejoins(listing, index):
            found.add(index)
    return found


def _only_computes(line: Line) -> bool:
    return line.action in (Action.NOTHING, Action.WAIT) and line.effects.control in _PLAIN


def _rejoins(listing: Listing, branch: int) -> bool:
    """Follows the way that is furthest behind, until only one is left."""
    ways = set(listing.onward(branch))
    for _ in range(_LONGEST):
        if len(ways) < 2:
            return True
        index = min(ways, key=listing.addresses.__getitem__)
        if not _only_computes(listing.lines[index]):
            return False
        ways = ways - {index} | set(listing.onward(index))
    return False


def _nesting(line: Line) -> int:
    """1 where an `if` starts, -1 where it ends, and 0 elsewhere, as at its `else`."""
    effects = line.effects
    if not line.writes & EXEC:
        return 0
    if effects.saves_exec:
        return int(effects.logic is Logic.AND)
    return -1 if effects.logic is Logic.OR else int(effects.logic is not Logic.XOR)


def _region(listing: Listing, start: int) -> set[int]:
    depths, pending = {start: 1}, [start]
    while pending:
        index = pending.pop()
        for following in listing.onward(index):
            line = listing.lines[following]
            depth = depths[index] + _nesting(line)
            if not _only_computes(line) or depths.get(following, depth) != depth or len(depths) > _LONGEST:
                return set()
            if depth and following not in depths:
                pending.append(following)
            depths[following] = depth
    return set(depths)
