"""The host's side of the device heap, from which `malloc` and `new` in kernels take their memory.

AMD's device library keeps its records in the buffer that `hidden_heap_v1` points at. It cuts small blocks
from slabs, and asks the host for each slab and each large block. Our headers use it too, but under `check`
they ask the host for every block, so that each is an allocation with bounds of its own.
"""

import numpy as np

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation, Written, untouched
from wavetank.engine.program import Program
from wavetank.support.errors import KernelFault, LaunchError

SLAB_BYTES = 2 << 20  # A slab is aligned to its size: `free` finds its start by masking an address.

# The layout of `heap_t` in ROCm-Device-Libs' ockl/src/dm.cl, and its state after `__ockl_dm_init_v1`.
_RECORD_BYTES = 128 << 10
_RECORDABLE_SLABS, _KINDS, _COUNTER_STRIDE, _SLABS_A_LEVEL = 4096, 16, 128, 256
_INITIAL_SLABS_END = 108_552

_FUNCTIONS = ("__ockl_dm_alloc", "__ockl_dm_dealloc")

_ADDRESSES = range(2 << 40, 14 << 40)
_CACHE_ADDRESSES = range(3 << 40, 7 << 39)
_CACHE_ALIGNMENT = 256
_SMALL = 1 << 16
_BLOCK, _SLAB = "a block of the device heap", "a slab of the device heap"


class Heap:
    """One GPU's. It takes no memory until a kernel asks."""

    def __init__(self, memory: AddressSpace, gpu: int = 0) -> None:
        self.memory, self._gpu = memory, gpu
        self.limit: int | None = None  # For the blocks that our headers ask for, once a program has set it.
        self._records: Allocation | None = None
        self._blocks: dict[int, Allocation] = {}
        self._limited: set[Allocation] = set()
        self._used = 0  # By those.
        self._offset = self._cache_offset = 0

    def records(self) -> Allocation:
        if self._records is None:
            self._records = self._map("the device heap's records", _RECORD_BYTES)
            counters = self._records.data[_RECORDABLE_SLABS:][: _KINDS * _COUNTER_STRIDE]
            counters.view("<u4")[:: _COUNTER_STRIDE // 4] = _SLABS_A_LEVEL
        return self._records

    def allocate(self, size: int, *, for_library: bool, is_checked: bool = False) -> int:
        """The address, or 0 if there is no room. AMD's heap grows past the limit, so the library's may."""
        if not for_library and self.limit is not None and self._used + size > self.limit:
            return 0
        try:
            block = self._map(_SLAB if for_library and size == SLAB_BYTES else _BLOCK, size)
        except LaunchError:
            return 0
        if is_checked and not is_slab(block):
            block.written = Written(size)
        if not for_library:
            self._limited.add(block)
            self._used += size
        self._blocks[block.address] = block
        return block.address

    def free(self, address: int) -> None:
        if (block := self._blocks.pop(address, None)) is None:
            raise KernelFault(f"free of {address:#x}, {self._why_not_a_block(address)}")
        if block in self._limited:
            self._limited.remove(block)
            self._used -= block.size
        self.memory.release(block)

    def _why_not_a_block(self, address: int) -> str:
        if holder := self.memory.holding(address):
            if holder.address in self._blocks:
                return f"which is at offset {address - holder.address} of {holder.name}"
            return f"which is in {holder.name}, and not from a kernel's malloc"
        is_ours = address in _ADDRESSES and not address % SLAB_BYTES
        return "which has been freed already" if is_ours else "which malloc did not return"

    def clear(self) -> None:
        for allocation in filter(None, [self._records, *reversed(self._blocks.values())]):
            self.memory.release(allocation)
        self.limit, self._records, self._used = None, None, 0
        self._blocks.clear()
        self._limited.clear()

    def _map(self, name: str, size: int) -> Allocation:
        self.memory.check_room(name, size, self._gpu)
        data = np.zeros(size, np.uint8) if size < _SMALL else untouched(size, name)
        cache_address = _CACHE_ADDRESSES.start + self._cache_offset % len(_CACHE_ADDRESSES)
        self._cache_offset += size + -size % _CACHE_ALIGNMENT
        allocation = Allocation(name, data, self._next_address(size), cache_address, gpu=self._gpu)
        self.memory.adopt(allocation)
        return allocation

    def _next_address(self, size: int) -> int:
        """Addresses are used in turn, with gaps, so that an overrun or a use after free meets no block."""
        span = size + -size % SLAB_BYTES + SLAB_BYTES
        for _ in range(len(_ADDRESSES) // span):
            if self._offset + span > len(_ADDRESSES):
                self._offset = 0
            address = _ADDRESSES.start + self._offset
            self._offset += span
            before = self.memory.preceding(address + span - 1)
            if before is None or before.address + before.size < address:
                return address
        raise LaunchError("the device heap has no addresses left")


def is_slab(allocation: Allocation) -> bool:
    return allocation.name == _SLAB


def is_library_code(program: Program, index: int) -> bool:
    """Whether an instruction is in the library's malloc or free."""
    address = program.addresses[index]
    return any(
        0 <= address - each.address < each.size for each in program.code.functions if each.name in _FUNCTIONS
    )


def library_memory(memory: AddressSpace, address: int) -> list[Allocation]:
    """The records at that address, and the first slabs, if the runtime that made them has given some."""
    if (records := memory.holding(address)) is None:
        return []
    end = int.from_bytes(memory.read(address + _INITIAL_SLABS_END, 8) or b"", "little")
    return list(filter(None, [records, memory.holding(end - 1)]))


class HeapCalls:
    """One launch's. A rehearsal leaves the heap as it was."""

    def __init__(self, heap: Heap, is_rehearsal: bool) -> None:
        self._heap, self._is_rehearsal = heap, is_rehearsal
        self.is_checked = False
        self.count = 0
        self._borrowed: set[int] = set()

    def answer(self, address: int, size: int, for_library: bool) -> int:
        """Allocate if the address is 0, or else free. Returns the block's address.

        For a free, that is 0 if the address lies in a slab, and so is the library's to take back.
        """
        self.count += 1
        if not address:
            block = self._heap.allocate(size, for_library=for_library, is_checked=self.is_checked)
            if block and self._is_rehearsal:
                self._borrowed.add(block)
            return block
        holder = self._heap.memory.holding(address)
        if not for_library and holder and is_slab(holder):
            return 0
        if not self._is_rehearsal or address in self._borrowed:
            self._borrowed.discard(address)
            self._heap.free(address)
        return address

    def close(self) -> None:
        while self._borrowed:
            self._heap.free(self._borrowed.pop())
