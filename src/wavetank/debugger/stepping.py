"""A debugger for one launch. The checks run under it, so it can also stop at a finding."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wavetank.debugger import breakpoints, inspection
from wavetank.debugger.breakpoints import Breakpoint
from wavetank.native import Array
from wavetank.sanitizer.checked_run import CheckedRun
from wavetank.sanitizer.findings.finding import KINDS, Finding, Site, Triple
from wavetank.sanitizer.shadow import log
from wavetank.sanitizer.shadow.state import AFTER_FIRST, BEFORE, Step, WaveShadow
from wavetank.semantics.state import Status
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

MAX_TRACE = 10_000_000
_STATES = {Status.AT_BARRIER: "at a barrier", Status.ENDED: "ended"}


@dataclass(frozen=True)
class Stop:
    reason: str  # "start", "breakpoint", "step", "finding", "ended" (the wave) or "finished" (the launch).
    site: Site | None  # The selected wave, and the instruction that it executes next.
    finding: Finding | None = None


@dataclass(frozen=True)
class Executed:
    site: Site
    exec: int  # Before the instruction.


class Debugger:
    """Made by `Launch.debug`. Registers and LDS are those of the selected wave: the one that stopped last."""

    def __init__(self, dispatch: AbstractContextManager[CheckedRun]) -> None:
        self._breakpoints, self._kinds = list[Breakpoint](), set[str]()
        self._reported: set[object] = set()
        self._armed: tuple[object, dict[int, list[Breakpoint]]] = None, {}
        with ExitStack() as self._cleanup:
            self._open: CheckedRun | None = self._cleanup.enter_context(dispatch)
            self._dispatch.checker.debugging = True
            self._shadow: WaveShadow | None = None
            self.stop = self._start()
            self._cleanup = self._cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop what has not run, and free the device. Arrays keep what has been written so far."""
        self._open = None
        self._cleanup.close()

    # Breakpoints.

    @property
    def breakpoints(self) -> list[Breakpoint]:
        return list(self._breakpoints)

    def break_at(
        self,
        line: int | str | None = None,
        *,
        address: int | None = None,
        workgroup: int | Sequence[int] | None = None,
        wave: int | None = None,
    ) -> Breakpoint:
        """Stop before a line (12, or "scan.hip:12") or an address, in any wave or only in those named."""
        program, group = (
            self._dispatch.execution.program,
            None if workgroup is None else self._group(workgroup),
        )
        if wave is not None:
            whole(wave, "wave", 0, self._dispatch.execution.plan.waves_per_group - 1)
        if line is not None and address is None:
            point = Breakpoint(None, *breakpoints.find_line(program.code, program.entry, line), group, wave)
        elif line is None and address is not None:
            self._check_address(whole(address, "address", 0))
            point = Breakpoint(address, None, None, group, wave)
        else:
            raise LaunchError("give a breakpoint either a line or an address")
        self._breakpoints.append(point)
        return point

    def break_at_findings(self, kind: str | None = None) -> None:
        """Stop just after each new finding, or each of one kind."""
        if kind is not None and kind not in KINDS:
            raise LaunchError(f"{kind!r} is no kind of finding; there are {', '.join(KINDS)}")
        self._reported |= {_identity(each) for each in self.findings if each.kind not in self._kinds}
        self._kinds |= {kind} if kind else set(KINDS)

    def clear(self, breakpoint: Breakpoint | None = None) -> None:
        """Remove one breakpoint, or all of them and the stops at findings."""
        self._breakpoints = [each for each in self._breakpoints if breakpoint not in (None, each)]
        self._kinds = self._kinds if breakpoint else set()

    # Running.

    def resume(self) -> Stop:
        """Run all waves to the next breakpoint or finding, or to the end."""
        self.stop = self._run()
        return self.stop

    def step(self, count: int = 1) -> Stop:
        """Run the selected wave alone. While it waits at a barrier, the others run."""
        for _ in range(whole(count, "count", 1)):
            self.stop = self._step()
            if self.stop.reason != "step":
                break
        return self.stop

    def step_line(self) -> Stop:
        """Step until the selected wave reaches another source line."""
        start = self._site(self._selected).source
        while (
            self.step().reason == "step"
            and start
            and self.stop.site
            and self.stop.site.source in (start, None)
        ):
            pass
        return self.stop

    def trace(self, limit: int = 1000) -> list[Executed]:
        """As `resume`, but for at most `limit` instructions, which it returns. `stop` says where it ended."""
        checker, names = self._dispatch.checker, self._dispatch.explainer.names
        room = whole(limit, "limit", 1, MAX_TRACE)
        checker.trace, checker.trace_count, checker.trace_room = Array.zeros(Step, room), 0, room
        try:
            self.resume()
        finally:
            checker.trace_room = 0
        sites: dict[tuple[int, int], Site] = {}
        executed, addresses = [], self._dispatch.code.listing.addresses
        for wave, index, mask in checker.trace.numpy()[: checker.trace_count].tolist():
            if (wave, index) not in sites:
                sites[wave, index] = names.position("executed", addresses[index], wave << 6)
            executed.append(Executed(sites[wave, index], mask % 2**64))
        return executed

    # Looking.

    @property
    def findings(self) -> list[Finding]:
        """What `check` has found so far."""
        return self._dispatch.findings()

    @property
    def site(self) -> Site:
        """The selected wave, and where it is."""
        return self._site(self._selected)

    def waves(self) -> list[Site]:
        """The resident waves. Each one's `role` is "ready", "at a barrier" or "ended"."""
        return [self._site(wave_shadow) for wave_shadow in self._dispatch.wave_shadows()]

    def select(self, workgroup: int | Sequence[int], wave: int = 0) -> Site:
        group = self._group(workgroup)
        for wave_shadow in self._dispatch.wave_shadows():
            if self._dispatch.explainer.names.wave(wave_shadow.number) == (group, wave):
                self._select(wave_shadow)
                return self._site(wave_shadow)
        raise LaunchError(
            f"wave {wave} of workgroup {group} is not resident; set a breakpoint for that workgroup"
        )

    @property
    def exec(self) -> int:
        return int(self.register("exec"))

    def register(self, name: str, dtype: DTypeLike | None = None) -> Any:
        """ "v3", "v[4:5]" or "a0" as an array by lane; "s7", "vcc", "exec", "scc" or "m0" as a number."""
        return inspection.register(
            self._selected.wave, self._dispatch.execution.program.kernel.descriptor, name, dtype
        )

    def lds(self, offset: int = 0, count: int | None = None, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        """Elements of the workgroup's LDS, from a byte offset on."""
        wave = self._selected.wave
        return inspection.elements(
            inspection.host_bytes(wave.lds, wave.lds_size), "LDS", offset, count, dtype
        )

    def scratch(
        self, lane: int, offset: int = 0, count: int | None = None, dtype: DTypeLike = np.uint32
    ) -> NDArray[Any]:
        """Elements of one lane's private memory, from a byte offset on."""
        return inspection.elements(
            inspection.scratch(self._selected.wave, lane), "scratch", offset, count, dtype
        )

    def memory(self, address: int, count: int | None = None, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        """Elements of device memory, from an address such as a register pair holds."""
        address = whole(address, "address", 0)
        allocation = self._dispatch.execution.request.memory.nearest(address)
        if allocation is None:
            raise LaunchError(f"{address:#x} is in no buffer")
        allocation = allocation.view_near(address)
        data = allocation.data.reshape(-1).view(np.uint8)
        return inspection.elements(data, allocation.name, address - allocation.address, count, dtype)

    def instructions(self, count: int = 8) -> list[Site]:
        """The selected wave's next instructions, as they lie in memory."""
        here, names = self._site(self._selected).pc, self._dispatch.explainer.names
        addresses = (address for address in self._function_addresses(here) if address >= here)
        return [names.position("", pc) for pc, _ in zip(addresses, range(count), strict=False)]

    # The workings.

    @property
    def _dispatch(self) -> CheckedRun:
        if self._open is None:
            raise LaunchError("the debugger has been closed")
        return self._open

    @property
    def _selected(self) -> WaveShadow:
        if self._dispatch.finished and self._shadow is None:
            raise LaunchError("the launch has finished, so there is no wave to look at")
        assert self._shadow is not None
        return self._shadow

    def _select(self, wave_shadow: WaveShadow) -> None:
        self._shadow, wave_shadow.resumed = wave_shadow, True

    def _group(self, workgroup: int | Sequence[int]) -> Triple:
        given, grid = np.atleast_1d(workgroup).tolist(), self._dispatch.execution.request.geometry.grid
        padded = given + [0] * (3 - len(given))
        if len(padded) > 3 or not all(
            isinstance(n, int) and 0 <= n < size for n, size in zip(padded, grid, strict=True)
        ):
            raise LaunchError(f"there is no workgroup {workgroup} in a grid of {grid}")
        return padded[0], padded[1], padded[2]

    def _function_addresses(self, inside: int) -> Iterator[int]:
        program = self._dispatch.execution.program
        for function in program.code.functions:
            if 0 <= inside - function.address < function.size:
                yield from breakpoints.addresses(program, function.address, function.address + function.size)

    def _check_address(self, address: int) -> None:
        if address not in self._function_addresses(address):
            raise LaunchError(f"no instruction starts at {address:#x}")

    def _site(self, wave_shadow: WaveShadow) -> Site:
        wave, program = wave_shadow.wave, self._dispatch.execution.program
        pc = program.address_of(wave.table, wave.op)
        if wave.status is Status.AT_BARRIER:
            pc = program.addresses[wave_shadow.barrier]
        elif wave.status is Status.ENDED and pc not in self._dispatch.explainer.stops:
            pc -= 4  # Its s_endpgm.
        role = _STATES.get(wave.status, "ready")
        return self._dispatch.explainer.names.position(role, pc, wave_shadow.number << 6)

    def _here(self) -> Site | None:
        return None if self._shadow is None else self._site(self._shadow)

    def _start(self) -> Stop:
        dispatch = self._dispatch
        while not dispatch.finished:
            dispatch.rows["stop"][: len(dispatch.code.listing)] = BEFORE
            dispatch.advance(dispatch.slice_length)
            wave = dispatch.latest
            if wave is not None and dispatch.checker.paused:
                self._select(dispatch.shadow_of(wave))
                return Stop("start", self._site(self._selected))
        return Stop("finished", None)

    def _arm(self, enabled: bool) -> dict[int, list[Breakpoint]]:
        """Mark where native code pauses. Returns the breakpoints by address."""
        dispatch, listing = self._dispatch, self._dispatch.code.listing
        dispatch.checker.log_limit = dispatch.checker.log.count if self._kinds and enabled else log.CAPACITY
        state = listing, enabled, tuple(self._breakpoints), "hazard" in self._kinds
        if state != self._armed[0]:
            stops, places = dispatch.rows["stop"][: len(listing)], dict[int, list[Breakpoint]]()
            stops[:] = 0
            for point in self._breakpoints * enabled:
                for index in point.indices(listing):
                    stops[index] = BEFORE
                    places.setdefault(listing.addresses[index], []).append(point)
            for hazard in dispatch.code.hazards * (enabled and "hazard" in self._kinds):
                stops[hazard.second] |= AFTER_FIRST
            self._armed = state, places
        return self._armed[1]

    def _new_finding(self) -> Finding | None:
        for finding in self.findings if self._kinds else ():
            if finding.kind in self._kinds and _identity(finding) not in self._reported:
                self._reported.add(_identity(finding))
                return finding
        return None

    def _run(self) -> Stop:
        dispatch, checker = self._dispatch, self._dispatch.checker
        if finding := self._new_finding():  # One instruction may have made several.
            return Stop("finding", self._here(), finding)
        while not dispatch.finished:
            places, faults = self._arm(True), len(dispatch.explainer.stops)
            dispatch.advance(dispatch.slice_length)
            wave = dispatch.latest
            if wave is None or not (checker.paused or len(dispatch.explainer.stops) > faults):
                continue
            wave_shadow = self._shadow = dispatch.shadow_of(wave)
            site = self._site(wave_shadow)
            if wave_shadow.resumed and any(point.applies_to(site) for point in places.get(site.pc, ())):
                return Stop("breakpoint", site)
            if finding := self._new_finding():
                return Stop("finding", site, finding)
            if 0 < checker.trace_room <= checker.trace_count:
                return Stop("step", site)
        return self._finish()

    def _finish(self) -> Stop:
        """After a deadlock the waves are still there to look at."""
        self._shadow = next(iter(self._dispatch.wave_shadows()), None)
        finding = self._new_finding()
        return Stop("finding" if finding else "finished", self._here(), finding)

    def _step(self) -> Stop:
        dispatch, checker = self._dispatch, self._dispatch.checker
        if dispatch.finished:
            return self._finish()
        wave_shadow = self._selected
        self._catch_up(wave_shadow)
        before, wave_shadow.resumed = checker.scheduler.executed, True
        while (
            wave_shadow.wave.status is Status.READY
            and checker.scheduler.executed == before
            and not dispatch.finished
        ):
            self._arm(False)
            dispatch.step(wave_shadow.wave)
        self._catch_up(wave_shadow)
        if dispatch.finished:
            return self._finish()
        self._select(wave_shadow)
        if finding := self._new_finding():
            return Stop("finding", self._site(wave_shadow), finding)
        return Stop("ended" if wave_shadow.wave.status is Status.ENDED else "step", self._site(wave_shadow))

    def _catch_up(self, wave_shadow: WaveShadow) -> None:
        """Run the others until a wave that waits is about to go on."""
        dispatch = self._dispatch
        if wave_shadow.wave.status not in (Status.AT_BARRIER, Status.YIELDED):
            return
        dispatch.checker.focus, wave_shadow.resumed = wave_shadow.wave, False
        try:
            while not (wave_shadow.resumed or dispatch.finished or self._site(wave_shadow).role == "ended"):
                self._arm(False)
                dispatch.advance(dispatch.slice_length)
        finally:
            dispatch.checker.focus = None


def _identity(finding: Finding) -> object:
    return finding.kind, finding.fix, finding.sites
