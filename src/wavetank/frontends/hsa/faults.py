"""Telling a program that a packet was refused, or that a kernel has faulted."""

from collections.abc import Sequence

from wavetank.frontends.hsa import status
from wavetank.frontends.hsa.aql import AqlQueue
from wavetank.frontends.hsa.arena import Arena
from wavetank.frontends.hsa.signals import SharedSignals
from wavetank.frontends.transport.process import Process
from wavetank.frontends.transport.wire import CallError


class Faults:
    def __init__(self, process: Process, arena: Arena, signals: SharedSignals) -> None:
        self._process, self._arena, self._signals = process, arena, signals
        self.event_handlers: list[tuple[int, int]] = []  # Functions, with their data.

    def refuse(self, own: AqlQueue, error: CallError) -> None:
        """The queue stops, as on a card. The others go on."""
        assert own.queue is not None
        own.is_active = False
        message = f"packet {own.fetched - 1} of {own.queue.name} is refused: {error.reason or error.name}"
        self._process.session.tally.add_fault(message, is_kernels=False)
        self.report([own], error)

    def report(self, queues: Sequence[AqlQueue], error: CallError) -> bool:
        """Returns whether the program goes on. With no callback to tell, AMD's runtime aborts it."""
        process, told = self._process, [own for own in queues if own.on_error]
        for own in told:
            self._signals.call_back(own.on_error, status.describe(error.name)[1], own.handle, own.data)
        if error.name == "IllegalAddress" and self.event_handlers and not told:
            event = self._arena.take(1)  # A memory fault's, whose kind is 0.
            self._arena.write(event + 8, queues[0].agent.handle.to_bytes(8, "little"))
            for function, data in self.event_handlers:
                self._signals.call_back(function, self._arena.address + event, data)
        elif not told:
            process.work.abort_program()
            return False
        return True
