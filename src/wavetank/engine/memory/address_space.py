"""The one address space of a system's GPUs."""

import bisect
import mmap
import struct
import sys
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.surface import Surface
from wavetank.native import Array, bounded
from wavetank.semantics.state import PAGE_BYTES, Memory, Region
from wavetank.support.errors import LaunchError

QUARANTINE = 256  # The addresses of this many freed arrays stay unused, so that a use after free faults.
_LARGE_PAGE = 2 << 20
_ROW = struct.Struct("6q?")  # The first fields of a Region.
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # MAP_NORESERVE, which Python names only from 3.13.


@dataclass(frozen=True)
class _Area:
    """A range of addresses. Wide gaps keep a stray access from landing in another buffer."""

    start: int
    end: int
    gap: int
    cache_start: int


# Kernels cannot reach these addresses, so they cannot harm what waits in a queue.
_STAGED = range(1 << 40, 1 << 41)
# What lasts for one launch lies apart from the rest, so that its addresses depend on nothing else.
_PERSISTENT = _Area(1 << 44, 1 << 46, 1 << 28, 1 << 41)
_TRANSIENT = _Area(1 << 46, 1 << 48, 1 << 35, 1 << 42)


class Written:
    """A bit for each byte that anything has written. Only the pages of bits that are set take memory.

    Memory that `is_filled` starts as `written.BLANK`, because some of its writers keep no bits, such as
    an unchecked launch. Each `grain` of it, of 2 or 4 bytes, counts as written once they have changed it.
    """

    def __init__(self, size: int, is_filled: bool = False, grain: int = 4) -> None:
        self.bits = untouched(-(-size // 8) + 8, "shadow memory")  # Native code takes 8 bytes at once.
        self.address: int = self.bits.ctypes.data
        self.grain = grain if is_filled else 0


@dataclass(eq=False, slots=True, weakref_slot=True)
class Allocation:
    name: str  # For messages.
    data: NDArray[Any]  # Its host memory.
    address: int
    cache_address: int
    persistent: bool = True  # Or else it is there for one launch.
    surface: Surface | None = None  # Of an image that can be compressed.
    views: tuple["Allocation", ...] = ()  # If it joins several host arrays, those. They serve only messages.
    backing: int = 0  # As in `Region`.
    gpu: int = 0  # Whose memory it takes.
    is_shared: bool = False  # A host program may use its pages while a kernel does.
    # The sorted (start, stop) offsets of what stays coherent with the host while a kernel runs. A change to
    # it counts as one to the address space's `version`.
    fine_grained: tuple[tuple[int, int], ...] = ()
    written: Written | None = None  # None if all of it counts as written.
    # The address of `data` once it is mapped. NumPy is slow to tell.
    host: int = field(default=0, init=False)

    @property
    def size(self) -> int:
        return self.data.nbytes

    def bytes_from(self, address: int) -> NDArray[np.uint8]:
        return self.data.reshape(-1).view(np.uint8)[address - self.address :]

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.address - self.size + 1, 0)

    def view_near(self, address: int) -> "Allocation":
        """What a message about this address should name."""
        views = [each for each in self.views if each.size]
        return min(views, key=lambda view: view.distance(address), default=self)


class Freed(NamedTuple):
    name: str
    address: int
    size: int


class AddressSpace:
    """Maps host arrays into the device without copying them. Its users hold the system's lock."""

    def __init__(self, capacity: int, rows: int = 64) -> None:
        """Ops keep hints into the regions, so one that stands in for another needs as many `rows`."""
        self.capacity = capacity  # Of each GPU.
        self.version = 0  # It grows with every change, so that a kernel that is resumed can tell.
        self.lasting_count = 0  # Of the allocations that have been made for more than one launch.
        self._staged: dict[int, bytes] = {}
        self._next_staged = 0
        self.native = Memory(regions=Array.zeros(Region, rows))
        self._view_rows()
        self._allocations: list[Allocation] = []  # In the order of the rows.
        self._addresses: list[int] = []  # Theirs.
        self._transient: list[Allocation] = []
        self._abandoned: list[Allocation] = []
        self._freed: deque[Freed] = deque(maxlen=QUARANTINE)
        self._used: defaultdict[int, int] = defaultdict(int)  # By GPU.
        self._is_torn = False  # While the tables disagree. Ctrl-C can leave them so.

    @property
    def allocations(self) -> list[Allocation]:
        """In the order of the native regions."""
        return list(self._allocations)

    def free(self, gpu: int) -> int:
        return self.capacity - self._used[gpu]

    @property
    def rows(self) -> NDArray[Any]:
        """The native regions, as records."""
        return self._rows[: len(self._allocations)]

    def map(
        self,
        name: str,
        data: NDArray[Any],
        persistent: bool = False,
        address: int | None = None,
        *,
        gpu: int = 0,
        is_shared: bool = False,
    ) -> Allocation:
        """Make a contiguous array visible to kernels until it is released.

        `address` is for memory that a host program knows by the same address. It implies `persistent`.
        """
        size = data.nbytes
        self.check_room(name, size, gpu)
        if address is not None:
            is_reserved = address < _STAGED.stop and _STAGED.start < address + size
            if not 0 < address <= _TRANSIENT.end - size or is_reserved or self._is_taken(address, size):
                raise LaunchError(f"cannot map {name} at {address:#x}: other memory lies there")
            allocation = Allocation(name, data, address, self._persistent_cache_address(size))
        elif persistent:
            allocation = Allocation(
                name, data, self._persistent_address(name, size), self._persistent_cache_address(size)
            )
        else:
            allocation = Allocation(name, data, *self.transient_addresses(name, size), persistent=False)
        allocation.gpu, allocation.is_shared = gpu, is_shared
        self._insert(allocation)
        return allocation

    def adopt(self, allocation: Allocation) -> None:
        """Take in an allocation that has its addresses already. Give them in address order."""
        self.check_room(allocation.name, allocation.data.nbytes, allocation.gpu)
        self._insert(allocation)

    def stage(self, data: bytes) -> int:
        """The address of bytes that only the command processor can `read`, until they are unstaged."""
        address = _STAGED.start + self._next_staged
        self._next_staged = (self._next_staged + (len(data) | 63) + 1) % len(_STAGED)
        self._staged[address] = data
        return address

    def unstage(self, address: int) -> None:
        self._staged.pop(address, None)

    def read(self, address: int, size: int) -> bytes | None:
        """So many bytes, or all that were staged there. None if they do not lie in one allocation."""
        if (staged := self._staged.get(address)) is not None:
            return staged
        found = self.holding(address)
        if found is None or address + size > found.address + found.size:
            return None if size else b""
        return found.bytes_from(address)[:size].tobytes()

    def transient_addresses(self, name: str, size: int) -> tuple[int, int]:
        """The address and the cache address for something that lasts one launch: after the last such."""
        address, packed, gap = _TRANSIENT.start, _TRANSIENT.cache_start, _TRANSIENT.gap
        if self._transient:
            last = self._transient[-1]
            address = -(-(last.address + last.size + gap) // gap) * gap
            unit = _alignment(size)
            packed = -(-(last.cache_address + last.size + 1) // unit) * unit
            if (
                address + size > _TRANSIENT.end
            ):  # Launches that always overlap never start from the first again.
                address, packed = _TRANSIENT.start, _TRANSIENT.cache_start + packed % _PERSISTENT.cache_start
        while self._is_taken(address, size):
            address += gap
        if address + size > _TRANSIENT.end:
            raise _too_many(name, len(self._transient))
        return address, packed

    def _persistent_address(self, name: str, size: int) -> int:
        rows = self.rows
        rows = rows[(rows["start"] + rows["size"] >= _PERSISTENT.start) & (rows["start"] < _PERSISTENT.end)]
        freed = [each for each in self._freed if _PERSISTENT.start <= each.address < _PERSISTENT.end]
        starts = np.append(rows["start"], np.array([each.address for each in freed], np.int64))
        sizes = np.append(rows["size"], np.array([each.size for each in freed], np.int64))
        address = _first_hole(starts, sizes, _PERSISTENT.start, size, _PERSISTENT.gap, _PERSISTENT.gap)
        if address + size > _PERSISTENT.end:
            raise _too_many(name, len(rows))
        return address

    def _persistent_cache_address(self, size: int) -> int:
        rows = self.rows[self.rows["cache_address"] < _TRANSIENT.cache_start]
        return _first_hole(
            rows["cache_address"], rows["size"], _PERSISTENT.cache_start, size, 1, _alignment(size)
        )

    def _is_taken(self, address: int, size: int) -> bool:
        index = bisect.bisect_left(self._addresses, address + max(size, 1))
        return index > 0 and self._addresses[index - 1] + max(self._allocations[index - 1].size, 1) > address

    def check_room(self, name: str, size: int, gpu: int) -> None:
        if self._is_torn:
            self._mend()
        while self._abandoned:
            self.release(self._abandoned.pop())
        if size > self.capacity - self._used[gpu]:
            raise LaunchError(
                f"cannot allocate {size:,} bytes for {name}: "
                f"{self.free(gpu):,} of the device's {self.capacity:,} are free"
            )

    def release(self, allocation: Allocation) -> None:
        if self._is_torn:
            self._mend()
        index, count = self._index(allocation.address), len(self._allocations)
        if index == count or self._allocations[index] is not allocation:
            return  # `release_transient` was first.
        self._is_torn = True
        self._move_rows(index, index + 1, count - index)
        del self._allocations[index], self._addresses[index]
        self.native.count = count - 1
        self._used[allocation.gpu] -= allocation.data.nbytes
        self.version += 1
        if allocation.persistent:
            self._freed.append(Freed(allocation.name, allocation.address, allocation.size))
        else:
            self._transient.remove(allocation)
        self._is_torn = False

    @property
    def transient_count(self) -> int:
        return len(self._transient)

    def release_transient(self, kept: int) -> None:
        """Release what an interrupted launch has left: all but the first `kept` that last for one launch."""
        self._mend()
        for allocation in self._transient[kept:]:
            self.release(allocation)

    def preceding(self, address: int) -> Allocation | None:
        """The last that starts at or before the address."""
        index = bisect.bisect_right(self._addresses, address) - 1
        return self._allocations[index] if index >= 0 else None

    def holding(self, address: int) -> Allocation | None:
        found = self.preceding(address)
        return found if found and address - found.address < found.size else None

    def in_place(self, host: int, size: int) -> Allocation | None:
        """The allocation through which kernels see this host memory at the host's own addresses."""
        found = self.holding(host)
        if found is None or host + size > found.address + found.size:
            return None
        return found if found.host == found.address else None

    def freed(self, address: int) -> Freed | None:
        """The array that lay at this address, if it was freed lately."""
        return next((each for each in self._freed if 0 <= address - each.address < each.size), None)

    def abandon(self, allocation: Allocation) -> None:
        """Release it when that is safe. The garbage collector may call this while a kernel runs."""
        self._abandoned.append(allocation)

    def nearest(self, address: int) -> Allocation | None:
        """The allocation that an access at this address most likely meant."""
        index = self._index(address)
        near = self._allocations[max(index - 1, 0) : index + 1]
        best = min(near, key=lambda allocation: allocation.distance(address), default=None)
        return best if best and best.distance(address) < _TRANSIENT.gap else None

    def _index(self, address: int) -> int:
        return bisect.bisect_left(self._addresses, address)

    def _insert(self, allocation: Allocation) -> None:
        index, count = self._index(allocation.address), len(self._allocations)
        self._is_torn = True
        if count + 2 > len(self._rows):
            old, self.native.regions = self._rows, Array.zeros(Region, 2 * len(self._rows))
            self._view_rows()
            self._rows[:count] = old[:count]
        if index < count:
            self._move_rows(index + 1, index, count - index)
        self._write_row(index, allocation)
        self._allocations.insert(index, allocation)
        self._addresses.insert(index, allocation.address)
        self.native.count = count + 1
        self._used[allocation.gpu] += allocation.data.nbytes
        self.version += 1
        if allocation.persistent:
            self.lasting_count += 1
        else:
            self._transient.append(allocation)
        self._is_torn = False

    def _write_row(self, index: int, allocation: Allocation) -> None:
        data = bounded(allocation.data, allocation.backing)
        size, writable = data.nbytes, data.nbytes * data.flags.writeable
        allocation.host = allocation.host or data.ctypes.data
        row = allocation.address, size, writable, allocation.host, allocation.cache_address
        _ROW.pack_into(
            self._row_bytes, index * self._rows.itemsize, *row, allocation.backing, allocation.is_shared
        )

    def _mend(self) -> None:
        """Make all else again from the list of allocations, which changes in one step."""
        self._is_torn, allocations = True, self._allocations
        self.native.regions = Array.zeros(
            Region, len(self.native.regions)
        )  # As long: ops keep hints into it.
        self._view_rows()
        for index, allocation in enumerate(allocations):
            self._write_row(index, allocation)
        self.native.count = len(allocations)
        self._addresses = [each.address for each in allocations]
        self._transient = [each for each in allocations if not each.persistent]
        self._used.clear()
        for allocation in allocations:
            self._used[allocation.gpu] += allocation.size
        self.version += 1
        self._is_torn = False

    def _view_rows(self) -> None:
        self._rows = self.native.regions.numpy()
        self._row_bytes = self._rows.view(np.uint8).data  # NumPy is slow to copy records.

    def _move_rows(self, to: int, source: int, count: int) -> None:
        size, data = self._rows.itemsize, self._row_bytes
        data[to * size : (to + count) * size] = data[source * size : (source + count) * size]


def _too_many(name: str, count: int) -> LaunchError:
    return LaunchError(f"cannot allocate {name}: the device has {count:,} allocations, which is all it can")


def _alignment(size: int) -> int:
    """Where the caches see an array. Linux's driver gives a large one blocks aligned to their size."""
    return 1 << size.bit_length() - 1 if size >= _LARGE_PAGE else PAGE_BYTES


def _first_hole(starts: NDArray[Any], sizes: NDArray[Any], first: int, size: int, gap: int, unit: int) -> int:
    """The lowest multiple of `unit` that keeps `gap` bytes from each of the stretches."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate((starts + sizes)[order])
    candidates = np.concatenate([[first], -(-(ends + gap) // unit) * unit])
    fits = np.append(candidates[:-1] + size + gap <= starts, True)
    return int(candidates[fits.argmax()])


def untouched(size: int, purpose: str) -> NDArray[np.uint8]:
    """Zeroed host memory of which only the pages that get used count."""
    try:
        if hasattr(mmap, "MAP_PRIVATE"):
            pages = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE | _NO_RESERVE)
        else:
            pages = mmap.mmap(-1, max(size, 1))
    except (OSError, OverflowError):
        raise LaunchError(f"the host has no room for {size:,} bytes of {purpose}") from None
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_NOHUGEPAGE)
    return bounded(np.frombuffer(pages, np.uint8, size))
