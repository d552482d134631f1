"""Headings, tables and bars for a terminal or a pipe, in any encoding.

All text enters through this module, which keeps it from being read as markup or as escape sequences.
"""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from wavetank.report.words import printable

PIPE_WIDTH = 80
MIN_WIDTH = 60
MAX_WIDTH = 120
INDENT = 2
GAP = 2
ACCENT = "cyan"

_EIGHTHS = " ▏▎▍▌▋▊▉█"
# Each has a stand-in of the same width, for streams that are not Unicode.
_ASCII = str.maketrans("─…µ", "-~u")


class Column(NamedTuple):
    title: str = ""
    right: bool = False
    style: str = ""
    # Where a table is too wide, the columns with a `least` width give way, down to that width.
    least: int | None = None
    wrap: bool = False  # What gives way is folded onto more lines, and not cut.


class Page:
    """Collects output; `text` returns it and `show` writes it to the stream that it was laid out for."""

    def __init__(
        self, stream: TextIO | None = None, *, width: int | None = None, plain: bool = False
    ) -> None:
        self._stream = stream or sys.stdout or io.StringIO()
        probe = Console(file=self._stream, force_jupyter=False)
        if width is None:
            width = min(probe.width, MAX_WIDTH) if probe.is_terminal else PIPE_WIDTH
        self.width = max(width, MIN_WIDTH)
        self._encoding = probe.encoding
        self._unicode = self._encoding.startswith("utf")
        self._buffer = io.StringIO()
        colour = probe.color_system is not None and not (plain or probe.no_color or probe.legacy_windows)
        self._console = Console(
            file=self._buffer,
            width=self.width,
            height=1,  # Rich honours the width on every kind of terminal only if both are given.
            color_system="standard" if colour else None,
            force_terminal=colour,
            force_jupyter=False,
            legacy_windows=False,
            markup=False,
            emoji=False,
            highlight=False,
        )

    def cell(self, text: str, style: str = "") -> Text:
        text = printable(text.expandtabs(4))
        if not self._unicode:
            text = text.translate(_ASCII)
        return Text(text.encode(self._encoding, "backslashreplace").decode(self._encoding), style)

    def bar(self, share: float, width: int = 16, style: str = ACCENT) -> Text:
        share = min(max(share, 0.0), 1.0)
        if self._unicode:
            whole, part = divmod(round(share * width * 8), 8)
            filled = _EIGHTHS[-1] * whole + _EIGHTHS[part].strip()
        else:
            filled = "#" * round(share * width)
        return Text.assemble(
            (filled, style), (("·" if self._unicode else ".") * (width - len(filled)), "dim")
        )

    def title(self, name: str, detail: str = "") -> None:
        line = Text.assemble(self.cell(name, "bold"), self.cell(f" {detail}" if detail else ""))
        if (room := self.width - line.cell_len - 1) > 0:
            line.append(" " + "─" * room, "dim")
        self.gap()
        self._console.print(line, overflow="fold")

    def heading(self, text: str) -> None:
        self.gap()
        self._console.print(self.cell(text, "bold"), overflow="fold")

    def paragraph(self, text: str, style: str = "", *, indent: int = 0) -> None:
        self._print(self.cell(text, style), indent)

    def line(self, text: str, style: str = "") -> None:
        """One line that is never wrapped, such as a command to copy."""
        self._console.print(self.cell(text, style), soft_wrap=True)

    def bullet(self, text: str) -> None:
        self.facts([("-", text)])

    def facts(self, rows: Iterable[Sequence[str | Text]]) -> None:
        """Labels, each with a text that may wrap."""
        self.table([Column(style="dim"), Column(least=20, wrap=True)], rows)

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[str | Text]]) -> None:
        cells = [[self.cell(item) if isinstance(item, str) else item for item in row] for row in rows]
        if any(column.title for column in columns):
            cells.insert(0, [self.cell(column.title, "dim not bold") for column in columns])
        table = Table.grid(padding=(0, GAP, 0, 0))
        for column, width in zip(columns, self._widths(columns, cells), strict=True):
            table.add_column(
                justify="right" if column.right else "left",
                style=column.style,
                width=width,
                no_wrap=not column.wrap,
                overflow="fold" if column.wrap else "ellipsis",
            )
        for row in cells:
            table.add_row(*row)
        self._print(table, INDENT)

    def room(self, columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> int:
        """The width that a table of these rows leaves for one more column."""
        texts = zip((column.title for column in columns), *rows, strict=True)
        return self.width - INDENT - sum(max(map(cell_len, column)) + GAP for column in texts)

    def gap(self) -> None:
        if self._buffer.tell():
            self._console.print()

    def text(self) -> str:
        text = "".join(line.rstrip(" ") + "\n" for line in self._buffer.getvalue().splitlines())
        return text if self._unicode else text.translate(_ASCII)

    def show(self) -> None:
        self._stream.write(self.text())
        self._stream.flush()

    def _print(self, item: RenderableType, indent: int) -> None:
        self._console.print(Padding(item, (0, 0, 0, indent), expand=False))

    def _widths(self, columns: Sequence[Column], cells: Sequence[Sequence[Text]]) -> list[int]:
        """Rich would narrow all columns alike and cut numbers short, so the widths are settled here."""
        widths = [max((cell_len(row[i].plain) for row in cells), default=0) or 1 for i in range(len(columns))]
        widths = [min(width, self.width) for width in widths]
        for _ in range(sum(widths) + GAP * (len(columns) - 1) + INDENT - self.width):
            slack = [width - (column.least or width) for column, width in zip(columns, widths, strict=True)]
            if max(slack) <= 0:  # Still too wide: text gives way further, but never a number.
                slack = [
                    width - 1 if column.least else 0 for column, width in zip(columns, widths, strict=True)
                ]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
        return widths
