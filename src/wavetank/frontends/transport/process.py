"""What any runtime keeps for one process of a program, and how its calls send work and wait."""

import functools
import itertools
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic_ns
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from wavetank.frontends.transport import procfs
from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.blocks import Blocks
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.pacing import Cohort, Member
from wavetank.frontends.transport.queries import Queries
from wavetank.frontends.transport.watch.callers import Caller, Callers, ScriptCaller
from wavetank.frontends.transport.watch.guards import Guards
from wavetank.frontends.transport.wire import CallError, Client, require
from wavetank.frontends.transport.work import Work
from wavetank.record.events import Scope
from wavetank.sanitizer.between import clocks
from wavetank.sanitizer.between.wording import HOST, Terms
from wavetank.system.queue import Queue
from wavetank.system.signals import Signal
from wavetank.system.system import System

if TYPE_CHECKING:
    from wavetank.frontends.transport.watch.host import Watch
    from wavetank.runtime import Device
    from wavetank.session.session import Session

ACCESS = "__hostAccess"  # What the guards call.

_FIRST_HANDLE = 0xA0000

Part = TypeVar("Part")


class Entry(NamedTuple):
    """A call. Its handler takes the process, then the arguments, with a struct's members one by one."""

    name: str
    handler: Callable[..., None]
    arguments: struct.Struct


class Process(ABC):
    terms: Terms  # For the fixes of races.

    def __init__(self, session: "Session", client: Client) -> None:
        self.session, self.client = session, client
        self.handles = itertools.count(_FIRST_HANDLE, 16)
        self.agents = Agents(client)
        self.fault: CallError | None = None  # After a kernel's fault, calls fail until the device is reset.
        self.started_work: Work | None = None
        self.cohort = Cohort()  # Its server's, once it has one.
        self.is_checked = session.mode == "check"
        self.guards, self._callers = Guards(client, self.agents), Callers(client.pid)
        self.started_watch: Watch | None = None
        self.at_end = (
            ExitStack()
        )  # For what must not outlast the process, such as files that others can open.
        self._made: dict[object, Any] = {}
        # By thread, where a script that uses PyTorch's device is.
        self.script_lines: dict[int, ScriptCaller] = {}
        self.scopes: dict[int, Scope] = {}
        self.default_scope: Scope | None = None  # None unless it does.
        # Of the call in progress.
        self.name, self.stack = "", b""
        self.thread = self.now = 0
        self.goal: Goal | None = None

    @abstractmethod
    def look_up(self, name: str) -> Entry:
        """One that is not simulated has a handler that says so."""

    @abstractmethod
    def describe(self, error: CallError) -> tuple[str, int]:
        """The API's name for it, and what a call returns."""

    @abstractmethod
    def targets(self) -> list[str]:
        """Those that the program has code for, as far as that shows."""

    def is_misuse(self, error: CallError) -> bool:
        """Whether `check` counts this failure of the call in progress as a bug."""
        return False

    def survives_faults(self) -> bool:
        """Whether the call in progress still works after a kernel's fault."""
        return self.name.startswith("__")

    def end_thread(self) -> None:
        """The calling thread ends."""
        self.script_lines.pop(self.thread, None)
        self.scopes.pop(self.thread, None)
        if self.started_watch is not None:
            self.started_watch.turn(self.thread)

    def part(self, kind: Callable[[Self], Part]) -> Part:
        """The one object of this class that the process has. It is made on first use."""
        if kind not in self._made:
            self._made[kind] = kind(self)
        part: Part = self._made[kind]
        return part

    @functools.cached_property
    def devices(self) -> "list[Device]":
        devices = self.session.devices(self.targets())
        devices[0].system.listeners.append(self.session.observe)
        if self.is_checked:
            devices[0].system.check_order(self.terms)
        return devices

    @functools.cached_property
    def system(self) -> System:
        return self.devices[0].system

    @functools.cached_property
    def blocks(self) -> Blocks:
        self.cohort.memories[self.client.pid] = self.system.memory
        self.at_end.callback(self.cohort.memories.pop, self.client.pid, None)
        return Blocks(self.devices[0], self.client, self.agents, blank=self.is_checked)

    def available(self, gpu: int) -> int:
        """The bytes that no process has, though only its own allocations can make one run out.

        What running kernels hold is left out, since it would depend on the host's speed.
        """
        memories, own = self.cohort.memories.copy().items(), self.system.memory
        others = (each.charged(gpu) for pid, each in memories if each is not own and procfs.is_alive(pid))
        return max(own.free_between_launches(gpu) - sum(others), 0)

    @functools.cached_property
    def work(self) -> Work:
        self.started_work = Work(self.session, self.client, self.system, self.blocks, self.agents)
        if self.session.mode == "profile" and len(self.devices) > 1:
            self._join(self.started_work)
        return self.started_work

    @functools.cached_property
    def queries(self) -> Queries:
        return Queries(self.work, self.system)

    @property
    def is_linked(self) -> bool:
        """Whether it shares memory or events with another process."""
        return self.work.outsiders.is_linked

    @is_linked.setter
    def is_linked(self, is_linked: bool) -> None:
        self.work.outsiders.is_linked = is_linked
        self._join(self.work)

    def _join(self, work: Work) -> None:
        if work.outsiders.member is None:
            work.outsiders.member = Member(self.cohort, self.system, self.client.pid)
            self.at_end.callback(self._leave, work.outsiders.member)

    def _leave(self, member: Member) -> None:
        self.session.tally.shares_clock = member.leave()

    @functools.cached_property
    def watch(self) -> "Watch":
        """Only under `check`."""
        from wavetank.frontends.transport.watch.host import Watch

        self.started_watch = Watch(self.system, self.work, self.blocks, self.guards, self.agents)
        return self.started_watch

    @property
    def time(self) -> int:
        """On the program's monotonic clock, in nanoseconds."""
        return self.now if self.session.mode == "profile" else monotonic_ns()

    @property
    def caller(self) -> Caller:
        return self._callers.of(HOST, self.stack) if self.name == ACCESS else self.caller_of(self.deed)

    def caller_of(self, deed: str) -> Caller:
        if line := self.script_lines.get(self.thread):
            return replace(line, name="a copy" if deed.startswith("hipMemcpy") else deed)
        return self._callers.of(deed, self.stack)

    @property
    def scope(self) -> Scope | None:
        return self.scopes.get(self.thread, self.default_scope)

    @property
    def deed(self) -> str:
        """What a finding calls the call in progress."""
        return self.name.removesuffix("_spt")

    def begin(self, queue: Queue, deed: str | None = None) -> Queue:
        """The queue, ready for a command. Findings call that `deed`, if the call's name would not do."""
        if self.is_checked:
            self.watch.sends(self.thread, self.caller_of(deed) if deed else self.caller)
        self.order_implicitly(queue)
        self.work.begin(queue, self.now)
        return queue

    def before_kernel(self, queue: Queue, arguments: bytes) -> None:
        """Only a process that has registered memory needs it."""
        registry = self.blocks.registry
        registry.bring_in(arguments)
        queue.call(lambda _: registry.exchange())

    def after_kernel(self, queue: Queue) -> None:
        if self.is_checked:
            self.watch.expect_any()
        if registry := self.blocks.registry:
            queue.call(lambda _: registry.give_back())

    def order_implicitly(self, queue: Queue) -> None:  # noqa: B027
        """Make the queue wait for whatever the API puts before its next command."""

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
        self._stay_for(self.system.processor.busy_queues, then)
        self._learn(lambda: self.system.check_order().all_ended())

    def wait_for_signal(self, signal: Signal | None) -> None:
        self.goal = Goal(signal=signal)
        self._learn(lambda: signal.known if signal else clocks.NOTHING)

    def require_ended(self, queues: Sequence[Queue], signal: Signal | None = None) -> None:
        """For a query."""
        require(self.queries.ask(replace(Goal.of(queues), signal=signal)), "NotReady")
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
