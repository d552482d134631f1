"""When each instruction runs: in-order issue, one copy engine beside it, and a weight stream per engine."""

from typing import NamedTuple

import numpy as np

from wavetank.npu.chip import NpuChip
from wavetank.npu.isa.words import ceil_div
from wavetank.npu.sim.costs import ISSUE_CYCLES, Costs, Rate
from wavetank.npu.sim.effects import HOST, L2, CopyEffect, Effect, MatmulEffect, StridedRegion
from wavetank.npu.sim.machine import HOST_WORDS
from wavetank.npu.sim.packets import ENGINES

# What a cycle can be charged to.
ARRAY, LANES, STREAM, TRAFFIC = "systolic array", "vector lanes", "weight stream", "L2 traffic"
COPIES, ISSUE = "copies", "issue"

# The units, beside ARRAY and LANES, that can be busy.
COMPUTE_PORT, COPY_PORT, HOST_PORT = "L2 compute port", "L2 copy port", "host port"
ENGINE_UNITS = {"gemm": ARRAY, "gemv": LANES}
WEIGHT_PORTS = {"gemm": "GEMM weight ports", "gemv": "GEMV weight ports"}


class IssueTiming(NamedTuple):
    """One instruction's place in time."""

    waited: int  # For pending copies, up to `ready`.
    ready: int
    start: int  # Later than `ready` only for an async copy behind others.
    end: int
    held: int  # The cycles for which it then kept the next instruction from starting.
    bottleneck: str
    busy: dict[str, int]
    streamed: int = 0  # The cycles in which the rest of its packet arrived.


class WeightStream:
    """One engine's weight ports and L1 cache. The host always has the next packet ready."""

    def __init__(self, rate: Rate) -> None:
        self.rate = rate
        self.ahead = 0  # What the cache held of later packets at cycle `since`.
        self.since = 0

    def consume(self, size: int, capacity: int, start: int, at_least: int) -> int:
        """The cycles after `start` until a packet has arrived, for work that takes `at_least` anyway."""
        per_cycle, size, capacity = self.rate.per_cycle, size * self.rate.parts, capacity * self.rate.parts
        ahead = min(capacity, self.ahead + (start - self.since) * per_cycle)
        missing = ceil_div(max(0, size - ahead), per_cycle)
        duration = max(missing, at_least)
        self.ahead, self.since = min(capacity, ahead + duration * per_cycle - size), start + duration
        return missing


class TimingModel:
    def __init__(self, chip: NpuChip) -> None:
        self.costs = Costs(chip)
        self.now = 0  # When the next instruction can issue.
        self.copies_end = 0
        self._streams = {engine: WeightStream(self.costs.weight_port) for engine in ENGINES}
        # For each word, the end of the last async copy that wrote it, and of the last that touched it.
        sizes = {HOST: HOST_WORDS, L2: chip.l2_words}
        self._written = {memory: np.zeros(size, np.int64) for memory, size in sizes.items()}
        self._touched = {memory: np.zeros(size, np.int64) for memory, size in sizes.items()}
        # Copies finish in order, so those that end by this cycle are done on a chip of any speed.
        self._awaited = 0

    @property
    def cycles(self) -> int:
        return max(self.now, self.copies_end)

    def schedule(self, effect: Effect) -> IssueTiming:
        if effect is None:
            slot = IssueTiming(0, self.now, self.now, self.now + ISSUE_CYCLES, ISSUE_CYCLES, ISSUE, {})
        else:
            self._awaited = max(self._awaited, self._conflicts_end(effect.reads, effect.writes))
            ready = max(self.now, self._awaited)
            slot = (
                self._copy(effect, ready) if isinstance(effect, CopyEffect) else self._product(effect, ready)
            )
        self.now += slot.waited + slot.held
        return slot

    def synchronize(self) -> int:
        """Wait for every copy, and return the cycles that this took."""
        waited = self.cycles - self.now
        self.now, self._awaited = self.cycles, self.copies_end
        return waited

    def is_unsafe(self, region: StridedRegion, writing: bool) -> bool:
        """Whether a copy that nothing has waited for conflicts with this access."""
        end = self._conflicts_end((), region) if writing else self._conflicts_end((region,), None)
        return end > self._awaited

    def _conflicts_end(self, reads: tuple[StridedRegion, ...], writes: StridedRegion | None) -> int:
        if self.copies_end <= self._awaited:
            return 0
        ends = [self._written[region.memory][region.start : region.stop].max() for region in reads]
        if writes is not None:
            ends.append(self._touched[writes.memory][writes.start : writes.stop].max())
        return int(max(ends))

    def _copy(self, copy: CopyEffect, ready: int) -> IssueTiming:
        busy = {COPY_PORT: self.costs.copy(copy.writes.words, False)}
        if copy.crosses_host_port:
            busy[HOST_PORT] = self.costs.copy(copy.writes.words, True)
        start = max(ready, self.copies_end)
        self.copies_end = end = start + ISSUE_CYCLES + max(busy.values())
        if not copy.is_async:
            self._awaited = end
            return IssueTiming(start - self.now, start, start, end, end - start, COPIES, busy)
        self._written[copy.writes.memory][copy.writes.start : copy.writes.stop] = end
        for region in (*copy.reads, copy.writes):
            self._touched[region.memory][region.start : region.stop] = end
        return IssueTiming(ready - self.now, ready, start, end, ISSUE_CYCLES, COPIES, busy)

    def _product(self, product: MatmulEffect, start: int) -> IssueTiming:
        costs, engine, size = self.costs, product.engine, product.packet.layout.size
        compute = costs.compute(engine, product.m, product.n, product.k, product.lanes)
        traffic = costs.traffic(product.m, product.n, product.k, product.accumulates)
        capacity = costs.weight_cache_bytes(engine, product.lanes)
        stream = self._streams[engine].consume(size, capacity, start + ISSUE_CYCLES, max(compute, traffic))
        needs = {ENGINE_UNITS[engine]: compute, STREAM: stream, TRAFFIC: traffic}
        bottleneck = max(needs, key=needs.__getitem__)
        cycles = ISSUE_CYCLES + needs[bottleneck]
        busy = {
            ENGINE_UNITS[engine]: compute,
            WEIGHT_PORTS[engine]: costs.weight_port.cycles(size),
            COMPUTE_PORT: traffic,
        }
        return IssueTiming(start - self.now, start, start, start + cycles, cycles, bottleneck, busy, stream)
