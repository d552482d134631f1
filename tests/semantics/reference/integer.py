"""Vector integer and bit operations."""

from tests.semantics.reference.bits import (
    field,
    first_one,
    join,
    leading_signs,
    leading_zeros,
    reverse,
    saturate,
    signed,
    split,
)
from tests.semantics.reference.operation import define


def _order(t):
    binary, ternary = f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    define(f"v_min_{t}", binary, min)
    define(f"v_max_{t}", binary, max)
    define(f"v_min3_{t}", ternary, min)
    define(f"v_max3_{t}", ternary, max)
    define(f"v_med3_{t}", ternary, lambda *values: sorted(values)[1])
    define(f"v_minmax_{t}", ternary, lambda a, b, c: max(min(a, b), c))
    define(f"v_maxmin_{t}", ternary, lambda a, b, c: min(max(a, b), c))
    define(f"v_add_{t} v_add_nc_{t}", binary, lambda a, b: a + b)
    define(f"v_sub_{t} v_sub_nc_{t}", binary, lambda a, b: a - b)
    define(f"v_subrev_{t} v_subrev_nc_{t}", binary, lambda a, b: b - a)


def _bitwise(n):
    u, i, count = f"u{n}", f"i{n}", "u16" if n == 16 else "u32"
    define(f"v_mov_b{n}", f"{u} <- {u}", lambda a: a)
    define(f"v_not_b{n}", f"{u} <- {u}", lambda a: ~a)
    define(f"v_and_b{n}", f"{u} <- {u} {u}", lambda a, b: a & b)
    define(f"v_or_b{n}", f"{u} <- {u} {u}", lambda a, b: a | b)
    define(f"v_xor_b{n}", f"{u} <- {u} {u}", lambda a, b: a ^ b)
    define(f"v_cndmask_b{n}", f"{u} <- {u} {u} mask", lambda a, b, choice: b if choice else a)
    define(f"v_lshlrev_b{n}", f"{u} <- {count} {u}", lambda by, a: a << by % n)
    define(f"v_lshrrev_b{n}", f"{u} <- {count} {u}", lambda by, a: a >> by % n)
    define(f"v_ashrrev_i{n}", f"{i} <- {count} {i}", lambda by, a: a >> by % n)


def _multiplies(t):
    wide, short = f"{t}32", f"{t}16"
    define(f"v_mul_lo_{wide}", f"{wide} <- {wide} {wide}", lambda a, b: a * b)
    define(f"v_mul_hi_{wide}", f"{wide} <- {wide} {wide}", lambda a, b: a * b >> 32)
    define(f"v_mul_{wide}_{t}24", f"{wide} <- {t}24 {t}24", lambda a, b: a * b)
    define(f"v_mul_hi_{wide}_{t}24", f"{wide} <- {t}24 {t}24", lambda a, b: a * b >> 32)
    define(f"v_mad_{wide}_{t}24", f"{wide} <- {t}24 {t}24 {wide}", lambda a, b, c: a * b + c)
    define(f"v_mad_{wide}_{short}", f"{wide} <- {short} {short} {wide}", lambda a, b, c: a * b + c)
    define(f"v_mad_{{,legacy_}}{short}", f"{short} <- {short} {short} {short}", lambda a, b, c: a * b + c)
    define(
        f"v_mad{{,_co}}_{t}64_{wide}",
        f"{t}64 mask <- {wide} {wide} {t}64",
        lambda a, b, c: _bit_64(a * b + c),
    )


def _bit_64(total):
    return total, field(total, 64, 1)


def _carry(total):
    return total, not 0 <= total < 2**32


for _type in ("u16", "i16", "u32", "i32"):
    _order(_type)
for _width in (16, 32, 64):
    _bitwise(_width)
for _sign in "ui":
    _multiplies(_sign)

define("v_mul_lo_u16", "u16 <- u16 u16", lambda a, b: a * b)
_OUT, _IN_OUT = "u32 mask <- u32 u32", "u32 mask <- u32 u32 mask"
define("v_add_co_u32", _OUT, lambda a, b: _carry(a + b))
define("v_sub_co_u32", _OUT, lambda a, b: _carry(a - b))
define("v_subrev_co_u32", _OUT, lambda a, b: _carry(b - a))
define("v_addc_u32 v_addc_co_u32 v_add_co_ci_u32", _IN_OUT, lambda a, b, c: _carry(a + b + c))
define("v_subb_u32 v_subb_co_u32 v_sub_co_ci_u32", _IN_OUT, lambda a, b, c: _carry(a - b - c))
define("v_subbrev_u32 v_subbrev_co_u32 v_subrev_co_ci_u32", _IN_OUT, lambda a, b, c: _carry(b - a - c))

_ONE, _TWO, _THREE = "u32 <- u32", "u32 <- u32 u32", "u32 <- u32 u32 u32"
define("v_bfrev_b32", _ONE, lambda a: reverse(a, 32))
define("v_ffbh_u32 v_clz_i32_u32", _ONE, lambda a: leading_zeros(a, 32))
define("v_ffbl_b32 v_ctz_i32_b32", _ONE, first_one)
define("v_ffbh_i32 v_cls_i32", "u32 <- i32", lambda a: leading_signs(a, 32))
define("v_xnor_b32", _TWO, lambda a, b: ~(a ^ b))
define("v_bfm_b32", _TWO, lambda size, offset: (1 << size % 32) - 1 << offset % 32)
define("v_bcnt_u32_b32", _TWO, lambda a, b: a.bit_count() + b)
define("v_mbcnt_lo_u32_b32", f"{_TWO} lane", lambda a, b, lane: (a % (1 << lane)).bit_count() + b)
define("v_mbcnt_hi_u32_b32", f"{_TWO} lane", lambda a, b, lane: ((a << 32) % (1 << lane)).bit_count() + b)
define("v_bfe_u32", _THREE, lambda a, offset, size: field(a, offset % 32, size % 32))
define("v_bfe_i32", "i32 <- i32 u32 u32", lambda a, offset, size: signed(a >> offset % 32, size % 32))
define("v_bfi_b32", _THREE, lambda a, b, c: a & b | ~a & c)
define("v_alignbit_b32", "u32 <- u32 u32 u8", lambda a, b, c: (a << 32 | b) >> c % 32)
define("v_alignbyte_b32", "u32 <- u32 u32 u8", lambda a, b, c: (a << 32 | b) >> 8 * (c % 4))  # Mesa's errata.
define("v_add3_u32", _THREE, lambda a, b, c: a + b + c)
define("v_or3_b32", _THREE, lambda a, b, c: a | b | c)
define("v_xor3_b32", _THREE, lambda a, b, c: a ^ b ^ c)
define("v_xad_u32", _THREE, lambda a, b, c: (a ^ b) + c)
define("v_and_or_b32", _THREE, lambda a, b, c: a & b | c)
define("v_lshl_or_b32", _THREE, lambda a, b, c: a << b % 32 | c)
define("v_lshl_add_u32", _THREE, lambda a, b, c: (a << b % 32) + c)
define("v_add_lshl_u32", _THREE, lambda a, b, c: a + b << c % 32)
define("v_lshl_add_u64", "u64 <- u64 u32 u64", lambda a, b, c: (a << b % 8 * (b % 8 <= 4)) + c)
define("v_cvt_u32_u16", "u32 <- u16", lambda a: a)
define("v_cvt_i32_i16", "i32 <- i16", lambda a: a)
define("v_cvt_pk_u16_u32", _TWO, lambda *pair: join([saturate(a, 16) for a in pair], 16))
define("v_cvt_pk_i16_i32", "u32 <- i32 i32", lambda *pair: join([saturate(a, 16, True) for a in pair], 16))
for _sign in "iu":
    define(
        f"v_ashr_pk_{_sign}8_i32",
        "u16 <- i32 i32 u32",
        lambda a, b, by, sign=_sign: join([saturate(x >> by % 32, 8, sign == "i") for x in (a, b)], 8),
    )
define("v_sat_pk_u8_i16", "u16 <- u32", lambda a: join([saturate(x, 8) for x in split(a, 16, 2, True)], 8))


def _permute(high, low, selectors):
    data = split(high << 32 | low, 8, 8)
    choices = [*data, *(0xFF * (byte >> 7) for byte in data[1::2]), 0, 0xFF]
    return join([choices[min(selector, 13)] for selector in split(selectors, 8, 4)], 8)


def _lerp(*words):
    return join([a + b + c % 2 >> 1 for a, b, c in zip(*(split(w, 8, 4) for w in words), strict=True)], 8)


def _sad(a, b, width=8, masked=False):
    pairs = zip(split(a, width, 32 // width), split(b, width, 32 // width), strict=True)
    return sum(abs(x - y) for x, y in pairs if y or not masked)


def _quad_sad(width, masked):
    return lambda a, b, c: join(
        [_sad(a >> 8 * i, b, 8, masked) + total for i, total in enumerate(split(c, width, 4))], width
    )


define("v_perm_b32", "u32 <- u32 u32 u32:selectors", _permute)
define("v_lerp_u8", _THREE, _lerp)
define("v_sad_u8", _THREE, lambda a, b, c: _sad(a, b) + c)
define("v_sad_hi_u8", _THREE, lambda a, b, c: (_sad(a, b) << 16) + c)
define("v_sad_u16", _THREE, lambda a, b, c: _sad(a, b, 16) + c)
define("v_sad_u32", _THREE, lambda a, b, c: _sad(a, b, 32) + c)
define("v_msad_u8", _THREE, lambda a, b, c: _sad(a, b, masked=True) + c)
define("v_qsad_pk_u16_u8", "u64 <- u64 u32 u64", _quad_sad(16, False))
define("v_mqsad_pk_u16_u8", "u64 <- u64 u32 u64", _quad_sad(16, True))
define("v_mqsad_u32_u8", "u128 <- u64 u32 u128", _quad_sad(32, True))

# The table of the Vega manual, a digit for each value of the low byte.
_PARTITIONS = (
    "137f5fff7ffffffff26efafffbffffffdf4cff5fffdfffff9bf8fffafffeffff"
    "ffff4cdf6fffeffffffff89bf99ffdffffff7f13ff9fffbfffff6ef26ff6fff7"
    "bfffffff23bfaffff7fffffff19df5ffffefffffef8cffaffffdffff67f4fff5"
    "9fffdfffffff8ceff66ffefffffff467ff6fff7fffffbf239ff9fffbffff9df1"
)
define("v_screen_partition_4se_b32", "u32 <- u8", lambda a: int(_PARTITIONS[a], 16))
