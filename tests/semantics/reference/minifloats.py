"""The floats of 8 bits and fewer, by way of ml_dtypes; conversions to them; and RDNA's float dot products."""

import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np

from tests.semantics.reference import sums
from tests.semantics.reference.bits import split
from tests.semantics.reference.convert import Halves
from tests.semantics.reference.floats import BF16, F16, F32, FORMATS, NAN, AnyNan, Either, Rounding
from tests.semantics.reference.operation import OPERATIONS, Operation, define, width

# A "z" marks CDNA 3's, which have no negative zero.
DTYPES = {
    **{"fp8z": ml_dtypes.float8_e4m3fnuz, "bf8z": ml_dtypes.float8_e5m2fnuz},
    **{"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2},
    **{"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn},
}


@functools.cache
def values(type):
    """By code."""
    if type in FORMATS:
        return [float(FORMATS[type].number(code)) for code in range(1 << 16)]
    return np.arange(1 << width(type), dtype=np.uint8).view(DTYPES[type]).astype(float).tolist()


def nearest(type, a, saturates):
    """Without NaN there is only saturation. AMD's amd_hip_ocp_host.hpp takes a NaN to the largest code."""
    largest = float(ml_dtypes.finfo(DTYPES[type]).max)
    if width(type) < 8 or (saturates and a == a):
        a = math.copysign(largest if a != a else min(abs(a), largest), a)
    with np.errstate(all="ignore"):
        return int(np.float64(a).astype(DTYPES[type]).view(np.uint8))


def _cut(a, noise, fraction, least_exponent):
    """|a| plus `noise(step)`, rounded down to a multiple of the step between numbers of its size."""
    step = Fraction(2) ** (max(math.frexp(a)[1] - 1, least_exponent) - fraction)
    return math.copysign((abs(Fraction(a)) + noise(step)) // step * step, a)


def stochastic(type, a, seed, saturates, source_fraction=23):
    """As amd_hip_ocp_host.hpp has it: the seed gives as many bits as the source has beyond the result."""
    info = ml_dtypes.finfo(DTYPES[type])
    count = source_fraction - info.nmant
    if math.isfinite(a):
        a = _cut(a, lambda step: step * Fraction(seed >> 32 - count, 1 << count), info.nmant, info.minexp)
    return nearest(type, a, saturates)


def next_random(seed):
    return (seed << 1 ^ 197 * (seed >> 31)) % 2**32


def _eight_bits(type):
    """The unscaled conversions."""
    info, name = ml_dtypes.finfo(DTYPES[type]), type[:3]

    def pair(a, b, mode):
        low, high = (nearest(type, _signed(each), mode.fp16_overflow) for each in (a, b))
        return high << 8 | low

    def dithered(a, seed, mode):
        """Chapter 7.2 of the CDNA3 manual: random bits are added to the mantissa, which is then cut short."""
        if math.isfinite(a):
            a = _cut(a, lambda _, a=a: (seed >> 9 + info.nmant) * F32.ulp(a), info.nmant, info.minexp)
        return nearest(type, a, mode.fp16_overflow)

    def widen(code):
        value = values(type)[code]
        return value if value == value else Either([F32.number(0x7FC00000), NAN])

    return {
        f"v_cvt_f32_{name}": Operation(("f32",), ("u8",), widen),
        f"v_cvt_pk_{name}_f32": Operation(("u16",), ("f32", "f32", "mode"), pair),
        f"v_cvt_sr_{name}_f32": Operation(
            ("u8",), ("f32", "u32", "mode"), lambda a, *r: dithered(_signed(a), *r)
        ),
    }


def _signed(number):
    """A Number as a float, which has its sign even if it is a NaN."""
    return math.copysign(number, -1 if number.bits & number.format.sign else 1)


def _half(format, a, mode):
    if a != a:
        return AnyNan(format, mode.ieee)
    half = format.rounded(a)
    if format is F16 and mode.fp16_overflow and math.isinf(half) and math.isfinite(a):
        return half.bits - 1
    return (half.flushed() if mode.flushes_output(F16 if format is F16 else F32) else half).bits


def _stochastic_half(format, a, seed, mode):
    count = 23 - format.fraction
    if not math.isfinite(a):
        return AnyNan(format) if a != a else format.round(a)
    size = _cut(
        a, lambda step: step * Fraction(seed >> 32 - count, 1 << count), format.fraction, 1 - format.bias
    )
    return format.round(size, Rounding.TO_ZERO if format is F16 and mode.fp16_overflow else Rounding.NEAREST)


OPERATIONS.update(_eight_bits("fp8z") | _eight_bits("bf8z"))
define("v_prng_b32", "u32 <- u32", next_random)
define("v_cvt_f32_bf16", "f32 <- u16:bf16", lambda a: F32.number(a << 16))
for _format in (F16, BF16):
    define(
        f"v_cvt_pk_{_format.name}_f32",
        "u32 <- f32 f32 mode",
        lambda a, b, mode, format=_format: Halves(_half(format, each, mode) for each in (a, b)),
    )
    define(
        f"v_cvt_sr_{_format.name}_f32", "u16 <- f32 u32 mode", functools.partial(_stochastic_half, _format)
    )


def _dot(target, result, types, accumulates=False):
    """MODE has no say in its rounding or its denormals."""

    def compute(a, b, c, mode):
        x, y = (
            [
                sums.Factor.of(values(type)[code], type)
                for code in split(packed, width(type), 32 // width(type))
            ]
            for packed, type in zip((a, b), types, strict=True)
        )
        return sums.add(target, types[0], x, y, c, fp16_overflow=mode.fp16_overflow)

    sources = [f"u32:{type}x2" if type in FORMATS else "u32" for type in types]
    return Operation(
        (result,), (*sources, result, "mode"), compute, accumulates, keeps_inputs=True, selects=True
    )


def _dots(target):
    found = {}
    for half in ("f16", "bf16"):
        found[f"v_dot2_f32_{half}"] = _dot(target, "f32", (half, half))
        found[f"v_dot2acc_f32_{half}"] = _dot(target, "f32", (half, half), accumulates=True)
        found[f"v_dot2_{half}_{half}"] = _dot(target, half, (half, half))
    return found


for _a in ("fp8", "bf8"):
    OPERATIONS.update({f"v_dot4_f32_{_a}_{b}": _dot("gfx1201", "f32", (_a, b)) for b in ("fp8", "bf8")})

_OCP, _RDNA3 = _eight_bits("fp8") | _eight_bits("bf8"), _dots("gfx1100")
OPERATIONS.update({name: each for name, each in _RDNA3.items() if name not in OPERATIONS})
# What these targets do otherwise than OPERATIONS says.
ON_TARGET = {"gfx950": _OCP, "gfx1100": _RDNA3, "gfx1151": _RDNA3, "gfx1201": _OCP | _dots("gfx1201")}
