"""The order that a script gives its streams. Their work still takes effect at once.

Many of PyTorch's operators wait for a stream unseen, as `.item()` does, and only whole tensors are compared.
So two launches that nothing is known to order are not called a race: the verdict names them as unchecked.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavetank.sanitizer.between import clocks
from wavetank.sanitizer.between.clocks import NOTHING, Actor, Clock

_USES = "_wavetank_uses"  # On a storage: for each stream, the latest launch that has made each `Use`.


class Use(NamedTuple):
    start: int  # In the storage.
    stop: int
    may_write: bool


@dataclass(eq=False)
class Line:
    """One stream's launches, and what they have waited for."""

    actor: Actor = field(default_factory=Actor)
    known: Clock = field(default_factory=dict)

    def wait(self, clock: Clock) -> None:
        self.known = clocks.join(self.known, clock)


class Order:
    def __init__(self) -> None:
        self._sent = NOTHING
        self._lock = threading.Lock()

    def wait(self, clock: Clock | None = None) -> None:
        """The host waits, by default for everything."""
        for actor, tick in (self._sent if clock is None else clock).items():
            actor.settled = max(actor.settled, tick)

    def launch(self, line: Line, kernel: str, tensors: list[tuple[str, Any, bool]]) -> list[str]:
        """Each tensor comes with its name, and whether it may be written. Returns what is left unchecked."""
        with self._lock:
            line.actor.ticks += 1
            line.wait({line.actor: line.actor.ticks})
            self._sent = clocks.join(self._sent, line.known)
            return [
                f"the order of {other} and {kernel}, which share its argument '{name}' in two streams with "
                "no wait between them; call wait_stream, wait_event or synchronize"
                for name, tensor, may_write in tensors
                if tensor.numel()
                for other in _meet(line, kernel, tensor, may_write)
            ]


def _meet(line: Line, kernel: str, tensor: Any, may_write: bool) -> Iterator[str]:
    """Records a use, and gives the kernels that it may race with."""
    first = tensor.storage_offset()
    last = first + sum((count - 1) * step for count, step in zip(tensor.shape, tensor.stride(), strict=True))
    own = Use(first * tensor.element_size(), (last + 1) * tensor.element_size(), may_write)
    uses: dict[Actor, dict[Use, tuple[int, str]]] = vars(tensor.untyped_storage()).setdefault(_USES, {})
    uses.setdefault(line.actor, {})[own] = line.actor.ticks, kernel
    for actor in [each for each in uses if each is not line.actor]:
        if actor.settled == actor.ticks:
            del uses[actor]
        for use, (tick, other) in uses.get(actor, {}).items():
            meets = use.start < own.stop and own.start < use.stop and (may_write or use.may_write)
            if meets and tick > clocks.seen(line.known, actor):
                yield other
