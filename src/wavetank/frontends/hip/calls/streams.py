"""Streams, events and host functions."""

import os
import struct

from wavetank.frontends.hip import queues
from wavetank.frontends.hip.interface import CONSTANTS
from wavetank.frontends.hip.process import Process, call
from wavetank.frontends.hip.wire import Client, Order, require
from wavetank.session import elf_files

_LOWEST, _HIGHEST = 1, -1  # Priorities.
_RELEASE_FLAGS = sum(
    CONSTANTS[f"hipEvent{name}"] for name in ("ReleaseToDevice", "ReleaseToSystem", "DisableSystemFence")
)
_EVENT_FLAGS = sum(value for name, value in CONSTANTS.items() if name.startswith("hipEvent"))


@call("hipStreamCreate", "hipStreamCreateWithFlags", "hipStreamCreateWithPriority")
def create(process: Process, out: int, flags: int = 0, priority: int = 0) -> None:
    require(out and flags in (0, CONSTANTS["hipStreamNonBlocking"]))
    process.client.give_word(out, process.queues.create(bool(flags), max(_HIGHEST, min(priority, _LOWEST))))


@call("hipStreamDestroy")
def destroy(process: Process, stream: int) -> None:
    require(stream > queues.PER_THREAD, "InvalidHandle")
    process.queues.destroy(stream)


@call("hipDeviceGetStreamPriorityRange")
def priorities(process: Process, least: int, greatest: int) -> None:
    for out, value in ((least, _LOWEST), (greatest, _HIGHEST)):
        if out:
            process.client.give_int(out, value)


@call("hipStreamGetFlags")
def get_flags(process: Process, stream: int, out: int) -> None:
    require(out and (stream or process.name.endswith("_spt")))
    process.client.give_int(out, process.queue(stream).non_blocking)


@call("hipStreamGetPriority")
def get_priority(process: Process, stream: int, out: int) -> None:
    process.client.give_int(out, process.queue(stream).priority)


@call("hipStreamGetDevice", "hipStreamIsCapturing")
def get_zero(process: Process, stream: int, out: int) -> None:
    """There is one device, and no stream captures a graph."""
    process.queue(stream)
    process.client.give_int(out, 0)


@call("hipGetStreamDeviceId")
def device_of(process: Process, stream: int) -> None:
    """client.c makes a device's number of the result."""
    process.queue(stream)


@call("hipStreamSynchronize", "hipStreamQuery")
def synchronize(process: Process, stream: int) -> None:
    """A query succeeds, so the host has in effect waited."""
    process.enter(stream).synchronize()


@call("hipStreamWaitEvent")
def wait(process: Process, stream: int, event: int, flags: int) -> None:
    queue, marker = process.enter(stream, "InvalidHandle"), process.queues.marker(event)
    require(not flags)
    if marker.event:
        queue.wait(marker.event)


@call("hipStreamAddCallback")
def add_callback(process: Process, stream: int, function: int, data: int, flags: int) -> None:
    require(function and not flags)
    process.host_time.wait_for(process.enter(stream))
    process.client.order(Order.CALL_BACK, function, stream, CONSTANTS["hipSuccess"], data)


@call("hipLaunchHostFunc")
def host_function(process: Process, stream: int, function: int, data: int) -> None:
    require(function)
    process.host_time.wait_for(process.enter(stream))
    process.client.order(Order.CALL_BACK, function, data)


@call("hipEventCreate", "hipEventCreateWithFlags")
def create_event(process: Process, out: int, flags: int = 0) -> None:
    timed = not flags & CONSTANTS["hipEventDisableTiming"]
    require(out and not flags & ~_EVENT_FLAGS and not (timed and flags & CONSTANTS["hipEventInterprocess"]))
    require((flags & _RELEASE_FLAGS).bit_count() <= 1)
    handle = next(process.handles)
    process.queues.markers[handle] = queues.Marker(timed)
    process.client.give_word(out, handle)


@call("hipEventDestroy")
def destroy_event(process: Process, event: int) -> None:
    require(event, "InvalidHandle")
    require(event in process.queues.markers, "ContextIsDestroyed")
    del process.queues.markers[event]


@call("hipEventRecord", "hipEventRecordWithFlags")
def record(process: Process, event: int, stream: int, flags: int = 0) -> None:
    marker = process.queues.marker(event)
    if marker.timed and not process.session.timing:
        # Timing must be on before the work, but most events only order streams.
        if "reads times" not in process.choices:
            process.choices["reads times"] = _may_read_times(process.client)
        if process.choices["reads times"]:
            process.session.start_timing()
    marker.event = process.enter(stream).record()


def _may_read_times(client: Client) -> bool:
    """Whether the program or one of its libraries names the call that reads an event's time."""
    paths = {path for _, path in client.mapped_files() if "libamdhip64" not in os.path.basename(path)}
    return not paths or any(elf_files.mentions(path, b"hipEventElapsedTime") for path in paths)


@call("hipEventSynchronize", "hipEventQuery")
def synchronize_event(process: Process, event: int) -> None:
    if recorded := process.queues.marker(event).event:
        recorded.synchronize()


@call("hipEventElapsedTime")
def elapsed(process: Process, out: int, start: int, stop: int) -> None:
    require(out)
    first, last = process.queues.marker(start), process.queues.marker(stop)
    require(first.timed and last.timed and first.event and last.event, "InvalidHandle")
    assert first.event and last.event
    process.session.start_timing("the program reads a timer whose earlier work was not timed")
    process.client.write(out, struct.pack("<f", last.event.since(first.event) * 1000))
