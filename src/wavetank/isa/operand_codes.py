"""What each scalar operand code means on a target."""

from wavetank.isa.instruction import Scalar, Special
from wavetank.isa.targets import Target

_CODES = 128
_COMMON_SGPRS = 102


def scalar_numbers(target: Target) -> list[int | None]:
    """The `Scalar` number for each code, or None where the target has no such register."""
    numbers: list[int | None] = [*range(_COMMON_SGPRS), *[None] * (_CODES - _COMMON_SGPRS)]
    for name, (code, count) in target.fields("scalar_operands").items():
        first = code if name == "SGPR" else Scalar[name]
        numbers[code : code + count] = range(first, first + count)
    return numbers


def specials(target: Target) -> frozenset[int]:
    return frozenset(Special[name] for name in target.table("special_operands"))
