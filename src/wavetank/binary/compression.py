"""Decompression that never makes more bytes than were announced."""

import io
import struct

from wavetank.binary.elf import SHF_COMPRESSED, Elf, Reader, Section

MAX_EXPANDED_BYTES = 4 << 30

# zstd has no output limit for one step, so it is fed little at a time: this makes 32 MiB at most.
_STEP = 1024
_SECTION_HEADER = struct.Struct("<I4xQ8x")
_SECTION_METHODS = {1: "zlib", 2: "zstd"}


class Allowance:
    """The one limit that all the compressed parts of a binary share."""

    def __init__(self) -> None:
        self._used = 0

    def take(self, file: Reader, size: int) -> None:
        if self._used + size > MAX_EXPANDED_BYTES:
            raise file.error(
                f"it expands to at least {self._used + size:,} bytes; the limit is {MAX_EXPANDED_BYTES:,}"
            )
        self._used += size


def size_of(elf: Elf, section: Section) -> int:
    """Once it is expanded."""
    header = elf.data[section.offset : section.offset + _SECTION_HEADER.size]
    is_compressed = section.flags & SHF_COMPRESSED and len(header) == _SECTION_HEADER.size
    return int(_SECTION_HEADER.unpack(header)[1]) if is_compressed else section.size


def contents(elf: Elf, section: Section, allowance: Allowance) -> bytes:
    data = elf.contents(section)
    if not section.flags & SHF_COMPRESSED:
        return data
    method, size = _SECTION_HEADER.unpack_from(data)
    allowance.take(elf, size)
    return expand(elf, _SECTION_METHODS[method], data[_SECTION_HEADER.size :], size)[0]


def expand(
    file: Reader, method: str, packed: bytes | memoryview, size: int, enough: int | None = None
) -> tuple[bytes, int]:
    """The `size` bytes in a zlib or zstd stream, and the length of that stream. It may stop at `enough`."""
    import zlib

    import zstandard

    Allowance().take(file, size)
    stream = zlib.decompressobj() if method == "zlib" else zstandard.ZstdDecompressor().decompressobj()
    data, used = io.BytesIO(), 0
    try:
        while used < len(packed) and data.tell() <= size and not stream.eof:
            if enough is not None and data.tell() >= enough:
                return data.getvalue(), used
            step = packed[used : used + _STEP]
            data.write(stream.decompress(step))
            used += len(step)
    except (zlib.error, zstandard.ZstdError):
        raise file.damaged(f"its {method} data does not decompress") from None
    if data.tell() != size or not stream.eof:
        raise file.error(f"it is truncated or damaged (its {method} data does not expand to {size:,} bytes)")
    return data.getvalue(), used - len(stream.unused_data)
