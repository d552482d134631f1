"""The instructions of a timed launch, as rows of its record."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank import chips
from wavetank.code.live_ranges import LiveRanges
from wavetank.engine.program import Program
from wavetank.isa.effects import Access
from wavetank.isa.instruction import Instruction, Kind, Pipe
from wavetank.record import schema
from wavetank.record.roofline import Executed
from wavetank.semantics.state import MAX_LANES
from wavetank.timing.costs import Use
from wavetank.timing.outcome import Outcome
from wavetank.timing.reasons import Reason

MAX_LDS_ACCESSES = 256

_REASONS = [reason.name.lower() for reason in Reason]
_SUMS = [use.name.lower() for use in Use if use < Use.WORST_CYCLES]
_SCALAR = (Pipe.SALU, Pipe.BRANCH, Pipe.CONTROL, Pipe.SMEM)


class _Listing:
    """What is the same in every launch of a program, by `Op.index`."""

    def __init__(self, program: Program, chip: chips.Chip) -> None:
        self.update(program, chip)

    def update(self, program: Program, chip: chips.Chip) -> None:
        self.live = LiveRanges(program.code, program.kernel, program.addresses)
        self.rows = [
            self._row(chip, program, address, instruction)
            for address, instruction in zip(program.addresses, program.instructions, strict=True)
        ]

    def _row(
        self, chip: chips.Chip, program: Program, address: int, instruction: Instruction
    ) -> schema.Instruction:
        where = program.code.line(address)
        live_vgprs, live_sgprs = self.live.counts.get(address, (None, None))
        return schema.Instruction(
            address=address,
            text=program.text(address),
            size=instruction.size,
            target=instruction.target(address),
            file=where.file if where else None,
            line=where.line if where else None,
            banks=_banks(chip, instruction),
            live_vgprs=live_vgprs,
            live_sgprs=live_sgprs,
        )


def _listing(chip: chips.Chip, program: Program) -> _Listing:
    """A program's chip never changes, but it grows when a wave first calls a function."""
    listing = program.derived(_Listing, chip)
    if len(listing.rows) < len(program.instructions):
        listing.update(program, chip)
    return listing


def instructions(chip: chips.Chip, program: Program, outcome: Outcome) -> list[schema.Instruction]:
    """Those that ran, by address."""
    listing, accesses = _listing(chip, program), dict(_lds_accesses(chip, program, outcome))
    totals = zip(outcome.executions.tolist(), outcome.charged.tolist(), _sums(outcome).tolist(), strict=True)
    rows = []
    for index, (executions, charged, sums) in enumerate(totals):
        if executions or any(charged):
            if program.instructions[index].pipe in _SCALAR:
                sums[Use.LANES] = 0
            row = replace(
                listing.rows[index],
                executions=executions,
                cycles={name: cycles for name, cycles in zip(_REASONS, charged, strict=True) if cycles},
                counters={name: count for name, count in zip(_SUMS, sums, strict=True) if count},
                lds_access=accesses.get(index),
            )
            rows.append(row)
    return sorted(rows, key=lambda row: row.address)


def live_ranges(chip: chips.Chip, program: Program) -> dict[str, list[tuple[int, int]]]:
    return dict(_listing(chip, program).live.ranges)


def executed(program: Program, outcome: Outcome) -> Iterator[Executed]:
    lanes = _sums(outcome)[:, Use.LANES].tolist()
    rows = map(Executed, program.instructions, outcome.executions.tolist(), lanes)
    return (row for row in rows if row.executions)


def _sums(outcome: Outcome) -> NDArray[Any]:
    """Scaled up as the executions were, if only a sample was timed."""
    scale = outcome.executions / np.maximum(outcome.usage["executions"], 1)
    sums: NDArray[Any] = np.rint(outcome.usage["usage"][:, : len(_SUMS)] * scale[:, None]).astype(np.int64)
    return sums


def _banks(chip: chips.Chip, instruction: Instruction) -> dict[str, int]:
    if not chip.vgpr_banks or instruction.pipe in (*_SCALAR, Pipe.LDS, Pipe.VMEM, Pipe.MATRIX, Pipe.EXPORT):
        return {}
    return {
        f"v{number}": number % chip.vgpr_banks
        for operand in instruction.reads
        if operand.kind is Kind.VGPR
        for number in range(operand.number, operand.number + operand.dwords)
    }


def _lds_accesses(
    chip: chips.Chip, program: Program, outcome: Outcome
) -> Iterator[tuple[int, schema.LdsAccess]]:
    usage, wave = outcome.usage["usage"], program.kernel.descriptor.wave
    order = np.lexsort((-usage[:, Use.LDS_CYCLES], -usage[:, Use.LDS_CONFLICT_CYCLES]))
    for index in order[usage[order, Use.WORST_CYCLES] > 0][:MAX_LDS_ACCESSES].tolist():
        lanes, size, parts = usage[index, [Use.WORST_LANES, Use.WORST_SIZE, Use.WORST_PARTS]].tolist()
        offsets = outcome.usage["worst_offsets"][index].reshape(-1, MAX_LANES)[:parts, :wave].tolist()
        kind = program.instructions[index].effects.access
        banks = chip.lds_banks_for(reads=kind is Access.LOAD)
        access = schema.LdsAccess(
            size=size,
            banks=banks,
            lanes_per_phase=max(banks >> ((size - 1) // 4).bit_length(), 1),
            broadcast=kind in (Access.LOAD, Access.STORE),
            offsets=[[at if lanes >> lane & 1 else None for lane, at in enumerate(part)] for part in offsets],
            crossed=bool(chip.crossed_lanes(size)) and kind is Access.LOAD,
        )
        yield index, access
