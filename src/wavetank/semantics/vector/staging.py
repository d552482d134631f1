"""For handlers that loop over wide operands: their elements, and arrays on the host's stack."""

from wavetank.native import ops
from wavetank.native.module import body
from wavetank.native.types import Type, i64
from wavetank.native.values import Value, emit
from wavetank.semantics.context import Context

Index = Value | int


class Array:
    def __init__(self, type: Type, count: int) -> None:
        self.type = type
        slot = body().fresh("slot")
        body().slots.append(f"{slot} = alloca [{count} x {type.llvm}], align 64")
        self._address = emit(i64, f"ptrtoint ptr {slot} to i64")

    def read(self, index: Index, lanes: int = 0) -> Value:
        return ops.load(self.type.of(lanes), self._address, ops.word(index) * self.type.bytes)

    def write(self, index: Index, value: Value) -> None:
        ops.store(value, self._address, ops.word(index) * self.type.bytes)


def item(c: Context, role: str, index: Index, bits: int) -> Value:
    """One of an operand's packed elements, in the low bits of each lane's dword."""
    first_bit = ops.word(index) * bits
    if not c.is_vgpr(role):
        return c.dword(role) >> first_bit
    offset = c.vgpr_offset(role) + first_bit // 32 * (4 * c.lanes)
    low = c.vgpr(offset) >> first_bit
    return low | c.vgpr(offset, 1) << 1 << ~first_bit if 32 % bits else low
