"""MODE, the timers, and the other registers that s_getreg and s_setreg reach."""

import functools
from collections.abc import Callable

from wavetank import isa
from wavetank.isa.instruction import Instruction, Scalar
from wavetank.isa.targets import Target
from wavetank.native import flow
from wavetank.native.types import Type, i64, u32, u64
from wavetank.native.values import Value, constant
from wavetank.semantics import mode, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define, operation
from wavetank.semantics.state import PRIVATE_BASE, SHARED_BASE, Status

REAL_TIME_KHZ = 100_000  # The rate that the ISA defines for the constant clock.
_FLAT_SCRATCH = {"FLAT_SCR_LO": Scalar.FLAT_SCRATCH, "FLAT_SCR_HI": Scalar.FLAT_SCRATCH + 1}
# SCHED_MODE has software resolve some dependencies in the hardware's place, which changes no result.
_WRITABLE = ("MODE", "SCHED_MODE", *_FLAT_SCRATCH)
_ALIKE = targets.agreeing_on("hardware_registers")
# TRAPSTS.MEM_VIOL, which gfx8 code clears and polls around a GWS instruction. It is always 0, since a
# memory violation ends the launch.
_MEMORY_VIOLATION = 3 | 8 << 6


def _set_mode(c: Context, field: int, bits: Value) -> None:
    """Change bits of MODE, and go on in the translation for its new value. Nothing may follow this."""
    new = c.wave.mode & ~field | bits.to(i64) & field
    index = mode.table_index(new)
    table = c.wave.dispatch.tables[index]
    with flow.when(flow.rarely(table.address == 0)):
        c.wave.detail = index
        c.stop(Status.NEW_MODE, again=True)
    position = c.next_op - c.wave.table.ops.address
    c.wave.mode, c.wave.table = new, table
    flow.leave(table.ops.address + position)


def _read_clock(c: Context) -> Value:
    now: Value = c.wave.clock
    c.wave.clock = now + 1  # Without the timing model, this keeps two readings apart.
    return now


def _real_time(c: Context) -> Value:
    ticks: Value = _read_clock(c) * REAL_TIME_KHZ // c.wave.dispatch.clock_khz
    return ticks


def _status(c: Context) -> Value:
    valid = 1 << 16
    has_scc = "WAVE_STATE_PRIV" not in targets.asking(c, "hardware_registers").table("hardware_registers")
    return (c.scc & int(has_scc)).to(u32) | (c.exec == 0).to(u32) << 9 | (c.vcc == 0).to(u32) << 10 | valid


_READERS: dict[str, Callable[[Context], Value]] = {
    "MODE": lambda c: c.wave.mode,
    "STATUS": _status,
    "SH_MEM_BASES": lambda c: constant(u32, PRIVATE_BASE >> 48 | SHARED_BASE >> 32),
    "FLAT_SCR_LO": lambda c: c.sgpr(Scalar.FLAT_SCRATCH),
    "FLAT_SCR_HI": lambda c: c.sgpr(Scalar.FLAT_SCRATCH + 1),
    **dict.fromkeys(("HW_ID", "HW_ID1"), lambda c: c.wave.hardware_id),
    **dict.fromkeys(("XCC_ID", "HW_ID2"), lambda c: c.wave.hardware_id >> 32),
    "SHADER_CYCLES": lambda c: _read_clock(c) & 0xFFFFF,
    "SHADER_CYCLES_LO": _read_clock,
    "SHADER_CYCLES_HI": lambda c: _read_clock(c) >> 32,
    "SCRATCH_BASE_LO": lambda c: c.sgpr(Scalar.FLAT_SCRATCH),
    "SCRATCH_BASE_HI": lambda c: c.sgpr(Scalar.FLAT_SCRATCH + 1),
    "STATE_PRIV": lambda c: c.scc.to(u32) << 9,
}


def _name(register: int, target: str | Target) -> str:
    """Empty if the target has no such register."""
    numbers = isa.target(target).numbers("hardware_registers")
    return next((name for name, number in numbers.items() if number == register), "").removeprefix("WAVE_")


def _field(simm16: int) -> tuple[int, int, int]:
    """The register, the field's offset, and its mask in place."""
    offset, width = simm16 >> 6 & 31, (simm16 >> 11) + 1
    return simm16 & 63, offset, ((1 << width) - 1 << offset) & 0xFFFFFFFF


def _unreadable(instruction: Instruction, target: str) -> str | None:
    simm16 = instruction.modifiers.get("simm16", 0)
    register = _field(simm16)[0]
    known = _name(register, target) in _READERS or simm16 == _MEMORY_VIOLATION
    return None if known else f"hardware register {register} is not simulated"


def _unwritable(instruction: Instruction, target: str) -> str | None:
    simm16 = instruction.modifiers.get("simm16", 0)
    register = _field(simm16)[0]
    known = _name(register, target) in _WRITABLE or simm16 == _MEMORY_VIOLATION
    return None if known else f"writing hardware register {register} is not simulated"


@operation("s_getreg_b32", static=("simm16",), uses_target=True, alike=_ALIKE, refuse=_unreadable)
def _get_register(c: Context) -> None:
    if c.modifier("simm16") == _MEMORY_VIOLATION:
        return c.set_scalar("dst", constant(u32, 0))
    register, offset, field = _field(c.modifier("simm16"))
    read = _READERS[_name(register, targets.asking(c, "hardware_registers"))]
    c.set_scalar("dst", (read(c).to(u32) & field) >> offset)


@operation(
    "s_setreg_b32 s_setreg_imm32_b32",
    static=("simm16",),
    uses_target=True,
    alike=_ALIKE,
    refuse=_unwritable,
)
def _set_register(c: Context) -> None:
    if c.modifier("simm16") == _MEMORY_VIOLATION:
        return
    register, offset, field = _field(c.modifier("simm16"))
    bits = c.scalar("src0") << offset
    name = _name(register, targets.asking(c, "hardware_registers"))
    if name == "MODE":
        return _set_mode(c, field, bits)
    if number := _FLAT_SCRATCH.get(name):
        c.set_sgpr(number, c.sgpr(number) & ~field | bits & field)


define("s_round_mode", lambda c: _set_mode(c, 0x0F, c.immediate("simm16")))
define("s_denorm_mode", lambda c: _set_mode(c, 0xF0, c.immediate("simm16") << 4))
define(
    "s_setvskip",
    lambda c: _set_mode(c, mode.VSKIP, -(c.scalar("src0") >> c.scalar("src1") & 1)),
)


def _set_m0(c: Context, field: int, bits: Value) -> None:
    c.set_sgpr(Scalar.M0, c.m0 & ~field | bits & field)


@operation("s_set_gpr_idx_on")
def _start_indexing(c: Context) -> None:
    enables = c.scalar("src1") | c.immediate("simm16")
    _set_m0(c, 0xF0FF, c.scalar("src0") & 0xFF | enables << 12)
    _set_mode(c, mode.GPR_INDEXING, constant(u32, -1))


define("s_set_gpr_idx_off", lambda c: _set_mode(c, mode.GPR_INDEXING, constant(u32, 0)))
define("s_set_gpr_idx_idx", lambda c: _set_m0(c, 0xFF, c.scalar("src0")))
define("s_set_gpr_idx_mode", lambda c: _set_m0(c, 0xF000, c.immediate("simm16") << 12))


def _shader_engine(c: Context) -> Value:
    engine = targets.asking(c, "hw_id").fields("hw_id")["engine"]
    number: Value = c.wave.hardware_id >> engine.first & engine.mask
    return number


_ANSWERS: dict[str, Callable[[Context], Value]] = {
    "RTN_GET_REALTIME": _real_time,
    "RTN_GET_SE_AID_ID": _shader_engine,
}


def _answer(message: int, target: str | Target) -> Callable[[Context], Value] | None:
    names = isa.target(target).numbers("messages")
    return next(
        (answer for name, answer in _ANSWERS.items() if name in names and names[name] == message), None
    )


def _other_request(instruction: Instruction, target: str) -> str | None:
    is_known = _answer(instruction.modifiers["simm16"], target)
    return (
        None
        if is_known
        else "only the messages that read the real-time clock and the shader engine are simulated"
    )


def _request(type: Type, c: Context) -> None:
    answer = _answer(c.modifier("simm16"), targets.asking(c, "messages"))
    assert answer, "translation refuses other messages"
    c.set_scalar("dst", answer(c).to(type))


define("s_memtime", lambda c: c.set_scalar("dst", _read_clock(c)))
define("s_memrealtime", lambda c: c.set_scalar("dst", _real_time(c)))
for t in (u32, u64):
    emit = functools.partial(_request, t)
    define(f"s_sendmsg_rtn_b{t.bits}", emit, static=("simm16",), uses_target=True, refuse=_other_request)
define("s_get_waveid_in_workgroup", lambda c: c.set_scalar("dst", c.wave.index.to(u32)))
