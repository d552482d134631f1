"""What a profile keeps, so that advice can be worked out later."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from wavetank.binary import CodeObject
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory import snapshot
from wavetank.engine.memory.allocation import Allocation

Recompile = Callable[..., CodeObject]  # A kernel's source, with other options.


@dataclass(frozen=True)
class Inputs:
    """A launch's memory as it was at the start. The default stands for none."""

    memory: snapshot.Snapshot | None = None
    lack: str = "the profile was made with snapshot=False, so it cannot be run again"
    footprint: int = 0
    cold: bool = True
    recompile: Recompile | None = None

    @classmethod
    def of(
        cls, request: Request, arrays: Collection[Allocation], cold: bool, recompile: Recompile | None
    ) -> "Inputs":
        """The arguments point at `arrays`. It is `cold` if the caches are known to be empty."""
        found = snapshot.reachable(request, arrays)
        if (size := sum(each.size for each in found)) > snapshot.MAX_BYTES:
            limit = f"a profile keeps at most {snapshot.MAX_BYTES >> 30} GiB to run again"
            return cls(lack=f"the launch reaches {size / 2**30:.1f} GiB of memory, and {limit}")
        kept = [each for each in found if each.persistent and each is not request.program.image]
        return cls(snapshot.Snapshot(found), "", footprint(arrays), cold or not kept, recompile)


def footprint(arrays: Collection[Allocation]) -> int:
    return sum(array.size for array in set(arrays))
