"""Runs launches for their results alone, as fast as it can: with the JIT, on several threads if that pays."""

import os
from weakref import WeakKeyDictionary, WeakSet

from wavetank.engine import interpreter
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.request import Request
from wavetank.engine.interpreter import BETWEEN_CHECKPOINTS, LONG_TURN, Scheduler
from wavetank.engine.jit.tier import Jit
from wavetank.engine.program import Program
from wavetank.engine.threads import parallel
from wavetank.support import progress

_KEPT_EXECUTIONS = 32
_MOST_THREADS = 64


def host_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, _MOST_THREADS)


class Runner:
    """One for each device. Its user holds the device's lock."""

    def __init__(self) -> None:
        self.shared_launches = 0  # Those that several threads have completed.
        self._jits: WeakKeyDictionary[Program, Jit] = WeakKeyDictionary()
        self._unshareable: WeakSet[Program] = WeakSet()  # Their threads have conflicted.
        self._kept: dict[object, tuple[Execution, Scheduler]] = {}  # Set-up would dwarf a short launch.

    def jit(self, program: Program) -> Jit:
        if (jit := self._jits.get(program)) is None:
            jit = self._jits[program] = Jit()
        return jit

    def run(self, request: Request, slots: int, threads: int | None) -> int:
        """Run every workgroup to its end. Returns the number of wave-instructions."""
        key = (
            request.program,
            request.geometry,
            request.lds_bytes,
            request.scratch_bytes,
            request.overreads,
            slots,
        )
        execution, scheduler = self._kept.pop(key, None) or (Execution(request, slots), None)
        execution.request, jit = request, self.jit(request.program)
        with execution:
            if scheduler is None or scheduler.plan is not execution.plan:
                scheduler = interpreter.new_scheduler(execution)
            else:
                scheduler.rewind()
            is_short = _advance(execution, scheduler, jit)
            if not is_short:
                self._run_long(execution, scheduler, jit, threads or host_threads())
        if is_short and execution.is_repeatable:
            if len(self._kept) == _KEPT_EXECUTIONS:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = execution, scheduler
        return scheduler.executed

    def _run_long(self, execution: Execution, scheduler: Scheduler, jit: Jit, threads: int) -> None:
        program, total = execution.program, execution.plan.group_count
        with progress.task(f"Running {program.kernel.source_name}", total) as task:

            def report(groups: int, shared: int = 0) -> None:
                task.done, task.note = groups, f"{(scheduler.executed + shared) / 1e6:,.0f} M instructions"

            def run_to(stop: int) -> None:
                scheduler.stop = stop
                while not _advance(execution, scheduler, jit):
                    report(scheduler.finished)

            if threads > 1 and scheduler.turn == LONG_TURN and program not in self._unshareable:
                run_to(scheduler.started)  # A group that makes way for others moves `stop` to the end.
                job = _job(execution, scheduler, jit, threads)
                if total - job.first_group > 1 and parallel.pays(job):
                    jit.prepare(program)
                    if (shared := parallel.run(job, report)) is not None:
                        scheduler.executed += shared
                        self.shared_launches += 1
                        return
                    was_strict = not execution.plan.dispatch.reads_whole_pages
                    run_to(total)
                    # The threads may have stopped only for the program's first read past an allocation.
                    if not (was_strict and execution.plan.dispatch.reads_whole_pages):
                        self._unshareable.add(program)
                    return
            run_to(total)


def _advance(execution: Execution, scheduler: Scheduler, jit: Jit) -> bool:
    if jit.is_eager:
        jit.look(execution.program, 0)
    if jit.tier:
        scheduler.tier = jit.tier
    before = scheduler.executed
    is_done = interpreter.advance(execution, scheduler, BETWEEN_CHECKPOINTS)
    jit.look(execution.program, scheduler.executed - before)
    return is_done


def _job(execution: Execution, scheduler: Scheduler, jit: Jit, threads: int) -> parallel.Job:
    done, budget = scheduler.finished, execution.request.instruction_budget
    work = scheduler.executed * (execution.plan.group_count - done) // done
    return parallel.Job(execution, jit, done, work, (budget or 2**63) - scheduler.executed, threads)
