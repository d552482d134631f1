"""Signals whose values lie in the arena, and the handlers that wait for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.frontends.hsa.arena import Arena
from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.pages import File
from wavetank.frontends.transport.wire import CallError
from wavetank.sanitizer.between import clocks
from wavetank.system import packets
from wavetank.system.queue import Queue
from wavetank.system.signals import Signal
from wavetank.system.system import System

USER, DOORBELL = 1, -1
# Places in signals.h's `Signal`, in words and in dwords.
_VALUE, _START, _END = 1, 4, 5
_PENDING, _WATCHERS, _UNSEEN, _SLEEPERS = 16, 17, 18, 19


class SharedSignal(Signal):
    """The program changes it without a call, unless a command is to count it down or something watches it."""

    def __init__(self, arena: Arena, offset: int, value: int, kind: int = USER) -> None:
        self._arena, self._words, self._dwords = arena, arena.words, arena.dwords
        self.offset, self._word, self._dword = offset, offset // 8, offset // 4
        self._words[self._word] = kind
        super().__init__(arena.address + offset, value)
        self.pending = self.watchers = 0
        self.handlers: list[Handler] = []
        self.is_destroyed = False

    @property
    def value(self) -> int:
        return self._words[self._word + _VALUE]

    @value.setter
    def value(self, value: int) -> None:
        self._write(value)

    def _write(self, value: int) -> None:
        self._words[self._word + _VALUE] = (value + 2**63) % 2**64 - 2**63
        if self._dwords[self._dword + _SLEEPERS]:
            self._arena.wake_sleepers()

    @property
    def times(self) -> tuple[int, int]:
        """The timestamps of the last command that completed it."""
        return self._words[self._word + _START], self._words[self._word + _END]

    @times.setter
    def times(self, times: tuple[int, int]) -> None:
        self._words[self._word + _START], self._words[self._word + _END] = times

    def expect(self, commands: int) -> None:
        """So many more are to count it down. The first starts a new use of it."""
        if not self.pending:
            self.known, self.is_hosts = clocks.NOTHING, False
            if self._dwords[self._dword + _SLEEPERS]:
                self._arena.wake_sleepers()
        self.pending += commands
        self._tell(_PENDING, self.pending)

    def watch(self, watchers: int) -> None:
        self.watchers += watchers
        self._tell(_WATCHERS, self.watchers)

    def tell_when_seen(self, wanted: bool) -> None:
        self._tell(_UNSEEN, wanted)

    def _tell(self, counter: int, count: int) -> None:
        self._dwords[self._dword + counter] = count


class InterprocessSignal(SharedSignal):
    """It has a page of its own. The counters there say that it is pending, so every change is a call."""

    def __init__(self, arena: Arena, offset: int, file: File, value: int | None) -> None:
        self.file = file
        self._keeps_value = value is None
        super().__init__(arena, offset, value or 0)
        self._keeps_value = False
        self._dwords[self._dword + _PENDING] = 1

    def _write(self, value: int) -> None:
        if not self._keeps_value:
            super()._write(value)

    def _tell(self, counter: int, count: int) -> None:
        """The other process has counts of its own."""


class Awaited(NamedTuple):
    signal: SharedSignal
    condition: int
    value: int

    def holds(self) -> bool:
        return packets.CONDITIONS[self.condition](self.signal.value, self.value)


@dataclass(eq=False)
class Handler:
    awaited: Awaited
    function: int
    data: int


class SharedSignals:
    def __init__(self, arena: Arena, system: System, agents: Agents) -> None:
        self._arena, self._system, self._agents = arena, system, agents
        self._signals: dict[int, SharedSignal] = {}
        self.handled: dict[SharedSignal, None] = {}  # Those that have handlers.
        self._queue: Queue | None = None

    def __getitem__(self, handle: int) -> SharedSignal:
        if (signal := self._signals.get(handle)) is None:
            raise CallError("INVALID_SIGNAL", f"{handle:#x} is no signal, or one that has been destroyed")
        return signal

    def __iter__(self) -> Iterator[SharedSignal]:
        return iter(list(self._signals.values()))

    def create(self, value: int) -> SharedSignal:
        return self.adopt(SharedSignal(self._arena, self._arena.take(1), value))

    def adopt(self, signal: SharedSignal) -> SharedSignal:
        self._signals[signal.handle] = signal
        self._system.signals.add(signal)
        return signal

    def destroy(self, signal: SharedSignal) -> None:
        """One that is in use lasts until it no longer is, as in AMD's runtime."""
        signal.is_destroyed = True
        if not (signal.pending or signal.watchers) and signal.handle in self._signals:
            del self._signals[signal.handle]
            if isinstance(signal, InterprocessSignal):
                signal.file.close()
            else:
                self._arena.give_back(signal.offset, 1)

    def unwatch(self, signal: SharedSignal) -> None:
        signal.watch(-1)
        if signal.is_destroyed:
            self.destroy(signal)

    def complete(self, signal: SharedSignal, cycle: int, known: clocks.Clock) -> None:
        signal.tell_when_seen(bool(known))
        signal.count_down(cycle, known)
        signal.expect(-1)
        if signal.handlers:
            self.notify(signal)
        if signal.is_destroyed:
            self.destroy(signal)

    def expects_callback(self) -> bool:
        return any(signal.pending for signal in self.handled)

    def others_may_set(self) -> bool:
        return any(isinstance(signal, InterprocessSignal) for signal in self.handled)

    def add_handler(self, handler: Handler) -> None:
        signal = handler.awaited.signal
        signal.watch(1)
        self._arm(handler)

    def _arm(self, handler: Handler) -> None:
        signal = handler.awaited.signal
        signal.handlers.append(handler)
        self.handled[signal] = None
        self.notify(signal)

    def notify(self, signal: SharedSignal) -> None:
        """Start the handlers whose conditions now hold."""
        for handler in [each for each in signal.handlers if each.awaited.holds()]:
            signal.handlers.remove(handler)
            self._fire(handler)
        if not signal.handlers:
            self.handled.pop(signal, None)

    def _fire(self, handler: Handler) -> None:
        signal = handler.awaited.signal
        cycle, known = signal.cycle, signal.known

        def follow(queue: Queue) -> None:
            queue.time = max(queue.time, cycle)
            if queue.strand is not None:
                queue.strand.acquire(known)

        def then(goes_on: bool) -> None:
            if goes_on:
                self._arm(handler)
            else:
                self.unwatch(signal)

        self.queue.call(follow)
        self.call_back(handler.function, signal.value % 2**64, handler.data, then=then)

    @property
    def queue(self) -> Queue:
        """The callbacks run one at a time, on a thread of the runtime's."""
        if self._queue is None:
            self._queue = self._system.queue(self._system.gpus[0], "the runtime's thread")
            self._queue.is_own = True
        return self._queue

    def call_back(self, function: int, *arguments: int, then: Callable[[bool], None] | None = None) -> None:
        self._agents.call(self.queue, self._system.signals, function, *arguments, then=then)
