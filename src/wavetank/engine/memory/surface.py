"""The compression state of an image. Its memory always holds plain texels: only timing reads this."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BLOCK_BYTES = 256
SECTOR_BYTES = 32
PLAIN = BLOCK_BYTES // SECTOR_BYTES  # The key of a block that is not compressed.


@dataclass(frozen=True, eq=False)
class Surface:
    texel_bytes: int
    channel_bits: tuple[int, ...]  # From a texel's lowest bit. None crosses a dword.
    keys: NDArray[np.uint8]  # For each block, the sectors that it is stored in.

    @classmethod
    def plain(cls, size: int, texel_bytes: int, channel_bits: tuple[int, ...]) -> "Surface":
        return cls(texel_bytes, channel_bits, np.full(size // BLOCK_BYTES, PLAIN, np.uint8))

    def copy(self) -> "Surface":
        return Surface(self.texel_bytes, self.channel_bits, self.keys.copy())

    @property
    def compressed_blocks(self) -> int:
        return int(np.count_nonzero(self.keys < PLAIN))

    @property
    def stored_bytes(self) -> int:
        return int(self.keys.sum(dtype=np.int64)) * SECTOR_BYTES
