"""Allocates the shadow state of one launch, and says what a position in it stands for."""

import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from wavetank.engine import interpreter
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.memory.address_space import Allocation, untouched
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U8, U32, Array
from wavetank.native.structs import size_of, slot_for
from wavetank.sanitizer.shadow import log, ordering, padding
from wavetank.sanitizer.shadow.loop import LDS_MARGIN
from wavetank.sanitizer.shadow.state import (
    LINE_BITS,
    MAX_OPERANDS,
    WAVE_BITS,
    Buffer,
    Checker,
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

_PAGE = 4096
_SMALL = 1 << 14


def _sparse(element: Any, count: int) -> Array[Any]:
    size = max(count, 1) * slot_for(element, True).size
    if size < _SMALL:
        return Array.zeros(element, max(count, 1))
    return Array.over(element, untouched(size, "shadow memory"))


class ShadowAllocation:
    """The buffers that the host works on during the launch are not followed."""

    def __init__(self, execution: Execution) -> None:
        plan, self._memory = execution.plan, execution.request.memory
        self.lds_stride = plan.lds_bytes + LDS_MARGIN
        self.lds_end = end = execution.slots * self.lds_stride
        self._followed = [each for each in self._memory.allocations if each not in execution.host_buffers]
        self._starts, self._members = [], padding.members(execution.request)
        for allocation in self._followed:
            self._starts.append(end + -end % _PAGE)
            end = self._starts[-1] + allocation.size + LDS_MARGIN
        self.wave_shift = (plan.waves_per_group - 1).bit_length()
        if plan.group_count << self.wave_shift > 1 << WAVE_BITS:
            raise LaunchError(f"check can follow {1 << WAVE_BITS:,} waves; give it a smaller grid")
        self.checker = self._checker(execution, end + -end % _PAGE)
        self._version = -1
        self.follow_regions()

    def follow_regions(self) -> None:
        """Arrays may be made or freed between slices. New ones get no shadow, and keep their bounds."""
        if self._version == self._memory.version:
            return
        self._version = self._memory.version
        starts, allocations = dict(zip(self._followed, self._starts, strict=True)), self._memory.allocations
        buffers = self.checker.buffers = Array.zeros(Buffer, len(allocations))
        rows = buffers.numpy()
        rows["position"] = [starts.get(each, 0) for each in allocations]
        rows["blank"] = [each.blank for each in allocations]
        for row, allocation in enumerate(allocations):
            if (members := self._members.get(allocation)) is not None:
                buffers[row].element, buffers[row].members = len(members), Array.of(members)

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
            written_back=_sparse(int, plan.group_count),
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
            lines=_sparse(U8, size >> LINE_BITS),
            line_writes=_sparse(int, size >> LINE_BITS),
            defined=_sparse(U8, private + _PAGE),
            origins=_sparse(int, (private + _PAGE) // 4),
            **{name: _sparse(int, cells) for name in ("writes", "reads", "others")},
            **{
                name: _sparse(U32, cells)
                for name in ("write_sites", "read_sites", "other_sites", "values", "heads")
            },
        )
