"""What later rounds of workgroups gain from the caches, where only the start of the first was timed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from wavetank.support import progress
from wavetank.timing.estimate import slices
from wavetank.timing.hardware import Level, Memory
from wavetank.timing.outcome import Outcome
from wavetank.timing.timed_run import TimedRun

Restart = Callable[[Memory], AbstractContextManager[TimedRun]]


class Start(NamedTuple):
    """A sample that ended within its first rounds."""

    outcome: Outcome
    cycles: int
    memory: Memory  # As it left the caches.

    @property
    def instructions(self) -> int:
        return int(self.outcome.executions.sum())

    def bounds(
        self, scale: float, rounds: float, footprint: int, restart: Restart, task: progress.Task
    ) -> tuple[float, float]:
        """On the mean cycles of this much work, in a grid that has `scale` times as much."""
        counts, cold = self.outcome.counts, self.cycles
        read = scale * counts["dram_bytes_read"]
        sizes = {level: level.capacity * len(level.caches) for level in self.memory.shared}
        kept = [each for each in sizes if scale * counts[f"{each.key}_bytes_filled"] / rounds <= sizes[each]]
        if read <= footprint or not kept or slices.busiest_in_cus(self.outcome) > slices.BUSY * cold:
            return cold, cold
        warm = self._again(kept, restart, task)
        # The first round is cold. If the arrays fit in a cache, no more than their bytes are.
        most = footprint / read if footprint <= sizes[kept[-1]] else 1
        return warm + (cold - warm) / rounds, warm + (cold - warm) * most

    def _again(self, kept: list[Level], restart: Restart, task: progress.Task) -> float:
        """The cycles of the same start, where only these caches still hold what it left."""
        epochs = [level.caches.rows["epoch"].copy() for level in kept]
        self.memory.clock += 2 * self.cycles  # By then, all that was on its way has come.
        for level in self.memory.shared:
            level.caches.rows["keeps"] = level in kept
        with restart(self.memory) as run:
            for level, epoch in zip(kept, epochs, strict=True):
                level.caches.rows["epoch"] = epoch
            run.run_until(task, self.instructions)
            return run.cycle * self.instructions / run.executed
