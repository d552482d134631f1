"""Which cell of the shadow stands for a byte: its dword's, or its own once its line has been split."""

from wavetank.native import compiled
from wavetank.sanitizer.shadow.lines import FLAGGED, SPLIT
from wavetank.sanitizer.shadow.state import LINE_BITS, MemoryShadow


@compiled
def _split(shadow: MemoryShadow, line: int) -> None:
    if shadow.lines[line] & SPLIT:
        return
    shadow.lines[line] |= SPLIT
    for position in range(line << LINE_BITS, line + 1 << LINE_BITS):
        old, new = position >> 2, shadow.byte_cells + position
        # Writing only what is there leaves the other pages untouched.
        if shadow.writes[old]:
            shadow.writes[new], shadow.write_sites[new] = shadow.writes[old], shadow.write_sites[old]
        if shadow.values[old]:
            shadow.values[new] = shadow.values[old] >> 8 * (position & 3) & 0xFF
        if shadow.heads[old]:
            shadow.heads[new] = shadow.heads[old]
        if shadow.reads[old]:
            shadow.reads[new], shadow.read_sites[new] = shadow.reads[old], shadow.read_sites[old]
        if shadow.lines[line] & FLAGGED:
            shadow.flag_reads[new] = shadow.flag_reads[old]
        if shadow.others[old]:
            shadow.others[new], shadow.other_sites[new] = shadow.others[old], shadow.other_sites[old]


@compiled
def split_ends(shadow: MemoryShadow, start: int, end: int) -> None:
    if start & 3:
        _split(shadow, start >> LINE_BITS)
    if end & 3:
        _split(shadow, end >> LINE_BITS)


@compiled
def cell_at(shadow: MemoryShadow, position: int) -> int:
    return shadow.byte_cells + position if shadow.lines[position >> LINE_BITS] & SPLIT else position >> 2


@compiled
def width_of_cell(shadow: MemoryShadow, cell: int) -> int:
    return 1 if cell >= shadow.byte_cells else 4
