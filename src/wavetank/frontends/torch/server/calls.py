"""The calls of backend/, each with a word for each argument, and the way in for `requests`."""

import functools
import pickle
import struct
from collections.abc import Callable
from typing import TypeVar

from wavetank.frontends.hip.graphs import works
from wavetank.frontends.hip.graphs.capture import Captures
from wavetank.frontends.hip.process import OTHER_CALLS, Process
from wavetank.frontends.torch.server.allocator import Allocator
from wavetank.frontends.torch.server.operators import Log
from wavetank.frontends.torch.server.requests import Requests
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.process import Entry
from wavetank.frontends.transport.wire import require
from wavetank.record.events import Scope
from wavetank.sanitizer.between.wording import Terms
from wavetank.session.settings import TORCH_CHIP
from wavetank.support.errors import Error

Handler = TypeVar("Handler", bound=Callable[..., None])

_FREES = 9  # As in backend/memory.h.
_TERMS = Terms(
    "streams",
    "Make {later} wait for {earlier} before {second}, with wait_stream or wait_event. If a freed tensor's "
    "memory was used again, call record_stream on that tensor.",
    "Wait for {first} first, with the synchronize of its stream or of an event, or torch.cuda.synchronize().",
)
_CALLS: dict[str, Entry] = {}


def _call(name: str, words: int) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _CALLS[name] = Entry(name, handler, struct.Struct(f"<{words}Q"))
        return handler

    return register


@functools.cache
def load() -> None:
    OTHER_CALLS.update(_CALLS)


@_call("torchStart", 0)
def _start(process: Process) -> None:
    process.session.device(process.targets(), TORCH_CHIP)
    process.terms, process.default_scope, process.reads_times = _TERMS, Scope(), True
    if process.session.inspector is not None:
        process.session.inspector.sees_all = True


@_call("torchFree", _FREES)
def _free(process: Process, *addresses: int) -> None:
    for address in filter(None, addresses):
        process.part(Allocator).free(address)


@_call("torchAllocate", 4 + _FREES)
def _allocate(process: Process, out: int, size: int, stream: int, is_pinned: int, *freed: int) -> None:
    if process.default_scope is None:
        _start(process)
    _free(process, *freed)
    allocator = process.part(Allocator)
    address = (
        allocator.allocate_pinned(size) if is_pinned else allocator.allocate(size, process.stream(stream))
    )
    process.client.give_word(out, address)


@_call("torchUseIn", 2)
def _use_in(process: Process, address: int, stream: int) -> None:
    process.part(Allocator).use_in(address, process.stream(stream))


@_call("torchOwner", 2)
def _owner(process: Process, out: int, address: int) -> None:
    if block := process.blocks.find(address):
        process.client.give_int(out, process.ordinal_of(block.allocation.gpu) if block.on_device else -1)


@_call("torchAwait", 1)
def _await(process: Process, stream: int) -> None:
    """For the host to do the stream's next work. The program is not taken to know that the rest has ended."""
    process.goal = Goal.of([process.enter(process.stream(stream))])


@_call("torchOperators", 3)
def _note_operators(process: Process, log: int, count: int, stream: int) -> None:
    """They have run. Under `check` they come one at a time."""
    for call in process.part(Log).read(log, count):
        if process.is_checked:
            call.send(process, process.begin(process.stream(stream).queue, call.name))
        else:
            call.enter_in_tally(process)


@_call("torchCapture", 5)
def _capture_operator(process: Process, log: int, count: int, stream: int, function: int, node: int) -> None:
    found = process.stream(stream)
    capture = process.part(Captures).of_stream[found]
    capture.check()
    (call,) = process.part(Log).read(log, count)
    process.name = call.name
    capture.add(found, works.make(process, "Host", [call._replace(replay=(function, node))]))
    process.part(Requests).captured[capture.origin].append(node)


@_call("torchRequest", 4)
def _request(process: Process, message: int, size: int, out: int, room: int) -> None:
    """A method of `Requests` and its arguments, pickled. So is the answer, which may be an error."""
    name, arguments = pickle.loads(process.client.read(message, size))
    try:
        answer = getattr(process.part(Requests), name)(*arguments)
    except Error as error:
        answer = error
    require(len(data := pickle.dumps(answer)) <= room)
    process.client.write(out, data)
