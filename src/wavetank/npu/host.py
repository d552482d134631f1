"""The host's view of the NPU: its memories, weight queues, clock and profile."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavetank.npu.calls import Calls
from wavetank.npu.chip import NpuChip, load
from wavetank.npu.errors import OperandError
from wavetank.npu.isa import words
from wavetank.npu.isa.encoding import check_integer
from wavetank.npu.isa.words import WORD_ELEMENTS, Bits, Floats, row_words
from wavetank.npu.sim.core import Core
from wavetank.npu.sim.counters import LayerLabel
from wavetank.npu.sim.machine import HOST_WORDS
from wavetank.npu.sim.packets import Packet, check_engine
from wavetank.support import files

if TYPE_CHECKING:
    from wavetank.npu.profile import Profile


class HostInterface(Calls):
    """The part of `NPU` that a compiled layer drives."""

    def __init__(self, chip: files.PathLike | None = None, **overrides: Any) -> None:
        self._core = Core(load(chip, overrides))

    def __repr__(self) -> str:
        return f"<NPU {self.chip.name!r} at cycle {self.cycles:,}>"

    @property
    def chip(self) -> NpuChip:
        return self._core.chip

    @property
    def host(self) -> Bits:
        """The host window: 131,072 words of eight 16-bit elements."""
        return self._core.machine.host

    @property
    def l2(self) -> Bits:
        """L2, for tests and debugging: a real host reaches it only through copies."""
        return self._core.machine.l2

    @property
    def shape_ram(self) -> NDArray[np.uint32]:
        """A read-only view of the 64 entries (X, Y, Z)."""
        return _read_only(self._core.machine.shape_ram)

    @property
    def weight_ram(self) -> NDArray[np.uint32]:
        """A read-only view of the 64 entries (K, N, G)."""
        return _read_only(self._core.machine.weight_ram)

    @property
    def cycles(self) -> int:
        """Core cycles from reset until all that has been issued is done, pending copies included."""
        return self._core.clock.cycles

    @property
    def seconds(self) -> float:
        return self.cycles / (self.chip.clock_mhz * 1e6)

    @property
    def instructions(self) -> int:
        return self._core.tally.instructions

    def push_weights(self, engine: str, weights: ArrayLike | Packet, scales: ArrayLike | None = None) -> None:
        """Queue a packet for "gemv" or "gemm": integers [N, K] in -8..7, and scales [N, groups] or None."""
        queue = self._core.machine.queues[check_engine(engine)]
        if isinstance(weights, Packet) and scales is not None:
            raise OperandError("a recorded packet holds its own scales")
        queue.append(weights if isinstance(weights, Packet) else Packet.from_weights(weights, scales))

    def queued(self, engine: str) -> int:
        """The packets that wait in the "gemv" or the "gemm" queue."""
        return len(self._core.machine.queues[check_engine(engine)])

    def discard_weights(self) -> None:
        """Empty both weight queues, for example of the packet that an instruction faulted on."""
        for queue in self._core.machine.queues.values():
            queue.clear()

    def write_host(self, address: int, values: ArrayLike, *, fixed_point: bool = False) -> int:
        """Store rows in the host window as BF16, or as 16-bit integers. Returns the words that they take."""
        array = words.numbers("values", values)
        if not array.ndim or not array.size:
            raise OperandError(f"values must have at least one row and column, not shape {array.shape}")
        bits = _fixed_point(array) if fixed_point else words.to_bf16(array)
        packed = words.pack_rows(bits.reshape(-1, array.shape[-1]))
        self.host[self._host_region(address, len(packed), writing=True).addresses()] = packed
        return len(packed)

    def read_host(self, address: int, shape: int | Sequence[int]) -> Floats:
        """The BF16 rows at `address` in the host window, as float32. The last size is a row's."""
        listed = shape if isinstance(shape, Sequence) and shape else [shape]
        sizes = [check_integer("a size", size, HOST_WORDS * WORD_ELEMENTS, 1) for size in listed]
        rows, width = math.prod(sizes[:-1]), sizes[-1]
        region = self._host_region(address, rows * row_words(width), writing=False)
        return words.from_bf16(words.unpack_rows(self.host, region.start, rows, width)).reshape(sizes)

    def synchronize(self) -> None:
        """Wait until every async copy is done."""
        self._core.synchronize()

    def reset(self) -> None:
        """Zero the memories, the tables, the clock and the profile, and empty both weight queues."""
        self._core.reset()

    @contextmanager
    def layer(self, name: str, shape: str = "") -> Iterator[None]:
        """Count the block's instructions towards a layer of the profile."""
        outer, self._core.label = self._core.label, LayerLabel(str(name), str(shape))
        try:
            yield
        finally:
            self._core.label = outer

    def profile(self, name: str = "NPU program") -> "Profile":
        """Where the cycles since reset went."""
        from wavetank.npu import profile

        return profile.Profile(profile.summarise(self._core, name))


def _fixed_point(array: NDArray[Any]) -> Bits:
    if array.dtype.kind not in "iu" or array.min() < -0x8000 or array.max() > 0x7FFF:
        raise OperandError("fixed-point values must be integers from -32768 to 32767")
    return array.astype(np.int16).view(np.uint16)


def _read_only(table: NDArray[np.uint32]) -> NDArray[np.uint32]:
    view = table.view()
    view.flags.writeable = False
    return view
