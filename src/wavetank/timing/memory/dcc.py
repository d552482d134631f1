"""Delta colour compression: the size of a block, and what reading and writing one moves.

AMD's scheme is not public, so this one is our own. For each channel, a block stores its least value, the
width of the greatest difference from that, and each texel's difference in that width.
"""

from typing import Annotated

from wavetank.native import U8, U32, Array, Length, Struct, compiled
from wavetank.timing.memory import hierarchy
from wavetank.timing.memory.cache import ALL_SECTORS, BLOCK_SHIFT, SECTOR_SHIFT, SECTORS, Cache
from wavetank.timing.memory.hierarchy import BLOCK

CHANNELS = 4
WIDTH_BITS = 6  # Enough for a width of 0 to 32.
BLOCK_BITS = 8 * BLOCK
SECTOR_BITS = 8 << SECTOR_SHIFT


class Blocks(Struct):
    """One image."""

    start: int  # Where the caches see it.
    count: int
    dwords: Array[U32]
    keys: Array[U8]  # The sectors that each block is stored in.
    was_read: Array[U8]  # For each block, in this launch.
    texel_bits: int
    channel_bits: Annotated[Array[int], Length(CHANNELS)]  # 0 for a channel that it lacks.

    @compiled
    def packed_sectors(self, block: int) -> int:
        """What a block's present contents need. One that would not shrink is stored plain."""
        bits, offset = 0, block * BLOCK_BITS
        for channel in range(CHANNELS):
            width = self.channel_bits[channel]
            if width:
                deltas = BLOCK_BITS // self.texel_bits * self._spread(offset, width).bit_length()
                bits += width + WIDTH_BITS + deltas
                offset += width
        return min((bits + SECTOR_BITS - 1) // SECTOR_BITS, SECTORS)

    @compiled
    def _spread(self, first: int, width: int) -> int:
        """The greatest value of a channel less its least."""
        mask = (1 << width) - 1
        low, high = mask, 0
        for bit in range(first, first + BLOCK_BITS, self.texel_bits):
            value = self.dwords[bit >> 5] >> (bit & 31) & mask
            low, high = min(low, value), max(high, value)
        return high - low

    @compiled
    def repack(self) -> None:
        """Give each block that is compressed the size of what it holds now."""
        for block in range(self.count):
            if self.keys[block] < SECTORS:
                self.keys[block] = self.packed_sectors(block)


class Compressor(Struct):
    """It lies just below each CU's cache, so all the levels beyond hold and move compressed blocks."""

    images: Array[Blocks]  # By address.
    count: int
    writes: bool  # Whether it can compress, and not only expand.
    merges_free: bool  # For a what-if run: a partial write need not read its block.

    block_reads: int
    whole_writes: int
    partial_writes: int
    bytes_saved: int
    bytes_added: int

    @compiled
    def image_at(self, address: int) -> Blocks | None:
        low, high = 0, self.count - 1
        while low < high:
            middle = low + high + 1 >> 1
            if self.images[middle].start <= address:
                low = middle
            else:
                high = middle - 1
        image = self.images[low]
        if 0 <= address - image.start >> BLOCK_SHIFT < image.count:
            return image
        return None

    @compiled
    def stored(self, address: int) -> int:
        """The mask of the sectors that hold the block at an address."""
        image = self.image_at(address)
        if image is None:
            return ALL_SECTORS
        return (1 << image.keys[address - image.start >> BLOCK_SHIFT]) - 1

    @compiled
    def expand(self, cache: Cache, block: int, sectors: int, done: int) -> None:
        """A compressed block can only be read whole, so it fills all its lines."""
        self.block_reads += 1
        image = self.image_at(block)
        assert image is not None
        index = block - image.start >> BLOCK_SHIFT
        if image.was_read[index] == 0:  # Another CU might have wanted only the other half.
            image.was_read[index] = 1
            self._count(SECTORS - sectors.bit_count())
        for address in range(block, block + BLOCK, 1 << cache.line_shift):
            line = cache.find(address)
            if line is None:
                line = cache.replace(address, False)
            line.fill(cache.sectors_of(address), 0, cache.clock + done)

    @compiled
    def write(
        self, l2: Cache, image: Blocks, block: int, given: int, whole: bool, sent: int, now: int
    ) -> int:
        """Compress a block of which a store gave some sectors. Returns when it can leave."""
        index = block - image.start >> BLOCK_SHIFT
        moved = image.packed_sectors(index)
        whole = whole or self.merges_free
        if whole:
            self.whole_writes += 1
        else:
            self.partial_writes += 1
            sent = hierarchy.read(l2, block, (1 << image.keys[index]) - 1, sent, now, 0)
        old, image.keys[index] = image.keys[index], moved
        if moved < old:
            _drop_tail(l2, block, moved)
        self._count(given.bit_count() - moved - (0 if whole else old))
        return sent

    @compiled
    def make_plain(self, l2: Cache, block: int, sent: int, now: int) -> int:
        """Expand a block in place, for an access that cannot work on a compressed one."""
        image = self.image_at(block)
        if image is None:
            return sent
        index = block - image.start >> BLOCK_SHIFT
        old = image.keys[index]
        if old == SECTORS:
            return sent
        image.keys[index] = SECTORS
        self.partial_writes += 1
        self._count(-old - SECTORS)
        sent = hierarchy.read(l2, block, (1 << old) - 1, sent, now, 0)
        return hierarchy.write(l2, block, ALL_SECTORS, sent, now, 0)

    @compiled
    def _count(self, spared_sectors: int) -> None:
        self.bytes_saved += max(spared_sectors, 0) << SECTOR_SHIFT
        self.bytes_added += max(-spared_sectors, 0) << SECTOR_SHIFT


@compiled
def _drop_tail(l2: Cache, block: int, sectors: int) -> None:
    """What a block held beyond its new size need not be written back."""
    for address in range(block, block + BLOCK, 1 << l2.line_shift):
        line = l2.find(address)
        if line is not None:
            line.state &= ~(ALL_SECTORS >> sectors << sectors + SECTORS)
