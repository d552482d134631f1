"""Where a loaded value can go, as far as the registers show."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Control, Logic, Operation
from wavetank.isa.registers import EXEC, SGPRS

_LONGEST_WALK = 1024  # In instructions.
_CHANGES = frozenset(
    {Operation.ADD, Operation.SUBTRACT, Operation.MULTIPLY, Operation.MULTIPLY_ADD, Operation.DOT}
    | {Operation.TRANSCENDENTAL}
)
_TOGGLES = frozenset({Logic.XOR, Logic.XNOR, Logic.NOT})
_PICKS_A_LANE = frozenset({Operation.COMPARE, Operation.PULL_LANES, Operation.READ_LANE})


@dataclass
class Flow:
    steers: bool = False  # It may decide a branch, or go where the listing does not show.
    outlets: set[int] = field(default_factory=set)  # The stores and atomics that it reaches.
    # The stores of a value that is computed from it, so that doing it twice differs from doing it once.
    accumulations: set[int] = field(default_factory=set)


class _Holders(NamedTuple):
    """Sets of registers, each within the one before."""

    depend: int
    carry: int  # They come from the lane's own value, and not from a test of it.
    changed: int


def of(listing: Listing, load: int) -> Flow:
    flow, results = Flow(), listing.lines[load].results
    # By instruction, and by whether EXEC is still that of the load.
    reached: dict[tuple[int, bool], _Holders] = {}
    pending = [(load, True, _Holders(results, results, 0))]
    while pending:
        index, is_same_exec, arriving = pending.pop()
        for following in listing.onward(index):
            known = reached.get((following, is_same_exec), _Holders(0, 0, 0))
            holders = _Holders(*(old | new for old, new in zip(known, arriving, strict=True)))
            if holders == known:
                continue
            if len(reached) == _LONGEST_WALK:
                flow.steers = True
                return flow
            reached[following, is_same_exec] = holders
            _note(flow, listing, following, holders)
            line = listing.lines[following]
            keeps_exec = is_same_exec and not line.writes & EXEC
            pending.append((following, keeps_exec, _after(line, holders, is_same_exec)))
    return flow


def _note(flow: Flow, listing: Listing, index: int, holders: _Holders) -> None:
    line = listing.lines[index]
    fed = line.fed_by(holders.depend)
    flow.steers |= hides_reads(listing, index) or bool(fed & EXEC)
    if line.reads & holders.depend and line.action > Action.LOAD:
        flow.outlets.add(index)
        if line.action is Action.STORE and line.role("data", "data1") & holders.changed:
            flow.accumulations.add(index)
    elif line.reads & holders.depend and not fed:
        flow.steers = True


def _after(line: Line, holders: _Holders, is_same_exec: bool) -> _Holders:
    lost = (line.writes if is_same_exec else line.writes & SGPRS) if line.writes_whole else 0
    halves = [half.effects for half in line.instruction.halves]
    carried = changed = 0
    if line.action is Action.NOTHING and line.effects.operation not in _PICKS_A_LANE:
        carried = line.fed_by(holders.carry) & line.results
        changes = any(each.operation in _CHANGES or each.logic in _TOGGLES for each in halves)
        changed = carried if changes else line.fed_by(holders.changed) & line.results
    # Lanes that are switched off keep a register, but a store of the new value is not theirs.
    replaced = line.writes if line.writes_whole else 0
    return _Holders(
        holders.depend & ~lost | line.fed_by(holders.depend),
        holders.carry & ~replaced | carried,
        holders.changed & ~replaced | changed,
    )


def hides_reads(listing: Listing, index: int) -> bool:
    """Whether registers may be read from here on in a way that the listing does not show."""
    effects = listing.lines[index].effects
    if effects.operation is Operation.SET_MODE and listing.following(index) is None:
        return True  # What follows is decoded only when a wave gets there.
    return effects.relative or effects.indexing or effects.is_call or effects.control is Control.JUMP
