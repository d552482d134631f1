"""The floats of 4 to 16 bits that matrix cores take: their codes, to and from f32."""

from enum import Enum, auto
from typing import NamedTuple

from wavetank.native import ops
from wavetank.native.types import f16, f32, u16, u32
from wavetank.native.values import Value, select
from wavetank.semantics import floats, targets
from wavetank.semantics.context import Context


class Specials(Enum):
    NONE = auto()  # Every code is a number.
    IEEE = auto()
    TOP_IS_NAN = auto()  # There is no infinity.
    MINUS_ZERO_IS_NAN = auto()  # Nor is there here.


class Format(NamedTuple):
    bits: int
    mantissa_bits: int
    bias: int
    specials: Specials

    @property
    def least_exponent(self) -> int:
        """That of the smallest normal number, which denormals share."""
        return 1 - self.bias

    @property
    def _sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def _largest(self) -> int:
        reserved = {Specials.IEEE: 1 << self.mantissa_bits, Specials.TOP_IS_NAN: 1}
        return self._sign - 1 - reserved.get(self.specials, 0)

    @property
    def _dropped_bits(self) -> int:
        return 23 - self.mantissa_bits

    @property
    def _rebias(self) -> int:
        return 127 - self.bias << 23

    def decode(self, code: Value) -> Value:
        """The low bits of each dword, as an f32."""
        if self.bits == 16:
            return floats.from_bfloat(code) if self is BF16 else code.to(u16).view(f16).to(f32)
        size = code.unsigned & self._sign - 1
        normal = ((size << self._dropped_bits) + self._rebias).view(f32)
        denormal = size.signed.to(f32) * 2.0 ** (self.least_exponent - self.mantissa_bits)
        value = select(size >> self.mantissa_bits == 0, denormal, normal)
        if self.specials is Specials.IEEE:
            value = select(size == self._largest + 1, float("inf"), value)
        value = floats.with_sign(value, code.unsigned << 32 - self.bits)
        if self.specials is Specials.MINUS_ZERO_IS_NAN:
            return select(code & 2 * self._sign - 1 == self._sign, floats.invalid(value), value)
        return select(size > self._largest + (self.specials is Specials.IEEE), floats.invalid(value), value)

    def nearest(self, x: Value, saturate: bool) -> Value:
        """The code of an f32, rounded to nearest even."""
        aligned, is_inexact = self._aligned(floats.magnitude(x))
        below_half = (1 << self._dropped_bits - 1) - 1
        is_odd = aligned >> self._dropped_bits & 1
        return self._code(x, aligned + below_half + (is_odd | is_inexact.to(u32)), saturate)

    def stochastic(self, x: Value, noise: Value, saturate: bool) -> Value:
        """Add the noise's top bits below the result's last place, and truncate."""
        aligned, _ = self._aligned(floats.magnitude(x))
        return self._code(x, aligned + (noise >> 32 - self._dropped_bits), saturate)

    def dithered(self, x: Value, noise: Value, saturate: bool) -> Value:
        """Like `stochastic`, but the noise is added to the f32, so that a denormal result gets less of it."""
        aligned, _ = self._aligned(floats.magnitude(x) + (noise >> 32 - self._dropped_bits))
        return self._code(x, aligned, saturate)

    def _aligned(self, size: Value) -> tuple[Value, Value]:
        """An f32's magnitude as our code followed by the dropped bits, and whether more bits were lost."""
        exponent = (size >> 23).signed
        shift = ops.clip(128 - self.bias - ops.maximum(exponent, 1), 0, 31)
        significand = size & 0x7FFFFF | (exponent > 0).to(u32) << 23
        denormal = significand >> shift
        return select(shift > 0, denormal, size - self._rebias), denormal << shift != significand

    def _code(self, x: Value, aligned: Value, saturate: bool) -> Value:
        size, sign = aligned >> self._dropped_bits, x.unsigned >> 32 - self.bits & self._sign
        if self.specials is Specials.MINUS_ZERO_IS_NAN:
            is_nan = floats.is_nan(x) if saturate else size > self._largest
            return select(is_nan, self._sign, select(size == 0, 0, ops.minimum(size, self._largest) | sign))
        if self.specials is Specials.NONE:
            return ops.minimum(size, self._largest) | sign
        # The code after the largest number is infinity, or NaN where there is none.
        size = ops.minimum(size, self._largest + (not saturate))
        nan = self._largest + 1 | 1 << self.mantissa_bits - 1
        return select(floats.is_nan(x), nan, size) | sign


F16, BF16 = Format(16, 10, 15, Specials.IEEE), Format(16, 7, 127, Specials.IEEE)
_FORMATS = {
    "f16": F16,
    "bf16": BF16,
    "e4m3fn": Format(8, 3, 7, Specials.TOP_IS_NAN),
    "e5m2": Format(8, 2, 15, Specials.IEEE),
    "e4m3fnuz": Format(8, 3, 8, Specials.MINUS_ZERO_IS_NAN),
    "e5m2fnuz": Format(8, 2, 16, Specials.MINUS_ZERO_IS_NAN),
    "fp6": Format(6, 3, 1, Specials.NONE),
    "bf6": Format(6, 2, 3, Specials.NONE),
    "fp4": Format(4, 1, 1, Specials.NONE),
}


def named(c: Context, name: str) -> Format:
    """The format that a mnemonic means on the target in hand."""
    if name in ("fp8", "bf8"):
        name = targets.asking(c, "eight_bit_floats").table("eight_bit_floats")[name]
    return _FORMATS[name]


def scale_factor(biased: Value) -> Value:
    """An E8M0 scale as an f32. Its least value is a denormal, and its greatest code is NaN."""
    bits = select(biased == 0, 1 << 22, biased.unsigned << 23).view(f32)
    return select(biased == 255, floats.invalid(bits), bits)
