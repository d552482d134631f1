"""A DWARF 4 unit that gives moved code its source lines again."""

import struct
from collections.abc import Mapping, Sequence

from wavetank.binary.lines import SourceLine

_SECTIONS = (".debug_abbrev", ".debug_info", ".debug_line")
_VERSION, _ADDRESS_BYTES = 4, 8
# A childless compile unit with a name, a line table, a first address and a length.
_ABBREVIATIONS = bytes([1, 0x11, 0, 0x03, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0, 0])
# The usual parameters of the line program, then the operand counts of its standard opcodes, and no folders.
_PARAMETERS = bytes([1, 1, 1, 0xFB, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0])
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = (bytes([code]) for code in range(1, 5))
_SET_ADDRESS, _END_SEQUENCE = b"\0\x09\x02", b"\0\x01\x01"


def unit(
    name: str, rows: Sequence[tuple[int, SourceLine | None]], span: range, sizes: Mapping[str, int]
) -> dict[str, bytes]:
    """What to add to each section, given the sizes that they have. Nothing if the code had no lines."""
    paths = list(dict.fromkeys(line.file for _, line in rows if line))
    if not paths or not sizes.keys() >= set(_SECTIONS):
        return {}
    program, address, number = bytearray(_SET_ADDRESS + struct.pack("<Q", span.start)), span.start, 1
    previous = None
    for start, line in rows:
        if line and line != previous:
            program += _SET_FILE + _leb(paths.index(line.file) + 1) + _ADVANCE_PC + _leb(start - address)
            program += _ADVANCE_LINE + _leb(line.line - number) + _COPY
            address, number, previous = start, line.line, line
    program += _ADVANCE_PC + _leb(span.stop - address) + _END_SEQUENCE
    header = _PARAMETERS + b"".join(path.encode() + bytes(4) for path in paths) + b"\0"
    entry = b"\x01" + name.encode() + b"\0" + struct.pack("<IQI", sizes[".debug_line"], span.start, len(span))
    return {
        ".debug_abbrev": _ABBREVIATIONS,
        ".debug_info": _sized(struct.pack("<HIB", _VERSION, sizes[".debug_abbrev"], _ADDRESS_BYTES) + entry),
        ".debug_line": _sized(struct.pack("<H", _VERSION) + _sized(header) + program),
    }


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _leb(value: int) -> bytes:
    """Signed LEB128, which for a positive number is also a valid unsigned one."""
    data = bytearray()
    while not -64 <= value < 64:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(data) + bytes([value & 0x7F])
