"""The paths that one lane can take through a function, with whether EXEC has it switched on.

A wave runs both sides of a divergent branch, but each lane computes on one. So we follow a single lane, and
keep what is known of its bit in EXEC and in the masks that will reach EXEC. Where an unknown bit decides, the
path forks. Every real execution of every lane is among the paths.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wavetank.code.flow import Flow
from wavetank.code.listing import Line
from wavetank.isa import Kind, Operand, Scalar
from wavetank.isa.effects import Operation
from wavetank.isa.registers import EXEC, SGPRS

Facts = tuple[int, int]  # The scalar registers in which the lane's bit is known, and those where it is 1.

_MOST_VISITS = 24  # Of one run with one state of the lane. Further ones keep only the facts that they share.
_CALLER_SAVED = (1 << 32) - 1 | 3 << Scalar.VCC


@dataclass(eq=False)
class Visit:
    """A lane on its way through a run of instructions, of which only the last may change EXEC."""

    run: range
    active: bool
    onward: list["Visit"] = field(default_factory=list)


def visits(flow: Flow) -> tuple[list[Visit], list[Visit]]:
    """Those that start at the entry, and all of them."""
    runs = {run[0]: run for run in flow.runs(lambda line: bool(line.writes & EXEC))}
    wanted = _masks_wanted(flow, runs)
    starts: list[Visit] = []
    every: list[Visit] = []
    for half in range(flow.descriptor.wave // 32 if runs else 0):
        lane = _Lane(flow, runs, wanted, half)
        # A partial wave has lanes that start switched off.
        starts += [lane.visit(flow.entry, (1 << lane.exec, bit << lane.exec)) for bit in (1, 0)]
        every += lane.explore()
    return starts, every


class _Lane:
    def __init__(self, flow: Flow, runs: dict[int, range], wanted: dict[int, int], half: int) -> None:
        self.flow, self.runs, self.wanted, self.half = flow, runs, wanted, half
        self.exec = Scalar.EXEC + half
        self._seen: dict[tuple[int, bool], dict[Facts, Visit]] = {}
        self._pending: list[tuple[Visit, Facts]] = []

    def visit(self, start: int, facts: Facts) -> Visit:
        active = bool(facts[1] >> self.exec & 1)
        seen = self._seen.setdefault((start, active), {})
        known = facts[0] & (self.wanted[start] | 1 << self.exec)
        if (known, facts[1] & known) not in seen and len(seen) >= _MOST_VISITS:
            for other_known, other_ones in seen:
                known &= other_known & ~(other_ones ^ facts[1])
        facts = known, facts[1] & known
        if facts not in seen:
            seen[facts] = Visit(self.runs[start], active)
            self._pending.append((seen[facts], facts))
        return seen[facts]

    def explore(self) -> list[Visit]:
        lines = self.flow.lines
        scalar = {
            start: [lines[i] for i in run[:-1] if _changes(lines[i])] for start, run in self.runs.items()
        }
        while self._pending:
            visit, facts = self._pending.pop()
            for line in scalar[visit.run[0]]:
                facts = self._after(line, facts)
            for outcome in self._outcomes(lines[visit.run[-1]], facts):
                visit.onward += [self.visit(each, outcome) for each in self._exits(visit)]
        return [visit for seen in self._seen.values() for visit in seen.values()]

    def _exits(self, visit: Visit) -> list[int]:
        """EXEC is not zero while this lane is on."""
        last = visit.run[-1]
        successors, condition = self.flow.successors[last], self.flow.lines[last].effects.condition
        if visit.active and len(successors) == 2 and condition in ("execz", "execnz"):
            following, target = successors
            return [target if condition == "execnz" else following]
        return successors

    def _outcomes(self, line: Line, facts: Facts) -> Iterator[Facts]:
        """Each has the lane's bit of EXEC known. Forking on the sources keeps them in step with it."""
        after = self._after(line, facts)
        if after[0] >> self.exec & 1:
            yield after
            return
        sources = [self._register(each) for each in line.instruction.reads] if _mask_logic(line) else []
        unknown = sorted({each for each in sources if each is not None and not facts[0] >> each & 1})
        for bits in itertools.product((0, 1), repeat=len(unknown)):
            forked = facts
            for register, bit in zip(unknown, bits, strict=True):
                forked = _with(forked, register, bit)
            after = self._after(line, forked)
            values = [after[1] >> self.exec & 1] if after[0] >> self.exec & 1 else [0, 1]
            yield from (_with(after, self.exec, value) for value in values)

    def _after(self, line: Line, facts: Facts) -> Facts:
        lost = _changes(line)
        after = facts[0] & ~lost, facts[1] & ~lost
        active, instruction = facts[1] >> self.exec & 1, line.instruction
        if line.is_valu and line.effects.operation is Operation.COMPARE and not active:
            for operand in instruction.writes:
                after = _with(after, self._register(operand), 0)
            return _with(after, self.exec, 0)
        if not (logic := _mask_logic(line)):
            return after
        first, *rest = (self._bits(operand, facts) for operand in instruction.reads)
        results = {logic(a, b) for a in first for b in (rest[0] if rest else [active])}
        result = results.pop() if len(results) == 1 else None
        target = self._register(instruction.writes[0])
        if Scalar.EXEC not in instruction.implicit_writes:
            return _with(after, target, result)
        if self.half and instruction.writes[0].dwords == 1:  # The 32-bit forms act on the other half.
            return _with(after, self.exec, active)
        return _with(_with(after, target, active if line.effects.saves_exec else result), self.exec, result)

    def _register(self, operand: Operand) -> int | None:
        if operand.kind is not Kind.SGPR or operand.number == Scalar.NULL:
            return None
        return operand.number + self.half * (operand.dwords == 2)

    def _bits(self, operand: Operand, facts: Facts) -> list[int]:
        if operand.kind is Kind.CONSTANT and operand.value in (0, (1 << 32 * operand.dwords) - 1):
            return [operand.value & 1]
        register = self._register(operand)
        return [facts[1] >> register & 1] if register is not None and facts[0] >> register & 1 else [0, 1]


def _with(facts: Facts, register: int | None, bit: int | None) -> Facts:
    if register is None:
        return facts
    place = 1 << register
    return facts[0] & ~place | (0 if bit is None else place), facts[1] & ~place | (place if bit else 0)


def _changes(line: Line) -> int:
    """The scalar registers that it may change. A call leaves EXEC as it was."""
    effects = line.effects
    if effects.relative and line.is_salu:
        return SGPRS & ~EXEC
    return (
        line.writes & SGPRS | (_CALLER_SAVED if effects.is_call else 0) | (EXEC if effects.subvector else 0)
    )


def _mask_logic(line: Line) -> Callable[[int, int], int] | None:
    """A bit of its result from that bit of its sources, if it is a scalar copy or a bitwise function."""
    effects = line.effects
    if not line.is_salu or effects.partial or effects.relative or not line.instruction.reads:
        return None
    if effects.operation is Operation.MOVE:
        return lambda a, b: a
    return None if effects.logic is None else effects.logic.of


def _masks_wanted(flow: Flow, runs: dict[int, range]) -> dict[int, int]:
    """At the start of each run, the scalar registers whose bits may still reach EXEC."""
    wanted = dict.fromkeys(runs, 0)
    steps = {
        start: [
            (line.writes, line.reads if _mask_logic(line) else 0)
            for line in (flow.lines[index] for index in reversed(run))
            if line.writes & SGPRS
        ]
        for start, run in runs.items()
    }
    changed = True
    while changed:
        changed = False
        for start, run in reversed(runs.items()):
            masks = EXEC
            for successor in flow.successors[run[-1]]:
                masks |= wanted[successor]
            for writes, reads in steps[start]:
                if writes & masks:
                    masks = masks & ~writes | reads | EXEC
            if masks != wanted[start]:
                wanted[start], changed = masks, True
    return wanted
