"""The sizes of loads and stores, and how their data sits in registers."""

from typing import NamedTuple

from wavetank.native.types import i32, u32
from wavetank.native.values import Value
from wavetank.semantics import bits, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import Alike
from wavetank.semantics.vector.results import insert


class Width(NamedTuple):
    size: int
    signed: bool = False
    half: int | None = None  # The half of the register that a d16 instruction uses.

    def extended(self, dwords: list[Value]) -> list[Value]:
        return [bits.low_bits(dwords[0].view(i32), 8 * self.size).view(u32)] if self.signed else dwords

    def write(self, c: Context, dwords: list[Value]) -> None:
        dwords = self.extended(dwords)
        c.write(dwords if self.half is None else [in_half(c, dwords[0], self.half)])

    def alike(self, otherwise: Alike) -> Alike:
        """Targets that are otherwise alike differ in what a d16 load does."""
        return otherwise if self.half is None else ()

    def data(self, c: Context) -> list[Value]:
        return [c.dword("data") >> 16] if self.half else c.dwords("data")


def in_half(c: Context, value: Value, half: int) -> Value:
    """With ECC on its registers, CDNA writes a whole dword and so clears the other half."""
    old = c.dword("dst")
    return insert(old.like(0) if targets.has(c, "d16_zeroes_unused_bits") else old, value, 16 * half, 16)


class Names(NamedTuple):
    """How the families of instructions spell a width."""

    vector: str  # Flat, global, scratch and buffer: before gfx11, and from it on.
    lds: str


_WHOLE = {
    Names("{dword,b32}", "b32"): Width(4),
    Names("{dwordx2,b64}", "b64"): Width(8),
    Names("{dwordx3,b96}", "b96"): Width(12),
    Names("{dwordx4,b128}", "b128"): Width(16),
}
LOADS = {
    **_WHOLE,
    Names("{ubyte,u8}", "u8"): Width(1),
    Names("{sbyte,i8}", "i8"): Width(1, signed=True),
    Names("{ushort,u16}", "u16"): Width(2),
    Names("{sshort,i16}", "i16"): Width(2, signed=True),
    Names("{ubyte_d16,d16_u8}", "u8_d16"): Width(1, half=0),
    Names("{sbyte_d16,d16_i8}", "i8_d16"): Width(1, signed=True, half=0),
    Names("{short_d16,d16_b16}", "u16_d16"): Width(2, half=0),
    Names("{ubyte_d16_hi,d16_hi_u8}", "u8_d16_hi"): Width(1, half=1),
    Names("{sbyte_d16_hi,d16_hi_i8}", "i8_d16_hi"): Width(1, signed=True, half=1),
    Names("{short_d16_hi,d16_hi_b16}", "u16_d16_hi"): Width(2, half=1),
}
STORES = {
    **_WHOLE,
    Names("{byte,b8}", "b8"): Width(1),
    Names("{short,b16}", "b16"): Width(2),
    Names("{byte_d16_hi,d16_hi_b8}", "b8_d16_hi"): Width(1, half=1),
    Names("{short_d16_hi,d16_hi_b16}", "b16_d16_hi"): Width(2, half=1),
}
