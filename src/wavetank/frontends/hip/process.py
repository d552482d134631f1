"""What the runtime keeps for one process of a program, and the table of calls that act on it."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from wavetank.frontends.hip.agents import Agents
from wavetank.frontends.hip.binaries import Binaries
from wavetank.frontends.hip.blocks import Blocks
from wavetank.frontends.hip.goal import Goal
from wavetank.frontends.hip.queues import Stream, Streams
from wavetank.frontends.hip.watch.callers import Caller, Callers
from wavetank.frontends.hip.watch.guards import Guards
from wavetank.frontends.hip.wire import Client, HipError, require
from wavetank.frontends.hip.work import Work
from wavetank.sanitizer.between import clocks
from wavetank.sanitizer.between.wording import HOST, Terms
from wavetank.system.queue import Queue
from wavetank.system.signals import Signal

if TYPE_CHECKING:
    from wavetank.frontends.hip.watch.host import Watch
    from wavetank.runtime import Device
    from wavetank.session.session import Session

Handler = TypeVar("Handler", bound=Callable[..., None])

# Each takes the process, then the call's arguments, with the members of a struct one by one.
HANDLERS: dict[str, Callable[..., None]] = {}

ACCESS = "__hipHostAccess"  # What the guards call.

_FIRST_HANDLE = 0xA0000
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
        self.is_checked = session.mode == "check"
        self.guards, self._callers = Guards(client, self.agents), Callers(client.pid)
        self.started_watch: Watch | None = None
        # Of the call in progress.
        self.name, self.stack = "", b""
        self.thread = self.now = 0
        self.goal: Goal | None = None

    @functools.cached_property
    def device(self) -> "Device":
        device = self.session.device(self.binaries.targets())
        device.system.listeners.append(self.session.observe)
        if self.is_checked:
            device.system.check_order(_TERMS)
        return device

    @functools.cached_property
    def blocks(self) -> Blocks:
        return Blocks(self.device, self.client, self.agents, blank=self.is_checked)

    @functools.cached_property
    def streams(self) -> Streams:
        return Streams(self.device.system, self.device.gpu, self.handles)

    @functools.cached_property
    def work(self) -> Work:
        self.started_work = Work(self.session, self.client, self.device.system, self.blocks, self.agents)
        return self.started_work

    @functools.cached_property
    def watch(self) -> "Watch":
        """Only under `check`."""
        from wavetank.frontends.hip.watch.host import Watch

        self.started_watch = Watch(self.device.system, self.work, self.blocks, self.guards, self.agents)
        return self.started_watch

    @property
    def caller(self) -> Caller:
        return self._callers.of(HOST if self.name == ACCESS else self.name.removesuffix("_spt"), self.stack)

    def stream(self, handle: int, if_missing: str = "ContextIsDestroyed") -> Stream:
        """Calls differ in their error for one that does not exist."""
        resolved = self.streams.resolve(handle, self.thread, per_thread=self.name.endswith("_spt"))
        return self.streams.find(resolved, if_missing)

    def enter(self, stream: Stream) -> Queue:
        """Its queue, ready for a command."""
        if self.is_checked:
            self.watch.sends(self.thread, self.caller)
        queue = self.streams.enter(stream.queue)
        self.work.begin(queue, self.now)
        return queue

    def wait_for(self, queues: Sequence[Queue], then: Callable[[], None] | None = None) -> None:
        """The call returns when what they hold has ended, and `then` is done. It is a handler's last act."""
        self._stay_for(queues, then)
        self._learn(lambda: _ends(queues))

    def wait_while_it_moves(self, queue: Queue) -> None:
        """As `wait_for`, but not for work that needs the host."""

        def then() -> None:
            if queue.pending:
                self.work.press_on()
            self.has_seen(_ends([queue]))

        self.goal = Goal(then=then, until=lambda: not queue.pending or self.work.is_quiet())

    def _stay_for(self, queues: Sequence[Queue], then: Callable[[], None] | None) -> None:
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
        self._stay_for(self.device.system.processor.busy_queues, then)
        self._learn(lambda: self.device.system.check_order().all_ended())

    def wait_for_signal(self, signal: Signal | None) -> None:
        self.goal = Goal(signal=signal)
        self._learn(lambda: signal.known if signal else clocks.NOTHING)

    def require_ended(self, queues: Sequence[Queue], signal: Signal | None = None) -> None:
        """For a query."""
        require(self.work.ask(replace(Goal.of(queues), signal=signal)), "NotReady")
        self.learn_of_fault()
        self.has_seen(signal.known if signal else _ends(queues))

    def has_seen(self, clock: clocks.Clock) -> None:
        if self.is_checked:
            self.watch.waits(self.thread, clock)

    def _learn(self, ended: Callable[[], clocks.Clock]) -> None:
        """Host functions run first where they can, so that they are not taken to have been told of it."""
        if not self.is_checked:
            return
        self.watch.turn(self.thread)
        if (goal := self.goal) is None:
            self.has_seen(ended())
            return

        def then() -> None:
            self.has_seen(ended())
            if goal.then is not None:
                goal.then()

        self.goal = replace(goal, then=then, until=self.work.have_functions_run)

    def learn_of_fault(self) -> None:
        if (fault := self.work.fault) is not None:
            self.fault, self.work.fault = fault, None
            self.work.drop_all()
            raise fault


def _ends(queues: Sequence[Queue]) -> clocks.Clock:
    return clocks.join_all(queue.strand.ended for queue in queues if queue.strand)
