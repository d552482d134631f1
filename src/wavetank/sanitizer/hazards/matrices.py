"""The wait states after an MFMA, whose results come long after it has issued."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from wavetank.code.listing import Line
from wavetank.isa import Target
from wavetank.sanitizer.hazards.rules import WaitRule

_UNITS = ("xdl", "sgemm", "dgemm")


class _Waits(NamedTuple):
    """A row of a target's `mfma_wait_states`."""

    read: int  # The result is read by a VALU instruction,
    factor: int  # or as A or B.
    write: int
    memory_read: int
    memory_write: int
    xdl_c: int  # It overlaps the C of a matrix instruction in that unit.
    sgemm_c: int
    dgemm_c: int
    same_c: int  # It is the whole C of one in the same unit with as many passes.
    write_c: int  # Its own C is overwritten.


class _Kind(NamedTuple):
    unit: str
    passes: int
    waits: _Waits


def rules(target: Target) -> list[WaitRule]:
    rows = {key: _Waits(*map(int, row.split(","))) for key, row in target.table("mfma_wait_states").items()}
    units, passes = target.table("mfma_units"), target.numbers("mfma_passes")

    @functools.cache
    def kind_of(line: Line) -> _Kind:
        shape, unit = line.effects.shape, units[line.effects.type]
        assert shape
        form = "_blocks" if shape.blocks > 1 else "_bytes" if _has_chosen_bytes(line) else ""
        count = passes[f"{unit}_{shape.m}{form}"]
        return _Kind(unit, count, rows[f"{unit}_{count}"])

    def result(first: Line, second: Line, replaced: int) -> int:
        if second.is_matrix:
            return _for_matrix(first, kind_of(first), second, kind_of(second), replaced)
        waits = kind_of(first).waits
        read, written = (_meets(first, each, replaced) for each in _operands(second))
        return max(
            (waits.read if second.is_valu else waits.memory_read) if read else 0,
            (waits.write if second.is_valu else waits.memory_write) if written else 0,
        )

    def overwrite(first: Line, second: Line, taken_over: int) -> int:
        c = _accumulator(first)
        is_hit = any(each & c and not each & taken_over for each in _operands(second)[1])
        return kind_of(first).waits.write_c if is_hit and not second.is_matrix else 0

    # The matrix unit keeps its order, so for each register only the last instruction that used it counts.
    return [
        WaitRule(
            "the result of a matrix instruction is used",
            lambda line: line.is_matrix,
            result,
            max(max(waits) for waits in rows.values()),
            _noting(lambda line: line.results),
            outlasts_calls=True,
        ),
        WaitRule(
            "the accumulator that a matrix instruction still reads is overwritten",
            lambda line: line.is_matrix and kind_of(line).waits.write_c and _accumulator(line),
            overwrite,
            max(waits.write_c for waits in rows.values()),
            _noting(lambda line: _accumulator(line) if kind_of(line).waits.write_c else 0),
            outlasts_calls=True,
        ),
    ]


def _has_chosen_bytes(line: Line) -> bool:
    """Whether it is one whose bits choose its formats, and A or B is then of 8 bits and not of 6 or 4."""
    return line.name.endswith("_f8f6f4") and 8 in (line.role(x).bit_count() for x in ("src0", "src1"))


def _noting(registers: Callable[[Line], int]) -> Callable[[Line, Line, int], int | None]:
    """Notes those registers of later matrix instructions, and ends once they cover the first one's."""

    def notes(first: Line, line: Line, noted: int) -> int | None:
        if not line.is_matrix:
            return noted
        noted |= registers(line)
        return noted if registers(first) & ~noted else None

    return notes


def _accumulator(line: Line) -> int:
    """A sparse instruction accumulates in its destination, and has its indices where others have C."""
    return line.results if line.effects.sparse else line.role("src2")


def _operands(line: Line) -> tuple[list[int], list[int]]:
    """The registers of each that it reads, and of each that it writes."""
    roles = {operand.role for operand in line.instruction.reads}
    return [line.role(role) for role in roles], [line.results]


def _meets(first: Line, operands: list[int], replaced: int) -> bool:
    return any(each & first.results and not each & replaced for each in operands)


def _for_matrix(first: Line, kind: _Kind, second: Line, other: _Kind, replaced: int) -> int:
    roles = "src0", "src1", "scale0", "scale1", *(["src2"] if second.effects.sparse else [])
    factors = [second.role(role) for role in roles]
    if _meets(first, factors, replaced):
        return kind.waits.factor
    c = _accumulator(second)
    if not _meets(first, [c], replaced):
        return 0
    overlapping = (kind.waits.xdl_c, kind.waits.sgemm_c, kind.waits.dgemm_c)[_UNITS.index(other.unit)]
    if c != first.results:
        return overlapping
    is_forwarded = (kind.unit, kind.passes) == (other.unit, other.passes)
    return kind.waits.same_c if is_forwarded else max(kind.waits.same_c, overlapping)
