"""The steps of a recorded program: how they are taken down from a core, and played on one."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.npu.errors import OperandError
from wavetank.npu.sim.core import Core
from wavetank.npu.sim.counters import LayerLabel
from wavetank.npu.sim.effects import Effect, MatmulEffect
from wavetank.npu.sim.packets import Packet


class Push(NamedTuple):
    engine: str
    packet: Packet


class Store(NamedTuple):
    """Rows that the host put into its window, or straight into L2 or a table."""

    name: str
    addresses: NDArray[np.int64]
    rows: NDArray[Any]


class Synchronize(NamedTuple):
    pass


Step = int | Push | Store | Synchronize | LayerLabel


class Recorder:
    """Watches a core. The host writes plain arrays, so its stores are found by comparing with a copy."""

    def __init__(self, core: Core, steps: list[Step]) -> None:
        self._stores = core.machine.stores
        self._steps = steps
        self.reset()

    def reset(self) -> None:
        self._steps.clear()  # A replay starts with a reset anyway.
        self._seen = {name: np.zeros_like(store) for name, store in self._stores.items()}
        self._label: LayerLabel | None = None

    def before(self) -> None:
        for name, store in self._stores.items():
            # Two 64-bit halves of a word compare several times faster than its eight elements.
            new, old = (rows.reshape(-1).view(np.uint64) for rows in (store, self._seen[name]))
            if not np.array_equal(new, old):
                (addresses,) = np.nonzero((store != self._seen[name]).any(axis=1))
                self._steps.append(Store(name, addresses, store[addresses]))
                self._seen[name][addresses] = store[addresses]

    def executed(self, word: int, effect: Effect, label: LayerLabel) -> None:
        self._note(label)
        if isinstance(effect, MatmulEffect):
            self._steps.append(Push(effect.engine, effect.packet))
        self._steps.append(word)
        for name in ("shape_ram", "weight_ram"):
            self._seen[name][:] = self._stores[name]
        if effect is not None:
            name, index = effect.writes.memory, effect.writes.addresses()
            self._seen[name][index] = self._stores[name][index]

    def synchronized(self, label: LayerLabel) -> None:
        self._note(label)
        self._steps.append(Synchronize())

    def _note(self, label: LayerLabel) -> None:
        if label is not self._label:
            self._steps.append(label)
            self._label = label


def play(core: Core, steps: Iterable[Step]) -> Iterator[tuple[Step, Effect]]:
    """Take the steps one at a time, and yield each after it has happened."""
    outer, pc = core.label, 0
    try:
        for step in steps:
            effect = None
            if isinstance(step, int):
                effect = core.step(step, pc)
                pc += 1
            elif isinstance(step, Push):
                core.machine.queues[step.engine].append(step.packet)
            elif isinstance(step, Store):
                _store(core, step)
            elif isinstance(step, LayerLabel):
                core.label = step
            else:
                core.synchronize()
            yield step, effect
    finally:
        core.label = outer


def _store(core: Core, step: Store) -> None:
    store = core.machine.stores[step.name]
    if step.addresses.max(initial=0) >= len(store):
        raise OperandError(
            f"the program fills {step.name} up to word 0x{step.addresses.max():05X}, "
            f"but on this chip it ends at 0x{len(store) - 1:05X}"
        )
    store[step.addresses] = step.rows
