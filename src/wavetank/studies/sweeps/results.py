"""A sweep's rows as a CSV file, as a plot and for the terminal."""

import csv
import io
import json
from collections import Counter
from pathlib import Path

from wavetank.report import side_by_side, words
from wavetank.report.page import PIPE_WIDTH, Column, Page
from wavetank.studies.sweeps import destinations
from wavetank.studies.sweeps.formulas import spelt
from wavetank.studies.sweeps.table import SweepTable
from wavetank.support import files

SHOWN_ROWS, SHOWN_REASONS = 12, 5

_FORMULA_STARTS = ("=", "+", "-", "@")


class SweepResults(SweepTable):
    """`rows` has a dict for each point, in the sweep's order, so `pandas.DataFrame(results.rows)` works."""

    def __repr__(self) -> str:
        return f"<wavetank.SweepResults of {words.counted(len(self), 'point')}, {len(self.failed)} failed>"

    def __str__(self) -> str:
        page = Page(io.StringIO(), width=PIPE_WIDTH, plain=True)
        self.draw(page)
        return page.text()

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
        if self.failed:
            counts.append(f"{len(self.failed):,} failed")
        if self.resumed:
            counts.append(f"{self.resumed:,} from an earlier run")
        page.title(self.title, ", ".join(counts))
        if self.succeeded:
            self._draw_fastest(page)
        reasons = Counter(summary(row["reason"]) for row in self.failed)
        if reasons:
            page.heading("Failed")
        for reason, count in reasons.most_common(SHOWN_REASONS):
            first = next(row for row in self.failed if summary(row["reason"]) == reason)
            more = f" and {count - 1:,} more" if count > 1 else ""
            page.bullet(f"{self.label(first) or 'The point'}{more}: {reason}")
        if len(reasons) > SHOWN_REASONS:
            page.bullet(f"And {len(reasons) - SHOWN_REASONS:,} other reasons.")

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
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
