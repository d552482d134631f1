"""From an address and a name to the private array that debug information has for them."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from wavetank.binary.shapes import Shape


class FrameArray(NamedTuple):
    name: str
    shape: Shape
    function: int  # The address of the one whose frame holds it.
    offset: int
    base: int | None  # The SGPR that points at the frame. A kernel's frame starts at 0, and may have none.


class Column(NamedTuple):
    """A row of the line table."""

    address: int
    file: str
    line: int
    column: int


class Frames:
    def __init__(self, scopes: Sequence[Any] = (), columns: Sequence[Any] = ()) -> None:
        self._scopes, self._columns = scopes, columns
        self.arrays = [FrameArray(*each) for *_, names in scopes for each in names.values() if each]

    def named(self, name: str, address: int) -> FrameArray | None:
        """What the name means in the source of that instruction, if it is such an array."""
        for spans, is_function, names in reversed(self._scopes):
            if any(start <= address < end for start, end in spans) and (name in names or is_function):
                return FrameArray(*names[name]) if names.get(name) else None
        return None

    def column(self, address: int) -> Column | None:
        after = bisect_right(self._columns, address, key=lambda row: row[0])
        return Column(*self._columns[after - 1]) if after and self._columns[after - 1][2] else None
