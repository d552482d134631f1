"""What the runtime keeps for one process of a program, and the table of calls that act on it."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from wavetank.frontends.hip.agents import Agents
from wavetank.frontends.hip.binaries import Binaries
from wavetank.frontends.hip.blocks import Blocks
from wavetank.frontends.hip.goal import Goal
from wavetank.frontends.hip.queues import Stream, Streams
from wavetank.frontends.hip.wire import Client, HipError, require
from wavetank.frontends.hip.work import Work
from wavetank.system.queue import Queue

if TYPE_CHECKING:
    from wavetank.runtime import Device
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
        self.agents = Agents(client)
        self.choices: dict[str, int] = {}  # What the program has set and can ask for again.
        self.contexts: Counter[int] = Counter()  # The depth of each thread's stack of them.
        self.fault: HipError | None = None  # After a kernel's fault, calls fail until the device is reset.
        self.started_work: Work | None = None
        # Of the call in progress.
        self.name = ""
        self.thread = self.now = 0
        self.goal: Goal | None = None

    @functools.cached_property
    def device(self) -> "Device":
        device = self.session.device(self.binaries.targets())
        device.system.listeners.append(self.session.observe)
        return device

    @functools.cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.device, self.client, self.agents, blank=self.session.mode == "check")

    @functools.cached_property
    def streams(self) -> Streams:
        return Streams(self.device.system, self.device.gpu, self.handles)

    @functools.cached_property
    def work(self) -> Work:
        self.started_work = Work(self.session, self.client, self.device.system, self.blocks, self.agents)
        return self.started_work

    def stream(self, handle: int, if_missing: str = "ContextIsDestroyed") -> Stream:
        """Calls differ in their error for one that does not exist."""
        resolved = self.streams.resolve(handle, self.thread, per_thread=self.name.endswith("_spt"))
        return self.streams.find(resolved, if_missing)

    def enter(self, stream: Stream) -> Queue:
        """Its queue, ready for a command."""
        queue = self.streams.enter(stream.queue)
        self.work.begin(queue, self.now)
        return queue

    def wait_for(self, queues: Sequence[Queue], then: Callable[[], None] | None = None) -> None:
        """The call returns when what they hold has ended, and `then` is done. It is a handler's last act."""
        work = self.started_work
        if work is not None and work.ran_ahead:
            work.ran_ahead.difference_update(queues)
        if work is not None and not work.is_idle:
            self.goal = Goal.of(queues, then)
        elif then is not None:
            then()

    def wait_for_all(self, then: Callable[[], None] | None = None) -> None:
        if self.started_work is not None:
            self.started_work.ran_ahead.clear()
        self.wait_for(self.device.system.processor.busy_queues, then)

    def require_reached(self, goal: Goal) -> None:
        """For a query."""
        require(self.work.ask(goal), "NotReady")
        self.learn_of_fault()

    def learn_of_fault(self) -> None:
        if (fault := self.work.fault) is not None:
            self.fault, self.work.fault = fault, None
            self.work.drop_all()
            raise fault
