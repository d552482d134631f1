"""Which registers hold a value that is still needed, at each instruction of a function.

A vector write leaves the lanes that EXEC switches off as they were, so it ends a value's life only in the
others. Liveness is therefore worked out along the paths of one lane (`lanes`), and a register is live if it
is in any lane. Sets of registers are those of `isa.registers`.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from wavetank.code import lanes
from wavetank.code.flow import Flow
from wavetank.code.listing import Line
from wavetank.isa.effects import Control, Operation
from wavetank.isa.registers import FIRST_VGPR, NUMBERED_SGPRS, SGPRS, VGPRS

# LLVM's calling convention passes arguments and results in these.
_ARGUMENTS = (1 << 34) - 1 | (1 << 32) - 1 << FIRST_VGPR
_ONE_LANE = (Operation.READ_LANE, Operation.WRITE_LANE)


class Transfer(NamedTuple):
    """The transfer function of an instruction, or of a run of them."""

    reads: int
    writes: int
    ends: int  # The registers whose old value is gone afterwards.


class Liveness:
    """Lists by the index of an instruction. A register that nothing has written yet is not live."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.before = [0] * len(flow)
        self.after = [0] * len(flow)
        self.across = [0] * len(flow)  # Values that it leaves in place, at least in some lanes or bits.
        self._transfer = functools.cache(_transfer)
        starts, visits = lanes.visits(flow)
        written, needed = self._solve(starts, visits)
        for key in written:
            self._mark(*key, written[key], needed[key])

    def counts(self, index: int) -> tuple[int, int]:
        """The VGPRs (with AGPRs) and the numbered SGPRs that are live as an instruction starts."""
        live = self.before[index]
        return (live & VGPRS).bit_count(), (live & NUMBERED_SGPRS).bit_count()

    def _solve(
        self, starts: list[lanes.Visit], visits: list[lanes.Visit]
    ) -> tuple[dict[tuple[range, bool], int], dict[tuple[range, bool], int]]:
        """For each run and state of the lane: what is written before it, and what is needed after it."""
        summary = functools.cache(self._summary)
        earlier: dict[lanes.Visit, list[lanes.Visit]] = {visit: [] for visit in visits}
        for visit in visits:
            for following in visit.onward:
                earlier[following].append(visit)

        def forward(visit: lanes.Visit, registers: int) -> int:
            return registers | summary(visit.run, visit.active).writes

        def backward(visit: lanes.Visit, registers: int) -> int:
            transfer = summary(visit.run, visit.active)
            return registers & ~transfer.ends | transfer.reads

        order = sorted(visits, key=lambda visit: visit.run[0])
        initial = dict.fromkeys(starts, initial_registers(self.flow))
        written = _spread(order, initial, forward, lambda visit: visit.onward)
        needed = _spread(order[::-1], {}, backward, earlier.__getitem__)
        all_written: dict[tuple[range, bool], int] = {}
        all_needed: dict[tuple[range, bool], int] = {}
        for visit in visits:
            key = visit.run, visit.active
            all_written[key] = all_written.get(key, 0) | written[visit]
            all_needed[key] = all_needed.get(key, 0) | needed[visit] & forward(visit, written[visit])
        return all_written, all_needed

    def _summary(self, run: range, active: bool) -> Transfer:
        reads = writes = ends = 0
        for index in run:
            transfer = self._transfer(self.flow.lines[index], active)
            reads, writes, ends = (
                reads | transfer.reads & ~ends,
                writes | transfer.writes,
                ends | transfer.ends,
            )
        return Transfer(reads, writes, ends)

    def _mark(self, run: range, active: bool, written: int, needed: int) -> None:
        transfers = [self._transfer(self.flow.lines[index], active) for index in run]
        so_far = []
        for transfer in transfers:
            so_far.append(written)
            written |= transfer.writes
        for index, transfer, written in zip(run[::-1], transfers[::-1], so_far[::-1], strict=True):
            self.after[index] |= needed
            self.across[index] |= needed & ~transfer.ends & written
            needed = (needed & ~transfer.ends | transfer.reads) & written
            self.before[index] |= needed


def initial_registers(flow: Flow) -> int:
    """Those that hold something at the entry."""
    descriptor = flow.descriptor
    if flow.addresses and flow.addresses[flow.entry] != flow.kernel.entry:
        return _ARGUMENTS | SGPRS
    sgprs = descriptor.user_sgpr_count
    if not flow.target.has("architected_sgprs"):  # Otherwise the ids are in the trap's temporaries.
        sgprs += sum(descriptor.group_ids)
    sgprs += descriptor.group_info + descriptor.private_segment
    vgprs = 1 if flow.target.has("packed_work_item_ids") else descriptor.work_item_dims
    return (1 << sgprs) - 1 | SGPRS & ~NUMBERED_SGPRS | (1 << vgprs) - 1 << FIRST_VGPR


def _spread(
    order: list[lanes.Visit],
    initial: dict[lanes.Visit, int],
    through: Callable[[lanes.Visit, int], int],
    neighbours: Callable[[lanes.Visit], Iterable[lanes.Visit]],
) -> dict[lanes.Visit, int]:
    """The least sets that hold all that flows into each visit."""
    found = dict.fromkeys(order, 0) | initial
    stale = set(order)
    while stale:
        for visit in order:
            if visit in stale:
                stale.remove(visit)
                leaving = through(visit, found[visit])
                for neighbour in neighbours(visit):
                    if leaving & ~found[neighbour]:
                        found[neighbour] |= leaving
                        stale.add(neighbour)
    return found


def _transfer(line: Line, active: bool) -> Transfer:
    """What an instruction does in a lane that is on, or off."""
    effects = line.effects
    if effects.is_call or effects.control is Control.JUMP:
        return Transfer(line.reads | _ARGUMENTS, line.writes | _ARGUMENTS, line.writes)
    reads, writes = line.reads, line.writes
    ends = writes if line.writes_whole else writes & ~line.results
    if active or line.is_matrix:  # The matrix cores read and write every lane.
        return Transfer(reads, writes, ends)
    ignores_exec = effects.operation in _ONE_LANE
    swizzles = line.is_valu and effects.operation in (Operation.SWIZZLE_LANES, Operation.SWAP_LANES)
    if not (ignores_exec or swizzles or line.modifiers.get("fi")):
        reads &= SGPRS
    return Transfer(reads, writes if ignores_exec else writes & SGPRS, ends & SGPRS)
