"""Bank conflicts among the addresses of a wave, for LDS and for the vector cache."""

from typing import Annotated

from wavetank.native import U8, U32, Array, Length, Struct, compiled
from wavetank.native.primitives import lowest_bit

LANES = 64
HALF = 32
HALF_MASK = (1 << HALF) - 1
MAX_BANKS = 64
QUARTER = 16


class Banks(Struct):
    """Room to sort addresses into banks."""

    counts: Annotated[Array[U8], Length(MAX_BANKS)]
    rows: Annotated[Array[U32], Length(MAX_BANKS * LANES)]

    @compiled
    def depth(self, addresses: Array[U32], lanes: int, shift: int, banks: int, broadcast: bool) -> int:
        """The most rows that these lanes want from one bank, where a row has `1 << shift` bytes.

        With `broadcast`, lanes that want the same row count once.
        """
        used, deepest, previous = 0, 1, -1
        while lanes:
            row = addresses[lowest_bit(lanes)] >> shift
            lanes &= lanes - 1
            if broadcast and row == previous:
                continue
            previous = row
            bank = row & banks - 1
            count = self.counts[bank] if used >> bank & 1 else 0
            used |= 1 << bank
            if broadcast and self._holds(bank, count, row):
                continue
            self.rows[count * MAX_BANKS + bank] = row
            self.counts[bank] = count + 1
            deepest = max(deepest, count + 1)
        return deepest

    @compiled
    def _holds(self, bank: int, count: int, row: int) -> bool:
        for index in range(count):  # noqa: SIM110
            if self.rows[index * MAX_BANKS + bank] == row:
                return True
        return False


@compiled
def half_span(addresses: Array[U32], lanes: int, first: int) -> int:
    """From the lowest address to the highest among 32 lanes; very large unless they are all active.

    Most accesses span less than the banks do, and this quick test spares them the sorting.
    """
    if lanes >> first & HALF_MASK != HALF_MASK:
        return HALF_MASK
    half: Array[U32] = Array.at(U32, addresses.address + 4 * first)
    low = high = half[0]
    for lane in range(HALF):
        low, high = min(low, half[lane]), max(high, half[lane])
    return high - low


@compiled
def lane_mask(first: int, count: int) -> int:
    return -1 if count >= LANES else (1 << count) - 1 << first


@compiled
def crossed(lanes: int, crossing: int) -> int:
    """A mask of lanes after those of `crossing`, in each half, change places with the ones 16 above."""
    changed = (lanes ^ lanes >> QUARTER) & (crossing | crossing << HALF)
    return lanes ^ changed ^ changed << QUARTER


@compiled
def row_shift(size: int) -> int:
    """The log of the power of two, a dword at least, that holds an access of `size` bytes."""
    return (max(size, 4) - 1).bit_length()
