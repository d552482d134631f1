"""Untyped buffer instructions, and the addressing and range checks that typed ones share."""

import functools

from wavetank.isa.instruction import Instruction
from wavetank.native import ops
from wavetank.native.types import i64, u32, u64
from wavetank.native.values import Value, constant, select, vector
from wavetank.semantics import targets
from wavetank.semantics.context import Context
from wavetank.semantics.memory import atomics, flat, places, transfer
from wavetank.semantics.memory.widths import LOADS, STORES, Width
from wavetank.semantics.registry import define

ASKED = ("buffer_descriptor", "buffer_records_in_bytes", "unified_formats")
ALIKE = targets.agreeing_on(*ASKED, "wide_lds_window")
_STRIDE_SHIFTS = (0, 2, 3, 5)


class Descriptor:
    """The fields of a buffer resource, each as a 64-bit integer."""

    def __init__(self, c: Context) -> None:
        self._low, self._high = c.scalar("base", u64), c.scalar("base", u64, 2)
        self.fields = targets.asking(c, "buffer_descriptor").fields("buffer_descriptor")
        self.base, self.stride, self.records = self.field("base"), self.field("stride"), self.field("records")
        if "stride_scale" in self.fields:
            self.stride <<= vector(i64, _STRIDE_SHIFTS)[self.field("stride_scale")]
        self.format = self.field("format")
        self.adds_lane = self.field("add_tid") != 0
        self.index_stride = 8 << self.field("index_stride")
        self.swizzles = self.field("swizzle") != 0
        if "element_size" in self.fields:
            self.element = 2 << self.field("element_size")
        elif self.fields["swizzle"].width > 1:
            self.element = 4 << (self.field("swizzle") & 2)
        else:
            self.element = constant(i64, 4)
        # An invalid data format marks a resource as unbound. Unless unified, it is above the numeric one.
        self.is_bound = (self.format >> (0 if targets.has(c, "unified_formats") else 3) != 0) | self.adds_lane

    def field(self, name: str) -> Value:
        first, mask = self.fields[name].first, self.fields[name].mask
        return ((self._high if first >= 64 else self._low) >> first & mask).signed


def _room(c: Context, descriptor: Descriptor, index: Value, offset: Value) -> Value:
    """The bytes from each lane's address to the end of its range; negative if it starts outside."""
    records, stride, plenty = descriptor.records, descriptor.stride, offset.like(1 << 32)
    in_record = select(index < records, stride - offset, -1)
    by_index = select(index < records, plenty, -1)
    # The gfx9 manuals leave soffset out, but AMD's rocjitsu found that cards count it. rocBLAS needs that.
    by_bytes = records - offset - c.scalar("soffset").to(i64)
    is_swizzled = descriptor.swizzles & (stride != 0)
    if "oob_select" in descriptor.fields:
        raw = select(is_swizzled, in_record, by_bytes)
        check = descriptor.field("oob_select")
        return select(
            check == 0,
            in_record,
            select(check == 1, by_index, select(check == 2, select(records == 0, -1, plenty), raw)),
        )
    if targets.has(c, "buffer_records_in_bytes"):
        limited = select(is_swizzled, by_index, by_bytes - index * stride)
    else:
        limited = select(stride != 0, by_index, by_bytes) if c.modifier("idxen") else by_bytes
    return limited if c.modifier("idxen") else select(descriptor.adds_lane, plenty, limited)


def locate(c: Context, size: Value | int, whole: bool, bound: Value | None = None) -> places.Device:
    """The lanes that are in range. Unless a lane must be `whole`, each of its dwords is checked alone."""
    descriptor, zero = Descriptor(c), constant(u32.of(c.lanes), 0)
    index = (c.dword("addr") if c.modifier("idxen") else zero) + select(descriptor.adds_lane, c.lane_ids, 0)
    offset = (c.dword("addr", c.modifier("idxen")) if c.modifier("offen") else zero) + c.immediate("offset")
    room = _room(c, descriptor, index.to(i64), offset.to(i64))
    needed = size if whole or isinstance(size, Value) else min(size, 4)
    lanes = select(descriptor.is_bound if bound is None else bound, c.exec & c.ballot(room >= needed), 0)
    place = places.Device(c, descriptor.base + _position(c, descriptor, index, offset), size, lanes)
    if needed is not size and needed != size:
        place.clip(lanes & c.ballot(room < size), room & ~3)
    place.swizzle(descriptor.swizzles, descriptor.element, descriptor.element * descriptor.index_stride)
    return place


def _position(c: Context, descriptor: Descriptor, index: Value, offset: Value) -> Value:
    stride, element, group = (
        field.to(u32) for field in (descriptor.stride, descriptor.element, descriptor.index_stride)
    )
    rows = (index >> ops.trailing_zeros(group)) * stride + (offset & -element)
    swizzled = rows * group + (index & group - 1) * element + (offset & element - 1)
    # A stack pointer in soffset and a negative frame offset add up modulo 2**32.
    linear = (index * stride + offset).to(i64) + c.scalar("soffset").to(i64)
    return select(descriptor.swizzles, (swizzled + c.scalar("soffset")).to(i64), linear)


def refuse_fault_flags(instruction: Instruction, target: str) -> str | None:
    return "partially resident textures (tfe) are not simulated" if instruction.modifiers.get("tfe") else None


def _load(width: Width, c: Context) -> None:
    place = locate(c, width.size, whole=False)
    dwords = transfer.only_in(place, transfer.load(place, width.size))
    if c.modifier("lds"):
        flat.to_lds(place, width.extended(dwords))
    else:
        width.write(c, dwords)


def _store(width: Width, c: Context) -> None:
    transfer.store(locate(c, width.size, whole=False), width.size, width.data(c))


def _store_from_lds(c: Context) -> None:
    dwords = transfer.load(flat.lds_window(c, 4), 4)
    transfer.store(locate(c, 4, whole=True), 4, dwords)


def _atomic(atomic: atomics.Atomic, c: Context) -> None:
    place = locate(c, atomic.size, whole=True)
    found = atomics.update(atomic, place)
    if c.has("dst"):
        c.write(transfer.only_in(place, found))


_define = functools.partial(define, uses_target=True, alike=ALIKE, refuse=refuse_fault_flags)
for names, width in LOADS.items():
    _define(f"buffer_load_{names.vector}", functools.partial(_load, width), alike=width.alike(ALIKE))
for names, width in STORES.items():
    _define(f"buffer_store_{names.vector}", functools.partial(_store, width))
for name, atomic in atomics.in_device_memory():
    emit, is_float = functools.partial(_atomic, atomic), atomic.type.is_float
    _define(f"buffer_atomic_{name}", emit, uses_mode=is_float, alike=() if is_float else ALIKE)
_define("buffer_store_lds_dword", _store_from_lds)
