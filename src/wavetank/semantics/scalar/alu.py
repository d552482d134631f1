"""Scalar arithmetic, logic and comparisons."""

import functools
import operator
from collections.abc import Callable

from wavetank.isa.instruction import Scalar
from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, i8, i16, i32, i64, u16, u32, u64
from wavetank.native.values import Value, constant, select
from wavetank.semantics import bits, signature, targets
from wavetank.semantics.bits import wide
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define

Function = Callable[..., Value | tuple[Value, Value]]
_MAX_ALIKE = targets.agreeing_on("s_max_tie_sets_scc")


def salu(names: str, types: str, function: Function) -> None:
    """Define an operation on scalar sources.

    A mask among the sources is SCC. A mask among the results sets SCC: to the function's second result,
    or else to whether the first is not zero. SOPK's immediate is the source that has no operand.
    """
    define(names, functools.partial(_emit, signature.parse(types), function))


def _emit(types: signature.Signature, function: Function, c: Context) -> None:
    returned = function(*(_source(c, index, type) for index, type in enumerate(types.sources)))
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if types.results[0] != boolean:
        results[0] = results[0].to(types.results[0])
        c.set_scalar("dst", results[0])
    if boolean in types.results:
        c.set_scc(results[-1] != 0)


def _source(c: Context, index: int, type: Type) -> Value:
    if type == boolean:
        return c.scc
    if c.has(f"src{index}"):
        return c.scalar(f"src{index}", type)
    return c.immediate("simm16").to(Type(type.kind, 16)).to(type)


def _with_carry(total: Value) -> tuple[Value, Value]:
    return total, total >> 32


def _with_overflow(total: Value) -> tuple[Value, Value]:
    return total, total != total.to(i32).to(i64)


def _maximum(type: Type, c: Context) -> None:
    a, b = c.scalar("src0", type), c.scalar("src1", type)
    c.set_scalar("dst", ops.maximum(a, b))
    c.set_scc(a >= b if targets.has(c, "s_max_tie_sets_scc") else a > b)


def _shift_add(shift: int, a: Value, b: Value) -> tuple[Value, Value]:
    return _with_carry((wide(a) << shift) + wide(b))


salu("s_add{,_co}_u32", "u32 mask <- u32 u32", lambda a, b: _with_carry(wide(a) + wide(b)))
salu("s_sub{,_co}_u32", "u32 mask <- u32 u32", lambda a, b: _with_carry(wide(a) - wide(b)))
salu(
    "s_{addc,add_co_ci}_u32",
    "u32 mask <- u32 u32 mask",
    lambda a, b, c: _with_carry(wide(a) + wide(b) + c.to(i64)),
)
salu(
    "s_{subb,sub_co_ci}_u32",
    "u32 mask <- u32 u32 mask",
    lambda a, b, c: _with_carry(wide(a) - wide(b) - c.to(i64)),
)
salu("s_add{,k}{,_co}_i32", "i32 mask <- i32 i32", lambda a, b: _with_overflow(wide(a) + wide(b)))
salu("s_sub{,_co}_i32", "i32 mask <- i32 i32", lambda a, b: _with_overflow(wide(a) - wide(b)))
salu("s_mul_i32 s_mulk_i32", "i32 <- i32 i32", operator.mul)
salu("s_add_nc_u64", "u64 <- u64 u64", operator.add)
salu("s_sub_nc_u64", "u64 <- u64 u64", operator.sub)
salu("s_mul_u64", "u64 <- u64 u64", operator.mul)
salu("s_abs_i32", "i32 mask <- i32", abs)
salu("s_absdiff_i32", "i32 mask <- i32 i32", lambda a, b: abs(a - b))
for shift in (1, 2, 3, 4):
    salu(f"s_lshl{shift}_add_u32", "u32 mask <- u32 u32", functools.partial(_shift_add, shift))

for t in (i32, u32):
    salu(f"s_min_{t}", f"{t} mask <- {t} {t}", lambda a, b: (ops.minimum(a, b), a < b))
    define(f"s_max_{t}", functools.partial(_maximum, t), uses_target=True, alike=_MAX_ALIKE)
    salu(f"s_mul_hi_{t}", f"{t} <- {t} {t}", bits.multiply_high)
    for name, relation in {**bits.RELATIONS, "lg": operator.ne}.items():
        salu(f"s_cmp{{,k}}_{name}_{t}", f"mask <- {t} {t}", relation)
salu("s_cmp_eq_u64", "mask <- u64 u64", operator.eq)
salu("s_cmp_lg_u64", "mask <- u64 u64", operator.ne)

salu("s_mov_b32 s_movk_i32", "i32 <- i32", lambda a: a)
salu("s_mov_b64", "u64 <- u64", lambda a: a)
salu("s_sext_i32_i8", "i32 <- i32", lambda a: a.to(i8))
salu("s_sext_i32_i16", "i32 <- i32", lambda a: a.to(i16))


def _pack(halves: str, a: Value, b: Value) -> Value:
    low, high = ((source >> 16 * (half == "h")).to(u16) for half, source in zip(halves, (a, b), strict=True))
    return low.to(u32) | high.to(u32) << 16


for halves in ("ll", "lh", "hl", "hh"):
    salu(f"s_pack_{halves}_b32_b16", "u32 <- u32 u32", functools.partial(_pack, halves))


def _repeat_bits(flags: Value, times: int) -> Value:
    count = flags.type.lanes * times
    return flags.shuffle([bit // times for bit in range(count)]).reshape(Type("u", count))


def _active_quads(mask: Value) -> Value:
    quads = (mask | mask >> 1 | mask >> 2 | mask >> 3).reshape(boolean.of(mask.type.bits))
    return quads.shuffle(range(0, mask.type.bits, 4))


def _conditional_move(type: Type, c: Context) -> None:
    with flow.when(c.scc):
        c.set_scalar("dst", _source(c, 0, type))


def _set_bit(type: Type, value: int, c: Context) -> None:
    bit, old = constant(type, 1) << c.scalar("src0"), c.scalar("dst", type)
    c.set_scalar("dst", old | bit if value else old & ~bit)


def _change_exec(type: Type, function: Callable[[Value, Value], Value], saves: bool, c: Context) -> None:
    old = c.sgpr(Scalar.EXEC, type)
    new = function(c.scalar("src0", type), old)
    c.set_scalar("dst", old if saves else new)
    c.set_sgpr(Scalar.EXEC, new)
    c.set_scc(new != 0)


def _move_relative(
    type: Type, indices: Callable[[Value], tuple[Value | int, Value | int]], c: Context
) -> None:
    source_index, target_index = indices(c.m0.to(i64))
    last = Scalar.VCC + 2 - type.bits // 32
    if isinstance(source_index, int):
        value = c.scalar("src0", type)
    else:  # Out of range, the hardware reads s0 and drops the write.
        source = c.sgpr_number("src0") + source_index
        value = c.sgpr(select(source <= last, source, 0), type)
    if isinstance(target_index, int):
        return c.set_scalar("dst", value)
    target = c.sgpr_number("dst") + target_index
    with flow.when(target <= last):
        c.set_sgpr(target, value)


# gfx11 renamed the operations that invert a source, and counts the sources from 0.
_LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "{andn2,and_not1}": lambda a, b: a & ~b,
    "{orn2,or_not1}": lambda a, b: a | ~b,
}
_EXEC_LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    **_LOGIC,
    "{andn1,and_not0}": lambda a, b: ~a & b,
    "{orn1,or_not0}": lambda a, b: ~a | b,
}


def _define_for_width(t: Type) -> None:
    n, i = t.bits, t.signed
    for name, logic in _LOGIC.items():
        salu(f"s_{name}_b{n}", f"{t} mask <- {t} {t}", logic)
    for name, logic in _EXEC_LOGIC.items():
        define(f"s_{name}_saveexec_b{n}", functools.partial(_change_exec, t, logic, True))
        if name.startswith("{and"):
            define(f"s_{name}_wrexec_b{n}", functools.partial(_change_exec, t, logic, False))
    salu(f"s_not_b{n}", f"{t} mask <- {t}", operator.invert)
    salu(f"s_cselect_b{n}", f"{t} <- {t} {t} mask", lambda a, b, scc: select(scc, a, b))
    salu(f"s_lshl_b{n}", f"{t} mask <- {t} u32", operator.lshift)
    salu(f"s_lshr_b{n}", f"{t} mask <- {t} u32", operator.rshift)
    salu(f"s_ashr_{i}", f"{i} mask <- {i} u32", operator.rshift)
    salu(f"s_bfm_b{n}", f"{t} <- u32 u32", lambda width, offset: bits.ones(width, offset, t))
    for s in (t, i):
        salu(f"s_bfe_{s}", f"{s} mask <- {s} u32", lambda a, b: bits.field(a, b, b >> 16 & 0x7F))
    salu(f"s_brev_b{n}", f"{t} <- {t}", bits.reverse)
    salu(f"s_bcnt0_i32_b{n}", f"u32 mask <- {t}", lambda a: (~a).bit_count())
    salu(f"s_bcnt1_i32_b{n}", f"u32 mask <- {t}", Value.bit_count)
    salu(f"s_ff0_i32_b{n}", f"u32 <- {t}", lambda a: bits.first_one(~a))
    salu(f"s_ff1_i32_b{n} s_ctz_i32_b{n}", f"u32 <- {t}", bits.first_one)
    salu(f"s_flbit_i32_b{n} s_clz_i32_{t}", f"u32 <- {t}", bits.leading_zeros)
    salu("s_{flbit,cls}_i32" + ("_i64" if n == 64 else ""), f"u32 <- {i}", bits.leading_signs)
    salu(f"s_bitcmp0_b{n}", f"mask <- {t} u32", lambda a, b: a >> b & 1 == 0)
    salu(f"s_bitcmp1_b{n}", f"mask <- {t} u32", lambda a, b: a >> b & 1 != 0)
    salu(f"s_wqm_b{n}", f"{t} mask <- {t}", lambda a: _repeat_bits(_active_quads(a), 4))
    salu(f"s_quadmask_b{n}", f"{t} mask <- {t}", lambda a: _repeat_bits(_active_quads(a), 1))
    define("s_cmov_b64" if n == 64 else "s_cmov_b32 s_cmovk_i32", functools.partial(_conditional_move, i))
    for value in (0, 1):
        define(f"s_bitset{value}_b{n}", functools.partial(_set_bit, t, value))
    define(f"s_movrels_b{n}", functools.partial(_move_relative, t, lambda m0: (m0, 0)))
    define(f"s_movreld_b{n}", functools.partial(_move_relative, t, lambda m0: (0, m0)))


_define_for_width(u32)
_define_for_width(u64)
define("s_movrelsd_2_b32", functools.partial(_move_relative, u32, lambda m0: (m0 & 0x3FF, m0 >> 16 & 0x3FF)))
salu("s_bitreplicate_b64_b32", "u64 <- u32", lambda a: _repeat_bits(a.reshape(boolean.of(32)), 2))
