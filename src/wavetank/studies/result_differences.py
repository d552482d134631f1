"""Compares the results of one program's builds, and tells a build's fault from the program's own choice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.record import contents
from wavetank.record.contents import Content
from wavetank.record.evidence import Consumed, Evidence, Result
from wavetank.studies import portability
from wavetank.studies.portability import Variant

Name = tuple[str, str]  # A kernel and its buffer.

_ADDRESSES = 1 << 44, 1 << 48  # Of device memory, and of a host's heap and stack.
# Untyped bytes are taken for floats if nearly all have an ordinary size as such. Integers almost never do.
_ORDINARY, _ORDINARY_SHARE = (1e-12, 1e12), 0.9


class Difference(NamedTuple):
    element: int
    offset: int
    values: tuple[str, str]
    elements: int
    is_reordering: bool
    is_layout: bool  # The builds wrote different places.


class Mismatch(NamedTuple):
    """Two builds made different results from the same launches."""

    result: Result
    first: Variant
    other: Variant
    difference: Difference


@dataclass
class Comparison:
    mismatches: dict[Name, list[Mismatch]] = field(default_factory=lambda: defaultdict(list))
    # The rest differ for a reason that is no fault.
    reordered: dict[Name, None] = field(default_factory=dict)
    timed: dict[Name, None] = field(default_factory=dict)
    unlike: dict[Name, None] = field(default_factory=dict)  # Their launches or inputs differ.
    compared: set[Name] = field(default_factory=set)  # Two builds had the same launches and inputs.


class Comparer:
    def __init__(self, folder: str, tolerance: float) -> None:
        self._folder, self._tolerance = folder, tolerance

    def compare(self, runs: Mapping[Variant, Evidence]) -> Comparison:
        """Each result is set against that of the first build with the same lineage."""
        found = Comparison()
        peers: dict[tuple[Name, bytes], tuple[Variant, list[Result]]] = {}
        namesakes: dict[Name, tuple[Variant, list[Result]]] = {}
        for variant, evidence in runs.items():
            for name, results in _by_name(evidence).items():
                strays = []
                for lineage, alike in _by_lineage(results).items():
                    first, theirs = peers.setdefault((name, lineage), (variant, alike))
                    if first == variant:
                        strays += alike
                        continue
                    found.compared.add(name)
                    for result, difference in self._differences(theirs, alike):
                        _judge(Mismatch(result, first, variant, difference), evidence, found)
                first, theirs = namesakes.setdefault(name, (variant, results))
                if strays and first != variant and not self._agree(theirs, results):
                    (found.timed if strays[0].reads_timer else found.unlike)[name] = None
        return found

    def unsteady(self, one: Evidence, again: Evidence) -> set[Name]:
        """The results that two runs of one build do not agree on."""
        ours, theirs = _by_name(one), _by_name(again)
        return {name for name in ours if not self._agree(ours[name], theirs.get(name, []))}

    def _agree(self, ours: Sequence[Result], theirs: Sequence[Result]) -> bool:
        return len(ours) == len(theirs) and not any(self._differences(ours, theirs))

    def _differences(
        self, ours: Sequence[Result], theirs: Sequence[Result]
    ) -> Iterator[tuple[Result, Difference]]:
        """Processes and threads may come in any order, so equal results are paired off first."""
        shared = {each.content for each in ours} & {each.content for each in theirs}
        left, right = ([each for each in side if each.content not in shared] for side in (ours, theirs))
        if len(left) != len(right):  # One repeats a result where the other has a new one.
            left, right = list(ours), list(theirs)
        for one, other in zip(left, right, strict=False):
            if one.content != other.content:
                loaded = (contents.load(self._folder, each.content) for each in (one, other))
                if difference := differ(next(loaded), next(loaded), one.dtype, self._tolerance):
                    yield (one if one.site.role == "write" else other), difference


def _by_name(evidence: Evidence) -> dict[Name, list[Result]]:
    groups = defaultdict(list)
    for result in evidence.results:
        groups[result.kernel, result.buffer].append(result)
    return groups


def _by_lineage(results: Sequence[Result]) -> dict[bytes, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.lineage].append(result)
    return groups


def _judge(mismatch: Mismatch, evidence: Evidence, found: Comparison) -> None:
    result, difference = mismatch.result, mismatch.difference
    name = result.kernel, result.buffer
    if result.reads_timer:
        found.timed[name] = None
    elif result.has_atomics and difference.is_reordering:
        found.reordered[name] = None
    # Scratch space, such as a slot for each wave, is judged by what the next kernel makes of it.
    elif not (difference.is_layout and Consumed(result.lineage, result.buffer) in evidence.consumed):
        found.mismatches[name].append(mismatch)


def differ(
    one: Content, other: Content, dtype: "np.dtype[Any] | None", tolerance: float
) -> Difference | None:
    """Over the bytes that either build wrote."""
    present = [each for each in (one, other) if len(each.data)]
    if not present:
        return None
    start, stop = min(each.start for each in present), max(each.start + len(each.data) for each in present)
    masks = [each.mask(start, stop) for each in (one, other)]
    counted = masks[0] | masks[1]
    ours, theirs = (_spread(each, start, counted) for each in (one, other))
    if dtype is None or dtype.kind in "iuV":
        _level_addresses(ours, theirs)
    if dtype is None or len(ours) % dtype.itemsize:
        dtype = _guess(ours, theirs, tolerance)
    unknown = counted & ~(_extent(one, start, stop) & _extent(other, start, stop))
    sides = ours.view(dtype), theirs.view(dtype)
    elements = np.union1d(
        portability.differences(*sides, tolerance), np.flatnonzero(unknown) // dtype.itemsize
    )
    if not elements.size:
        return None
    at = int(elements[0])
    shown = [
        str(side[at]) if mask[at * dtype.itemsize :][: dtype.itemsize].any() else "not written"
        for side, mask in zip(sides, masks, strict=True)
    ]
    offset, is_layout = start + at * dtype.itemsize, not np.array_equal(masks[0], masks[1])
    ordered = [np.sort(side.view(f"S{dtype.itemsize}")) for side in (ours, theirs)]
    is_reordering = np.array_equal(ordered[0], ordered[1])
    return Difference(
        offset // dtype.itemsize, offset, (shown[0], shown[1]), len(elements), is_reordering, is_layout
    )


def _extent(content: Content, start: int, stop: int) -> NDArray[np.bool_]:
    inside = np.zeros(stop - start, bool)
    inside[max(content.start - start, 0) :][: len(content.data)] = True
    return inside


def _spread(content: Content, start: int, counted: NDArray[np.bool_]) -> NDArray[np.uint8]:
    data = np.zeros(len(counted), np.uint8)
    data[max(content.start - start, 0) :][: len(content.data)] = content.data
    data[~counted] = 0
    return data


def _level_addresses(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> None:
    """Pointers are no results."""
    one, other = (side[: len(side) // 8 * 8].view(np.uint64) for side in (ours, theirs))
    are_both = (np.minimum(one, other) >= _ADDRESSES[0]) & (np.maximum(one, other) < _ADDRESSES[1])
    other[are_both] = one[are_both]


def _guess(ours: NDArray[np.uint8], theirs: NDArray[np.uint8], tolerance: float) -> "np.dtype[Any]":
    """A type for bytes that have none."""
    floats = [
        kind for kind in map(np.dtype, ("f4", "f8")) if _looks_like(kind, ours) and _looks_like(kind, theirs)
    ]
    if floats:
        return min(
            floats,
            key=lambda kind: bool(
                portability.differences(ours.view(kind), theirs.view(kind), tolerance).size
            ),
        )
    return np.dtype("u1" if len(ours) % 4 else "u4")


def _looks_like(dtype: "np.dtype[Any]", data: NDArray[np.uint8]) -> bool:
    if len(data) % dtype.itemsize:
        return False
    with np.errstate(all="ignore"):
        sizes = np.abs(data.view(dtype)[data.view(f"u{dtype.itemsize}") != 0])
        ordinary = (sizes > _ORDINARY[0]) & (sizes < _ORDINARY[1])
    return bool(ordinary.sum() >= _ORDINARY_SHARE * len(sizes))
