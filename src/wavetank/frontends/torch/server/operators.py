"""PyTorch's operators that run on the host: they are counted, and `check` sees them as work in a stream."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.hip.process import Process
from wavetank.frontends.torch import arithmetic
from wavetank.frontends.torch.traits import Trait
from wavetank.record import schema
from wavetank.record.events import Scope
from wavetank.sanitizer.between import runs
from wavetank.sanitizer.between.commands import Kind, Touch
from wavetank.sanitizer.findings.finding import Finding
from wavetank.system.queue import Queue

_READS, _WRITES, _MAKES = 1, 2, 4  # As in backend/twins.h.
_WRITE_ALL = "Make the tensor with torch.zeros, or have the kernel that fills it write every element."


class View(NamedTuple):
    use: int
    address: int  # Of its first element; 0 if it has none.
    item_bytes: int
    item_values: int  # Two of fp4.
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Call(NamedTuple):
    name: str
    traits: int
    views: tuple[View, ...]
    scope: Scope
    replay: tuple[int, int] | None = (
        None  # In a graph, the program's function that runs it, and its argument.
    )

    def enter_in_tally(self, process: Process) -> None:
        inputs = tuple(each.shape for each in self.views if each.use & _READS)
        outputs = tuple(each.shape for each in self.views if each.use & (_WRITES | _MAKES))
        packing = max((each.item_values for each in self.views), default=1)
        work = schema.Operator(
            name=self.name,
            ran_as="host",
            module=self.scope.module,
            phase=self.scope.phase,
            arithmetic=_arithmetic(self.name.partition("::")[2], inputs, outputs, packing),
        )
        process.session.tally.add_operator(work)

    def send(self, process: Process, queue: Queue) -> None:
        self.enter_in_tally(process)
        if self.replay is not None:
            process.agents.call(queue, process.system.signals, *self.replay, is_own=True)
        if process.is_checked:
            queue.call(lambda queue: _check(self, queue))


_arithmetic = functools.lru_cache(4096)(arithmetic.of)


class Log:
    """It reads what backend/on_host.h has written."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._name = functools.cache(lambda address: process.client.string(address).decode())

    def read(self, address: int, count: int) -> Iterator[Call]:
        words = iter(memoryview(self._process.client.read(address, 8 * count)).cast("q"))

        def take(count: int) -> tuple[int, ...]:
            return tuple([next(words) for _ in range(count)])

        def view() -> View:
            use, address, item_bytes, item_values, dimensions = take(5)
            return View(use, address, item_bytes, item_values, take(dimensions), take(dimensions))

        for name in words:
            traits, views = next(words), tuple([view() for _ in range(next(words))])
            yield Call(self._name(name), traits, views, self._process.scope or Scope())


def _check(call: Call, queue: Queue) -> None:
    assert queue.strand is not None
    placed = [(view, found) for view in call.views if (found := queue.gpu.memory.holding(view.address))]
    overwrites = call.traits & Trait.OVERWRITES
    reads = [each for each in placed if each[0].use == _READS or (each[0].use & _READS and not overwrites)]
    writes = [each for each in placed if each[0].use & (_WRITES | _MAKES)]
    if call.traits & Trait.USES_EVERY_ELEMENT:
        queue.strand.ordering.report(list(_unwritten_reads(call, queue, reads)))
    touches = [Touch(allocation, Kind.READ, _runs(view, allocation)) for view, allocation in reads]
    touches += [Touch(allocation, Kind.WRITE, _runs(view, allocation)) for view, allocation in writes]
    queue.strand.commit(touches)
    lacking = _lacking(*reads[0]) if call.traits & Trait.COPIES and reads else None
    for (view, allocation), touch in zip(writes, touches[len(reads) :], strict=True):
        _mark(view, allocation, touch.runs, lacking)


def _runs(view: View, allocation: Allocation) -> runs.Runs:
    start, size = view.address - allocation.address, view.item_bytes
    steps: list[runs.Numbers] = []
    for stride, count in sorted(zip(view.strides, view.shape, strict=True)):
        if stride * view.item_bytes == size and not steps:
            size *= count
        elif stride and count > 1:
            steps.append(np.arange(count) * stride * view.item_bytes)
    if not steps:
        return runs.span(start, size)
    starts = start + functools.reduce(np.add.outer, reversed(steps)).ravel()
    return runs.union([runs.Runs(starts, starts + size)])


def _span(view: View, allocation: Allocation) -> tuple[int, int]:
    """The offset and the size of all that it reaches."""
    last = sum((count - 1) * stride for count, stride in zip(view.shape, view.strides, strict=True))
    return view.address - allocation.address, (last + 1) * view.item_bytes


def _elements(flags: NDArray[np.bool_], view: View) -> NDArray[np.bool_]:
    """Flags for the bytes of its span, in its shape and with a last axis for those of an element."""
    strides = (*(each * view.item_bytes for each in view.strides), 1)
    return np.lib.stride_tricks.as_strided(flags, (*view.shape, view.item_bytes), strides)


def _lacking(view: View, allocation: Allocation) -> NDArray[np.bool_] | None:
    """Which elements nothing has written, if any."""
    start, size = _span(view, allocation)
    if allocation.written is None or written.is_whole(allocation, start, size):
        return None
    lacking = np.asarray(_elements(written.unwritten(allocation, start, size), view).all(axis=-1))
    return lacking if lacking.any() else None


def _mark(view: View, allocation: Allocation, own: runs.Runs, lacking: NDArray[np.bool_] | None) -> None:
    """A copy's target lacks what its source did."""
    start, size = _span(view, allocation)
    if lacking is None and (allocation.written is None or len(own.starts) == 1):
        written.mark(allocation, start, size)
        return
    flags = ~written.unwritten(allocation, start, size)
    _elements(flags, view)[...] = True if lacking is None else ~lacking[..., None]
    written.assign(allocation, start, flags)


def _unwritten_reads(call: Call, queue: Queue, reads: Sequence[tuple[View, Allocation]]) -> Iterator[Finding]:
    assert queue.strand is not None and queue.strand.command is not None
    origin = queue.strand.command.origin
    for view, allocation in reads:
        if origin is None or (lacking := _lacking(view, allocation)) is None:
            continue
        index = [int(each) for each in np.unravel_index(lacking.argmax(), lacking.shape)]
        offset = view.address - allocation.address + view.item_bytes * int(np.dot(index, view.strides))
        message = (
            f"{call.name} reads {int(lacking.sum()):,} of {math.prod(view.shape):,} elements that nothing "
            f"has written, from {index} of the shape {list(view.shape)}, in {allocation.name}"
        )
        made = queue.strand.ordering.detector.buffer(allocation).origin
        sites = (origin.site("read"), *([made.site("allocation")] if made else []))
        yield Finding("uninitialized", message, _WRITE_ALL, call.name, sites, allocation.name, offset)
