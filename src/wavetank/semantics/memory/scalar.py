"""Scalar memory instructions. They use lane 0 of the wave's `Access`."""

import functools
from typing import Any

from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, i8, i16, i32, i64, u8, u16, u32
from wavetank.native.values import Value, constant
from wavetank.semantics import targets
from wavetank.semantics.context import Context
from wavetank.semantics.memory import atomics, lane_moves, marks
from wavetank.semantics.memory.buffer import ASKED, Descriptor
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.registry import define
from wavetank.semantics.state import MAX_LANES

_ALIKE = targets.agreeing_on(*ASKED, "smem_aligns_each_part", "wide_offsets")


def _record(c: Context, family: str, size: int) -> tuple[Value, Value]:
    """Record the access. Returns its address, and whether a buffer's range cuts it short."""
    immediate, register = c.immediate("offset").to(i64), c.scalar("soffset").to(i64)
    aligned = -min(size, 4)
    if family == "s_buffer":
        descriptor = Descriptor(c)
        if targets.has(c, "wide_offsets"):
            immediate, register = immediate & aligned, register & aligned
        records, stride, offset = (
            descriptor.records,
            descriptor.field("stride"),
            immediate + register & aligned,
        )
        in_bytes = targets.has(c, "buffer_records_in_bytes")
        room = (records if in_bytes else records * ops.maximum(stride, 1)) - offset
        address, clipped = (descriptor.base & aligned) + offset, room < size
        c.record(room=(ops.clip(room, 0, size) & aligned).to(u32))
    else:
        base, clipped = c.scalar("base", i64), constant(boolean, 0)
        if family == "s_scratch":
            register *= 64
        if not targets.has(c, "smem_aligns_each_part"):
            address = base + immediate + register & ~3
        else:  # Each part loses its low bits, so those never carry into the sum.
            address = (base & aligned) + (immediate & aligned) + (register & aligned)
    c.record(size=size, lanes=1, lds_lanes=0, swizzled=0, clipped=clipped, addresses=address)
    return address, clipped


def _load(family: str, count: int, c: Context) -> None:
    size, region = 4 * count, c.wave.memory.regions[c.op.hint]
    address, clipped = _record(c, family, size)
    offset = address - region.start

    def whole() -> list[Value]:
        marks.mark(region.read_marks, offset, size)
        return [ops.load(u32.of(count), region.host, offset, "lane data", volatile=True)]

    def gather() -> list[Value]:
        # Compilers widen a load of three, six or twelve dwords to the next power of two.
        c.require(lane_moves.move(c.wave, c.op, False, size // 4 & ~3))
        rows = [ops.load(u32.of(1), c.wave.access.data.address, 4 * MAX_LANES * n) for n in range(count)]
        return [ops.concatenate(rows + rows[: count == 3]).shuffle(range(count))]

    inside = (offset >= 0) & (offset <= region.size - size) & ~clipped
    (dwords,) = flow.choose(
        flow.usually(inside), whole, lambda: c.slowly(gather, [constant(u32.of(count), 0)])
    )
    c.set_scalar("dst", dwords)


def _load_narrow(family: str, type: Type, c: Context) -> None:
    _record(c, family, type.bits // 8)
    c.require(lane_moves.move(c.wave, c.op, False, 0))
    c.set_scalar("dst", ops.load(type, c.wave.access.data.address).to(i32))


def _store(family: str, count: int, c: Context) -> None:
    _record(c, family, 4 * count)
    for n in range(count):
        ops.store(c.scalar("data", u32, n), c.wave.access.data.address, 4 * MAX_LANES * n)
    c.require(lane_moves.move(c.wave, c.op, True, 0))


def _atomic(family: str, atomic: atomics.Atomic, c: Context) -> None:
    _record(c, family, atomic.size)
    access: Any = c.wave.access
    data = [c.scalar("data", atomic.type, atomic.size // 4 * n) for n in range(atomic.operands)]
    old = flow.Variable(atomic.type, 0)

    def update(is_locked: bool) -> list[Value]:
        return [atomic.update_at(access.hosts[0], data, is_locked)]

    with flow.when(access.clipped == 0):
        c.require(lane_moves.locate(c.wave, c.op, 0))
        is_shared: Any = region_of(c.wave, c.op, access.addresses[0]).is_shared
        locked, plain = (functools.partial(update, is_locked) for is_locked in (True, False))
        old.set(flow.choose(is_shared, locked, plain)[0])
    if c.has("dst"):
        c.set_scalar("dst", old.get())


for family in ("s", "s_buffer", "s_scratch"):
    _define = functools.partial(define, uses_target=True, alike=_ALIKE)
    for count in (1, 2, 3, 4, 8, 16):
        width = f"{{dword{f'x{count}' if count > 1 else ''},b{32 * count}}}"
        _define(f"{family}_load_{width}", functools.partial(_load, family, count))
        _define(f"{family}_store_{width}", functools.partial(_store, family, count))
    for narrow in (i8, u8, i16, u16):
        _define(f"{family}_load_{narrow}", functools.partial(_load_narrow, family, narrow))
    for name, atomic in atomics.in_device_memory():
        if family != "s_scratch" and not atomic.type.is_float:
            _define(f"{family}_atomic_{name}", functools.partial(_atomic, family, atomic))
