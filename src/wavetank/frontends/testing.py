"""Assertions about all the launches in a block. They need no pytest; its plug-in is built on them."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wavetank import report
from wavetank.report import findings as view
from wavetank.report.page import Page
from wavetank.runtime import Launch, watching
from wavetank.sanitizer.findings import suppressions
from wavetank.session.python import attached, scripts
from wavetank.session.session import Session
from wavetank.session.settings import Mode
from wavetank.support import files
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import whole

__all__ = ["Spent", "cycle_budget", "no_findings"]

_WIDTH = 100


class Failure(AssertionError):
    """Its message is the whole report."""


@dataclass
class Spent:
    """Set when the block ends."""

    cycles: int = 0


class _Inner(Session):
    """A block's session, within the one that the process has anyway."""

    def __init__(self, mode: Mode) -> None:
        self.outer = outer = attached.session()
        settings = replace(outer.settings, mode=mode, advice=False, own_checks=False)
        super().__init__(settings, say=outer.notice, parent=outer)

    def perform(self, launch: Launch, arguments: Sequence[object]) -> int:
        if self.mode == "profile" and self.outer.mode == "check":
            with watching.paused():
                scripts.rehearse_check(self.outer, launch, arguments)
        return super().perform(launch, arguments)


@contextmanager
def no_findings(suppress: Sequence[files.PathLike] = ()) -> Iterator[None]:
    """Check every launch, and raise an AssertionError with the findings, if there are any."""
    __tracebackhide__ = True
    rules = [rule for path in suppress for rule in suppressions.read(path)]
    session, error = _Inner("check"), None
    try:
        with attached.using(session):
            yield
    except Exception as raised:  # A wrong result may well be what a finding explains.
        error = raised
    found, suppressed = suppressions.split(session.tally.findings, rules)
    session.tally.clear_findings()  # They are reported here, and a wrapper only counts the launches.
    session.outer.join(session)
    page = Page(io.StringIO(), width=_WIDTH, plain=True)
    view.draw(page, "wavetank check", found, len(suppressed))
    if error is not None:
        if found:
            error.add_note(page.text())
        raise error
    if found:
        raise Failure(f"{found[0].kind} in {found[0].kernel}\n\n{page.text()}")


@contextmanager
def cycle_budget(cycles: int | Mapping[str, int]) -> Iterator[Spent]:
    """Time every launch, and raise an AssertionError if together they take more. A mapping is by chip."""
    __tracebackhide__ = True
    for limit in cycles.values() if isinstance(cycles, Mapping) else [cycles]:
        whole(int(limit) if isinstance(limit, float) else limit, "a cycle budget", 1)
    session, spent = _Inner("profile"), Spent()
    with attached.using(session):
        yield spent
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
    if session.outer.mode != "check":
        session.outer.join(session)
