"""A whole record summed up by kernel, by kind of transfer and by queue, for each view to draw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wavetank.record.schema import Chip, Command, Copy, Launch, NpuRun, Record, Span
from wavetank.report import words

Entry = Launch | Copy | Command | NpuRun


class Kernel(NamedTuple):
    """The launches of one kernel on one chip."""

    shown: Launch  # The longest of those that have details.
    launches: list[Launch]
    calls: int
    seconds: float


class Transfers(NamedTuple):
    """The copies or commands of one kind."""

    kind: str
    calls: int
    bytes: int
    seconds: float


class GpuWork(NamedTuple):
    """What one of several GPUs did."""

    gpu: int
    launches: int
    kernel_seconds: float
    copy_seconds: float  # Of the copies in its queues.
    sent_bytes: int  # To other GPUs, by copies.
    received_bytes: int


class Queued(NamedTuple):
    """An entry in its place on a queue. The span is on its chip's clock."""

    entry: Entry
    device: str  # The chip's name, with the GPU's number if the record has several.
    queue: str
    span: Span

    @property
    def chip(self) -> Chip:
        return self.entry.chip


def kernels(record: Record) -> list[Kernel]:
    """The kernel with the most time first."""
    groups = defaultdict(list)
    for launch in record.launches:
        groups[launch.kernel, launch.symbol, launch.chip.name].append(launch)
    found = [
        Kernel(
            shown=max(launches, key=lambda launch: (bool(launch.code), launch.calls == 1, launch.seconds)),
            launches=launches,
            calls=sum(launch.calls for launch in launches),
            seconds=sum(launch.seconds for launch in launches),
        )
        for launches in groups.values()
    ]
    return sorted(found, key=lambda kernel: -kernel.seconds)


def transfers(entries: Iterable[Copy | Command]) -> list[Transfers]:
    groups = defaultdict(list)
    for entry in entries:
        groups[_kind(entry)].append(entry)
    return [
        Transfers(
            kind,
            sum(entry.calls for entry in group),
            sum(entry.bytes for entry in group),
            sum(entry.seconds for entry in group),
        )
        for kind, group in groups.items()
    ]


def _kind(entry: Copy | Command) -> str:
    route = entry.route if isinstance(entry, Copy) else None
    return words.copy_kind(entry.kind, route or ())


def has_several_gpus(record: Record) -> bool:
    return any(entry.gpu for entry in _gpu_entries(record)) or any(copy.route for copy in record.copies)


def gpus(record: Record) -> list[GpuWork]:
    """Nothing if only the first has had work."""
    if not has_several_gpus(record):
        return []
    routes = [(*copy.route, copy.bytes) for copy in record.copies if copy.route]
    numbers = {entry.gpu for entry in _gpu_entries(record)} | {gpu for route in routes for gpu in route[:2]}
    return [
        GpuWork(
            gpu,
            sum(launch.calls for launch in record.launches if launch.gpu == gpu),
            sum(launch.seconds for launch in record.launches if launch.gpu == gpu),
            sum(copy.seconds for copy in record.copies if copy.gpu == gpu),
            sum(size for source, _, size in routes if source == gpu),
            sum(size for _, target, size in routes if target == gpu),
        )
        for gpu in sorted(numbers)
    ]


def queued(record: Record) -> Iterator[Queued]:
    """Every entry but those that are sums over many calls, which have no one place in time."""
    entries, is_numbered = _gpu_entries(record), has_several_gpus(record)
    processes = Counter(gpu for gpu, _ in {(entry.gpu, entry.process) for entry in entries})
    for entry in sorted(entries, key=lambda entry: (entry.gpu, entry.process)):
        if entry.calls == 1:
            device = f"{entry.chip.name} GPU {entry.gpu}" if is_numbered else entry.chip.name
            owner = f"process {entry.process}: " if entry.process and processes[entry.gpu] > 1 else ""
            name = entry.queue if entry.queue.startswith("queue ") else f"{entry.queue} queue"
            yield Queued(entry, device, owner + name, _span(entry))
    for run in record.npu_runs:
        yield Queued(run, run.chip.name, "runs", _span(run))


def extent(record: Record) -> tuple[int, float]:
    """The cycles and the seconds from the first start on a GPU's queues to the last end."""
    entries = _gpu_entries(record)
    if not entries:
        return 0, 0
    cycles = max(entry.start + entry.cycles for entry in entries) - min(entry.start for entry in entries)
    return cycles, entries[0].chip.seconds(cycles)


def unplaced(record: Record) -> int:
    """The calls that `queued` leaves out."""
    return sum(entry.calls for entry in _gpu_entries(record) if entry.calls > 1)


def _gpu_entries(record: Record) -> list[Launch | Copy | Command]:
    return [*record.launches, *record.copies, *record.commands]


def _span(entry: Entry) -> Span:
    times = entry.start, entry.start + entry.cycles
    if isinstance(entry, Launch):
        return Span(entry.kernel, *times, _launch_details(entry))
    if isinstance(entry, NpuRun):
        return Span(entry.name, *times, {"instructions": entry.instructions})
    details = entry.details if isinstance(entry, Command) else {}
    return Span(_kind(entry), *times, {**details, "bytes": entry.bytes})


def _launch_details(launch: Launch) -> dict[str, int | float | str]:
    details: dict[str, int | float | str] = {
        "grid": words.shape(launch.grid),
        "block": words.shape(launch.block),
        "wave_size": launch.wave_size,
        "instructions": launch.instructions,
        "waves_per_simd": float(launch.occupancy.waves_per_simd),
        "occupancy_limiter": launch.occupancy.limiter,
    }
    if launch.sampling:
        details["sampled_workgroups"] = launch.sampling.workgroups
        details["uncertainty"] = launch.sampling.uncertainty
    return details
