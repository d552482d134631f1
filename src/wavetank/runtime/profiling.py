"""`Launch.profile` and `Launch.estimate`, and the `Profile` that they return."""

import functools
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

from wavetank import chips
from wavetank.engine.dispatch.execution import Execution
from wavetank.runtime import advising
from wavetank.runtime.advising import Inputs
from wavetank.support import files
from wavetank.support.errors import Error
from wavetank.timing import counters, simulation
from wavetank.timing.estimate import sampling
from wavetank.timing.hardware import Memory
from wavetank.timing.outcome import Outcome

if TYPE_CHECKING:
    from wavetank.advice import Study
    from wavetank.record import schema
    from wavetank.runtime.device import Device
    from wavetank.runtime.launch import Bound, Launch

Item = TypeVar("Item")
_memories: "WeakKeyDictionary[Device, Memory]" = WeakKeyDictionary()


class Profile:
    """Where the time of one launch went. `str` gives the terminal report."""

    def __init__(
        self,
        chip: chips.Chip,
        bound: "Bound",
        outcome: Outcome,
        instructions: int | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        self._inputs = inputs or Inputs()
        self._chip, self._request, self._outcome = chip, bound.request, outcome
        self.occupancy: chips.Occupancy = bound.occupancy
        self.start: int = outcome.start  # On the device's clock.
        self.cycles: int = outcome.cycles  # From the start of the launch to the end of its last wave.
        self.seconds: float = outcome.cycles / (chip.clock_mhz * 1e6)
        self.instructions: int = int(outcome.executions.sum()) if instructions is None else instructions
        self.sampled: bool = outcome.timed_groups is not None
        self.uncertainty: float = outcome.uncertainty  # Of sampling alone, either way: 0.03 is 3%.
        self.warnings: tuple[str, ...] = tuple(outcome.warnings)
        self.validation: str = chip.validation

    def __repr__(self) -> str:
        cycles = f"about {self.cycles:,} cycles, sampled" if self.sampled else f"{self.cycles:,} cycles"
        return (
            f"<wavetank.Profile of {self._request.program.kernel.source_name} on {self._chip.name}: {cycles}>"
        )

    def __str__(self) -> str:
        from wavetank import report

        return report.text(self.record)

    def _repr_html_(self) -> str:
        from wavetank import report

        self.advise()
        return report.notebook(self.record)

    @functools.cached_property
    def counters(self) -> Mapping[str, int]:
        """Totals for the launch; docs/timing-model.md lists them."""
        return MappingProxyType(counters.of(self._chip, self._request, self._outcome))

    def outline(self) -> "schema.Launch":
        """The launch's entry in `record`, with only what the clock needs. It reads no debug information."""
        from wavetank.record import launches as recording

        launch = recording.outline(self._chip, self._request, self.occupancy, self._outcome, self.counters)
        launch.instructions = self.instructions
        return launch

    @functools.cached_property
    def record(self) -> "schema.Record":
        """All of the profile as plain data: the cycles of each instruction, the timeline and the rest."""
        from wavetank.record import launches as recording

        program = self._request.program
        record = recording.record(self._chip, program, self._outcome, self.counters, self.outline())
        record.launches[0].advice = vars(self).get("advice")
        record.launches[0].what_ifs = vars(self).get("what_ifs", [])
        return record

    @functools.cached_property
    def advice(self) -> "list[schema.Advice]":
        """What to change, the greatest saving first. Each is measured by a rerun, on first access."""
        from wavetank.advice import rules

        return self._noted("advice", rules.advise(self._study))

    @functools.cached_property
    def what_ifs(self) -> "list[schema.WhatIf]":
        """The launch with each cost in turn removed, the greatest saving first. They run on first access."""
        from wavetank.advice import what_ifs

        return self._noted("what_ifs", what_ifs.run_all(self._study))

    def what_if(self, *costs: str, lines: int | Collection[int] | None = None) -> "schema.WhatIf":
        """Simulate again with these costs removed together, everywhere or in some source lines."""
        from wavetank.advice import what_ifs

        return what_ifs.run(self._study, costs, advising.line_numbers(lines))

    def advise(self, what_ifs: bool = False) -> None:
        """Put the advice in `record`, and the what-if runs too if asked; or else a warning of why not."""
        try:
            _ = self.advice, what_ifs and self.what_ifs
        except Error as error:
            if (warning := f"There is no advice: {error}.") not in self.record.launches[0].warnings:
                self.record.launches[0].warnings.append(warning)

    def save(self, path: files.PathLike) -> None:
        """Write an .html report, with advice and what-if runs; a .json file; or a Perfetto .pftrace."""
        from wavetank import report

        report.check_format(path)
        if report.is_html(path):
            self.advise(what_ifs=True)
        report.save(self.record, path)

    def _noted(self, name: str, found: list[Item]) -> list[Item]:
        """Put it in the record. One that is drawn up later, which takes a while, fetches it by itself."""
        if "record" in vars(self):
            setattr(self.record.launches[0], name, found)
        return found

    @functools.cached_property
    def _study(self) -> "Study":
        return self._inputs.study(self._chip, self._request, self.occupancy, self._outcome)


def memory_of(device: "Device") -> Memory:
    """The device's caches and its clock. Hold the device's lock."""
    if device not in _memories:
        _memories[device] = Memory(device.chip)
    return _memories[device]


def profile(
    launch: "Launch",
    arguments: Sequence[object],
    sample: bool = False,
    *,
    start: int | None = None,
    snapshot: bool = True,
) -> Profile:
    """`start` is when it begins on the device's clock: by default, when the last timed launch ended."""
    device = launch.device
    with launch.bind(arguments) as bound:
        memory = memory_of(device)
        inputs = Inputs.of(launch, bound, cold=sample or not memory.clock) if snapshot else None
        if start is not None:
            memory.clock = start
        if not sample:
            with Execution(bound.request, bound.occupancy.resident_groups) as execution:
                return Profile(device.chip, bound, simulation.simulate(memory, execution), inputs=inputs)
        outcome = _sampled(device.chip, bound)
        instructions = device.runner.run(bound.request, bound.occupancy.resident_groups, device.threads)
        outcome.start = memory.clock
        memory.clock += outcome.cycles
        return Profile(device.chip, bound, outcome, instructions, inputs)


def estimate(launch: "Launch", arguments: Sequence[object], *, snapshot: bool = True) -> Profile:
    chip = launch.device.chip
    with launch.bind(arguments) as bound:
        inputs = Inputs.of(launch, bound, cold=True) if snapshot else None
        return Profile(chip, bound, _sampled(chip, bound), inputs=inputs)


def _sampled(chip: chips.Chip, bound: "Bound") -> Outcome:
    return sampling.estimate(chip, bound.request, bound.occupancy.resident_groups, advising.footprint(bound))


def flush_caches(device: "Device") -> None:
    with device.lock:
        if (old := _memories.get(device)) is not None:
            _memories[device] = Memory(device.chip)
            _memories[device].clock = old.clock
