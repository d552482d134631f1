"""What becomes of a script's own devices, launches and copies when it is wrapped."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from wavetank import chips
from wavetank.engine.memory import snapshot
from wavetank.record.events import Event, KernelEvent
from wavetank.runtime import Device, Launch, Result, Stream
from wavetank.runtime.context import Context
from wavetank.runtime.launch import CHECK
from wavetank.runtime.watching import Call
from wavetank.session import clocks
from wavetank.session.session import Session
from wavetank.support.errors import KernelFault

if TYPE_CHECKING:
    from wavetank.runtime import Finding

_FATAL = ("deadlock", "fault", "out-of-bounds")  # What a launch may not survive without the checks.


class ScriptWatcher:
    """The script gets what it asked for, and the user too, if need be by a rehearsal."""

    def __init__(self, session: Session) -> None:
        self._session, self._mode = session, session.mode

    @property
    def defines(self) -> Mapping[str, object]:
        return self._session.settings.defines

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
        elif kind is Call.ESTIMATE and self._mode == "check":
            self._session.notice("launch.estimate runs only a sample of its grid, and is not checked")
        if isinstance(subject, Stream) and subject.timed and isinstance(device, Device):
            clocks.follow(device.clock)
        with device.system.listening(self._observe):
            return way(subject, *arguments, **options)

    def _observe(self, event: Event) -> None:
        """A fault is the script's to handle, and under `check` a launch has been counted in its rehearsal."""
        if not isinstance(event, KernelEvent) or (event.fault is None and self._mode != "check"):
            self._session.observe(event)

    def _limit(self, device: Context) -> None:
        settings, gpu = self._session.settings, device.gpu
        gpu.instruction_budget = settings.budget or gpu.instruction_budget
        gpu.threads = settings.threads or gpu.threads
        gpu.overreads = self._session.overreads or gpu.overreads
        if settings.stack_bytes is not None:
            device.stack_bytes = settings.stack_bytes

    def _before_timing(self, launch: Launch, arguments: Sequence[object]) -> None:
        if self._mode == "check":
            rehearse_check(self._session, launch, arguments)

    def _check(self, launch: Launch, arguments: Sequence[object], suppress: Any = None) -> "list[Finding]":
        from wavetank.sanitizer.findings import suppressions

        rules = [] if suppress is None else suppressions.read(suppress)
        if self._mode == "profile":
            with _rehearsal(launch, arguments):
                findings = list(launch.send(arguments, CHECK).findings)
            if not any(finding.kind in _FATAL for finding in findings):
                self._session.perform(launch, arguments)
                return suppressions.split(findings, rules)[0]
        event = launch.send(arguments, CHECK)
        findings = suppressions.split(list(event.findings), rules)[0]
        is_reported = self._mode == "check" and self._session.settings.own_checks
        self._session.observe(replace(event, findings=findings if is_reported else ()))
        return findings


def rehearse_check(session: Session, launch: Launch, arguments: Sequence[object]) -> None:
    """Check a launch that is about to be timed."""
    with _rehearsal(launch, arguments):
        event = launch.send(arguments, CHECK)
    session.observe(event)
    for finding in event.findings:
        if finding.kind == "deadlock":
            raise KernelFault(f"{finding.kernel} cannot be timed: {finding.message}")


@contextmanager
def _rehearsal(launch: Launch, arguments: Sequence[object]) -> Iterator[None]:
    """What a launch within the block writes is undone, and what it prints is dropped."""
    with launch.device.lock:
        with launch.bind(arguments):
            allocations = launch.device.memory.allocations
        with snapshot.restoring(allocations), redirect_stdout(io.StringIO()):
            yield
