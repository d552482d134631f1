"""`wavetank.compare`: profiles side by side, and a gate on their times."""

import io
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wavetank.record import schema, storage
from wavetank.report import side_by_side
from wavetank.report.page import PIPE_WIDTH, Page
from wavetank.report.side_by_side import Entry
from wavetank.support.errors import Error

MAX_ENTRIES = 64


class Comparison:
    """Made by `compare`. The first entry is the baseline, and `str` gives the terminal report."""

    def __init__(self, entries: Sequence[Entry], notes: Sequence[str] = ()) -> None:
        if not 2 <= len(entries) <= MAX_ENTRIES:
            raise Error(f"a comparison takes 2 to {MAX_ENTRIES} profiles, not {len(entries)}")
        for entry in entries:
            if not entry.seconds:
                raise Error(f"{entry.label} has no timed kernel or NPU run to compare")
        self.entries = list(entries)
        self.notes = [*notes, *_caveats(entries)]

    def __repr__(self) -> str:
        return f"<wavetank.Comparison of {', '.join(entry.label for entry in self.entries)}>"

    def __str__(self) -> str:
        page = Page(io.StringIO(), width=PIPE_WIDTH, plain=True)
        self.draw(page)
        return page.text()

    @property
    def ratios(self) -> dict[str, float]:
        """Each entry's time over the baseline's, by label."""
        return {entry.label: entry.seconds / self.entries[0].seconds for entry in self.entries}

    @property
    def fastest(self) -> Entry:
        return min(self.entries, key=lambda entry: entry.seconds)

    def regressions(self, threshold: float = 0.0) -> list[Entry]:
        """The entries that take longer than the baseline by more than this share: 0.05 is 5%."""
        if not -1 < threshold < math.inf:
            raise Error(f"the threshold is a share above -1, such as 0.05 for 5%, not {threshold!r}")
        baseline, *others = self.entries
        # Rounded, so that exactly 5% more passes a threshold of 5%.
        return [entry for entry in others if round(entry.seconds / baseline.seconds - 1 - threshold, 12) > 0]

    def as_dict(self) -> dict[str, Any]:
        ratios = self.ratios
        entries = [
            {
                "label": entry.label,
                "chip": entry.work[0].chip.name,
                "seconds": entry.seconds,
                "cycles": entry.cycles,
                "ratio": ratios[entry.label],
                "kernels": entry.kernels,
                "counters": summed_counters(entry.record),
            }
            for entry in self.entries
        ]
        return {"entries": entries, "notes": self.notes}

    def draw(self, page: Page) -> None:
        side_by_side.draw(page, self.entries, self.notes)


def compare(*profiles: object) -> Comparison:
    """Compare profiles, records or saved .json files, or one mapping from labels to them.

    Without labels, each is named after what sets it apart: its file, kernel, chip, wave size or mode.
    """
    if len(profiles) == 1 and isinstance(profiles[0], Mapping):
        labelled = profiles[0].items()
        return Comparison([Entry(str(label), record_of(each)) for label, each in labelled])
    if len(profiles) == 1 and isinstance(profiles[0], list | tuple):
        profiles = tuple(profiles[0])
    records = [record_of(each) for each in profiles]
    files = [os.fspath(each) if isinstance(each, str | os.PathLike) else "" for each in profiles]
    names = labels([(file, *_traits(record)) for file, record in zip(files, records, strict=True)])
    return Comparison([Entry(*pair) for pair in zip(names, records, strict=True)])


def record_of(profile: object) -> schema.Record:
    if isinstance(profile, str | os.PathLike):
        return storage.load(profile)
    record = getattr(profile, "record", profile)
    if not isinstance(record, schema.Record):
        raise Error(f"expected a profile, a record or the path of a saved one, not {type(profile).__name__}")
    return record


def summed_counters(record: schema.Record) -> dict[str, int | float]:
    totals: dict[str, int | float] = {}
    for each in Entry("", record).work:
        for name, value in each.counters.items():
            totals[name] = totals.get(name, 0) + value
    return totals


def labels(traits: Sequence[Sequence[str]]) -> list[str]:
    """For each row of traits, those that it takes to tell the rows apart. Equal rows are numbered."""
    chosen: list[list[str]] = [[] for _ in traits]
    for column in zip(*traits, strict=True):
        extended = [[*words, trait] for words, trait in zip(chosen, column, strict=True)]
        unnamed = not all(map(any, chosen)) and any(chosen) and all(column)
        if _kinds(extended) > _kinds(chosen):
            chosen = extended
        elif unnamed:
            chosen = [words if any(words) else more for words, more in zip(chosen, extended, strict=True)]
    names = [" ".join(filter(None, words)) or "run" for words in chosen]
    counts, seen = Counter(names), Counter[str]()
    for number, name in enumerate(names):
        seen[name] += 1
        names[number] += f" {seen[name]}" if counts[name] > 1 else ""
    return names


def _kinds(rows: list[list[str]]) -> int:
    return len({tuple(row) for row in rows})


def _traits(record: schema.Record) -> tuple[str, ...]:
    entry = Entry("", record)
    if not entry.work:
        return ("",) * 5
    first, name = entry.work[0], next(iter(entry.kernels)) if len(entry.kernels) == 1 else "program"
    if not isinstance(first, schema.Launch):
        return name, first.chip.name, "", "", ""
    block = "x".join(str(size) for axis, size in enumerate(first.block) if size > 1 or not axis)
    return (
        name,
        first.chip.name,
        f"wave{first.wave_size}",
        first.mode and f"{first.mode} mode",
        f"block {block}",
    )


def _caveats(entries: Sequence[Entry]) -> Iterator[str]:
    releases = {entry.record.wavetank_version for entry in entries}
    if len(releases) > 1:
        yield f"They come from wavetank {' and '.join(sorted(releases))}, whose timing models may differ."
    for entry in entries:
        if samples := [each.sampling.uncertainty for each in entry.record.launches if each.sampling]:
            yield f"{entry.label} is estimated from a sample, to within about {max(samples):.0%}."
