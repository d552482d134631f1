"""What the runtime keeps for one process of a program, and the table of calls that act on it."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from wavetank.frontends.hip.binaries import Binaries
from wavetank.frontends.hip.blocks import Blocks
from wavetank.frontends.hip.host_time import HostTime
from wavetank.frontends.hip.queues import Queue, Queues
from wavetank.frontends.hip.wire import Client, HipError

if TYPE_CHECKING:
    from wavetank.runtime import Device, Stream
    from wavetank.session.session import Session

Handler = TypeVar("Handler", bound=Callable[..., None])

# Each takes the process, then the call's arguments, with the members of a struct one by one.
HANDLERS: dict[str, Callable[..., None]] = {}

_FIRST_HANDLE = 0xA0000


def call(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


class Process:
    def __init__(self, session: "Session", client: Client) -> None:
        self.session, self.client = session, client
        self.handles = itertools.count(_FIRST_HANDLE, 16)
        self.binaries = Binaries(client, self.handles)
        self.host_time = HostTime()
        self.choices: dict[str, int] = {}  # What the program has set and can ask for again.
        self.contexts: Counter[int] = Counter()  # The depth of each thread's stack of them.
        self.fault: HipError | None = None  # After a kernel's fault, calls fail until the device is reset.
        self.name = ""  # Of the call in progress.
        self.thread = 0  # The one that made it.

    @functools.cached_property
    def device(self) -> "Device":
        device = self.session.device(self.binaries.targets())
        if self.session.mode == "profile":
            self.host_time.follow(device.clock)
        return device

    @functools.cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.device, self.client, blank=self.session.mode == "check")

    @functools.cached_property
    def queues(self) -> Queues:
        return Queues(self.device, self.handles)

    def queue(self, stream: int) -> Queue:
        return self.queues[self._resolved(stream)]

    def enter(self, stream: int, if_missing: str = "ContextIsDestroyed") -> "Stream":
        """The stream, ready for a command. Calls differ in their error for one that does not exist."""
        return self.queues.enter(self._resolved(stream), if_missing)

    def _resolved(self, handle: int) -> int:
        return self.queues.resolve(handle, self.thread, per_thread=self.name.endswith("_spt"))
