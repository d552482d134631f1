"""The values that a kernel keeps in registers: when each is there, and which must move together.

Time is counted in points, two for each instruction: it reads at the first and writes at the second. A set of
points is the bits of an integer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wavetank.code.flow import Flow
from wavetank.code.listing import Line
from wavetank.code.liveness import Liveness
from wavetank.isa import Kind, Operand, Scalar
from wavetank.isa.effects import Operation, bits
from wavetank.isa.registers import FIRST_VGPR, NUMBERED_SGPRS, VGPRS, numbers

_MOVABLE = VGPRS | NUMBERED_SGPRS
_TRUE16_VGPRS = 128  # The short encodings of RDNA 3 spend a bit of the register's field on its half.


@dataclass(eq=False)
class Value:
    """One value, or several that some instruction needs in consecutive registers."""

    points: dict[int, int] = field(default_factory=dict)  # By the register that the compiler gave it.
    shift: int = 0  # How far it has been moved.
    step: int = 1  # What any shift must be a multiple of.
    pinned: bool = False
    ceiling: int | None = None  # The first register that it cannot reach.

    @property
    def is_vector(self) -> bool:
        return next(iter(self.points)) >= FIRST_VGPR


def first_register(operand: Operand) -> int | None:
    """Its place in a set of registers, if it could lie elsewhere."""
    if operand.kind is Kind.VGPR:
        return FIRST_VGPR + operand.number
    return operand.number if operand.kind is Kind.SGPR and operand.number < Scalar.VCC else None


def operands_of(line: Line) -> tuple[Operand, ...]:
    partner = line.instruction.partner
    return line.instruction.operands + (partner.operands if partner else ())


def find(flow: Flow) -> list[dict[int, Value]]:
    """For each instruction, the value of each of its register operands, by the operand's place in it."""
    pieces = _Pieces(flow, Liveness(flow))
    for index, line in enumerate(flow.lines):
        pieces.join_operands(index, line)
    values: dict[int, Value] = {}
    for piece, (register, points) in enumerate(zip(pieces.registers, pieces.points, strict=True)):
        value = values.setdefault(pieces.root(piece), Value())
        value.points[register] = value.points.get(register, 0) | points
    for piece in pieces.initial:
        values[pieces.root(piece)].pinned = True
    found = [{place: values[pieces.root(own[0])] for place, own in each.items()} for each in pieces.operands]
    for index, line in enumerate(flow.lines):
        _constrain(flow, line, found[index])
        _hold(flow, index, found[index])
    return found


class _Pieces:
    """Stretches of a basic block in which one register holds one value, in sets that are joined."""

    def __init__(self, flow: Flow, live: Liveness) -> None:
        self.registers: list[int] = []
        self.points: list[int] = []
        self.operands: list[dict[int, list[int]]] = [{} for _ in flow.lines]
        self._parents: list[int] = []
        self._starts: list[int] = []
        self._open: dict[int, int] = {}
        self._held = 0
        entering, leaving = {}, {}
        for block in flow.blocks:
            self._keep(live.before[block[0]], 2 * block[0])
            entering[block[0]] = dict(self._open)
            for index in block:
                self._step(flow.lines[index], index, live)
            leaving[block[-1]] = dict(self._open)
            self._keep(0, 2 * block.stop)
        self.initial = list(entering[flow.entry].values())
        for last, pieces in leaving.items():
            for successor in flow.successors[last]:
                for register in numbers(live.after[last] & live.before[successor] & _MOVABLE):
                    self._join(pieces[register], entering[successor][register])

    def root(self, piece: int) -> int:
        while (parent := self._parents[piece]) != piece:
            self._parents[piece] = self._parents[parent]
            piece = parent
        return piece

    def join_operands(self, index: int, line: Line) -> None:
        """A tuple stays whole, and an accumulator stays in the register of its result."""
        operands, pieces = operands_of(line), self.operands[index]
        for place, own in pieces.items():
            for piece in own[1:]:
                self._join(own[0], piece)
            for other in pieces:
                if _is_tied(line, operands[place], operands[other]):
                    self._join(own[0], pieces[other][0])

    def _join(self, first: int, second: int) -> None:
        self._parents[self.root(first)] = self.root(second)

    def _step(self, line: Line, index: int, live: Liveness) -> None:
        self._keep(live.before[index] | line.sources, 2 * index)
        self._record(line, index, written=False)
        swapped = line.results if line.effects.operation is Operation.SWAP else 0
        self._keep(self._held & (live.across[index] | swapped), 2 * index + 1)
        self._keep(self._held | line.results, 2 * index + 1)
        self._record(line, index, written=True)

    def _record(self, line: Line, index: int, written: bool) -> None:
        for place, operand in enumerate(operands_of(line)):
            first = first_register(operand)
            if first is not None and (operand.role in ("dst", "sdst")) == written:
                span = (1 << operand.dwords) - 1 << first & _MOVABLE
                self.operands[index][place] = [self._open[register] for register in numbers(span)]

    def _keep(self, registers: int, point: int) -> None:
        """From this point on, just these hold a value."""
        registers &= _MOVABLE
        for register in numbers(self._held & ~registers):
            piece = self._open.pop(register)
            self.points[piece] = (1 << point) - (1 << self._starts[piece])
        for register in numbers(registers & ~self._held):
            self._open[register] = len(self._parents)
            self._parents.append(len(self._parents))
            self._starts.append(point)
            self.registers.append(register)
            self.points.append(0)
        self._held = registers


def _is_tied(line: Line, first: Operand, second: Operand) -> bool:
    shares_field = first.bits == second.bits or first.bits is None
    return shares_field and (first.kind, first.number) == (second.kind, second.number)


def _constrain(flow: Flow, line: Line, values: dict[int, Value]) -> None:
    operands = operands_of(line)
    is_memory = line.is_smem or line.is_vmem or line.is_lds
    for place, value in values.items():
        operand = operands[place]
        if operand.kind is Kind.SGPR:
            value.step = max(value.step, min(operand.dwords, 4) + (operand.dwords == 3))
            # Addresses and descriptors meet no banks, and several errata concern when they are overwritten.
            value.pinned |= is_memory and operand.role != "dst"
            value.pinned |= operand.number + operand.dwords > Scalar.VCC or _finds_variable(line)
        elif flow.target.has("true16") and line.is_valu and _has_16_bit_type(line):
            value.ceiling = FIRST_VGPR + _TRUE16_VGPRS
        has_field = any(other.bits and _is_tied(line, operand, other) for other in operands)
        # VOPD pairs and the matrix cores have rules of their own for which registers may meet.
        value.pinned |= not has_field or line.is_matrix or line.instruction.partner is not None


def _has_16_bit_type(line: Line) -> bool:
    return any(type and bits(type) == 16 for type in (line.effects.type, line.effects.result))


def adds_dwords(line: Line) -> bool:
    """Whether it is one of the two scalar additions that make up a 64-bit one."""
    return line.is_salu and line.effects.operation is Operation.ADD and line.effects.type == "u32"


def _finds_variable(line: Line) -> bool:
    """The sum of the PC and two literals keeps its form, by which code that is moved later knows it."""
    has_literal = any(operand.literal for operand in line.instruction.operands)
    return line.effects.operation is Operation.GET_PC or (adds_dwords(line) and has_literal)


def _hold(flow: Flow, index: int, values: dict[int, Value]) -> None:
    """Keep registers taken for as long as the hardware may use them, which can outlast their values."""
    line = flow.lines[index]
    operands = operands_of(line)
    is_memory = line.is_smem or line.is_vmem or line.is_lds
    swizzles = line.is_valu and line.effects.operation is Operation.SWIZZLE_LANES
    # A clause that faults is replayed from its start, so none of its results may replace one of its sources.
    clause = _points(_clause(flow, index)) if line.is_smem or line.is_vmem else 0
    for place, value in values.items():
        operand, points = operands[place], clause
        if operand.role in ("dst", "sdst"):
            if is_memory:
                points |= _points(_in_flight(flow, index))
            if operand.dwords > 1 or line.is_dpp or swizzles:
                points |= 1 << 2 * index  # It may write a part before it has read all.
        first = first_register(operand) or 0
        for register in value.points.keys() & range(first, first + operand.dwords):
            value.points[register] |= points


def _points(indices: Iterator[int]) -> int:
    return sum(3 << 2 * index for index in set(indices))


def _clause(flow: Flow, index: int) -> Iterator[int]:
    pipe = flow.lines[index].instruction.pipe
    for step in (1, -1):
        other = index
        while 0 <= other < len(flow) and flow.lines[other].instruction.pipe is pipe:
            yield other
            other += step


def _in_flight(flow: Flow, load: int) -> Iterator[int]:
    """The instructions that may run before a load's data has come. Correct code waits before it uses any."""
    first = flow.lines[load]

    def has_come(line: Line) -> bool:
        drains = all(line.effects.waits.get(counter) == 0 for counter in first.effects.counters)
        uses = line.sources | (line.results if line.is_valu or line.is_salu else 0)
        return drains or bool(uses & first.results)

    return (index for index in flow.after(load, has_come) if not has_come(flow.lines[index]))
