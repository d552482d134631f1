"""The job of a copy or a fill in a queue."""

from collections.abc import Callable

from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation
from wavetank.record.events import CopyEvent, CopyKind
from wavetank.sanitizer.between import runs
from wavetank.sanitizer.between.commands import Kind, Touch
from wavetank.support.errors import LaunchError
from wavetank.system.queue import Job, Queue


def kind_of(source: Allocation | None, target: Allocation | None) -> CopyKind:
    """None stands for the host's memory, which at most one end can be."""
    if source is None or target is None:
        return "host to device" if source is None else "device to host"
    return "device to device" if source.gpu == target.gpu else "peer to peer"


def route_of(kind: CopyKind, source: Allocation | None, target: Allocation | None) -> tuple[int, int] | None:
    return (source.gpu, target.gpu) if kind == "peer to peer" and source and target else None


def submit(
    queue: Queue,
    kind: CopyKind,
    size: int,
    ends: tuple[Allocation | None, Allocation | None],
    move: Callable[[], None],
    timed: bool,
) -> None:
    """`move` is called when the copy ends. The `ends` are its source and its target, where a GPU has them."""

    def job(queue: Queue) -> Job:
        if timed:
            from wavetank.system.transfers import Transfers

            Transfers(queue).copy(kind, size, *ends)
            yield None
        else:
            route = route_of(kind, *ends)
            queue.gpu.emit(
                CopyEvent(queue.gpu.chip, queue.name, kind, size, gpu=queue.gpu.number, route=route)
            )
        move()

    queue.call(job)


def copy(queue: Queue, target: int, source: int, size: int, timed: bool) -> None:
    """Between two addresses, on any of the system's GPUs."""
    origin, destination = _holding(queue, source, size), _holding(queue, target, size)

    def move() -> None:
        at, to = source - origin.address, target - destination.address
        if queue.strand is not None and size:
            read = Touch(origin, Kind.READ, runs.span(at, size))
            queue.strand.commit([read, Touch(destination, Kind.WRITE, runs.span(to, size))])
        written.copy(destination, to, origin, at, size)
        destination.bytes_from(target)[:size] = origin.bytes_from(source)[:size]

    submit(queue, kind_of(origin, destination), size, (origin, destination), move, timed)


def _holding(queue: Queue, address: int, size: int) -> Allocation:
    found = queue.gpu.memory.holding(address)
    if found is None or size > len(found.bytes_from(address)):
        raise LaunchError(f"the {size:,} bytes of a copy at {address:#x} lie in no allocation")
    return found
