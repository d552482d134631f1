"""Which registers hold an address in the code's own image, as far as the machine code alone shows it.

Code finds a variable or a function by adding a constant to the PC. That sum is followed from there on.
"""

from typing import NamedTuple

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Control, Logic, Operation
from wavetank.isa.instruction import Kind
from wavetank.isa.registers import EXEC, FIRST_VGPR, numbers

_NARROWING = (Logic.AND, Logic.AND_NOT1)


class Base(NamedTuple):
    address: int
    is_exact: bool  # Nothing has been added to it.


_State = dict[int, Base]  # By the register that has the low half.


def call_targets(listing: Listing) -> dict[int, int]:
    """For each call, or jump in place of one, whose target is known."""
    found = {}
    for index, state in _states(listing).items():
        line = listing.lines[index]
        if line.effects.control in (Control.INDIRECT_CALL, Control.JUMP):
            bases = _held(state, line.sources)
            if bases and bases[0].is_exact:
                found[index] = bases[0].address
    for index, line in enumerate(listing.lines):
        if line.effects.control is Control.CALL:
            found[index] = line.instruction.target(listing.addresses[index]) or 0
    return found


def access_bases(listing: Listing) -> dict[int, int]:
    """For each access whose address is one and the same base plus some offset, on every path and lane."""
    found = {}
    for index, state in _states(listing).items():
        line = listing.lines[index]
        if line.action >= Action.LOAD and len(bases := _held(state, line.role("addr", "base"))) == 1:
            found[index] = bases[0].address
    return found


def _held(state: _State, registers: int) -> list[Base]:
    return [base for number, base in state.items() if registers >> number & 1]


def _states(listing: Listing) -> dict[int, _State]:
    """Before each instruction. Where paths meet, only what they agree on remains."""
    if not any(line.effects.operation is Operation.GET_PC for line in listing.distinct):
        return {}
    pending = [index for index, before in enumerate(listing.predecessors) if not before or not index]
    states: dict[int, _State] = {index: {} for index in pending}
    while pending:
        index = pending.pop()
        state = _after(listing, index, states[index])
        for following in listing.successors[index]:
            known = states.get(following)
            merged = state if known is None else _meet(known, state)
            if merged != known:
                states[following] = merged
                pending.append(following)
    return states


def _meet(first: _State, second: _State) -> _State:
    return {
        number: Base(base.address, base.is_exact and second[number].is_exact)
        for number, base in first.items()
        if number in second and second[number].address == base.address
    }


def _after(listing: Listing, index: int, state: _State) -> _State:
    line = listing.lines[index]
    if not state and line.effects.operation is not Operation.GET_PC:
        return state
    # Lanes that come back on, and a callee's results, may hold anything.
    narrows = line.effects.logic in _NARROWING or line.effects.operation is Operation.COMPARE
    keeps_vgprs = not line.effects.is_call and (narrows or not line.writes & EXEC)
    after = {
        number: base
        for number, base in state.items()
        if not line.writes >> number & 1 and (keeps_vgprs or number < FIRST_VGPR)
    }
    if (base := _result(listing, index, state)) and not line.instruction.partner:
        after |= dict.fromkeys(list(numbers(line.role("dst")))[:1], base)
    return after


def _result(listing: Listing, index: int, state: _State) -> Base | None:
    line = listing.lines[index]
    operation = line.effects.operation
    if operation is Operation.GET_PC:
        return Base(listing.end(index), True)
    if len(bases := _held(state, _addends(line))) != 1:
        return None
    if operation is Operation.MOVE:
        return bases[0]
    before = listing.indices.get(bases[0].address - 4)
    is_pc = before is not None and listing.lines[before].effects.operation is Operation.GET_PC
    if is_pc and bases[0].is_exact and (literal := _literal(line)) is not None:
        return Base((bases[0].address + literal) % 2**32, True)
    return Base(bases[0].address, False)


def _addends(line: Line) -> int:
    """The sources that go into its result as they are."""
    operation, shift = line.effects.operation, line.instruction.operand("src1")
    if operation is Operation.ARITHMETIC and line.effects.type == "u64":  # CDNA's shift with a sum.
        is_plain = shift is not None and shift.kind is Kind.CONSTANT and not shift.value
        return line.role("src2") | (line.role("src0") if is_plain else 0)
    if operation is Operation.MULTIPLY_ADD:
        return line.role("src2")
    return line.sources if operation in (Operation.MOVE, Operation.ADD) else 0


def _literal(line: Line) -> int | None:
    return next((each.value for each in line.instruction.reads if each.kind is Kind.CONSTANT), None)
