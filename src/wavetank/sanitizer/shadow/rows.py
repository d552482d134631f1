"""Emitters for the common accesses: to several cells in a row, which no other wave has a claim on."""

from typing import Any

from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, i64, u32
from wavetank.native.values import Value, select, vector
from wavetank.sanitizer.shadow.ordering import SITE_BITS
from wavetank.sanitizer.shadow.state import WAVE_MASK

FRACTION = 16  # Bits after the point, in a number of lanes for each dword.


class _Row:
    def __init__(self, c: Any, wave_shadow: Any, cell: Any, count: int) -> None:
        self.c, self.shadow, self.number, self.cell, self.count = c, c.shadow, wave_shadow.number, cell, count

    def load(self, type: Type, array: Any) -> Value:
        return ops.load(type.of(self.count), array.address, self.cell * (type.bits // 8), "array")

    def store(self, value: Value, array: Any) -> None:
        ops.store(value.splat(self.count), array.address, self.cell * (value.type.bits // 8), "array")

    def foreign(self, stamps: Value) -> Any:
        return (stamps >= self.c.settled) & (stamps & WAVE_MASK != self.number)

    def near(self, stamps: Value) -> Any:
        return (stamps & WAVE_MASK ^ self.number) < ops.word(1) << self.c.wave_shift


def read(c: Any, wave_shadow: Any, cell: Any, count: int, sites: Any, step: Any) -> Any:
    """As `races.remember`. False, with nothing done, if a cell has an unsettled write by another wave."""
    row, shadow, is_plain = _Row(c, wave_shadow, cell, count), c.shadow, flow.Variable(boolean, 1)
    with flow.when(c.in_lds):  # In device memory, the line's flags have said that nothing wrote there.
        is_plain.set(~ops.reduce("or", row.foreign(row.load(i64, shadow.writes))))
    with flow.when(is_plain.get()):
        last = row.load(i64, shadow.reads)
        with flow.when(ops.reduce("or", row.foreign(last))):
            other, other_sites = row.load(i64, shadow.others), row.load(u32, shadow.other_sites)
            moves = row.foreign(last) & ((other < c.settled) | row.near(other) | ~row.near(last))
            row.store(select(moves, last, other), shadow.others)
            row.store(select(moves, row.load(u32, shadow.read_sites), other_sites), shadow.other_sites)
        row.store(c.stamp, shadow.reads)
        lanes = vector(u32, range(count)) * step.to(u32) + (sites & (1 << FRACTION) - 1).to(u32) >> FRACTION
        row.store(lanes + (sites >> FRACTION).to(u32), shadow.read_sites)
    return is_plain.get()


def write(c: Any, wave_shadow: Any, cell: Any, count: int, lane: Any, data: Any, is_used: Any) -> Any:
    """As `stores.store`, for a dword from each lane. False, with nothing done, if that is unsafe.

    Cells that are not known to be `is_used` are not read, which saves the host a page fault.
    """
    row, shadow = _Row(c, wave_shadow, cell, count), c.shadow
    values = ops.load(u32.of(count), data, 4 * lane, "array")
    is_plain, changes = flow.Variable(boolean, 1), flow.Variable(boolean, 1)
    with flow.when(is_used):
        written, read = row.load(i64, shadow.writes), row.load(i64, shadow.reads)
        claimed = (written >= c.settled) & ((written & WAVE_MASK != row.number) | (written == c.stamp))
        claimed |= (read >= c.settled) & (read < written)  # It may undo another lane's update.
        claimed |= row.foreign(read) | row.foreign(row.load(i64, shadow.others))
        is_plain.set(~ops.reduce("or", claimed))
        changes.set(ops.reduce("or", (written < c.floor) | (row.load(u32, shadow.values) != values)))
    with flow.when(is_plain.get()):
        c.changes += changes.get().to(i64)
        row.store(c.stamp, shadow.writes)
        row.store(values, shadow.values)
        row.store(vector(u32, range(count)) + (c.index << SITE_BITS | lane).to(u32), shadow.write_sites)
    return is_plain.get()
