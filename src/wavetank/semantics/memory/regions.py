"""Finds the allocation behind an address."""

from wavetank.native import compiled
from wavetank.native.primitives import below
from wavetank.semantics.state import PAGE_BYTES, SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE, Op, Region, Wave


@compiled
def region_of(wave: Wave, op: Op, address: int) -> Region:
    """The only region that could hold the address. The caller checks whether it does."""
    memory = wave.memory
    region = memory.regions[op.hint]
    if below(address - region.start, region.size):
        return region
    if below(address - SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE):
        return wave.scratch
    low, high = 0, memory.count
    while high - low > 1:
        middle = (low + high) // 2
        if memory.regions[middle].start <= address:
            low = middle
        else:
            high = middle
    op.hint = low
    return memory.regions[low]


@compiled
def page_end(region: Region) -> int:
    """Of its last page. One that keeps the host's address gets no less than if it started a page."""
    end, packed_end = region.start + region.size, region.cache_address + region.size
    return end + max(-end % PAGE_BYTES, -packed_end % PAGE_BYTES)
