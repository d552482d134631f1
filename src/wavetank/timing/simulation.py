"""Sets the timing core up for one launch, and serves it while it runs."""

import sys

import numpy as np

from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.undo import Undo, undoing
from wavetank.native import Array
from wavetank.semantics.state import SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE, Status
from wavetank.support import progress
from wavetank.timing import trace
from wavetank.timing.cost_table import CODE_BASE, cleared_costs
from wavetank.timing.costs import Side
from wavetank.timing.cu import core
from wavetank.timing.cu.accesses import SCRATCH_BASE, Extent, Router
from wavetank.timing.cu.calendar import Calendar
from wavetank.timing.cu.conflicts import Banks
from wavetank.timing.cu.fetch import preload
from wavetank.timing.cu.machine import Machine
from wavetank.timing.cu.placement import Placement
from wavetank.timing.cu.vector import Coalescer
from wavetank.timing.hardware import ComputeUnits, Memory
from wavetank.timing.memory.cache import KEPT
from wavetank.timing.memory.surfaces import Surfaces
from wavetank.timing.outcome import Counts, Outcome
from wavetank.timing.params import TimingParams, params_of
from wavetank.timing.what_if.changes import Rerun

UNLIMITED = sys.maxsize
BETWEEN_CHECKPOINTS = 50_000  # Instructions: 5 ms as a rule, and half a second of the slowest gathers.
LONG_AGO = -(1 << 40)


class Simulation:
    """One launch on a chip. `groups` of its workgroups run, all unless it is lowered."""

    def __init__(self, memory: Memory, execution: Execution, undo: Undo | None = None) -> None:
        self.memory, self.execution, self.chip = memory, execution, memory.chip
        plan, descriptor = execution.plan, execution.program.kernel.descriptor
        rerun = execution.request if isinstance(execution.request, Rerun) else None
        self._costs = cleared_costs(self.chip, execution.program, rerun.edits if rerun else {})
        wgp_mode = self.chip.rdna and descriptor.wgp_mode
        self._units = ComputeUnits(memory, wgp_mode)
        self.surfaces = Surfaces(self.chip, execution.request.memory.allocations)
        if self.surfaces.compressor is not None:
            self._units.vector.rows["dcc"] = self.surfaces.compressor.address
            self.surfaces.compressor.merges_free = bool(rerun and rerun.whole_blocks)
        sizes = execution.slots, plan.waves_per_group, self._costs.registers
        self._placement = Placement(self.chip, self._units, wgp_mode, *sizes)
        params = params_of(self.chip)
        self.machine = Machine(
            clock=memory.clock + self.chip.launch_cycles,
            params=params,
            plan=plan,
            calendar=Calendar(),
            undo=undo,
            router=self._router(params),
            costs=self._costs.table.array,
            places=self._placement.places.array,
            place_count=execution.slots,
            dies=memory.topology.dies,
            groups=plan.group_count,
            stride=1,
            wave_log=trace.log(trace.MAX_WAVES),
            group_log=trace.log(trace.MAX_GROUPS),
            charge_log=trace.charge_log(),
            samples=trace.Samples(interval=trace.FIRST_INTERVAL),
            dram=memory.dram.caches.array[0],
        )
        self._units.simds.rows["charge_log"] = self.machine.charge_log.address
        self._prepare_caches()
        for level in memory.levels if rerun else ():
            level.caches.rows["perfect"] = rerun is not None and level.key in rerun.perfect

    @property
    def done(self) -> bool:
        return self.machine.finished == self.machine.groups

    def stop_after(self, groups: int) -> None:
        """Run no more workgroups than these, or than the furthest die has reached."""
        reached = int(self._placement.dies.rows["next_group"].max()) - self.machine.dies + 1
        self.machine.groups = min(max(groups, reached), self.machine.groups)

    def advance(
        self, task: progress.Task, instructions: int = UNLIMITED, dispatched: int = UNLIMITED
    ) -> None:
        """Run to the end, or until so many instructions have issued or workgroups started."""
        machine, budget = self.machine, self.execution.request.instruction_budget
        while not self.done:
            pause = min(machine.instructions + BETWEEN_CHECKPOINTS, instructions)
            core.run(machine, pause if budget is None else min(pause, budget + 1), dispatched)
            if (held := machine.held) is not None:
                if held.wave.status >= Status.UNTRANSLATED:
                    self.execution.serve(held.wave)
                else:
                    self._costs.extend(self.execution.program, held.wave.op.index)
                continue
            self.execution.checkpoint(machine.instructions, machine.latest)
            task.done, task.note = machine.finished, f"{machine.instructions / 1e6:,.1f} M instructions"
            if machine.instructions >= instructions or machine.dispatched >= dispatched:
                return

    def _router(self, params: TimingParams) -> Router:
        memory, image = self.execution.request.memory.native, self.execution.program.image
        allocations = self.execution.request.memory.allocations
        regions = memory.regions.numpy()[: memory.count]
        seen = regions["cache_address"] | np.where([each.persistent for each in allocations], KEPT, 0)
        seen[regions["start"] == image.address] = CODE_BASE
        rows = [(SCRATCH_MEMORY, SCRATCH_MEMORY + SCRATCH_MEMORY_SIZE, SCRATCH_BASE - SCRATCH_MEMORY)]
        rows += zip(
            regions["start"], regions["start"] + regions["size"], seen - regions["start"], strict=True
        )
        extents: Array[Extent] = Array.zeros(Extent, len(rows))
        extents.numpy()[:] = sorted(rows)
        return Router(
            params=params, banks=Banks(), lines=Coalescer(), extents=extents, extent_count=len(rows)
        )

    def _prepare_caches(self) -> None:
        """Code is as warm as an earlier launch would leave it. All else but device arrays is cold."""
        memory, program = self.memory, self.execution.program
        for level in memory.levels:
            level.invalidate()
        memory.begin(LONG_AGO)
        start, end = (
            min(span.start for span in program.code.code),
            max(span.stop for span in program.code.code),
        )
        if end - start > memory.icache.capacity:
            own = next(each for each in program.code.functions if each.address == program.kernel.entry)
            start, end = own.address, min(own.address + own.size, end)
        for level in (memory.l2, memory.icache):
            first = max(start, end - 2 * level.capacity)
            preload(level.caches.array, len(level.caches), CODE_BASE + first, CODE_BASE + end)
        memory.begin(self.machine.clock)
        if memory.tlb:
            allocations = self.execution.request.memory.allocations
            mapped = sum(each.size for each in allocations if each not in self.execution.host_buffers)
            memory.tlb.caches.rows["starts_warm"] = mapped <= memory.tlb.capacity

    def memory_counts(self) -> Counts:
        counts: Counts = {}
        for level in self.memory.levels:
            for name in ("hits", "misses", "bytes_read", "bytes_written", "bytes_filled"):
                counts[f"{level.key}_{name}"] = level.caches.total(name)
            counts[f"{level.key}_busy"] = level.ports.total("busy") / len(level.ports)
        if (links := self.memory.io_links) is not None:
            counts["io_link_busy"] = links.total("busy") / self.chip.io_links
        return counts

    def _unit_counts(self) -> Counts:
        """A name that ends in _busy is for the mean copy of a unit."""
        machine, units, cus = self.machine, self._units, self.chip.cus
        simds, side = len(units.simds), units.simds.total("side_busy")
        requests = ("load_requests", "store_requests", "atomic_requests", "scratch_requests")
        return {
            "wave_cycles": machine.wave_cycles,
            "valu_busy": machine.valu_cycles / simds,
            "salu_busy": machine.salu_cycles / simds,
            "trans_busy": side[Side.TRANS] / simds,
            "matrix_busy": side[Side.MATRIX] / simds,
            "lds_busy": units.lds.total("busy") / cus,
            "lds_path_busy": units.lds_paths.total("busy") / len(units.lds_paths),
            "vmem_busy": units.vector.total("busy") / cus,
            **{
                f"lds_{name}": units.lds.total(name)
                for name in ("conflict_cycles", "misaligned_cycles", "bytes_read", "bytes_written")
            },
            **{f"vmem_{name}": units.vector.total(name) for name in requests},
            **{
                f"texture_{name}": units.vector.total(name)
                for name in ("samples", "point_samples", "cycles_behind_samples")
            },
            **self.surfaces.counts(),
        }

    def outcome(self) -> Outcome:
        machine, costs = self.machine, self._costs.table.rows[: self._costs.count]
        logs = machine.wave_log, machine.group_log
        waves, groups = (log.events.numpy()[: log.count].copy() for log in logs)
        return Outcome(
            start=self.memory.clock,
            cycles=self.chip.launch_cycles + machine.end,
            counts=self._unit_counts() | self.memory_counts(),
            executions=costs["executions"].copy(),
            charged=costs["charged"].copy(),
            usage={name: costs[name].copy() for name in ("executions", "usage", "worst_offsets")},
            waves=waves,
            groups=groups,
            charges=machine.charge_log.entries.numpy()[: machine.charge_log.count].copy(),
            samples=machine.samples.samples.numpy()[: machine.samples.count].copy(),
            dropped=sum(max(log.count - log.room, 0) for log in logs),
            simds=len(self._units.simds),
            place_cus=self._placement.cu,
        )


def rehearse(memory: Memory, request: Request, slots: int, groups: int | None) -> Outcome:
    """Time the first `groups`, or all, in silence, and leave every array as it was."""
    groups = groups or request.geometry.group_count
    with (
        Execution(request, slots, silent=True) as execution,
        undoing(request.memory.native) as undo,
        progress.task(f"Timing {request.program.kernel.source_name} again", groups) as task,
    ):
        simulation = Simulation(memory, execution, undo)
        simulation.stop_after(groups)
        simulation.advance(task)
        return simulation.outcome()


def simulate(memory: Memory, execution: Execution) -> Outcome:
    """Time every workgroup. The device's clock and caches move on."""
    simulation = Simulation(memory, execution)
    try:
        with progress.task(
            f"Timing {execution.program.kernel.source_name}", execution.plan.group_count
        ) as task:
            simulation.advance(task)
        simulation.surfaces.commit()
        return simulation.outcome()
    finally:
        memory.clock = simulation.machine.clock + max(simulation.machine.now, simulation.machine.end)
