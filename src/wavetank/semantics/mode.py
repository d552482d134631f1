"""The MODE register.

Code is translated once for each value of MODE that it runs under, so no handler tests a mode bit.
"""

from enum import IntEnum
from typing import TypeVar

from wavetank.native.types import Type
from wavetank.native.values import Value

DX10_CLAMP = 1 << 8
IEEE = 1 << 9
FP16_OVERFLOW = 1 << 23
GPR_INDEXING = 1 << 27  # GCN and CDNA only, as are the two below.
VSKIP = 1 << 28
BRANCH_STACK_SHIFT = 29
OMOD_ALWAYS = 1 << 32  # No bit of the register: a form has it where `omod` applies whatever MODE says.

_LOW_BITS = 0x3FF  # Rounding, denormals, DX10_CLAMP and IEEE.
_HIGH_BITS = (FP16_OVERFLOW, GPR_INDEXING, VSKIP)
FLOAT_BITS = _LOW_BITS | FP16_OVERFLOW
TABLES = (_LOW_BITS + 1) << len(_HIGH_BITS)

Bits = TypeVar("Bits", int, Value)


class Rounding(IntEnum):
    NEAREST = 0
    UP = 1
    DOWN = 2
    TO_ZERO = 3


def table_index(mode: Bits) -> Bits:
    """The bits that change what an instruction does, packed."""
    index = mode & _LOW_BITS
    for position, bit in enumerate(_HIGH_BITS, _LOW_BITS.bit_length()):
        index |= (mode & bit) >> (bit.bit_length() - 1 - position)
    return index


def from_table_index(index: int) -> int:
    high = enumerate(_HIGH_BITS, _LOW_BITS.bit_length())
    return index & _LOW_BITS | sum(bit for position, bit in high if index >> position & 1)


def _field(mode: int, type: Type) -> int:
    """f32 has the lower two bits of each four; f16 and f64 share the upper two."""
    return (mode if type.bits == 32 else mode >> 2) & 3


def rounding(mode: int, type: Type) -> Rounding:
    return Rounding(_field(mode, type))


def flushes_inputs(mode: int, type: Type) -> bool:
    return not _field(mode >> 4, type) & 1


def flushes_outputs(mode: int, type: Type) -> bool:
    return not _field(mode >> 4, type) & 2
