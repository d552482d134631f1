"""What a program did, in a space that does not grow with the number of its launches."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from wavetank.record import schema
from wavetank.record.evidence import Evidence

if TYPE_CHECKING:
    from wavetank.sanitizer.findings.finding import Finding

MAX_LISTED = 2000  # Launches, and as many copies and commands. Later ones are summed by kernel or kind.
MAX_TIMELINES = 8
MAX_FAULTS = 20
MAX_UNCHECKED = 100
MAX_OPERATORS = 5000  # Later ones are summed with no module.

Transfer = TypeVar("Transfer", schema.Copy, schema.Command)
KernelKey = tuple[str, str, str, float]


@dataclass
class Tally:
    """`record` has an entry for each timed launch, but only a kernel's longest keeps all its details."""

    launches: Counter[tuple[str, str]] = field(default_factory=Counter)  # By kernel and chip.
    instructions: Counter[tuple[str, str]] = field(default_factory=Counter)
    copies: Counter[str] = field(default_factory=Counter)  # By kind.
    copied_bytes: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)  # By message.
    runtime_errors: set[str] = field(default_factory=set)  # Those of the faults that are no kernel's.
    unchecked: Counter[str] = field(default_factory=Counter)  # What `check` left out, and why.
    running: Counter[str] = field(default_factory=Counter)  # Kernels whose check has begun and not ended.
    evidence: Evidence = field(default_factory=Evidence)
    record: schema.Record = field(default_factory=schema.Record)
    # With several GPUs: launches by kernel, chip and GPU, and copies by kind and GPU or pair of GPUs.
    launches_on: Counter[tuple[str, str, int]] = field(default_factory=Counter)
    copies_on: Counter[tuple[str, tuple[int, ...]]] = field(default_factory=Counter)
    copied_bytes_on: Counter[tuple[str, tuple[int, ...]]] = field(default_factory=Counter)
    shares_clock: Hashable = False  # Processes with the same true value have run side by side.
    _shared_clocks: dict[Hashable, float] = field(default_factory=dict)  # The second at which each starts.
    _processes: int = 0  # That have had such a clock.
    _findings: "dict[object, Finding]" = field(default_factory=dict)
    _detailed: dict[KernelKey, schema.Launch] = field(default_factory=dict)
    _launch_sums: dict[object, schema.Launch] = field(default_factory=dict)
    _operators: dict[tuple[str, ...], schema.Operator] = field(default_factory=dict)
    _transfer_sums: dict[object, schema.Copy | schema.Command] = field(default_factory=dict)

    @property
    def findings(self) -> "list[Finding]":
        return list(self._findings.values())

    @property
    def host_operators(self) -> Counter[str]:
        """The calls of PyTorch's own that were no kernels."""
        calls: Counter[str] = Counter()
        for each in self.record.operators:
            if each.ran_as == "host":
                calls[each.name] += each.calls
        return calls

    def count_launch(self, kernel: str, chip: str, instructions: int) -> None:
        self.launches[kernel, chip] += 1
        self.instructions[kernel, chip] += instructions

    def count_copy(self, kind: str, size: int) -> None:
        self.copies[kind] += 1
        self.copied_bytes[kind] += size

    def count_launch_on(self, kernel: str, chip: str, gpu: int) -> None:
        self.launches_on[kernel, chip, gpu] += 1

    def count_copy_on(self, kind: str, size: int, gpus: tuple[int, ...]) -> None:
        self.copies_on[kind, gpus] += 1
        self.copied_bytes_on[kind, gpus] += size

    def add_fault(self, message: str, count: int = 1, is_kernels: bool = True) -> None:
        if message not in self.faults and len(self.faults) >= MAX_FAULTS:
            message = "other faults"
        self.faults[message] += count
        if not is_kernels:
            self.runtime_errors.add(message)

    def add_unchecked(self, sentence: str, count: int = 1) -> None:
        """It says what was left out and why, with no capital and no full stop."""
        if sentence not in self.unchecked and len(self.unchecked) >= MAX_UNCHECKED:
            sentence = "more was left out than is listed here"
        self.unchecked[sentence] += count

    def count_running(self, kernel: str, change: int) -> None:
        self.running[kernel] += change

    def add_operator(self, work: schema.Operator) -> None:
        key = work.name, work.ran_as, work.phase, work.module
        if key not in self._operators and len(self._operators) >= MAX_OPERATORS:
            key, work = (*key[:-1], ""), replace(work, module="")
        if total := self._operators.get(key):
            total.calls += work.calls
            total.seconds += work.seconds
            total.arithmetic += work.arithmetic
        else:
            self._operators[key] = replace(work)
            self.record.operators.append(self._operators[key])

    def add_evidence(self, evidence: Evidence) -> None:
        self.evidence.update(evidence)

    def add_findings(self, findings: "Iterable[Finding]") -> None:
        """Launches differ in their offsets and work-items, so a bug is known by its kind and places."""
        repeats: Counter[object] = Counter()
        for finding in findings:
            places = frozenset(site.key for site in finding.sites)
            alike = finding.kind, finding.kernel, places, finding.buffer
            repeats[alike] += 1  # What one launch tells apart stays apart.
            key = alike, repeats[alike]
            if first := self._findings.get(key):
                gpus = tuple(sorted({*first.gpus, *finding.gpus}))
                finding = replace(first, count=first.count + finding.count, gpus=gpus)
            self._findings[key] = finding

    def clear_findings(self) -> None:
        self._findings.clear()

    def add_record(self, record: schema.Record) -> None:
        """Its entries become the tally's own."""
        for launch in record.launches:
            self._add_launch(launch)
        for copy in record.copies:
            self._add_transfer(copy, self.record.copies)
        for command in record.commands:
            self._add_transfer(command, self.record.commands)
        self.record.npu_runs += record.npu_runs[: max(MAX_LISTED - len(self.record.npu_runs), 0)]
        self.record.sources |= record.sources
        for work in record.operators:
            self.add_operator(work)

    def add_advice(self, advised: schema.Launch) -> None:
        """Advice comes late, for the launch that has a kernel's details."""
        if (own := self._detailed.get(kernel_key(advised))) and own.cycles == advised.cycles:
            own.advice, own.what_ifs, own.warnings = advised.advice, advised.what_ifs, advised.warnings

    def merge(self, other: "Tally") -> None:
        """Take in another process. If it has a clock of its own, its work is laid after all so far."""
        self.launches.update(other.launches)
        self.instructions.update(other.instructions)
        self.copies.update(other.copies)
        self.copied_bytes.update(other.copied_bytes)
        self.launches_on.update(other.launches_on)
        self.copies_on.update(other.copies_on)
        self.copied_bytes_on.update(other.copied_bytes_on)
        for message, count in other.faults.items():
            self.add_fault(message, count, message not in other.runtime_errors)
        self.add_findings(other.findings)
        for sentence, count in other.unchecked.items():
            self.add_unchecked(sentence, count)
        self.running.update(other.running)
        self.add_evidence(other.evidence)
        self._place(other)
        self.add_record(other.record)

    def _place(self, other: "Tally") -> None:
        """Put its entries on this clock, and number its processes on from those here."""
        origin = max(
            (each.chip.seconds(each.start + each.cycles) for each in _entries(self.record)), default=0.0
        )
        if other.shares_clock:
            origin = self._shared_clocks.setdefault(other.shares_clock, origin)
        for each in _entries(other.record):
            each.start += round(origin * each.chip.clock_mhz * 1e6)
            if each.process or other.shares_clock:
                each.process = self._processes + (each.process or 1)
        self._processes += other._processes or bool(other.shares_clock)

    def _add_launch(self, launch: schema.Launch) -> None:
        key = kernel_key(launch)
        longest = self._detailed.get(key)
        if launch.code and (longest is None or launch.cycles > longest.cycles):
            self._detailed[key] = launch
            self.record.launches.append(launch)
            self._drop_timelines()
            if longest is None:
                return
            launch = longest
            self.record.launches[:] = [each for each in self.record.launches if each is not longest]
        self._add_outline((key, launch.gpu, launch.process), outline(launch))

    def _add_outline(self, key: object, launch: schema.Launch) -> None:
        listed = self.record.launches
        if total := self._launch_sums.get(key):
            total.calls += launch.calls
            total.cycles += launch.cycles
            total.instructions += launch.instructions
            for name, value in launch.counters.items():
                total.counters[name] = total.counters.get(name, 0) + value
            return
        if len(listed) >= MAX_LISTED:
            self._launch_sums[key] = launch
        place = len(listed)
        while place and listed[place - 1].start > launch.start:
            place -= 1
        listed.insert(place, launch)

    def _drop_timelines(self) -> None:
        by_time = sorted(self._detailed.values(), key=lambda launch: launch.seconds, reverse=True)
        for launch in by_time[MAX_TIMELINES:]:
            launch.timeline = launch.timeline.emptied()

    def _add_transfer(self, transfer: Transfer, listed: list[Transfer]) -> None:
        place = transfer.gpu, transfer.process, getattr(transfer, "route", None)
        key = type(transfer), transfer.kind, transfer.chip.name, transfer.chip.clock_mhz, place
        if total := self._transfer_sums.get(key):
            total.calls += transfer.calls
            total.cycles += transfer.cycles
            total.bytes += transfer.bytes
            return
        listed.append(replace(transfer))
        if len(listed) > MAX_LISTED:
            self._transfer_sums[key] = listed[-1]


def kernel_key(launch: schema.Launch) -> KernelKey:
    """Overrides leave a chip its name, and cycles of two clocks cannot be added or compared."""
    return launch.kernel, launch.symbol, launch.chip.name, launch.chip.clock_mhz


def outline(launch: schema.Launch) -> schema.Launch:
    """A launch's shape, time and counters, without the bulk."""
    return replace(
        launch,
        counters=dict(launch.counters),
        units=[],
        caches=[],
        stalls=[],
        code=[],
        timeline=schema.Timeline(),
        advice=None,
        what_ifs=[],
        live_ranges={},
        roofline=None,
    )


def _entries(record: schema.Record) -> list[schema.Launch | schema.Copy | schema.Command]:
    return [*record.launches, *record.copies, *record.commands]
