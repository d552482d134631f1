"""Stores of different values to one place in shared memory: by the compiler, and by a kernel's author."""

import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@triton.jit
def welford(mean_a, squares_a, count_a, mean_b, squares_b, count_b):
    """It rounds differently with its halves swapped, so the lanes of a butterfly end with different bits."""
    delta, count = mean_b - mean_a, count_a + count_b
    share = count_b / count
    return mean_a + delta * share, squares_a + squares_b + delta * delta * count_a * share, count


@triton.jit
def variance(x, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr, AXIS: tl.constexpr):
    tile = tl.load(x + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS))
    _, squares, count = tl.reduce(
        (tile, tl.zeros_like(tile), tl.full(tile.shape, 1, tl.float32)), AXIS, welford
    )
    tl.store(out + tl.arange(0, ROWS if AXIS else COLUMNS), squares / count)


@gluon.jit
def scatter(out, WARP: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1], [WARP], [1], [0])
    i = gl.arange(0, WARP, layout)
    shared = gl.allocate_shared_memory(gl.int32, [WARP], gl.SwizzledSharedLayout(1, 1, 1, [0]), i)
    shared.scatter(i, i // 2, 0)
    gl.store(out + i, shared.load(layout))


torch.manual_seed(0)
for rows, columns, axis in [(1, 512, 1), (4, 64, 1), (32, 16, 0)]:
    x, out = torch.rand(rows, columns, device="cuda"), torch.empty(rows if axis else columns, device="cuda")
    variance[(1,)](x, out, rows, columns, axis)
    torch.testing.assert_close(out, x.var(axis, correction=0))
warp = triton.runtime.driver.active.get_current_target().warp_size
scatter[(1,)](torch.empty(warp, dtype=torch.int32, device="cuda"), warp, num_warps=1)
