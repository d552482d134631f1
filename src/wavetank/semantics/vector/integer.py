"""Vector moves, integer arithmetic and logic."""

import functools
import operator
from collections.abc import Callable

from wavetank.native import ops
from wavetank.native.types import Type, i16, i32, i64, u16, u32, u64
from wavetank.native.values import Value, constant, intrinsic, select
from wavetank.semantics import bits
from wavetank.semantics.bits import wide
from wavetank.semantics.context import Context, dwords_of, join
from wavetank.semantics.vector.valu import Trait, valu

PACKED, KEEPS_HIGH = Trait.PACKED, Trait.KEEPS_HIGH

valu("v_mov_b32 v_accvgpr_{read,write,mov}_b32", "u32 <- u32", lambda a: a)
valu("v_mov_b16", "u16 <- u16", lambda a: a)
valu("v_mov_b64", "u64 <- u64", lambda a: a)
for n in (16, 32):
    t = Type("u", n)
    valu(f"v_cndmask_b{n}", f"{t} <- {t} {t} mask", lambda a, b, mask: select(mask, b, a))
    valu(f"v_not_b{n}", f"{t} <- {t}", operator.invert)
    valu(f"v_and_b{n}", f"{t} <- {t} {t}", operator.and_)
    valu(f"v_or_b{n}", f"{t} <- {t} {t}", operator.or_)
    valu(f"v_xor_b{n}", f"{t} <- {t} {t}", operator.xor)
valu("v_xnor_b32", "u32 <- u32 u32", lambda a, b: ~(a ^ b))
valu("v_or3_b32", "u32 <- u32 u32 u32", lambda a, b, c: a | b | c)
valu("v_xor3_b32", "u32 <- u32 u32 u32", lambda a, b, c: a ^ b ^ c)
valu("v_and_or_b32", "u32 <- u32 u32 u32", lambda a, b, c: a & b | c)
valu("v_bfi_b32", "u32 <- u32 u32 u32", lambda a, b, c: a & b | ~a & c)


def _by_truth_table(c: Context, *inputs: Value) -> Value:
    """The first input is the highest bit of an entry's number."""
    result = inputs[0].like(0)
    for entry in range(8):
        if c.modifier("bitop3") >> entry & 1:
            a, b, last = (each if entry >> 2 - index & 1 else ~each for index, each in enumerate(inputs))
            result |= a & b & last
    return result


valu("v_bitop3_b16", "u16 <- u16 u16 u16", _by_truth_table, Trait.CONTEXT | KEEPS_HIGH)
valu("v_bitop3_b32", "u32 <- u32 u32 u32", _by_truth_table, Trait.CONTEXT)


def _add(c: Context, a: Value, b: Value, carry: Value | None = None) -> tuple[Value, Value]:
    total = a + b if carry is None else a + b + carry.to(u32)
    overflow = total < a if carry is None else (a & b | (a | b) & ~total).signed < 0
    return select(overflow, -1, total) if c.modifier("clamp") else total, overflow


def _subtract(c: Context, a: Value, b: Value, borrow: Value | None = None) -> tuple[Value, Value]:
    total = a - b if borrow is None else a - b - borrow.to(u32)
    underflow = a < b if borrow is None else (~a & b | (~a | b) & total).signed < 0
    return select(underflow, 0, total) if c.modifier("clamp") else total, underflow


def _subtract_reversed(c: Context, a: Value, b: Value, borrow: Value | None = None) -> tuple[Value, Value]:
    return _subtract(c, b, a, borrow)


# v_add_u32 has a carry on gfx8 and none on gfx9; the instruction's operands tell them apart.
for plain, with_carry, function in (
    ("add", "addc", _add),
    ("sub", "subb", _subtract),
    ("subrev", "subbrev", _subtract_reversed),
):
    valu(f"v_{plain}{{,_nc,_co}}_u32", "u32 mask <- u32 u32", function, Trait.CONTEXT)
    valu(
        f"v_{with_carry}{{,_co}}_u32 v_{plain}_co_ci_u32", "u32 mask <- u32 u32 mask", function, Trait.CONTEXT
    )


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    return a.to(i64) * b.to(i64) + c.to(i64)


def _median(a: Value, b: Value, c: Value) -> Value:
    return ops.maximum(ops.minimum(a, b), ops.minimum(ops.maximum(a, b), c))


def _also_packed(names: str, packed: str, types: str, function: Callable[..., Value], traits: Trait) -> None:
    valu(names, types, function, traits)
    if "16" in types:
        valu(packed, types, function, PACKED)


for t in (i16, u16, i32):
    traits = KEEPS_HIGH if t == i16 else Trait.NONE
    binary = f"{t} <- {t} {t}"
    _also_packed(f"v_add{{,_nc}}_{t}", f"v_pk_add_{t}", binary, lambda a, b: wide(a) + wide(b), traits)
    _also_packed(f"v_sub{{,_nc}}_{t}", f"v_pk_sub_{t}", binary, lambda a, b: wide(a) - wide(b), traits)
valu("v_subrev_u16", "u16 <- u16 u16", lambda a, b: wide(b) - wide(a))
_also_packed("v_mul_lo_u16", "v_pk_mul_lo_u16", "u16 <- u16 u16", operator.mul, Trait.NONE)

for t in (i16, u16, i32, u32):
    binary, ternary = f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    _also_packed(f"v_min_{t}", f"v_pk_min_{t}", binary, ops.minimum, Trait.NONE)
    _also_packed(f"v_max_{t}", f"v_pk_max_{t}", binary, ops.maximum, Trait.NONE)
    valu(f"v_min3_{t}", ternary, lambda *x: functools.reduce(ops.minimum, x), KEEPS_HIGH)
    valu(f"v_max3_{t}", ternary, lambda *x: functools.reduce(ops.maximum, x), KEEPS_HIGH)
    valu(f"v_med3_{t}", ternary, _median, KEEPS_HIGH)

for t in (i16, u16):
    long = Type(t.kind, 32)
    _also_packed(f"v_mad_{t}", f"v_pk_mad_{t}", f"{t} <- {t} {t} {t}", _multiply_add, KEEPS_HIGH)
    valu(f"v_mad_legacy_{t}", f"{t} <- {t} {t} {t}", _multiply_add)
    valu(f"v_mad_{long}_{t}", f"{long} <- {t} {t} {long}", _multiply_add)
    valu(f"v_cvt_{long}_{t}", f"{long} <- {t}", lambda a: a)


def _product_24(a: Value, b: Value) -> Value:
    return wide(bits.low_bits(a, 24)) * wide(bits.low_bits(b, 24))


def _multiply_add_64(c: Context, a: Value, b: Value, addend: Value) -> tuple[Value, Value]:
    """The mask is bit 64 of the exact sum."""
    product = (wide(a) * wide(b)).view(addend.type)
    total = product + addend
    if addend.type.kind == "u":
        overflow = top = total < product
        limit = total.like(-1)
    else:
        overflow = (total ^ product) & (total ^ addend) < 0
        top = (total < 0) ^ overflow
        limit = select(top, total.like(i64.range[0]), i64.range[1])
    return select(overflow, limit, total) if c.modifier("clamp") else total, top


for t in (i32, u32):
    short, long = f"{t.kind}24", Type(t.kind, 64)
    binary, ternary = f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    valu(f"v_mul_lo_{t}", binary, operator.mul)
    valu(f"v_mul_hi_{t}", binary, bits.multiply_high)
    valu(f"v_mul_{t}_{short}", binary, _product_24)
    valu(f"v_mul_hi_{t}_{short}", binary, lambda a, b: _product_24(a, b) >> 32)
    valu(f"v_mad_{t}_{short}", ternary, lambda a, b, c: _product_24(a, b) + wide(c))
    valu(f"v_mad{{,_co}}_{long}_{t}", f"{long} mask <- {t} {t} {long}", _multiply_add_64, Trait.CONTEXT)
    valu(f"v_bfe_{t}", f"{t} <- {t} u32 u32", lambda a, offset, width: bits.field(a, offset, width & 31))
    valu(f"v_minmax_{t}", ternary, lambda a, b, c: ops.maximum(ops.minimum(a, b), c))
    valu(f"v_maxmin_{t}", ternary, lambda a, b, c: ops.minimum(ops.maximum(a, b), c))

for t in (u16, u32):
    i = t.signed
    for name, type, shift in (
        (f"lshlrev_b{t.bits}", t, lambda n, a: a << n),
        (f"lshrrev_b{t.bits}", t, lambda n, a: a >> n),
        (f"ashrrev_{i}", i, lambda n, a: a >> n),
    ):
        _also_packed(f"v_{name}", f"v_pk_{name}", f"{type} <- {t} {type}", shift, Trait.NONE)


# These work on dwords, as the registers hold them: most of a 64-bit operation's cost is the interleaving.
def _shift_left(count: Value, value: Value) -> Value:
    low, high = dwords_of(value)
    far, moved = count & 32 != 0, low << count
    return join(select(far, 0, moved), select(far, moved, intrinsic("fshl", high, low, count)))


def _shift_right(count: Value, value: Value) -> Value:
    low, high = dwords_of(value)
    top = high.signed if value.type.kind == "i" else high
    far, moved, fill = count & 32 != 0, (top >> count).unsigned, (top >> 31 >> 1).unsigned
    return join(select(far, moved, intrinsic("fshr", high, low, count)), select(far, fill, moved))


def _shift_and_add(value: Value, count: Value, addend: Value) -> Value:
    """The hardware takes a shift of more than 4 for none."""
    low, high = dwords_of(_shift_left(select(count & 7 > 4, 0, count & 7), value))
    other_low, other_high = dwords_of(addend)
    return join(low + other_low, high + other_high + (low + other_low < low).to(u32))


valu("v_lshlrev_b64", "u64 <- u32 u64", _shift_left)
valu("v_lshrrev_b64", "u64 <- u32 u64", _shift_right)
valu("v_ashrrev_i64", "i64 <- u32 i64", _shift_right)
valu("v_lshl_add_u64", "u64 <- u64 u32 u64", _shift_and_add)

valu("v_add3_u32", "u32 <- u32 u32 u32", lambda a, b, c: a + b + c)
valu("v_xad_u32", "u32 <- u32 u32 u32", lambda a, b, c: (a ^ b) + c)
valu("v_lshl_add_u32", "u32 <- u32 u32 u32", lambda a, n, c: (a << n) + c)
valu("v_add_lshl_u32", "u32 <- u32 u32 u32", lambda a, b, n: (a + b) << n)
valu("v_lshl_or_b32", "u32 <- u32 u32 u32", lambda a, n, c: a << n | c)
valu("v_alignbit_b32", "u32 <- u32 u32 u32", lambda a, b, n: (join(b, a) >> (n & 31)).to(u32))
valu("v_alignbyte_b32", "u32 <- u32 u32 u32", lambda a, b, n: (join(b, a) >> 8 * (n & 3)).to(u32))
valu("v_bfm_b32", "u32 <- u32 u32", lambda width, offset: bits.ones(width, offset, u32))
valu("v_bfrev_b32", "u32 <- u32", bits.reverse)
valu("v_bcnt_u32_b32", "u32 <- u32 u32", lambda a, b: a.bit_count() + b)
valu("v_ffbh_u32 v_clz_i32_u32", "u32 <- u32", bits.leading_zeros)
valu("v_ffbl_b32 v_ctz_i32_b32", "u32 <- u32", bits.first_one)
valu("v_ffbh_i32 v_cls_i32", "u32 <- i32", bits.leading_signs)


def _count_lower_lanes(half: int, c: Context, mask: Value, start: Value) -> Value:
    lower = (constant(u64.of(c.lanes), 1) << c.lane_ids) - 1
    return (mask & (lower >> 32 * half).to(u32)).bit_count() + start


valu("v_mbcnt_lo_u32_b32", "u32 <- u32 u32", functools.partial(_count_lower_lanes, 0), Trait.CONTEXT)
valu("v_mbcnt_hi_u32_b32", "u32 <- u32 u32", functools.partial(_count_lower_lanes, 1), Trait.CONTEXT)


def _permute_bytes(a: Value, b: Value, selectors: Value) -> Value:
    both, result = join(b, a), a.like(0)
    for byte in range(4):
        choice = selectors >> 8 * byte & 0xFF
        picked = (both >> select(choice < 8, 8 * choice, 16 * choice + 15)).to(u32)
        # 8 to 11 spread the sign of byte 1, 3, 5 or 7; 12 gives zeros, and higher values ones.
        filled = select(choice < 12, picked & 1 != 0, choice > 12)
        result |= (select(choice < 8, picked, -filled.to(u32)) & 0xFF) << 8 * byte
    return result


valu("v_perm_b32", "u32 <- u32 u32 u32", _permute_bytes)
