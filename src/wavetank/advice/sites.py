"""A kernel's instructions, each with what the profile and the survey saw of it."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.program import Program
from wavetank.isa import effects
from wavetank.isa.instruction import Instruction, Pipe
from wavetank.semantics.state import MAX_LANES, SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE
from wavetank.timing.costs import Use
from wavetank.timing.estimate.survey import Survey
from wavetank.timing.outcome import Outcome
from wavetank.timing.reasons import Reason

_NOT_ALU = (Pipe.SMEM, Pipe.LDS, Pipe.VMEM, Pipe.CONTROL, Pipe.BRANCH, Pipe.EXPORT)


class Access(NamedTuple):
    """One execution of a memory instruction. One with two LDS addresses for each lane makes two."""

    group: int
    repeat: int  # How many of this instruction's accesses the same wave made before.
    size: int  # Bytes for each lane.
    lanes: NDArray[np.intp]  # The active ones.
    addresses: NDArray[np.int64]  # Theirs.


@dataclass(eq=False)
class Site:
    """One instruction that was executed."""

    address: int
    instruction: Instruction
    executions: int
    cycles: NDArray[Any]  # By `Reason`.
    usage: NDArray[Any]  # By `Use`: the mean of an execution.
    # From the survey, which may have missed the instruction.
    memory: list[Access] = field(default_factory=list)  # Without scratch and images.
    lds: list[Access] = field(default_factory=list)
    scratch: bool = False
    texel_bytes: int = 0  # Of its image.
    masks: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # EXEC, by workgroup and wave.

    @property
    def effects(self) -> effects.Effects:
        return self.instruction.effects

    @property
    def pipe(self) -> Pipe:
        return self.instruction.pipe

    @property
    def is_alu(self) -> bool:
        return self.pipe not in _NOT_ALU and not self.effects.barrier

    @property
    def is_valu(self) -> bool:
        return self.is_alu and self.pipe is not Pipe.SALU

    @property
    def is_image(self) -> bool:
        return self.effects.space is effects.Space.IMAGE

    @property
    def is_load(self) -> bool:
        return self.effects.access is effects.Access.LOAD or self.effects.sampled

    @property
    def is_store(self) -> bool:
        return self.effects.access is effects.Access.STORE

    @property
    def is_atomic(self) -> bool:
        return self.effects.access is effects.Access.ATOMIC

    @property
    def is_barrier(self) -> bool:
        """One that holds up the waves of a workgroup."""
        return (
            bool(self.effects.barrier & effects.Barrier.WAIT) and self.effects.access is effects.Access.NONE
        )

    def stalled(self, *reasons: Reason) -> int:
        return sum(int(self.cycles[reason]) for reason in reasons)

    def total(self, use: Use) -> float:
        return float(self.usage[use]) * self.executions


def of(program: Program, outcome: Outcome) -> list[Site]:
    """By address."""
    means = outcome.usage["usage"] / np.maximum(outcome.usage["executions"], 1)[:, None]
    rows = zip(
        program.addresses, program.instructions, outcome.executions, outcome.charged, means, strict=False
    )
    found = (Site(at, instruction, int(count), *rest) for at, instruction, count, *rest in rows if count)
    return sorted(found, key=lambda site: site.address)


def add_survey(sites: list[Site], program: Program, survey: Survey) -> list[list[tuple[Site, int]]]:
    """Tell the sites what a survey saw. Returns the path of each wave, with its EXEC at each step."""
    by_address = {site.address: site for site in sites}
    paths: defaultdict[tuple[int, int], list[tuple[Site, int]]] = defaultdict(list)
    repeats: Counter[tuple[int, int, int]] = Counter()
    for index, group, wave, touch, mask in survey.steps.tolist():
        if (site := by_address.get(program.addresses[index])) is None:
            continue
        mask &= (1 << MAX_LANES) - 1
        paths[group, wave].append((site, mask))
        site.masks.setdefault((group, wave), []).append(mask)
        if touch >= 0 and site.pipe is not Pipe.SMEM:
            for kind, size, lanes, addresses in _parts(site, survey.touches[touch]):
                kind.append(Access(group, repeats[index, group, wave], size, lanes, addresses))
                repeats[index, group, wave] += 1
    return list(paths.values())


def _parts(site: Site, touch: Any) -> Iterator[tuple[list[Access], int, NDArray[np.intp], NDArray[np.int64]]]:
    size = int(touch["size"])
    if site.is_image:
        site.texel_bytes = size
    elif len(lanes := _lanes(int(touch["lanes"]))):
        if SCRATCH_MEMORY <= touch["addresses"][lanes[0]] < SCRATCH_MEMORY + SCRATCH_MEMORY_SIZE:
            site.scratch = True
        else:
            yield site.memory, size, lanes, touch["addresses"][lanes]
    if len(lanes := _lanes(int(touch["lds_lanes"]))):
        for part in range(max(int(touch["lds_parts"]), 1)):
            yield site.lds, size, lanes, touch["offsets"][lanes + part * MAX_LANES].astype(np.int64)


@functools.lru_cache(256)
def _lanes(mask: int) -> NDArray[np.intp]:
    return np.array([lane for lane in range(MAX_LANES) if mask >> lane & 1], np.intp)
