"""Gives native code a launch's `Intent`, and runs the checks that need one."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavetank.code.listing import Action, Line, Listing
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.allocation import Allocation, untouched
from wavetank.engine.program import Program
from wavetank.isa import Instruction
from wavetank.isa.effects import Operation, Space, bits
from wavetank.isa.instruction import Kind, Operand, Scalar
from wavetank.isa.registers import FIRST_VGPR, numbers
from wavetank.native import Array, compiled
from wavetank.native.structs import size_of
from wavetank.sanitizer.intent import UNKNOWN, Intent, Statement, Tensor
from wavetank.sanitizer.shadow import clamps, tensors
from wavetank.sanitizer.shadow.intent_state import (
    ABSENT,
    MAX_DIMENSIONS,
    Collision,
    Extent,
    InstructionIntent,
    IntentShadow,
    Reach,
)
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, WaveShadow
from wavetank.semantics.state import Op

NEVER = 1 << 62  # As `Extent.first_inside` or `first_outside`.


@compiled
def before(c: Checker, intent: IntentShadow, wave_shadow: WaveShadow) -> None:
    own = intent.instructions[c.index]
    for half in range(own.select_count):
        clamps.note_select(c, intent, wave_shadow, own.selects[half])


@compiled
def after_access(
    c: Checker, intent: IntentShadow, wave_shadow: WaveShadow, info: InstructionInfo, op: Op
) -> None:
    own = intent.instructions[c.index]
    if intent.reports_clamps and own.descriptor != ABSENT:
        clamps.check(c, intent, wave_shadow, info, op, own)
    reach = intent.reaches[own.statement]
    if reach.count:
        tensors.check(c, wave_shadow, info, reach)


class Placed(NamedTuple):
    """A tensor, where the launch has it."""

    tensor: Tensor
    address: int
    allocation: Allocation
    run: int  # As in `Extent`, and then its strides and counts.
    steps: list[tuple[int, int]]

    @property
    def span(self) -> int:
        return self.run + sum(stride * (count - 1) for stride, count in self.steps)

    @property
    def is_whole(self) -> bool:
        return self.run >= self.allocation.size


def _place(request: Request, intent: Intent) -> dict[int, Placed]:
    """It also tells the allocations which of their bytes have been written."""
    slots, found = request.program.kernel.stated_arguments or [], {}
    for number, tensor in intent.tensors.items():
        (address,) = struct.unpack_from("<Q", request.arguments, slots[number].offset)
        allocation = request.memory.preceding(address)
        if allocation is not None and address <= allocation.address + allocation.size:
            found[number] = Placed(tensor, address, allocation, *_runs(tensor))
            if tensor.written is not None:
                allocation.written = tensor.written
    return found


def _runs(tensor: Tensor) -> tuple[int, list[tuple[int, int]]]:
    """Where dimensions overlap or interleave, as windows do, all that they span counts as the tensor's."""
    if 0 in tensor.shape:
        return 0, []
    run = span = tensor.item_bytes
    steps: list[tuple[int, int]] = []
    for elements, count in sorted(zip(tensor.strides, tensor.shape, strict=True)):
        stride = elements * tensor.item_bytes
        if count == 1 or not stride:
            continue
        is_apart = stride >= span and (stride > run or bool(steps)) and len(steps) < MAX_DIMENSIONS
        span += stride * (count - 1)
        run, steps = (run, [(stride, count), *steps]) if is_apart else (span, [])
    return run, steps


class _Table:
    """An `InstructionIntent` for each instruction. They grow with the program."""

    def __init__(self, program: Program, intent: Intent) -> None:
        code = program.code.code
        count = (max(span.stop for span in code) - min(span.start for span in code)) // 4
        memory = untouched(max(count, 1) * size_of(InstructionIntent), "shadow memory")
        self.rows: Array[InstructionIntent] = Array.over(InstructionIntent, memory)
        self.statements: list[Statement] = [UNKNOWN, *intent.statements.values()]
        self._numbers = {key: number for number, key in enumerate(intent.statements, 1)}
        self._mask_offset = intent.clamping.mask_offset if intent.clamping else None
        self._count = 0

    def extend(self, listing: Listing) -> None:
        for index in range(self._count, len(listing)):
            line = listing.lines[index]
            if line.action >= Action.LOAD:
                self._describe_access(listing, index)
            elif self._mask_offset is not None:
                self._describe_selects(index, line, self._mask_offset)
        self._count = len(listing)

    def _describe_access(self, listing: Listing, index: int) -> None:
        line, row = listing.lines[index], self.rows[index]
        row.descriptor = row.offset = ABSENT
        if line.effects.space is Space.BUFFER:
            row.descriptor = next(numbers(line.role("base")))
            row.offset = line.role("addr").bit_length() - 1
        if not line.is_lds and (source := listing.code.line(listing.addresses[index])):
            key = re.split(r"[/\\]", source.file)[-1], source.line, line.effects.access
            row.statement = self._numbers.get(key, 0)
        row.may_mask = self.statements[row.statement].may_mask

    def _describe_selects(self, index: int, line: Line, mask_offset: int) -> None:
        for half in line.instruction.halves:
            if (arms := arms_of(half)) is None:
                continue
            if any(arm.kind is Kind.CONSTANT and arm.value != mask_offset for arm in arms):
                continue
            row = self.rows[index]
            select = row.selects[row.select_count]
            row.select_count += 1
            select.if_clear, select.if_set = map(register_of, arms)
            select.result = register_of(half.operands[0])
            select.condition = condition.number if (condition := half.operand("src2")) else Scalar.SCC


def arms_of(half: Instruction) -> tuple[Operand, Operand] | None:
    """What a plain select of dwords gives where its condition is clear, and where it is set."""
    first, second = half.operand("src0"), half.operand("src1")
    if (
        half.effects.operation is not Operation.SELECT
        or bits(half.effects.type) != 32
        or not (first and second)
    ):
        return None
    if any(
        arm.kind not in (Kind.VGPR, Kind.SGPR, Kind.CONSTANT) or arm.neg or arm.abs for arm in (first, second)
    ):
        return None
    return (first, second) if half.operand("src2") else (second, first)


def register_of(operand: Operand) -> int:
    return (
        ABSENT if operand.kind is Kind.CONSTANT else operand.number + FIRST_VGPR * (operand.kind is Kind.VGPR)
    )


class IntentAllocation:
    """Makes a launch's `IntentShadow`. `position_of` says where an allocation starts in the shadow."""

    def __init__(
        self, execution: Execution, intent: Intent, checker: Checker, position_of: Callable[[Allocation], int]
    ) -> None:
        self.intent, self.placed = intent, _place(execution.request, intent)
        self._table = execution.program.derived(_Table, intent)
        clamping, statements = intent.clamping, self._table.statements
        places = execution.slots * execution.plan.waves_per_group * checker.register_count
        self._reaches: Array[Reach] = Array.zeros(Reach, len(statements))
        checker.has_replicas = intent.has_replicas
        checker.intent = IntentShadow(
            instructions=self._table.rows,
            reports_clamps=clamping is not None,
            mask_offset=-1 if clamping is None or clamping.mask_offset is None else clamping.mask_offset,
            collisions=Array.over(Collision, untouched(places * size_of(Collision), "shadow memory")),
            reaches=self._reaches,
        )
        self._extents: dict[int, Array[Extent]] = {}
        if all(each.is_whole for each in self.placed.values()):
            return
        for number, statement in enumerate(statements):
            passed = self._passed(statement)
            if not all(each.is_whole for each in passed):
                extents = self._extents[number] = Array.zeros(Extent, len(passed))
                for extent, each in zip(extents, passed, strict=True):
                    _describe(extent, each, position_of(each.allocation))
                self._reaches[number].count, self._reaches[number].extents = len(passed), extents

    def describe(self, listing: Listing) -> None:
        self._table.extend(listing)

    def statement_at(self, index: int) -> Statement:
        return self._table.statements[self._table.rows[index].statement]

    def passed_at(self, index: int) -> list[Placed]:
        """The tensors that an instruction may go through."""
        return self._passed(self.statement_at(index))

    def extents_at(self, index: int) -> Iterator[tuple[Placed, Extent]]:
        """The same with what was touched, if any of them is less than its allocation."""
        extents = self._extents.get(self._table.rows[index].statement, ())
        return zip(self.passed_at(index), extents, strict=False)

    def _passed(self, statement: Statement) -> list[Placed]:
        pointers = statement.pointers
        return [each for number, each in self.placed.items() if pointers is None or number in pointers]


def _describe(extent: Extent, placed: Placed, position: int) -> None:
    extent.start, extent.run, extent.dimensions = placed.address, placed.run, len(placed.steps)
    for dimension, (stride, count) in enumerate(placed.steps):
        extent.strides[dimension], extent.counts[dimension] = stride, count
    extent.storage, extent.storage_size = placed.allocation.address, placed.allocation.size
    extent.position, extent.first_inside, extent.first_outside = position, NEVER, NEVER
