"""Vector clocks. None is changed once it is made, so commands and signals share them freely."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Actor:
    """Something whose commands happen one after another: a queue, or the host."""

    ticks: int = 0  # Its commands so far.
    settled: int = 0  # All that is still to run comes after so many of them, so no clock need say that.


Clock = Mapping[Actor, int]

NOTHING: Clock = {}


def join(first: Clock, second: Clock) -> Clock:
    """The first itself, if the second adds nothing to it."""
    if first is second:
        return first
    later = {actor: tick for actor, tick in second.items() if tick > seen(first, actor)}
    if not later:
        return first
    return {actor: tick for actor, tick in first.items() if tick > actor.settled} | later


def join_all(many: Iterable[Clock]) -> Clock:
    joined: dict[Actor, int] = {}
    for clock in many:
        joined.update((actor, tick) for actor, tick in clock.items() if tick > seen(joined, actor))
    return joined


def covers(first: Clock, second: Clock) -> bool:
    return all(tick <= seen(first, actor) for actor, tick in second.items())


def seen(clock: Clock, actor: Actor) -> int:
    """How many of the actor's commands come before it."""
    return max(clock.get(actor, 0), actor.settled)
