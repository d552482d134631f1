"""How the simulator is to run a dispatch. A packet says only what the hardware needs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto

from wavetank.chips import Chip
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.allocation import Allocation
from wavetank.record.events import Scope
from wavetank.record.inputs import Recompile
from wavetank.sanitizer.intent import Intent


class Mode(Enum):
    RUN = auto()
    CHECK = auto()
    PROFILE = auto()
    SAMPLE = auto()  # Time a sample of the workgroups, and then run them all.
    ESTIMATE = auto()  # Time a sample, and leave memory as it was.

    @property
    def is_timed(self) -> bool:
        return self is not Mode.RUN and self is not Mode.CHECK


def always(chip: Chip, request: Request) -> bool:
    return True


@dataclass(frozen=True)
class Options:
    mode: Mode = Mode.RUN
    guesses_time: bool = False  # Under CHECK, for a program that reads timers.
    may_doze: bool = False  # Only timers need the time, so waves that wait for one may skip ahead.
    is_own: bool = False  # The runtime has sent it, and not the program, so only its fault is an event.
    intent: Intent | None = None  # Under CHECK.
    scope: Scope | None = None
    # The rest is for advice on a timed dispatch.
    keeps_inputs: Callable[[Chip, Request], bool] | None = None  # It is asked as the kernel starts.
    recompile: Recompile | None = None
    arrays: Collection[Allocation] | None = None  # By default, those that its arguments' words point into.
