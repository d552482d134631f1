"""Allocates the shadow state of one launch, and says what a position in it stands for."""

import bisect
import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine import interpreter
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.memory.allocation import Allocation, Written, untouched
from wavetank.engine.services import heap
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U8, U16, U32, Array
from wavetank.native.structs import size_of, slot_for
from wavetank.sanitizer.shadow import contests, log, ordering, padding, single_accesses
from wavetank.sanitizer.shadow.loop import LDS_MARGIN
from wavetank.sanitizer.shadow.state import (
    LINE_BITS,
    MAX_OPERANDS,
    WAVE_BITS,
    Buffer,
    Checker,
    Contest,
    GroupShadow,
    InstructionInfo,
    MemoryShadow,
    Node,
    Register,
    View,
    WaveShadow,
)
from wavetank.semantics.state import MAX_LANES
from wavetank.support.errors import LaunchError

SPARE_BYTES = 256 << 20  # Of shadow, for the arrays that are made while a launch runs.
_PAGE = 4096
_SMALL = 1 << 14


def _sparse(element: Any, count: int) -> Array[Any]:
    size = max(count, 1) * slot_for(element, True).size
    if size < _SMALL:
        return Array.zeros(element, max(count, 1))
    return Array.over(element, untouched(size, "shadow memory"))


class ShadowAllocation:
    """The buffers that the host works on during the launch are not followed.

    A replay keeps the positions of the launch that it `repeats`.
    """

    def __init__(self, execution: Execution, repeats: "ShadowAllocation | None" = None) -> None:
        plan, self._memory = execution.plan, execution.request.memory
        self.lds_stride = plan.lds_bytes + LDS_MARGIN
        self.lds_end = execution.slots * self.lds_stride
        self._followed: list[Allocation] = []
        self._starts: list[int] = []
        self._end, self._left_out = self.lds_end, set(execution.host_buffers)
        self._members = padding.members(execution.request)
        self._missed: set[str] = set()
        self._has_touched_slabs = False
        self._regions: list[Allocation] = []
        self._written: list[Written | None] = []  # Theirs, as native code has them.
        if repeats is not None:
            for start, allocation in repeats.originals:
                self._follow(allocation, start)
            self._end = repeats._end
        for allocation in self._unplaced():
            self._follow(allocation)
        self.wave_shift = (plan.waves_per_group - 1).bit_length()
        if plan.group_count << self.wave_shift > 1 << WAVE_BITS:
            raise LaunchError(f"check can follow {1 << WAVE_BITS:,} waves; give it a smaller grid")
        self._size = self._end + -self._end % _PAGE + SPARE_BYTES
        self.checker = self._checker(execution, self._size)
        self._version = -1
        self.follow_regions()

    def _unplaced(self) -> list[Allocation]:
        known = self._left_out.union(self._followed)
        # The device library hands a slab's blocks from one work-item to the next with no fence.
        return [each for each in self._memory.allocations if each not in known and not heap.is_slab(each)]

    def _follow(self, allocation: Allocation, start: int | None = None) -> None:
        start = self._end + -self._end % _PAGE if start is None else start
        self._followed.append(allocation)
        self._starts.append(start)
        self._end = start + allocation.size + LDS_MARGIN

    def follow_regions(self) -> None:
        """Between slices, arrays may be made or freed, and copies may write them."""
        if self._version != self._memory.version:
            if self._version >= 0:
                self._follow_new()
            self._version, self._regions = self._memory.version, self._memory.allocations
            self._make_buffers()
        written = [each.written for each in self._regions]
        if written != self._written:  # Holding them also keeps their bits mapped.
            self._written, rows = written, self.checker.buffers.numpy()
            rows["written"] = [each.address if each else 0 for each in written]
            rows["grain"] = [each.grain if each else 0 for each in written]

    def _follow_new(self) -> None:
        self._missed.update(self.missed())
        self._has_touched_slabs = self.has_touched_slabs()
        for allocation in self._unplaced():
            if allocation.persistent and self._end + allocation.size + 2 * _PAGE <= self._size:
                self._follow(allocation)

    def _make_buffers(self) -> None:
        starts = dict(zip(self._followed, self._starts, strict=True))
        buffers = self.checker.buffers = Array.zeros(Buffer, len(self._regions))
        buffers.numpy()["position"] = [starts.get(each, 0) for each in self._regions]
        self.checker.fine_grained = single_accesses.fine_grained_edges(self._regions)
        self._written = [None] * len(self._regions)
        for row, allocation in enumerate(self._regions):
            if (members := self._members.get(allocation)) is not None:
                buffers[row].element, buffers[row].members = len(members), Array.of(members)

    def missed(self) -> set[str]:
        """The names of the program's arrays that the launch has touched, and that had no shadow."""
        missed = (each for each in self._passed_over() if not heap.is_slab(each))
        return self._missed | {each.name for each in missed if each not in self._left_out}

    def has_touched_slabs(self) -> bool:
        """The first ones, which a runtime gives, are the only large and lasting buffers left out."""
        slabs = (each for each in self._passed_over() if heap.is_slab(each) or each in self._left_out)
        return self._has_touched_slabs or any(
            each.persistent and each.size >= heap.SLAB_BYTES for each in slabs
        )

    def _passed_over(self) -> list[Allocation]:
        return [self._regions[row] for row in np.flatnonzero(self.checker.buffers.numpy()["is_missed"])]

    def touched_lines(self) -> NDArray[np.int64]:
        shadow = self.checker.shadow
        return np.sort(shadow.touched.numpy()[: shadow.touched_count])

    def share_out(self, positions: NDArray[np.int64]) -> Iterator[tuple[Allocation, int, slice]]:
        """Each allocation that has some of these sorted positions, with its own position and its part."""
        edges = [*np.searchsorted(positions, self._starts).tolist(), len(positions)]
        for row, (first, last) in enumerate(itertools.pairwise(edges)):
            if first < last:
                yield self._followed[row], self._starts[row], slice(first, last)

    @functools.cached_property
    def originals(self) -> list[tuple[int, Allocation]]:
        """Copies of the touched allocations that hold what the launch read there, with their positions."""
        found, saved = [], self.checker.shadow.originals.numpy()
        for allocation, start, _ in self.share_out(self.touched_lines() << LINE_BITS):
            data = saved[start : start + allocation.size]
            data.flags.writeable = allocation.data.flags.writeable
            found.append((start, replace(allocation, data=data, backing=0, is_shared=False, written=None)))
        return found

    def position_of(self, allocation: Allocation) -> int:
        return self._starts[self._followed.index(allocation)]

    def locate(self, position: int) -> tuple[Allocation | None, int]:
        """The allocation, or None for LDS, and the offset in it."""
        if position < self.lds_end:
            return None, position % self.lds_stride
        row = bisect.bisect_right(self._starts, position) - 1
        return self._followed[row], position - self._starts[row]

    def wave_shadows(self) -> Iterator[WaveShadow]:
        """Those of the resident waves."""
        scheduler = self.checker.scheduler
        for slot in range(scheduler.slot_count):
            group, group_shadow = scheduler.resident[slot], self.checker.group_shadows[slot]
            if group is not None and group_shadow.number == group.number + 1:
                yield from (group_shadow.wave_shadows[index] for index in range(group.wave_count))

    def _checker(self, execution: Execution, size: int) -> Checker:
        plan, code = execution.plan, execution.program.code.code
        places, waves = execution.slots * plan.waves_per_group, plan.group_count << self.wave_shift
        registers = FIRST_VGPR + plan.dispatch.vgprs
        self._registers = untouched(places * registers * size_of(Register), "shadow registers")
        self._bits = untouched(
            places * 4 * (FIRST_VGPR + plan.lanes * plan.dispatch.vgprs), "shadow registers"
        )
        trial = max(registers, MAX_OPERANDS) * MAX_LANES
        known, cache = (
            View(visited=_sparse(U32, ordering.MAX_NODES), newest=_sparse(int, waves)) for _ in range(2)
        )
        return Checker(
            scheduler=interpreter.new_scheduler(execution),
            infos=_sparse(
                InstructionInfo, (max(span.stop for span in code) - min(span.start for span in code)) // 4
            ),
            log=log.Log(buckets=_sparse(U32, log.BUCKETS), entries=_sparse(log.Entry, log.CAPACITY + 1)),
            shadow=self._shadow(size, self.lds_end + places * plan.scratch_stride),
            group_shadows=_sparse(GroupShadow, execution.slots),
            wave_shadows=_sparse(WaveShadow, places),
            register_count=registers,
            register_memory=self._registers.ctypes.data,
            bits_memory=self._bits.ctypes.data,
            wave_shift=self.wave_shift,
            contests=_sparse(Contest, contests.SLOTS),
            nodes=_sparse(Node, ordering.MAX_NODES),
            node_count=ordering.EVERYTHING + 1,
            stack=_sparse(U32, ordering.MAX_NODES + 2),
            known_view=known,
            cache_view=cache,
            every_register=Array.of(np.arange(registers, dtype=np.uint16)),
            saved=_sparse(U32, trial),
            ones=_sparse(U32, trial),
            zeros=_sparse(U32, trial),
        )

    def _shadow(self, size: int, private: int) -> MemoryShadow:
        cells = size // 4 + size
        return MemoryShadow(
            lds_end=self.lds_end,
            byte_cells=size // 4,
            lines=_sparse(U16, size >> LINE_BITS),
            touched=_sparse(int, size >> LINE_BITS),
            originals=_sparse(U8, size),
            line_writes=_sparse(int, size >> LINE_BITS),
            defined=_sparse(U8, private + _PAGE),
            origins=_sparse(int, (private + _PAGE) // 4),
            **{name: _sparse(int, cells) for name in ("writes", "reads", "others")},
            **{
                name: _sparse(U32, cells)
                for name in ("write_sites", "read_sites", "other_sites", "flag_reads", "values", "heads")
            },
        )
