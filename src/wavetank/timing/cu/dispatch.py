"""Workgroups come and go, and their waves meet at barriers."""

from wavetank.engine.dispatch.waves import start_group
from wavetank.native import compiled
from wavetank.timing.cu.machine import Machine, charge
from wavetank.timing.cu.parts import PRIORITY_SHIFT, Counter, Place, Stage, TimedWave
from wavetank.timing.reasons import Reason

LOWEST_PRIORITY = 3 << PRIORITY_SHIFT


@compiled
def group_number(machine: Machine, position: int) -> int:
    """Groups go in runs of consecutive numbers. A sample's runs may start `stride` runs apart."""
    if machine.stride == 1:
        return position
    runs = machine.plan.group_count // machine.run_length
    if position >= runs * machine.run_length:
        return position
    run = position // machine.run_length * machine.stride % runs
    return run * machine.run_length + position % machine.run_length


@compiled
def fill_places(machine: Machine) -> None:
    for index in range(machine.place_count):
        _dispatch(machine, machine.places[index], 0)


@compiled
def _dispatch(machine: Machine, place: Place, now: int) -> None:
    """Give a free place the next workgroup of its die, if there is one."""
    die, params = place.die, machine.params
    if die.next_group >= machine.groups:
        return
    place.number = group_number(machine, die.next_group)
    die.next_group += machine.dies
    machine.dispatched += 1
    machine.dispatch_cycles += now - place.filled
    place.filled = now
    place.group = start_group(machine.plan, place.index, place.number)
    place.alive, place.work = place.group.wave_count, 0
    machine.resident_waves += place.alive
    handed_out = die.dispatcher.book(now, params.group_dispatch_cycles)
    for index in range(place.alive):
        start = max(handed_out, place.engine.book(now, params.wave_dispatch_cycles))
        wave = place.group.waves[index]
        assert wave is not None
        place.waves[index].wave = wave
        _start_wave(machine, place.waves[index], start + params.dispatch_latency)
    place.started = place.waves[0].started


@compiled
def _start_wave(machine: Machine, timed: TimedWave, start: int) -> None:
    start += timed.simd.phase - start & machine.params.issue_cycles - 1
    timed.started = timed.cycle = start
    timed.rank = LOWEST_PRIORITY | machine.started_waves
    machine.started_waves += 1
    timed.wave.hardware_id, timed.executed = timed.hardware_id, 0
    timed.window.flush()
    timed.window.ahead = machine.params.fetch_ahead
    timed.stage = Stage.PREPARE
    for counter in (Counter.VM, Counter.VS, Counter.LGKM):
        timed.counters[counter].count = 0
    machine.calendar.add_wave(timed)


@compiled
def end_wave(machine: Machine, timed: TimedWave) -> None:
    place = timed.place
    machine.wave_cycles += timed.cycle - timed.started
    machine.resident_waves -= 1
    machine.end = max(machine.end, timed.cycle)
    machine.wave_log.add(timed.started, timed.cycle, place.number, timed.simd.number, timed.wave.index)
    place.work += timed.executed
    place.alive -= 1
    if place.alive:
        _release(machine, place)
    else:
        machine.finished += 1
        machine.work += place.work
        machine.work_squared += float(place.work) * place.work
        machine.group_log.add(place.started, timed.cycle, place.number, place.index, 0)
        _dispatch(machine, place, timed.cycle)


@compiled
def reach_barrier(machine: Machine, timed: TimedWave) -> None:
    timed.at_barrier = True
    timed.place.arrived += 1
    _release(machine, timed.place)


@compiled
def _release(machine: Machine, place: Place) -> None:
    """A barrier waits for the waves that have not ended. A group of one wave passes straight through."""
    if place.arrived < place.alive:
        return
    place.arrived = 0
    release = machine.now + (machine.params.barrier_latency if place.group.wave_count > 1 else 0)
    for index in range(place.group.wave_count):
        timed = place.waves[index]
        if timed.at_barrier:
            timed.at_barrier = False
            charge(machine.params, timed, release, Reason.BARRIER)
            timed.stage = Stage.PREPARE
            machine.calendar.add_wave(timed)
