"""A whole record summed up by kernel, by kind of transfer and by queue, for each view to draw."""

from collections import defaultdict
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


class Queued(NamedTuple):
    """An entry in its place on a queue. The span is on its chip's clock."""

    entry: Entry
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
        groups[entry.kind].append(entry)
    return [
        Transfers(
            kind,
            sum(entry.calls for entry in group),
            sum(entry.bytes for entry in group),
            sum(entry.seconds for entry in group),
        )
        for kind, group in groups.items()
    ]


def queued(record: Record) -> Iterator[Queued]:
    """Every entry but those that are sums over many calls, which have no one place in time."""
    for launch in record.launches:
        if launch.calls == 1:
            yield _queued(launch, f"{launch.queue} queue", launch.kernel, _launch_details(launch))
    for copy in record.copies:
        if copy.calls == 1:
            yield _queued(copy, f"{copy.queue} queue", copy.kind, {"bytes": copy.bytes})
    for command in record.commands:
        if command.calls == 1:
            details = {**command.details, "bytes": command.bytes}
            yield _queued(command, f"{command.queue} queue", command.kind, details)
    for run in record.npu_runs:
        yield _queued(run, "runs", run.name, {"instructions": run.instructions})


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


def _queued(entry: Entry, queue: str, name: str, details: dict[str, int | float | str]) -> Queued:
    return Queued(entry, queue, Span(name, entry.start, entry.start + entry.cycles, details))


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
