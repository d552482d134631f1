"""Copies of allocations: to take writes back, or to run a launch again later, away from its device.

`undo` is the one other way back. It serves samples, for which a copy of every array would cost too much.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation, untouched

MAX_BYTES = 2 << 30
_CHUNK = 1 << 20
_ADDRESS_MASK = np.uint64((1 << 48) - 1)
_IMAGE_SHIFT = np.uint64(8)  # An image's descriptor counts in blocks of 256 bytes.
_UNLIMITED = 1 << 62
_DETACHED: dict[str, Any] = {"backing": 0, "is_shared": False, "written": None}


class Snapshot:
    """Each copy keeps its allocation's addresses, so pointers stay right and the caches see the same."""

    def __init__(self, allocations: Iterable[Allocation]) -> None:
        allocations = list(allocations)
        self.had_shared = any(
            each.is_shared for each in allocations
        )  # With a host, which the copies are not.
        self.allocations = [
            replace(each, data=_copy(each.data), surface=each.surface and each.surface.copy(), **_DETACHED)
            for each in allocations
        ]
        self._by_address = {each.address: each for each in self.allocations}

    def restore(self, original: Allocation, dwords: NDArray[np.uint8] | None = None) -> None:
        """Put back what an allocation held: all of it, or the dwords whose bits are set."""
        data, saved = _bytes(original.data), _bytes(self._by_address[original.address].data)
        if dwords is None:
            data[:] = saved
            return
        for start in range(0, len(data), _CHUNK):
            if (part := dwords[start // 32 : (start + _CHUNK) // 32]).any():
                target, mask = data[start : start + _CHUNK], np.unpackbits(part, bitorder="little").repeat(4)
                np.copyto(target, saved[start : start + _CHUNK], where=mask[: len(target)].view(bool))

    def copy(self) -> "Snapshot":
        return Snapshot(self.allocations)

    def memory(self) -> AddressSpace:
        """A device's memory over these very arrays."""
        memory = AddressSpace(_UNLIMITED)
        for allocation in self.allocations:
            memory.adopt(allocation)
        return memory


@contextmanager
def restoring(allocations: Iterable[Allocation]) -> Iterator[None]:
    """What is written to them within the block is taken back, however it ends."""
    writable = [each for each in allocations if each.data.flags.writeable]
    saved = Snapshot(writable)
    try:
        yield
    finally:
        for allocation in writable:
            saved.restore(allocation)


def reachable(request: Request, arrays: Iterable[Allocation]) -> list[Allocation]:
    """The kernel's image, the arguments' arrays, and whatever a chain of pointers leads to from those."""
    everything = request.memory.allocations
    found, image = set(arrays), request.program.image
    pending = [np.frombuffer(request.arguments, np.uint8), *(each.data for each in found)]
    pending += [image.data[each.address :][: each.size] for each in request.program.code.variables.values()]
    found.add(image)
    while pending and (others := [each for each in everything if each not in found]):
        for allocation in _pointed_at(pending.pop(), others):
            found.add(allocation)
            pending.append(allocation.data)
    return [each for each in everything if each in found]


def _pointed_at(data: NDArray[Any], candidates: Sequence[Allocation]) -> Iterator[Allocation]:
    """A pointer may also point just past an array's end. `candidates` are sorted."""
    if data.dtype.kind == "f" or data.nbytes < 8:
        return
    starts = np.array([each.address for each in candidates], np.uint64)
    ends = starts + np.array([each.size for each in candidates], np.uint64)
    hit = np.zeros(len(candidates), bool)
    for chunk in _addresses(data):
        chunk = chunk[chunk - starts[0] <= ends[-1] - starts[0]]
        nearest = np.searchsorted(starts, chunk, "right") - 1
        hit[nearest[chunk <= ends[nearest]]] = True
    yield from (candidates[index] for index in np.flatnonzero(hit).tolist())


def _addresses(data: NDArray[Any]) -> Iterator[NDArray[np.uint64]]:
    """Any aligned 8 bytes may be a pointer, or the start of a buffer's or an image's descriptor."""
    words = _bytes(data)[: data.nbytes & ~7].view(np.uint64)
    for first in range(0, len(words), _CHUNK):
        yield words[first : first + _CHUNK] & _ADDRESS_MASK
    if data.nbytes <= _CHUNK:  # No table of images is larger, and a second pass over all data would be slow.
        yield words << _IMAGE_SHIFT & _ADDRESS_MASK


def _bytes(data: NDArray[Any]) -> NDArray[np.uint8]:
    return data.reshape(-1).view(np.uint8)


def _copy(data: NDArray[Any]) -> NDArray[Any]:
    """Stretches of zeros, such as the outputs of a large launch, take no memory."""
    if data.nbytes < _CHUNK:
        copy = data.copy()
    else:
        source, target = _bytes(data), untouched(data.nbytes, "a snapshot")
        for first in range(0, len(source), _CHUNK):
            if (chunk := source[first : first + _CHUNK])[:64].any() or chunk.max():
                target[first : first + _CHUNK] = chunk
        copy = target.view(data.dtype).reshape(data.shape)
    copy.flags.writeable = data.flags.writeable
    return copy
