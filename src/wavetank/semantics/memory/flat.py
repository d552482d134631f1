"""Flat, global and scratch instructions."""

import functools
from collections.abc import Callable

from wavetank.isa.instruction import Scalar
from wavetank.native.types import boolean, i32, i64
from wavetank.native.values import Value, constant
from wavetank.semantics import targets
from wavetank.semantics.context import Context
from wavetank.semantics.memory import atomics, places, transfer
from wavetank.semantics.memory.widths import LOADS, STORES, Width
from wavetank.semantics.registry import define

_ALIKE = targets.agreeing_on("wide_lds_window")

Locator = Callable[[Context, int], places.Device]


def addressed(kind: type[places.Device], c: Context, size: int, lanes: Value | None = None) -> places.Device:
    offset = c.immediate("offset").to(i64)
    if not c.has("base") and c.has("addr") and c.operands["addr"].dwords == 2:
        terms, start = places.Terms(c.dword("addr"), c.dword("addr", 1), offset), c.qword("addr")
    else:
        start = c.dword("addr") if c.has("addr") else 4 * c.lane_ids
        terms = places.Terms(start, None, c.scalar("base", i64) + offset)
    place = kind(c, start.to(i64) + terms.shift, size, lanes)
    place.terms = terms
    return place


def _scratch(c: Context, size: int) -> places.Device:
    """Dword n of all lanes lies together, so that a wave's access to one variable is contiguous."""
    offsets = (c.dword("addr").signed + (c.scalar("base", i32) + c.immediate("offset"))).to(i64)
    swizzled = (offsets >> 2) * (4 * c.lanes) + 4 * c.lane_ids.to(i64) + (offsets & 3)
    place = places.Device(c, swizzled + c.sgpr(Scalar.FLAT_SCRATCH, i64), size)
    place.swizzle(constant(boolean, 1), 4, 4 * c.lanes)
    return place


def to_lds(place: places.Device, dwords: list[Value]) -> None:
    """Finish a load that goes straight to LDS."""
    c, size = place.c, 4 * len(dwords)
    transfer.store(lds_window(c, size), size, dwords)
    c.record(lanes=place.lanes)


def lds_window(c: Context, size: int) -> places.Lds:
    """Lanes lie side by side, and one of three dwords has the room of four."""
    start = c.m0 & (0x3FFFF if targets.has(c, "wide_lds_window") else 0xFFFF)
    return places.Lds(c, (size if size == 4 else 16) * c.lane_ids + (start + c.immediate("offset")), size)


def _load(locate: Locator, width: Width, c: Context) -> None:
    place = locate(c, width.size)
    dwords = transfer.load(place, width.size)
    if c.has("dst"):
        width.write(c, dwords)
    else:
        to_lds(place, width.extended(dwords))


def _store(locate: Locator, width: Width, c: Context) -> None:
    transfer.store(locate(c, width.size), width.size, width.data(c))


def _atomic(locate: Locator, atomic: atomics.Atomic, c: Context) -> None:
    found = atomics.update(atomic, locate(c, atomic.size))
    if c.has("dst"):
        c.write(found)


FAMILIES: dict[str, Locator] = {
    "flat": functools.partial(addressed, places.Flat),
    "global": functools.partial(addressed, places.Device),
    "scratch": _scratch,
}
for family, locate in FAMILIES.items():
    for names, width in LOADS.items():
        emit = functools.partial(_load, locate, width)
        # gfx942 gives a name of their own to the loads that go straight to LDS.
        verb = "load{,_lds}" if family != "flat" and width.half is None else "load"
        define(f"{family}_{verb}_{names.vector}", emit, uses_target=True, alike=width.alike(_ALIKE))
    for names, width in STORES.items():
        define(f"{family}_store_{names.vector}", functools.partial(_store, locate, width))
for family in ("flat", "global"):
    for name, atomic in atomics.in_device_memory():
        emit, is_float = functools.partial(_atomic, FAMILIES[family], atomic), atomic.type.is_float
        define(f"{family}_atomic_{name}", emit, uses_mode=is_float, uses_target=is_float)
define("global_load_{dword_addtid,addtid_b32}", functools.partial(_load, FAMILIES["global"], Width(4)))
define("global_store_{dword_addtid,addtid_b32}", functools.partial(_store, FAMILIES["global"], Width(4)))
