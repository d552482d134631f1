"""Judges from the code a lane whose offset equals the mask's, on both arms of a select."""

from collections.abc import Iterator

from wavetank.code.listing import Listing
from wavetank.isa import Instruction
from wavetank.isa.effects import Operation, Space
from wavetank.isa.instruction import Kind, Operand
from wavetank.sanitizer.shadow.intents import arms_of, register_of

# These only hand on a value, which may be the mask's own.
_CARRIERS = (Operation.MOVE, Operation.SELECT, Operation.SWAP, Operation.READ_LANE, Operation.READ_FIRST_LANE)


def is_overrun(listing: Listing, access: int, select: int, arm: int) -> bool:
    """Whether the select gives the access its offset, and the lane took the arm that is not the constant."""
    address = listing.lines[access].role("addr").bit_length() - 1
    for index, half in _sources(listing, access, address):
        if index == select and half is not None and (arms := arms_of(half)):
            return _is_computed(listing, select, arms[arm]) and _is_constant(listing, select, arms[1 - arm])
    return False


def _is_constant(listing: Listing, reader: int, operand: Operand) -> bool:
    return operand.kind is Kind.CONSTANT or all(
        half is not None and all(each.kind is Kind.CONSTANT for each in _own_sources(half))
        for _, half in _sources(listing, reader, register_of(operand))
    )


def _is_computed(listing: Listing, reader: int, operand: Operand) -> bool:
    return operand.kind is not Kind.CONSTANT and all(
        half is not None
        and half.effects.operation not in _CARRIERS
        and half.effects.space is not Space.SCRATCH
        and any(each.kind is not Kind.CONSTANT for each in _own_sources(half))
        for _, half in _sources(listing, reader, register_of(operand))
    )


def _own_sources(half: Instruction) -> list[Operand]:
    return [each for each in half.operands if each.role not in ("dst", "sdst")]


def _sources(listing: Listing, reader: int, register: int) -> Iterator[tuple[int, Instruction | None]]:
    """The instructions that may have made a register's value, past any moves. None stands for the launch."""
    pending, seen = [(reader, register)], set()
    while pending:
        later, register = pending.pop()
        if not listing.predecessors[later]:
            yield later, None
        for index in listing.predecessors[later]:
            if (index, register) in seen:
                continue
            seen.add((index, register))
            line = listing.lines[index]
            if not line.writes >> register & 1:
                pending.append((index, register))
                continue
            first, *others = line.instruction.halves
            half = next((each for each in others if register_of(each.operands[0]) == register), first)
            moved = half.operand("src0") if half.effects.operation is Operation.MOVE else None
            if moved and moved.kind in (Kind.VGPR, Kind.SGPR) and moved.dwords == 1 and not line.is_dpp:
                pending.append((index, register_of(moved)))
            else:
                yield index, half
