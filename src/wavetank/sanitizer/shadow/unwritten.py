"""Device memory that nothing has written, by the bits of `Allocation.written`."""

from wavetank.engine.memory.written import BLANK
from wavetank.native import U8, Array, compiled
from wavetank.sanitizer.shadow.state import Buffer

_AT_ONCE = 56  # Bits that fit in a word, wherever in a byte they start.


@compiled
def mark(buffer: Buffer, offset: int, length: int) -> None:
    for first in range(offset, offset + length if buffer.written else 0, _AT_ONCE):
        word = Array.at(int, buffer.written + (first >> 3))
        word[0] |= (1 << min(offset + length - first, _AT_ONCE)) - 1 << (first & 7)


@compiled
def is_marked(buffer: Buffer, offset: int, length: int) -> bool:
    for first in range(offset, offset + length if buffer.written else 0, _AT_ONCE):
        word = Array.at(int, buffer.written + (first >> 3))
        if ~word[0] >> (first & 7) & (1 << min(offset + length - first, _AT_ONCE)) - 1:
            return False
    return True


@compiled
def is_unwritten(buffer: Buffer, host: int, size: int, offset: int) -> bool:
    """As `written.unwritten`, for one byte. The buffer's `size` bytes are at `host`."""
    if is_marked(buffer, offset, 1):
        return False
    first = offset & -buffer.grain
    for byte in range(first, min(first + buffer.grain, size)):
        if Array.at(U8, host)[byte] != BLANK >> 8 * (byte & 3) & 0xFF and not is_marked(buffer, byte, 1):
            return False
    return True
