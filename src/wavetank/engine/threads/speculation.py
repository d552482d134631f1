"""Device memory while several host threads use it: who touched what, and how to take it all back."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import untouched
from wavetank.engine.memory.snapshot import Snapshot
from wavetank.native import Array
from wavetank.semantics.memory import marks
from wavetank.semantics.state import Memory, Region


class Use(Enum):
    STORES = auto()
    ATOMICS = auto()  # Only those that are put off.


class Speculation:
    """Only the regions in `uses`, by their index, can be written."""

    def __init__(self, memory: AddressSpace, gpu: int, uses: Mapping[int, Use]) -> None:
        self._table, self._uses, allocations = memory.seen_by(gpu), uses, memory.allocations
        self._written = {index: allocations[index] for index in uses}
        self._saved = Snapshot(self._written.values())
        self._marks: dict[int, list[NDArray[np.uint64]]] = {index: [] for index in uses}

    def view(self, *writable: Use) -> Memory:
        """The memory as one more thread sees it."""
        rows = self._table.rows[: self._table.native.count]
        regions: Array[Region] = Array.zeros(Region, len(self._table.rows))
        own = regions.numpy()
        own[: len(rows)] = rows
        own["writable_size"] = 0
        for index, use in self._uses.items():
            words = (self._written[index].size // marks.BYTES_PER_MARK_BYTE + marks.SPARE_BYTES) // 8 + 1
            pair = untouched(16 * words, "marks").view(np.uint64).reshape(2, words)
            own["read_marks"][index], own["write_marks"][index] = (half.ctypes.data for half in pair)
            own["writable_size"][index] = rows["writable_size"][index] * (use in writable)
            self._marks[index].append(pair)
        return Memory(count=len(rows), regions=regions)

    def has_conflict(self) -> bool:
        """Whether one thread wrote a dword that another read or wrote."""
        for pairs in self._marks.values():
            all_reads, all_writes = np.zeros_like(pairs[0])
            for reads, writes in pairs:
                if (writes & (all_reads | all_writes)).any() or (reads & all_writes).any():
                    return True
                all_reads |= reads
                all_writes |= writes
        return False

    def undo(self) -> None:
        """Restore only what was written, since a host program may be changing the rest of shared pages."""
        for index, pairs in self._marks.items():
            written = np.bitwise_or.reduce([writes for _, writes in pairs]).view(np.uint8)
            self._saved.restore(self._written[index], written)


def is_possible(memory: AddressSpace, uses: Mapping[int, Use], may_rehearse: bool) -> bool:
    """Marks go by region, so they would miss a conflict between two views of one host array.

    Taking back an atomic on shared pages would also take back those of the host.
    """
    starts, sizes, allocations = memory.rows["host"], memory.rows["size"], memory.allocations
    return all(
        np.count_nonzero((starts < starts[index] + sizes[index]) & (starts[index] < starts + sizes)) <= 1
        and (not allocations[index].is_shared or (may_rehearse and use is Use.STORES))
        for index, use in uses.items()
    )
