"""The wait counters: what is certain to have completed, whatever the memory system does."""

from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.state import (
    NO_WAIT,
    QUEUE_DEPTH,
    QUEUES,
    Channel,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    exec_of,
    who,
)

_HALVES = Trait.LOW_HALF | Trait.HIGH_HALF


@compiled
def check_registers(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    for position in range(info.register_count):
        if wave_shadow.registers[info.registers[position]].channels:
            check_register(c, wave_shadow, info, info.registers[position], position >= info.read_count)


@compiled
def check_register(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, number: int, is_write: bool
) -> None:
    register = wave_shadow.registers[number]
    pending = 0
    for channel in range(QUEUES):
        if register.channels >> channel & 1 and wave_shadow.queues[channel].done < register.time:
            pending |= 1 << channel
    register.channels = pending
    if not pending:
        return
    if is_write and not pending & ~info.follows:
        return
    if is_write and pending == 1 << info.channel and _fill_both_halves(info, c.infos[register.index]):
        return
    lanes = register.lanes
    if number >= FIRST_VGPR and not info.traits & Trait.ANY_LANE:
        lanes &= exec_of(wave_shadow.wave)
    if lanes:
        user = who(wave_shadow, lowest_bit(lanes))
        entry = c.log.add(Problem.EARLY_READ + is_write, c.index, user, register.index, user, number)
        entry.detail |= pending
        register.channels = 0


@compiled
def _fill_both_halves(first: InstructionInfo, second: InstructionInfo) -> bool:
    """The order of two such loads makes no difference."""
    return (first.traits ^ second.traits) & _HALVES == _HALVES


@compiled
def _enqueue(c: Checker, wave_shadow: WaveShadow, channel: int) -> None:
    queue = wave_shadow.queues[channel]
    queue.times[queue.count & QUEUE_DEPTH - 1] = queue.last = c.now
    queue.count += 1
    # Issue stalls while a counter is full, and compilers leave out the waits that this makes needless.
    if channel != Channel.UNORDERED and queue.count > c.counter_limits[channel]:
        oldest = queue.count - 1 - c.counter_limits[channel]
        queue.done = max(queue.done, queue.times[oldest & QUEUE_DEPTH - 1])


@compiled
def issue(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Count an instruction that has executed, and mark the registers that it will fill."""
    c.now += 1
    channels, access = 1 << info.channel, wave_shadow.wave.access
    _enqueue(c, wave_shadow, info.channel)
    if info.traits & Trait.FLAT:
        # Only the counters of the spaces that it really went to hold it up.
        channels = (access.lanes != 0) << info.channel | (access.lds_lanes != 0) << info.lds_channel
        if access.lds_lanes or c.counts_flat:
            _enqueue(c, wave_shadow, info.lds_channel)
    elif info.lds_channel == Channel.TO_LDS:
        wave_shadow.last_to_lds = c.now
    lanes = 1 if info.traits & Trait.SCALAR else exec_of(wave_shadow.wave)
    for number in range(info.dst, info.dst + info.dst_count):
        expect(c, wave_shadow, number, channels, lanes)


@compiled
def expect(c: Checker, wave_shadow: WaveShadow, number: int, channels: int, lanes: int) -> None:
    """The instruction that was last issued will fill a register."""
    register = wave_shadow.registers[number]
    register.lanes = lanes | register.lanes if register.channels else lanes
    register.channels, register.index, register.time = channels, c.index, c.now


@compiled
def wait(wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    for channel in range(QUEUES):
        queue, limit = wave_shadow.queues[channel], info.limits[channel]
        if limit != NO_WAIT and limit < queue.count:
            queue.done = max(queue.done, queue.times[queue.count - 1 - limit & QUEUE_DEPTH - 1])


@compiled
def finish(wave_shadow: WaveShadow) -> None:
    """s_endpgm waits for everything."""
    for channel in range(QUEUES):
        wave_shadow.queues[channel].done = wave_shadow.queues[channel].last


@compiled
def completed(c: Checker, wave_shadow: WaveShadow, channel: int) -> int:
    """The time up to which the wave's accesses in a channel are known to be complete."""
    done = wave_shadow.queues[Channel.LOAD if channel == Channel.TO_LDS else channel].done
    return c.now if done >= last_issue(wave_shadow, channel) else done


@compiled
def last_issue(wave_shadow: WaveShadow, channel: int) -> int:
    return wave_shadow.last_to_lds if channel == Channel.TO_LDS else wave_shadow.queues[channel].last
