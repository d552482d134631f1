"""`wavetank.tune`: applies the binary passes to a launch's kernel, and keeps what proves better."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wavetank.binary import CodeObject
from wavetank.code import fetch_window
from wavetank.code.flow import Flow, Loop
from wavetank.code.listing import Listing
from wavetank.engine.memory import snapshot
from wavetank.report import words
from wavetank.runtime import Launch, Module, Profile, watching
from wavetank.runtime.code import Executable
from wavetank.sanitizer.hazards import search as hazards
from wavetank.studies.tuning import Declined, banks, loops
from wavetank.support import files, output_files, progress
from wavetank.support.errors import Error, LaunchError

MAX_INSTRUCTIONS = 100_000
MOST_LOOPS = 8  # Each costs a run of its own.

_BRANCH_REACH = 128 << 10
_BUDGET_FACTOR = 4  # A changed kernel that runs this many times the instructions is stopped.


class Step(NamedTuple):
    """One change that was considered."""

    name: str  # "VGPR banks", "SGPR banks", "loops", or one loop.
    kept: bool
    note: str  # What it did, or why it was not kept.
    cycles_saved: int = 0


@dataclass
class Tuning:
    """What `tune` found. Unless it `improved` the kernel, `launch` and `after` are the original's."""

    launch: Launch
    before: Profile
    after: Profile
    steps: list[Step] = field(default_factory=list)
    declined: str | None = None  # Why the kernel was not touched at all.

    @property
    def improved(self) -> bool:
        return self.after.cycles < self.before.cycles

    @property
    def module(self) -> Executable:
        return self.launch.kernel.module

    def save(self, path: files.PathLike) -> None:
        """Write the tuned code object, which also holds the module's other kernels."""
        if not self.improved:
            raise Error(f"{path} was not written. {self._verdict()}")
        output_files.write(path, output_files.CODE_OBJECT, self.launch.kernel.code.data)

    def __str__(self) -> str:
        lines = [self._verdict()]
        for step in self.steps:
            outcome = f"saved {words.counted(step.cycles_saved, 'cycle')}" if step.kept else "unchanged"
            lines.append(f"  {step.name}: {outcome} ({step.note})")
        if self.improved:
            for reason, name in (("register_banks", "Register bank"), ("fetch", "Instruction fetch")):
                old, new = (each.counters[f"{reason}_cycles"] for each in (self.before, self.after))
                if old != new:
                    lines.append(f"{name} stalls: {old:,} wave cycles before, {new:,} after.")
            lines.append("The outputs are bit-identical, and check is clean.")
        return "\n".join(map(words.printable, lines))

    def _verdict(self) -> str:
        name, old, new = self.launch.kernel.name, self.before.cycles, self.after.cycles
        where = f"{name} on {self.launch.device.name}"
        if self.declined:
            return f"Cannot tune {where}: {self.declined}."
        if not self.improved:
            return f"Nothing makes {where} faster than its {old:,} cycles."
        return f"Tuned {where}: {old:,} cycles before, {new:,} after, {words.percent(1 - new / old)} fewer."


def tune(launch: Launch, *arguments: object) -> Tuning:
    """Remove register bank conflicts and fit short loops into the fetch window.

    The kernel runs several times on these arguments, and they are left as they were.
    """
    if not isinstance(launch, Launch):
        raise LaunchError("tune takes a launch, and then its arguments: tune(kernel[grid, block], a, b)")
    return _tune(launch, *arguments)


@watching.watched(watching.Call.STUDY)
def _tune(launch: Launch, *arguments: object) -> Tuning:
    with launch.device.lock, watching.paused(), progress.task(f"Tuning {launch.kernel.name}"):
        return _Tuner(_Bench(launch, arguments)).run()


class _Run(NamedTuple):
    launch: Launch
    profile: Profile
    outputs: bytes  # A digest of all that it wrote and printed.


class _Bench:
    """Runs versions of one code object, each from the same state."""

    def __init__(self, launch: Launch, arguments: Sequence[object]) -> None:
        self.original, self._arguments, self._device = launch, arguments, launch.device
        kernel = launch.kernel
        self._variables = _changed_bytes(kernel.module, kernel.code)
        # A kernel can reach any array of the device through a stored pointer, so all of them count.
        with launch.bind(arguments):
            self._memory = [each for each in self._device.memory.allocations if each.data.flags.writeable]

    def launch(self, code: CodeObject) -> Launch:
        """In a module of its own, whose variables are as the user's are."""
        module = Module(self._device, [code])
        places, values = self._variables
        module.image(code).data[places] = values
        return Launch(module[self.original.kernel.info.name], self.original.geometry, self.original.lds_bytes)

    def time(self, code: CodeObject, budget: int | None = None) -> _Run:
        launch = self.launch(code)
        self._device.flush_caches()
        with self._undone(budget) as printed:
            profile = launch.profile(*self._arguments, snapshot=False)
            digest = hashlib.sha256(printed.getvalue().encode(errors="replace"))
            for data in (*(each.data for each in self._memory), *_changed_bytes(launch.kernel.module, code)):
                digest.update(data.reshape(-1).view(np.uint8).data)
        return _Run(launch, profile, digest.digest())

    def check(self, code: CodeObject) -> tuple[str | None, Counter[str]]:
        """Its first finding, and the hazards on all its paths, whether or not they ran."""
        launch = self.launch(code)
        with self._undone(None):
            findings = launch.check(*self._arguments)
        latent = hazards.find(Listing(launch.kernel.program), self._device.chip)
        first = f"{findings[0].kind}: {findings[0].message}" if findings else None
        return first, Counter(hazard.message for hazard in latent)

    @contextmanager
    def _undone(self, budget: int | None) -> Iterator[io.StringIO]:
        """Gives what the kernel prints, and afterwards puts back what it wrote."""
        device, usual = self._device, self._device.instruction_budget
        device.instruction_budget = budget or usual
        try:
            with snapshot.restoring(self._memory), redirect_stdout(io.StringIO()) as printed:
                yield printed
        finally:
            device.instruction_budget = usual


def _changed_bytes(module: Executable, code: CodeObject) -> tuple[np.ndarray, np.ndarray]:
    """Where a module's memory differs from its file, and what it holds there."""
    image = module.image(code)
    places = np.flatnonzero(image.data != np.frombuffer(code.image(image.address), np.uint8))
    return places, image.data[places]


class _Tuner:
    def __init__(self, bench: _Bench) -> None:
        self._bench, self._chip = bench, bench.original.device.chip
        self._first = self._best = bench.time(bench.original.kernel.code)
        self._hazards: Counter[str] = Counter()
        self._steps: list[Step] = []

    def run(self) -> Tuning:
        if not (declined := self._obstacle()):
            self._reassign("VGPR banks", self._chip.vgpr_banks, vector=True)
            self._reassign("SGPR banks", self._chip.sgpr_banks, vector=False)
            self._fit_loops()
        best = self._best
        launch = self._bench.original if best is self._first else self._bench.launch(best.launch.kernel.code)
        return Tuning(launch, self._first.profile, best.profile, self._steps, declined)

    def _flow(self) -> Flow:
        kernel = self._best.launch.kernel
        return Flow(kernel.code, kernel.info)

    def _obstacle(self) -> str | None:
        if not self._chip.has("wgp"):
            return "both passes are for RDNA, whose register banks and fetch window GCN and CDNA lack"
        flow = self._flow()
        if obstacle := next(iter(flow.obstacles), None) or _trespass(flow):
            return obstacle
        if len(flow) > MAX_INSTRUCTIONS:
            return f"it has {len(flow):,} instructions; the limit is {MAX_INSTRUCTIONS:,}"
        finding, self._hazards = self._bench.check(flow.code)
        return finding and f"check finds a bug in it ({finding})"

    def _reassign(self, name: str, bank_count: int, vector: bool) -> None:
        profile = self._best.profile
        if not bank_count or not profile.counters["register_banks_cycles"]:
            self._steps.append(Step(name, False, "no wave waits for a register bank"))
            return
        executions = {each.address: each.executions for each in profile.record.launches[0].code}
        self._attempt(name, lambda: banks.reassign(self._flow(), self._chip, executions, vector))

    def _fit_loops(self) -> None:
        flow, chosen = self._flow(), list[Loop]()
        code = self._best.profile.record.launches[0].code
        stalls = {
            loop: sum(each.cycles.get("fetch", 0) for each in code if each.address in loop.span)
            for loop in loops.candidates(flow, self._chip)
        }
        stalling = sorted((loop for loop in stalls if stalls[loop]), key=lambda loop: -stalls[loop])
        if not stalling:
            most = fetch_window.most_bytes(self._chip)
            self._steps.append(Step("Loops", False, f"no loop of up to {most} bytes waits for its code"))
        for loop in stalling[:MOST_LOOPS]:
            where = flow.code.line(flow.addresses[loop.header]) or hex(flow.addresses[loop.header])
            note = (
                "aligned, with the prefetch mode set" if loops.needs_prefetch(loop, self._chip) else "aligned"
            )
            trial = [*chosen, loop]
            if self._attempt(
                f"Loop of {len(loop.span)} bytes at {where}",
                lambda: (loops.fit(flow, self._chip, trial), note),  # noqa: B023  It is called at once.
            ):
                chosen = trial

    def _attempt(self, name: str, propose: Callable[[], tuple[CodeObject, str]]) -> bool:
        try:
            code, note = propose()
            run = self._judged(code)
        except Declined as reason:
            self._steps.append(Step(name, False, str(reason)))
            return False
        self._steps.append(Step(name, True, note, self._best.profile.cycles - run.profile.cycles))
        self._best = run
        return True

    def _judged(self, code: CodeObject) -> _Run:
        try:
            run = self._bench.time(code, _BUDGET_FACTOR * self._first.profile.instructions + 1000)
        except Error as error:
            raise Declined(f"the changed kernel failed: {str(error).splitlines()[0]}") from None
        if run.outputs != self._first.outputs:
            raise Declined("the outputs changed; they may depend on timing, as sums of float atomics do")
        if run.profile.cycles >= self._best.profile.cycles:
            raise Declined(f"the change took {run.profile.cycles:,} cycles, which is no fewer")
        finding, latent = self._bench.check(code)
        if problem := finding or next(iter(latent - self._hazards), None):
            raise Declined(f"the change would bring a bug: {problem}")
        return run


def _trespass(flow: Flow) -> str | None:
    """Code that another function also runs cannot be changed for one of them alone."""
    code, entry = flow.code, flow.kernel.entry
    own = next(each for each in code.functions if each.address == entry)
    if flow.addresses[0] < entry or flow.end(len(flow) - 1) > entry + own.size:
        return "it runs code outside its own symbol"
    if sum(each.entry == entry for each in code.kernels.values()) > 1:
        return "another kernel shares its code"
    for other in code.functions:
        near = other.address - own.size - _BRANCH_REACH < entry < other.address + other.size + _BRANCH_REACH
        if (
            other != own
            and near
            and flow.indices.keys() & Flow(code, flow.kernel, other.address).indices.keys()
        ):
            return f"{other.name} shares its code"
    return None
