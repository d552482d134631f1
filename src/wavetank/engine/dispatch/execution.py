"""What one dispatch needs while it runs: its plan, its memory, and the host's services."""

import functools

import numpy as np

from wavetank.engine.dispatch import abi, faults, waves
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.allocation import Allocation, untouched
from wavetank.engine.services import heap
from wavetank.engine.services.hostcall import Hostcalls
from wavetank.engine.services.printf import PrintfBuffer
from wavetank.isa import effects
from wavetank.semantics import mode
from wavetank.semantics.state import (
    SCRATCH_MEMORY,
    SCRATCH_MEMORY_SIZE,
    WIDEST_OPERAND,
    Access,
    Dispatch,
    Status,
    Wave,
)
from wavetank.support.errors import BudgetExceeded, Error, KernelFault, LaunchError


class Execution:
    """Only `Resumable` makes one."""

    def __init__(self, request: Request, slots: int, silent: bool) -> None:
        self._silent = silent  # Drop what the kernel prints.
        self.request, self.program = request, request.program
        self.slots = min(slots, request.geometry.group_count)
        self._services: list[PrintfBuffer | Hostcalls] = []
        self.host_buffers: list[Allocation] = []  # Those of the services.
        self.is_checked = False  # If so, the heap gives each block bounds of its own.
        self.heap_calls: heap.HeapCalls | None = None
        self._mapped: list[Allocation] = []
        self._segment: tuple[Allocation, bytes] | None = None  # With what it held at first.
        self._reads_whole_pages = False
        self._hidden = b""  # The hidden arguments, as they were sent.

    def open(self) -> None:
        """Map what the launch needs for itself, and make its `plan`. Call `close` even if this fails."""
        if not self._repeat():
            self._release()
            self.plan = self._make_plan()
        if self.request.overreads and self.request.overreads.seen and not self._reads_whole_pages:
            self.plan.dispatch.reads_whole_pages = self._reads_whole_pages = True

    def close(self) -> None:
        try:
            for service in self._services:
                service.finish()
            if self.heap_calls:
                self.heap_calls.close()
        finally:
            self._release()

    @functools.cached_property
    def is_repeatable(self) -> bool:
        """Whether it may be opened again, with a `request` that differs only in its arguments and budget.

        A stack is not cleared, and the sync barriers keep their counts.
        """
        has_barriers = any(each.effects.access is effects.Access.GWS for each in self.program.instructions)
        has_state = self.host_buffers or self.program.kernel.dynamic_stack or has_barriers
        return not has_state and self._own_bytes is not None

    @property
    def is_from_gcc(self) -> bool:
        """Every code object that GCC links has this kernel."""
        return "_init_array" in self.program.code.kernels

    @functools.cached_property
    def _own_bytes(self) -> int | None:
        """The size of the arguments that are not hidden, if all of them come first."""
        arguments, size = self.program.kernel.stated_arguments or (), len(self.request.arguments)
        hidden = min((each.offset for each in arguments if each.hidden), default=size)
        return hidden if all(each.hidden or each.offset < hidden for each in arguments) else None

    def _repeat(self) -> bool:
        if self._segment is None or not self.request.program.kernel.kernarg_size:
            return False
        (old, contents), request = self._segment, self.request
        if request.arguments[self._own_bytes :] != self._hidden:
            return False
        if request.memory.transient_addresses(old.name, len(contents)) != (old.address, old.cache_address):
            return False
        self._mapped.append(old)
        request.memory.adopt(old)
        segment, own = old.data.data, request.arguments[: self._own_bytes]
        segment[:] = contents
        segment[abi.ARGUMENTS_OFFSET : abi.ARGUMENTS_OFFSET + len(own)] = own
        if self.program.kernel.descriptor.preload_dwords:
            abi.plan_registers(self.plan, request, segment, old.address)
        return True

    def _release(self) -> None:
        while self._mapped:
            self.request.memory.release(self._mapped.pop())

    def attend(self, wave: Wave, executed: int) -> None:
        if wave.status >= Status.UNTRANSLATED:
            self.serve(wave)
        self.checkpoint(executed, wave)

    @property
    def has_checkpoints(self) -> bool:
        return bool(self._services) or self.request.instruction_budget is not None

    def checkpoint(self, executed: int, wave: Wave | None) -> None:
        """Answer the kernel's calls to the host, and enforce the budget. `wave` is one that still runs."""
        try:
            for service in self._services:
                service.poll()
        except KernelFault as fault:
            raise faults.report(KernelFault, self.request, None, str(fault)) from None
        budget = self.request.instruction_budget
        if budget is not None and executed > budget:
            cause = f"it used up its budget of {budget:,} wave-instructions; is a loop endless?"
            raise faults.report(BudgetExceeded, self.request, wave, cause)

    def serve(self, wave: Wave) -> None:
        """Make a wave READY to try its instruction again, or raise the error that stopped it."""
        if wave.status is Status.FAULTED:
            if not self._forgive(wave):
                raise faults.explain(self.request, wave, self._last_words())
        elif wave.status is Status.NEW_MODE:
            self.program.table(wave.detail)
        else:
            try:
                self.program.translate(
                    mode.table_index(wave.mode), self.program.address_of(wave.table, wave.op)
                )
            except Error as error:
                raise faults.report(type(error), self.request, wave, str(error)) from None
        wave.status = Status.READY

    def _forgive(self, wave: Wave) -> bool:
        """Whether a FAULTED wave may try again, since it only read past an allocation within its page."""
        overreads, name = self.request.overreads, self.program.kernel.source_name
        return overreads is not None and overreads.forgive(name, self.request.memory, wave)

    def _last_words(self) -> str:
        """What the kernel last wrote to stderr, which is where a failed assertion says why."""
        return "".join(service.finish() for service in self._services)

    def _map(self, name: str, size: int) -> Allocation:
        data = np.zeros(size, np.uint8) if size < 1 << 16 else untouched(size, name)
        self._mapped.append(self.request.memory.map(name, data, gpu=self.request.gpu))
        return self._mapped[-1]

    def _make_plan(self) -> waves.Plan:
        request, descriptor = self.request, self.program.kernel.descriptor
        geometry, table = request.geometry, self.program.table(mode.table_index(descriptor.mode))
        plan = waves.Plan(
            dispatch=self._make_dispatch(),
            access=Access(),
            table=table,
            entry=self.program.op(table, self.program.entry),
            mode=descriptor.mode,
            lanes=descriptor.wave,
            waves_per_group=-(-geometry.group_size // descriptor.wave),
            group_count=geometry.group_count,
        )
        plan.dispatch.sync_counts[0] = geometry.group_count - 1  # As a cooperative launch leaves it.
        for array, values in (
            (plan.grid, geometry.grid),
            (plan.block, geometry.block),
            (plan.items, geometry.items),
        ):
            array[0], array[1], array[2] = values
        self._make_slots(plan)
        segment = self._map("the kernel's arguments", abi.segment_size(request))
        abi.fill_segment(request, segment.data.data, segment.address, self._start_services())
        abi.plan_registers(plan, request, segment.data.data, segment.address)
        self._segment, self._hidden = (segment, segment.data.tobytes()), request.arguments[self._own_bytes :]
        self._reads_whole_pages = False
        return plan

    def _make_dispatch(self) -> Dispatch:
        return Dispatch(
            memory=self.request.memory.seen_by(self.request.gpu).native,
            tables=self.program.tables,
            vgprs=self.program.kernel.descriptor.vgprs,
            relative_flat_scratch=not self.program.target.has("flat_scratch_is_pointer"),
            clock_khz=max(round(self.request.clock_mhz * 1000), 1),
        )

    def _make_slots(self, plan: waves.Plan) -> None:
        request, descriptor = self.request, self.program.kernel.descriptor
        plan.lds_size, plan.lds_bytes = request.lds_bytes, request.lds_bytes + 63 & ~63
        registers = 4 * plan.lanes * (descriptor.vgprs + WIDEST_OPERAND)
        plan.wave_bytes = waves.REGION_BYTES + waves.WAVE_HEADER_BYTES + registers
        plan.slot_bytes = waves.GROUP_BYTES + plan.lds_bytes + plan.waves_per_group * plan.wave_bytes
        self._slot_memory = untouched(self.slots * plan.slot_bytes, "registers and LDS")
        plan.slots = self._slot_memory.ctypes.data

        plan.scratch_size = request.scratch_bytes * plan.lanes
        plan.scratch_stride = plan.scratch_size + 1023 & ~1023
        plan.scratch_cleared = min(descriptor.scratch_bytes * plan.lanes, plan.scratch_size)
        total = self.slots * plan.waves_per_group * plan.scratch_stride
        if total > SCRATCH_MEMORY_SIZE:
            raise LaunchError(
                f"the resident waves need {total:,} bytes of scratch; the limit is {SCRATCH_MEMORY_SIZE:,}"
            )
        plan.scratch_address = SCRATCH_MEMORY
        if (
            total and self.is_from_gcc
        ):  # Its waves take scratch for plain memory, and point into each other's.
            stacks = self._map("the waves' stacks", total)
            self.host_buffers.append(stacks)
            plan.scratch, plan.scratch_address = stacks.host, stacks.address
        elif total:
            self._scratch_memory = untouched(total, "scratch")
            plan.scratch = self._scratch_memory.ctypes.data

    def _start_services(self) -> dict[str, int]:
        """Give the kernel the buffers that it asks for and its sender has left out, by hidden argument."""
        wanted = abi.left_out(self.request)
        addresses = {}
        if "hidden_printf_buffer" in wanted:
            formats = self.program.code.printf_formats
            buffer = self._map(
                "the printf buffer", PrintfBuffer.size(formats, self.request.memory.free(self.request.gpu))
            )
            self.host_buffers.append(buffer)
            self._services.append(PrintfBuffer(buffer, formats, self._silent))
            addresses["printf_buffer"] = buffer.address
        if "hidden_hostcall_buffer" in wanted:
            addresses |= self._start_hostcalls("hidden_heap_v1" in wanted)
        return addresses

    def _start_hostcalls(self, needs_records: bool) -> dict[str, int]:
        request, own = self.request, self.request.heap
        if own is None or own.memory is not request.memory:
            own = heap.Heap(request.memory, request.gpu)
        self.heap_calls = heap.HeapCalls(own, self._silent)
        self.heap_calls.is_checked = self.is_checked
        buffer = self._map("the hostcall buffer", Hostcalls.SIZE)
        records = own.records().address if needs_records else abi.hidden_value(request, "hidden_heap_v1")
        self.host_buffers += [buffer, *heap.library_memory(request.memory, records)]
        self._services.append(Hostcalls(buffer, self.heap_calls, self._silent))
        return {"hostcall_buffer": buffer.address, "heap_v1": records}
