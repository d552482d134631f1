"""The one address space of a system's GPUs."""

import bisect
import sys
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.memory.holes import Holes
from wavetank.engine.memory.region_table import RegionTable, Row
from wavetank.native import bounded
from wavetank.semantics.state import PAGE_BYTES
from wavetank.support.errors import LaunchError

QUARANTINE = 256  # The addresses of this many freed arrays stay unused, so that a use after free faults.
_LARGE_PAGE = 2 << 20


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
        self._table = RegionTable(rows)
        self.native = self._table.native
        self._tables: dict[int | None, RegionTable] = {
            None: self._table
        }  # And each GPU's own, if it has one.
        self._allocations: list[Allocation] = []  # In the order of the rows.
        self._addresses: list[int] = []  # Theirs.
        self._transient: list[Allocation] = []
        self._abandoned: list[Allocation] = []
        self._freed: deque[Freed] = deque(maxlen=QUARANTINE)
        self._used: defaultdict[int, int] = defaultdict(int)  # By GPU.
        self._charged: defaultdict[int, int] = defaultdict(int)
        self._reserved: dict[int, int] = {}  # Where each stretch of addresses that is given out ends.
        self._placed: set[int] = set()  # Those that last as long as the allocation at their start.
        self._resting: deque[int] = deque()  # Those in quarantine.
        self._find_holes()
        self._is_torn = False  # While the tables disagree. Ctrl-C can leave them so.

    @property
    def allocations(self) -> list[Allocation]:
        """In the order of the native regions."""
        return list(self._allocations)

    def free(self, gpu: int) -> int:
        return self.capacity - self._used[gpu] - self._charged[gpu]

    def free_between_launches(self, gpu: int) -> int:
        return self.free(gpu) + sum(each.size for each in self._transient if each.gpu == gpu)

    def charged(self, gpu: int) -> int:
        """Any thread may ask."""
        return self._charged.get(gpu, 0)

    def charge(self, gpu: int, size: int) -> None:
        """Count memory that no one allocation stands for. A negative size gives it back."""
        self._charged[gpu] += size

    @property
    def rows(self) -> NDArray[Any]:
        """The native regions, as records."""
        return self._table.rows[: len(self._allocations)]

    def keep_apart(self, gpus: int) -> None:
        """From now on, kernels reach only the allocations that allow their GPU."""
        self._tables |= {gpu: RegionTable(len(self._table.rows)) for gpu in range(gpus)}
        self._mend()

    def seen_by(self, gpu: int) -> RegionTable:
        """It has the same rows as `native`, but those that the GPU cannot reach have no size."""
        return self._tables.get(gpu, self._table)

    def allow(self, allocation: Allocation, readers: int, writers: int) -> None:
        allocation.readers, allocation.writers = readers, writers
        if (index := self.index_of(allocation)) is not None:
            for gpu, table in self._tables.items():
                table.write(index, _row(allocation, gpu))
            self.version += 1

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
        if address is not None:
            self.place(allocation := Allocation(name, data, address, 0, gpu=gpu, is_shared=is_shared))
            return allocation
        self.check_room(name, size, gpu)
        if persistent:
            if (address := self.reserve(size)) is None:
                raise _too_many(name, len(self._allocations))
            self._placed.add(address)
            allocation = Allocation(name, data, address, self._persistent_cache_address(size))
        else:
            allocation = Allocation(name, data, *self.transient_addresses(name, size), persistent=False)
        allocation.gpu, allocation.is_shared = gpu, is_shared
        self._insert(allocation)
        return allocation

    def place(self, allocation: Allocation) -> None:
        """Take in a persistent allocation that has its address, and find it a place for the caches."""
        name, address, size = allocation.name, allocation.address, allocation.size
        self.check_room(name, size if allocation.takes_room else 0, allocation.gpu)
        is_staged = address < _STAGED.stop and _STAGED.start < address + size
        if not 0 < address <= _TRANSIENT.end - size or is_staged or self._is_taken(address, size):
            raise LaunchError(f"cannot map {name} at {address:#x}: other memory lies there")
        allocation.cache_address = self._persistent_cache_address(size)
        self._insert(allocation)

    def reserve(self, size: int, alignment: int = 1) -> int | None:
        """Addresses, far from all others, that only `place` will use. None if there are too few."""
        gap = _PERSISTENT.gap
        span = size + -size % gap + gap
        while (address := self._holes.find(span, max(gap, alignment))) is not None:
            self._is_torn = True
            self._holes.take(address, address + span)
            self._reserved[address] = address + span
            self._is_torn = False
            if not self._is_taken(address - gap, span + gap):  # By memory that came with its address.
                break
        return address

    def reserve_again(self, address: int, size: int) -> bool:
        """Whether they were given back lately. If so, they are reserved."""
        if (
            is_resting := address in self._resting
            and address + size <= self._reserved[address] - _PERSISTENT.gap
        ):
            self._resting.remove(address)
        return is_resting

    @staticmethod
    def is_for_programs(address: int, size: int) -> bool:
        """Whether nothing that lasts is ever put there, unless it comes with its address."""
        return address + size <= _STAGED.start or address >= _PERSISTENT.end

    def unreserve(self, address: int) -> None:
        self._resting.append(address)
        if len(self._resting) > QUARANTINE:
            was_torn, self._is_torn = self._is_torn, True
            self._holes.give(oldest := self._resting.popleft(), self._reserved.pop(oldest))
            self._is_torn = was_torn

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

    def _persistent_cache_address(self, size: int) -> int:
        address = self._cache_holes.find(size + 1, _alignment(size))
        assert address is not None
        return address

    def _is_taken(self, address: int, size: int) -> bool:
        index = bisect.bisect_left(self._addresses, address + max(size, 1))
        return index > 0 and self._addresses[index - 1] + max(self._allocations[index - 1].size, 1) > address

    def check_room(self, name: str, size: int, gpu: int) -> None:
        if self._is_torn:
            self._mend()
        while self._abandoned:
            self.release(self._abandoned.pop())
        if size and size > self.free(gpu):
            raise LaunchError(
                f"cannot allocate {size:,} bytes for {name}: "
                f"{self.free(gpu):,} of the device's {self.capacity:,} are free"
            )

    def release(self, allocation: Allocation, is_freed: bool = True) -> None:
        """Unless it `is_freed`, faults at its addresses will not name it."""
        if self._is_torn:
            self._mend()
        if (index := self.index_of(allocation)) is None:
            return  # `release_transient` was first.
        self._is_torn, count = True, len(self._allocations)
        for table in self._tables.values():
            table.remove(index, count)
        del self._allocations[index], self._addresses[index]
        if allocation.takes_room:
            self._used[allocation.gpu] -= allocation.data.nbytes
        self.version += 1
        if allocation.persistent:
            self._cache_holes.give(*_cache_span(allocation))
            if is_freed:
                self._freed.append(Freed(allocation.name, allocation.address, allocation.size))
            if allocation.address in self._placed:
                self._placed.remove(allocation.address)
                self.unreserve(allocation.address)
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
        if self.holding(address):
            return None
        return next((each for each in reversed(self._freed) if 0 <= address - each.address < each.size), None)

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

    def index_of(self, allocation: Allocation) -> int | None:
        """Its row, if it is mapped."""
        index = self._index(allocation.address)
        return index if index < len(self._allocations) and self._allocations[index] is allocation else None

    def _insert(self, allocation: Allocation) -> None:
        index, count = self._index(allocation.address), len(self._allocations)
        self._is_torn = True
        for gpu, table in self._tables.items():
            table.insert(index, count, _row(allocation, gpu))
        self._allocations.insert(index, allocation)
        self._addresses.insert(index, allocation.address)
        if allocation.takes_room:
            self._used[allocation.gpu] += allocation.data.nbytes
        self.version += 1
        if allocation.persistent:
            self._cache_holes.take(*_cache_span(allocation))
            self.lasting_count += 1
        else:
            self._transient.append(allocation)
        self._is_torn = False

    def _mend(self) -> None:
        """Make all else again from the list of allocations, which changes in one step."""
        self._is_torn, allocations = True, self._allocations
        length = max(len(table.native.regions) for table in self._tables.values())
        for gpu, table in self._tables.items():
            table.clear(length)
            for index, allocation in enumerate(allocations):
                table.insert(index, index, _row(allocation, gpu))
        self._addresses = [each.address for each in allocations]
        self._transient = [each for each in allocations if not each.persistent]
        self._used.clear()
        for allocation in allocations:
            self._used[allocation.gpu] += allocation.size if allocation.takes_room else 0
        self._find_holes()
        self.version += 1
        self._is_torn = False

    def _find_holes(self) -> None:
        self._holes = Holes(_PERSISTENT.start, _PERSISTENT.end)
        self._cache_holes = Holes(_PERSISTENT.cache_start, sys.maxsize)
        for start, stop in self._reserved.items():
            self._holes.take(start, stop)
        for allocation in self._allocations:
            if allocation.persistent:
                self._cache_holes.take(*_cache_span(allocation))


def _row(allocation: Allocation, gpu: int | None) -> Row:
    data = bounded(allocation.data, allocation.backing)
    size, writable = data.nbytes, data.nbytes if data.flags.writeable else 0
    if gpu is not None:
        size, writable = size * (allocation.readers >> gpu & 1), writable * (allocation.writers >> gpu & 1)
    allocation.host = allocation.host or data.ctypes.data
    places = allocation.host, allocation.cache_address
    return allocation.address, size, writable, *places, allocation.backing, allocation.is_shared


def _cache_span(allocation: Allocation) -> tuple[int, int]:
    """It is followed by one byte at least."""
    stop = allocation.cache_address + allocation.size + 1
    return allocation.cache_address, stop + -stop % PAGE_BYTES


def _too_many(name: str, count: int) -> LaunchError:
    return LaunchError(f"cannot allocate {name}: the device has {count:,} allocations, which is all it can")


def _alignment(size: int) -> int:
    """Where the caches see an array. Linux's driver gives a large one blocks aligned to their size."""
    return 1 << size.bit_length() - 1 if size >= _LARGE_PAGE else PAGE_BYTES
