"""How a wrapper, such as `wavetank check script.py`, comes between a program and its devices."""

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

if TYPE_CHECKING:
    from wavetank.chips import Chip

Method = TypeVar("Method", bound=Callable[..., Any])


class Call(Enum):
    """What a watched method does."""

    RUN = auto()
    CHECK = auto()
    PROFILE = auto()
    ESTIMATE = auto()
    STREAM_LAUNCH = auto()
    STUDY = auto()  # It runs a launch in ways of its own, as the debugger and the tuner do.
    COMPILE = auto()
    LOAD = auto()
    COMMAND = auto()  # A copy, or any other command that is no launch.


class Watcher(Protocol):
    @property
    def is_checking(self) -> bool:
        """Whether launches are checked, so that streams must record what they touch."""

    def chip(self, asked: "Chip", overrides: Mapping[str, object]) -> "Chip":
        """The chip for a program that asks for one by name. `overrides` are in `asked` already."""

    def call(
        self, kind: Call, way: Callable[..., Any], subject: Any, /, *arguments: object, **options: Any
    ) -> Any:
        """Stand in for `way(subject, ...)`, a method that is marked as `watched`."""


class _Thread(threading.local):
    is_paused = False


_watcher: Watcher | None = None
_thread = _Thread()


def install(watcher: Watcher | None) -> Watcher | None:
    """Watch all threads from now on. Returns the watcher that this one replaces."""
    global _watcher
    earlier, _watcher = _watcher, watcher
    return earlier


def current() -> Watcher | None:
    return None if _watcher is None or _thread.is_paused else _watcher


@contextmanager
def paused() -> Iterator[None]:
    """For devices and launches that are wavetank's own, and not the program's."""
    earlier, _thread.is_paused = _thread.is_paused, True
    try:
        yield
    finally:
        _thread.is_paused = earlier


def watched(kind: Call) -> Callable[[Method], Method]:
    def wrap(way: Method) -> Method:
        @functools.wraps(way)
        def offer(subject: object, /, *arguments: object, **options: Any) -> Any:
            if _watcher is None or _thread.is_paused:
                return way(subject, *arguments, **options)
            with paused():
                return _watcher.call(kind, way, subject, *arguments, **options)

        return cast(Method, offer)

    return wrap
