"""Emitters for memory access, and for arithmetic that Python has no operator for."""

from collections.abc import Sequence

from wavetank.native import checks
from wavetank.native.module import body
from wavetank.native.types import Type, boolean, i64
from wavetank.native.values import Number, Value, call, constant, emit, intrinsic, select, unify


def word(number: Value | int) -> Value:
    """An integer of any width as a 64-bit one."""
    return number.to(i64) if isinstance(number, Value) else constant(i64, number)


def pointer(address: Value | int, offset: Value | int = 0) -> str:
    """LLVM text for a pointer. Keeping the byte offset apart lets LLVM analyse loops over it."""
    base = body().compute(f"inttoptr {word(address)} to ptr")
    return "ptr " + body().compute(f"getelementptr i8, ptr {base}, {word(offset)}")


def span(address: Value | int, offset: Value | int, size: Value | int) -> str:
    """A `pointer` to so many bytes, which are about to be accessed."""
    if checks.ENABLED:
        checks.access(word(address), word(offset), word(size))
    return pointer(address, offset)


def load(
    type: Type, address: Value | int, offset: Value | int = 0, alias: str = "", *, volatile: bool = False
) -> Value:
    """Read from any alignment. See `Module.alias_tag` for `alias`.

    `volatile` is for memory that another thread or process may be using. LLVM then keeps each access, keeps
    it whole if the host has an instruction for it, and keeps its order among the other volatile ones.
    """
    verb, tag = "load volatile" if volatile else "load", body().module.alias_tag(alias) if alias else ""
    return emit(type, f"{verb} {type.llvm}, {span(address, offset, type.bytes)}, align 1{tag}")


def store(
    value: Value, address: Value | int, offset: Value | int = 0, alias: str = "", *, volatile: bool = False
) -> None:
    verb, tag = "store volatile" if volatile else "store", body().module.alias_tag(alias) if alias else ""
    body().add(f"{verb} {value}, {span(address, offset, value.type.bytes)}, align 1{tag}")


def compare_exchange(address: Value, expected: Value, new: Value) -> Value:
    """Store `new` if memory has the bits of `expected`, atomically. Returns what it had.

    The address must be a multiple of the size. It is sequentially consistent, so it is a full fence too.
    """
    bits = expected.type.unsigned
    operands = f"{span(address, 0, bits.bytes)}, {expected.unsigned}, {new.unsigned}"
    pair = body().compute(f"cmpxchg {operands} seq_cst seq_cst")
    return emit(bits, f"extractvalue {{{bits.llvm}, i1}} {pair}, 0").view(expected.type)


def fence() -> None:
    """Let other threads see every access before it ahead of any after it."""
    body().add("fence seq_cst")


def minimum(left: Number, right: Number) -> Value:
    """The smaller; `right` if a float is NaN."""
    a, b = unify(left, right)
    return select(a < b, a, b)


def maximum(left: Number, right: Number) -> Value:
    """The larger; `right` if a float is NaN."""
    a, b = unify(left, right)
    return select(a > b, a, b)


def clip(value: Value, low: Number, high: Number) -> Value:
    return minimum(maximum(value, low), high)


def fma(a: Value, b: Number, c: Number) -> Value:
    """a * b + c, rounded once."""
    a, b = unify(a, b)
    a, c = unify(a, c)
    return intrinsic("fma", a, a.like(b), c)


def leading_zeros(value: Value) -> Value:
    return intrinsic("ctlz", value, constant(boolean, 0))


def trailing_zeros(value: Value) -> Value:
    return intrinsic("cttz", value, constant(boolean, 0))


def reduce(operation: str, lanes: Value) -> Value:
    """Fold an integer vector with add, and, or, smin, smax, umin or umax."""
    return call(f"llvm.vector.reduce.{operation}.{lanes.type.suffix}", lanes.type.of(0), lanes)


def concatenate(parts: Sequence[Value]) -> Value:
    """Join vectors of one type, whose number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    low, high = concatenate(parts[: len(parts) // 2]), concatenate(parts[len(parts) // 2 :])
    return low.shuffle(range(2 * low.type.lanes), high)
