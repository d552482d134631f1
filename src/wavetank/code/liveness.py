"""Which registers hold a value that is still needed, at each instruction of a function.

A vector write leaves the lanes that EXEC switches off as they were, so it ends a value's life only in the
others. Liveness is therefore worked out along the paths of one lane (`lanes`), and a register is live if it
is in any lane. Sets of registers are the bits of an integer: the scalar ones, then VGPRs, then AGPRs.
"""

import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from wavetank.code import lanes
from wavetank.code.flow import CALLS, Flow
from wavetank.code.listing import SGPRS, VGPRS, Line
from wavetank.isa import Scalar
from wavetank.sanitizer.shadow.state import FIRST_VGPR

NUMBERED_SGPRS = (1 << Scalar.VCC) - 1

# LLVM's calling convention passes arguments and results in these.
_ARGUMENTS = (1 << 34) - 1 | (1 << 32) - 1 << FIRST_VGPR
_SDWA_PRESERVES = 2
_KEEPS_SOME = re.compile(
    r"s_cmov|s_bitset|v_writelane|v_permlanex?16|v_movreld|v_cvt_pkaccum|v_cvt_(pk|sr)_[fb][pf]8|v_sat_pk|.*_d16"
)
_RESULT_TYPE = re.compile(r"v_(?!pk_|pack_|cvt_pk|wmma|mfma|smfmac).*?_(?:[fiub]|bf)(\d+)")


class Effect(NamedTuple):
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
        self._effect = functools.cache(_effect)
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
            effect = summary(visit.run, visit.active)
            return registers & ~effect.ends | effect.reads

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

    def _summary(self, run: range, active: bool) -> Effect:
        reads = writes = ends = 0
        for index in run:
            effect = self._effect(self.flow.lines[index], active)
            reads, writes, ends = reads | effect.reads & ~ends, writes | effect.writes, ends | effect.ends
        return Effect(reads, writes, ends)

    def _mark(self, run: range, active: bool, written: int, needed: int) -> None:
        effects = [self._effect(self.flow.lines[index], active) for index in run]
        so_far = []
        for effect in effects:
            so_far.append(written)
            written |= effect.writes
        for index, effect, written in zip(run[::-1], effects[::-1], so_far[::-1], strict=True):
            self.after[index] |= needed
            self.across[index] |= needed & ~effect.ends & written
            needed = (needed & ~effect.ends | effect.reads) & written
            self.before[index] |= needed


def initial_registers(flow: Flow) -> int:
    """Those that hold something at the entry."""
    descriptor = flow.descriptor
    if flow.addresses and flow.addresses[flow.entry] != flow.kernel.entry:
        return _ARGUMENTS | SGPRS
    sgprs = descriptor.user_sgpr_count + sum(descriptor.group_ids)
    sgprs += descriptor.group_info + descriptor.private_segment
    vgprs = 1 if "packed_work_item_ids" in flow.target.features else descriptor.work_item_dims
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


def _effect(line: Line, active: bool) -> Effect:
    """What an instruction does in a lane that is on, or off."""
    if line.name in CALLS or line.name == "s_setpc_b64":
        return Effect(line.reads | _ARGUMENTS, line.writes | _ARGUMENTS, line.writes)
    reads, writes = line.reads, line.writes
    ends = writes & ~line.results if _keeps_some(line) else writes
    if not active:
        ignores_exec = line.is_matrix or line.name.startswith(("v_readlane", "v_writelane"))
        if not (ignores_exec or line.modifiers.get("fi") or line.name.startswith("v_permlane")):
            reads &= SGPRS
        writes, ends = writes if ignores_exec else writes & SGPRS, ends & SGPRS
        if line.is_matrix:  # The matrix cores write every lane.
            ends = writes
    return Effect(reads, writes, ends)


def _keeps_some(line: Line) -> bool:
    """Whether some bits or lanes of the result's registers may stay as they were, whatever EXEC is."""
    modifiers = line.modifiers
    if "dpp_ctrl" in modifiers:
        everywhere = modifiers.get("row_mask") == modifiers.get("bank_mask") == 15
        if not (everywhere and modifiers.get("bound_ctrl")):
            return True
    if modifiers.get("dst_unused") == _SDWA_PRESERVES or any(map(modifiers.get, ("tfe", "lwe", "d16"))):
        return True
    narrow = (match := _RESULT_TYPE.match(line.name)) and int(match[1]) <= 16 and line.results & VGPRS
    return bool(narrow or _KEEPS_SOME.match(line.name))
