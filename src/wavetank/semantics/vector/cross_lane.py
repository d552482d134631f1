"""Moves between lanes and between registers."""

import functools
from collections.abc import Callable

from wavetank.native import flow, ops
from wavetank.native.types import u16, u32
from wavetank.native.values import Value, select
from wavetank.semantics.context import Context, join
from wavetank.semantics.registry import define, operation
from wavetank.semantics.vector import dpp, results, sources
from wavetank.semantics.vector.valu import refuse_reserved_dpp

_TABLE_BYTES = 4096


def look_up(c: Context, table: Value, indices: Value) -> Value:
    """table[index] in each lane. Every index must be in range."""
    element = table.type.of(0)
    size, space = element.bits // 8, c.wave.access.data.address
    positions, found = space + _TABLE_BYTES, space + 2 * _TABLE_BYTES
    ops.store(table, space)
    ops.store(indices.to(u32), positions)
    with flow.count(c.lanes) as lane:
        ops.store(ops.load(element, space, ops.load(u32, positions, 4 * lane) * size), found, size * lane)
    return ops.load(element.of(c.lanes), found)


def _read_lane(c: Context, lane: Value) -> None:
    if not c.is_vgpr("src0"):
        return c.set_scalar("dst", c.scalar("src0"))
    offset = c.vgpr_offset("src0") + 4 * ops.word(lane & (c.lanes - 1))
    c.set_scalar("dst", ops.load(u32, c.wave.address, offset, "vgpr"))


define("v_readlane_b32", lambda c: _read_lane(c, c.scalar("src1")))
define("v_readfirstlane_b32", lambda c: _read_lane(c, ops.trailing_zeros(c.exec)))
define("v_writelane_b32", lambda c: c.write([c.dword("src0")], c.exec.like(1) << c.scalar("src1")))


def _permute_rows(crosses: bool, c: Context) -> None:
    if c.is_vgpr("src1"):
        columns = c.dword("src1")
    else:
        columns = (join(c.scalar("src1"), c.scalar("src2")).splat(c.lanes) >> 4 * (c.lane_ids & 15)).to(u32)
    lanes = (c.lane_ids ^ 16 * crosses) & ~15 | columns & 15
    values, written = look_up(c, c.dword("src0"), lanes), c.exec
    if not c.modifier("fi"):
        valid = c.exec.splat(c.lanes) >> lanes & 1 != 0
        values = select(valid, values, 0)
        written = written if c.modifier("bound_ctrl") else written & c.ballot(valid)
    c.write([values], written)


define("v_permlane16{,_var}_b32", functools.partial(_permute_rows, False))
define("v_permlanex16{,_var}_b32", functools.partial(_permute_rows, True))


def _swap_rows(distance: int, c: Context) -> None:
    """The source's lanes change places with those of the destination that are `distance` higher."""
    source, target = c.vgpr_offset("src0"), c.vgpr_offset("dst")
    partners = [lane ^ distance for lane in range(c.lanes)]
    higher = sum(1 << lane for lane in range(c.lanes) if lane & distance)
    fetches_inactive, written = bool(c.modifier("fi")), c.exec
    if not (fetches_inactive or c.modifier("bound_ctrl")):
        written &= c.ballot(c.spread(c.exec).shuffle(partners))
    first, second = (dpp.pull(c, c.vgpr(offset), partners, fetches_inactive) for offset in (source, target))
    c.write([first], written & higher, target)
    c.write([second], written & ~c.exec.like(higher), source)


for distance in (16, 32):
    define(f"v_permlane{distance}_swap_b32", functools.partial(_swap_rows, distance))


@operation("v_permlane64_b32")
def _swap_halves(c: Context) -> None:
    if c.lanes == 64:  # The manual makes it a no-op in wave32.
        c.write([c.dword("src0").shuffle([lane ^ 32 for lane in range(64)])])


@operation("v_pk_mov_b32")
def _move_pair(c: Context) -> None:
    c.write([sources.fetch_half(c, role, u32, False) for role in ("src0", "src1")])


@operation("v_swap_b32")
def _swap(c: Context) -> None:
    source, target = c.vgpr_offset("src0"), c.vgpr_offset("dst")
    first, second = c.vgpr(source), c.vgpr(target)
    c.write([first], offset=target)
    c.write([second], offset=source)


def _two_indices(c: Context) -> tuple[Value, Value]:
    return c.m0 & 0x3FF, c.m0 >> 16 & 0x3FF


@operation("v_swaprel_b32")
def _swap_relative(c: Context) -> None:
    c.indices["src0"], c.indices["dst"] = _two_indices(c)
    _swap(c)


@operation("v_swap_b16")
def _swap_words(c: Context) -> None:
    words = [sources.fetch(c, role, u16) for role in ("src0", "dst")]
    for role, word in zip(("dst", "src0"), words, strict=True):
        merged = results.insert(c.dword(role), word, 16 * c.operands[role].op_sel, 16)
        c.write([merged], offset=c.vgpr_offset(role))


def _move_relative(indices: Callable[[Context], tuple[Value | None, Value | None]], c: Context) -> None:
    c.indices["src0"], c.indices["dst"] = indices(c)
    c.write(results.place(c, sources.fetch(c, "src0", u32), False), dpp.written_lanes(c))


_RELATIVE_MOVES: dict[str, Callable[[Context], tuple[Value | None, Value | None]]] = {
    "v_movrels_b32": lambda c: (c.m0, None),
    "v_movreld_b32": lambda c: (None, c.m0),
    "v_movrelsd_b32": lambda c: (c.m0, c.m0),
    "v_movrelsd_2_b32": _two_indices,
}
for name, indices in _RELATIVE_MOVES.items():
    define(name, functools.partial(_move_relative, indices), refuse=refuse_reserved_dpp)
