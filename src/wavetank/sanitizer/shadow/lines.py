"""What the shadow keeps for each 64 bytes: flags, and for device memory what they held when first read."""

from wavetank.native import compiled
from wavetank.native.primitives import copy
from wavetank.sanitizer.shadow.state import LINE_BITS, Buffer, Checker, MemoryShadow
from wavetank.semantics.state import Region

SPLIT = 1 << 0  # It has a cell for each byte.
SPECIAL = 1 << 1  # An atomic has touched it, or a load straight to LDS.
WRITTEN = 1 << 2
LOADED = 1 << 3  # Through the vector caches; the next bit is for the scalar one.
OUTDATED = 1 << 5  # A vector cache may hold it from before a write; the next bit is for the scalar one.
SAVED = 1 << 7  # It has been read, and is in `originals`.
FLAGGED = 1 << 8  # An atomic or volatile load has read it.


@compiled
def _touch(shadow: MemoryShadow, line: int, flags: int) -> None:
    if not flags & (WRITTEN | SAVED):
        shadow.touched[shadow.touched_count] = line
        shadow.touched_count += 1


@compiled
def save(c: Checker, region: Region, buffer: Buffer, start: int, length: int) -> None:
    """Call it for each read. What the launch wrote there earlier, a replay writes again."""
    shadow = c.shadow
    for line in range(start >> LINE_BITS, (start + length - 1 >> LINE_BITS) + 1):
        flags = shadow.lines[line]
        if not flags & SAVED:
            _touch(shadow, line, flags)
            shadow.lines[line] = flags | SAVED
            offset = (line << LINE_BITS) - buffer.position
            size = min(region.size - offset, 1 << LINE_BITS)
            copy(shadow.originals.address + (line << LINE_BITS), region.host + offset, size)


@compiled
def write(c: Checker, line: int) -> None:
    shadow = c.shadow
    flags = shadow.lines[line]
    _touch(shadow, line, flags)
    shadow.lines[line] = flags | WRITTEN | (flags & 3 * LOADED) * (OUTDATED // LOADED)
    shadow.line_writes[line] = c.stamp
