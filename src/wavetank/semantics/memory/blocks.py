"""Loads and stores of those of 32 VGPRs for which M0 has a bit. Calls save registers with them."""

import functools

from wavetank.native import flow
from wavetank.native.types import boolean, i64
from wavetank.native.values import Value, constant, select
from wavetank.semantics import bits
from wavetank.semantics.context import Context
from wavetank.semantics.memory import flat, places, transfer
from wavetank.semantics.registry import define


def _move(family: str, role: str, c: Context) -> None:
    starts, first = flat.FAMILIES[family](c, 4).positions, c.vgpr_offset(role)
    stride = 4 * c.lanes if family == "scratch" else 4

    def place(dword: Value | int, size: Value | int, lanes: Value | None = None) -> places.Device:
        found = places.Device(c, starts + stride * dword, size, lanes)
        if family == "scratch":
            found.swizzle(constant(boolean, 1), 4, stride)
        return found

    with flow.set_bits(c.m0) as dword:
        register = first + 4 * c.lanes * dword.to(i64)
        if role == "dst":
            c.write(transfer.gather(place(dword.to(i64), 4), 1), offset=register)
        else:
            transfer.scatter(place(dword.to(i64), 4), [c.vgpr(register)])
    # What is left on record is the whole block, up to the last dword that moved.
    is_empty = c.m0 == 0
    size = select(is_empty, 4, 4 * (32 - bits.leading_zeros(c.m0))).to(i64)
    place(0, size, select(is_empty, 0, c.exec))


for family in ("global", "scratch"):
    define(f"{family}_load_block", functools.partial(_move, family, "dst"))
    define(f"{family}_store_block", functools.partial(_move, family, "data"))
