"""What the runtime keeps for one process of a program, and the table of calls that act on it."""

import ctypes
import functools
import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from wavetank.frontends.hip import interface, library, misuse, queues
from wavetank.frontends.hip.binaries import Binaries
from wavetank.frontends.hip.queues import Stream, Streams
from wavetank.frontends.transport import process as transport
from wavetank.frontends.transport import visibility
from wavetank.frontends.transport.wire import CallError, Client, require
from wavetank.runtime import properties
from wavetank.sanitizer.between.wording import Terms
from wavetank.system.queue import Queue

if TYPE_CHECKING:
    from wavetank.runtime import Device
    from wavetank.session.session import Session

Handler = TypeVar("Handler", bound=Callable[..., None])

# Each takes the process, then the call's arguments, with the members of a struct one by one.
HANDLERS: dict[str, Callable[..., None]] = {}
OTHER_CALLS: dict[str, transport.Entry] = {}  # Those of a library that is built on the runtime.

_TERMS = Terms(
    "streams",
    "Record an event in {earlier} after {first}, and make {later} wait for it before {second}, with "
    "hipEventRecord and hipStreamWaitEvent; or put both in one stream.",
    "Wait for {first} first, with hipStreamSynchronize on {earlier}, hipEventSynchronize or "
    "hipDeviceSynchronize.",
)


def call(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


@dataclass
class ThreadState:
    ordinal: int = 0  # Of its current device.
    has_chosen: bool = False  # With hipSetDevice, which outranks hipSetValidDevices.
    contexts: list[int] = field(default_factory=list)  # Its stack of them, by their devices' ordinals.


class Process(transport.Process):
    terms = _TERMS

    def __init__(self, session: "Session", client: Client) -> None:
        super().__init__(session, client)
        self.binaries = Binaries(client, self.handles)
        self.streams = Streams(self.handles)
        self.recorder: Callable[[Any], None] | None = None  # If set, it takes a call's copy for a graph.
        self.environ = 0  # The address of the C library's variable.
        self.reads_times: bool | None = None  # Whether the program may ask for an event's time.
        self.flags: dict[int, int] = {}  # From hipSetDeviceFlags, by ordinal.
        self.peers: set[tuple[int, int]] = (
            set()
        )  # Ordinals, of which the first may reach the second's memory.
        self._threads: defaultdict[int, ThreadState] = defaultdict(ThreadState)
        self.serve(client.caller)

    def serve(self, caller: int) -> None:
        """The calls that follow come from this kind of code, as majors.h tells it."""
        is_own, major = divmod(caller, library.OWN_CODE)
        self.major = min(max(major, 5), 7)  # Of the HIP that it was built for.
        # The major whose results it gets. Ours has HIP 6's types, but need not have its mistakes.
        self.rules = 7 if is_own else self.major

    def look_up(self, name: str) -> transport.Entry:
        plain = name.removesuffix("_spt")  # Such a call takes stream 0 for the thread's own.
        if name == "__hipServeMajor":
            return transport.Entry(name, Process.serve, struct.Struct("<i"))
        if name == "__hipEnvironment":
            return transport.Entry(name, _note_environment, struct.Struct("<Q"))
        if name in OTHER_CALLS:
            return OTHER_CALLS[name]
        if plain not in HANDLERS:
            return transport.Entry(name, _lacking, struct.Struct(""))
        return transport.Entry(name, HANDLERS[plain], struct.Struct(interface.wire_format(plain)))

    def call_as(self, name: str, *arguments: int) -> None:
        """Do another call's work. Handlers that serve several calls go by the name."""
        own, self.name = self.name, name
        try:
            HANDLERS[name](self, *arguments)
        finally:
            self.name = own

    def describe(self, error: CallError) -> tuple[str, int]:
        name = f"hipError{error.name}"
        return name, interface.CONSTANTS[name]

    def targets(self) -> list[str]:
        return self.binaries.targets()

    def is_misuse(self, error: CallError) -> bool:
        return misuse.is_misuse(self.name, error)

    def survives_faults(self) -> bool:
        return self.name.startswith(("hipDeviceReset", "__"))

    def structure(self, name: str, address: int) -> Any:
        kind = interface.ctype(name)
        return kind.from_buffer_copy(self.client.read(address, ctypes.sizeof(kind)))

    def reset_parts(self, device: "Device") -> None:
        """A `part` may have a `reset` that takes a device."""
        for part in list(self._made.values()):
            if hasattr(part, "reset"):
                part.reset(device)

    @functools.cached_property
    def visible(self) -> list[int]:
        """The numbers of the GPUs, by HIP's ordinals. Counting them does not yet choose the chip."""
        given, count = visibility.variables(self.client, self.environ), self.session.settings.gpus
        found = visibility.through_hip(given, count, lambda gpu: properties.uuid(self.system.chip, gpu))
        if not found:
            setting = " and ".join(f"{name}={value}" for name, value in given.items())
            self.session.notice(f"the program sees no GPU, since it has {setting}, and --gpus is {count}")
        return found

    def check_ordinals(self, *ordinals: int, if_missing: str = "InvalidDevice") -> None:
        require(self.visible, "NoDevice")
        require(all(0 <= ordinal < len(self.visible) for ordinal in ordinals), if_missing)

    def device_at(self, ordinal: int, if_missing: str = "InvalidDevice") -> "Device":
        self.check_ordinals(ordinal, if_missing=if_missing)
        return self.devices[self.visible[ordinal]]

    def ordinal_of(self, gpu: int) -> int:
        """-1 if the process does not see the GPU of that number."""
        return self.visible.index(gpu) if gpu in self.visible else -1

    @property
    def current(self) -> ThreadState:
        return self._threads[self.thread]

    @property
    def device(self) -> "Device":
        """The calling thread's."""
        if not (visible := self.visible):
            raise CallError("NoDevice")
        return self.devices[visible[self._threads[self.thread].ordinal]]

    def stream(self, handle: int, if_missing: str = "ContextIsDestroyed") -> Stream:
        """Calls differ in their error for one that does not exist."""
        if handle == queues.PER_THREAD or (handle == queues.NULL and self.name.endswith("_spt")):
            return self.streams.of_thread(self.thread, self.device)
        if handle in (queues.NULL, queues.LEGACY):
            return self.streams.null(self.device)
        return self.streams.find(handle, if_missing)

    def stream_for_kernel(self, handle: int, if_missing: str) -> Stream:
        """Before HIP 7, a kernel runs on its stream's device even if that is not the current one."""
        stream = self.stream(handle, if_missing)
        if handle > queues.PER_THREAD and self.major > 6 and stream.device is not self.device:
            own = self.ordinal_of(stream.device.gpu.number)
            reason = f"the stream is device {own}'s, but device {self.current.ordinal} is current"
            raise CallError("InvalidHandle", f"{reason}; call hipSetDevice({own}) first")
        return stream

    def wait_for_device(self, device: "Device", then: Callable[[], None] | None = None) -> None:
        """As `wait_for_all`. Another device's kernel may be waiting for what the host does next."""
        if len(self.devices) == 1:
            self.wait_for_all(then)
            return
        if work := self.started_work:
            work.ran_ahead -= {queue for queue in work.ran_ahead if queue.gpu is device.gpu}
        self._stay_for(self.busy_queues(device), then)
        self._learn(lambda: self.system.ended_on(device.gpu))

    def busy_queues(self, device: "Device") -> list[Queue]:
        return [queue for queue in self.system.processor.busy_queues if queue.gpu is device.gpu]

    def enter(self, stream: Stream) -> Queue:
        """Its queue, ready for a command."""
        return self.begin(stream.queue)

    def order_implicitly(self, queue: Queue) -> None:
        self.streams.enter(queue)

    def end_thread(self) -> None:
        super().end_thread()
        self._threads.pop(self.thread, None)
        for own in self.streams.of_ended_thread(self.thread):
            HANDLERS["hipStreamDestroy"](self, own)


def _note_environment(process: Process, environ: int) -> None:
    process.environ = environ


def _lacking(process: Process) -> None:
    if process.is_checked and misuse.stands_for_work(process.name):
        sentence = f"{process.name} is not simulated, so the work that it stands for did not run"
        process.session.tally.add_unchecked(sentence)
    raise CallError("NotSupported", "it is not simulated")
