"""What becomes of a script's own devices, launches and copies when it is wrapped."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from wavetank import chips
from wavetank.record import schema
from wavetank.runtime import Device, DeviceArray, Image, Launch, Result
from wavetank.runtime.streams import Stream
from wavetank.session import clocks
from wavetank.session.session import Session
from wavetank.support.errors import KernelFault

if TYPE_CHECKING:
    from wavetank.runtime import Finding, Profile

Way = Callable[..., Any]

_FATAL = ("deadlock", "fault", "out-of-bounds")  # What a launch may not survive without the checks.
_COPIES = {
    "copy_of": "host to device",
    "write": "host to device",
    "upload": "host to device",
    "numpy": "device to host",
    "download": "device to host",
    "copy": "device to device",
    "fill": "fill",
}

# The record of a device's clock, and how many of its copies and commands the session has.
_taken: WeakKeyDictionary[Device, tuple[schema.Record, int, int]] = WeakKeyDictionary()


class ScriptWatcher:
    """The script gets what it asked for, and the user too, if need be by a rehearsal."""

    def __init__(self, session: Session) -> None:
        self._session, self._mode = session, session.mode

    @property
    def defines(self) -> Mapping[str, object]:
        return self._session.settings.defines

    def chip(self, asked: chips.Chip, overrides: Mapping[str, object]) -> chips.Chip:
        settings = self._session.settings
        if settings.device is None:
            return chips.load(asked, **settings.overrides)
        chosen = chips.load(settings.device, **{**overrides, **settings.overrides})
        if chosen.name != asked.name:
            self._session.notice(f"using {chosen.name} in place of the script's {asked.name}")
        return chosen

    def call(self, way: Way, subject: Any, /, *arguments: object, **options: Any) -> Any:
        if way.__name__ in _COPIES:
            return self._copy(way, subject, arguments, options)
        if way.__name__ == "add":  # To a device's clock.
            way(subject, *arguments, **options)
            return self._take_commands(subject.device)
        if isinstance(subject, Stream):
            return self._in_stream(way, subject, arguments, options)
        self._limit(subject.device)
        if way.__name__ == "__call__":
            return Result(self._session.perform(subject, arguments))
        if way.__name__ == "check":
            return self._check(subject, arguments, **options)
        if way.__name__ == "estimate" and self._mode == "check":
            self._session.notice("launch.estimate runs only a sample of its grid, and is not checked")
            return way(subject, *arguments, **options)
        return self._profile(subject, arguments, lambda: way(subject, *arguments, **options))

    def _limit(self, device: Device) -> None:
        settings = self._session.settings
        device.instruction_budget = settings.budget or device.instruction_budget
        device.threads = settings.threads or device.threads
        device.overreads = self._session.overreads or device.overreads
        if settings.stack_bytes is not None:
            device.stack_bytes = settings.stack_bytes

    def _check(self, launch: Launch, arguments: Sequence[object], suppress: Any = None) -> "list[Finding]":
        from wavetank.runtime import checking
        from wavetank.sanitizer.findings import suppressions

        rules = [] if suppress is None else suppressions.read(suppress)
        if self._mode == "profile":
            with _rehearsal(launch, arguments):
                findings = checking.check(launch, arguments, None)
            if not any(finding.kind in _FATAL for finding in findings):
                self._session.perform(launch, arguments)
                return suppressions.split(findings, rules)[0]
        findings, instructions = checking.counted(launch, arguments)
        findings = suppressions.split(findings, rules)[0]
        self._session.count_launch(launch, instructions)
        if self._mode == "check" and self._session.settings.own_checks:
            self._session.add_findings(findings)
        return findings

    def _profile(
        self, launch: Launch, arguments: Sequence[object], way: "Callable[[], Profile]"
    ) -> "Profile":
        if self._mode != "check":
            profile = way()
            self._session.add_profile(launch, profile)
            return profile
        rehearse_check(self._session, launch, arguments)
        return way()

    def _in_stream(self, way: Way, stream: Stream, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        launch = arguments[0] if arguments else None
        if not isinstance(launch, Launch) or launch.device is not stream.device:
            return way(stream, *arguments, **options)  # It says what is wrong.
        self._limit(launch.device)
        if not stream.timed:
            return Result(self._session.perform(launch, arguments[1:]))
        if self._mode == "check":
            rehearse_check(self._session, launch, arguments[1:])
            return way(stream, *arguments, **options)
        profile = way(stream, *arguments, **options)
        self._session.add_profile(launch, profile, placed=profile.record.launches[0])
        self._take_commands(stream.device)
        return profile

    def _copy(self, way: Way, subject: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        result = way(subject, *arguments, **options)
        if isinstance(subject, Stream) and subject.timed:
            self._take_commands(subject.device)
            return result
        candidates = (result, subject, *arguments, *options.values())
        buffer = next(each for each in candidates if isinstance(each, DeviceArray | Image))
        kind = _COPIES[way.__name__]
        self._session.count_copy(kind, buffer.nbytes)
        if self._mode == "profile":
            self._time_copy(buffer.device, kind, buffer.nbytes)
        return result

    def _time_copy(self, device: Device, kind: str, size: int) -> None:
        """On a clock of its own, since the script may read the device's."""
        from wavetank.timing import queues

        if "host" in kind:
            cycles = queues.pcie_cycles(device.chip, size)
        else:
            cycles = device.chip.launch_cycles + queues.dram_cycles(
                device.chip, size * (kind != "fill"), size
            )
        copy = schema.Copy(kind=kind, chip=device.clock.chip, bytes=size, cycles=cycles)
        self._session.append(copy)
        self._session.add(schema.Record(copies=[copy]))

    def _take_commands(self, device: Device) -> None:
        clocks.follow(device.clock)
        record = device.clock.record
        known, copies, commands = _taken.get(device, (None, 0, 0))
        if known is not record:
            copies = commands = 0
        _taken[device] = record, len(record.copies), len(record.commands)
        for copy in record.copies[copies:]:
            self._session.count_copy(copy.kind, copy.bytes)
        self._session.add(schema.Record(copies=record.copies[copies:], commands=record.commands[commands:]))


def rehearse_check(session: Session, launch: Launch, arguments: Sequence[object]) -> None:
    """Check a launch that is about to be timed."""
    with _rehearsal(launch, arguments):
        findings, _ = session.check(launch, arguments)
    for finding in findings:
        if finding.kind == "deadlock":
            raise KernelFault(f"{finding.kernel} cannot be timed: {finding.message}")


@contextmanager
def _rehearsal(launch: Launch, arguments: Sequence[object]) -> Iterator[None]:
    """What a launch within the block writes is undone, and what it prints is dropped."""
    with launch.device.lock:
        with launch.bind(arguments):
            arrays = [each.data for each in launch.device.memory.allocations if each.data.flags.writeable]
        saved = [array.copy() for array in arrays]
        try:
            with redirect_stdout(io.StringIO()):
                yield
        finally:
            for array, before in zip(arrays, saved, strict=True):
                array[...] = before
