"""The JIT's code: the emitters of many instructions in one function, with their parameters as constants.

Such a function is (wave, op, fuel) -> op. It starts at any of its entries, and takes one from `fuel` for each
instruction. It gives the next op, with bit 0 set if that op's handler must run it, or 0 as a handler does.
Whatever is unusual is left to the handler, so both tiers give the same bits and stop at the same points.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wavetank.native import flow, linker, ops
from wavetank.native.module import Module, body
from wavetank.native.primitives import call_address
from wavetank.native.types import Type, i64, u32
from wavetank.native.values import Value, constant, select
from wavetank.semantics import floats, handlers
from wavetank.semantics.context import Context
from wavetank.semantics.form import Form
from wavetank.semantics.registry import DEFINITIONS
from wavetank.semantics.state import OP_BYTES, Op, Path, Status, Wave
from wavetank.support import cache

FOR_HANDLER = 1
_MOST_LINES = 900  # Of IR for one instruction. Beside more than that, a call costs little.
# A call to anything but an intrinsic, or a return that does not settle the fuel.
_ESCAPE = re.compile(r'call [^@\n]*@"(?!llvm\.)|(?<!; fuel\n)^ret ', re.MULTILINE)
_FLOAT_ARITHMETIC = re.compile(
    r"= f(add|sub|mul|div|ptrunc|pext) |@\"llvm\.(fma|sqrt|floor|ceil|trunc|round)"
)
# If the second write had to be left to the handler, it would read what the first has written.
_NOT_REPEATABLE = re.compile(r"ds_wrxchg2")


class Step(NamedTuple):
    """One instruction. Positions count dwords from the start of the table."""

    position: int
    form: Form
    parameters: tuple[int, ...]
    paths: int
    is_entry: bool

    @property
    def following(self) -> int:
        return self.position + self.form.size // 4

    @property
    def target(self) -> int | None:
        slot = dict(self.form.immediates).get("branch")
        return None if slot is None else self.following + ((self.parameters[slot] ^ 1 << 31) - (1 << 31)) // 4


def unit(steps: Sequence[Step]) -> linker.Unit:
    """The function for these steps, which are in the order of their positions."""
    symbol = f"stretch_{cache.key(cache.code_key(__file__), repr(steps))}"
    return linker.Unit(symbol, functools.partial(_define, steps, symbol))


def _define(steps: Sequence[Step], symbol: str, module: Module) -> None:
    with module.define(symbol, "i64", ["i64"] * 3):
        _Function(steps).emit()


class _NotInline(Exception):
    pass


class _Function:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps, self.wave = steps, Value(i64, "%p0")
        self.ops: Any = Wave.at(self.wave).table.ops.address
        self.fuel = flow.Variable(i64, ops.load(i64, Value(i64, "%p2"), alias="fuel"))
        targets = {step.target for step in steps}
        self.heads = {
            step.position
            for before, step in zip([None, *steps], steps, strict=False)
            if step.is_entry or step.position in targets or not before or before.following != step.position
        }

    def emit(self) -> None:
        entries = [step.position for step in self.steps if step.is_entry]
        cases = " ".join(f"i64 {position * OP_BYTES}, label %at{position}" for position in entries)
        body().leave(f"switch {Value(i64, '%p1') - self.ops}, label %nowhere [{cases}]", "%nowhere")
        body().add("unreachable")
        blocks: list[list[Step]] = []
        for step in self.steps:
            if step.position in self.heads:
                blocks.append([])
            blocks[-1].append(step)
        for block in blocks:
            self._emit_block(block)
        body().start(body().fresh("end"))

    def _emit_block(self, block: Sequence[Step]) -> None:
        """Fuel is paid for the whole block, and what an early exit leaves undone is given back."""
        body().start(f"%at{block[0].position}")
        with flow.when(flow.rarely(self.fuel.get() < len(block))):
            self.leave(self.op(block[0].position) | FOR_HANDLER, 0)
        self.fuel.set(self.fuel.get() - len(block))
        for done, step in enumerate(block, 1):
            self._emit_step(step, len(block) - done)
        self.go(block[-1].following, 0)
        body().add("unreachable")

    def _emit_step(self, step: Step, later: int) -> None:
        if DEFINITIONS[step.form.name].called:
            return self.call_handler(step, later)
        lines, start = body().lines, len(body().lines)
        try:
            if handlers.has_own_rounding(step.form) or _NOT_REPEATABLE.match(step.form.name):
                raise _NotInline
            context = _Context(self, step, step.form, later)
            context.emit()
            text = "\n".join(lines[start:])
            # LLVM may pick another NaN than it did for the handler, unless the result is tested for one.
            is_exact = context.tests_for_nan or not _FLOAT_ARITHMETIC.search(text)
            if len(lines) - start > _MOST_LINES or _ESCAPE.search(text) or not is_exact:
                raise _NotInline
        except _NotInline:
            del lines[start:]
            self.call_handler(step, later)

    def op(self, position: int) -> Value:
        address: Value = self.ops + position * OP_BYTES
        return address

    def call_handler(self, step: Step, later: int) -> None:
        op: Any = self.op(step.position)
        wave: Any = Wave.at(self.wave)
        result: Any = call_address(Op.at(op).handler, wave.address, op)
        with flow.when(flow.rarely(result != self.op(step.following))):
            is_undone = (result == 0) & (wave.status >= Status.UNTRANSLATED)
            self.leave(result, select(is_undone, constant(i64, later + 1), later))

    def go(self, position: int, undone: int) -> None:
        if position not in self.heads:
            return self.leave(self.op(position), undone)
        self.fuel.set(self.fuel.get() + undone)
        flow.jump(f"%at{position}")

    def leave(self, result: Value, undone: Value | int) -> None:
        ops.store(self.fuel.get() + undone, Value(i64, "%p2"), alias="fuel")
        body().add("; fuel")
        flow.leave(result)


class _Context(Context):
    is_inline = True

    def __init__(self, function: _Function, step: Step, form: Form, later: int) -> None:
        super().__init__(form, function.wave, function.op(step.position))
        self._function, self._step, self._later = function, step, later
        self._has_all_lanes = self.is_vgpr("dst") and not step.paths & Path.SOME_LANES
        self._done = body().fresh("done")
        self.tests_for_nan = False

    def emit(self) -> None:
        if self._has_all_lanes:
            self._leave_to_handler_if(super().exec != -1)
        DEFINITIONS[self.form.name].emit(self)
        flow.jump(self._done, self._done)

    def for_partner(self, form: Form) -> Context:
        partner = _Context(self._function, self._step, form, self._later)
        partner.float_result = self.float_result  # type: ignore[method-assign]
        return partner

    def _parameter(self, slot: int, type: Type = u32) -> Value:
        low, high = (*self._step.parameters, 0, 0)[slot : slot + 2]
        return constant(type.unsigned, low | high << 32).view(type)

    @property
    def exec(self) -> Value:
        return constant(self.mask_type, -1) if self._has_all_lanes else super().exec

    def take(self, path: Path) -> None:
        pass

    def has_room_for(self, path: Path) -> bool:
        return bool(self._step.paths & path)

    def slowly(self, general: Callable[[], Sequence[Value]], like: Sequence[Value] = ()) -> Sequence[Value]:
        """A rare case leaves the function, which keeps what is known on the usual path intact."""
        if self._step.paths & Path.BY_LANE:
            self._function.call_handler(self._step, self._later)
            flow.jump(self._done)
        else:
            self._leave_to_handler()
        return like

    def record(self, **fields: Value | int) -> None:
        pass

    def float_result(self, value: Value) -> None:
        self.tests_for_nan = True
        is_nan = floats.is_nan(value) if value.type.bits == 16 else value != value
        self._leave_to_handler_if(self.ballot(is_nan) & self.exec != 0)

    def branch(self) -> None:
        assert self._step.target is not None
        self._function.go(self._step.target, self._later)

    def jump(self, address: Value) -> None:
        raise _NotInline

    def stop(self, status: Status, again: bool = False) -> None:
        if again:
            raise _NotInline
        self.wave.op, self.wave.status = Op.at(self.next_op), status
        self._function.leave(constant(i64, 0), self._later)

    def _leave_to_handler_if(self, condition: Value) -> None:
        with flow.when(flow.rarely(condition)):
            self._leave_to_handler()

    def _leave_to_handler(self) -> None:
        self._function.leave(self.op.address | FOR_HANDLER, self._later + 1)
