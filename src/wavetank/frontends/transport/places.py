"""Where a process's blocks lie: pages that the program and the simulator both have mapped.

A block is normally a file of its own, far from all others. But Linux allows a process about 65,000 mappings,
so once there are many, further blocks are slots of a few large files.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

from wavetank.engine.memory.address_space import QUARANTINE, AddressSpace
from wavetank.frontends.transport import pages
from wavetank.frontends.transport.pages import Bytes, File
from wavetank.frontends.transport.wire import Client, Order
from wavetank.support.errors import LaunchError

_MOST_ALONE = 4096
_SLOTS = 1024  # Of a slab. Each is at least half empty, so that an overrun meets no neighbour.
_SMALLEST_SLOT, _LARGEST_SLOT = 1 << 18, 1 << 27
# Sharing a block whose file has been closed takes a copy, so a few large ones keep theirs.
_KEPT_FILES, _KEPT_BYTES = 64, 1 << 22


@dataclass(eq=False, slots=True)
class Place:
    address: int
    data: Bytes
    file: File | None = None  # If it is held.
    slot: Bytes | None = None  # If it lies in a slab, its data with the room that follows.
    reservation: int = 0  # Its start in the address space. 0 if the program has chosen the address.


class Places:
    def __init__(self, memory: AddressSpace, client: Client) -> None:
        self._memory, self._client = memory, client
        self._alone = 0
        self.margin = 0  # Addresses that stay empty on each side of a file, beyond the usual gap.
        self._kept: set[Place] = set()
        # Empty slots by their size, with the one that has been so for longest first.
        self._slots: defaultdict[int, deque[tuple[int, Bytes]]] = defaultdict(deque)

    def take(self, size: int) -> Place:
        """Of zeros."""
        if self._alone >= _MOST_ALONE and 2 * size <= _LARGEST_SLOT:
            return self._in_slab(size)
        place = self.of_file(file := File.create(size))
        if size >= _KEPT_BYTES and len(self._kept) < _KEPT_FILES:
            place.file = file
            self._kept.add(place)
        else:
            file.close()
        return place

    def of_file(self, file: File) -> Place:
        data, start = file.view(), self._memory.reserve(file.size + 2 * self.margin) or 0
        address = self._client.map(file.number, wish := start and start + self.margin, file.size)
        if wish and address != wish:
            self._memory.unreserve(start)
        if not address:
            raise LaunchError(f"the program has no room to map {file.size:,} bytes")
        self._alone += 1
        return Place(address, data, reservation=start if address == wish else 0)

    def file_of(self, place: Place) -> File:
        """One that has just its pages. It stays open until the place is given back."""
        self._kept.discard(place)
        if place.file is None:
            file = File.create(len(place.data))
            file.fill(place.data)
            if not self._client.map(file.number, place.address, file.size, replaces=True):
                raise LaunchError(f"the program has no room to map {file.size:,} bytes")
            pages.erase(place.data)
            file.show_in(place.data)
            place.file = file
        return place.file

    def give_back(self, place: Place) -> None:
        self._kept.discard(place)
        if place.slot is not None and place.file is None:
            pages.erase(place.slot)
            self._slots[len(place.slot)].append((place.address, place.slot))
            return
        if place.file is not None:
            place.file.close()
        if place.slot is not None:  # Another process may still use its pages, so the slot is not used again.
            pages.detach(place.data)
        else:
            self._alone -= 1
        self._client.order(Order.UNMAP, place.address, len(place.data))
        if place.reservation:
            self._memory.unreserve(place.reservation)

    def _in_slab(self, size: int) -> Place:
        slot_bytes = max(_SMALLEST_SLOT, 1 << (2 * size - 1).bit_length())
        if len(empty := self._slots[slot_bytes]) <= QUARANTINE:
            slab = self.of_file(File.create(_SLOTS * slot_bytes))
            starts = reversed(range(0, len(slab.data), slot_bytes))
            empty.extendleft((slab.address + start, slab.data[start:][:slot_bytes]) for start in starts)
        address, slot = empty.popleft()
        return Place(address, slot[:size], slot=slot)
