"""Conversions."""

import math
from fractions import Fraction

from tests.semantics.reference.bits import field, join, saturate
from tests.semantics.reference.floats import F16, F32, AnyNan, Rounding
from tests.semantics.reference.operation import define, width

_ROUND = {
    Rounding.NEAREST: round,
    Rounding.UP: math.ceil,
    Rounding.DOWN: math.floor,
    Rounding.TO_ZERO: math.trunc,
}


def to_integer(a, type, rounding=math.trunc):
    whole = 0 if a != a else rounding(Fraction(max(-(2.0**64), min(a, 2.0**64))))
    return saturate(whole, width(type), type[0] == "i")


def to_normalized(a, bits, is_signed):
    most = (1 << bits - is_signed) - 1
    return 0 if a != a else round(Fraction(max(-is_signed, min(a, 1))) * most)


def _rounded_down(offset):
    """CLRX found that these two saturate a NaN by its sign. LLVM selects them only where none can occur."""

    def compute(a):
        if a != a:
            return -(2**31) if a.bits & F32.sign else 2**31 - 1
        return to_integer(a, "i32", lambda value: math.floor(value + offset))

    return compute


for _to, _sources in {"f16": "f32 u16 i16", "f32": "f16 f64 u32 i32", "f64": "f32 u32 i32"}.items():
    for _from in _sources.split():
        define(f"v_cvt_{_to}_{_from}", f"{_to} <- {_from}", float)
        if _from[0] != "f":
            define(f"v_cvt_{_from}_{_to}", f"{_from} <- {_to}", lambda a, type=_from: to_integer(a, type))
for _byte in range(4):
    define(f"v_cvt_f32_ubyte{_byte}", "f32 <- u32", lambda a, byte=_byte: float(field(a, 8 * byte, 8)))
define("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", "i32 <- f32", _rounded_down(0))
define("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", "i32 <- f32", _rounded_down(Fraction(1, 2)))
define("v_cvt_off_f32_i4", "f32 <- i4", lambda a: a / 16)


def _sixteen_bits(t):
    def normalized(*values):
        return join([to_normalized(a, 16, t == "i16") for a in values], 16)

    define(f"v_cvt_norm_{t}_f16", "u16 <- f16", normalized)
    define(f"v_cvt_{{pknorm,pk_norm}}_{t}_f16", "u32 <- f16 f16", normalized)
    define(f"v_cvt_{{pknorm,pk_norm}}_{t}_f32", "u32 <- f32 f32", normalized)
    define(f"v_cvt_pk_{t}_f32", "u32 <- f32 f32", lambda *pair: join([to_integer(a, t) for a in pair], 16))


_sixteen_bits("i16")
_sixteen_bits("u16")


def _insert_byte(a, index, old, mode):
    """CLRX found that this rounds as MODE says."""
    shift = 8 * (index % 4)
    return old & ~(0xFF << shift) | to_integer(a, "u8", _ROUND[mode.rounding(F32)]) << shift


define("v_cvt_pk_u8_f32", "u32 <- f32 u32 u32 mode", _insert_byte)
define("v_cvt_pkaccum_u8_f32", "u32 <- f32 u32 u32 mode", _insert_byte, accumulates=True)


class Halves(tuple):
    """Two 16-bit results, either of which may be loose."""

    def __contains__(self, bits):
        pairs = zip((bits & 0xFFFF, bits >> 16), self, strict=True)
        return all(got == half if isinstance(half, int) else got in half for got, half in pairs)


def _pack_to_zero(a, b, mode):
    halves = [F16.rounded(value, Rounding.TO_ZERO) for value in (a, b)]
    halves = [half.flushed() if mode.flushes_output(F16) else half for half in halves]
    return Halves(AnyNan(F16, mode.ieee) if half != half else half.bits for half in halves)


def _pack(*pair):
    """LLVM counts its result as canonical only if its sources are."""
    return Halves(AnyNan(F16, False) if half != half else half.bits for half in pair)


define("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", "u32 <- f32 f32 mode", _pack_to_zero)
define("v_pack_b32_f16", "u32 <- f16 f16", _pack)
