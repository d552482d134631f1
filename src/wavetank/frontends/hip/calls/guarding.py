"""The calls that the runtime makes of itself under `check`. No header declares them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from wavetank.frontends.hip.calls import streams
from wavetank.frontends.hip.process import ACCESS, Process


def offer(process: Process, can_have_edges: int) -> None:
    process.guards.are_offered, process.guards.can_have_edges = process.is_checked, bool(can_have_edges)


def access(process: Process, *fields: Any) -> None:
    from wavetank.frontends.hip.watch.host import Question

    process.goal = process.watch.answer(process.thread, process.caller, Question(*fields))


def end_thread(process: Process) -> None:
    if process.started_watch is not None:
        process.watch.turn(process.thread)
        if (own := process.streams.of_ended_thread(process.thread)) is not None:
            streams.destroy(process, own)


class Entry(NamedTuple):
    handler: Callable[..., None]
    arguments: str  # Their format.


CALLS = {
    "__hipOfferGuards": Entry(offer, "<Q"),
    ACCESS: Entry(access, "<5Q16s"),
    "__hipThreadExit": Entry(end_thread, ""),
}
