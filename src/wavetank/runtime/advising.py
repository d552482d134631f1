"""What a profile keeps, so that advice can be worked out later."""

import operator
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wavetank import chips
from wavetank.binary import CodeObject
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory import snapshot
from wavetank.support.errors import Error
from wavetank.timing.outcome import Outcome

if TYPE_CHECKING:
    from wavetank.advice import Study
    from wavetank.runtime.launch import Bound, Launch


@dataclass(frozen=True)
class Inputs:
    """A launch's memory as it was at the start. The default stands for none."""

    memory: snapshot.Snapshot | None = None
    lack: str = "the profile was made with snapshot=False, so it cannot be run again"
    footprint: int = 0
    cold: bool = True
    recompile: Callable[..., CodeObject] | None = None

    @classmethod
    def of(cls, launch: "Launch", bound: "Bound", cold: bool) -> "Inputs":
        """`cold` if the caches are known to be empty."""
        found = snapshot.reachable(bound.request, bound.arrays)
        if (size := sum(each.size for each in found)) > snapshot.MAX_BYTES:
            limit = f"a profile keeps at most {snapshot.MAX_BYTES >> 30} GiB to run again"
            return cls(lack=f"the launch reaches {size / 2**30:.1f} GiB of memory, and {limit}")
        kept = [each for each in found if each.persistent and each is not bound.request.program.image]
        recompile = launch.kernel.module.recompile
        return cls(snapshot.Snapshot(found), "", footprint(bound), cold or not kept, recompile)

    def study(
        self, chip: chips.Chip, request: Request, occupancy: chips.Occupancy, outcome: Outcome
    ) -> "Study":
        from wavetank.advice import Study, Subject

        if self.memory is None:
            raise Error(self.lack)
        return Study(
            Subject(chip, request, occupancy, self.footprint, outcome, self.memory, self.cold, self.recompile)
        )


def footprint(bound: "Bound") -> int:
    return sum(array.size for array in set(bound.arrays))


def line_numbers(lines: Any) -> Collection[int] | None:
    if lines is None:
        return None
    with suppress(TypeError):
        if numbers := set(map(operator.index, lines if isinstance(lines, Iterable) else [lines])):
            return numbers
    raise Error(f"lines must be a line number or a list of them, not {lines!r}")
