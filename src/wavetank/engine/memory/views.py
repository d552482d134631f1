"""Maps the host arrays of a launch so that views of one array keep their distances.

Only the bytes that were passed become visible: a gap between two views faults like any other stray access.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation, untouched
from wavetank.semantics.state import PAGE_BYTES


@dataclass(eq=False, slots=True)
class View:
    name: str
    data: NDArray[Any]
    start: int  # On the host.
    end: int
    owner: range  # The host addresses of the whole array that it is part of.
    shift: int = 0  # From the host's addresses to the device's, once it has been placed.


def families(views: Collection[View]) -> Iterable[list[View]]:
    """Those that share an owner, or whose owners overlap. They keep the order of the arguments."""
    firsts, first, end = {}, 0, 0
    for start, stop in sorted([(view.owner.start, view.owner.stop) for view in views]):
        if start >= end:
            first = start
        firsts[start], end = first, max(end, stop)
    found: dict[int, list[View]] = {}
    for view in views:
        found.setdefault(firsts[view.owner.start], []).append(view)
    return found.values()


def place(memory: AddressSpace, family: Sequence[View], backed: bool) -> list[Allocation]:
    """Allocations for one launch, in address order, which the memory has yet to `adopt`.

    If they are `backed`, a read that is let past the end of one gets what the owner holds there.
    """
    first = family[0]
    if len(family) == 1 and len(first.owner) == first.data.nbytes:  # A whole array, as most are.
        address, cache_address = memory.transient_addresses(first.name, first.data.nbytes)
        first.shift = address - first.start
        whole = Allocation(first.name, first.data, address, cache_address, persistent=False)
        whole.host = first.start
        return [whole]
    origin, spans = _origin(family), _spans(family)
    address, cache_address = memory.transient_addresses(first.name, spans[-1][1] - origin)
    shift, cache_shift = address - origin, cache_address - origin
    owner_end, found = max(view.owner.stop for view in family), []
    for view in family:
        view.shift = shift
    for start, end, writable in spans:
        members = [
            Allocation(view.name, view.data, view.start + shift, view.start + cache_shift, persistent=False)
            for view in family
            if view.start <= end and start <= view.end
        ]
        allocation = _joined(members, start + shift, start, end - start, writable)
        allocation.backing = owner_end - end if backed else 0
        found.append(allocation)
    return found


def copies(family: Sequence[View]) -> list[NDArray[Any]]:
    """Views of new host memory that hold the same, and that a kernel would see at the same places."""
    origin = _origin(family)
    memory = untouched(max(view.end for view in family) - origin, "a copy of the arguments")
    found = []
    for view in family:
        copy = np.ndarray(view.data.shape, view.data.dtype, memory, view.start - origin)
        copy[...] = view.data
        copy.flags.writeable = view.data.flags.writeable
        found.append(copy)
    return found


def _origin(family: Sequence[View]) -> int:
    """The host address that gets the start of a page. A GPU's allocator aligns the owner, not its views."""
    first, owner = min(view.start for view in family), min(view.owner.start for view in family)
    if any((view.start - owner) % view.data.dtype.alignment for view in family):
        # Such as floats behind a file's header of odd length, which nobody would upload as they lie.
        widest = max(family, key=lambda view: view.data.dtype.alignment)
        return first - (first - widest.start) % widest.data.dtype.alignment
    return first - (first - owner) % PAGE_BYTES


def _spans(family: Sequence[View]) -> list[tuple[int, int, bool]]:
    """The stretches of host memory that the views cover, and whether a writable view covers each."""
    targets = [view for view in family if view.data.flags.writeable and view.data.nbytes]
    writable = _merged(targets)
    spans = [(start, end, True) for start, end in writable]
    if len(targets) == len(family):
        return spans
    for start, end in _merged(family):
        inside = [span for span in writable if start <= span[0] < end]
        edges = [start, *(edge for span in inside for edge in span), end]
        spans += [(*gap, False) for gap in zip(edges[::2], edges[1::2], strict=True) if gap[0] < gap[1]]
        if start == end:
            spans.append((start, end, True))
    return sorted(spans)


def _merged(views: Iterable[View]) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for start, end in sorted([(view.start, view.end) for view in views]):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def _joined(members: list[Allocation], address: int, host: int, size: int, writable: bool) -> Allocation:
    """One allocation for a stretch. It has the members' type if they agree, since advice compares floats."""
    first = members[0]
    if len(members) == 1 and first.size == size:
        return first
    data = np.asarray(_HostBytes(host, size, writable, members))
    if not size % first.data.itemsize and all(_lines_up(each, first, address) for each in members):
        data = data.view(first.data.dtype)
    cache_address = first.cache_address + address - first.address
    return Allocation(first.name, data, address, cache_address, persistent=False, views=tuple(members))


def _lines_up(member: Allocation, first: Allocation, address: int) -> bool:
    return member.data.dtype == first.data.dtype and not (member.address - address) % first.data.itemsize


class _HostBytes:
    def __init__(self, address: int, size: int, writable: bool, keeps: object) -> None:
        self._keeps = keeps
        self.__array_interface__ = {
            "data": (address, not writable),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
