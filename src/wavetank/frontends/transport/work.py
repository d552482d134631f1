"""When a process's device does its work: while the host waits, asks, or is elsewhere.

One thread answers the calls and steps the command processor, so neither needs a lock. Untimed work starts at
once, since it runs in the order of the calls whenever it starts. Work that could overlap in different ways,
because it is timed or because a kernel waits, goes on only while the host waits for something. Under `check`,
work that the host could race with is held back a while too, so that the host's accesses come first.
"""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.blocks import Blocks
from wavetank.frontends.transport.deadlocks import Deadlocks
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.host_time import HostTime
from wavetank.frontends.transport.outsiders import Outsiders
from wavetank.frontends.transport.pacing import TURN, Member
from wavetank.frontends.transport.polling import PATIENCE, PollDetector
from wavetank.frontends.transport.wire import CallError, Client, Gone, Order
from wavetank.support.errors import BudgetExceeded, Error, KernelFault, UnsupportedInstruction
from wavetank.system.queue import RING_PACKETS, Queue
from wavetank.system.system import System

if TYPE_CHECKING:
    from wavetank.session.session import Session

# In seconds.
_EXCHANGE_GAP = _SHORT_FUNCTION = 0.001
_BLOCKED_FUNCTION = 0.05  # A host function that takes longer may be waiting for the program.
# AMD's HIP nearly always has a handler pending, and one that has run may hide a race of the host's.
_CHECKED_PATIENCE = 0.1
_HELD_FOR_HANDLER = 0.05  # One that takes longer may want a lock that a waiting thread holds.

_BACKLOG = RING_PACKETS // 2  # A call that leaves more packets in a queue waits for half of them.
_SLOW_FUNCTION = (
    f"a host function took over {PATIENCE} s and other streams went on meanwhile, so their cycles may differ "
    "between runs"
)
_FUNCTION_DEADLOCK = (
    "deadlock: a host function waits in {} for work that waits for the function; "
    "HIP allows no calls in a host function, so leave this one to a thread of the program's"
)
_SHARED_GPU = "kernels of several processes overlap on one GPU, and each is timed as if it had that to itself"
_RAN_AHEAD = (
    "the device went on while the host only seemed to wait, so the cycles of streams that overlap may differ "
    "between runs; wait with hipStreamSynchronize or hipEventSynchronize to prevent that"
)


class ProgramSignals(NamedTuple):
    """Of a runtime whose program sets signals itself and has handlers for them, as under HSA."""

    sleepers_word: int  # As in `Outsiders`.
    after_step: Callable[[], None]
    others_may_set: Callable[[], bool]  # One that has a handler, so that `after_step` is due with no work.
    expects_callback: Callable[[], bool]


class Work:
    def __init__(
        self, session: "Session", client: Client, system: System, blocks: Blocks, agents: Agents
    ) -> None:
        self._session, self._client, self._system, self._blocks = session, client, system, blocks
        self._processor, self._agents = system.processor, agents
        self._host_time = HostTime(system.chip.clock_mhz) if session.mode == "profile" else None
        self.detector = PollDetector(client.pid, blocks, agents)
        self.fault: CallError | None = None  # The host learns of it when it next waits or asks.
        self.backlog: Goal | None = None
        self.holds = False  # Untimed work, until the host waits or has long been elsewhere.
        self._is_released = False
        self._pressed_at, self._function_patience = -1, PATIENCE
        # They moved because the host was slow, and it has not waited since.
        self.ran_ahead: set[Queue] = set()
        self._next_exchange = 0.0
        self._cut_short: list[Queue] = []
        self._has_acted = False  # This call has sent work, or moved some on.
        self.is_blocked = False  # The last step found nothing to do.
        self.outsiders = Outsiders(client.pid, agents, blocks)
        self._deadlocks = Deadlocks(system, agents, self.outsiders)
        self._signals: ProgramSignals | None = None

    def serve(self, signals: ProgramSignals) -> None:
        self._signals, self.outsiders.sleepers_word = signals, signals.sleepers_word
        self.detector.awaits_callback = signals.expects_callback
        if self._session.mode == "check":
            self.detector.least_patience = _CHECKED_PATIENCE
        self._function_patience = _HELD_FOR_HANDLER if self._session.mode == "profile" else 0

    @property
    def is_idle(self) -> bool:
        """Whether the host has seen the end of all its work, so that a wait would change nothing."""
        return not (self._processor.is_busy or self.fault or self._agents.holds_prints)

    @property
    def stands_still(self) -> bool:
        """Whether it seems to wait for the host."""
        return self.is_blocked or (self._processor.may_wait and self._deadlocks.seems_to_wait)

    # Within a call.

    def begin(self, queue: Queue, now: int) -> None:
        """A command is about to go into the queue, at this time of the program's."""
        self._has_acted, self.is_blocked = True, False
        if self.outsiders.member is not None:
            self.outsiders.member.sends()
        if self._host_time is not None:
            self._host_time.stamp(queue, now)
            if self.ran_ahead - {queue}:
                self._session.notice(_RAN_AHEAD)
        self.limit(queue)

    def limit(self, queue: Queue) -> None:
        if len(queue.pending) > _BACKLOG:
            self.backlog = Goal([(queue, queue.write_index - _BACKLOG // 2)])

    def pursue(self, goal: Goal, seconds: float, functions_call: str | None) -> bool:
        """Work toward it for so long, or for one step at least. Returns whether the wait is over.

        `functions_call` names the call if a host function has made it, and so cannot return meanwhile.
        """
        clock, end = self._system.clock, time.monotonic() + seconds
        clock.host_waits = True
        clock.host_may_send = self._session.settings.sample and self.outsiders.host_may_write()
        while self.fault is None and not goal.is_reached:
            if self.outsiders.member is not None:
                self.outsiders.member.waits()
            blocked_call = None if goal.has_work_ended else functions_call
            if not self.step(host_is_blocked=True, functions_call=blocked_call):
                # A call holds the program's clock, which would slow a function that sleeps.
                self._agents.take_returns(
                    max(self._agents.function_started + _SHORT_FUNCTION - time.monotonic(), 0)
                )
                if self._agents.runs_function:
                    return False
                if self.is_blocked and self.outsiders.can_signal and not goal.is_reached:
                    self._judge_blockage(goal)
                    return goal.is_reached
            if goal.is_exit and self._deadlocks.has_waited_in_vain and self._processor.may_wait:
                self.abandon()
            if time.monotonic() >= end and not goal.is_reached and self.fault is None:
                self._agents.flush_prints()
                return False
        self.reach(goal)
        return True

    def _judge_blockage(self, goal: Goal) -> None:
        """Every queue waits for a signal."""
        if goal.is_exit and not self.outsiders.is_linked and self._processor.is_blocked:
            self.abandon()
        elif self._deadlocks.is_hopeless(goal):
            self._fail(self._processor.give_up_waiting())
            if self._signals is not None:
                self._signals.after_step()

    def _fail(self, error: Error) -> None:
        self._session.tally.add_fault(str(error), is_kernels=False)
        self.fault = CallError("LaunchFailure")

    def is_quiet(self) -> bool:
        """Whether the work has gone as far as it surely can without the host."""
        agents = self._agents
        if agents.runs_function:
            return time.monotonic() - max(agents.function_started, agents.function_seen) > _BLOCKED_FUNCTION
        return (
            not self._processor.is_busy
            or self._processor.has_stalled
            or (self.outsiders.can_signal and self._processor.is_blocked)
        )

    def have_functions_run(self) -> bool:
        return not (self._agents.queued_functions or self._agents.runs_function) or self.is_quiet()

    def nudge(self) -> None:
        """The host polls."""
        if self.fault is None:
            self.step(host_is_blocked=False)

    def press_on(self) -> None:
        """With kernels that seem to wait but may only be long, unless that was last tried in vain."""
        processor = self._processor
        self._deadlocks.restart()
        while processor.is_busy and self._pressed_at != processor.progress and self.fault is None:
            if not self.step(host_is_blocked=False) or self._deadlocks.seems_to_wait:
                self._pressed_at = processor.progress

    def start_waiting(self) -> None:
        """The host may have written what a kernel waits for."""
        if self._processor.has_stalled:
            self._processor.forget_stalls()
        self._deadlocks.restart()
        self.is_blocked = False

    def reach(self, goal: Goal) -> None:
        self._system.clock.wait_until(goal.cycle)
        self._agents.flush_prints()

    def return_time(self, is_waiting: bool) -> int:
        """The earliest time of the program's at which a call returns, or lets another thread have a turn."""
        if self._host_time is None:
            return 0
        return self._host_time.time_of(self._processor.time if is_waiting else self._system.clock.host)

    def end_call(self) -> bool:
        """Returns whether work is pending, or something that has come of it."""
        if not self._processor.is_busy and self.fault is None:
            self.detector.writes_registered = False
        if self.is_idle:
            return False
        if self.fault is not None:
            self._processor.abort()  # A card would not have run what has been sent since.
        self._agents.prepare()
        if self.outsiders.member is not None and self._has_acted:
            self.outsiders.member.publish(self._session.timing)
        if self._has_acted:
            self._has_acted = self._is_released = False
            self.detector.restart()
            self._deadlocks.restart()
        return True

    # Between calls.

    def seconds_to_idle(self) -> float | None:
        """How long to wait for a call before `go_on`. None if there is nothing to go on with."""
        if not self._processor.is_busy:
            if self._signals is not None and self._signals.others_may_set():
                return TURN
            if self._agents.holds_prints and not self.fault:
                return max(self.detector.since + PATIENCE - time.monotonic(), 0)
            return self.detector.seconds_to_look() if self.fault else None
        if self._is_eager or self.detector.host_polls or self.outsiders.await_work:
            return _EXCHANGE_GAP if self.is_blocked or self._is_held else 0
        return min(self.detector.seconds_to_look(), TURN if self.outsiders.member else math.inf)

    def go_on(self) -> None:
        clock, detector = self._system.clock, self.detector
        clock.host_waits, clock.host_may_send = False, True
        if self._agents.runs_function:
            self._agents.take_returns()
        if self._signals is not None and self._signals.others_may_set():
            self._signals.after_step()
        if self._processor.is_busy and (self._is_eager or self.outsiders.await_work):
            self.step(host_is_blocked=False)
        elif self._processor.is_busy and detector.host_polls:
            self._serve_poller()
        elif (self._processor.is_busy or self.fault) and not detector.seconds_to_look():
            detector.look()
            self._is_released = True
            if self.fault and detector.host_polls:
                self.abort_program()
        if self._agents.holds_prints and (
            detector.host_polls or time.monotonic() - detector.since >= PATIENCE
        ):
            self._agents.flush_prints()

    def _serve_poller(self) -> None:
        """It may see a flag and read its clock at any time in the step."""
        self.ran_ahead.update(self._processor.busy_queues)
        self._tell_time(goes_on=True)
        self.step(host_is_blocked=False)
        self._system.clock.wait_until(self._processor.time)
        if not self._processor.is_busy:
            self._tell_time(goes_on=False)

    def _tell_time(self, goes_on: bool) -> None:
        if self._host_time is not None and self.detector.has_signs:
            self._agents.channel.order(Order.DEVICE_TIME, self.return_time(is_waiting=True), goes_on)
            self._agents.channel.confirm()

    def finish(self) -> None:
        """The program has gone without waiting. What it sent still counts, if that needs nothing of it."""
        self._agents.outlive_program()
        try:
            while self._processor.is_busy and not self._processor.has_stalled and self.step(False):
                pass
        finally:
            self.abandon()

    def abandon(self) -> None:
        if queues := [each for each in self._processor.busy_queues or self._cut_short if not each.is_own]:
            names = ", ".join(str(queue.name) for queue in queues)
            say = self._session.tally.add_unchecked if self._session.mode == "check" else self._session.notice
            say(f"the program ended before its work in {names} did, which is left out")
        self.drop_all()

    def drop_all(self) -> None:
        self._processor.abort()
        self._agents.queued_functions = 0

    @property
    def could_start(self) -> bool:
        return not (self._session.timing or self._processor.has_stalled)

    @property
    def _is_eager(self) -> bool:
        return self.could_start and (self._is_released or not self.holds)

    @property
    def _is_held(self) -> bool:
        """How far work got beside a host function would depend on the host. But a long one may need it."""
        agents = self._agents
        return agents.runs_function and time.monotonic() - agents.function_started < self._function_patience

    def step(self, host_is_blocked: bool, functions_call: str | None = None) -> bool:
        processor = self._processor
        self._has_acted |= self._agents.is_in_call
        if self._agents.runs_function:
            self._agents.take_returns()
        if self._agents.runs_function and not functions_call:
            if self._is_held:
                return False
            if self._host_time is not None and len(processor.busy_queues) > 1:
                self._session.notice(_SLOW_FUNCTION)
        if (member := self.outsiders.member) is not None and self._session.timing and not member.take_turn():
            return True
        try:
            self.is_blocked = not processor.step()
            if self.is_blocked and not self.outsiders.can_signal:
                if functions_call:
                    raise Error(_FUNCTION_DEADLOCK.format(functions_call))
                if host_is_blocked and not self._agents.runs_function:
                    raise processor.give_up_waiting()
        except (KernelFault, UnsupportedInstruction) as fault:  # Its event has told the session.
            self.fault = CallError(_error_of(fault))
        except Error as error:
            processor.abort()
            self._fail(error)
        except MemoryError:
            self._fail(Error("the host has too little memory for the work that the program has sent"))
        except Gone:
            self._cut_short = processor.dropped
            raise
        if processor.is_busy:
            self._look_after(host_is_blocked)
        if member is not None:
            self._tell_cohort(member)
        if self._signals is not None:
            self._signals.after_step()
        return not self.is_blocked

    def _tell_cohort(self, member: Member) -> None:
        member.publish(self._session.timing)
        if self._deadlocks.seconds_without_progress() < PATIENCE:
            member.is_stuck = False
        if member.shares_a_gpu:
            self._session.notice(_SHARED_GPU)
        if member.has_lost_patience:
            self._session.notice(_RAN_AHEAD)

    def _look_after(self, host_is_blocked: bool) -> None:
        """Of kernels that take more than a step."""
        if self._blocks.registry.is_mirrored and (started := time.monotonic()) >= self._next_exchange:
            self._blocks.registry.exchange()
            now = time.monotonic()
            self._next_exchange = now + max(_EXCHANGE_GAP, 10 * (now - started))
        if self._session.mode == "check":
            self._deadlocks.judge_kernels(host_is_blocked)

    def abort_program(self) -> None:
        """It waits for work that will never be done. A card's fault aborts its process too."""
        self._agents.flush_prints()
        channel = self._agents.channel
        channel.abort(self._session.tally.faults)
        channel.flush()
        self.fault = None


def _error_of(fault: Error) -> str:
    if isinstance(fault, BudgetExceeded):
        return "LaunchTimeOut"
    return "IllegalAddress" if isinstance(fault, KernelFault) and fault.is_bad_address else "LaunchFailure"
