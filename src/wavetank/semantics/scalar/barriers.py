"""The workgroup's barrier. `engine.dispatch.barrier` lets the waves that wait there go on."""

from typing import Any

from wavetank.isa import barriers
from wavetank.isa.instruction import Instruction
from wavetank.native import flow
from wavetank.native.types import i32, i64, u32
from wavetank.native.values import Value, constant, select
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define, operation
from wavetank.semantics.state import Fault, Status


def signal(wave: Any) -> None:
    """Emit a wave's arrival at a split barrier."""
    group = wave.group
    group.signals, group.signalled = group.signals + 1, group.signalled | constant(i64, 1) << wave.index


def _other_barrier(instruction: Instruction, target: str) -> str | None:
    is_known = barriers.number(instruction) in (barriers.WORKGROUP, barriers.TRAP)
    return None if is_known else "only the workgroup's barrier, -1, is simulated"


def _live_waves(c: Context) -> Value:
    count = flow.Variable(i64, 0)
    with flow.count(c.wave.group.wave_count) as index:
        count.set(count.get() + (c.wave.group.waves[index].status != Status.ENDED).to(i64))
    return count.get()


def _is_in_use(c: Context) -> Value:
    """A group of one wave has no barrier, and only the trap handler has the other one."""
    number = c.scalar("src0", i32) if c.has("src0") else c.immediate("simm16") << 16 >> 16
    in_use: Value = (number == barriers.WORKGROUP) & (c.wave.group.wave_count > 1)
    return in_use


@operation("s_barrier_signal", refuse=_other_barrier)
def _signal(c: Context) -> None:
    with flow.when(_is_in_use(c)):
        signal(c.wave)


@operation("s_barrier_signal_isfirst", refuse=_other_barrier)
def _signal_and_tell(c: Context) -> None:
    c.set_scc(_is_in_use(c) & (c.wave.group.signals == 0))
    _signal(c)


@operation("s_barrier_wait", refuse=_other_barrier)
def _wait(c: Context) -> None:
    group = c.wave.group
    with flow.when(_is_in_use(c)):
        # Such a wave goes on only if another signals twice, which is a fault too.
        with flow.when(flow.rarely(group.signalled >> c.wave.index & 1 == 0)):
            c.fail(Fault.UNSIGNALLED_WAIT)
        c.stop(Status.AT_BARRIER)


@operation("s_get_barrier_state", refuse=_other_barrier)
def _state(c: Context) -> None:
    """The count starts again when the barrier is complete, though the waves are let go only later."""
    members, signals = _live_waves(c), c.wave.group.signals
    signals = select(_is_in_use(c) & (signals < members), signals, 0)
    c.set_scalar("dst", (signals << 16 | members << 4 | 1).to(u32))


define("s_barrier", lambda c: c.stop(Status.AT_BARRIER))
