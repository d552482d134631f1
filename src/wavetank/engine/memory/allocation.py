"""A host array as kernels see it, and the host memory that only counts once it is used."""

import mmap
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.surface import Surface
from wavetank.native import bounded
from wavetank.support.errors import LaunchError

EVERY_GPU = -1  # As a mask, with a bit for each GPU.
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # MAP_NORESERVE, which Python names only from 3.13.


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
    on_host: bool = False  # It takes the host's memory instead, and `gpu` only tells for which it was made.
    takes_room: bool = True  # Or else its owner answers for that, with `AddressSpace.charge`.
    readers: int = EVERY_GPU  # Those whose kernels may use it, which `AddressSpace.allow` changes.
    writers: int = EVERY_GPU
    is_shared: bool = False  # A host program may use its pages while a kernel does.
    # The sorted (start, stop) offsets of what stays coherent with the host while a kernel runs. A change to
    # it counts as one to the address space's `version`.
    fine_grained: tuple[tuple[int, int], ...] = ()
    written: Written | None = None  # None if all of it counts as written.
    texel_at: Callable[[int], str] | None = None  # Of an image: words for what lies at an offset.
    # The address of `data` once it is mapped. NumPy is slow to tell.
    host: int = field(default=0, init=False)

    @property
    def size(self) -> int:
        return self.data.nbytes

    def bytes_from(self, address: int) -> NDArray[np.uint8]:
        return self.data.reshape(-1).view(np.uint8)[address - self.address :]

    def element(self, offset: int) -> str:
        """Words to put after an offset, if it has any."""
        if self.texel_at is not None:
            return f" ({self.texel_at(offset)})"
        return f" (element {offset // self.data.itemsize})" if self.data.itemsize > 1 else ""

    def denial(self, gpu: int, address: int, store: bool) -> str | None:
        """Words to put after its name, if the address is its own but the GPU may not use it so."""
        if self.distance(address) or (self.writers if store else self.readers) >> gpu & 1:
            return None
        if self.readers >> gpu & 1:
            return f"which GPU {gpu} may only read"
        hint = (
            ""
            if gpu == self.gpu
            else f": it is GPU {self.gpu}'s, so it needs peer access (hipDeviceEnablePeerAccess)"
        )
        return f"which GPU {gpu} has no access to{hint}"

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.address - self.size + 1, 0)

    def view_near(self, address: int) -> "Allocation":
        """What a message about this address should name."""
        views = [each for each in self.views if each.size]
        return min(views, key=lambda view: view.distance(address), default=self)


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
