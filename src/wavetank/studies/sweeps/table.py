"""A sweep's rows and columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from wavetank.studies.sweeps.formulas import spelt

SCHEMA_VERSION = 1
LEADING_COLUMNS = ("status", "reason", "seconds", "cycles", "instructions", "launches", "checksum")
VERSION_COLUMNS = ("wavetank_version", "schema_version")
OWN_COLUMNS = LEADING_COLUMNS + VERSION_COLUMNS

_SELF_EVIDENT = ("device", "kernel", "source")
_GROUPS = ("launch.", "counters.", "chip.")

Row = dict[str, Any]


class SweepTable:
    """The data of `SweepResults`, from which its views are drawn."""

    def __init__(self, axes: Sequence[str], rows: list[Row], resumed: int = 0, title: str = "Sweep") -> None:
        self.axes, self.rows, self.title = list(axes), rows, title
        self.resumed = resumed  # The rows that an earlier run had left.

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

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

    def label(self, row: Row, axes: Sequence[str] | None = None) -> str:
        """A point in a few words. A device or a kernel needs no saying what it is."""
        names = self.varied if axes is None else axes
        return ", ".join(
            spelt(row[name]) if name in _SELF_EVIDENT else f"{name}={spelt(row[name])}" for name in names
        )
