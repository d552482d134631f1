"""The main loop: cycle by cycle, each wave that is due issues its next instruction or waits for its turn.

An instruction executes when it issues, with the engine's own handlers. Its effects on time are known at once,
so the wave can then sleep until the cycle in which its next instruction is ready.
"""

from wavetank.engine.interpreter import step
from wavetank.isa.instruction import Scalar
from wavetank.native import compiled
from wavetank.semantics.state import OP_BYTES, Status, Wave
from wavetank.timing import dispatch, lookahead, relief, usage
from wavetank.timing.accesses import invalidate
from wavetank.timing.costs import Action, Cost, Issue, Side, Use
from wavetank.timing.machine import Machine, charge
from wavetank.timing.parts import PRIORITY_SHIFT, Arbiter, Counter, Resident, Stage
from wavetank.timing.reasons import Reason
from wavetank.timing.registers import set_results, sources_ready
from wavetank.timing.waits import REASON_BITS

AGE = (1 << PRIORITY_SHIFT) - 1
MOST_CYCLES = 20_000_000  # In one call, so that Ctrl-C is seen even when hardly anything issues.


@compiled
def run(machine: Machine, instructions: int, dispatched: int) -> None:
    """Go on until either count is reached, every wave has ended, or the host is needed."""
    if machine.dispatched == 0:
        dispatch.fill_places(machine)
    resident, pause = machine.held, machine.now + MOST_CYCLES
    machine.held = None
    while machine.held is None:
        if resident is None:
            resident = _next_to_go(machine)
        if resident is not None:
            machine.latest = resident.wave
            lookahead.moving(resident)
            _advance(machine, resident)
            resident = None
        elif machine.resident_waves == 0 or machine.now >= pause:
            return
        elif machine.instructions < instructions and machine.dispatched < dispatched:
            _next_cycle(machine)
        else:
            return


@compiled
def _next_to_go(machine: Machine) -> Resident | None:
    """A wave that can move in this cycle. Arbiters come after the waves, so that all of those can compete."""
    while machine.waves is not None:
        resident = machine.waves
        machine.waves = resident.next
        lookahead.coming(resident.next)
        if _may_go(machine, resident):
            return resident
    if machine.arbitrated != machine.now:
        machine.arbitrated = machine.now
        machine.arbiters = machine.calendar.take_arbiters(machine.now)
    while machine.arbiters is not None:
        arbiter = machine.arbiters
        machine.arbiters = arbiter.next
        if machine.arbiters is not None:
            lookahead.coming(machine.arbiters.first)
        if arbiter.due <= machine.now:
            return arbiter.grant()
        machine.calendar.add_arbiter(arbiter, arbiter.due)
    return None


@compiled
def _next_cycle(machine: Machine) -> None:
    machine.now = machine.calendar.next_cycle(machine.now)
    machine.waves = machine.calendar.take_waves(machine.now)
    while machine.samples.due <= machine.now:
        dram_bytes = machine.dram.bytes_read + machine.dram.bytes_written
        machine.samples.add(machine.resident_waves, machine.valu_cycles, dram_bytes)


@compiled
def _may_go(machine: Machine, resident: Resident) -> bool:
    """Whether a wave from the calendar can move at once. If not, it now waits for whatever stops it."""
    if resident.stage == Stage.RESERVE and resident.cycle <= machine.now:
        _reserve_side(machine, resident)
    if resident.cycle > machine.now:
        machine.calendar.add_wave(resident)
        return False
    if resident.stage == Stage.PREPARE or resident.cost.issue == Issue.NONE:
        return True
    arbiter = _arbiter(resident)
    if arbiter.first is None:
        if arbiter.free <= machine.now:
            return True
        machine.calendar.add_arbiter(arbiter, arbiter.free)
    arbiter.wait(resident)
    return False


@compiled
def _arbiter(resident: Resident) -> Arbiter:
    arbiter = resident.simd.arbiters[resident.cost.issue]
    assert arbiter is not None
    return arbiter


@compiled
def _reserve_side(machine: Machine, resident: Resident) -> None:
    cost, simd = resident.cost, resident.simd
    reason = Reason.TRANS_BUSY if cost.side == Side.TRANS else Reason.MATRIX_BUSY
    charge(machine.figures, resident, simd.side_free[cost.side], reason)
    cycles = cost.side_cycles * _passes(resident.wave, cost)
    simd.side_free[cost.side] = resident.cycle + cycles
    simd.side_busy[cost.side] += cycles
    resident.stage = Stage.ISSUE


@compiled
def _passes(wave: Wave, cost: Cost) -> int:
    """RDNA runs wave64 as two halves, and skips one whose EXEC is zero."""
    return 2 if cost.halves and wave.sgpr[Scalar.EXEC] != 0 and wave.sgpr[Scalar.EXEC + 1] != 0 else 1


@compiled
def _advance(machine: Machine, resident: Resident) -> None:
    if resident.stage == Stage.PREPARE or _issue(machine, resident):
        _prepare(machine, resident)


@compiled
def _execute(machine: Machine, resident: Resident) -> bool:
    """Execute the wave's next instruction, unless the host must serve the wave first."""
    wave = resident.wave
    wave.clock = machine.clock + resident.cycle
    undo, cost = machine.undo, resident.cost
    if not (undo.step(wave) if undo is not None and cost.writes_memory else step(wave)):
        machine.held = resident
        return False
    wave.status = Status.READY
    resident.executed += 1
    machine.instructions += 1
    cost.executions += 1
    return True


@compiled
def _issue(machine: Machine, resident: Resident) -> bool:
    """Issue the instruction that is ready. Return whether the wave goes on to its next."""
    cost, figures, now = resident.cost, machine.figures, machine.now
    if resident.cycle < now:
        charge(figures, resident, now, cost.queue_reason)
    passes, op = _passes(resident.wave, cost), resident.wave.op
    lanes = usage.active_lanes(resident.wave)
    if not _execute(machine, resident):
        return False
    cost.usage[Use.LANES] += lanes
    if cost.action == Action.VALU:
        _issue_valu(machine, resident, passes)
    else:
        _issue_other(machine, resident)
        _spend(machine, resident, figures.issue_cycles)
    if cost.issue != Issue.NONE and _arbiter(resident).first is not None:
        machine.calendar.add_arbiter(_arbiter(resident), _arbiter(resident).free)
    if cost.action == Action.BRANCH and resident.wave.op.address != op.address + cost.size // 4 * OP_BYTES:
        charge(figures, resident, now + figures.branch_cycles, Reason.BRANCH)
        if not figures.fetch_survives_branch:
            resident.window.flush()
    elif cost.action == Action.BARRIER:
        dispatch.reach_barrier(machine, resident)
        return False
    elif cost.action == Action.END:
        dispatch.end_wave(machine, resident)
        return False
    return True


@compiled
def _spend(machine: Machine, resident: Resident, cycles: int) -> None:
    """Charge the cycles in which the instruction issues."""
    charge(machine.figures, resident, resident.cycle + cycles, Reason.ISSUE)


@compiled
def _issue_valu(machine: Machine, resident: Resident, passes: int) -> None:
    cost, figures, file = resident.cost, machine.figures, resident.simd.registers
    cycles = cost.cycles * passes
    if figures.banked:
        gathered = file.read(figures, resident.registers, cost, resident.cycle, passes)
        charge(figures, resident, gathered - cycles, Reason.REGISTER_BANKS)
        file.write(resident.registers, cost)
    set_results(resident.registers, cost, resident.cycle)
    arbiter = _arbiter(resident)
    arbiter.free = resident.cycle + cycles
    machine.valu_cycles += cycles
    _spend(machine, resident, figures.issue_cycles if cost.side == Side.MATRIX else cycles)


@compiled
def _issue_other(machine: Machine, resident: Resident) -> None:
    cost = resident.cost
    set_results(resident.registers, cost, resident.cycle)
    if cost.issue == Issue.SALU:
        _arbiter(resident).free = resident.cycle + machine.figures.issue_cycles
        machine.salu_cycles += machine.figures.issue_cycles
    if cost.action == Action.LDS:
        lds = resident.simd.lds
        busy, conflict_cycles, misaligned_cycles = lds.busy, lds.conflict_cycles, lds.misaligned_cycles
        machine.router.lds(resident, cost, machine.now)
        usage.meter_lds(resident, busy, conflict_cycles, misaligned_cycles)
    elif cost.action == Action.VMEM:
        usage.meter_vector(resident, machine.dram, -1)
        machine.router.vector(resident, cost, machine.now)
        usage.meter_vector(resident, machine.dram, 1)
    elif cost.action == Action.SMEM:
        machine.router.scalar(resident, cost, machine.now)
    elif cost.action == Action.INVALIDATE:
        invalidate(resident, cost.hints)


@compiled
def _prepare(machine: Machine, resident: Resident) -> None:
    """Work out when the next instruction is ready, passing through those that concern only this wave."""
    figures = machine.figures
    while True:
        resident.stage = Stage.PREPARE
        index = resident.wave.op.index
        if not resident.wave.op.handler:
            resident.wave.status = Status.UNTRANSLATED
        if resident.wave.status != Status.READY or machine.costs[index].action == Action.UNKNOWN:
            machine.held = resident
            return
        resident.cost = cost = machine.costs[index]
        if cost.relief & relief.FREEING and relief.is_free(resident, cost):
            if not _execute(machine, resident):
                return
            continue
        _fetch(machine, resident)
        if cost.waits:
            _wait(machine, resident, Counter.VM, cost.vmcnt)
            _wait(machine, resident, Counter.LGKM, cost.lgkmcnt)
            _wait(machine, resident, Counter.VS, cost.vscnt)
        if cost.action < Action.WAIT:
            break
        if not _execute(machine, resident):
            return
        _pass_through(machine, resident)
    charge(figures, resident, sources_ready(resident.registers, cost), Reason.DEPENDENCY)
    resident.stage = Stage.ISSUE if cost.side == Side.NONE else Stage.RESERVE
    # A wave that is prepared in its own cycle, as after a barrier, joins what is left of that cycle.
    if resident.cycle > machine.now:
        machine.calendar.add_wave(resident)
    else:
        resident.next, machine.waves = machine.waves, resident


@compiled
def _fetch(machine: Machine, resident: Resident) -> None:
    cost, window, icache = resident.cost, resident.window, resident.simd.icache
    last = cost.code + cost.size - 1 >> icache.line_shift
    if last != window.current:
        for line in range(cost.code >> icache.line_shift, last + 1):
            ready = window.enter(machine.figures, icache, line, resident.cycle, machine.now)
            charge(machine.figures, resident, ready, Reason.FETCH)


@compiled
def _wait(machine: Machine, resident: Resident, counter: int, limit: int) -> None:
    entry = resident.counters[counter].falls_to(limit)
    charge(machine.figures, resident, entry >> REASON_BITS, entry & (1 << REASON_BITS) - 1)


@compiled
def _pass_through(machine: Machine, resident: Resident) -> None:
    cost, start, cycles = resident.cost, resident.cycle, machine.figures.issue_cycles
    if cost.action == Action.IDLE:
        _spend(machine, resident, min(cycles, cost.cycles))
        charge(machine.figures, resident, start + cost.cycles, Reason.SLEEP)
        return
    if cost.action == Action.PREFETCH:
        resident.window.ahead = cost.cycles
    elif cost.action == Action.PRIORITY:
        resident.rank = dispatch.LOWEST_PRIORITY - (cost.cycles << PRIORITY_SHIFT) | resident.rank & AGE
    _spend(machine, resident, cycles)
