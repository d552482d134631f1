"""Which `Channel` each access takes on a target, and which wait counter counts it."""

from wavetank.code.listing import Action, Line
from wavetank.isa import Target, counters, memory_model
from wavetank.isa.effects import Event, Space
from wavetank.sanitizer.shadow.state import NO_WAIT, QUEUES, Channel
from wavetank.support.errors import UnsupportedInstruction

_EVENTS = {
    Channel.LOAD: Event.LOAD,
    Channel.STORE: Event.STORE,
    Channel.SAMPLE: Event.SAMPLE,
    Channel.LDS: Event.LDS,
    Channel.UNORDERED: Event.SCALAR,
    Channel.TO_LDS: Event.LOAD,
}
_QUEUED = tuple(map(Channel, range(QUEUES)))
_TO_DEVICE = _QUEUED[: Channel.LDS]


def counter_of(channel: Channel, target: Target) -> str:
    """The wait counter that counts a channel's accesses."""
    counter = memory_model.of(target).counter(_EVENTS[channel])
    assert counter is not None
    return counter


def capacities(target: Target) -> list[int]:
    """The most accesses that each queue's counter can count."""
    return [counters.limit(counter_of(channel, target), target) for channel in _QUEUED]


def of(line: Line, target: Target) -> tuple[Channel, Channel]:
    """Those of an instruction's accesses to device memory and to LDS."""
    if line.is_lds:
        return Channel.LDS, Channel.LDS
    model, effects = memory_model.of(target), line.effects
    if not (line.is_vmem and effects.counters) or effects.traces_rays:  # A wave that traces rays is stopped.
        return Channel.UNORDERED, Channel.UNORDERED
    if effects.direct_lds and line.action is Action.LOAD:
        return Channel.LOAD, Channel.TO_LDS
    counter = effects.counters[0]
    channel = next((each for each in _TO_DEVICE if counter_of(each, target) == counter), None)
    if channel is None:
        raise UnsupportedInstruction(f"cannot check {line.name}: the counter {counter} has no channel")
    return channel, Channel.LDS if model.is_in_order(Event.FLAT_LDS) else Channel.UNORDERED


def followed(line: Line, target: Target) -> int:
    """A bit for each channel whose loads are sure to fill a register before this instruction does."""
    if line.action is Action.NOTHING:
        return 0
    own = set(_QUEUED) if line.effects.space is Space.FLAT else {of(line, target)[0]} - {Channel.UNORDERED}
    if not target.has("vmem_write_vgpr_in_order"):
        own -= set(_TO_DEVICE)
    return sum(1 << channel for channel in own)


def left_by(line: Line, target: Target) -> tuple[int, ...]:
    """How many accesses a wait leaves in each queue. Only 0 proves anything of the unordered one."""
    if line.action is not Action.WAIT:
        return (NO_WAIT,) * QUEUES
    *ordered, unordered = (line.effects.waits.get(counter_of(each, target), NO_WAIT) for each in _QUEUED)
    return *ordered, NO_WAIT if unordered else 0
