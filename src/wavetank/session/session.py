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
from wavetank.record.events import CopyEvent, Event
from wavetank.record.recorder import Recorder
from wavetank.record.tally import Tally
from wavetank.report.words import printable
from wavetank.runtime import Device, Launch, watching
from wavetank.runtime.launch import CHECK, RUN
from wavetank.session import clocks, timers
from wavetank.session.settings import DEFAULT_CHIP, Settings
from wavetank.support.errors import ChipError
from wavetank.system.options import Mode, Options

if TYPE_CHECKING:
    from wavetank.engine.program import Program
    from wavetank.record.inputs import Recompile
    from wavetank.session.inspector import Inspector

_GUESSED = Options(Mode.CHECK, guesses_time=True)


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
        self._devices: list[Device] = []
        is_profile = self.mode == "profile"
        self._recorder = Recorder(
            self.tally, is_profile, is_profile and self.settings.advice, self.settings.gpus
        )
        self.inspector: Inspector | None = None
        if self.settings.results is not None and self.mode == "check":
            from wavetank.session import inspector

            self.inspector = inspector.Inspector(self.settings.results, self.tally)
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
        for event in self._recorder.take_advisable():
            from wavetank.runtime.profiling import Profile

            profile = Profile(event)
            profile.advise(self.settings.what_ifs)
            with self._lock:
                self.tally.add_advice(profile.record.launches[0])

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
                settings, offered = self.settings, list(dict.fromkeys(targets))
                name = settings.device or self._preset(offered, default)
                self._device = Device(
                    chips.load(name, **settings.overrides),
                    threads=settings.threads,
                    instruction_budget=settings.budget,
                    stack_bytes=settings.stack_bytes,
                )
                self._device.gpu.overreads = self.overreads
                if self.inspector is not None:
                    self.inspector.attach(self._device.gpu, offered)
            return self._device

    def devices(self, targets: Iterable[str] = ()) -> list[Device]:
        """All the system's GPUs, of which `device` is the first."""
        if self._parent is not None:
            return self._parent.devices(targets)
        with self._lock, watching.paused():
            if not self._devices:
                first = self.device(targets)
                self._devices = [first, *(first.peer() for _ in range(self.settings.gpus - 1))]
                for device in self._devices:
                    device.gpu.inspector = first.gpu.inspector
            return self._devices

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

    def options(self, launch: Launch) -> Options:
        """How a launch is to run, in the session's mode."""
        return self.options_for(launch.kernel.program, launch.kernel.module.recompile)

    def options_for(self, program: "Program", recompile: "Recompile | None" = None) -> Options:
        if self.mode == "check":
            return _GUESSED if self.timing else CHECK
        if not self.timing and timers.is_read_by(program):
            self.start_timing(f"{program.kernel.source_name} reads a timer")
        if not self.timing:
            return RUN
        mode = Mode.SAMPLE if self.settings.sample else Mode.PROFILE
        return Options(
            mode, may_doze=self.mode == "run", keeps_inputs=self._recorder.wants_inputs, recompile=recompile
        )

    def perform(self, launch: Launch, arguments: Sequence[object]) -> int:
        """Launch in the session's mode, wait, and return the wave-instructions.

        A fault is only raised, since the program may expect it. Under `check` it is a finding.
        """
        with watching.paused(), launch.device.lock:
            event = launch.send(arguments, self.options(launch))
            self.observe(event)
        return event.instructions

    def observe(self, event: Event) -> None:
        """Timed work that is in no stream starts when all other such work has ended."""
        if isinstance(event, CopyEvent) and event.queue is None and self.mode == "profile":
            from wavetank.system import transfers

            event = replace(event, cycles=transfers.lone_cycles(event.chip, event.kind, event.size))
        with self._lock:
            start = event.start
            if event.queue is None and event.cycles is not None:
                start = self._spend(event.chip, event.cycles)
            self._recorder.add(event, start)

    def add(self, record: schema.Record) -> None:
        """Timed work that no GPU did. Only `profile` keeps it."""
        if self.mode == "profile":
            with self._lock:
                self.tally.add_record(record)

    def _spend(self, chip: chips.Chip, cycles: int) -> int:
        """Returns the cycle in which they start."""
        rate = chip.clock_mhz * 1e6
        start, self.seconds = round(self.seconds * rate), self.seconds + cycles / rate
        if self.mode == "profile":
            clocks.spend(cycles / rate)
        return start


def preset_for(targets: Sequence[str], default: str = DEFAULT_CHIP) -> str | None:
    """The default if it runs code for one of these targets, or else the first preset that does."""
    for name in (default, *chips.presets()):
        own = chips.load(name).target
        for target in targets:
            with suppress(ChipError):  # A target that we lack.
                if isa.runs_on(target, own):
                    return name
    return None
