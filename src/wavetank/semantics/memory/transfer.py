"""Loads and stores for a whole wave.

Most accesses are contiguous or uniform within each 16 lanes, and then take a few vector moves.
The rest go a lane at a time.
"""

import functools
from collections.abc import Callable, Sequence

from wavetank.native import flow, ops
from wavetank.native.types import Type, u32
from wavetank.native.values import Value, select
from wavetank.semantics.context import Context
from wavetank.semantics.memory import marks
from wavetank.semantics.memory.places import ROW, Place, Window, window_of
from wavetank.semantics.state import MAX_LANES, Path

_DATA = "lane data"  # Its alias class: a kernel's memory is never the wave's own state.

Way = tuple[Path, Callable[[], Value], Callable[[], Sequence[Value]]]  # When it applies, and what it does.


class _Rows:
    """The rows of a place, seen through a window."""

    def __init__(self, place: Place, window: Window) -> None:
        self.place, self.window = place, window
        self.offsets = [place.position(lane) - window.start for lane in range(0, place.c.lanes, ROW)]

    def have(self, step: int, span: int) -> Value:
        """Whether lanes are `step` apart in each row, and `span` bytes from each row's start are inside."""
        fits, starts = self.place.steps_by(step), ops.maximum(self.window.size - (span - 1), 0)
        for offset in self.offsets:
            fits &= offset.unsigned < starts
        return fits

    def mark(self, span: int) -> None:
        if self.window.marks is not None:
            marks.mark(self.window.marks, self.offsets, span)

    def read(self, type: Type, row: int, offset: int = 0) -> Value:
        window = self.window
        return ops.load(type, window.host, self.offsets[row] + offset, _DATA, volatile=window.is_volatile)

    def write(self, value: Value, row: int, offset: int = 0) -> None:
        window = self.window
        ops.store(value, window.host, self.offsets[row] + offset, _DATA, volatile=window.is_volatile)


def _first_that_applies(
    c: Context, ways: Sequence[Way], otherwise: Callable[[], Sequence[Value]]
) -> Sequence[Value]:
    if not ways:
        return otherwise()
    path, applies, run = ways[0]

    def take() -> Sequence[Value]:
        c.take(path)
        return run()

    rest = functools.partial(_first_that_applies, c, ways[1:], otherwise)
    return flow.choose(flow.usually(applies()), take, rest) if c.has_room_for(path) else rest()


def _piece(size: int) -> tuple[Type, int]:
    """The type and number of the pieces that a lane moves."""
    return Type("u", 8 * min(size, 4)), -(-size // 4)


def _scratch_rows(place: Place, size: int, store: bool) -> tuple[_Rows, Callable[[], Value]]:
    rows, stride = _Rows(place, window_of(place.c.wave.scratch, store)), 4 * place.c.lanes

    def applies() -> Value:
        assert place.in_scratch is not None
        aligned = ops.reduce("or", place.positions) & 3 == 0
        return place.in_scratch & aligned & rows.have(4, (size // 4 - 1) * stride + 4 * ROW)

    return rows, applies


def load(place: Place, size: int) -> list[Value]:
    """Each lane's dwords. Bytes and words come zero-extended."""
    c, (piece, count) = place.c, _piece(size)
    rows = _Rows(place, place.window(False))

    def columns(read: Callable[[int, int], Value]) -> list[Value]:
        return [
            ops.concatenate([read(row, n) for row in range(c.lanes // ROW)]).to(u32) for n in range(count)
        ]

    def read_rows(pieces: int) -> list[Value]:
        return [rows.read(piece.of(pieces), row) for row in range(c.lanes // ROW)]

    def contiguous() -> list[Value]:
        rows.mark(ROW * size)
        whole = read_rows(ROW * count)
        return columns(lambda row, n: whole[row].shuffle(range(n, ROW * count, count)))

    def uniform() -> list[Value]:
        rows.mark(size)
        if count == 1 or not rows.window.is_volatile:
            return columns(lambda row, n: rows.read(piece, row, 4 * n).splat(ROW))
        whole = read_rows(count)  # Two reads would tear a 64-bit number that the host is writing.
        return columns(lambda row, n: whole[row].shuffle([n] * ROW))

    def swizzled() -> list[Value]:
        return columns(lambda row, n: scratch.read(u32.of(ROW), row, 4 * c.lanes * n))

    def by_lane() -> list[Value]:
        return [dword.to(piece).to(u32) for dword in gather(place, count)]

    ways: list[Way] = [
        (Path.CONTIGUOUS, lambda: place.linear & rows.have(size, ROW * size), contiguous),
        (Path.UNIFORM, lambda: place.linear & rows.have(0, size), uniform),
    ]
    if place.in_scratch is not None and size >= 4:
        scratch, applies = _scratch_rows(place, size, False)
        ways.insert(0, (Path.SCRATCH, applies, swizzled))
    return list(_first_that_applies(c, ways, lambda: c.slowly(by_lane, [c.lane_ids] * count)))


def store(place: Place, size: int, dwords: Sequence[Value]) -> None:
    c, (piece, count) = place.c, _piece(size)
    rows, whole = _Rows(place, place.window(True)), place.lanes == -1

    def contiguous() -> list[Value]:
        rows.mark(ROW * size)
        padded = ops.concatenate([dword.to(piece) for dword in [*dwords, *dwords[: count == 3]]])
        for row in range(c.lanes // ROW):
            lanes = range(ROW * row, ROW * (row + 1))
            rows.write(padded.shuffle([n * c.lanes + lane for lane in lanes for n in range(count)]), row)
        return []

    def swizzled() -> list[Value]:
        for n, dword in enumerate(dwords):
            for row in range(c.lanes // ROW):
                scratch.write(dword.shuffle(range(ROW * row, ROW * (row + 1))), row, 4 * c.lanes * n)
        return []

    ways: list[Way] = [
        (Path.CONTIGUOUS, lambda: whole & place.linear & rows.have(size, ROW * size), contiguous)
    ]
    if place.in_scratch is not None and size >= 4:
        scratch, applies = _scratch_rows(place, size, True)
        ways.insert(0, (Path.SCRATCH, lambda: whole & applies(), swizzled))
    _first_that_applies(c, ways, lambda: c.slowly(lambda: scatter(place, dwords)))


def gather(place: Place, count: int) -> list[Value]:
    """Load a lane at a time. Bits past the access's size are left over from earlier ones."""
    place.move(False)
    return [
        ops.load(u32.of(place.c.lanes), place.access.data.address, 4 * MAX_LANES * n) for n in range(count)
    ]


def scatter(place: Place, dwords: Sequence[Value]) -> list[Value]:
    for n, dword in enumerate(dwords):
        ops.store(dword, place.access.data.address, 4 * MAX_LANES * n)
    place.move(True)
    return []


def only_in(place: Place, dwords: Sequence[Value]) -> list[Value]:
    """Lanes that a range check has dropped read zero."""
    return [select(place.c.spread(place.lanes), dword, 0) for dword in dwords]
