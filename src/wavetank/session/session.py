"""One program's run, check or profile: its device, its launches, and the tally of what they did."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from wavetank import chips, isa
from wavetank.engine.memory.overreads import Overreads
from wavetank.record import schema
from wavetank.report.words import printable
from wavetank.runtime import Device, Launch, watching
from wavetank.session import clocks, entries, timers
from wavetank.session.settings import DEFAULT_CHIP, Settings
from wavetank.session.tally import Tally
from wavetank.support.errors import ChipError, KernelFault, UnsupportedInstruction

if TYPE_CHECKING:
    from wavetank.engine.memory.address_space import Allocation
    from wavetank.runtime import Finding, Profile
    from wavetank.runtime.streams import CopyKind, Stream


def to_stderr(text: str) -> None:
    with suppress(AttributeError, OSError, ValueError):
        sys.stderr.write("wavetank: " + printable(text, keep="\n\t") + "\n")
        sys.stderr.flush()


class Session:
    """Any thread may use it. Each process of the program has one of its own, from `process`."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        tally: Tally | None = None,
        say: Callable[[str], None] = to_stderr,
        option: str = "--device",
        parent: "Session | None" = None,
        is_program: bool = False,
    ) -> None:
        """`option` is how the user would choose another chip. With a `parent`, it has that one's device.

        Under `run` and `profile`, a whole program may read past an allocation within its page, as on a card.
        """
        self._parent = parent
        self.settings = settings or Settings()
        self.mode = self.settings.mode
        self.overreads = Overreads(self.notice) if is_program and self.mode != "check" else None
        self.tally = Tally() if tally is None else tally
        self.timing = self.mode == "profile"  # Whether launches and copies take simulated time.
        self._say, self._said, self._option = say, set[str](), option
        self._lock = threading.RLock()
        self._device: Device | None = None
        self._entries = entries.Entries(keeps_profiles=self.mode == "profile" and self.settings.advice)
        self.seconds = 0.0  # When the timed work that is in no stream ends.

    @contextmanager
    def process(self) -> Iterator["Session"]:
        """A session with a new device. Its tally joins this one when the block ends, however it ends."""
        own = Session(self.settings, say=self.notice)
        own.overreads = self.overreads  # One notice serves all the processes.
        try:
            yield own
            own.finish()
        finally:
            self.join(own)

    def join(self, other: "Session") -> None:
        with self._lock:
            self.tally.merge(other.tally)

    def finish(self) -> None:
        """The program has ended, so it is known which kernels deserve advice."""
        for advised in self._entries.advised(self.settings.what_ifs):
            with self._lock:
                self.tally.add_advice(advised)

    def notice(self, text: str) -> None:
        """Say something on stderr, once for the whole program."""
        with self._lock:
            if text not in self._said:
                self._said.add(text)
                self._say(text)

    def device(self, targets: Iterable[str] = (), default: str = DEFAULT_CHIP) -> Device:
        """The first call chooses: the user's chip, or else a preset that runs one of `targets`."""
        if self._parent is not None:
            return self._parent.device(targets, default)
        with self._lock, watching.paused():
            if self._device is None:
                settings = self.settings
                name = settings.device or self._preset(list(dict.fromkeys(targets)), default)
                self._device = Device(
                    chips.load(name, **settings.overrides),
                    threads=settings.threads,
                    instruction_budget=settings.budget,
                    stack_bytes=settings.stack_bytes,
                )
                self._device.overreads = self.overreads
            return self._device

    def _preset(self, targets: list[str], default: str) -> str:
        name = preset_for(targets, default)
        why = f", since the program is built for {', '.join(targets)}" if name and name != default else ""
        name = name or default  # Loading then says what would fit.
        self.notice(f"using {name} ({chips.load(name).target}){why}; choose another with {self._option}")
        return name

    @contextmanager
    def timed(self, cause: str) -> Iterator[None]:
        """Timing for the block alone."""
        earlier = self.timing
        self.start_timing(cause, "timing is on while it does")
        try:
            yield
        finally:
            self.timing = earlier

    def start_timing(
        self, cause: str = "the program reads a timer", effect: str = "timing is on from here"
    ) -> None:
        """Call it before the work that a timer is to measure."""
        if not self.timing:
            self.timing = True
            if self.mode == "check":
                self.notice(f"{cause}; under check, times are rough guesses, so measure with run or profile")
            else:
                self.notice(f"{cause}, so {effect}, which is slower")

    def launch(self, launch: Launch, *arguments: object, stream: "Stream | None" = None) -> int:
        """Launch in the session's mode, and return the wave-instructions. `stream` must be a timed one.

        A fault is tallied and raised, except that under `check` it is only a finding.
        """
        try:
            return self.perform(launch, arguments, stream)
        except (KernelFault, UnsupportedInstruction) as fault:
            self.count_launch(launch, 0)
            with self._lock:
                self.tally.add_fault(str(fault))
            raise

    def perform(self, launch: Launch, arguments: Sequence[object], stream: "Stream | None" = None) -> int:
        """As `launch`, for a program to which a fault is an exception that it may expect."""
        with watching.paused(), launch.device.lock:
            if self.mode == "check":
                instructions = self.check(launch, arguments)[1]
                if self.timing:
                    self._place(entries.guess(launch, instructions), stream)
                return instructions
            if not self.timing and timers.is_read_by(launch.kernel.program):
                self.start_timing(f"{launch.kernel.name} reads a timer")
            if self.timing:
                snapshot = self._entries.wants_inputs(launch)
                profile = launch.profile(*arguments, sample=self.settings.sample, snapshot=snapshot)
                self.add_profile(launch, profile, stream)
                return profile.instructions
            instructions = launch(*arguments).instructions
            self.count_launch(launch, instructions)
            return instructions

    def check(self, launch: Launch, arguments: Sequence[object]) -> "tuple[list[Finding], int]":
        """The findings, which are tallied, and the wave-instructions."""
        from wavetank.runtime import checking

        findings, instructions = checking.counted(launch, arguments)
        self.count_launch(launch, instructions)
        self.add_findings(findings)
        return findings, instructions

    def add_findings(self, findings: "list[Finding]") -> None:
        if findings:
            with self._lock:
                self.tally.add_findings(findings)

    def copy(
        self,
        stream: "Stream",
        kind: "CopyKind",
        size: int,
        source: "Allocation | None" = None,
        target: "Allocation | None" = None,
    ) -> None:
        """Account for bytes that have been moved, in any mode. The allocations are the ends on the device."""
        self.count_copy(kind, size)
        if self.timing:
            with watching.paused(), stream.device.lock:
                stream.place_copy(kind, size, source, target)
                self.add(_drain(stream))

    def count_launch(self, launch: Launch, instructions: int) -> None:
        with self._lock:
            self.tally.count_launch(launch.kernel.name, launch.device.name, instructions)

    def count_copy(self, kind: str, size: int) -> None:
        with self._lock:
            self.tally.count_copy(kind, size)

    def add(self, record: schema.Record) -> None:
        """Timed work that has its place on the clock. Only `profile` keeps it."""
        if self.mode == "profile":
            with self._lock:
                self.tally.add_record(record)

    def add_profile(
        self,
        launch: Launch,
        profile: "Profile",
        stream: "Stream | None" = None,
        placed: schema.Launch | None = None,
    ) -> None:
        """`placed` is its entry on the device's clock, if the program has put it there itself."""
        self.count_launch(launch, profile.instructions)
        if self.mode != "profile":
            if placed is None:
                self._place(profile.outline(), stream)
            return
        with self._lock:
            record = self._entries.record(launch, profile)
        if placed is None:
            self._place(record.launches[0], stream)
        else:
            record.launches[0].start, record.launches[0].queue = placed.start, placed.queue
        self.add(record)

    def append(self, entry: schema.Launch | schema.Copy) -> None:
        """Start work that is in no stream when all other such work has ended."""
        with self._lock:
            entry.start = round(self.seconds * entry.chip.clock_mhz * 1e6)
            self.seconds += entry.seconds
        if self.mode == "profile":
            clocks.spend(entry.seconds)

    def _place(self, entry: schema.Launch, stream: "Stream | None") -> None:
        if stream is None:
            self.append(entry)
        else:
            stream.place_launch(entry)
            self.add(replace(_drain(stream), launches=[]))


def _drain(stream: "Stream") -> schema.Record:
    """The clock would keep every command."""
    record, stream.device.clock.record = stream.device.clock.record, schema.Record()
    return record


def preset_for(targets: Sequence[str], default: str = DEFAULT_CHIP) -> str | None:
    """The default if it runs code for one of these targets, or else the first preset that does."""
    for name in (default, *chips.presets()):
        own = chips.load(name).target
        for target in targets:
            with suppress(ChipError):  # A target that we lack.
                if isa.runs_on(target, own):
                    return name
    return None
