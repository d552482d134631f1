"""One launch under the checks."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.chips import Chip
from wavetank.code.listing import Listing
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.dispatch.request import Request
from wavetank.engine.program import Program
from wavetank.sanitizer.findings.explain import Explainer
from wavetank.sanitizer.findings.finding import Finding
from wavetank.sanitizer.hazards import search as hazards
from wavetank.sanitizer.hazards.search import Hazard
from wavetank.sanitizer.shadow import instruction_info, loop
from wavetank.sanitizer.shadow.allocation import ShadowAllocation
from wavetank.sanitizer.shadow.state import WaveShadow
from wavetank.semantics.state import Status, Wave
from wavetank.support import progress
from wavetank.support.errors import BudgetExceeded, KernelFault

HIP_STACK_BYTES = 1024  # The default of hipLimitStackSize.
_BETWEEN_CHECKPOINTS = 100_000  # In instructions.


class _Code:
    """What is worked out from a program's instructions alone."""

    def __init__(self, program: Program, chip: Chip) -> None:
        self.listing, self.infos, self._chip = Listing(program), instruction_info.InstructionTable(), chip
        self.infos.extend(self.listing)
        self._hazards: list[Hazard] | None = None

    def update(self, program: Program) -> None:
        if len(program.instructions) > len(self.listing):
            self.listing, self._hazards = Listing(program, self.listing), None
            self.infos.extend(self.listing)

    @property
    def hazards(self) -> list[Hazard]:
        if self._hazards is None:
            self._hazards = hazards.find(self.listing, self._chip)
        return self._hazards


_codes: weakref.WeakKeyDictionary[Program, _Code] = weakref.WeakKeyDictionary()


@contextmanager
def start(request: Request, slots: int, chip: Chip, stack_bytes: int | None) -> Iterator["Session"]:
    """`stack_bytes` is None unless the user has chosen it."""
    with Execution(request, slots) as execution:
        yield Session(execution, chip, stack_bytes)


class Session:
    def __init__(self, execution: Execution, chip: Chip, stack_bytes: int | None) -> None:
        layout = ShadowAllocation(execution)
        self.execution, self.layout, self.checker, self._chip = execution, layout, layout.checker, chip
        self.explainer = Explainer(execution, layout)
        self.finished = False
        self._stuck_at = -1
        kernel, checker = execution.program.kernel, self.checker
        checker.shares_cache = not (kernel.descriptor.wgp_mode or kernel.descriptor.split_groups)
        checker.counts_flat = execution.program.target.generation >= 10
        checker.has_dies = "scope_bits" in execution.program.target.features and chip.dies > 1
        checker.stack_limit = execution.request.scratch_bytes
        if kernel.dynamic_stack and stack_bytes is None:
            checker.stack_limit = kernel.descriptor.scratch_bytes + HIP_STACK_BYTES
        self.rows = checker.infos.numpy()
        self._described = 0
        self._describe()

    def run(self) -> list[Finding]:
        scheduler, name = self.checker.scheduler, self.execution.program.kernel.source_name
        with progress.task(f"Checking {name}", self.execution.plan.group_count) as task:
            while not self.finished:
                self.advance()
                task.done, task.note = scheduler.finished, f"{scheduler.executed / 1e6:,.0f} M instructions"
        return self.findings()

    def advance(self, only: Wave | None = None) -> Wave | None:
        """Run for a while, or one instruction of `only`. Returns the wave that ran last."""
        checker, budget = self.checker, self.execution.request.instruction_budget
        until = checker.scheduler.executed + (1 if only else _BETWEEN_CHECKPOINTS)
        checker.paused = checker.deadlocked = False
        wave = loop.advance(checker, until if budget is None else min(until, budget + 1), only)
        if wave is None:
            self.finished = True
            return None
        if wave.status >= Status.UNTRANSLATED:
            self._serve(wave)
        try:
            self.execution.checkpoint(checker.scheduler.executed, wave)
        except BudgetExceeded:
            self.explainer.add_stall(self.code.listing, budget)
            self.finished = True
        if checker.deadlocked and not self.finished:
            self._confirm_deadlock()
        return wave

    def findings(self) -> list[Finding]:
        return self.explainer.findings(self.code.listing, self.code.hazards)

    def wave_shadows(self) -> list[WaveShadow]:
        return list(self.layout.wave_shadows())

    def watch_of(self, wave: Wave) -> WaveShadow:
        plan = self.execution.plan
        return self.checker.group_shadows[(wave.group.address - plan.slots) // plan.slot_bytes].wave_shadows[
            wave.index
        ]

    def _serve(self, wave: Wave) -> None:
        try:
            self.execution.serve(wave)
        except KernelFault as fault:
            self.explainer.add_fault(wave, fault)
            wave.status = Status.ENDED
            self.checker.changes += 1
        self._describe()

    def _confirm_deadlock(self) -> None:
        """The host may just have answered a call, so the waves must get stuck a second time."""
        if self._stuck_at == self.checker.changes:
            self.explainer.add_stall(self.code.listing, None)
            self.finished = True
        else:
            self._stuck_at = self.checker.changes = self.checker.changes + 1

    def _describe(self) -> None:
        """Give native code the notes of all that has been translated."""
        program = self.execution.program
        count = len(program.instructions)
        if program not in _codes:
            _codes[program] = _Code(program, self._chip)
        self.code = _codes[program]
        self.code.update(program)
        if count > self._described:
            self.rows[self._described : count] = self.code.infos.rows[self._described :]
            self.checker.stores_release = self.code.infos.stores_release
            self.checker.atomics_release = self.code.infos.atomics_release
            self._described = count
