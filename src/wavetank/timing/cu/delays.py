"""RDNA's software scheduling: what s_delay_alu and s_wait_alu make a wave wait for.

Both name earlier instructions and not registers, and the hardware takes them at their word. A wave that they
hold leaves the VALU to others. One that issues too early without them stalls the VALU for all.
"""

from enum import IntFlag
from typing import Annotated

from wavetank.isa.effects import Operation
from wavetank.isa.instruction import Instruction, Kind, Pipe, Scalar
from wavetank.isa.targets import Target
from wavetank.native import Array, Length, Struct, compiled
from wavetank.timing.costs import Action, Cost

DEPTH = 4  # The furthest that s_delay_alu looks back.
# Its codes for a dependency count up from each of these.
_VALU_DEP, _TRANS_DEP, _FMA_ACCUM, _SALU_CYCLE = 1, 5, 8, 9


class Result(IntFlag):
    """The bits of `Cost.results`: what an ALU instruction gives, or which of those s_wait_alu waits for."""

    VALU = 1
    TRANS = 2
    SALU = 4
    VALU_SGPR = 8
    VALU_VCC = 16
    SALU_SGPR = 32


_AWAITED = {"va_sdst": Result.VALU_SGPR, "va_vcc": Result.VALU_VCC, "sa_sdst": Result.SALU_SGPR}


def fields(instruction: Instruction, action: Action, target: Target) -> dict[str, int]:
    """Those of its `Cost`, on a chip with `alu_delays`."""
    operand = instruction.modifiers.get("simm16", 0)
    if instruction.effects.operation is Operation.DELAY:
        return {"action": Action.DELAY, "cycles": operand}
    if instruction.effects.operation is Operation.WAIT_ALU:
        counts = {name: field.of(operand) for name, field in target.fields("depctr").items()}
        awaited = sum(result for name, result in _AWAITED.items() if counts[name] == 0)
        return {"action": Action.WAIT_ALU, "cycles": counts["va_vdst"], "results": awaited}
    sgprs = {each.number for each in instruction.writes if each.kind is Kind.SGPR} - {Scalar.NULL}
    if action == Action.SALU:
        return {"results": Result.SALU | (Result.SALU_SGPR if sgprs else 0)}
    if action != Action.VALU:
        return {}
    results = Result.TRANS if instruction.pipe is Pipe.TRANS else Result.VALU
    for number in sgprs:
        results |= Result.VALU_VCC if number & ~1 == Scalar.VCC else Result.VALU_SGPR
    return {"results": results}


class Recent(Struct):
    """When the results of a wave's latest instructions of one kind are ready."""

    count: int
    ready: Annotated[Array[int], Length(DEPTH)]

    @compiled
    def add(self, ready: int) -> None:
        self.count += 1
        self.ready[self.count & DEPTH - 1] = ready

    @compiled
    def before(self, skipped: int) -> int:
        return self.ready[self.count - skipped & DEPTH - 1]


class Delays(Struct):
    """Of one wave slot."""

    recent: Annotated[Array[Recent], Length(2)]  # Plain VALU instructions, and transcendental ones.
    all_vgprs: int
    valu_sgprs: int
    valu_vcc: int
    salu_sgprs: int
    salu_issued: int
    # The last s_delay_alu's two codes, and the wave's count of instructions at which each applies.
    first: int
    first_at: int
    second: int
    second_at: int
    spared_until: int  # In a what-if run; see `skip`.

    @compiled
    def start(self) -> None:
        """The times that an earlier wave left here have passed, and can stay."""
        self.first = self.second = self.spared_until = 0

    @compiled
    def record(self, cost: Cost, issued: int) -> None:
        if cost.results & Result.SALU:
            self.salu_issued = issued
        elif cost.results & (Result.VALU | Result.TRANS):
            self.recent[int(cost.results & Result.TRANS != 0)].add(issued + cost.latency)
            self.all_vgprs = max(self.all_vgprs, issued + cost.latency)
        if cost.results & Result.SALU_SGPR:
            self.salu_sgprs = max(self.salu_sgprs, issued + cost.far_latency)
        if cost.results & Result.VALU_SGPR:
            self.valu_sgprs = issued + cost.far_latency
        if cost.results & Result.VALU_VCC:
            self.valu_vcc = issued + cost.far_latency

    @compiled
    def skip(self, cost: Cost, executed: int) -> None:
        """A what-if run has made it free. A compiler would announce the dependencies that this bares."""
        self.spared_until = executed + DEPTH
        if cost.action == Action.VALU:
            self.record(cost, 0)  # s_delay_alu still counts it.

    @compiled
    def announce(self, operand: int, executed: int) -> None:
        """An s_delay_alu replaces what is left of the one before."""
        self.first, self.first_at = operand & 15, executed
        self.second, self.second_at = operand >> 7 & 15, executed + (operand >> 4 & 7)

    @compiled
    def until(self, cost: Cost, executed: int) -> int:
        """The cycle until which a wave's next instruction is held."""
        held = self._named(self.first) if executed == self.first_at else 0
        if executed == self.second_at:
            held = max(held, self._named(self.second))
        return max(held, self._awaited(cost)) if cost.action == Action.WAIT_ALU else held

    @compiled
    def _named(self, code: int) -> int:
        if code >= _SALU_CYCLE:
            return self.salu_issued + code - _SALU_CYCLE + 2
        if _TRANS_DEP <= code < _FMA_ACCUM:
            return self.recent[1].before(code - _TRANS_DEP)
        return self.recent[0].before(code - _VALU_DEP) if _VALU_DEP <= code < _TRANS_DEP else 0

    @compiled
    def _awaited(self, cost: Cost) -> int:
        held = self.all_vgprs if cost.cycles == 0 else 0
        if 0 < cost.cycles < DEPTH:
            held = self.recent[0].before(cost.cycles)
        if cost.results & Result.SALU_SGPR:
            held = max(held, self.salu_sgprs)
        if cost.results & Result.VALU_SGPR:
            held = max(held, self.valu_sgprs)
        return max(held, self.valu_vcc) if cost.results & Result.VALU_VCC else held
