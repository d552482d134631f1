"""What is behind `Launch.check`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wavetank.sanitizer import session
from wavetank.sanitizer.findings import suppressions
from wavetank.sanitizer.findings.finding import Finding
from wavetank.support.files import PathLike

if TYPE_CHECKING:
    from wavetank.runtime.launch import Launch


@contextmanager
def started(launch: "Launch", arguments: Sequence[object]) -> Iterator[session.Session]:
    device = launch.device
    with launch.bind(arguments, exact=True) as bound:
        slots = bound.occupancy.resident_groups
        with session.start(bound.request, slots, device.chip, device.chosen_stack_bytes) as running:
            yield running


def check(launch: "Launch", arguments: Sequence[object], suppress: PathLike | None) -> list[Finding]:
    rules = [] if suppress is None else suppressions.read(suppress)
    return suppressions.split(counted(launch, arguments)[0], rules)[0]


def counted(launch: "Launch", arguments: Sequence[object]) -> tuple[list[Finding], int]:
    """The findings, and the wave-instructions."""
    with started(launch, arguments) as running:
        return running.run(), running.checker.scheduler.executed
