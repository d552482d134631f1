"""A device's clock, on which the commands of its timed streams get a start and an end."""

import sys
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakSet

from wavetank.engine.memory.address_space import Allocation
from wavetank.record import schema
from wavetank.runtime import watching
from wavetank.support import files
from wavetank.timing.queues import Engine

if TYPE_CHECKING:
    from wavetank.runtime.device import Device
    from wavetank.runtime.profiling import Profile
    from wavetank.timing.hardware import Memory

EngineName = Literal["compute", "upload", "download", "command processor", "L2"]
_SHARED_UNITS = ("L2", "Infinity Cache", "DRAM")
_COUNTERS = (
    "upload_bytes",
    "download_bytes",
    "l2_flushes",
    "l2_flush_bytes",
    "decompressions",
    "dcc_bytes_saved",
)
MAX_TIMELINES = 32  # Later launches are recorded without theirs, which can take megabytes.


class Interval(NamedTuple):
    """When a command ran, in cycles of the device's clock."""

    start: int
    end: int

    @property
    def cycles(self) -> int:
        return self.end - self.start


class Clock:
    """`Device.clock`. `record` has every timed command, and `str` gives the terminal report."""

    def __init__(self, device: "Device") -> None:
        chip = device.chip
        self.device = device
        self.cycles = 0  # When the last command ends.
        self.host = 0  # What the host has waited for. No new command starts before it.
        self.record = schema.Record()
        self.counters: Counter[str] = Counter(dict.fromkeys(_COUNTERS, 0))
        # Those that a flush has taken out of L2, with no kernel since that could have brought them back.
        self.flushed_for: WeakSet[Allocation] = WeakSet()
        self._longest: dict[str, tuple[Profile, schema.Launch]] = {}  # By kernel, with its row.
        self.chip = schema.Chip.of(chip.as_dict())
        self._engines = {name: Engine() for name in ("compute", "upload", "command processor", "L2")}
        self._engines["download"] = Engine() if chip.copy_engines > 1 else self._engines["upload"]

    def __repr__(self) -> str:
        return f"<wavetank.Clock of {self.chip.name} at cycle {self.cycles:,}>"

    def __str__(self) -> str:
        from wavetank import report

        return report.text(self.record)

    @property
    def seconds(self) -> float:
        return self.chip.seconds(self.cycles)

    @property
    def advice(self) -> list[schema.Advice]:
        """On the order of the commands so far. A launch's own advice is in its profile."""
        from wavetank.advice import uploads

        self.record.advice = found = uploads.advise(self.record)
        return found

    def synchronize(self) -> None:
        """Let the host wait for every stream."""
        self.host = self.cycles

    def save(self, path: files.PathLike) -> None:
        """Write a .html report, with advice for each kernel's longest launch; or a .json or .pftrace file."""
        from wavetank import report

        report.check_format(path)
        if report.is_html(path):
            self.record.advice = self.advice
            for profile, row in self._longest.values():
                profile.advise()
                row.advice = profile.record.launches[0].advice
        report.save(self.record, path)

    def clear(self) -> None:
        """Start a new record and new counters. Time goes on."""
        self._longest.clear()
        self.record = schema.Record()
        self.counters = Counter(dict.fromkeys(_COUNTERS, 0))

    @watching.watched
    def add(self, placed: schema.Record) -> None:
        """Every timed command passes through here."""
        record = self.record
        for launch in placed.launches:
            if len(record.launches) >= MAX_TIMELINES:
                launch = replace(launch, timeline=launch.timeline.emptied())
            record.launches.append(launch)
        record.copies += placed.copies
        record.commands += placed.commands
        record.sources |= placed.sources

    def keep_for_advice(self, profile: "Profile") -> None:
        """That of the launch just added. It holds a copy of its inputs, so only a kernel's longest stays."""
        row = self.record.launches[-1]
        if row.symbol not in self._longest or row.cycles > self._longest[row.symbol][1].cycles:
            self._longest[row.symbol] = profile, row

    def book(self, engine: EngineName, ready: int, cycles: int, share: float = 1) -> Interval:
        self._engines[engine].forget_before(self.host)
        start = self._engines[engine].book(max(ready, self.host), cycles, share)
        self.cycles = max(self.cycles, start + cycles)
        return Interval(start, start + cycles)

    def share_of(self, launch: schema.Launch) -> float:
        """How much of the chip a launch takes: of its CUs or of a shared bandwidth, whichever is more."""
        units = self.device.chip.cus // (2 if launch.mode == "WGP" else 1)
        shared = [unit.utilisation for unit in launch.units if unit.name in _SHARED_UNITS]
        return min(max(launch.workgroups / units, *shared, 0), 1)

    @property
    def caches(self) -> "Memory | None":
        """The simulated caches. None keeps the timing core unloaded until a launch is timed."""
        if "wavetank.runtime.profiling" not in sys.modules:
            return None
        from wavetank.runtime import profiling

        return profiling.memory_of(self.device)
