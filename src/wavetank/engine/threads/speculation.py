"""Device memory while several host threads use it: who touched what, and how to take it all back."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.address_space import DeviceMemory, untouched
from wavetank.native import Array
from wavetank.semantics.memory import marks
from wavetank.semantics.state import Memory, Region

_SLICE = 1 << 16  # Bytes of marks to restore at a time.


class Use(Enum):
    STORES = auto()
    ATOMICS = auto()  # Only those that are put off.


class Speculation:
    """Only the regions in `uses`, by their index, can be written."""

    def __init__(self, memory: DeviceMemory, uses: Mapping[int, Use]) -> None:
        self._memory, self._uses, allocations = memory, uses, memory.allocations
        self._data = {index: allocations[index].data.reshape(-1).view(np.uint8) for index in uses}
        self._saved = {index: data.copy() for index, data in self._data.items()}
        self._marks: dict[int, list[NDArray[np.uint64]]] = {index: [] for index in uses}

    def view(self, *writable: Use) -> Memory:
        """The memory as one more thread sees it."""
        rows = self._memory.rows
        regions: Array[Region] = Array.zeros(Region, len(self._memory.native.regions))
        own = regions.numpy()
        own[: len(rows)] = rows
        own["writable_size"] = 0
        for index, use in self._uses.items():
            words = (len(self._data[index]) // marks.BYTES_PER_MARK_BYTE + marks.SPARE_BYTES) // 8 + 1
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
            for start in range(0, len(written), _SLICE):
                if (part := written[start : start + _SLICE]).any():
                    span = slice(
                        start * marks.BYTES_PER_MARK_BYTE, (start + _SLICE) * marks.BYTES_PER_MARK_BYTE
                    )
                    data, mask = self._data[index][span], np.unpackbits(part, bitorder="little").repeat(4)
                    np.copyto(data, self._saved[index][span], where=mask[: len(data)].view(bool))


def is_possible(memory: DeviceMemory, uses: Mapping[int, Use]) -> bool:
    """Marks go by region, so they would miss a conflict between two views of one host array."""
    starts, sizes = memory.rows["host"], memory.rows["size"]
    return all(
        np.count_nonzero((starts < starts[index] + sizes[index]) & (starts[index] < starts + sizes)) <= 1
        for index in uses
    )
