"""The books of PyTorch's caching allocator: what it would have reserved, and how it would have cut that up.

Only its figures and its running out of memory follow from these. Each tensor really has addresses of its own,
so that an overrun meets no neighbour. The sizes are those of c10/core/AllocatorConfig.h.
"""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

_GRAIN, _MIB = 512, 1 << 20
_SMALL, _MEDIUM = _MIB, 10 * _MIB  # The largest requests that share a segment of each of the next two sizes.
_SMALL_SEGMENT, _MEDIUM_SEGMENT = 2 * _MIB, 20 * _MIB
_COUNTED = {
    "allocation": "allocated_bytes",
    "segment": "reserved_bytes",
    "active": "active_bytes",
    "inactive_split": "inactive_split_bytes",
    "request": "requested_bytes",
}
_POOLS = ("all", "small_pool", "large_pool")


@dataclass(eq=False, slots=True)
class Piece:
    """A part of a segment."""

    owner: Hashable  # Who may use it again: a stream, in a pool.
    is_small: bool
    start: int
    size: int
    requested: int = 0  # 0 while it is free.
    before: "Piece | None" = None
    after: "Piece | None" = None

    @property
    def is_whole(self) -> bool:
        return self.before is None and self.after is None


@dataclass(slots=True)
class _Figure:
    current: int = 0
    peak: int = 0
    allocated: int = 0
    freed: int = 0

    def add(self, amount: int) -> None:
        self.current += amount
        if amount < 0:
            self.freed -= amount
        else:
            self.allocated += amount
            self.peak = max(self.peak, self.current)


@dataclass
class Segments:
    """Of one GPU."""

    events: Counter[str] = field(default_factory=Counter)
    _figures: defaultdict[tuple[str, str], _Figure] = field(default_factory=lambda: defaultdict(_Figure))
    _free: defaultdict[tuple[Hashable, bool], list[Piece]] = field(default_factory=lambda: defaultdict(list))
    _starts: Iterator[int] = field(default_factory=lambda: itertools.count(0, 1 << 48))

    @property
    def reserved(self) -> int:
        return self._figures["reserved_bytes", "all"].current

    def take(self, owner: Hashable, size: int, room: int) -> Piece | None:
        """The smallest free piece that will do, or a new segment if that fits in `room`."""
        rounded = size + -size % _GRAIN
        is_small = rounded <= _SMALL
        free = self._free[owner, is_small]
        if (index := bisect.bisect_left(free, (rounded, 0), key=_order)) < len(free):
            self._unlist(piece := free[index])
        elif (whole := _segment_size(rounded)) <= room:
            self._count("segment", piece := Piece(owner, is_small, next(self._starts), whole), 1)
            self.events["num_device_alloc"] += 1
        else:
            return None
        if (rest := piece.size - rounded) > (0 if is_small else _SMALL):
            tail = Piece(owner, is_small, piece.start + rounded, rest, 0, piece, piece.after)
            if piece.after is not None:
                piece.after.before = tail
            piece.after, piece.size = tail, rounded
            self._list(tail)
        piece.requested = size
        for name in ("allocation", "active", "request"):
            self._count(name, piece, 1)
        return piece

    def end_allocation(self, piece: Piece) -> None:
        """It stays active until `give_back`."""
        self._count("allocation", piece, -1)

    def give_back(self, piece: Piece) -> None:
        self._count("active", piece, -1)
        self._count("request", piece, -1)
        piece.requested = 0
        if (before := piece.before) is not None and not before.requested:
            self._unlist(before)
            piece = _join(before, piece)
        if (after := piece.after) is not None and not after.requested:
            self._unlist(after)
            piece = _join(piece, after)
        self._list(piece)

    def owners(self) -> set[Hashable]:
        return {owner for owner, _ in self._free}

    def release(self, owner: Hashable) -> None:
        """Its segments that are all free."""
        for is_small in (True, False):
            for piece in [each for each in self._free[owner, is_small] if each.is_whole]:
                self._unlist(piece)
                self._count("segment", piece, -1)
                self.events["num_device_free"] += 1
            if not self._free[owner, is_small]:
                del self._free[owner, is_small]

    def statistics(self) -> dict[str, Any]:
        """As `torch.cuda.memory_stats_as_nested_dict` has them."""

        def figure(name: str, pool: str) -> dict[str, int]:
            return {field: getattr(self._figures[name, pool], field) for field in _Figure.__slots__}

        names = sorted({*_COUNTED, *_COUNTED.values()} - {"request"})
        events = ("alloc_retries", "ooms", "sync_all_streams", "device_alloc", "device_free")
        return {
            **{name: {pool: figure(name, pool) for pool in _POOLS} for name in names},
            **{name: figure(name, "all") for name in ("oversize_allocations", "oversize_segments")},
            **{f"num_{name}": self.events[f"num_{name}"] for name in events},
            "max_split_size": -1,
        }

    def reset_peaks(self) -> None:
        for figure in self._figures.values():
            figure.peak = figure.current

    def reset_sums(self) -> None:
        self.events.clear()
        for figure in self._figures.values():
            figure.allocated = figure.freed = 0

    def _list(self, piece: Piece) -> None:
        bisect.insort(self._free[piece.owner, piece.is_small], piece, key=_order)
        if not piece.is_whole:
            self._count("inactive_split", piece, 1)

    def _unlist(self, piece: Piece) -> None:
        free = self._free[piece.owner, piece.is_small]
        del free[bisect.bisect_left(free, _order(piece), key=_order)]
        if not piece.is_whole:
            self._count("inactive_split", piece, -1)

    def _count(self, name: str, piece: Piece, sign: int) -> None:
        size = piece.requested if name == "request" else piece.size
        for pool in ("all", "small_pool" if piece.is_small else "large_pool"):
            self._figures[name, pool].add(sign)
            self._figures[_COUNTED[name], pool].add(sign * size)


def _order(piece: Piece) -> tuple[int, int]:
    return piece.size, piece.start


def _segment_size(size: int) -> int:
    if size <= _SMALL:
        return _SMALL_SEGMENT
    return _MEDIUM_SEGMENT if size < _MEDIUM else size + -size % _SMALL_SEGMENT


def _join(first: Piece, second: Piece) -> Piece:
    first.size, first.after = first.size + second.size, second.after
    if second.after is not None:
        second.after.before = first
    return first
