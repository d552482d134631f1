"""The arithmetic of GEMV and GEMM as machine code. Nothing here checks a size: `arithmetic` does.

A vector holds one value for each of TILE outputs, so every output adds up its blocks in ascending order,
as the rounding rule demands, and no sum ever crosses lanes.
"""

from typing import Any

from wavetank.native import compiled, flow, ops
from wavetank.native.types import f32, f64, i16, i32, u16, u32
from wavetank.native.values import Value, select
from wavetank.npu.isa.words import BLOCK
from wavetank.npu.sim.packets import BEAT_PARTS, TILE

ROWS_AT_ONCE = 4  # These share the work of unpacking each weight.
_NIBBLES = BLOCK // BEAT_PARTS
_GUARD_BITS = 12  # An aligned integer is the 8-bit significand times 4096, shifted right.
_UNIT_EXPONENT = 127 + 7 + _GUARD_BITS  # The block exponent at which an aligned 1 stands for 1.
_F64_BIAS, _F64_FRACTION_BITS = 1023, 52


@compiled
def align(source: int, blocks: int, is_bf16: bool, integers: int, units: int) -> None:
    """Turn blocks of 16-bit inputs into 32-bit integers, with a double for what 1 means in each block."""
    for block in range(blocks):
        if is_bf16:
            _align_bf16(source, block, integers, units)
        else:
            _widen(source, block, integers, units)


@compiled
def multiply(
    integers: int,
    units: int,
    rows: int,
    blocks: int,
    beats: int,
    scales: int,
    tiles: int,
    groups: int,
    group_blocks: int,
    sums: int,
) -> None:
    """Fill `sums`, which has rows x (tiles * TILE) doubles, from aligned inputs and a packet's tiles."""
    pitch = tiles * TILE * 8
    for tile in range(tiles):
        tile_beats = beats + tile * blocks * BEAT_PARTS * TILE * 4
        tile_scales = scales + tile * groups * TILE * 2
        row = 0
        while row < rows:
            inputs = integers + row * blocks * BLOCK * 4
            steps = units + row * blocks * 8
            out = sums + row * pitch + tile * TILE * 8
            if row + ROWS_AT_ONCE <= rows:
                _sum_rows(
                    ROWS_AT_ONCE, inputs, steps, blocks, tile_beats, tile_scales, group_blocks, out, pitch
                )
                row += ROWS_AT_ONCE
            else:
                _sum_rows(1, inputs, steps, blocks, tile_beats, tile_scales, group_blocks, out, pitch)
                row += 1


def _align_bf16(source: Any, block: Any, integers: Any, units: Any) -> None:
    bits = ops.load(u16.of(BLOCK), source, block * BLOCK * 2).to(i32)
    exponent, fraction = bits >> 7 & 0xFF, bits & 0x7F
    largest = ops.reduce("smax", exponent)
    significand = select(exponent == 0, fraction, fraction + 128)
    magnitude = significand << _GUARD_BITS >> ops.minimum(largest - exponent, 31)
    ops.store(select(bits >= 0x8000, -magnitude, magnitude), integers, block * BLOCK * 4)
    ops.store(ops.word(largest - _UNIT_EXPONENT + _F64_BIAS) << _F64_FRACTION_BITS, units, block * 8)


def _widen(source: Any, block: Any, integers: Any, units: Any) -> None:
    ops.store(ops.load(i16.of(BLOCK), source, block * BLOCK * 2).to(i32), integers, block * BLOCK * 4)
    ops.store(ops.word(_F64_BIAS << _F64_FRACTION_BITS), units, block * 8)


def _sum_rows(
    rows: int,
    integers: Any,
    units: Any,
    blocks: Any,
    beats: Any,
    scales: Any,
    group_blocks: Any,
    sums: Any,
    pitch: Any,
) -> None:
    totals = [flow.Variable(f64.of(TILE), 0.0) for _ in range(rows)]
    with flow.count((blocks + group_blocks - 1) // group_blocks) as group:
        scale = (ops.load(u16.of(TILE), scales, group * TILE * 2).to(u32) << 16).view(f32).to(f64)
        first = group * group_blocks
        with flow.count(ops.minimum(group_blocks, blocks - first)) as offset:
            block = first + offset
            inputs = [integers + (block + blocks * row) * BLOCK * 4 for row in range(rows)]
            products = _block_products(inputs, beats + block * BEAT_PARTS * TILE * 4)
            for row, total in enumerate(totals):
                # 29 bits times 8 bits times a power of two is exact, so only the addition rounds.
                unit = ops.load(f64, units, (block + blocks * row) * 8)
                total.set(total.get() + products[row].to(f64) * scale * unit)
    for row, total in enumerate(totals):
        ops.store(total.get(), sums, pitch * row)


def _block_products(inputs: list[Value], beat: Value) -> list[Value]:
    """The integer dot product of each row's block with one beat of each output."""
    products = [flow.Variable(i32.of(TILE), 0) for _ in inputs]
    with flow.count(BEAT_PARTS) as part:
        packed = ops.load(i32.of(TILE), beat, part * TILE * 4)
        for nibble in range(_NIBBLES):
            weights = packed << (28 - 4 * nibble) >> 28
            for product, row in zip(products, inputs, strict=True):
                product.set(product.get() + weights * ops.load(i32, row, (part * _NIBBLES + nibble) * 4))
    return [product.get() for product in products]
