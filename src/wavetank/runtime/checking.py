"""What a check of one launch gives back."""

import os
import sys
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavetank.sanitizer.findings.finding import Finding

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class UncheckedWarning(UserWarning):
    """A check left something out, so the lack of a finding proves less than it seems to."""


class Findings(list["Finding"]):
    """`unchecked` says what the checks had to leave out, and why."""

    def __init__(self, findings: "Iterable[Finding]" = (), unchecked: Iterable[str] = ()) -> None:
        super().__init__(findings)
        self.unchecked = tuple(dict.fromkeys(unchecked))


def delivered(findings: "Iterable[Finding]", unchecked: Iterable[str]) -> Findings:
    """A caller who only asks whether the list is empty still learns of the gaps."""
    result = Findings(findings, unchecked)
    for sentence in result.unchecked:
        warn(f"not checked: {sentence}")
    return result


def warn(text: str) -> None:
    """At the user's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, UncheckedWarning, level)
