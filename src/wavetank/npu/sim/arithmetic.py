"""What GEMV and GEMM compute, on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.native import bounded
from wavetank.npu.isa.words import BLOCK, Bits, from_bf16, pad_columns, to_bf16
from wavetank.npu.sim import kernels
from wavetank.npu.sim.packets import TILE, Packet


def _address(array: NDArray[Any]) -> int:
    return bounded(array).ctypes.data


def align(rows: Bits, is_bf16: bool) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The integers of each block of 32 inputs, and the power of two that 1 stands for in that block."""
    padded = pad_columns(rows, BLOCK)
    integers = np.empty((len(rows), padded.shape[1] // BLOCK, BLOCK), np.int32)
    units = np.empty(integers.shape[:2], np.float64)
    kernels.align(_address(padded), units.size, is_bf16, _address(integers), _address(units))
    return integers, units


def product(rows: Bits, is_bf16: bool, packet: Packet, group: int, old: Bits | None) -> Bits:
    """The BF16 results for these input rows. `group` is the inputs per scale, and `old` is for ACCM."""
    integers, units = align(rows, is_bf16)
    count, blocks = units.shape
    tiles, groups, _ = packet.scale_tiles.shape
    group_blocks = group // BLOCK if group and packet.groups else blocks
    assert blocks == packet.blocks and (groups - 1) * group_blocks < blocks <= groups * group_blocks
    sums = np.empty((count, tiles * TILE), np.float64)
    kernels.multiply(
        _address(integers),
        _address(units),
        count,
        blocks,
        _address(packet.beat_tiles),
        _address(packet.scale_tiles),
        tiles,
        groups,
        group_blocks,
        _address(sums),
    )
    totals = sums[:, : packet.outputs]
    if old is not None:
        totals += from_bf16(old)
    return to_bf16(totals)
