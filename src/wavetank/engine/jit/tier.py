"""The second tier: finds the stretches in which the interpreter spends its time, and compiles them.

WAVETANK_JIT=0 turns it off. WAVETANK_JIT=always compiles everything at once, which is for testing it.
"""

import os
import warnings
from contextlib import suppress
from typing import Annotated

import numpy as np

from wavetank.engine.jit import stretches
from wavetank.engine.memory.allocation import untouched
from wavetank.engine.program import Program
from wavetank.native import Array, Length, Struct, compiled, linker
from wavetank.native.primitives import below, call_address
from wavetank.native.structs import size_of
from wavetank.semantics import inlining, mode
from wavetank.semantics.inlining import FOR_HANDLER, Step
from wavetank.semantics.state import OP_BYTES, Op, Path, Status, Wave
from wavetank.support.errors import Error

SAMPLE_PERIOD = 1009  # Interpreted instructions. A prime does not fall in step with a loop.
_FIRST_LOOK = 200_000  # Instructions of a kernel, over all its launches, before sampling is worth its cost.

# Prices, in interpreted instructions, for each instruction of a stretch.
_LOAD_PRICE = 2_000
_BUILD_PRICE = 700_000
_LEAST_USE = 20_000
# A build pays off only when the code has run for as long as the build takes. But it is cached, and so each
# kernel may spend this much ahead of time, which is about half a second.
_ADVANCE = 200_000_000

_ALL_FAST_PATHS = Path.CONTIGUOUS | Path.UNIFORM | Path.SCRATCH


class Spot(Struct):
    """What the JIT knows of one dword of code."""

    code: int  # A function of `inlining` that has an entry here, or 0.
    samples: int


class Tier(Struct):
    """One host thread's way into a kernel's compiled code."""

    ops: int  # The address of the table of the kernel's first MODE. Others are only interpreted.
    size: int  # In bytes.
    spots: Array[Spot]
    until_sample: int
    samples: int
    fuel: Annotated[Array[int], Length(1)]

    @compiled
    def run_wave(self, wave: Wave, limit: int) -> int:
        """As `interpreter.run_wave`."""
        op, left = wave.op, limit
        while left > 0:
            if below(op.address - self.ops, self.size):
                code = self.spots[(op.address - self.ops) // OP_BYTES].code
                if code:
                    self.fuel[0] = left
                    following = call_address(code, wave.address, op.address, self.fuel.address)
                    left = self.fuel[0]
                    if not following:
                        return limit - left
                    op = Op.at(following & ~FOR_HANDLER)
                    if not following & FOR_HANDLER or left == 0:
                        continue
            if not op.handler:
                wave.status = Status.UNTRANSLATED
                break
            self._count(op)
            following = call_address(op.handler, wave.address, op.address)
            if not following:
                return limit - left + (wave.status < Status.UNTRANSLATED)
            op, left = Op.at(following), left - 1
        wave.op = op
        return limit - left

    @compiled
    def _count(self, op: Op) -> None:
        self.until_sample -= 1
        if self.until_sample <= 0:
            self.until_sample = SAMPLE_PERIOD
            self.samples += 1
            if below(op.address - self.ops, self.size):
                self.spots[(op.address - self.ops) // OP_BYTES].samples += 1


class _Stretch:
    def __init__(self, steps: list[Step]) -> None:
        self.steps, self.positions = steps, np.array([step.position for step in steps])
        self.paths: list[int] | None = None  # Those for which its code was built.
        self.next_look = _LOAD_PRICE * len(steps)


class Jit:
    """The compiled code of one `Program`, which must be passed to each call."""

    def __init__(self) -> None:
        self.tier: Tier | None = None
        self.builds = 0  # The stretches that it has built or loaded.
        self._executed = self._translated = self._seen = 0
        self._advance = _ADVANCE
        self._stretches: list[_Stretch] = []
        self._setting = os.environ.get("WAVETANK_JIT", "")
        self.is_eager = self._setting == "always"

    def look(self, program: Program, executed: int) -> None:
        """Called between turns, with the number of instructions since the last call."""
        self._executed += executed
        if self.is_eager:
            with suppress(Error):  # The first wave reports it.
                if not program.steps:
                    program.translate(mode.table_index(program.kernel.descriptor.mode), program.entry)
            self.compile_all(program, _ALL_FAST_PATHS)
        elif self.tier is None:
            if self._executed >= _FIRST_LOOK:
                self.prepare(program)
        elif self.tier.samples - self._seen >= 100 + self._translated // 16:
            self._seen = self.tier.samples
            self._compile_hot(program)

    def prepare(self, program: Program) -> None:
        """Begin to take samples. Waves that load to LDS take turns too short for compiled code."""
        if self.tier is None and self._setting != "0" and not program.loads_to_lds:
            self._start(program)

    def compile_all(self, program: Program, paths: int = 0) -> None:
        """Build every stretch, with these paths besides those that have been taken."""
        if self._refresh(program):
            for stretch in self._stretches:
                self._install(stretch, [paths | taken for taken in self._paths(stretch)])

    def another_tier(self) -> Tier | None:
        """For another host thread. It shares the code and the samples."""
        return self.tier and Tier(ops=self.tier.ops, size=self.tier.size, spots=self.tier.spots)

    def _start(self, program: Program) -> None:
        table = program.table(mode.table_index(program.kernel.descriptor.mode))
        spots: Array[Spot] = Array.over(Spot, untouched(len(table.ops) * size_of(Spot), "compiled code"))
        self._ops, self._spots = table.ops.numpy(), spots.numpy()
        self.tier = Tier(ops=table.ops.address, size=len(table.ops) * OP_BYTES, spots=spots)

    def _refresh(self, program: Program) -> bool:
        """Cut the code anew if more of it has been translated. Code that is built already stays valid."""
        if self.tier is None:
            self._start(program)
        if self._translated == len(program.steps):
            return False
        self._translated = len(program.steps)
        steps = sorted(program.steps.values())
        effects = [program.instruction_of(step).effects for step in steps]
        self._stretches = [_Stretch(each) for each in stretches.cut(steps, effects)]
        return True

    def _compile_hot(self, program: Program) -> None:
        self._refresh(program)
        samples = self._spots["samples"]
        for stretch in self._stretches:
            if (used := SAMPLE_PERIOD * int(samples[stretch.positions].sum())) >= stretch.next_look:
                paths = self._paths(stretch)
                if paths == stretch.paths or self._try(stretch, paths, used):
                    samples[stretch.positions] = used = 0
                stretch.next_look = max(used * 5 // 4, _LOAD_PRICE * len(stretch.steps))

    def _try(self, stretch: _Stretch, paths: list[int], used: int) -> bool:
        shortfall = max(_BUILD_PRICE * len(stretch.steps) - used, 0)
        if not linker.is_cached(_unit(stretch, paths)):
            if shortfall > self._advance or used < _LEAST_USE * len(stretch.steps):
                return False
            self._advance -= shortfall
        try:
            self._install(stretch, paths)
        except RuntimeError as error:  # From LLVM. The interpreter gives the same result.
            warnings.warn(f"the JIT failed, so this code stays interpreted: {error}", stacklevel=1)
            stretch.paths = paths
        return True

    def _paths(self, stretch: _Stretch) -> list[int]:
        paths: list[int] = self._ops["paths"][stretch.positions].tolist()
        return paths

    def _install(self, stretch: _Stretch, paths: list[int]) -> None:
        (code,) = linker.load([_unit(stretch, paths)])
        self._spots["code"][[step.position for step in stretch.steps if step.is_entry]] = code
        stretch.paths = paths
        self.builds += 1


def _unit(stretch: _Stretch, paths: list[int]) -> linker.Unit:
    return inlining.unit([step._replace(paths=path) for step, path in zip(stretch.steps, paths, strict=True)])
