"""Turns a failed check into a Python exception.

The host enters checked code through a guard that calls setjmp. A failed check tells `_judge` and then jumps
back there. Native frames own nothing, so nothing needs unwinding.
"""

import ctypes
import functools
import string
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

from wavetank.native import allocations, checks
from wavetank.native.module import Module

_JMP_BUF_WORDS = 128  # More than a jmp_buf or a fenv_t takes on any host.


class CheckFailed(Exception):
    """Native code did what Python would not have. This is our mistake, never a user's."""


class _Call(threading.local):
    """A thread's call into native code. That never calls Python, so there is one at a time."""

    def __init__(self) -> None:
        self.jmp_buf = (ctypes.c_int64 * _JMP_BUF_WORDS)()
        self.float_environment = (ctypes.c_int64 * _JMP_BUF_WORDS)()
        self.failure: str | None = None


_call = _Call()


def symbols() -> dict[str, int]:
    """What checked code needs of the host."""
    judge = ctypes.cast(_callback(), ctypes.c_void_p).value
    assert judge
    return {"wavetank.judge": judge, "wavetank.allocations": allocations.known().table.ctypes.data}


def define_guard(symbol: str, result: str, parameters: Sequence[str], module: Module) -> None:
    """A function of a jmp_buf, the address of a function with this signature, and the arguments for that."""
    module.symbols["_setjmp"] = "declare i32 @_setjmp(ptr) nounwind returns_twice"
    arguments = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(parameters, 2))
    extended = "zeroext i1" if result == "i1" else result
    with module.define(symbol, extended, ["ptr", "ptr", *parameters]) as guard:
        jumped = guard.compute("call i32 @_setjmp(ptr %p0) returns_twice")
        guard.leave(f"switch i32 {jumped}, label %failed [i32 0, label %run]", "%run")
        if result == "void":
            guard.add(f"call void %p1({arguments})")
            guard.leave("ret void", "%failed")
            guard.leave("ret void")
        else:
            guard.leave(f"ret {result} {guard.compute(f'call {result} %p1({arguments})')}", "%failed")
            guard.leave(f"ret {result} zeroinitializer")


def call(guard: Callable[..., Any], function: int, *arguments: Any) -> Any:
    allocations.known().settle()
    # The jump skips the code that puts back a handler's rounding, and the host's own denormal mode.
    _libc().fegetenv(_call.float_environment)
    _call.failure = None
    result = guard(_call.jmp_buf, function, *arguments)
    if _call.failure is not None:
        _libc().fesetenv(_call.float_environment)
        raise CheckFailed(_call.failure)
    return result


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.PyDLL(None)


@functools.cache
def _callback() -> Any:
    values = [ctypes.c_int64] * checks.MOST_VALUES
    return ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), ctypes.c_char_p, *values)(_judge)


def _judge(answer: Any, text: bytes, *values: int) -> None:
    """Answers with where to jump to, or with null if the code may go on."""
    check = checks.Description(*text.decode().split("\n"))
    problem = _Values().format(check.message, *values) if check.message else _complaint(*values[:3])
    _call.failure = problem and f"{problem}\n  in {check.function} at {check.place}\n    {check.source}"
    answer[0] = ctypes.addressof(_call.jmp_buf) if problem else None


def _complaint(pointer: int, offset: int, size: int) -> str | None:
    if size <= 0:
        return f"a size of {size} bytes" if size else None
    if 0 <= pointer < checks.NULL_BYTES:
        return f"{size} bytes at offset {pointer + offset} of a null pointer"
    if min(pointer, pointer + offset) < 0:
        return f"{size} bytes at offset {offset} of the wild pointer {pointer % 2**64:#x}"
    return allocations.known().complaint(pointer, offset, size)


class _Values(string.Formatter):
    def format_field(self, value: int, format_spec: str) -> str:
        return str(struct.unpack("d", struct.pack("q", value))[0] if format_spec == "f" else value)
