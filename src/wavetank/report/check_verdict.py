"""The verdict of a check: what it found and what it left out, for a terminal, JSON and SARIF."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from wavetank.record.tally import Tally
from wavetank.report import findings as view
from wavetank.report import model
from wavetank.report.page import Page
from wavetank.sanitizer.findings.finding import Finding

NO_LAUNCH = "no kernel was launched on the simulator"


@dataclass(frozen=True)
class Verdict:
    subject: str
    findings: Sequence[Finding]
    suppressed: Sequence[Finding] = ()
    unchecked: Mapping[str, int] = field(default_factory=dict)  # Sentences, and how often each was true.
    notes: Sequence[str] = ()  # Worth knowing, and no reason to fail.
    has_faults: bool = False  # Errors that are shown beside the findings.

    @property
    def word(self) -> Literal["findings", "incomplete", "clean"]:
        return "findings" if self.findings else "incomplete" if self.unchecked or self.has_faults else "clean"

    def draw(self, page: Page) -> None:
        for finding in self.findings:
            view.draw_one(page, finding)
        if self.unchecked:
            page.title("not checked")
            for sentence, count in self.unchecked.items():
                page.bullet(_counted(sentence, count))
        if self.notes:
            page.gap()
            for note in self.notes:
                page.paragraph(note, "dim")
        page.gap()
        page.paragraph(self._last_line(), "bold")

    def _last_line(self) -> str:
        if self.word == "clean":
            return f"{self.subject}: {view.summary(self.findings, len(self.suppressed))}"
        if NO_LAUNCH in self.unchecked and not self.findings:
            return f"{self.subject}: incomplete. Nothing was checked."
        found = view.summary(self.findings, len(self.suppressed), "incomplete; what was checked is clean")
        rest = "; not everything was checked" if self.findings and self.unchecked else ""
        return f"{self.subject}: {found}{rest}"

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.word,
            "findings": list(map(view.as_json, self.findings)),
            "suppressed": list(map(view.as_json, self.suppressed)),
            "unchecked": [{"message": text, "count": count} for text, count in self.unchecked.items()],
            "notes": list(self.notes),
        }

    def sarif(self, target: str) -> dict[str, object]:
        """An error among the notifications is SARIF's way to say that the results may be incomplete."""
        document: dict[str, Any] = view.sarif(self.findings, self.suppressed, target)
        gaps = [("error", f"Not checked: {_counted(*each)}.") for each in self.unchecked.items()]
        invocation = {
            "executionSuccessful": not (self.unchecked or self.has_faults),
            "toolExecutionNotifications": [
                {"level": level, "message": view.sarif_message(text)}
                for level, text in [*gaps, *(("note", note) for note in self.notes)]
            ],
        }
        document["runs"][0]["invocations"] = [invocation]
        return document


def _counted(sentence: str, count: int) -> str:
    return f"{sentence} ({count:,} times)" if count > 1 else sentence


def notes_on(tally: Tally) -> list[str]:
    return list(filter(None, [model.on_host(tally.record.operators, "where their own code is not checked")]))
