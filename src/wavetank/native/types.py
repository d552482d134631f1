"""The types of emitted values."""

import struct
from typing import NamedTuple


class Type(NamedTuple):
    """A number or a vector of numbers. Addresses are 64-bit integers."""

    kind: str  # "i" signed, "u" unsigned or "f" floating point.
    bits: int
    lanes: int = 0  # 0 for a scalar.

    def __repr__(self) -> str:
        return f"{self.kind}{self.bits}" + (f"x{self.lanes}" if self.lanes else "")

    def of(self, lanes: int) -> "Type":
        """A vector of this many such numbers, or a scalar for 0."""
        return Type(self.kind, self.bits, lanes)

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def bytes(self) -> int:
        """In memory."""
        return -(-self.bits * (self.lanes or 1) // 8)

    @property
    def unsigned(self) -> "Type":
        return Type("u", self.bits, self.lanes)

    @property
    def signed(self) -> "Type":
        return Type("i", self.bits, self.lanes)

    @property
    def range(self) -> tuple[int, int]:
        """An integer type's least and greatest value."""
        low = -(1 << (self.bits - 1)) if self.kind == "i" else 0
        return low, low + (1 << self.bits) - 1

    @property
    def llvm(self) -> str:
        element = {16: "half", 32: "float", 64: "double"}[self.bits] if self.is_float else f"i{self.bits}"
        return f"<{self.lanes} x {element}>" if self.lanes else element

    @property
    def suffix(self) -> str:
        """How an overloaded intrinsic's name spells this type."""
        return (f"v{self.lanes}" if self.lanes else "") + ("f" if self.is_float else "i") + str(self.bits)

    def spell(self, number: float) -> str:
        """One element as a constant. Integers wrap and floats are rounded."""
        if not self.is_float:
            if isinstance(number, float):
                raise TypeError(f"{number} is no {self}")
            return str(int(number) & ((1 << self.bits) - 1))
        if self.bits == 16:
            return "0xH" + struct.pack(">e", number).hex()
        if self.bits == 32:
            (number,) = struct.unpack("f", struct.pack("f", number))
        return "0x" + struct.pack(">d", number).hex()


boolean = Type("u", 1)
u8, u16, u32, u64 = (Type("u", bits) for bits in (8, 16, 32, 64))
i8, i16, i32, i64 = (Type("i", bits) for bits in (8, 16, 32, 64))
f16, f32, f64 = (Type("f", bits) for bits in (16, 32, 64))
