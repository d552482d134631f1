"""Control flow for emitters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from wavetank.native import ops
from wavetank.native.module import body
from wavetank.native.types import Type, boolean
from wavetank.native.values import Number, Value, constant, emit, intrinsic, unify


class Variable:
    """A value that can change along the way. LLVM keeps it in a register."""

    def __init__(self, type: Type, initial: Number | None = None) -> None:
        self.type = type
        self._slot = body().fresh("slot")
        body().slots.append(f"{self._slot} = alloca {type.llvm}")
        if initial is not None:
            self.set(initial)

    def get(self) -> Value:
        return emit(self.type, f"load {self.type.llvm}, ptr {self._slot}")

    def set(self, value: Number) -> None:
        body().add(f"store {unify(constant(self.type, 0), value)[1]}, ptr {self._slot}")


def jump(label: str, then: str | None = None) -> None:
    body().leave(f"br label {label}", then)


def fork(condition: Value, if_true: str, if_false: str) -> None:
    """Branch, and go on emitting in `if_true`."""
    body().leave(f"br {condition}, label {if_true}, label {if_false}", if_true)


def leave(result: Value | None = None) -> None:
    """Return from the function."""
    body().leave("ret void" if result is None else f"ret {result}")


def rarely(condition: Value) -> Value:
    """The condition, with a hint that keeps the code for it out of the way."""
    return intrinsic("expect", condition, constant(boolean, 0))


def usually(condition: Value) -> Value:
    return ~rarely(~condition)


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """Emit the block so that it runs only if the condition holds."""
    then, after = body().fresh("then"), body().fresh("after")
    fork(condition, then, after)
    yield
    jump(after, after)


def choose(
    condition: Value, if_true: Callable[[], Sequence[Value]], if_false: Callable[[], Sequence[Value]]
) -> list[Value]:
    """The values of one side, without running the other."""
    then, otherwise, after = (body().fresh(name) for name in ("then", "else", "after"))
    fork(condition, then, otherwise)
    results = [Variable(value.type, value) for value in if_true()]
    jump(after, otherwise)
    for result, value in zip(results, if_false(), strict=True):
        result.set(value)
    jump(after, after)
    return [result.get() for result in results]


@contextmanager
def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """Emit the block once, as a loop that goes on while the condition holds."""
    test, inside, after = (body().fresh(name) for name in ("test", "loop", "after"))
    jump(test, test)
    fork(condition(), inside, after)
    yield
    jump(test, after)


@contextmanager
def count(stop: Value | int) -> Iterator[Value]:
    """Emit the block once, as a loop from 0 up to `stop`."""
    end = ops.word(stop)
    index = Variable(end.type, 0)
    with repeat(lambda: index.get() < end):
        yield index.get()
        index.set(index.get() + 1)


@contextmanager
def set_bits(mask: Value) -> Iterator[Value]:
    """Emit the block once, as a loop over the positions of the mask's ones, lowest first."""
    left = Variable(mask.type, mask)
    with repeat(lambda: left.get() != 0):
        bits = left.get()
        left.set(bits & (bits - 1))
        yield ops.word(ops.trailing_zeros(bits))
