"""The scalar ALU.

A result is a type, "scc", or "nonzero", which sets SCC from the value. Besides registers, a source may be
"scc", "old" (the destination's value) or "simm16".
"""

import operator

from tests.semantics.reference.bits import (
    field,
    first_one,
    join,
    leading_signs,
    leading_zeros,
    names,
    reverse,
    signed,
    split,
)

OPERATIONS = {}
LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    **dict.fromkeys(("andn1", "and_not0"), lambda a, b: ~a & b),
    **dict.fromkeys(("andn2", "and_not1"), lambda a, b: a & ~b),
    **dict.fromkeys(("orn1", "or_not0"), lambda a, b: ~a | b),
    **dict.fromkeys(("orn2", "or_not1"), lambda a, b: a | ~b),
}


def define(pattern, signature, compute):
    results, sources = (side.split() for side in signature.split("<-"))
    OPERATIONS.update(dict.fromkeys(names(pattern), (results, sources, compute)))


def _carry(total):
    return total, not 0 <= total < 2**32


def _overflow(total):
    return total, total != signed(total, 32)


def _each_width(n):
    u, i = f"u{n}", f"i{n}"
    for name, function in LOGIC.items():
        define(f"s_{name}_b{n}", f"{u} nonzero <- {u} {u}", function)
    define(f"s_mov_b{n}", f"{u} <- {u}", lambda a: a)
    define(f"s_cmov_b{n}", f"{u} <- {u} old scc", lambda a, old, scc: a if scc else old)
    define(f"s_cselect_b{n}", f"{u} <- {u} {u} scc", lambda a, b, scc: a if scc else b)
    define(f"s_not_b{n}", f"{u} nonzero <- {u}", lambda a: ~a)
    define(f"s_brev_b{n}", f"{u} <- {u}", lambda a: reverse(a, n))
    define(f"s_wqm_b{n}", f"{u} nonzero <- {u}", lambda a: join([-bool(q) for q in split(a, 4, 16)], 4))
    define(f"s_quadmask_b{n}", f"{u} nonzero <- {u}", lambda a: join(map(bool, split(a, 4, 16)), 1))
    define(f"s_lshl_b{n}", f"{u} nonzero <- {u} u32", lambda a, by: a << by % n)
    define(f"s_lshr_b{n}", f"{u} nonzero <- {u} u32", lambda a, by: a >> by % n)
    define(f"s_ashr_{i}", f"{i} nonzero <- {i} u32", lambda a, by: a >> by % n)
    define(f"s_bfm_b{n}", f"{u} <- u32 u32", lambda size, offset: (1 << size % n) - 1 << offset % n)
    define(f"s_bfe_{u}", f"{u} nonzero <- {u} u32:field", lambda a, f: field(a, f % n, field(f, 16, 7)))
    define(f"s_bfe_{i}", f"{i} nonzero <- {i} u32:field", lambda a, f: signed(a >> f % n, field(f, 16, 7)))
    define(f"s_bcnt0_i32_b{n}", f"u32 nonzero <- {u}", lambda a: n - a.bit_count())
    define(f"s_bcnt1_i32_b{n}", f"u32 nonzero <- {u}", lambda a: a.bit_count())
    define(f"s_ff0_i32_b{n}", f"u32 <- {u}", lambda a: first_one(field(~a, 0, n)))
    define(f"s_ff1_i32_b{n} s_ctz_i32_b{n}", f"u32 <- {u}", first_one)
    define(f"s_flbit_i32_b{n} s_clz_i32_{u}", f"u32 <- {u}", lambda a: leading_zeros(a, n))
    define("s_{flbit,cls}_i32" + "_i64" * (n == 64), f"u32 <- {i}", lambda a: leading_signs(a, n))
    define(f"s_bitset0_b{n}", f"{u} <- u32 old", lambda bit, old: old & ~(1 << bit % n))
    define(f"s_bitset1_b{n}", f"{u} <- u32 old", lambda bit, old: old | 1 << bit % n)
    define(f"s_bitcmp0_b{n}", f"scc <- {u} u32", lambda a, bit: not field(a, bit % n, 1))
    define(f"s_bitcmp1_b{n}", f"scc <- {u} u32", lambda a, bit: field(a, bit % n, 1))


def _each_sign(t, extend):
    define(f"s_min_{t}", f"{t} scc <- {t} {t}", lambda a, b: (min(a, b), a < b))
    define(f"s_max_{t}", f"{t} scc <- {t} {t}", lambda a, b: (max(a, b), a > b))
    define(f"s_mul_hi_{t}", f"{t} <- {t} {t}", lambda a, b: a * b >> 32)
    for name in ("eq", "lg", "gt", "ge", "lt", "le"):
        test = getattr(operator, name.replace("lg", "ne"))
        define(f"s_cmp_{name}_{t}", f"scc <- {t} {t}", test)
        define(f"s_cmpk_{name}_{t}", f"scc <- {t} simm16", lambda a, k, test=test: test(a, extend(k)))


_each_width(32)
_each_width(64)
_each_sign("u32", lambda k: k)
_each_sign("i32", lambda k: signed(k, 16))
define("s_cmp_eq_u64", "scc <- u64 u64", operator.eq)
define("s_cmp_lg_u64", "scc <- u64 u64", operator.ne)
define("s_add{,_co}_u32", "u32 scc <- u32 u32", lambda a, b: _carry(a + b))
define("s_sub{,_co}_u32", "u32 scc <- u32 u32", lambda a, b: _carry(a - b))
define("s_{addc,add_co_ci}_u32", "u32 scc <- u32 u32 scc", lambda a, b, c: _carry(a + b + c))
define("s_{subb,sub_co_ci}_u32", "u32 scc <- u32 u32 scc", lambda a, b, c: _carry(a - b - c))
define("s_add{,_co}_i32", "i32 scc <- i32 i32", lambda a, b: _overflow(a + b))
define("s_sub{,_co}_i32", "i32 scc <- i32 i32", lambda a, b: _overflow(a - b))
define("s_mul_i32", "i32 <- i32 i32", operator.mul)
define("s_add_nc_u64", "u64 <- u64 u64", operator.add)
define("s_sub_nc_u64", "u64 <- u64 u64", operator.sub)
define("s_mul_u64", "u64 <- u64 u64", operator.mul)
define("s_abs_i32", "i32 nonzero <- i32", abs)
define("s_absdiff_i32", "i32 nonzero <- i32 i32", lambda a, b: abs(signed(a - b, 32)))
define("s_sext_i32_i8", "i32 <- u32", lambda a: signed(a, 8))
define("s_sext_i32_i16", "i32 <- u32", lambda a: signed(a, 16))
define("s_bitreplicate_b64_b32", "u64 <- u32", lambda a: join([-bit for bit in split(a, 1, 32)], 2))
define("s_movk_i32", "i32 <- simm16", lambda k: signed(k, 16))
define("s_cmovk_i32", "i32 <- simm16 old scc", lambda k, old, scc: signed(k, 16) if scc else old)
define("s_addk{,_co}_i32", "i32 scc <- simm16 old", lambda k, old: _overflow(old + signed(k, 16)))
define("s_mulk_i32", "i32 <- simm16 old", lambda k, old: old * signed(k, 16))
for _by in (1, 2, 3, 4):
    define(f"s_lshl{_by}_add_u32", "u32 scc <- u32 u32", lambda a, b, by=_by: _carry((a << by) + b))
for _halves in ("ll", "lh", "hl", "hh"):
    define(
        f"s_pack_{_halves}_b32_b16",
        "u32 <- u32 u32",
        lambda a, b, h=_halves: join([a >> 16 * (h[0] == "h"), b >> 16 * (h[1] == "h")], 16),
    )
