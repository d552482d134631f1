"""Takes back what a sample wrote. Only the pages that it touches are copied, however large the arrays are."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wavetank.engine.interpreter import step
from wavetank.engine.memory.allocation import untouched
from wavetank.native import U8, Array, Struct, compiled
from wavetank.native.primitives import copy, lowest_bit
from wavetank.native.structs import size_of
from wavetank.semantics.state import Fault, Memory, Region, Status, Wave

PAGE_SHIFT = 12


class Backup(Struct):
    """Of one region."""

    pages: int  # The address of room for all of them.
    saved: Array[U8]  # A flag for each.


class Page(Struct):
    region: int
    number: int


class Undo(Struct):
    memory: Memory
    read_only: Memory  # The same regions, with nothing writable.
    backups: Array[Backup]
    history: Array[Page]  # Those that are saved, in order.
    count: int

    @compiled
    def step(self, wave: Wave) -> bool:
        """Execute a store or an atomic. A first try, which must fault, tells where it is going to write."""
        wave.memory = self.read_only
        done = step(wave)
        wave.memory = self.memory
        if done or wave.status != Status.FAULTED:
            return done
        if wave.fault == Fault.WRITE or wave.fault == Fault.READ:
            self._save_all(wave)
        wave.status = Status.READY
        return step(wave)

    @compiled
    def _save_all(self, wave: Wave) -> None:
        access, lanes, index = wave.access, wave.access.lanes, 0
        reach = access.size + (
            access.size // max(access.element, 1) * access.stride if access.swizzled else 0
        )
        while lanes:
            address = access.addresses[lowest_bit(lanes)]
            lanes &= lanes - 1
            region = self.memory.regions[index]
            if not region.start <= address < region.start + region.size:
                index = self._region_of(address)
                region = self.memory.regions[index]
            offset = max(address - region.start, 0)
            end = min(offset + reach, region.writable_size)
            for page in range(offset >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1 if offset < end else 0):
                if not self.backups[index].saved[page]:
                    self.backups[index].saved[page] = 1
                    self.history[self.count].region, self.history[self.count].number = index, page
                    self.count += 1
                    copy(
                        self.backups[index].pages + (page << PAGE_SHIFT),
                        _host(region, page),
                        _bytes(region, page),
                    )

    @compiled
    def _region_of(self, address: int) -> int:
        low, high = 0, self.memory.count - 1
        while low < high:
            middle = low + high + 1 >> 1
            if self.memory.regions[middle].start <= address:
                low = middle
            else:
                high = middle - 1
        return low

    @compiled
    def restore(self) -> None:
        """The latest first: where two regions are views of one array, the earliest copy must win."""
        for entry in range(self.count - 1, -1, -1):
            index, page = self.history[entry].region, self.history[entry].number
            region, backup = self.read_only.regions[index], self.backups[index]
            copy(_host(region, page), backup.pages + (page << PAGE_SHIFT), _bytes(region, page))


@compiled
def _host(region: Region, page: int) -> int:
    return region.host + (page << PAGE_SHIFT)


@compiled
def _bytes(region: Region, page: int) -> int:
    return min(region.size - (page << PAGE_SHIFT), 1 << PAGE_SHIFT)


@contextmanager
def undoing(memory: Memory) -> Iterator[Undo]:
    """Whatever is written through the `Undo` is as it was once the block ends, in whatever way."""
    regions: Array[Region] = Array.zeros(Region, len(memory.regions))
    regions.numpy()[:] = memory.regions.numpy()
    regions.numpy()["writable_size"] = 0
    pages = np.cumsum([0, *(regions.numpy()["size"][: memory.count] >> PAGE_SHIFT) + 1])
    copies, flags = (untouched(int(pages[-1]) << shift, "saved pages") for shift in (PAGE_SHIFT, 0))
    backups: Array[Backup] = Array.zeros(Backup, len(pages))
    backups.numpy()["pages"] = copies.ctypes.data + (pages << PAGE_SHIFT)
    backups.numpy()["saved"] = flags.ctypes.data + pages
    history: Array[Page] = Array.over(Page, untouched(int(pages[-1]) * size_of(Page), "saved pages"))
    read_only = Memory(count=memory.count, regions=regions)
    undo = Undo(memory=memory, read_only=read_only, backups=backups, history=history)
    try:
        yield undo
    finally:
        undo.restore()
