"""A sweep's plot: a line for each combination of the other axes, or ranked bars where lines would not do."""

import io
import itertools
import math
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from wavetank.chips.checks import suggestion
from wavetank.report import words
from wavetank.studies.sweeps import destinations
from wavetank.studies.sweeps.formulas import spelt
from wavetank.studies.sweeps.table import Row, SweepTable
from wavetank.support import files, output_files
from wavetank.support.errors import Error, FileError

FORMATS = (".png", ".svg", ".pdf")
MOST_LINES, MOST_PANELS, MOST_BARS, MOST_TICKS = 8, 9, 30, 12
LONGEST_LABEL = 60

_WIDE_RANGE = 20  # Values that differ by more than this factor get a logarithmic scale.
_MARKERS = "osD^v<>P"  # Lines differ in more than their colour.
_STYLE = {
    "text.parse_math": False,  # Users' text may hold a $.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "svg.fonttype": "none",
}


def check(path: files.PathLike, axes: Sequence[str], x: str | None) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise FileError(f"cannot write {path}: a plot's name ends in one of {', '.join(FORMATS)}")
    if not os.path.isdir(Path(path).parent):
        raise FileError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if x is not None and x not in axes:
        raise Error(f"cannot plot against {x}: the axes are {', '.join(axes)}")


def save(results: SweepTable, path: files.PathLike, x: str | None, y: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    check(path, results.axes, x)
    y = f"counters.{y}" if f"counters.{y}" in results.columns and y not in results.columns else y
    rows = [row for row in results.succeeded if _is_number(row.get(y))]
    if not rows:
        raise Error(f"cannot plot {y}: no point has such a figure{suggestion(y, results.columns)}")
    data = io.BytesIO()
    # A glyph that the font lacks is drawn as a box, which needs no warning.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure(layout="constrained", dpi=130)
        _Plot(results, rows, y, figure).draw(x)
        figure.savefig(data, format=Path(path).suffix.lower()[1:])
    output_files.write(path, destinations.PLOT, data.getvalue())


class _Plot:
    def __init__(self, results: SweepTable, rows: list[Row], y: str, figure: Any) -> None:
        self.results, self.rows, self.y, self.figure = results, rows, y, figure
        self.varied = results.varied
        self.least = min(rows, key=lambda row: row[y])
        self.text: Callable[[float], str] = words.duration if y == "seconds" else _figure
        self.name = "Simulated time" if y == "seconds" else y.removeprefix("counters.")

    def draw(self, x: str | None) -> None:
        numeric = [name for name in self.varied if all(_is_number(row[name]) for row in self.results.rows)]
        x = x or max(numeric, key=lambda name: len(self._groups(self.rows, [name])), default=None)
        others = [name for name in self.varied if name != x]
        # The first axes go to panels, until few enough lines are left for each.
        splits = [(others[:cut], others[cut:]) for cut in range(len(others) + 1)]
        fitting = [
            (outer, inner)
            for outer, inner in splits
            if len(self._groups(self.rows, outer)) <= MOST_PANELS
            and len(self._groups(self.rows, inner)) <= MOST_LINES
        ]
        if x is None or not fitting:
            self._bars()
        else:
            self._lines(x, *fitting[0])
        failed = len(self.results.failed)
        summary = f"{'Fastest' if self.y == 'seconds' else 'Least'}: {self.text(self.least[self.y])}"
        summary += f" at {self._label(self.least, self.varied)}" if self.varied else ""
        summary += f" ({failed:,} of {len(self.results):,} points failed)" if failed else ""
        self.figure.suptitle(
            f"{_short(self.results.title)}\n{summary}", x=0.01, ha="left", fontsize=11, wrap=True
        )

    def _lines(self, x: str, outer: list[str], inner: list[str]) -> None:
        panels, styles = self._groups(self.rows, outer), list(self._groups(self.rows, inner))
        across = min(len(panels), 2 if len(panels) == 4 else 3)
        down = -(-len(panels) // across)
        self.figure.set_size_inches(max(3.4 * across + 2, 8), max(2.6 * down + 1, 4.6))
        grid = self.figure.subplots(down, across, sharey=True, squeeze=False).flatten()
        values = list(dict.fromkeys(row[x] for row in self.results.rows))
        is_numeric = all(map(_is_number, values))
        places = {value: value if is_numeric else number for number, value in enumerate(values)}
        handles = {}
        for axes, rows in zip(grid, panels.values(), strict=False):
            for key, line in self._groups(rows, inner).items():
                style, pairs = styles.index(key), sorted((places[row[x]], row[self.y]) for row in line)
                drawn = axes.plot(
                    *zip(*pairs, strict=True), color=f"C{style}", marker=_MARKERS[style], markersize=5
                )
                handles[style] = drawn[0], self._label(line[0], inner)
            if any(row is self.least for row in rows):
                axes.plot(places[self.least[x]], self.least[self.y], "o", ms=14, mfc="none", color="black")
            axes.set_title(self._label(rows[0], outer), fontsize=10)
            _x_axis(axes, x, places, is_numeric)
            axes.grid(True)
        for axes in grid[len(panels) :]:
            axes.remove()
        self._y_axis(grid[0])
        for axes in grid[: len(panels) : across]:
            axes.set_ylabel(self.name)
        if inner:
            lines, labels = zip(*(handles[style] for style in sorted(handles)), strict=True)
            self.figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize=9)

    def _y_axis(self, axes: Any) -> None:
        from matplotlib import ticker

        least, most = self.least[self.y], max(row[self.y] for row in self.rows)
        if least > 0 and most > _WIDE_RANGE * least:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if most < 1000 * least else (1,)))
            axes.yaxis.set_minor_locator(ticker.NullLocator())
        elif least >= 0:
            axes.set_ylim(0, 1.08 * most or 1)
        axes.yaxis.set_major_formatter(self._tick)

    def _bars(self) -> None:
        shown = sorted(self.rows, key=lambda row: row[self.y])[:MOST_BARS]
        self.figure.set_size_inches(9, 1.8 + 0.28 * len(shown))
        axes = self.figure.subplots()
        bars = axes.barh(range(len(shown)), [row[self.y] for row in shown], color="C0")
        axes.bar_label(bars, [self.text(row[self.y]) for row in shown], padding=3, fontsize=9)
        axes.set_yticks(range(len(shown)), [self._label(row, self.varied) for row in shown], fontsize=9)
        axes.set_ylim(len(shown) - 0.4, -0.6)
        axes.margins(x=0.12)
        axes.xaxis.set_major_formatter(self._tick)
        rest = (
            f" of the best {len(shown)} of {len(self.rows):,} points" if len(self.rows) > len(shown) else ""
        )
        axes.set_xlabel(self.name + rest)

    def _tick(self, value: float, _: object) -> str:
        return re.sub(r"\.0+\b", "", self.text(value)) if value else "0"

    def _label(self, row: Row, axes: Sequence[str]) -> str:
        return _short(self.results.label(row, axes))

    def _groups(self, rows: list[Row], axes: Sequence[str]) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(repr([row[name] for name in axes]), []).append(row)
        return groups


def _x_axis(axes: Any, name: str, places: dict[Any, Any], is_numeric: bool) -> None:
    ticks = sorted(places, key=places.__getitem__)
    if is_numeric and len(ticks) > 2 and ticks[0] > 0:
        # Sizes that double are spread evenly by a logarithmic scale.
        gaps = [b - a for a, b in itertools.pairwise(ticks)]
        ratios = [math.log(b / a) for a, b in itertools.pairwise(ticks)]
        if max(ratios) * min(gaps) < max(gaps) * min(ratios):
            axes.set_xscale("log", base=2)
            axes.minorticks_off()
    shown = ticks[:: -(-len(ticks) // MOST_TICKS)]
    labels = [_short(spelt(tick)) for tick in shown]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 36 else {}
    axes.set_xticks([places[tick] for tick in shown], labels, **slant)
    axes.set_xlabel(name)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _figure(value: float) -> str:
    return words.brief(value) if abs(value) >= 100 else f"{value:.3g}"


def _short(text: str) -> str:
    text = words.printable(text)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
