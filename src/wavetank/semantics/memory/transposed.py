"""Loads that transpose a tile of a matrix on its way to the registers."""

import functools
from collections.abc import Sequence

from wavetank.isa import transposes
from wavetank.native import ops
from wavetank.native.types import u32
from wavetank.native.values import Value, intrinsic, vector
from wavetank.semantics.context import Context
from wavetank.semantics.memory import flat, places, transfer
from wavetank.semantics.registry import define


def _element(c: Context, read: Value, origins: Sequence[tuple[int, int]], bits: int) -> Value:
    """One element for each lane, from the dwords that all have read."""
    last = read.type.lanes // c.lanes - 1
    low, high = (
        read.shuffle([min((bits * index + bit) // 32, last) * c.lanes + lane for lane, index in origins])
        for bit in (0, bits - 1)
    )
    shifts = vector(u32, [bits * index % 32 for _, index in origins])
    return (intrinsic("fshr", high, low, shifts) if 32 % bits else low >> shifts) & (1 << bits) - 1


def _load(c: Context, place: places.Place, size: int, bits: int, origin: transposes.Origin) -> None:
    """The manuals ask for all lanes to be on. Here, one that is off offers zeros."""
    dwords = transfer.only_in(place, transfer.load(place, size))
    read = ops.concatenate([*dwords, *dwords[: len(dwords) == 3]])
    results = [c.lane_ids.like(0)] * c.operands["dst"].dwords
    for index in range(32 * len(results) // bits):
        value = _element(c, read, [origin(lane, index) for lane in range(c.lanes)], bits)
        dword, shift = divmod(bits * index, 32)
        results[dword] |= value << shift
        if shift + bits > 32:
            results[dword + 1] |= value >> 32 - shift
    c.write(results)


def _from_lds(size: int, bits: int, c: Context) -> None:
    place = places.Lds(c, c.dword("addr") + c.immediate("offset"), size)
    _load(c, place, size, bits, transposes.in_lds(8 * size // bits))


def _from_global_memory(size: int, bits: int, c: Context) -> None:
    place = flat.addressed(places.Device, c, size, c.exec & (1 << transposes.ADDRESSING_LANES) - 1)
    _load(c, place, size, bits, transposes.in_global_memory(bits))


for size, bits in ((8, 4), (12, 6), (8, 8), (8, 16)):
    define(f"ds_read_b{8 * size}_tr_b{bits}", functools.partial(_from_lds, size, bits))
for size in (8, 16):
    define(f"global_load_tr_b{8 * size}", functools.partial(_from_global_memory, size, size))
