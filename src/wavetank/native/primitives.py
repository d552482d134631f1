"""Operations that compiled functions need and Python lacks. They work only in compiled code."""

from typing import Any

from wavetank.native import checks, ops
from wavetank.native.module import body
from wavetank.native.types import boolean, i64, u8
from wavetank.native.values import call, constant, emit


def _integer(value: Any) -> int:
    """An emitted 64-bit value, under the type that compiled code knows it by."""
    result: int = value
    return result


def lowest_bit(mask: int) -> int:
    """The position of the lowest one; 64 if there is none."""
    return _integer(ops.trailing_zeros(ops.word(mask)))


def below(index: int, limit: int) -> bool:
    """Whether 0 <= index < limit, in one comparison. The limit is not negative."""
    if checks.ENABLED:
        checks.require(ops.word(limit) >= 0, "a limit of {}", ops.word(limit))
    result: Any = ops.word(index).unsigned < ops.word(limit)
    known: bool = result
    return known


def copy(target: int, source: int, size: int) -> None:
    """Copy bytes between addresses that do not overlap."""
    to, origin, count = ops.word(target), ops.word(source), ops.word(size)
    pointers = ops.span(to, 0, count), ops.span(origin, 0, count)
    if checks.ENABLED:
        distance = abs(to - origin)
        checks.require(distance >= count, "a copy of {} bytes between addresses {} apart", count, distance)
    call("llvm.memcpy.p0.p0.i64", None, *pointers, count, constant(boolean, 0))


def clear(target: int, size: int) -> None:
    """Zero bytes."""
    pointer = ops.span(target, 0, size)
    call("llvm.memset.p0.i64", None, pointer, constant(u8, 0), ops.word(size), constant(boolean, 0))


def call_address(function: int, *arguments: int) -> int:
    """Call native code that takes and returns 64-bit integers."""
    if checks.ENABLED:
        checks.require(
            ops.word(function) >= checks.NULL_BYTES, "a call of the address {}", ops.word(function)
        )
    target = body().compute(f"inttoptr {ops.word(function)} to ptr")
    listed = ", ".join(str(ops.word(argument)) for argument in arguments)
    return _integer(emit(i64, f"call i64 {target}({listed}) nounwind"))
