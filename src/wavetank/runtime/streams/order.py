"""A stream's part in the checks between launches.

Its commands take effect at once, so a missing wait changes no result here. It would on a card.
"""

import functools
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.allocation import Allocation
from wavetank.runtime import watching
from wavetank.runtime.context import Context
from wavetank.runtime.watching import Call, Method
from wavetank.sanitizer.between import clocks, runs
from wavetank.sanitizer.between.commands import Kind, Touch
from wavetank.sanitizer.between.wording import Terms
from wavetank.sanitizer.findings.finding import Site

if TYPE_CHECKING:
    from wavetank.system.ordering import Strand

Bytes = range | Callable[[], NDArray[np.bool_]]  # A mask is worked out only under the checks.

_TERMS = Terms(
    "streams",
    "Before {second}, make {later} wait for {earlier}, as in `later.wait(earlier)`; or use one stream.",
    "Call synchronize() on {earlier} first.",
)


class _Caller(NamedTuple):
    name: str
    file: str
    line: int

    def site(self, role: str) -> Site:
        text = linecache.getline(self.file, self.line).rstrip() or None
        return Site(role, 0, self.name, self.file, self.line, text)


class StreamOrder:
    def __init__(self, device: Context, name: str) -> None:
        self._device, self._name = device, name
        self._strand: Strand | None = None

    @property
    def ended(self) -> clocks.Clock:
        return self._strand.ended if self._strand else clocks.NOTHING

    def wait(self, clock: clocks.Clock) -> None:
        if clock:
            with self._device.lock:
                strand = self._own_strand()
                strand.ended = clocks.join(strand.ended, clock)

    def touch(self, *uses: tuple[Allocation, Kind, Bytes], blocks: bool = False) -> None:
        """By a command that is no launch. The host waits for one that `blocks`."""
        if (strand := self._device.queue.strand) is None:
            return
        touches = (Touch(allocation, kind, _runs(part)) for allocation, kind, part in uses)
        strand.send()
        try:
            strand.begin()
            strand.commit([each for each in touches if each.runs.size])
        finally:
            strand.end()
        if blocks:
            strand.ordering.learn(strand.ended)

    @contextmanager
    def checking(self, caller: _Caller) -> Iterator[None]:
        """A watcher checks a launch in the device's own queue, which for the block stands for this stream."""
        with self._device.lock:
            queue, strand = self._device.queue, self._own_strand()
            queue.strand, strand.ordering.origin = strand, caller
            try:
                yield
            finally:
                queue.strand = None

    def _own_strand(self) -> "Strand":
        if self._strand is None:
            name = self._name if self._name.startswith("stream") else f"stream {self._name!r}"
            self._strand = self._device.system.check_order(_TERMS).strand(name)
        return self._strand


def command(name: str, kind: Call = Call.COMMAND) -> Callable[[Method], Method]:
    """Marks a stream's method as watched, and as one that may race."""

    def wrap(way: Method) -> Method:
        offer = watching.watched(kind)(way)

        @functools.wraps(way)
        def ordered(stream: Any, /, *arguments: object, **options: Any) -> Any:
            if (watcher := watching.current()) is None or not watcher.is_checking:
                return offer(stream, *arguments, **options)
            frame = sys._getframe(1)
            with stream.order.checking(_Caller(name, frame.f_code.co_filename, frame.f_lineno)):
                return offer(stream, *arguments, **options)

        return cast(Method, ordered)

    return wrap


def _runs(part: Bytes) -> runs.Runs:
    return runs.span(part.start, len(part)) if isinstance(part, range) else runs.of_mask(part())
