"""What an executed instruction touched: all that timing, recording and blame need to know of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.npu.sim.packets import Packet

HOST, L2 = "host", "l2"
MEMORY_TITLES = {HOST: "the host window", L2: "L2"}


class StridedRegion(NamedTuple):
    """Planes of rows of `width` words in one memory."""

    memory: str
    start: int
    width: int
    rows: int = 1
    planes: int = 1
    row_pitch: int = 0
    plane_pitch: int = 0

    @property
    def stop(self) -> int:
        """Just past the last word."""
        return (
            self.start + (self.planes - 1) * self.plane_pitch + (self.rows - 1) * self.row_pitch + self.width
        )

    @property
    def words(self) -> int:
        return self.width * self.rows * self.planes

    def row_starts(self) -> NDArray[np.int64]:
        planes = np.arange(self.planes, dtype=np.int64)[:, None] * self.plane_pitch
        return (self.start + planes + np.arange(self.rows, dtype=np.int64) * self.row_pitch).ravel()

    def addresses(self) -> slice | NDArray[np.int64]:
        """Picks its words from the memory, in order."""
        if self.rows == self.planes == 1:
            return slice(self.start, self.stop)
        return (self.row_starts()[:, None] + np.arange(self.width)).ravel()


class MatmulEffect(NamedTuple):
    """A GEMV or GEMM of an M x K input with N x K weights."""

    engine: str
    m: int
    n: int
    k: int
    lanes: int  # How many are enabled.
    accumulates: bool
    packet: Packet
    reads: tuple[StridedRegion, ...]
    writes: StridedRegion


class CopyEffect(NamedTuple):
    is_async: bool
    reads: tuple[StridedRegion, ...]  # The source, then the pitch word if there is one.
    writes: StridedRegion

    @property
    def crosses_host_port(self) -> bool:
        return HOST in (self.reads[0].memory, self.writes.memory)


Effect = MatmulEffect | CopyEffect | None  # MEMSET touches no memory.
