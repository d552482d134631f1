"""Sets of bytes, as sorted runs that do not overlap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

FAR = 1 << 62


class Runs(NamedTuple):
    starts: Numbers
    stops: Numbers

    @property
    def size(self) -> int:
        return int((self.stops - self.starts).sum())

    def at(self, chosen: "Numbers | NDArray[np.bool_] | slice") -> "Runs":
        return Runs(self.starts[chosen], self.stops[chosen])


def span(start: int, size: int) -> Runs:
    return Runs(np.array([start], np.int64), np.array([start + size], np.int64))


def box(start: int, width: int, height: int, pitch: int, depth: int, slice_pitch: int) -> Runs:
    """The rows of a copy."""
    if height == 1 or pitch == width:
        width, height = width * height, 1
    if height == depth == 1:
        return span(start, width)
    starts = (start + np.arange(depth)[:, None] * slice_pitch + np.arange(height) * pitch).ravel()
    return union([Runs(starts, starts + width)])


def of_mask(mask: NDArray[np.bool_]) -> Runs:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return Runs(edges[::2], edges[1::2])


def union(parts: Sequence[Runs]) -> Runs:
    """The parts may be in any order, and may overlap."""
    empty = np.zeros(0, np.int64)
    starts = np.concatenate([empty, *(part.starts for part in parts)])
    order = np.argsort(starts, kind="stable")
    starts = starts[order]
    stops = np.maximum.accumulate(np.concatenate([empty, *(part.stops for part in parts)])[order])
    is_first = np.ones(len(starts), bool)
    is_first[1:] = starts[1:] > stops[:-1]
    return Runs(starts[is_first], stops[np.roll(is_first, -1)])


def meeting(runs: Runs, others: Runs) -> tuple[Numbers, Numbers]:
    """The indices of the runs that overlap any of the others, and of the first that each overlaps."""
    low = int(runs.stops.searchsorted(others.starts[0], "right"))
    near = runs.at(slice(low, int(runs.starts.searchsorted(others.stops[-1]))))
    firsts = others.stops.searchsorted(near.starts, "right")
    found = np.flatnonzero(others.starts[firsts] < near.stops)
    return low + found, firsts[found]


def without(runs: Runs, others: Runs) -> tuple[Runs, Numbers]:
    """What is left of the runs, and the index of the run that each piece comes from."""
    gaps = Runs(np.append(-FAR, others.stops), np.append(others.starts, FAR))
    gaps = gaps.at(gaps.starts < gaps.stops)
    firsts = gaps.stops.searchsorted(runs.starts, "right")
    counts = gaps.starts.searchsorted(runs.stops) - firsts
    sources = np.repeat(np.arange(len(counts)), counts)
    gaps = gaps.at(np.arange(len(sources)) + (firsts - np.cumsum(counts) + counts)[sources])
    whole = runs.at(sources)
    return Runs(np.maximum(whole.starts, gaps.starts), np.minimum(whole.stops, gaps.stops)), sources


def gap_around(runs: Runs, start: int, stop: int) -> range | None:
    """The longest stretch that holds these bytes and none of the runs', if there is one."""
    after = int(runs.stops.searchsorted(start, "right"))
    high = int(runs.starts[after]) if after < len(runs.starts) else FAR
    return range(int(runs.stops[after - 1]) if after else -FAR, high) if stop <= high else None
