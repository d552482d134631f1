"""Assertions about all the launches in a block. They need no pytest; its plug-in is built on them."""

import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wavetank import report
from wavetank.frontends.torch import connection
from wavetank.frontends.transport import server
from wavetank.frontends.triton import unwritten
from wavetank.record.tally import Tally
from wavetank.report import check_verdict
from wavetank.report.page import Page
from wavetank.runtime import Launch, checking, watching
from wavetank.sanitizer.findings import suppressions
from wavetank.session.children import guests
from wavetank.session.python import accounting, attached, interpreted, scripts
from wavetank.session.session import Session
from wavetank.session.settings import Mode
from wavetank.support import files
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

__all__ = ["Spent", "cycle_budget", "no_findings"]

_WIDTH = 100
_ON_TORCH_DEVICE = "a kernel of a PyTorch extension or graph ran; only `wavetank check` checks those"
_IN_STREAMS = "the order of PyTorch's streams; `wavetank check` checks it, outside a test's own check"


class Failure(AssertionError):
    """Its message is the whole report."""


@dataclass
class Spent:
    """Set when the block ends."""

    cycles: int = 0


class _Inner(accounting.ScriptSession):
    """A block's session, within the one that the process has anyway."""

    outer: Session

    def __init__(self, mode: Mode) -> None:
        self.outer = outer = attached.session()
        settings = replace(outer.settings, mode=mode, advice=False, own_checks=False)
        super().__init__(settings, say=outer.notice, parent=outer)

    def perform(self, launch: Launch, arguments: Sequence[object]) -> int:
        if self.mode == "profile" and (checker := accounting.checker(self)):
            with watching.paused():
                scripts.rehearse_check(checker, launch, arguments)
        return super().perform(launch, arguments)


@contextmanager
def no_findings(suppress: Sequence[files.PathLike] = ()) -> Iterator[None]:
    """Check every launch, also in child processes. Findings, or work left unchecked, raise AssertionError."""
    __tracebackhide__ = True
    with checked(suppress) as tally:
        yield
    if not tally.launches:
        checking.warn(f"nothing was checked: {check_verdict.NO_LAUNCH}")


@contextmanager
def checked(suppress: Sequence[files.PathLike]) -> Iterator[Tally]:
    """As `no_findings`, for a block that need not launch anything."""
    __tracebackhide__ = True
    rules = [rule for path in suppress for rule in suppressions.read(path)]
    session, error = _Inner("check"), None
    interpreted.attach()
    if "triton" in sys.modules:
        unwritten.follow()
    earlier, side_streams = connection.launches_so_far(), connection.side_streams_so_far()
    try:
        with attached.using(session), guests.checked(session.settings, session.tally, [server.VARIABLE]):
            yield session.tally
    except Exception as raised:  # A wrong result may well be what a finding explains.
        error = raised
    if accounting.checker(session.outer) is None and (missed := connection.launches_so_far() - earlier) > 0:
        session.tally.add_unchecked(_ON_TORCH_DEVICE, missed)
    if session.tally.launches and connection.side_streams_so_far() > side_streams:
        session.tally.add_unchecked(_IN_STREAMS)  # Each launch of a block waits for the whole device.
    verdict = _take_verdict(session.tally, rules)
    session.outer.join(session)
    if verdict.word != "clean":
        page = Page(io.StringIO(), width=_WIDTH, plain=True)
        verdict.draw(page)
        if error is None:
            first = next((f"{each.kind} in {each.kernel}" for each in verdict.findings), "not all checked")
            raise Failure(f"{first}\n\n{page.text()}")
        error.add_note(page.text())
    if error is not None:
        raise error


def _take_verdict(tally: Tally, rules: Sequence[suppressions.Suppression]) -> check_verdict.Verdict:
    """It is reported here, and a wrapper only counts the launches."""
    found, suppressed = suppressions.split(tally.findings, rules)
    unchecked = tally.unchecked + tally.faults
    if interpreted.attach() and sys.modules["triton"].knobs.runtime.interpret:  # The block has loaded it.
        unchecked[interpreted.sentence("a kernel")] += 1
    tally.clear_findings()
    tally.unchecked.clear()
    tally.faults.clear()
    return check_verdict.Verdict("wavetank check", found, suppressed, unchecked)


@contextmanager
def cycle_budget(cycles: int | Mapping[str, int]) -> Iterator[Spent]:
    """Time every launch, and raise an AssertionError if together they take more. A mapping is by chip."""
    __tracebackhide__ = True
    for limit in cycles.values() if isinstance(cycles, Mapping) else [cycles]:
        whole(int(limit) if isinstance(limit, float) else limit, "a cycle budget", 1)
    session, spent = _Inner("profile"), Spent()
    earlier = connection.launches_so_far()
    with attached.using(session):
        yield spent
    if connection.launches_so_far() > earlier:
        raise LaunchError("a cycle budget cannot time a PyTorch extension or graph; use wavetank profile")
    record = session.tally.record
    spent.cycles = sum(launch.cycles for launch in record.launches)
    chips = sorted({launch.chip.name for launch in record.launches})
    if not chips:
        raise AssertionError("no kernel was launched within the cycle budget")
    if len(chips) > 1:
        raise LaunchError(f"a cycle budget is for one chip, but the block used {' and '.join(chips)}")
    if isinstance(cycles, Mapping) and chips[0] not in cycles:
        raise AssertionError(f"there is no cycle budget for {chips[0]}, which took {spent.cycles:,} cycles")
    limit = cycles[chips[0]] if isinstance(cycles, Mapping) else cycles
    if spent.cycles > limit:
        over = f"{spent.cycles:,} cycles on {chips[0]}, {spent.cycles / limit - 1:.1%} over the budget"
        raise AssertionError(f"{over} of {limit:,.0f}\n\n{report.text(record, _WIDTH)}")
    if accounting.checker(session) is None:
        session.outer.join(session)
