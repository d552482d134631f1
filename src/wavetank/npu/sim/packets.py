"""Weight packets: what the host streams to the NPU for one GEMV or GEMM."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavetank.npu.errors import OperandError
from wavetank.npu.isa.words import (
    BLOCK,
    WORD_BYTES,
    Bits,
    ceil_div,
    first_non_finite,
    numbers,
    pad_columns,
    to_bf16,
)

ENGINES = ("gemv", "gemm")
LOWEST_WEIGHT, HIGHEST_WEIGHT = -8, 7
TILE = 16  # Outputs that the kernels compute side by side.
BEAT_PARTS = WORD_BYTES // 4
_BF16_ONE = 0x3F80


class PacketLayout(NamedTuple):
    """How a packet's bytes divide: a row of beats for each output, then a row of scales for each."""

    outputs: int
    blocks: int
    groups: int  # 0 without scales.

    @classmethod
    def of(cls, k: int, n: int, g: int, scaled: bool) -> "PacketLayout":
        return cls(n, ceil_div(k, BLOCK), 0 if not scaled else ceil_div(k, g) if g else 1)

    @property
    def beats(self) -> int:
        return self.outputs * self.blocks

    @property
    def scales(self) -> int:
        return self.outputs * self.groups

    @property
    def size(self) -> int:
        return self.beats * WORD_BYTES + self.scales * 2

    def __str__(self) -> str:
        scales = f"{self.outputs} x {self.groups} scales" if self.groups else "no scales"
        return f"{self.size:,} bytes ({self.outputs} x {self.blocks} beats, {scales})"


class Packet:
    """An immutable packet, kept in the order in which the kernels read it, so that reuse costs nothing."""

    def __init__(self, layout: PacketLayout, beat_tiles: NDArray[np.uint32], scale_tiles: Bits) -> None:
        self.layout = layout
        self.outputs, self.blocks, self.groups = layout
        self.beat_tiles = beat_tiles  # [tile, part of a row of beats, output in the tile]
        self.scale_tiles = scale_tiles  # [tile, group, output in the tile]
        self.finite = first_non_finite(scale_tiles) is None

    @classmethod
    def from_weights(cls, weights: ArrayLike, scales: ArrayLike | None) -> "Packet":
        beats = pack_beats(weights)
        outputs = np.shape(weights)[0]
        bits = (
            to_bf16(_scale_rows(scales, outputs)) if scales is not None else np.empty((outputs, 0), np.uint16)
        )
        return cls.from_parts(PacketLayout(outputs, len(beats) // outputs, bits.shape[1]), beats, bits)

    @classmethod
    def from_parts(cls, layout: PacketLayout, beats: NDArray[Any], scales: Bits) -> "Packet":
        rows = np.ascontiguousarray(beats).reshape(layout.outputs, -1).view(np.uint32)
        if not layout.groups:
            scales = np.full(layout.outputs, _BF16_ONE, np.uint16)
        return cls(layout, _to_tiles(rows), _to_tiles(scales.reshape(layout.outputs, -1)))

    @classmethod
    def from_bytes(cls, layout: PacketLayout, data: bytes) -> "Packet":
        halves = np.frombuffer(data, np.uint16)
        split = len(halves) - layout.scales
        return cls.from_parts(layout, halves[:split], halves[split:])

    def beats(self) -> Bits:
        """The weights in stream order, a row for each 128-bit beat."""
        return _from_tiles(self.beat_tiles, self.outputs).view(np.uint16).reshape(-1, WORD_BYTES // 2)

    def scales(self) -> Bits:
        """The BF16 scales, a row for each output."""
        return _from_tiles(self.scale_tiles, self.outputs)[:, : self.groups]

    def to_bytes(self) -> bytes:
        return self.beats().tobytes() + self.scales().tobytes()

    def laid_out(self, layout: PacketLayout) -> "Packet":
        """The same bytes as an instruction with other sizes would read them."""
        return self if layout == self.layout else Packet.from_bytes(layout, self.to_bytes())

    def part(self, start: int, stop: int) -> "Packet":
        """The packet for some of the outputs, without a copy. `start` is a multiple of TILE."""
        tiles = slice(start // TILE, ceil_div(stop, TILE))
        return Packet(
            self.layout._replace(outputs=stop - start), self.beat_tiles[tiles], self.scale_tiles[tiles]
        )


def check_engine(engine: Any) -> str:
    if not isinstance(engine, str) or engine.lower() not in ENGINES:
        raise OperandError(f'the weight queue must be "gemv" or "gemm", not {engine!r:.60}')
    return engine.lower()


def pack_beats(weights: ArrayLike) -> Bits:
    """INT4 weights [N, K] as zero-padded beats, lowest nibble first."""
    array = numbers("weights", weights)
    if array.ndim != 2 or not array.size:
        raise OperandError(f"weights must be a matrix [N outputs, K inputs], not of shape {array.shape}")
    if array.dtype.kind not in "iu":
        raise OperandError(f"weights must be integers, not {array.dtype}; linear() quantises real numbers")
    if array.min() < LOWEST_WEIGHT or array.max() > HIGHEST_WEIGHT:
        row, column = np.argwhere((array < LOWEST_WEIGHT) | (array > HIGHEST_WEIGHT))[0]
        raise OperandError(f"weights must be from -8 to 7, but [{row}, {column}] is {array[row, column]}")
    pairs = pad_columns(array.astype(np.int8, copy=False), BLOCK).view(np.uint16)
    packed = (pairs & 0x0F | pairs >> 4 & 0xF0).astype(np.uint8)
    return packed.view(np.uint16).reshape(-1, WORD_BYTES // 2)


def _scale_rows(scales: ArrayLike, outputs: int) -> NDArray[Any]:
    array = numbers("scales", scales)
    if array.ndim not in (1, 2) or len(array) != outputs or not array.size:
        raise OperandError(f"scales must have shape [{outputs} outputs, groups], not {array.shape}")
    return array.reshape(outputs, -1)


def _to_tiles(rows: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(rows, ((0, -len(rows) % TILE), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, TILE, rows.shape[1]).transpose(0, 2, 1))


def _from_tiles(tiles: NDArray[Any], outputs: int) -> NDArray[Any]:
    return np.ascontiguousarray(tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:outputs])
