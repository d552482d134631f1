"""Keeps the simulator's own time out of a wrapped Python process's clocks. preload/clock.c has the clock.

It is imported before the rest of wavetank, so that importing that takes no time either.
"""

import ctypes
import functools
import inspect
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[..., Any])

# Less of the script's work than this beside a call is only the interpreter's way to it or back.
_GLUE_NANOSECONDS = 300_000
_SPECIAL = ("__init__", "__call__", "__getitem__", "__array__", "__str__")


class Timed(Protocol):
    @property
    def seconds(self) -> float: ...


class _Thread(threading.local):
    is_holding = False
    seconds = 0.0  # Of the device, in this hold.


_thread = _Thread()
_followed: WeakKeyDictionary[Timed, float] = WeakKeyDictionary()


@functools.cache
def _library() -> ctypes.PyDLL | None:
    library = ctypes.PyDLL(None) if sys.platform == "linux" else None
    if library is None or not hasattr(library, "wavetank_clock_hold"):
        return None
    library.wavetank_clock_hold.argtypes = ctypes.c_int64, ctypes.c_int
    library.wavetank_clock_hold.restype = ctypes.c_int64
    library.wavetank_clock_release.argtypes = (ctypes.c_int64,)
    return library


def held(function: Function) -> Function:
    """The function as the simulator's work: it reads real time, and takes the program only the device's."""
    if (library := _library()) is None:
        return function
    hold, release = library.wavetank_clock_hold, library.wavetank_clock_release

    @functools.wraps(function)
    def holding(*arguments: object, **options: object) -> Any:
        __tracebackhide__ = True
        if _thread.is_holding:
            return function(*arguments, **options)
        start = hold(_GLUE_NANOSECONDS, True)
        try:
            _thread.is_holding, _thread.seconds = True, 0.0
            return function(*arguments, **options)
        finally:
            seconds = _thread.seconds + _followed_seconds() if _followed else _thread.seconds
            _thread.is_holding = False
            release(start + round(seconds * 1e9))

    return cast(Function, holding)


def hold_in(module: ModuleType) -> None:
    """Make all the public functions and methods that a module defines `held`."""
    for name, value in list(vars(module).items()):
        if getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isclass(value):
            _hold_methods(value)
        elif inspect.isfunction(value) and not name.startswith("_"):
            setattr(module, name, held(value))


def _hold_methods(owner: type) -> None:
    for name, value in list(vars(owner).items()):
        if inspect.isfunction(value) and (name in _SPECIAL or not name.startswith("_")):
            setattr(owner, name, held(value))
        elif isinstance(value, functools.cached_property):
            value.func = held(value.func)


def spend(seconds: float) -> None:
    """The call in progress takes the device this much longer."""
    _thread.seconds += seconds


def follow(device: Timed) -> None:
    """From now on, calls take as long as they advance its `seconds`."""
    _followed.setdefault(device, 0.0)


def _followed_seconds() -> float:
    total = 0.0
    for device, before in list(_followed.items()):
        _followed[device] = now = device.seconds
        total += max(now - before, 0)  # It may have been reset.
    return total
