"""Kernels with one bug each, for `wavetank check twins.py wrong`. With `right`, none has it."""

import contextlib
import sys

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

WRONG = tl.constexpr(sys.argv[1] == "wrong")


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="cuda")


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


def indices(count):
    return torch.arange(count, dtype=torch.int32, device="cuda")


@triton.jit
def load_mask(x, out, n):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.load(x + i, i <= n if WRONG else i < n, 0))


@triton.jit
def store_mask(out, n):
    i = tl.arange(0, 128)
    tl.store(out + tl.program_id(0) * 128 + i, 1, (i if WRONG else tl.program_id(0) * 128 + i) < n)


@triton.jit
def atomic_mask(out, n):
    i = tl.arange(0, 128)
    tl.atomic_add(out + i, 1.0, None if WRONG else i < n)


@triton.jit
def every_other_half(out):
    i = 2 * tl.arange(0, 64)
    tl.store(out + i, 0.0)
    tl.debug_barrier()
    tl.atomic_add(out + i + WRONG, 0.0)
    tl.atomic_add(out + i + WRONG, 1.0)


@triton.jit
def narrow_atomic(out, view, n):
    """Each half is updated through its dword, which here reaches past the storage, and out of the view."""
    i = tl.arange(0, 8)
    tl.atomic_add(out + i, 1.0, i < n + WRONG)
    tl.atomic_add(view + i, 1.0, i < n - 1)


@triton.jit
def halo(x, out, n):
    i = tl.arange(0, 128) - 1
    tl.store(out + 1 + i, tl.load(x + i, (i < n) & (WRONG | (i >= 0)), 0))


@triton.jit
def padding_label(out, labels):
    label = tl.load(labels + tl.arange(0, 64))
    tl.atomic_add(out + label, 1, WRONG | (label != -100))


@triton.jit
def far_row(out, stride, n):
    """The second row starts at the very offset that Triton gives to masked lanes."""
    row = tl.program_id(0)
    tl.store(out + row * stride, 1.0, (row <= n) if WRONG else (row < n))


@triton.jit
def row_view(out, n):
    i = tl.arange(0, 128)
    tl.store(out + i, 1.0, None if WRONG else i < n)


@triton.jit
def last_of_view(out, n):
    tl.store(out + n - (0 if WRONG else 1), 1.0)


@triton.jit
def before_view(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i - 1, WRONG | (i > 0), 0))


@triton.jit
def column_view(x, out, stride):
    i = tl.arange(0, 64)
    tl.store(out, tl.sum(tl.load(x + (i if WRONG else i * stride))))


@triton.jit
def tile_view(out, stride, width):
    row, column = tl.arange(0, 8)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + row * stride + column, 1.0, column < (stride if WRONG else width))


@triton.jit
def stepped_view(out, stride):
    i = tl.arange(0, 64)
    tl.atomic_add(out + (i if WRONG else i * stride), 1.0)


@triton.jit
def extra_row(x, out, stride):
    row, i = tl.program_id(0), tl.arange(0, 64)
    tl.store(out + row * 64 + i, tl.load(x + row * stride + i))


@triton.jit
def dropped_excess(x, out, n):
    i = tl.arange(0, 128)
    value = tl.load(x + i)
    tl.store(out, tl.sum(value if WRONG else tl.where(i < n, value, 0)))


@triton.jit
def described(x, out, rows, stride):
    tiles = tl.make_tensor_descriptor(x, [rows + WRONG, 16], [stride, 1], [16, 16])
    tl.store(out + tl.arange(0, 16), tl.sum(tiles.load([0, 0]), 0))


@triton.jit
def accumulated(out):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(out + i) + 1)


@triton.jit
def maximum(out, x):
    tl.atomic_max(out, tl.max(tl.load(x + tl.arange(0, 64))))


@triton.jit
def partial_sums(partials, out, n):
    i = tl.arange(0, 8)
    tl.store(out, tl.sum(tl.load(partials + i, None if WRONG else i < n, None if WRONG else 0)))


@triton.jit
def fill(out):
    tl.store(out + tl.program_id(0), 1)


@triton.jit
def unwritten_index(x, places, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + (tl.load(places + i) & 63)))


@triton.jit
def split_sum(x, out):
    i = tl.arange(0, 64)
    part = tl.load(x + tl.program_id(0) * 64 + i)
    if WRONG:
        tl.store(out + i, tl.load(out + i) + part)
    else:
        tl.atomic_add(out + i, part)


@triton.jit
def overlapping_tiles(out):
    tl.store(out + tl.program_id(0) * (60 if WRONG else 64) + tl.arange(0, 64), tl.program_id(0))


@triton.jit
def zeroed_by_first(out, x):
    if WRONG and tl.program_id(0) == 0:
        tl.store(out, 0)
    tl.atomic_add(out, tl.load(x + tl.program_id(0)))


@triton.jit
def shifted_views(source, target):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(target + i, tl.load(source + i))


@triton.jit
def locked(lock, out):
    i = tl.arange(0, 256)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.debug_barrier()
    tl.store(out + i, tl.load(out + i) + 1)
    if not WRONG:
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem="relaxed" if WRONG else "release")


@triton.jit
def never_unlocked(lock):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.atomic_xchg(lock, 1 if WRONG else 0)


@triton.jit
def reversed_through_memory(spare, out):
    i = tl.arange(0, 256)
    tl.store(spare + i, i)
    if not WRONG:
        tl.debug_barrier()
    tl.store(out + i, tl.load(spare + 255 - i))


@triton.jit
def reversed_in_place(x):
    i = tl.arange(0, 256)
    value = tl.load(x + 255 - i)
    if not WRONG:
        tl.debug_barrier()
    tl.store(x + i, value)


@triton.jit
def histogram(counts, x):
    bins = counts + tl.load(x + tl.arange(0, 32))
    if WRONG:
        tl.store(bins, tl.load(bins) + 1)
    else:
        tl.atomic_add(bins, 1)


@triton.jit
def scatter(out, places):
    i = tl.arange(0, 32)
    tl.store(out + tl.load(places + i), i)


@triton.jit
def on_host(out):
    tl.store(out, 1)


@triton.jit
def tanh_in_place(x):
    """Always right. The block is smaller than the program, and the spare warps load but do not store."""
    i = tl.arange(0, 32)
    tl.store(x + i, libdevice.tanh(tl.load(x + i)))


@triton.jit
def first_row_as_pointer(out, stride):
    """Always right."""
    tl.store(out + tl.program_id(0) * stride + tl.arange(0, 64), 1.0)
    tl.store(out + 4 * stride, 1.0)


start = empty if WRONG else zeros
labels = indices(64)
labels[5] = -100
load_mask[(1,)](zeros(100), empty(128), 100)
store_mask[(2,)](empty(200, dtype=torch.int8), 200)
atomic_mask[(1,)](zeros(100), 100)
narrow_atomic[(1,)](empty(3, dtype=torch.float16).zero_(), zeros(4, dtype=torch.bfloat16)[1:3], 3)
every_other_half[(1,)](empty(128, dtype=torch.float16))
halo[(1,)](zeros(100, dtype=torch.float16), empty(128), 100)
padding_label[(1,)](indices(64), labels)
far_row[(2,)](zeros(1), 1 << 29, 1)
row_view[(1,)](zeros(4, 100)[1], 100)
last_of_view[(1,)](zeros(4, 64)[1], 64)
before_view[(1,)](zeros(128)[64:], empty(64))
column_view[(1,)](zeros(64, 3)[:, 1], empty(1), 3)
tile_view[(1,)](zeros(8, 40)[:, :20], 40, 20)
stepped_view[(1,)](zeros(128)[::2], 2)
extra_row[(4 if WRONG else 3,)](zeros(8, 64)[:3], empty(4, 64), 64)
dropped_excess[(1,)](zeros(200)[:100], empty(1), 100)
described[(1,)](zeros(16, 16)[:10], empty(16), 10, 16)
accumulated[(1,)](start(256, dtype=torch.bfloat16))
maximum[(1,)](start(1, dtype=torch.int32), indices(64))
fill[(6,)](partials := empty(8))
partial_sums[(1,)](partials, empty(1), 6)
places = torch.empty_like(labels)
places[: 63 if WRONG else 64] = 3
unwritten_index[(1,)](zeros(64), places, empty(64))
split_sum[(4,)](zeros(256) + 1, zeros(64))
overlapping_tiles[(2,)](empty(128))
zeroed_by_first[(4,)](indices(1), indices(4))
shared = indices(1024)
shifted_views[(2,)](shared[:512], shared[256:768] if WRONG else shared[512:])
locked[(4,)](indices(1), zeros(256))
never_unlocked[(2,)](indices(1))
reversed_through_memory[(1,)](zeros(256), empty(256))
reversed_in_place[(1,)](indices(256))
histogram[(1,)](indices(4), indices(32) % 4, num_warps=1)
scatter[(1,)](indices(32), indices(32) // (2 if WRONG else 1))
with contextlib.suppress(ValueError):
    on_host[(1,)](torch.zeros(1) if WRONG else torch.zeros(1, pin_memory=True))
tanh_in_place[(1,)](indices(32) / 16)
first_row_as_pointer[(4,)](empty(5, 64)[0], 64)
