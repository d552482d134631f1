"""Runs a few workgroups without timing, and notes what their waves did: the evidence that advice reads."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.dispatch import barrier
from wavetank.engine.dispatch.request import Request
from wavetank.engine.dispatch.resumable import Resumable
from wavetank.engine.dispatch.waves import start_group
from wavetank.engine.memory.allocation import untouched
from wavetank.engine.memory.undo import Undo, undoing
from wavetank.isa.instruction import Scalar
from wavetank.native import I32, U8, U32, Array, Length, Struct, compiled
from wavetank.native.primitives import copy
from wavetank.native.structs import size_of
from wavetank.semantics.state import MAX_LANES, Group, Status, Wave
from wavetank.support.errors import Error

REPEATS = 16  # Of each instruction by each wave, so that a long loop leaves room for what follows it.
MAX_STEPS = 1 << 17
MAX_TOUCHES = 1 << 14
MAX_INSTRUCTIONS = 2_000_000  # Of one workgroup, which may be waiting for another.
_MAX_WAVES = 32
_TURN = 16


class Step(Struct):
    """One executed instruction."""

    index: I32  # `Op.index`.
    group: I32  # Its place among those surveyed.
    wave: I32
    touch: I32  # -1 if it touched no memory.
    mask: int  # EXEC.


class Touch(Struct):
    """The fields of an `Access`."""

    lanes: int
    lds_lanes: int
    size: int
    lds_parts: int
    addresses: Annotated[Array[int], Length(MAX_LANES)]
    offsets: Annotated[Array[U32], Length(2 * MAX_LANES)]


class Survey(NamedTuple):
    steps: NDArray[Any]  # In the order of execution.
    touches: NDArray[Any]
    faulted: bool  # As a workgroup may, for want of what others should have written first.


class Surveyor(Struct):
    undo: Undo
    group: Group
    position: int
    executed: int
    repeats: Array[U8]  # By `Op.index` and wave.
    steps: Array[Step]
    step_count: int
    touches: Array[Touch]
    touch_count: int

    @compiled
    def run(self) -> Wave | None:
        """Give the waves short turns until all have ended. Returns one that the host must serve first."""
        while self.executed < MAX_INSTRUCTIONS:
            before = self.executed
            for index in range(self.group.wave_count):
                wave = self.group.waves[index]
                assert wave is not None
                if not self._turn(wave):
                    return wave
            if self.executed == before and not barrier.release(self.group):
                break
        return None

    @compiled
    def _turn(self, wave: Wave) -> bool:
        for _ in range(_TURN):
            if wave.status > Status.YIELDED:
                break
            wave.status = Status.READY
            index, mask = wave.op.index, wave.sgpr[Scalar.EXEC]
            if wave.lane_count > MAX_LANES // 2:
                mask |= wave.sgpr[Scalar.EXEC + 1] << MAX_LANES // 2
            wave.access.lanes = wave.access.lds_lanes = 0
            if not self.undo.step(wave):
                return False
            self.executed += 1
            wave.clock += 1
            place = index * _MAX_WAVES + wave.index
            if self.repeats[place] < REPEATS and self.step_count < MAX_STEPS:
                self.repeats[place] += 1
                self._note(wave, index, mask)
        return True

    @compiled
    def _note(self, wave: Wave, index: int, mask: int) -> None:
        step, access = self.steps[self.step_count], wave.access
        self.step_count += 1
        step.index, step.group, step.wave, step.mask, step.touch = index, self.position, wave.index, mask, -1
        if access.lanes | access.lds_lanes and self.touch_count < MAX_TOUCHES:
            step.touch, touch = self.touch_count, self.touches[self.touch_count]
            self.touch_count += 1
            touch.lanes, touch.lds_lanes = access.lanes, access.lds_lanes
            touch.size, touch.lds_parts = access.size, access.lds_parts
            copy(touch.addresses.address, access.addresses.address, 8 * MAX_LANES)
            copy(touch.offsets.address, access.offsets.address, 8 * MAX_LANES)


class _SurveyRun(Resumable):
    """One workgroup at a time, in the first slot."""

    def _set_up(self) -> None:
        self.surveyor = Surveyor(
            steps=Array.over(Step, untouched(MAX_STEPS * size_of(Step), "a survey")),
            touches=Array.over(Touch, untouched(MAX_TOUCHES * size_of(Touch), "a survey")),
        )

    def start(self, position: int, number: int) -> None:
        room = (max(span.stop for span in self.execution.program.code.code) // 4 + 1) * _MAX_WAVES
        self.surveyor.repeats = Array.over(U8, untouched(room, "a survey"))
        self.surveyor.group = start_group(self.execution.plan, 0, number)
        self.surveyor.position, self.surveyor.executed = position, 0

    @property
    def executed(self) -> int:
        return self.surveyor.executed

    @property
    def finished_groups(self) -> int:
        return self.surveyor.position

    def _run(self, until: int) -> Wave | None:
        return self.surveyor.run()

    def _attend(self, wave: Wave, until: int) -> bool:
        """The surveyor has a limit of its own."""
        self.execution.serve(wave)
        return True


def survey(request: Request, numbers: Iterable[int]) -> Survey:
    """Of the workgroups with these numbers. Memory is left as it was."""
    faulted = False
    with _SurveyRun(request, 1, silent=True) as run, undoing(request.memory.native) as undo:
        surveyor = run.surveyor
        surveyor.undo = undo
        for position, number in enumerate(numbers):
            run.start(position, number)
            try:
                run.finish()
            except Error:
                faulted = True
    steps, touches = surveyor.steps.numpy(), surveyor.touches.numpy()
    return Survey(np.array(steps[: surveyor.step_count]), np.array(touches[: surveyor.touch_count]), faulted)
