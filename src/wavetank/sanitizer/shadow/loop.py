"""The interpreter's loop, with the checks around each instruction."""

from wavetank.code.listing import Action
from wavetank.engine.interpreter import step
from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U32, Array, compiled
from wavetank.native.primitives import clear, lowest_bit
from wavetank.native.structs import offset_of, size_of
from wavetank.sanitizer.shadow import (
    accesses,
    barriers,
    blocks,
    caches,
    indices,
    intents,
    ordering,
    shuffles,
    single_accesses,
    stalls,
    transposes,
    trials,
    undefined,
    waits,
)
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import (
    AFTER_FIRST,
    BEFORE,
    QUEUES,
    WAVE_BITS,
    Checker,
    InstructionInfo,
    Register,
    Trait,
    WaveShadow,
    exec_of,
    values_of,
    who,
)
from wavetank.semantics.scalar.barriers import signal
from wavetank.semantics.state import OP_BYTES, Fault, Op, Status, Wave

LDS_MARGIN = 64  # After each group's LDS in the shadow, for widened reads.
_REGISTER_BYTES = size_of(Register)
_SHADOW_HEADER_BYTES = offset_of(WaveShadow, "queues")


@compiled
def advance(c: Checker, until: int, only: Wave | None) -> Wave | None:
    """As `Scheduler.advance`, but it also returns for a pause or a deadlock. `only` runs out of turn."""
    scheduler = c.scheduler
    while True:
        wave = scheduler.next_wave() if only is None else only
        if wave is None:
            return None
        wave_shadow, limit = _shadow_of(c, wave), until - scheduler.executed
        if wave_shadow.waiting:
            barriers.leave(c, wave_shadow)
        stalls.look(c, wave_shadow)
        scheduler.charge(
            wave, _run_wave(c, wave_shadow, min(scheduler.wave_left, limit) if only is None else limit)
        )
        if wave.status >= Status.UNTRANSLATED or c.paused or only is not None:
            return wave
        if scheduler.executed >= until:
            c.deadlocked = stalls.is_deadlocked(c)
            return wave


@compiled
def _shadow_of(c: Checker, wave: Wave) -> WaveShadow:
    plan, group = c.scheduler.plan, wave.group
    slot = (group.address - plan.slots) // plan.slot_bytes
    group_shadow = c.group_shadows[slot]
    if group_shadow.number != group.number + 1:
        c.now += 1
        c.changes += 1
        group_shadow.number, group_shadow.barriers, group_shadow.written_back = group.number + 1, 0, 0
        start = group_shadow.meetings[0]
        start.place = start.time = start.node = 0
        group_shadow.started = start.settled = c.now << WAVE_BITS
        group_shadow.wave_shadows = Array.at(WaveShadow, c.wave_shadows[slot * plan.waves_per_group].address)
        group_shadow.lds = slot * (plan.lds_bytes + LDS_MARGIN)
        _undefine(c, group_shadow.lds, plan.lds_bytes)
        for index in range(group.wave_count):
            member = group.waves[index]
            assert member is not None
            _start(c, member, slot * plan.waves_per_group + index)
            group_shadow.wave_shadows[index].group_shadow = group_shadow
            group_shadow.wave_shadows[index].meeting = start
    return group_shadow.wave_shadows[wave.index]


@compiled
def _undefine(c: Checker, position: int, size: int) -> None:
    clear(c.shadow.defined.address + position, size)
    clear(c.shadow.origins.address + 2 * position, 2 * size)


@compiled
def _start(c: Checker, wave: Wave, place: int) -> None:
    wave_shadow, plan = c.wave_shadows[place], c.scheduler.plan
    scratch = c.shadow.lds_end + place * plan.scratch_stride
    _undefine(c, scratch, wave_shadow.scratch_used)
    clear(wave_shadow.address, _SHADOW_HEADER_BYTES)
    for channel in range(QUEUES):
        queue = wave_shadow.queues[channel]
        queue.count = queue.last = queue.done = 0
    wave_shadow.wave, wave_shadow.number, wave_shadow.scratch = (
        wave,
        wave.group.number << c.wave_shift | wave.index,
        scratch,
    )
    wave_shadow.registers = Array.at(Register, c.register_memory + place * c.register_count * _REGISTER_BYTES)
    clear(wave_shadow.registers.address, c.register_count * _REGISTER_BYTES)
    wave_shadow.bits = Array.at(
        U32, c.bits_memory + 4 * place * (FIRST_VGPR + plan.lanes * plan.dispatch.vgprs)
    )
    wave_shadow.alive, wave_shadow.probe_gap = exec_of(wave), stalls.FIRST_GAP


@compiled
def _run_wave(c: Checker, wave_shadow: WaveShadow, limit: int) -> int:
    wave, count, intent = wave_shadow.wave, 0, c.intent
    while count < limit and wave.status == Status.READY and not c.paused:
        op = wave.op
        if not op.handler:
            wave.status = Status.UNTRANSLATED
            break
        c.index = op.index
        info = c.infos[op.index]
        if c.debugging and _pauses(c, wave_shadow, info):
            break
        if wave_shadow.probe:
            wave_shadow.probe_traits &= info.traits
            if info.traits & Trait.TIMER:  # It is part of the state, even where two readings are the same.
                wave_shadow.probe_hash = 0
            if op.address == wave_shadow.probe:
                stalls.compare(c, wave_shadow)
        waits.check_registers(c, wave_shadow, info)
        if info.traits & Trait.DROPS_LOW_BITS:
            single_accesses.note_address(c, wave_shadow, info)
        if wave_shadow.tainted:
            _follow_undefined(c, wave_shadow, info)
        if info.traits & Trait.SHUFFLE:
            shuffles.look(c, wave_shadow, info)
        if info.traits & Trait.INDEX:
            indices.before(c, wave_shadow)
        if intent is not None:
            intents.before(c, intent, wave_shadow)
        if not step(wave) and not _recover(c, wave_shadow, info):
            break
        if info.traits & Trait.SHUFFLE:
            shuffles.mark(c, wave_shadow, info)
        if info.action:
            _after(c, wave_shadow, info, op)
        if info.traits & Trait.BOUNDED:
            indices.after(c, wave_shadow, info)
        info.runs += 1
        count += 1
        if c.debugging:
            wave_shadow.resumed = False
            is_first = info.stop & AFTER_FIRST and info.runs == 1
            c.paused = is_first or c.log.count > c.log_limit or 0 < c.trace_room <= c.trace_count
    return count


@compiled
def _pauses(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> bool:
    if not wave_shadow.resumed and (info.stop & BEFORE or wave_shadow.wave is c.focus):
        c.paused = wave_shadow.resumed = True
        return True
    if c.trace_count < c.trace_room:
        entry = c.trace[c.trace_count]
        entry.wave, entry.index, entry.exec = wave_shadow.number, c.index, exec_of(wave_shadow.wave)
        c.trace_count += 1
    return False


@compiled
def _follow_undefined(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    if info.traits & Trait.PURE:
        trials.propagate(c, wave_shadow, info)
    elif info.action >= Action.LOAD:
        undefined.check_addresses(c, wave_shadow, info)
    else:
        if info.traits & Trait.JUMP:
            undefined.check_jump(c, wave_shadow, info)
        for position in range(info.read_count, info.register_count):
            undefined.define(wave_shadow, info.registers[position])


@compiled
def _after(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op) -> None:
    if info.action == Action.WAIT:
        waits.wait(wave_shadow, info)
        caches.note_wait(wave_shadow)
        if info.traits & Trait.SENDS:
            wave_shadow.sent = c.now
    elif info.action >= Action.LOAD:
        if info.traits & Trait.DROPS_LOW_BITS:
            single_accesses.check_alignment(c, wave_shadow, info)
        waits.issue(c, wave_shadow, info)
        if info.traits & Trait.BLOCK:
            blocks.check(c, wave_shadow, info, op)
        else:
            accesses.check(c, wave_shadow, info, op)
        if info.destinations:
            transposes.check_lanes(c, wave_shadow)
        if c.intent is not None:
            intents.after_access(c, c.intent, wave_shadow, info, op)
        if info.traits & Trait.NEEDS_COARSE_GRAIN:
            single_accesses.check_grain(c, wave_shadow)
    elif info.action == Action.BARRIER:
        barriers.execute(c, wave_shadow, info)
    elif info.action == Action.END:
        barriers.end(c, wave_shadow)
        waits.finish(wave_shadow)
        c.changes += 1
    elif info.action == Action.GRID_SYNC:
        _sync_grid(c, wave_shadow)
    else:
        caches.maintain(c, wave_shadow, info)
        if not info.traits & Trait.UNCOUNTED:
            waits.issue(c, wave_shadow, info)


@compiled
def _sync_grid(c: Checker, wave_shadow: WaveShadow) -> None:
    """The global wave barrier. A wave that waits there executes it again and again."""
    c.now += 1
    if not wave_shadow.syncing:
        c.in_lds = False
        c.grid_head = ordering.release(c, wave_shadow, c.grid_head)
        c.changes += 1
    wave_shadow.syncing = wave_shadow.wave.sync_round != 0
    if not wave_shadow.syncing:
        ordering.acquire(c, wave_shadow, c.grid_head)


@compiled
def _recover(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> bool:
    """Report each lane whose access faults, and execute the instruction without those. They read zero."""
    wave = wave_shadow.wave
    if wave.status == Status.FAULTED and wave.fault == Fault.UNSIGNALLED_WAIT:
        wave.status = Status.READY
        signal(wave)  # `barriers` reports it. With the signal made up for, the group goes on.
        return step(wave)
    if wave.status != Status.FAULTED or wave.fault > Fault.MISALIGNED_ATOMIC:
        return False
    active = left = exec_of(wave)
    while wave.status == Status.FAULTED:
        lane, wave.status = wave.fault_lane, Status.READY
        entry = c.log.add(Problem.BAD_ACCESS, c.index, who(wave_shadow, lane), NOBODY, NOBODY, wave.detail)
        if entry.count == 1:
            entry.detail = wave.access.size << 8 | wave.fault
            entry.other_who = wave.scratch.start
        if info.traits & Trait.SCALAR or not left >> lane & 1:
            wave.op = Op.at(wave.op.address + info.size // 4 * OP_BYTES)
            wave.access.lanes = wave.access.lds_lanes = left = 0
            break
        left &= ~(1 << lane)
        _set_exec(wave, left)
        step(wave)
    _set_exec(wave, active)
    failed = 1 if info.traits & Trait.SCALAR else active & ~left
    while failed:
        for number in range(info.dst, info.dst + info.dst_count):
            values_of(wave, number)[lowest_bit(failed)] = 0
        failed &= failed - 1
    return True


@compiled
def _set_exec(wave: Wave, lanes: int) -> None:
    wave.sgpr[Scalar.EXEC] = lanes
    if wave.lane_count == 64:
        wave.sgpr[Scalar.EXEC + 1] = lanes >> 32
