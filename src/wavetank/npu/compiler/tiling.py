"""Cutting a linear layer into tiles that fit L2."""

from typing import NamedTuple

from wavetank.npu.isa.encoding import SIZE_BITS
from wavetank.npu.isa.words import BLOCK, WORD_ELEMENTS, ceil_div, row_words
from wavetank.npu.sim.costs import Costs
from wavetank.npu.sim.packets import PacketLayout

MAX_SIZE = (1 << SIZE_BITS) - 1
_CANDIDATES = 8


class TilePlan(NamedTuple):
    """The size of a tile, and the addresses of the buffers that its inputs and results take in turn."""

    rows: int
    outputs: int
    input_buffers: tuple[int, ...]
    output_buffers: tuple[int, ...]


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def input_spans(k: int, l2_words: int) -> list[slice]:
    """The inputs, in one piece unless a row is too long for a size field or for two buffers in half of L2."""
    most = min(MAX_SIZE, l2_words // 4 * WORD_ELEMENTS)
    return spans(k, k if k <= most else most // BLOCK * BLOCK)


def plan(costs: Costs, m: int, n: int, k: int, whole_rows: bool) -> TilePlan:
    """Tiles for M rows, N outputs and K inputs at a time; `whole_rows` says that K is all the inputs."""
    l2_words = costs.chip.l2_words
    if whole_rows and n <= MAX_SIZE and m * (row_words(k) + row_words(n)) <= l2_words:
        return TilePlan(m, n, (0,), (m * row_words(k),))
    tallest = l2_words // (2 * (row_words(k) + row_words(min(n, BLOCK))))
    fewest = ceil_div(m, tallest)
    counts = {
        1,
        *range(fewest, fewest + _CANDIDATES),
        *(fewest << doubling for doubling in range(_CANDIDATES)),
    }
    plans = [_widest(ceil_div(m, count), m, n, k, whole_rows, l2_words) for count in sorted(counts)]
    return min(filter(None, plans), key=lambda tiles: _estimate(costs, tiles, m, n, k))


def _widest(rows: int, m: int, n: int, k: int, whole_rows: bool, l2_words: int) -> TilePlan | None:
    input_words = rows * row_words(k)
    inputs = (0,) if rows == m and whole_rows else (0, input_words)
    used = len(inputs) * input_words
    room = min(MAX_SIZE, (l2_words - used) // (2 * rows) * WORD_ELEMENTS)
    if room < min(n, BLOCK):
        return None
    outputs = n if n <= room else ceil_div(n, ceil_div(n, room // BLOCK * BLOCK) * BLOCK) * BLOCK
    return TilePlan(rows, outputs, inputs, (used, used + rows * row_words(outputs)))


def _estimate(costs: Costs, tiles: TilePlan, m: int, n: int, k: int) -> int:
    """Taller tiles stream the weights fewer times; smaller ones shorten the first and last copy."""
    engine = "gemv" if tiles.rows == 1 else "gemm"
    tile = max(
        costs.compute(engine, tiles.rows, tiles.outputs, k, costs.chip.lanes),
        costs.weight_port.cycles(PacketLayout.of(k, tiles.outputs, 0, scaled=False).size),
        costs.traffic(tiles.rows, tiles.outputs, k, accumulates=False),
    )
    compute = tile * ceil_div(m, tiles.rows) * ceil_div(n, tiles.outputs)
    copies = costs.copy(m * (row_words(k) + row_words(n)), True)
    bare = costs.copy(tiles.rows * (row_words(k) + row_words(tiles.outputs)), True)
    return max(compute + bare, copies + tile)
