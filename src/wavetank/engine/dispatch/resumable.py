"""The one loop that serves running kernels, whatever executes their instructions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Self

from wavetank.engine.dispatch import faults
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.request import Request
from wavetank.semantics.state import Wave
from wavetank.support import progress
from wavetank.support.errors import KernelFault


class Resumable(ABC):
    """Native code runs until a wave needs the host or a slice ends, and then goes on where it stopped.

    The interpreter, the checks, the timing model and the survey are its kinds. Each is a context manager.
    """

    verb = "Running"
    slice_length = 200_000  # In instructions: about a millisecond, or a fifth of a second of the slowest.
    is_timed = False  # If so, it is on a chip whose clock moves all its kernels on together.
    has_company = False  # Other work has run between its slices.
    stalls = 0  # How often every wave has been proved to wait for a write that none of them makes.

    def __init__(self, request: Request, slots: int, silent: bool = False) -> None:
        """`slots` workgroups can be resident at once. What a `silent` kernel prints is dropped."""
        self.execution = Execution(request, slots, silent)

    def __enter__(self) -> Self:
        try:
            self.execution.open()
            self._set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.execution.close()

    @property
    @abstractmethod
    def executed(self) -> int:
        """Wave-instructions so far."""

    @property
    @abstractmethod
    def finished_groups(self) -> int: ...

    @property
    def changes(self) -> int:
        """It grows with what the kernel does that could end another's wait, as far as that is known."""
        return self.finished_groups

    def give_up(self) -> None:
        """Nothing will come for the waves that wait."""
        raise faults.report(KernelFault, self.execution.request, None, "it waits for ever")

    @abstractmethod
    def _set_up(self) -> None:
        """Called once the execution has its plan."""

    @abstractmethod
    def _run(self, until: int) -> Wave | None:
        """Execute until `executed` reaches this at most. Returns the last wave, or None if all have ended."""

    def _attend(self, wave: Wave, until: int) -> bool:
        """Do what the wave and its kernel need of the host. Returns whether the slice may go on."""
        self.execution.attend(wave, self.executed)
        return self.executed < until

    def advance(self, instructions: int) -> bool:
        """Run at most so many more instructions. Returns whether all waves have ended."""
        until, budget = self.executed + instructions, self.execution.request.instruction_budget
        while wave := self._run(until if budget is None else min(until, budget + 1)):
            if not self._attend(wave, until):
                return False
        return True

    def slices(self) -> Iterator[None]:
        """Run to the end, and give way between slices."""
        if not self.advance(self.slice_length):
            with self.task() as task:
                while True:
                    self.report(task)
                    yield
                    if self.advance(self.slice_length):
                        return

    def finish(self) -> None:
        for _ in self.slices():
            pass

    def task(self) -> AbstractContextManager[progress.Task]:
        name, total = self.execution.program.kernel.source_name, self.execution.plan.group_count
        return progress.task(f"{self.verb} {name}", total)

    def report(self, task: progress.Task) -> None:
        task.done, task.note = self.finished_groups, f"{self.executed / 1e6:,.1f} M instructions"
