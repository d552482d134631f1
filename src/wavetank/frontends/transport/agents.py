"""Threads of ours in the program, for what the device's work needs of it between its calls."""

import select
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from wavetank.engine.services import printf
from wavetank.frontends.transport.wire import Channel, Client, Order
from wavetank.system.queue import Job, Queue
from wavetank.system.signals import Signal, Signals

FUNCTION_THREAD = 0  # As in wire.h. It stands for the thread that runs host functions.
_HELD_BYTES = 1 << 20


class Agents:
    """Each starts on first use. Host functions have their own, as they may take any time."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._for_memory: Channel | None = None
        self._for_functions: Channel | None = None
        self._running: deque[tuple[Signal, Queue]] = deque()
        self._prints: list[tuple[str, bool]] = []
        self._held, self.is_gone = 0, False
        self.is_muted = False  # A thread that may hold the lock of stdout waits for us.
        self.around_function: Callable[[Queue], AbstractContextManager[object]] = nullcontext
        self.is_in_call = False  # If so, the calling thread obeys orders.
        self.queued_functions = 0
        self._last_result = False
        self.function_started = self.function_seen = 0.0  # In real time.

    @property
    def count(self) -> int:
        return (self._for_memory is not None) + (self._for_functions is not None)

    @property
    def channel(self) -> Channel:
        """A thread that obeys orders now."""
        if self.is_in_call:
            return self._client
        assert self._for_memory is not None
        return self._for_memory

    def prepare(self) -> None:
        """Call it within a call that leaves work pending."""
        if self._for_memory is None:
            self._for_memory = self._client.start_agent()

    def prepare_functions(self) -> Channel:
        """Call it within a call, if a host function may be queued between calls."""
        if self._for_functions is None:
            self._for_functions = self._client.start_agent()
        return self._for_functions

    def call(
        self,
        queue: Queue,
        signals: Signals,
        function: int,
        *arguments: int,
        then: Callable[[bool], None] | None = None,
        is_own: bool = False,
    ) -> None:
        """Run a host function in a queue, whose later packets wait for it. `then` gets its result.

        One that `is_own` does the device's work, and tells the program's threads nothing.
        """
        channel = self.prepare_functions()

        def job(queue: Queue) -> Job:
            self.queued_functions -= 1
            self.flush_prints()
            if not self._running:
                self.function_started = time.monotonic()
            self._running.append((signal := signals.create(1), queue))
            with nullcontext() if is_own else self.around_function(queue):
                channel.order(Order.CALL_BACK, function, *arguments)
                channel.order(Order.CONFIRM)
                channel.flush()
                yield [signal]
            if then is not None:
                then(self._last_result)

        self.queued_functions += 1
        queue.call(job)

    @property
    def runs_function(self) -> bool:
        return bool(self._running)

    def function_queue(self) -> Queue | None:
        """Of the host function that has just shown itself to be busy."""
        self.take_returns()
        self.function_seen = time.monotonic()
        return self._running[0][1] if self._running else None

    @property
    def sockets(self) -> list[socket.socket]:
        """Those on which something is expected."""
        return [self._for_functions.socket] if self._running and self._for_functions else []

    def take_returns(self, seconds: float = 0) -> None:
        """Free the queues of the host functions that have returned, or do within so long."""
        while self._running and self._for_functions and is_readable(self.sockets, seconds):
            self._last_result = self._for_functions.receive(1) != b"\0"
            signal, queue = self._running.popleft()
            signal.store(0, queue.time)
            seconds, self.function_started = 0, time.monotonic()

    def print(self, text: str, to_stderr: bool) -> None:
        """A kernel's output is held until the host waits, so that it has the same place on every run."""
        self._prints.append((text, to_stderr))
        self._held += len(text)
        if self._held > _HELD_BYTES or self.is_gone:
            self.flush_prints()

    def outlive_program(self) -> None:
        """It has gone, so what its kernels print goes to our own streams."""
        self.is_gone, self.is_muted = True, False
        self.flush_prints()

    @property
    def holds_prints(self) -> bool:
        return bool(self._prints)

    def flush_prints(self) -> None:
        if self._prints and not self.is_muted:
            prints, self._prints, self._held = self._prints, [], 0
            for text, to_stderr in prints:
                (printf.print_here if self.is_gone else self.channel.print)(text, to_stderr)
            if not self.is_gone:
                self.channel.confirm()

    def close(self) -> None:
        for channel in filter(None, (self._for_memory, self._for_functions)):
            channel.socket.close()


def is_readable(sockets: list[socket.socket], seconds: float | None) -> list[int]:
    """The descriptors of those that are, or become so within that time."""
    poller = select.poll()
    for each in sockets:
        poller.register(each, select.POLLIN)
    return [file for file, _ in poller.poll(None if seconds is None else seconds * 1000)]
