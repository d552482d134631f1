"""Tells work that will never end from work that is slow, or that waits for someone who could still act."""

import time

from wavetank.frontends.transport.agents import Agents
from wavetank.frontends.transport.goal import Goal
from wavetank.frontends.transport.outsiders import Outsiders
from wavetank.frontends.transport.pacing import TURN
from wavetank.frontends.transport.polling import PATIENCE
from wavetank.system.system import System

# In seconds.
_STUCK_PATIENCE = 10.0  # For a host that could still set a waiting kernel free.
_PRESSING = 0.2  # For a kernel that ends no workgroup, and so may be waiting for the host.


class Deadlocks:
    def __init__(self, system: System, agents: Agents, outsiders: Outsiders) -> None:
        self._processor, self._agents, self._outsiders = system.processor, agents, outsiders
        self._progress, self._progressed = 0, time.monotonic()

    def restart(self) -> None:
        """The host has done something that may let the work go on."""
        self._progressed = time.monotonic()

    def seconds_without_progress(self) -> float:
        if self._progress != self._processor.progress:
            self._progress, self._progressed = self._processor.progress, time.monotonic()
        return time.monotonic() - self._progressed

    @property
    def seems_to_wait(self) -> bool:
        return self.seconds_without_progress() > _PRESSING

    @property
    def has_waited_in_vain(self) -> bool:
        return self.seconds_without_progress() > _STUCK_PATIENCE

    def is_hopeless(self, goal: Goal) -> bool:
        """Every queue waits for a signal. That is a deadlock once no thread could act for a while."""
        processor, others = self._processor, self._outsiders
        # A host function may have returned since the last step.
        is_free = not (processor.is_busy and processor.is_blocked)
        may_act = is_free or others.host_may_signal() or others.peer_may_act()
        is_sure = not (goal.may_give_up or others.waiting_threads or others.is_linked)
        return others.seconds_idle(may_act, processor.progress) > (PATIENCE if is_sure else _STUCK_PATIENCE)

    def judge_kernels(self, host_is_blocked: bool) -> None:
        """Under `check`: end those that spin, if nobody could set them free."""
        processor, others, is_overdue = self._processor, self._outsiders, self.has_waited_in_vain
        if not processor.are_all_stuck() or self._agents.runs_function:
            return
        if others.is_linked:
            may_act = not host_is_blocked or others.peer_may_act()
            if others.seconds_idle(may_act, processor.progress) > _STUCK_PATIENCE:
                processor.end_stuck_kernels()
            time.sleep(TURN)  # The process that they wait for needs our core more.
        elif is_overdue or (host_is_blocked and not others.host_may_write()):
            processor.end_stuck_kernels()
