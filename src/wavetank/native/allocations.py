"""The host memory that a checked build knows the bounds of.

Native code searches `table` without a lock, and so may see it half changed. That is harmless, since the table
is only a filter: before an access counts as a failure, `complaint` judges it again.
"""

import bisect
import functools
import threading
import weakref
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_CAPACITY = 1 << 20  # Of the table. Allocations beyond it go unchecked.
# So many freed allocations, of up to so many bytes, stay unused, so that a stale pointer finds no other.
_QUARANTINE_COUNT = 512
_QUARANTINE_BYTES = 1 << 20


class _Allocation(NamedTuple):
    start: int
    end: int
    reach: int  # A pointer from `start` up to here is meant for it.
    owner: int  # The id of the array that it lives as long as, or 0 once that has gone.


class _Owner(weakref.ref[Any]):
    """It carries these, so that its callback can be a built-in function, which Ctrl-C cannot cut short."""

    allocation: _Allocation
    storage: NDArray[Any] | None  # What must stay unused for a while after it.


class Allocations:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._sorted: list[_Allocation] = []
        self._owners: dict[_Allocation, _Owner] = {}
        # The garbage collector may strike while the table changes, so it only leaves word here.
        self._dropped: deque[_Owner] = deque()
        self._quarantine: deque[tuple[_Allocation, NDArray[Any]]] = deque()
        # A row that starts with the count, and then the start, end and reach of each allocation, in order.
        self.table = np.zeros((1 + _CAPACITY, 3), np.int64)
        self._is_torn = False  # While it disagrees with `_sorted`.

    def add(self, array: NDArray[Any], spare: int) -> None:
        """Know a contiguous array's bounds for as long as it lives."""
        start, size = array.ctypes.data, array.nbytes + spare
        self._track(_Allocation(start, start + size, start + max(size, 1), id(array)), array, None)

    def add_padded(self, storage: NDArray[np.uint8], start: int, size: int) -> NDArray[np.uint8]:
        """Know a part of `storage`, for as long as the result lives.

        A pointer into the padding after it is caught too, and so for a while is a use after its end of life.
        """
        owner = storage[:]
        self._track(
            _Allocation(start, start + size, storage.ctypes.data + storage.nbytes, id(owner)), owner, storage
        )
        return owner

    def _track(self, allocation: _Allocation, owner: NDArray[Any], storage: NDArray[Any] | None) -> None:
        with self._lock:
            self.settle()
            if allocation not in self._owners and len(self._sorted) < _CAPACITY:
                reference = _Owner(owner, self._dropped.append)
                reference.allocation, reference.storage = allocation, storage
                self._owners[allocation] = reference
                self._insert(allocation)

    def settle(self) -> None:
        """Take note of what has been freed. Ctrl-C may cut any step short, so each can be done again."""
        while self._dropped or self._is_torn:
            with self._lock:
                if self._is_torn:
                    self._mend()
                if self._dropped:
                    self._forget(self._dropped[0].allocation, self._dropped[0].storage)
                    self._dropped.popleft()

    def _mend(self) -> None:
        count = len(self._sorted)
        self.table[1 : 1 + count] = np.array([each[:3] for each in self._sorted], np.int64).reshape(count, 3)
        self.table[0, 0], self._is_torn = count, False

    def _forget(self, allocation: _Allocation, storage: NDArray[Any] | None) -> None:
        self._owners.pop(allocation, None)
        self._remove(allocation)
        if storage is None or storage.nbytes > _QUARANTINE_BYTES:
            return
        freed = allocation._replace(end=allocation.start, owner=0)
        self._quarantine.append((freed, storage))
        self._insert(freed)
        if len(self._quarantine) > _QUARANTINE_COUNT:
            self._remove(self._quarantine[0][0])
            self._quarantine.popleft()

    def _insert(self, allocation: _Allocation) -> None:
        rows, index, count = self.table[1:], bisect.bisect(self._sorted, allocation), len(self._sorted)
        self._is_torn = True
        self._sorted.insert(index, allocation)
        rows[index + 1 : count + 1] = rows[index:count]
        rows[index], self.table[0, 0], self._is_torn = allocation[:3], count + 1, False

    def _remove(self, allocation: _Allocation) -> None:
        rows, index, count = self.table[1:], bisect.bisect_left(self._sorted, allocation), len(self._sorted)
        if self._sorted[index : index + 1] == [allocation]:
            self._is_torn = True
            del self._sorted[index]
            rows[index : count - 1] = rows[index + 1 : count]
            self.table[0, 0], self._is_torn = count - 1, False

    def complaint(self, pointer: int, offset: int, size: int) -> str | None:
        """What is wrong with an access at an offset from a pointer, if anything is known to be."""
        with self._lock:
            self.settle()
            meant = [each for each in self._sorted if each.start <= pointer < each.reach]
        first = pointer + offset
        if not meant or any(each.start <= first <= each.end - size for each in meant):
            return None
        start, end, _, owner = meant[0]
        if not owner:
            return f"{size} bytes at offset {first - start} of an allocation that has been freed"
        return f"{size} bytes at offset {first - start} of an allocation of {end - start}"


@functools.cache
def known() -> Allocations:
    """Those of this process, whose address space they describe."""
    return Allocations()
