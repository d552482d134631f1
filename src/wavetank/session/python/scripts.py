"""What becomes of a script's own devices, launches and copies when it is wrapped."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wavetank import chips
from wavetank.engine.memory import snapshot
from wavetank.record.events import Event, KernelEvent
from wavetank.runtime import Device, DeviceArray, Launch, Result, Stream, checking
from wavetank.runtime.context import Context
from wavetank.runtime.launch import CHECK
from wavetank.runtime.watching import Call
from wavetank.session import clocks
from wavetank.session.python import accounting, origins
from wavetank.session.session import Session
from wavetank.support.errors import KernelFault, UnsupportedInstruction

if TYPE_CHECKING:
    from wavetank.runtime import Profile

MAX_ESTIMATED_INSTRUCTIONS = 100_000_000
_FATAL = ("deadlock", "fault", "out-of-bounds")  # What a launch may not survive without the checks.


class ScriptWatcher:
    """The script gets what it asked for, and the user too, if need be by a rehearsal."""

    def __init__(self, session: Session) -> None:
        self._session, self._mode = session, session.mode

    @property
    def is_checking(self) -> bool:
        return self._mode == "check"

    def chip(self, asked: chips.Chip, overrides: Mapping[str, object]) -> chips.Chip:
        settings = self._session.settings
        if settings.device is None:
            return chips.load(asked, **settings.overrides)
        chosen = chips.load(settings.device, **{**overrides, **settings.overrides})
        if chosen.name != asked.name:
            self._session.notice(f"using {chosen.name} in place of the script's {asked.name}")
        return chosen

    def call(
        self, kind: Call, way: Callable[..., Any], subject: Any, /, *arguments: object, **options: Any
    ) -> Any:
        if kind is Call.COMPILE:
            return self._compile(way, subject, *arguments, **options)
        if kind is Call.LOAD:
            return self._load(way, subject, *arguments, **options)
        device: Context = subject if isinstance(subject, Context) else subject.device
        if kind is not Call.COMMAND:
            self._limit(device)
        if kind is Call.RUN:
            return Result(self._session.perform(subject, arguments))
        if kind is Call.CHECK:
            return self._check(subject, arguments, **options)
        if kind is Call.STREAM_LAUNCH:
            launch = arguments[0] if arguments else None
            if isinstance(launch, Launch) and launch.device is device:  # Or else `way` says what is wrong.
                if not subject.timed:
                    return Result(self._session.perform(launch, arguments[1:]))
                self._before_timing(launch, arguments[1:])
        elif kind is Call.PROFILE:
            self._before_timing(subject, arguments)
        elif kind is Call.STUDY:
            if checker := accounting.checker(self._session):
                _rehearse(checker, subject, arguments)
            return way(subject, *arguments, **options)
        elif kind is Call.ESTIMATE and (checker := accounting.checker(self._session)):
            with device.system.listening(self._observe):
                return _estimate(checker, subject, arguments, lambda: way(subject, *arguments, **options))
        if isinstance(subject, Stream) and subject.timed and isinstance(device, Device):
            clocks.follow(device.clock)
        with device.system.listening(self._observe):
            result = way(subject, *arguments, **options)
        if kind is Call.COMMAND:
            self._note_download(result, subject, *arguments, *options.values())
        return result

    def _compile(self, way: Callable[..., Any], device: Device, *arguments: Any, **options: Any) -> Any:
        added, origin = origins.compile_options(self._session.settings, device, *arguments, **options)
        module = way(device, *arguments, **options | added)
        if self._session.inspector is not None:
            self._session.inspector.add_origin(origin)
        return module

    def _load(self, way: Callable[..., Any], device: Device, source: object) -> Any:
        module = way(device, source)
        if self._session.inspector is not None:
            self._session.inspector.add_origin(origins.origin_of_binary(source))
        return module

    def _note_download(self, result: object, *operands: object) -> None:
        array = next((each for each in operands if isinstance(each, DeviceArray)), None)
        if self._session.inspector is not None and array is not None and isinstance(result, np.ndarray):
            self._session.inspector.copy_to_host(array.allocation, result)

    def _observe(self, event: Event) -> None:
        """A fault is the script's to handle, and under `check` a launch has been counted in its rehearsal."""
        if not isinstance(event, KernelEvent) or (event.fault is None and self._mode != "check"):
            self._session.observe(event)

    def _limit(self, device: Context) -> None:
        settings, gpu = self._session.settings, device.gpu
        gpu.instruction_budget = settings.budget or gpu.instruction_budget
        gpu.threads = settings.threads or gpu.threads
        gpu.overreads = self._session.overreads or gpu.overreads
        if self._session.inspector is not None:
            self._session.inspector.attach(gpu)
        if settings.stack_bytes is not None:
            device.stack_bytes = settings.stack_bytes

    def _before_timing(self, launch: Launch, arguments: Sequence[object]) -> None:
        if checker := accounting.checker(self._session):
            rehearse_check(checker, launch, arguments)

    def _check(self, launch: Launch, arguments: Sequence[object], suppress: Any = None) -> checking.Findings:
        from wavetank.sanitizer.findings import suppressions

        rules = [] if suppress is None else suppressions.read(suppress)
        if self._mode == "profile":
            with _rehearsal(launch, arguments):
                event = launch.send(arguments, CHECK)
            if not any(finding.kind in _FATAL for finding in event.findings):
                self._session.perform(launch, arguments)
                return checking.delivered(suppressions.split(list(event.findings), rules)[0], event.unchecked)
        session = accounting.checker(self._session) or self._session
        with accounting.accounted(session, launch):
            event = launch.send(arguments, CHECK)
        findings = suppressions.split(list(event.findings), rules)[0]
        if session.mode == "check" and session.settings.own_checks:
            session.observe(replace(event, findings=findings))
        else:
            session.observe(replace(event, findings=(), unchecked=()))
        return checking.delivered(findings, event.unchecked)


def rehearse_check(session: Session, launch: Launch, arguments: Sequence[object]) -> None:
    """Check a launch that is about to be timed."""
    for finding in _rehearse(session, launch, arguments).findings:
        if finding.kind == "deadlock":
            raise KernelFault(f"{finding.kernel} cannot be timed: {finding.message}")


def _rehearse(session: Session, launch: Launch, arguments: Sequence[object]) -> KernelEvent:
    with accounting.accounted(session, launch), _rehearsal(launch, arguments):
        event = launch.send(arguments, CHECK)
    session.observe(event)
    return event


def _estimate(
    session: Session, launch: Launch, arguments: Sequence[object], estimate: Callable[[], "Profile"]
) -> "Profile":
    """An estimate is for grids of any size, and it tells whether all of this one can be checked."""
    name = launch.kernel.name
    try:
        profile = estimate()
    except (KernelFault, UnsupportedInstruction) as error:
        session.tally.add_unchecked(f"{name} was only estimated, which failed: {str(error).splitlines()[0]}")
        raise
    if profile.instructions <= MAX_ESTIMATED_INSTRUCTIONS:
        _rehearse(session, launch, arguments)
    else:
        session.tally.add_unchecked(
            f"{name} was only estimated, and has over {MAX_ESTIMATED_INSTRUCTIONS:,} wave-instructions; "
            "call the launch to have it checked all the same"
        )
    return profile


@contextmanager
def _rehearsal(launch: Launch, arguments: Sequence[object]) -> Iterator[None]:
    """What a launch within the block writes is undone, and what it prints is dropped."""
    with launch.device.lock:
        with launch.bind(arguments):
            allocations = launch.device.memory.allocations
        with snapshot.restoring(allocations), redirect_stdout(io.StringIO()):
            yield
