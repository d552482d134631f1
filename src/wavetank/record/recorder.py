"""Makes a program's tally and record from the stream of its events."""

from collections import Counter, defaultdict
from dataclasses import replace

from wavetank.chips import Chip
from wavetank.engine.dispatch.request import Request
from wavetank.record import schema, transfers
from wavetank.record.arithmetic import Arithmetic
from wavetank.record.events import CheckEvent, CopyEvent, Event, KernelEvent, Scope
from wavetank.record.tally import Tally, outline

ADVISED_KERNELS = 3
_KEPT_LAUNCHES = 8  # Each holds a copy of its inputs.
_ADVISED_SHARE = 0.05
_KNOWN_SHAPES = 1000
_LONGER = 1.25
_COPIED_REPEATS = 16
_CHEAP_BYTES = 8 << 20


class Recorder:
    """A full entry takes longer to draw up than a small launch takes to time, so repeats get an outline."""

    def __init__(self, tally: Tally, keeps_record: bool, keeps_inputs: bool, gpus: int = 1) -> None:
        self._tally, self._keeps_record, self._keeps_inputs = tally, keeps_record, keeps_inputs
        self._names_gpus = gpus > 1
        self._outlines: dict[object, schema.Launch] = {}  # By kernel and shape.
        self._repeats: Counter[object] = Counter()
        self._longest: dict[object, int] = {}  # Of a kernel's full entries.
        self._seconds: dict[object, float] = defaultdict(float)
        self._advisable: dict[object, KernelEvent] = {}
        self._arithmetic = Arithmetic()

    def add(self, event: Event, start: int) -> None:
        """`start` is its place in the record, which for work in no stream is the program's to choose."""
        if isinstance(event, CheckEvent):
            self._count_checks(event)
            return
        if isinstance(event, KernelEvent):
            self._count(event)
            if self._keeps_record and event.outcome is not None:
                record = self._launch(event)
                record.launches[0].start, record.launches[0].stands_in = start, _stands_in(event)
                self._tally.add_record(record)
            return
        if isinstance(event, CopyEvent):
            self._tally.count_copy(event.kind, event.size)
            if self._names_gpus:
                self._tally.count_copy_on(event.kind, event.size, event.route or (event.gpu,))
        if self._keeps_record and event.cycles is not None:
            self._tally.add_record(transfers.record(replace(event, start=start)))

    def wants_inputs(self, chip: Chip, request: Request) -> bool:
        """Advice needs a copy of them. One for each repeat of a small launch would take most of the time."""
        if not self._keeps_inputs:
            return False
        if self._repeats[_shape(chip, request)] < _COPIED_REPEATS:
            return True
        return sum(each.size for each in request.memory.allocations if each.persistent) <= _CHEAP_BYTES

    def take_advisable(self) -> list[KernelEvent]:
        """The longest launch of each of the main kernels."""
        least = _ADVISED_SHARE * sum(self._seconds.values())
        events, self._advisable = self._advisable, {}
        kernels = sorted(events, key=self._seconds.__getitem__, reverse=True)[:ADVISED_KERNELS]
        return [events[kernel] for kernel in kernels if self._seconds[kernel] >= least]

    def _count(self, event: KernelEvent) -> None:
        kernel, gpu = event.request.program.kernel.source_name, event.request.gpu
        self._tally.count_launch(kernel, event.chip.name, event.instructions)
        if self._names_gpus:
            self._tally.count_launch_on(kernel, event.chip.name, gpu)
            # A race between two kernels may go by the other's name. Its message has both GPUs.
            found = [replace(each, gpus=(gpu,)) if each.kernel == kernel else each for each in event.findings]
            event = replace(event, findings=found)
        self._count_checks(event)
        if event.scope is not None and event.fault is None:
            self._tally.add_operator(self._operator(event, event.scope))
        if event.fault is not None:
            self._tally.add_fault(f"on GPU {gpu}, {event.fault}" if self._names_gpus else str(event.fault))

    def _operator(self, event: KernelEvent, scope: Scope) -> schema.Operator:
        is_timed = self._keeps_record and event.outcome is not None
        return schema.Operator(
            name=event.request.program.kernel.source_name,
            ran_as="stand-in" if scope.stands_in else "kernel",
            module=scope.module,
            phase=scope.phase,
            seconds=(event.cycles or 0) / (event.chip.clock_mhz * 1e6) if is_timed else 0,
            arithmetic=scope.arithmetic if scope.stands_in else self._arithmetic.of(event),
        )

    def _count_checks(self, event: KernelEvent | CheckEvent) -> None:
        if event.findings:
            self._tally.add_findings(event.findings)
        for sentence in event.unchecked:
            self._tally.add_unchecked(sentence)

    def _launch(self, event: KernelEvent) -> schema.Record:
        from wavetank.record import launches

        assert event.outcome is not None
        cycles, shape = event.outcome.cycles, _shape(event.chip, event.request)
        kernel = event.request.program.kernel.name, event.chip.name
        key = shape, event.outcome.timed_groups is None, event.outcome.neighbours > 0
        can_lead = not self._keeps_inputs or event.inputs is not None or _stands_in(event)
        self._repeats[shape] += 1
        if not _stands_in(event):  # Advice is for the kernels that the user can change.
            self._seconds[kernel] += cycles / (event.chip.clock_mhz * 1e6)
        like, longest = self._outlines.get(key), self._longest.get(kernel, 0)
        if like is not None and not (can_lead and cycles > longest * _LONGER):
            return schema.Record(launches=[launches.repeat(like, event)])
        record = launches.record(event)
        entry = replace(record.launches[0])
        if len(self._outlines) == _KNOWN_SHAPES:
            self._outlines.clear()
            self._repeats.clear()
        self._outlines[key] = outline(entry)
        if cycles > longest:
            self._longest[kernel] = cycles
            self._keep(kernel, event)
        return replace(record, launches=[entry])

    def _keep(self, kernel: object, event: KernelEvent) -> None:
        if self._keeps_inputs and not _stands_in(event):
            self._advisable[kernel] = event
            if len(self._advisable) > _KEPT_LAUNCHES:
                del self._advisable[min(self._advisable, key=self._seconds.__getitem__)]


def _stands_in(event: KernelEvent) -> bool:
    return event.scope is not None and event.scope.stands_in


def _shape(chip: Chip, request: Request) -> object:
    """Kernels of one name may differ in their code, as Triton's configurations do, and so may chips."""
    kernel = request.program.kernel
    return kernel.name, kernel.descriptor, chip, request.geometry, request.lds_bytes
