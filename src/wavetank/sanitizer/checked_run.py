"""One launch under the checks."""

import sys
from dataclasses import replace
from typing import Any

from wavetank.chips import Chip
from wavetank.code.listing import Listing
from wavetank.engine.dispatch.request import Request
from wavetank.engine.dispatch.resumable import Resumable
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.program import Program
from wavetank.sanitizer.findings.explain import Explainer
from wavetank.sanitizer.findings.finding import Finding
from wavetank.sanitizer.hazards import search as hazards
from wavetank.sanitizer.hazards.search import Hazard
from wavetank.sanitizer.intent import Intent
from wavetank.sanitizer.shadow import channels, footprint, instruction_info, loop, ordering
from wavetank.sanitizer.shadow.allocation import SPARE_BYTES, ShadowAllocation
from wavetank.sanitizer.shadow.bounds_table import LaunchBounds
from wavetank.sanitizer.shadow.footprint import Footprint
from wavetank.sanitizer.shadow.intents import IntentAllocation
from wavetank.sanitizer.shadow.state import WaveShadow
from wavetank.sanitizer.shadow.suspects import Suspects
from wavetank.semantics.state import Status, Wave
from wavetank.support.errors import BudgetExceeded, KernelFault

HIP_STACK_BYTES = 1024  # The default of hipLimitStackSize.
_REPLAY_SLICE = 20_000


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


class CheckedRun(Resumable):
    """`stack_bytes` is None unless the user has chosen it."""

    verb, slice_length = "Checking", 100_000

    def __init__(
        self,
        request: Request,
        slots: int,
        chip: Chip,
        stack_bytes: int | None,
        silent: bool = False,
        repeats: ShadowAllocation | None = None,
        intent: Intent | None = None,
    ) -> None:
        super().__init__(request, slots, silent)
        self._chip, self._stack_bytes, self._repeats = chip, stack_bytes, repeats
        self._intent = intent
        self.execution.is_checked = True
        self._harmless: set[int] | None = None
        self.finished = False
        self.is_alone = True  # Nothing outside the launch can write its memory, so a stall is a deadlock.
        self.latest: Wave | None = None
        self._only: Wave | None = None
        self._stuck_at = self._given_up_at = -1
        self._described = 0

    def _set_up(self) -> None:
        execution, chip = self.execution, self._chip
        self.shadows = ShadowAllocation(execution, self._repeats)
        self.checker = checker = self.shadows.checker
        self._bounds = LaunchBounds(execution)
        checker.bounds = self._bounds.native
        self._intents = None
        if self._intent is not None:
            self._intents = IntentAllocation(execution, self._intent, checker, self.shadows.position_of)
        self.explainer = Explainer(execution, self.shadows, self._intents, self._bounds)
        kernel = execution.program.kernel
        checker.shares_cache = not (kernel.descriptor.wgp_mode or kernel.descriptor.split_groups)
        checker.counts_flat = execution.program.target.has("flat_counts_in_order")
        for queue, limit in enumerate(channels.capacities(execution.program.target)):
            checker.counter_limits[queue] = limit
        checker.has_dies = execution.program.target.has("scope_bits") and chip.dies > 1
        is_wide = execution.program.target.has("wave_wide_bpermute")
        checker.shuffle_reach = kernel.descriptor.wave if is_wide else 32
        checker.stack_limit = execution.request.scratch_bytes
        if kernel.dynamic_stack and self._stack_bytes is None:
            checker.stack_limit = kernel.descriptor.scratch_bytes + HIP_STACK_BYTES
        self.rows = checker.infos.numpy()
        self._describe()

    @property
    def executed(self) -> int:
        return self.checker.scheduler.executed

    @property
    def finished_groups(self) -> int:
        return self.checker.scheduler.finished

    @property
    def changes(self) -> int:
        return self.checker.changes - self.stalls

    def advance(self, instructions: int) -> bool:
        self.shadows.follow_regions()
        self.checker.has_company = self.has_company
        super().advance(instructions)
        return self.finished

    def step(self, wave: Wave) -> None:
        """Try one instruction of a wave, out of its turn."""
        self._only = wave
        try:
            self.advance(1)
        finally:
            self._only = None

    def give_up(self) -> None:
        """Here that is a finding. It comes with the next proof, which tells the waves that loop."""
        self._given_up_at = self.changes

    def dtypes(self) -> dict[Allocation, Any]:
        """Those of the elements, where a front end has told them."""
        placed = self._intents.placed.values() if self._intents else ()
        return {each.allocation: each.tensor.dtype for each in placed if each.tensor.dtype is not None}

    def findings(self) -> list[Finding]:
        if self.finished and self._harmless is None:
            self._harmless = self._harmless_races()
        return self.explainer.findings(self.code.listing, self.code.hazards, self._harmless or ())

    def _harmless_races(self) -> set[int]:
        """The keys of those whose loads' values a replay shows to be dropped. See `shadow.contests`."""
        if not (suspects := Suspects(self.checker, self.code.listing)):
            return set()
        if self.execution.heap_calls and self.execution.heap_calls.count:
            return set()  # A replay would get other blocks from the heap.
        memory = AddressSpace(sys.maxsize, len(self.execution.request.memory.native.regions))
        for allocation in sorted((each for _, each in self.shadows.originals), key=lambda each: each.address):
            memory.adopt(allocation)
        request = replace(
            self.execution.request, memory=memory, instruction_budget=2 * self.executed + 10_000
        )
        with CheckedRun(
            request, self.execution.slots, self._chip, self._stack_bytes, True, self.shadows
        ) as run:
            suspects.prepare(run.checker)
            while not run.advance(_REPLAY_SLICE):
                if suspects.are_all_used(run.checker):
                    return set()
            return suspects.unused(run.checker) if run.finished_groups == self.finished_groups else set()

    def unchecked(self) -> list[str]:
        """What the checks have had to leave out."""
        name, notes = self.execution.program.kernel.source_name, []
        if self.checker.has_lapsed:
            notes.append(
                f"races in {name} after its first {ordering.MAX_NODES:,} exchanges between waves through "
                "atomics or flags, which are all that check can follow; give it a smaller input"
            )
        if missed := self.shadows.missed():
            notes.append(
                f"races and unwritten values in {name}'s accesses to {', '.join(sorted(missed))}, since "
                f"check follows only {SPARE_BYTES >> 20} MiB of what is allocated while a kernel runs"
            )
        if self.shadows.has_touched_slabs():
            notes.append(
                f"races, overruns and unwritten values in {name}'s heap blocks of up to 3 KiB, which AMD's "
                "device library cuts from slabs; build it with wavetank's headers"
            )
        return notes + self._bounds.unchecked(self.code.listing, self.rows["runs"])

    def footprint(self) -> Footprint:
        return footprint.of(self.execution.program, self.shadows)

    def wave_shadows(self) -> list[WaveShadow]:
        return list(self.shadows.wave_shadows())

    def shadow_of(self, wave: Wave) -> WaveShadow:
        plan = self.execution.plan
        slot = (wave.group.address - plan.slots) // plan.slot_bytes
        return self.checker.group_shadows[slot].wave_shadows[wave.index]

    def _run(self, until: int) -> Wave | None:
        if self.finished:
            return None
        self.checker.paused = self.checker.deadlocked = False
        self.latest = loop.advance(self.checker, until, self._only)
        self.finished = self.latest is None
        return self.latest

    def _attend(self, wave: Wave, until: int) -> bool:
        """The debugger looks at every stop."""
        if wave.status >= Status.UNTRANSLATED:
            self._serve(wave)
        try:
            self._answer_calls(wave)
        except BudgetExceeded:
            self.explainer.add_stall(self.code.listing, self.execution.request.instruction_budget)
            self.finished = True
        if self.checker.deadlocked and not self.finished:
            self._judge_stall()
        return self.executed < until and not (self.finished or self.checker.debugging)

    def _answer_calls(self, wave: Wave) -> None:
        calls = self.execution.heap_calls
        before = calls and calls.count
        self.execution.checkpoint(self.executed, wave)
        if calls and calls.count != before:
            self.shadows.follow_regions()
            self.checker.changes += 1

    def _serve(self, wave: Wave) -> None:
        try:
            self.execution.serve(wave)
        except KernelFault as fault:
            self.explainer.add_fault(wave, fault)
            wave.status = Status.ENDED
            self.checker.changes += 1
        self._describe()

    def _judge_stall(self) -> None:
        """The host may just have answered a call, so the waves must get stuck a second time."""
        if (self.is_alone and self._stuck_at == self.checker.changes) or self._given_up_at == self.changes:
            self.explainer.add_stall(self.code.listing, None)
            self.finished = True
        else:
            self.stalls += 1
            self._stuck_at = self.checker.changes = self.checker.changes + 1

    def _describe(self) -> None:
        """Tell native code about all that has been translated."""
        program = self.execution.program
        count = len(program.instructions)
        self.code = program.derived(_Code, self._chip)
        self.code.update(program)
        if count > self._described:
            self.rows[self._described : count] = self.code.infos.rows[self._described :]
            if self._repeats is None:
                self.rows["traits"][:count] |= self._bounds.extend(self.code.listing)
            self.checker.stores_release = self.code.infos.stores_release
            self.checker.atomics_release = self.code.infos.atomics_release
            self._described = count
            if self._intents:
                self._intents.describe(self.code.listing)
