"""Simulated time, in cycles. A system's GPUs are of one kind, so they share it."""

from dataclasses import dataclass
from typing import NamedTuple


class Interval(NamedTuple):
    """When a command ran."""

    start: int
    end: int

    @property
    def cycles(self) -> int:
        return self.end - self.start


@dataclass
class Clock:
    """The host's own code takes no time, so that a program's cycles are the same on every run."""

    host: int = 0  # What the host has waited for. No packet that it sends from now on starts sooner.
    end: int = 0  # Of the last command of any stream.
    host_waits: bool = True  # If not, it may see writes to shared pages that are then taken back.
    host_may_send: bool = False  # Before the work in hand ends, which may be waiting for that.

    def wait_until(self, cycle: int) -> None:
        self.host = max(self.host, cycle)
