"""Running totals for the profile, kept as instructions execute."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from wavetank.npu.isa.words import WORD_BYTES
from wavetank.npu.sim.effects import HOST, CopyEffect, Effect, MatmulEffect
from wavetank.npu.sim.timing import COPIES, IssueTiming

MAX_EVENTS = 12_000  # Each becomes at most four spans of the timeline.


class LayerLabel(NamedTuple):
    """The layer that instructions count towards."""

    name: str
    shape: str


class TimedInstruction(NamedTuple):
    word: int
    slot: IssueTiming
    layer: str
    call: int


@dataclass
class Totals:
    calls: int = 0
    instructions: int = 0
    weight_bytes: int = 0
    charged: Counter[str] = field(default_factory=Counter)  # Every cycle, by its one reason.
    busy: Counter[str] = field(default_factory=Counter)
    macs: Counter[str] = field(default_factory=Counter)  # By engine.


class PerfCounters:
    def __init__(self) -> None:
        self.instructions = 0
        self.layers: dict[LayerLabel, Totals] = {}
        self.counters: Counter[str] = Counter()
        self.events: list[TimedInstruction] = []
        self.last_label: LayerLabel | None = None

    def add(self, word: int, effect: Effect, slot: IssueTiming, label: LayerLabel) -> None:
        totals = self._totals(label)
        self.instructions += 1
        totals.instructions += 1
        totals.charged[COPIES] += slot.waited
        totals.charged[slot.bottleneck] += slot.held
        for unit, cycles in slot.busy.items():
            totals.busy[unit] += cycles
        if isinstance(effect, MatmulEffect):
            totals.macs[effect.engine] += effect.m * effect.n * effect.k
            self.counters[effect.engine] += 1
            self.counters["weight_bytes"] += effect.packet.layout.size
            totals.weight_bytes += effect.packet.layout.size
        elif isinstance(effect, CopyEffect):
            self.counters["memcpy"] += 1
            self.counters[_copy_counter(effect)] += effect.writes.words * WORD_BYTES
        else:
            self.counters["memset"] += 1
        if len(self.events) < MAX_EVENTS:
            self.events.append(TimedInstruction(word, slot, label.name, totals.calls))

    def wait(self, cycles: int, label: LayerLabel) -> None:
        if cycles:
            # A wait outside any layer belongs to the layer whose copies are finishing.
            self._totals(label if label.name else self.last_label or label).charged[COPIES] += cycles

    def _totals(self, label: LayerLabel) -> Totals:
        totals = self.layers.get(label) or self.layers.setdefault(label, Totals())
        # Each entry into a layer makes a new label object.
        if label is not self.last_label:
            totals.calls += 1
            self.last_label = label
        return totals


def _copy_counter(copy: CopyEffect) -> str:
    if copy.reads[0].memory == HOST:
        return "bytes_from_host"
    return "bytes_to_host" if copy.writes.memory == HOST else "bytes_within_l2"
