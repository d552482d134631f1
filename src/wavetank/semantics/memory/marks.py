"""Marks which dwords of a region a host thread has read or written, a bit for each."""

from typing import Any

from wavetank.native import flow, ops
from wavetank.native.types import Type
from wavetank.native.values import constant

BYTES_PER_MARK_BYTE = 32
SPARE_BYTES = 16  # Marking touches this many bytes at once, so a bitmap needs them past its end.
_WIDE = Type("u", 8 * SPARE_BYTES)


def mark(marks: Any, offsets: Any, span: Any) -> None:
    """Emit the marking of up to 256 bytes from each offset. `marks` is 0 for a region that has none."""
    with flow.when(flow.rarely(marks != 0)):
        for offset in offsets if isinstance(offsets, list) else [offsets]:
            dwords = (offset & 3) + span + 3 >> 2
            bits = (constant(_WIDE, 1) << dwords) - 1 << (offset >> 2 & 7)
            position = offset // BYTES_PER_MARK_BYTE
            ops.store(ops.load(_WIDE, marks, position, "marks") | bits, marks, position, "marks")
