"""One host thread's share of a launch. See `parallel` for the whole scheme."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.dispatch import waves
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.interpreter import LONG_TURN, Scheduler, step, wave_turn
from wavetank.engine.jit.tier import Tier
from wavetank.engine.memory.allocation import untouched
from wavetank.isa import effects
from wavetank.isa.instruction import Instruction, Pipe
from wavetank.native import U8, Array, Struct, compiled
from wavetank.native.primitives import copy
from wavetank.native.structs import size_of
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.state import OP_BYTES, Access, Dispatch, Fault, Group, Memory, Op, Status, Wave

LOG_BYTES = 64 << 20  # Of atomics that one thread may put off.


class Worker(Struct):
    scheduler: Scheduler
    atomics: Array[U8]  # By `Op.index`: the size of an atomic that may be put off, and otherwise 0.
    log: int  # The address of copies of the waves that stood at those.
    logged: int  # In bytes.
    entry_bytes: int

    @compiled
    def advance(self, until: int) -> Wave | None:
        """As `Scheduler.advance`."""
        while True:
            wave = self.scheduler.advance(until)
            if wave is None or wave.status != Status.FAULTED or not self._can_put_off(wave):
                return wave
            wave.status = Status.READY
            copy(self.log + self.logged, wave.address, self.entry_bytes)
            self.logged += self.entry_bytes
            wave.op = Op.at(wave.op.address + self.atomics[wave.op.index] // 4 * OP_BYTES)
            self.scheduler.charge(wave, 1)

    @compiled
    def _can_put_off(self, wave: Wave) -> bool:
        if wave.fault != Fault.WRITE or not self.atomics[wave.op.index]:
            return False
        is_watched = region_of(wave, wave.op, wave.detail).read_marks != 0
        has_room = self.logged + self.entry_bytes <= LOG_BYTES
        return is_watched and has_room and wave.access.lds_lanes | wave.access.swizzled == 0

    @compiled
    def replay(self, start: int, stop: int, memory: Memory) -> bool:
        """Do the atomics in this part of the log. False if one faults."""
        for offset in range(start, stop, self.entry_bytes):
            wave = Wave.at(self.log + offset)
            wave.memory = memory
            if not step(wave):
                return False
        return True


def is_atomic(instruction: Instruction) -> bool:
    """On device memory."""
    return instruction.effects.access is effects.Access.ATOMIC and instruction.pipe is not Pipe.LDS


def new(execution: Execution, tier: Tier | None) -> tuple[Worker, list[NDArray[Any]]]:
    """A worker with one slot of its own, and the host memory that must live as long as it does."""
    plan, dispatch = _twin(waves.Plan, execution.plan), _twin(Dispatch, execution.plan.dispatch)
    sizes = plan.slot_bytes, plan.waves_per_group * plan.scratch_stride, LOG_BYTES
    storage = [untouched(size, "a thread's registers") for size in sizes]
    plan.slots, plan.scratch, log = (part.ctypes.data for part in storage)
    plan.dispatch, plan.access = dispatch, Access()
    resident = Array.zeros(Group | None, 1)
    atomics = [each.size if is_atomic(each) else 0 for each in execution.program.instructions]
    worker = Worker(
        scheduler=Scheduler(
            plan=plan,
            resident=resident,
            slot_count=1,
            turn=LONG_TURN,
            wave_turn=wave_turn(execution),
            tier=tier,
        ),
        atomics=Array.of(np.array(atomics, np.uint8)),
        log=log,
        entry_bytes=waves.WAVE_HEADER_BYTES + 4 * plan.lanes * dispatch.vgprs,
    )
    return worker, storage


def _twin(kind: type[Struct], original: Struct) -> Any:
    twin = kind()
    ctypes.memmove(twin.address, original.address, size_of(kind))
    return twin
