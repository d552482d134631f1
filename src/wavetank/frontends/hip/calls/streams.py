"""Streams, events and host functions."""

import os
import struct

from wavetank.frontends.hip import queues
from wavetank.frontends.hip.calls import pools
from wavetank.frontends.hip.interface import CONSTANTS
from wavetank.frontends.hip.process import Process, call
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.pools import Pools
from wavetank.frontends.transport.shared_events import SharedEvent
from wavetank.frontends.transport.wire import CallError, Client, require
from wavetank.sanitizer.between import clocks
from wavetank.session import elf_files
from wavetank.system.queue import Queue

_LOWEST, _HIGHEST = 1, -1  # Priorities.
_RELEASE_FLAGS = sum(
    CONSTANTS[f"hipEvent{name}"] for name in ("ReleaseToDevice", "ReleaseToSystem", "DisableSystemFence")
)
_EVENT_FLAGS = _RELEASE_FLAGS + sum(
    CONSTANTS[f"hipEvent{name}"] for name in ("BlockingSync", "DisableTiming", "Interprocess")
)


@call("hipStreamCreate", "hipStreamCreateWithFlags", "hipStreamCreateWithPriority")
def create(process: Process, out: int, flags: int = 0, priority: int = 0) -> None:
    require(out and flags in (0, CONSTANTS["hipStreamNonBlocking"]))
    priority = max(_HIGHEST, min(priority, _LOWEST))
    process.client.give_word(out, process.streams.create(process.device, bool(flags), priority))


@call("hipStreamDestroy")
def destroy(process: Process, stream: int) -> None:
    require(stream > queues.PER_THREAD, "InvalidHandle")
    found = process.streams[stream]
    process.streams.destroy(stream)
    process.work.limit(process.streams.null(found.device).queue)
    if process.is_checked:  # AMD's runtime waits here, so a program that counts on that has no race.
        process.wait_while_it_moves(found.queue)


@call("hipDeviceGetStreamPriorityRange")
def priorities(process: Process, least: int, greatest: int) -> None:
    for out, value in ((least, _LOWEST), (greatest, _HIGHEST)):
        if out:
            process.client.give_int(out, value)


@call("hipStreamGetFlags")
def get_flags(process: Process, stream: int, out: int) -> None:
    require(out and (stream or process.name.endswith("_spt")))
    process.client.give_int(out, process.stream(stream).non_blocking)


@call("hipStreamGetPriority")
def get_priority(process: Process, stream: int, out: int) -> None:
    process.client.give_int(out, process.stream(stream).priority)


@call("hipStreamGetDevice")
def get_device(process: Process, stream: int, out: int) -> None:
    process.client.give_int(out, process.ordinal_of(process.stream(stream).device.gpu.number))


@call("hipStreamSynchronize")
def synchronize(process: Process, stream: int) -> None:
    process.wait_for(process.streams.covered_by(process.stream(stream).queue))
    pools.after_wait(process)


@call("hipStreamQuery")
def query(process: Process, stream: int) -> None:
    process.require_ended(process.streams.covered_by(process.stream(stream).queue))


@call("hipStreamWaitEvent")
def wait(process: Process, stream: int, event: int, flags: int) -> None:
    found, awaited = process.stream(stream, "InvalidHandle"), process.streams.event(event)
    require(not flags)
    if awaited.signal is not None:
        wait_in(process, awaited, process.enter(found))


def wait_in(process: Process, event: queues.Event, queue: Queue) -> None:
    if event.signal is not None:
        queue.wait_for([event.signal])
        process.part(Pools).note_wait(queue, event.signal)


@call("hipStreamAddCallback")
def add_callback(process: Process, stream: int, function: int, data: int, flags: int) -> None:
    require(function and not flags)
    _call_back(process, stream, function, stream, CONSTANTS["hipSuccess"], data)


@call("hipLaunchHostFunc")
def host_function(process: Process, stream: int, function: int, data: int) -> None:
    require(function)
    _call_back(process, stream, function, data)


def _call_back(process: Process, stream: int, function: int, *arguments: int) -> None:
    process.agents.call(
        process.enter(process.stream(stream)), process.device.system.signals, function, *arguments
    )
    if process.is_checked:
        process.watch.expect_any()


@call("hipEventCreate", "hipEventCreateWithFlags")
def create_event(process: Process, out: int, flags: int = 0) -> None:
    timed = not flags & CONSTANTS["hipEventDisableTiming"]
    require(out and not flags & ~_EVENT_FLAGS and not (timed and flags & CONSTANTS["hipEventInterprocess"]))
    require((flags & _RELEASE_FLAGS).bit_count() <= 1)
    handle = next(process.handles)
    shared = SharedEvent.create(process) if flags & CONSTANTS["hipEventInterprocess"] else None
    process.streams.events[handle] = queues.Event(process.device, timed, shared=shared)
    process.client.give_word(out, handle)


@call("hipEventDestroy")
def destroy_event(process: Process, event: int) -> None:
    require(event, "InvalidHandle")
    require(event in process.streams.events, "ContextIsDestroyed", "it is given no event, or a destroyed one")
    del process.streams.events[event]


@call("hipEventRecord", "hipEventRecordWithFlags")
def record(process: Process, event: int, stream: int, flags: int = 0) -> None:
    recorded, found = process.streams.event(event), process.stream(stream)
    require(
        recorded.device is found.device,
        "InvalidHandle",
        "the event and the stream are of different devices; create the event while the stream's is current",
    )
    record_in(process, recorded, process.enter(found))


def record_in(process: Process, event: queues.Event, queue: Queue) -> None:
    if event.timed and not process.session.timing:
        # Timing must be on before the work, but most events only order streams.
        if process.reads_times is None:
            process.reads_times = _may_read_times(process.client)
        if process.reads_times:
            process.session.start_timing()
    event.signal = event.shared.record(queue) if event.shared else process.system.marker(queue)
    process.part(Pools).note_recording(event.signal, queue)


def _may_read_times(client: Client) -> bool:
    """Whether the program or one of its libraries names the call that reads an event's time."""
    paths = {path for _, path in client.mapped_files() if "libamdhip64" not in os.path.basename(path)}
    return not paths or any(elf_files.mentions(path, b"hipEventElapsedTime") for path in paths)


@call("hipEventSynchronize")
def synchronize_event(process: Process, event: int) -> None:
    process.wait_for_signal(process.streams.event(event).signal)
    pools.after_wait(process)


@call("hipEventQuery")
def query_event(process: Process, event: int) -> None:
    process.require_ended([], process.streams.event(event).signal)


@call("hipEventElapsedTime")
def elapsed(process: Process, out: int, start: int, stop: int) -> None:
    """Many programs ask without waiting first, which on a card works unless a kernel is in the way."""
    require(out)
    first, last = process.streams.event(start), process.streams.event(stop)
    require(first.device is last.device, "InvalidHandle", "the events are of different devices")
    require(first.timed and last.timed, "InvalidHandle", "an event was made with hipEventDisableTiming")
    require(first.signal and last.signal, "InvalidHandle", "an event has never been recorded")
    assert first.signal and last.signal
    process.session.start_timing("the program reads a timer whose earlier work was not timed")
    is_patient = not process.device.system.processor.has_kernels
    for signal in (first.signal, last.signal):
        if not process.queries.ask(Goal(signal=signal), is_patient):
            raise CallError("NotReady", "wait for the events first, with hipEventSynchronize")
    process.learn_of_fault()
    process.has_seen(clocks.join(first.signal.known, last.signal.known))
    milliseconds = (last.signal.cycle - first.signal.cycle) / (process.device.chip.clock_mhz * 1000)
    process.client.write(out, struct.pack("<f", milliseconds))
