"""Puts a launch's findings as its author would: with its tensors' names, and in its language."""

import functools

from wavetank.code.listing import Listing
from wavetank.engine.dispatch.request import Request
from wavetank.sanitizer.findings import terms
from wavetank.sanitizer.findings.finding import Finding
from wavetank.sanitizer.findings.overruns import Overruns
from wavetank.sanitizer.findings.places import Names
from wavetank.sanitizer.shadow.intents import IntentAllocation
from wavetank.sanitizer.shadow.log import Entry


class Restater:
    def __init__(
        self, request: Request, intents: IntentAllocation | None, names: Names, listing: Listing
    ) -> None:
        self._program, self._language = request.program, intents.intent.language if intents else None
        self._overruns = Overruns(request, intents, names, listing) if intents else None

    @functools.cached_property
    def _terms(self) -> terms.Terms:
        """Only a launch with findings pays for reading the line table."""
        return terms.of(self._program, self._language)

    def takes(self, entry: Entry) -> bool:
        """Whether `finish` accounts for this entry, which then needs no wording."""
        return self._overruns is not None and self._overruns.take(entry)

    def restate(self, finding: Finding, entry: Entry | None = None) -> Finding:
        if self._overruns and entry:
            finding = self._overruns.renamed(finding, entry)
        return self._terms.with_fix(finding, entry.problem if entry else None)

    def finish(self, findings: list[Finding]) -> list[Finding]:
        findings = self._overruns.with_own(findings) if self._overruns else findings
        return [self._terms.with_nouns(each) for each in findings]
