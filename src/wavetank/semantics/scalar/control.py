"""Branches, calls and the instructions that only steer timing."""

import functools
from collections.abc import Callable

from wavetank.isa import targets
from wavetank.isa.instruction import Instruction, Scalar
from wavetank.native import flow
from wavetank.native.types import boolean, i64, u64
from wavetank.native.values import Value, constant, select
from wavetank.semantics import mode
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define, operation
from wavetank.semantics.state import Fault, Status

_ABORT = 2  # The trap that assert and __builtin_trap use.
_SLEEP_CYCLES = 64

# Memory is coherent and every instruction completes at once, so these change no register and no byte.
# The timing model gives the waits, hints and cache operations their effect.
define(
    """
    s_nop v_nop v_pipeflush v_clrexcp s_version s_clause s_delay_alu s_setprio s_wakeup s_wait_idle
    s_waitcnt{,_vscnt,_vmcnt,_expcnt,_lgkmcnt,_depctr} s_inst_prefetch s_set_inst_prefetch_distance
    s_{inc,dec}perflevel s_ttracedata{,_imm} s_icache_inv s_gl1_inv s_atc_probe{,_buffer}
    s_dcache_{inv,wb}{,_vol} s_dcache_discard{,_x2}
    buffer_{gl0_inv,gl1_inv,wbinvl1,wbinvl1_vol,wbl2,invl2,inv} global_{inv,wb,wbinv}
    s_wait_{alu,loadcnt,storecnt,samplecnt,bvhcnt,expcnt,dscnt,kmcnt,loadcnt_dscnt,storecnt_dscnt}
    s_prefetch_{inst,data}{,_pc_rel} s_buffer_prefetch_data
    """,
    lambda c: None,
)

define("s_endpgm", lambda c: c.stop(Status.ENDED))
define("v_illegal s_code_end", lambda c: c.fail(Fault.ILLEGAL))
define("s_branch", lambda c: c.branch())
define("s_getpc_b64", lambda c: c.set_scalar("dst", c.next_pc))
define("s_setpc_b64", lambda c: c.jump(c.scalar("src0", u64)))


# Only a wave that was launched with dynamic VGPRs gets any.
define("s_alloc_vgpr", lambda c: c.set_scc(constant(boolean, 0)))


def _sleeps_for_ever(instruction: Instruction, target: str) -> str | None:
    for_ever = instruction.modifiers.get("simm16", 0) >> 15 and targets.target(target).has("sleep_for_ever")
    return "a sleep that only another wave or the host ends is not simulated" if for_ever else None


@operation("s_sleep s_sleep_var", static=("simm16",), refuse=_sleeps_for_ever)
def _sleep(c: Context) -> None:
    """Without the timing model, this lets a wave that sleeps until some time get there in as few rounds."""
    c.wave.clock = c.wave.clock + ((c.scalar("src0") | c.modifier("simm16")) & 127).to(i64) * _SLEEP_CYCLES
    c.stop(Status.YIELDED)


def _other_trap(instruction: Instruction, target: str) -> str | None:
    is_abort = instruction.modifiers.get("simm16", 0) & 0xFF == _ABORT
    return None if is_abort else "there is no trap handler or debugger; only s_trap 2 is simulated"


def _other_message(instruction: Instruction, target: str) -> str | None:
    own, message = targets.target(target), instruction.modifiers.get("simm16")
    frees_vgprs = own.has("dealloc_vgprs") and message == own.numbers("messages")["DEALLOC_VGPRS"]
    return (
        None if frees_vgprs else "messages to the host, the trap handler and graphics units are not simulated"
    )


define("s_trap", lambda c: c.fail(Fault.TRAP), refuse=_other_trap)
define("s_sendmsg", lambda c: None, refuse=_other_message)


def _branch_if(condition: Callable[[Context], Value], c: Context) -> None:
    with flow.when(condition(c)):
        c.branch()


_CONDITIONS: dict[str, Callable[[Context], Value]] = {
    "scc0": lambda c: ~c.scc,
    "scc1": lambda c: c.scc,
    "vccz": lambda c: c.vcc == 0,
    "vccnz": lambda c: c.vcc != 0,
    "execz": lambda c: c.exec == 0,
    "execnz": lambda c: c.exec != 0,
}
for name, condition in _CONDITIONS.items():
    define(f"s_cbranch_{name}", functools.partial(_branch_if, condition))


@operation("s_swappc_b64")
def _call_register(c: Context) -> None:
    target = c.scalar("src0", u64)
    c.set_scalar("dst", c.next_pc)
    c.jump(target)


@operation("s_call_b64")
def _call(c: Context) -> None:
    c.set_scalar("dst", c.next_pc)
    c.branch()


@operation("s_subvector_loop_begin")
def _begin_halves(c: Context) -> None:
    low, high = c.sgpr(Scalar.EXEC), c.sgpr(Scalar.EXEC + 1)
    with flow.when(low | high == 0):
        c.branch()
    c.set_scalar("dst", select(low == 0, 0, high))
    c.set_sgpr(Scalar.EXEC + 1, select(low == 0, high, 0))


@operation("s_subvector_loop_end")
def _end_halves(c: Context) -> None:
    low, high, saved = c.sgpr(Scalar.EXEC), c.sgpr(Scalar.EXEC + 1), c.scalar("dst")
    with flow.when(high != 0):
        c.set_sgpr(Scalar.EXEC, saved)
    with flow.when((high == 0) & (saved != 0)):
        c.set_sgpr(Scalar.EXEC, saved.to(u64) << 32)
        c.set_scalar("dst", low)
        c.branch()


def _stack_depth(c: Context) -> Value:
    depth: Value = c.wave.mode >> mode.BRANCH_STACK_SHIFT & 7
    return depth


def _set_stack_depth(c: Context, depth: Value) -> None:
    c.wave.mode = c.wave.mode & ~(7 << mode.BRANCH_STACK_SHIFT) | (depth & 7) << mode.BRANCH_STACK_SHIFT


@operation("s_cbranch_g_fork s_cbranch_i_fork")
def _fork(c: Context) -> None:
    """Run the side with fewer lanes first, and push the other on the stack in the lowest SGPRs."""
    target = c.scalar("src1", i64) if c.has("src1") else c.next_pc + c.immediate("branch").to(i64)
    taken, other = c.scalar("src0", u64) & c.exec, ~c.scalar("src0", u64) & c.exec
    with flow.when((taken == 0) | (other == 0)):
        c.jump(select(other == 0, target, c.next_pc))
    other_first, depth = other.bit_count() < taken.bit_count(), _stack_depth(c)
    c.set_sgpr(4 * depth, select(other_first, taken, other))
    c.set_sgpr(4 * depth + 2, select(other_first, target, c.next_pc))
    _set_stack_depth(c, depth + 1)
    c.set_sgpr(Scalar.EXEC, select(other_first, other, taken))
    c.jump(select(other_first, c.next_pc, target))


@operation("s_cbranch_join")
def _join(c: Context) -> None:
    with flow.when(_stack_depth(c) != c.scalar("src0").to(i64)):
        depth = _stack_depth(c) - constant(i64, 1) & 7
        _set_stack_depth(c, depth)
        c.set_sgpr(Scalar.EXEC, c.sgpr(4 * depth, u64))
        c.jump(c.sgpr(4 * depth + 2, u64))
