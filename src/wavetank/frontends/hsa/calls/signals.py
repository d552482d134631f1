"""Signals: making them, waiting for them, their handlers, and their timestamps. signals.h does the rest."""

import operator
import struct
import time
from collections.abc import Callable

from wavetank.frontends.hsa.process import I64, U32, Process, call, u64
from wavetank.frontends.hsa.signals import Awaited, Handler, InterprocessSignal, SharedSignal
from wavetank.frontends.transport.agents import FUNCTION_THREAD
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.pages import File
from wavetank.frontends.transport.sharing import HANDLE_BYTES, Handle, Sharing
from wavetank.frontends.transport.wire import CallError, require
from wavetank.semantics.state import PAGE_BYTES
from wavetank.session import elf_files
from wavetank.system import packets

_AWAITED = struct.Struct("<QI4xq")
_FOREVER = 2**62  # Nanoseconds, or more.
_FOR_IPC, _TAG = 2, "signal"
_MAX_LISTED = 1 << 16
# In the order of signals.h's operations, less the last.
_OPERATIONS: tuple[Callable[[int, int], int], ...] = (
    lambda old, new: new,
    operator.add,
    operator.and_,
    operator.or_,
    operator.xor,
)
# They name the call that reads an event's time only for their logs.
_AMDS_LIBRARIES = ("libamd", "libroc", "libhip", "librccl", "libMIOpen", "libhsa")


@call("hsa_signal_create")
def create(process: Process, value: I64, count: U32, consumers: int, out: int) -> None:
    require(out and count <= _MAX_LISTED)
    require(len(set(process.words(consumers, count))) == count)
    process.client.give_word(out, process.signals.create(value).handle)


@call("hsa_amd_signal_create")
def create_with_attributes(
    process: Process, value: I64, count: U32, consumers: int, attributes: int, out: int
) -> None:
    if attributes & _FOR_IPC:
        require(out)
        _give_interprocess(process, File.create(PAGE_BYTES, _TAG), value, out)
    else:
        create(process, value, count, consumers, out)


def _give_interprocess(process: Process, file: File, value: int | None, out: int) -> None:
    signal = InterprocessSignal(process.arena, process.arena.take_page(file, process.client), file, value)
    process.client.give_word(out, process.signals.adopt(signal).handle)


@call("hsa_amd_ipc_signal_create")
def export(process: Process, handle: int, out: int) -> None:
    if not isinstance(signal := process.signals[handle], InterprocessSignal):
        raise CallError(reason="the signal was made without HSA_AMD_SIGNAL_IPC")
    process.client.write(out, process.part(Sharing).offer(signal.file).packed())


@call("hsa_amd_ipc_signal_attach")
def attach(process: Process, handle: int, out: int) -> None:
    file = Handle.parse(process.client.read(handle, HANDLE_BYTES)).open("InvalidValue")
    require(out and file.tag == _TAG, reason="the handle is not a signal's")
    process.is_linked = True
    _give_interprocess(process, file, None, out)


@call("hsa_signal_destroy")
def destroy(process: Process, handle: int) -> None:
    require(handle)
    require(not (signal := process.signals[handle]).is_destroyed, "INVALID_SIGNAL")
    process.signals.destroy(signal)


@call("hsa_amd_signal_value_pointer")
def value_pointer(process: Process, handle: int, out: int) -> None:
    process.client.give_word(out, process.signals[handle].handle + 8)


@call("hsa_signal_group_create")
def create_group(
    process: Process, count: U32, signals: int, consumer_count: U32, consumers: int, out: int
) -> None:
    require(0 < count <= _MAX_LISTED and consumer_count and consumers and out)
    members = [process.signals[handle] for handle in process.words(signals, count)]
    process.client.give_word(out, process.keep(members))


@call("hsa_signal_group_destroy")
def destroy_group(process: Process, handle: int) -> None:
    process.find(handle, list, "INVALID_SIGNAL_GROUP")
    del process.objects[handle]


@call("__signalGroup")
def list_group(process: Process, handle: int, count: int, out: int) -> None:
    members = process.find(handle, list, "INVALID_SIGNAL_GROUP")
    process.client.give_word(count, len(members))
    if out:
        process.client.write(out, u64(*(each.handle for each in members)))


@call("__staleHandle")
def refuse_handle(process: Process, handle: int) -> None:
    message = f"the program uses {handle:#x}, which is no signal or queue, or one that has been destroyed"
    process.session.tally.add_fault(message, is_kernels=False)
    process.work.abort_program()


@call("__signalChange")
def change(process: Process, handle: int, operation: U32, operand: I64, expected: I64, out: int) -> None:
    old = (signal := process.signals[handle]).value
    if operation < len(_OPERATIONS):
        signal.value = _OPERATIONS[operation](old, operand)
    elif old == expected:
        signal.value = operand
    process.client.write(out, struct.pack("<q", old))
    note_change(process, handle)


@call("__signalChanged")
def note_change(process: Process, handle: int) -> None:
    signal = process.signals[handle]
    signal.is_hosts, signal.cycle = True, max(signal.cycle, process.system.clock.host)
    process.work.start_waiting()
    process.signals.notify(signal)


def _signal_or_doorbell(process: Process, handle: int) -> SharedSignal:
    own = process.queues.by_doorbell.get(handle)
    return own.doorbell if own else process.signals[handle]


@call("__signalSeen")
def see(process: Process, handle: int) -> None:
    """The host has read a value that a command has left."""
    signal = _signal_or_doorbell(process, handle)
    signal.tell_when_seen(process.thread == FUNCTION_THREAD and process.is_checked)
    if process.thread != FUNCTION_THREAD:
        process.has_seen(signal.known)
    elif (queue := process.agents.function_queue()) and queue.strand:
        queue.strand.acquire(signal.known)
        process.system.check_order().overhear(signal.known)


@call("__signalPoll")
def poll(process: Process, handle: int) -> None:
    process.queues.fetch_all()
    if (own := process.queues.by_doorbell.get(handle)) and own.queue:
        process.queries.ask(
            Goal([(own.queue, own.queue.read_index + 1)] if own.queue.pending else []), is_patient=True
        )
        own.doorbell.tell_when_seen(process.is_checked)
    elif (signal := process.signals[handle]).pending:
        process.queries.ask(Goal(signal=signal), is_patient=True)
    else:
        process.work.nudge()


def _have_callbacks_run(process: Process) -> bool:
    """They run first where they can, so that they are not taken to have been told of the wait."""
    work = process.work
    return work.is_quiet() if process.signals.expects_callback() else work.have_functions_run()


@call("__signalWait")
def wait(process: Process, address: int, count: U32, timeout: int) -> None:
    """A timeout, being a hint, counts only while the device stands still. So our speed changes nothing."""
    rows = _AWAITED.iter_unpack(process.client.read(address, count * _AWAITED.size))
    awaited = [
        Awaited(process.signals[handle], min(condition, 3), value) for handle, condition, value in rows
    ]
    processor, clock, work = process.system.processor, process.system.clock, process.work
    deadline = time.monotonic() + timeout / 1e9
    is_checked = process.is_checked and process.thread != FUNCTION_THREAD
    process.queues.fetch_all()

    def is_over() -> bool:
        if not processor.is_busy:
            return True
        if any(map(Awaited.holds, awaited)):
            return not is_checked or _have_callbacks_run(process)
        return timeout < _FOREVER and work.stands_still and time.monotonic() >= deadline

    def then() -> None:
        if signal := next((each.signal for each in awaited if each.holds()), None):
            clock.wait_until(signal.cycle)
            work.ran_ahead.clear()
            see(process, signal.handle)

    process.goal = Goal(then=then, until=is_over, may_give_up=timeout < _FOREVER)


@call("hsa_amd_signal_async_handler")
def add_handler(process: Process, handle: int, condition: U32, value: I64, function: int, data: int) -> None:
    require(function and condition < len(packets.CONDITIONS))
    process.queues.fetch_all()
    process.agents.prepare()
    process.signals.add_handler(Handler(Awaited(process.signals[handle], condition, value), function, data))


@call("hsa_amd_async_function")
def call_soon(process: Process, function: int, data: int) -> None:
    require(function)
    process.queues.fetch_all()
    process.signals.call_back(function, data)


@call("__eventRecorded")
def note_event(process: Process) -> None:
    """Timing must be on before the work, but most events only order streams."""
    own = (path for path in process.files if not path.rpartition("/")[2].startswith(_AMDS_LIBRARIES))
    if process.has_library("_ctypes") or any(
        elf_files.mentions(path, b"hipEventElapsedTime") for path in own
    ):
        process.session.start_timing()


@call("hsa_amd_profiling_get_async_copy_time")
def copy_time(process: Process, handle: int, out: int) -> None:
    if process.queues.timestamps.follows_host:  # HIP asks for its own ends too.
        process.session.start_timing("the program reads a timer whose earlier work was not timed")
    process.client.write(out, u64(*process.signals[handle].times))


@call("hsa_amd_profiling_get_dispatch_time")
def dispatch_time(process: Process, agent: int, handle: int, out: int) -> None:
    process.topology.gpu(agent)
    copy_time(process, handle, out)


@call("hsa_amd_profiling_convert_tick_to_system_domain")
def convert_tick(process: Process, agent: int, tick: int, out: int) -> None:
    """Signals have their timestamps in the system's domain already."""
    process.topology.gpu(agent)
    process.client.give_word(out, tick)
