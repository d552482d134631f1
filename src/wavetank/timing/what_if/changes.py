"""How a rerun differs from the launch that it repeats."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavetank.engine.dispatch.request import Request
from wavetank.isa.instruction import Instruction
from wavetank.timing.cu.waits import LOADS
from wavetank.timing.what_if.idealisations import WHOLE, Idealisation


class Edit(NamedTuple):
    """To the cost of one instruction."""

    idealised: Idealisation = Idealisation(0)
    fields: Mapping[str, Any] = {}  # Of its `Cost`.
    timed_as: Instruction | None = None

    def merged(self, other: "Edit") -> "Edit":
        return Edit(
            self.idealised | other.idealised, {**self.fields, **other.fields}, other.timed_as or self.timed_as
        )


def thinned(share: float, idealised: Idealisation = Idealisation.THINNED) -> Edit:
    """Only this share of the instruction's executions is paid for."""
    return Edit(idealised, {"paid": round(share * WHOLE)})


FREE = thinned(0)
# It first waits for all of its wave's earlier loads.
AFTER_LOADS = Edit(fields={"waits": LOADS + 1, "limits": 0})


@dataclass(eq=False)
class Rerun(Request):
    """A request that `Simulation` times with some of its costs changed."""

    edits: Mapping[int, Edit] = field(default_factory=dict)  # By address.
    perfect: frozenset[str] = frozenset()  # Caches that never miss, by their name in chip files.
    whole_blocks: bool = False  # No write to a compressed image has to read its block first.
