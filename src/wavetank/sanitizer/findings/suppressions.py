"""Findings that the user has chosen to ignore. Each line is a kind and a place, with * for any text."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from wavetank.sanitizer.findings.finding import KINDS, Finding
from wavetank.support import files
from wavetank.support.errors import FileError


class Suppression(NamedTuple):
    kind: str
    place: str  # A kernel, a file, a file and line, or an address.

    def matches(self, finding: Finding) -> bool:
        names = [finding.kernel]
        for site in finding.sites:
            names.append(f"{site.pc:#x}")
            places = [
                (site.file, site.line),
                *((each.file, each.line) for each in site.inside + site.callers),
            ]
            for file, line in places:
                names += [name for path in _tails(file or "") for name in (path, f"{path}:{line}") if path]
        pattern = self.place.replace("\\", "/").replace("[", "[[]")
        return self.kind in ("*", finding.kind) and any(fnmatchcase(name, pattern) for name in names)


def _tails(path: str) -> list[str]:
    parts = re.split(r"[/\\]", path)
    return ["/".join(parts[start:]) for start in range(len(parts))]


def read(path: files.PathLike) -> list[Suppression]:
    found = []
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        if words := re.sub(r"(^|\s)#.*", "", line).split(maxsplit=1):
            kind = words[0].lower()
            if kind != "*" and kind not in KINDS:
                raise FileError(
                    f"{path}:{number}: {words[0][:40]!r} is no kind of finding; use * or {', '.join(KINDS)}"
                )
            found.append(Suppression(kind, words[1].strip() if len(words) > 1 else "*"))
    return found


def split(findings: Iterable[Finding], rules: Sequence[Suppression]) -> tuple[list[Finding], list[Finding]]:
    """Those that stand, and those that are suppressed."""
    parts: tuple[list[Finding], list[Finding]] = [], []
    for finding in findings:
        parts[any(rule.matches(finding) for rule in rules)].append(finding)
    return parts
