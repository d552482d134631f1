"""A sweep's rows, as Python data, as a CSV file and for the terminal."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wavetank.report import side_by_side, words
from wavetank.report.page import PIPE_WIDTH, Column, Page
from wavetank.studies.sweeps import destinations
from wavetank.studies.sweeps.formulas import spelt
from wavetank.support import files

SCHEMA_VERSION = 1
LEADING_COLUMNS = ("status", "reason", "seconds", "cycles", "instructions", "launches", "checksum")
VERSION_COLUMNS = ("wavetank_version", "schema_version")
OWN_COLUMNS = LEADING_COLUMNS + VERSION_COLUMNS
SHOWN_ROWS, SHOWN_REASONS = 12, 5

_GROUPS = ("launch.", "counters.", "chip.")
_FORMULA_STARTS = ("=", "+", "-", "@")

Row = dict[str, Any]


class SweepResults:
    """`rows` has a dict for each point, in the sweep's order, so `pandas.DataFrame(results.rows)` works."""

    def __init__(self, axes: Sequence[str], rows: list[Row], resumed: int = 0, title: str = "Sweep") -> None:
        self.axes, self.rows, self.title = list(axes), rows, title
        self.resumed = resumed  # The rows that an earlier run had left.

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return f"<wavetank.SweepResults of {words.counted(len(self), 'point')}, {len(self.failed)} failed>"

    def __str__(self) -> str:
        page = Page(io.StringIO(), width=PIPE_WIDTH, plain=True)
        self.draw(page)
        return page.text()

    @property
    def succeeded(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "ok"]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]

    @property
    def best(self) -> Row | None:
        """The row with the least time."""
        return min(self.succeeded, key=lambda row: row["seconds"], default=None)

    @property
    def varied(self) -> list[str]:
        """The axes that have more than one value."""
        return [name for name in self.axes if len({repr(row[name]) for row in self.rows}) > 1]

    @property
    def columns(self) -> list[str]:
        found = dict.fromkeys(name for row in self.rows for name in row)
        details = [name for group in _GROUPS for name in found if name.startswith(group)]
        return [*self.axes, *LEADING_COLUMNS, *details, *VERSION_COLUMNS]

    def save(self, path: files.PathLike, *, x: str | None = None, y: str = "seconds") -> None:
        """Write a .csv file, or plot `y` against the axis `x` in a .png, .svg or .pdf file."""
        if Path(path).suffix.lower() != ".csv":
            from wavetank.studies.sweeps import plot

            plot.save(self, path, x, y)
            return
        text, columns = io.StringIO(), self.columns
        writer = csv.writer(text)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in self.rows)
        destinations.write_rows(path, text.getvalue().encode(errors="backslashreplace"))

    def draw(self, page: Page) -> None:
        counts = [words.counted(len(self), "point")]
        counts += [f"{len(self.failed):,} failed"] * bool(self.failed)
        counts += [f"{self.resumed:,} from an earlier run"] * bool(self.resumed)
        page.title(self.title, ", ".join(counts))
        if self.succeeded:
            self._draw_fastest(page)
        reasons = Counter(summary(row["reason"]) for row in self.failed)
        if reasons:
            page.heading("Failed")
        for reason, count in reasons.most_common(SHOWN_REASONS):
            first = next(row for row in self.failed if summary(row["reason"]) == reason)
            page.bullet(
                f"{self.label(first) or 'The point'}{f' and {count - 1:,} more' * (count > 1)}: {reason}"
            )
        if len(reasons) > SHOWN_REASONS:
            page.bullet(f"And {len(reasons) - SHOWN_REASONS:,} other reasons.")

    def label(self, row: Row, axes: Sequence[str] | None = None) -> str:
        """A point in a few words. A device or a kernel needs no saying what it is."""
        names = self.varied if axes is None else axes
        return ", ".join(
            f"{name}=" * (name not in ("device", "kernel", "source")) + spelt(row[name]) for name in names
        )

    def _draw_fastest(self, page: Page) -> None:
        ranked, axes = sorted(self.succeeded, key=lambda row: row["seconds"]), self.varied
        least, shown = ranked[0]["seconds"], ranked[:SHOWN_ROWS]
        columns = [
            *(Column(name, least=6) for name in axes),
            Column("Time", right=True),
            Column("Cycles", right=True),
        ]
        rows = [
            [
                *(spelt(row[name]) for name in axes),
                words.duration(row["seconds"]),
                words.brief(row["cycles"]),
                side_by_side.relation(row["seconds"], least) if number else "fastest",
            ]
            for number, row in enumerate(shown)
        ]
        page.table([*columns, Column(right=True)], rows)
        if len(ranked) > len(shown):
            slowest = words.duration(ranked[-1]["seconds"])
            page.paragraph(f"And {len(ranked) - len(shown):,} more, up to {slowest}.", indent=2)


def summary(reason: str) -> str:
    """The line of a message that says most."""
    lines = reason.splitlines() or [""]
    return next((line for line in lines if "error:" in line), lines[0])


def _cell(value: object) -> object:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe comes first."""
    if value is None or type(value) in (int, float):
        return value
    text = json.dumps(value) if isinstance(value, dict) else words.printable(spelt(value), keep="\n")
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + text
