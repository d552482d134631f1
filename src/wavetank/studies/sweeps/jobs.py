"""What runs at one point of a sweep, and what is kept of it."""

import enum
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, ClassVar, NamedTuple

from wavetank import chips
from wavetank.record import schema
from wavetank.report import model, words
from wavetank.report.side_by_side import Entry
from wavetank.runtime import Device
from wavetank.session.settings import DEFAULT_CHIP, Settings
from wavetank.studies import comparing
from wavetank.studies.sweeps.functions import PackedFunction
from wavetank.support import files
from wavetank.support.errors import Error

_TAIL_BYTES = 2000


class HostCode(enum.Enum):
    """Whose code a job runs on the host, which says how closely it must be watched."""

    OURS = enum.auto()
    PROGRAM = enum.auto()  # The user's, in processes that end with the point.
    FUNCTION = enum.auto()  # The user's, in the worker, where it may keep what it has read.


class Measurement(NamedTuple):
    record: schema.Record
    checksum: str = ""  # Of what it computed.


@dataclass(frozen=True, kw_only=True)
class SweepJob:
    """It runs in a worker process, whose working folder is the sweep's. Its fields say which job it is."""

    CODE: ClassVar[HostCode] = HostCode.OURS
    NOUN: ClassVar[str] = "the launch"

    device: str | None
    overrides: Mapping[str, Any]
    budget: int | None = None

    def run(self) -> Measurement:
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        return dict(vars(self))

    def words(self) -> Iterable[str]:
        """Those that may name its input files."""
        return ()


@dataclass(frozen=True, kw_only=True)
class FunctionJob(SweepJob):
    CODE = HostCode.FUNCTION
    NOUN = "the function or a value that it uses"

    function: PackedFunction
    parameters: Mapping[str, Any]

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"function": self.function.digest}

    def run(self) -> Measurement:
        chip = chips.load(self.device or DEFAULT_CHIP, **self.overrides)
        gpu = Device(chip, threads=1, instruction_budget=self.budget)
        returned = self.function.unpack()(gpu, **self.parameters)
        merged = schema.Record()
        for each in returned if isinstance(returned, list | tuple) else [returned]:
            if each is None:
                raise Error("the function must return a profile, or a list of them, and it returned None")
            record = comparing.record_of(each)
            merged.launches += record.launches
            merged.npu_runs += record.npu_runs
        return Measurement(merged)


@dataclass(frozen=True, kw_only=True)
class ProgramJob(SweepJob):
    CODE = HostCode.PROGRAM
    NOUN = "the command"

    command: Sequence[str]
    defines: Mapping[str, Any] = field(default_factory=dict)
    flags: Sequence[str] = ()
    wave: int | None = None
    cu_mode: bool = False
    estimate: bool = False
    gpus: int = 1
    runtime: Any = None
    operators: Any = None

    def identity(self) -> dict[str, Any]:
        """Journals of releases that had no choice of these do not name them."""
        unnamed = (("gpus", 1), ("runtime", None), ("operators", None))
        return {name: value for name, value in super().identity().items() if (name, value) not in unnamed}

    def words(self) -> Iterable[str]:
        return self.command

    def run(self) -> Measurement:
        from wavetank.frontends import programs

        settings = Settings(
            "profile",
            self.device,
            self.overrides,
            self.defines,
            threads=1,
            budget=self.budget,
            sample=self.estimate,
            gpus=self.gpus,
            runtime=self.runtime,
            operators=self.operators,
        )
        build: dict[str, Any] = {"flags": self.flags, "wave": self.wave, "cu_mode": self.cu_mode}
        with tempfile.TemporaryFile() as output:
            outcome = programs.run(
                self.command, settings, **build, stdout=output, stderr=subprocess.STDOUT, quiet=True
            )
            if fault := next(iter(outcome.tally.faults), None):
                raise Error(fault)
            if outcome.status:
                ending = (
                    f"was ended by {outcome.signal}" if outcome.signal else f"exited with {outcome.status}"
                )
                raise Error(f"{self.command[0]} {ending}{last_words(output)}")
        return Measurement(outcome.tally.record)


def figures(measurement: Measurement) -> dict[str, Any]:
    """A row's columns. Those that begin with `launch.` and `chip.` are of the longest launch."""
    entry = Entry("", measurement.record)
    if not entry.work:
        raise Error("it launched no kernel")
    longest = max(entry.work, key=lambda each: each.seconds)
    row: dict[str, Any] = {
        "seconds": entry.seconds,
        "cycles": entry.cycles,
        "instructions": sum(each.instructions for each in entry.work),
        "launches": sum(launch.calls for launch in entry.record.launches),
        "checksum": measurement.checksum,
    }
    if entry.record.operators:
        row["host_share"] = model.host_share(entry.record.operators)
    if isinstance(longest, schema.Launch):
        row |= prefixed("launch", _description(longest))
    return (
        row
        | prefixed("counters", comparing.summed_counters(entry.record))
        | prefixed("chip", longest.chip.keys)
    )


def _description(launch: schema.Launch) -> dict[str, Any]:
    return {
        "kernel": launch.kernel,
        "grid": words.shape(launch.grid),
        "block": words.shape(launch.block),
        "wave": launch.wave_size,
        **{name: getattr(launch.resources, name) for name in launch.resources.__dataclass_fields__},
        "waves_per_simd": launch.occupancy.waves_per_simd,
        "limiter": launch.occupancy.limiter,
        "uncertainty": launch.sampling.uncertainty if launch.sampling else 0,
    }


def prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def last_words(output: IO[bytes]) -> str:
    """The last line of a process's output, to end a sentence on its failure."""
    output.seek(max(output.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    lines = files.decode_text(output.read()).strip().splitlines()
    return f": {lines[-1].strip()}" if lines else ""
