"""Runs launches for their results alone, as fast as it can: with the JIT, on several threads if that pays."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from wavetank.engine.dispatch.request import Request
from wavetank.engine.interpreter import LONG_TURN, Interpretation
from wavetank.engine.jit.tier import Jit
from wavetank.engine.program import Program
from wavetank.engine.threads import parallel
from wavetank.support import progress

_MOST_THREADS = 64


def host_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, _MOST_THREADS)


@dataclass
class History:
    """What the runs of one kernel leave for the next."""

    jit: Jit = field(default_factory=Jit)
    shared_launches: int = 0  # Those that several threads have completed.
    has_conflicted: bool = False  # Its threads have touched the same memory.


def history(program: Program) -> History:
    return program.derived(_new_history)


def _new_history(program: Program) -> History:
    return History()


class Run(Interpretation):
    """One that `is_reusable` can be entered again, with a `request` that differs only in its arguments."""

    def __init__(self, request: Request, slots: int) -> None:
        super().__init__(request, slots)
        self.threads: int | None = None  # The most host threads.
        self.may_rehearse = True  # Whether the host would miss writes to shared pages that are taken back.
        self.is_reusable = False
        self._history = history(request.program)

    def advance(self, instructions: int) -> bool:
        jit, program, scheduler = self._history.jit, self.execution.program, self.scheduler
        if jit.is_eager:
            jit.look(program, 0)
        if jit.tier:
            scheduler.tier = jit.tier
        before = self.executed
        is_done = super().advance(instructions)
        jit.look(program, self.executed - before)
        return is_done

    def slices(self) -> Iterator[None]:
        self.is_reusable = False
        if self.advance(self.slice_length):
            self.is_reusable = self.execution.is_repeatable  # A long run gains nothing from it.
            return
        with self.task() as task:
            yield
            threads = self.threads or host_threads()
            if threads > 1 and self.scheduler.turn == LONG_TURN and not self._history.has_conflicted:
                yield from self._on_threads(threads, task)
            else:
                yield from self._up_to(self.execution.plan.group_count, task)

    def _up_to(self, group: int, task: progress.Task) -> Iterator[None]:
        self.scheduler.stop = group
        while not self.advance(self.slice_length):
            self.report(task)
            yield

    def _on_threads(self, threads: int, task: progress.Task) -> Iterator[None]:
        """Their work is one slice, since it may all have to be taken back."""
        plan = self.execution.plan
        # A group that makes way for others moves `stop` to the end.
        yield from self._up_to(self.scheduler.started, task)
        job = self._job(threads)
        if plan.group_count - job.first_group <= 1 or not parallel.pays(job):
            yield from self._up_to(plan.group_count, task)
            return

        def report(groups: int, shared: int) -> None:
            task.done, task.note = groups, f"{(self.executed + shared) / 1e6:,.1f} M instructions"

        job.jit.prepare(self.execution.program)
        if (shared := parallel.run(job, report)) is not None:
            self.scheduler.executed = self._executed = self.executed + shared
            self._history.shared_launches += 1
            return
        was_strict = not plan.dispatch.reads_whole_pages
        yield from self._up_to(plan.group_count, task)
        # The threads may have stopped only for the program's first read past an allocation.
        self._history.has_conflicted = not (was_strict and plan.dispatch.reads_whole_pages)

    def _job(self, threads: int) -> parallel.Job:
        done, budget = self.finished_groups, self.execution.request.instruction_budget
        work = self.executed * (self.execution.plan.group_count - done) // done
        left = (budget or 2**63) - self.executed
        return parallel.Job(self.execution, self._history.jit, done, work, left, threads, self.may_rehearse)
