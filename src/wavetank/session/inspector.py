"""Gathers one process's evidence for `check --portable`: its results, and what each was computed from.

Two builds must agree on a result only if the same launches made it from the same inputs. So each buffer that
a kernel writes gets a lineage: a digest of the launch's shape, its arguments and the lineage of what it read.
"""

import hashlib
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wavetank.binary.kernels import Argument
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.allocation import Allocation
from wavetank.record import contents
from wavetank.record.contents import Content
from wavetank.record.events import KernelEvent
from wavetank.record.evidence import MAX_RESULTS, Build, Consumed, Evidence, Origin, Result
from wavetank.record.tally import Tally
from wavetank.sanitizer.shadow.footprint import Use
from wavetank.session import timers
from wavetank.system.gpu import Gpu

if TYPE_CHECKING:
    from wavetank.sanitizer.checked_run import CheckedRun

MAX_BYTES = 1 << 30  # Of all results.
_SAMPLED_BYTES = 1 << 20  # Of an input, so that a small launch on a large array stays quick.
_SAMPLES = 1024
_REMEMBERED = 4096
_READS, _WRITES = (Use.READ, Use.ATOMIC, Use.FLAG_READ), (Use.WRITE, Use.ATOMIC, Use.FLAG_WRITE)

Uses = dict[Use, NDArray[Any]]


class _State(NamedTuple):
    """A buffer with what it holds. A host array is a new allocation in each launch, but keeps its memory."""

    host: int
    sample: bytes


class Inspector:
    def __init__(self, folder: str, tally: Tally) -> None:
        self._folder, self._tally, self._lock = folder, tally, threading.RLock()
        self._is_paused = False
        self.sees_all = False  # PyTorch's operators read device memory on the host, with no copy.
        self._sources: dict[_State, Result] = {}  # How kernels have left their buffers.
        self._writers: WeakKeyDictionary[Allocation, Result] = WeakKeyDictionary()
        self._latest: Result | None = None
        self._origins, self._builds = set[Origin](), set[Build]()
        self._count = self._bytes = 0

    def attach(self, gpu: Gpu, targets: Sequence[str] = ()) -> None:
        """`targets` are those that a built program holds code for."""
        gpu.inspector = self._launch
        if targets:
            self.add_origin(Origin("binary", tuple(targets)))

    @contextmanager
    def paused(self) -> Iterator[None]:
        earlier, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = earlier

    def add_origin(self, origin: Origin) -> None:
        if origin not in self._origins:
            self._origins.add(origin)
            self._tally.add_evidence(Evidence({origin}))

    @contextmanager
    def _launch(self, run: "CheckedRun", event: KernelEvent) -> Iterator[None]:
        if self._is_paused:
            yield
            return
        signature, parameters = _signature(event.request)
        before = {allocation: _state(allocation) for allocation in parameters}
        yield
        with self._lock:
            found = Evidence()
            self._note_build(run, event, found)
            self._follow(run, event.request, signature, parameters, before, found)
            self._tally.add_evidence(found)

    def copy_to_host(self, allocation: Allocation, data: NDArray[Any]) -> None:
        """What another copy has brought there is put down to the latest kernel."""
        with self._lock:
            if self._is_paused or self._latest is None:
                return
            source = self._writers.get(allocation) or replace(
                self._latest, buffer=allocation.name, dtype=None
            )
            whole, found = np.ascontiguousarray(data).reshape(-1).view(np.uint8), Evidence()
            content = Content(0, whole, np.array([[0, len(whole)]], np.int64)[: len(whole)])
            self._keep(replace(source, lineage=_digest(source.lineage, len(whole))), content, found)
            self._tally.add_evidence(found)

    def _note_build(self, run: "CheckedRun", event: KernelEvent, found: Evidence) -> None:
        program, chip = event.request.program, event.chip
        own = program.kernel.descriptor
        if (build := Build(chip.name, own.wave, chip.has("wgp") and not own.wgp_mode)) not in self._builds:
            self._builds.add(build)
            entry = run.explainer.names.site_at("kernel", program.entry)
            found.builds[build] = program.kernel.source_name, entry
        if any(each.kind in ("image", "sampler") for each in program.kernel.stated_arguments or ()):
            self.add_origin(Origin("images"))

    def _follow(
        self,
        run: "CheckedRun",
        request: Request,
        signature: bytes,
        parameters: dict[Allocation, tuple[str, Argument]],
        before: dict[Allocation, _State],
        found: Evidence,
    ) -> None:
        # What else lasts for one launch is the dispatch's own, such as its packet.
        program, used = request.program, run.footprint().runs
        touched = {each: uses for each, uses in used.items() if each.persistent or each in parameters}
        buffers = {each: touched.get(each, {}) for each in (*parameters, *touched)}
        inputs: list[Result | bytes] = []
        for allocation, uses in buffers.items():
            if allocation is not program.image:
                inputs += self._inputs(allocation, uses, before.get(allocation), found)
        earlier = [each for each in inputs if isinstance(each, Result)]
        self._latest = made = Result(
            program.kernel.source_name,
            "",
            run.explainer.names.site_at("kernel", program.entry),
            _digest(signature, [each.lineage if isinstance(each, Result) else each for each in inputs]),
            "",
            has_atomics=any(Use.ATOMIC in uses for uses in touched.values())
            or any(each.has_atomics for each in earlier),
            reads_timer=timers.is_read_by(program) or any(each.reads_timer for each in earlier),
        )
        for allocation, uses in buffers.items():
            # One that is left alone is a result too, since another build may write it.
            if _has(uses, _WRITES) or not (uses or allocation in self._writers):
                self._output(run, made, allocation, uses, parameters.get(allocation), found)

    def _inputs(
        self, allocation: Allocation, uses: Uses, before: _State | None, found: Evidence
    ) -> list[Result | bytes]:
        """What a buffer adds to a launch's lineage. One that is only written may keep some of its past."""
        if before is None and _has(uses, _WRITES):  # It is reached by a stored pointer, and has changed.
            return list(filter(None, [self._writers.get(allocation)]))
        state = before or _state(allocation)
        source = self._sources.get(state)
        if not _has(uses, _READS):
            return [source] if source and allocation.persistent and not self.sees_all else []
        if source is not None and self._is_visible(allocation) and self._count <= MAX_RESULTS:
            found.consumed.add(Consumed(source.lineage, source.buffer))
        return [source or state.sample]

    def _output(
        self,
        run: "CheckedRun",
        made: Result,
        allocation: Allocation,
        uses: Uses,
        parameter: tuple[str, Argument] | None,
        found: Evidence,
    ) -> None:
        name, argument = parameter or (allocation.name, None)
        stated = run.dtypes().get(allocation, argument.dtype if argument else None)
        dtype = stated if allocation.data.dtype == np.uint8 else allocation.data.dtype
        result = replace(made, buffer=name, dtype=None if dtype is None else dtype.base)
        parts = [uses[use] for use in _WRITES if use in uses]
        if parts:
            result = replace(result, site=run.explainer.names.site("write", int(parts[0]["index"][0])))
            self._sources[_state(allocation)] = result
            if len(self._sources) > _REMEMBERED:
                del self._sources[next(iter(self._sources))]
        self._writers[allocation] = result
        if self._is_visible(allocation):
            runs = [np.stack([each["start"], each["stop"]], axis=1) for each in parts]
            every = np.concatenate([np.empty((0, 2), np.int64), *runs]).clip(0, allocation.size)
            whole = allocation.bytes_from(allocation.address)
            self._keep(result, Content.of(whole, every, 1 if dtype is None else dtype.itemsize), found)

    def _is_visible(self, allocation: Allocation) -> bool:
        """The host sees it without a copy."""
        return self.sees_all or allocation.is_shared or not allocation.persistent

    def _keep(self, result: Result, content: Content, found: Evidence) -> None:
        self._count, self._bytes = self._count + 1, self._bytes + len(content.data)
        if self._count > MAX_RESULTS or self._bytes > MAX_BYTES:
            found.is_cut = True
        else:
            found.results.append(replace(result, content=contents.store(self._folder, content)))


def _has(uses: Uses, wanted: tuple[Use, ...]) -> bool:
    return any(use in uses for use in wanted)


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()[:16]


def _state(allocation: Allocation) -> _State:
    data = allocation.bytes_from(allocation.address)
    if len(data) > _SAMPLED_BYTES:
        data = data[: len(data) // _SAMPLES * _SAMPLES].reshape(_SAMPLES, -1)[:, : _SAMPLED_BYTES // _SAMPLES]
    return _State(allocation.host, hashlib.sha256(np.ascontiguousarray(data).data).digest()[:16])


def _signature(request: Request) -> tuple[bytes, dict[Allocation, tuple[str, Argument]]]:
    """A digest of a launch, in which a pointer is its buffer's size and its offset; and those buffers."""
    kernel, geometry = request.program.kernel, request.geometry
    parts: list[object] = [kernel.source_name, geometry.items, geometry.block]
    parts.append(request.lds_bytes - kernel.descriptor.lds_bytes)
    parameters: dict[Allocation, tuple[str, Argument]] = {}
    for number, argument in enumerate(each for each in kernel.arguments or () if not each.hidden):
        value = request.arguments[argument.offset :][: argument.size]
        whole = len(value) // 8 * 8
        for index, (word,) in enumerate(struct.iter_unpack("<Q", value[:whole])):
            if (holder := request.memory.holding(word)) is None:
                parts.append(word)
            elif holder is not request.program.image:
                parts.append((holder.size, word - holder.address))
                name = f"argument '{argument.name}'" if argument.name else f"argument {number}"
                if argument.kind == "by_value":
                    member = Argument(None, 0, 8, "global_buffer")
                    parameters.setdefault(holder, (f"the pointer at byte {8 * index} of {name}", member))
                else:
                    parameters.setdefault(holder, (name, argument))
        parts.append(value[whole:])
    return _digest(*parts), parameters
