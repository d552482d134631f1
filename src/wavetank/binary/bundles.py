"""Finding the code objects in a file: alone, in clang's offload bundles, or in a host program."""

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from wavetank.binary import compression, elf, targets
from wavetank.binary.code_object import CodeObject
from wavetank.binary.compression import Allowance
from wavetank.binary.elf import Elf, Reader
from wavetank.isa.targets import name_in

MAX_BINARY_BYTES = 4 << 30
TABLE_BYTES = 1 << 16  # The most that is read to list a bundle. It is enough for hundreds of members.

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"
COUNT = struct.Struct("<Q")
ENTRY = struct.Struct("<QQQ")
_COMPRESSED_START = struct.Struct("<4xHH")
# By version. The last field of each is the expanded size; the one before it, the size with this header.
_COMPRESSED_HEADERS = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_METHODS = {0: "zlib", 1: "zstd"}
_ALIGNMENT = 4096
_DROPPED_DISCOUNT = 16
_EM_CUDA = 190
_NOT_PADDING = re.compile(rb"[^\0]")
_FOREIGN = {
    b"BC\xc0\xde": "LLVM bitcode",
    b"\x03\x02\x23\x07": "SPIR-V",
    b"\x50\xed\x55\xba": "an NVIDIA fat binary",
    b"!<arch>\n": "a static library",
    b"MZ": "a Windows program",
    b"\xcf\xfa\xed\xfe": "a macOS program",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "a gzip file",
    b"\x93NUMPY": "a NumPy array",
    b"version https://git-lfs": "a Git LFS pointer",
}


class Entry(NamedTuple):
    """A row of a bundle's table."""

    identifier: bytes
    offset: int
    size: int

    @property
    def processor(self) -> str | None:
        """None if the member is no machine code for an AMD GPU."""
        return name_in(self.identifier.decode(errors="replace"))


Choice = Callable[[Entry], bool]  # Whether a member is wanted.


def read(
    data: bytes, name: str, runs: Callable[[str], bool] | None = None, allowance: Allowance | None = None
) -> list[CodeObject]:
    """The GPU code objects in a file's bytes; there is at least one. `name` is for messages.

    Bundles' members for processors that `runs` rejects are left out, unless no other is there.
    """
    file = Reader(data, name)
    if len(data) > MAX_BINARY_BYTES:
        raise file.error(f"it has {len(data):,} bytes; the limit is {MAX_BINARY_BYTES:,}")
    file.data = data = bytes(data)
    if data.startswith(elf.MAGIC):
        outer = Elf(data, name)
        if outer.machine == targets.EM_AMDGPU:
            return [CodeObject(data, name)]
        sections = [Reader(section, name) for section in _fat_binaries(outer)]
    elif data.startswith((BUNDLE, COMPRESSED)):
        sections = [file]
    else:
        raise file.error(f"it is {_describe(data)}, not an AMD GPU code object, offload bundle or fat binary")

    def fits(entry: Entry) -> bool:
        return runs is None or entry.processor is None or runs(entry.processor)

    allowance = allowance or Allowance()
    # All are counted before any is expanded, so that too much is refused at once.
    found = [bundle for section in sections for bundle in _bundles(section, fits, allowance)]
    members = [member for bundle in found for member in bundle(fits)]
    if found and not members:
        members = found[0](lambda entry: True)  # They tell the user what it was built for.
    return code_objects(file, members)


def code_objects(file: Reader, members: list[bytes]) -> list[CodeObject]:
    found = [CodeObject(member, file.name) for member in members if member.startswith(elf.MAGIC)]
    if not found:
        held = _describe(members[0]) if members else "host code"
        raise file.error(f"its offload bundle holds only {held}, and no AMD GPU machine code")
    return found


def pack(members: Mapping[str, bytes]) -> bytes:
    """An offload bundle of code objects, by their targets."""
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}".encode(): data for target, data in members.items()}
    header, body = BUNDLE + COUNT.pack(len(entries)), b""
    start = len(header) + sum(ENTRY.size + len(identifier) for identifier in entries)
    for identifier, data in entries.items():
        body += bytes(-(start + len(body)) % _ALIGNMENT)
        header += ENTRY.pack(start + len(body), len(data), len(identifier)) + identifier
        body += data
    return header + body


def _describe(data: bytes) -> str:
    for magic, description in _FOREIGN.items():
        if data.startswith(magic):
            return description
    if not data:
        return "empty"
    if elf.MAGIC.startswith(data) or BUNDLE.startswith(data):
        return "truncated"
    return "data of an unknown kind" if b"\0" in data[:1024] else "text"


def _fat_binaries(host: Elf) -> list[bytes]:
    if host.machine == _EM_CUDA:
        raise host.error("it is an NVIDIA cubin, not an AMD GPU code object")
    sections = [host.contents(section) for section in host.sections if section.name == ".hip_fatbin"]
    if sections:
        return sections
    if any(section.name.startswith((BUNDLE.decode(), ".llvm.offloading")) for section in host.sections):
        raise host.error("its device code is not linked yet (-fgpu-rdc); load the linked program")
    if any(section.name == ".nv_fatbin" for section in host.sections):
        raise host.error("it holds NVIDIA GPU code, and no AMD GPU code")
    raise host.error("it is a host binary with no AMD GPU code in it (it has no .hip_fatbin section)")


def _bundles(file: Reader, wanted: Choice, allowance: Allowance) -> Iterator[Callable[[Choice], list[bytes]]]:
    """For each of the bundles that follow each other with zeros between them, a way to get its members."""
    at = 0
    while match := _NOT_PADDING.search(file.data, at):
        at = match.start()
        if file.data.startswith(COMPRESSED, at):
            packed = Compressed(file, at)
            allowance.take(file, packed.cost(wanted))
            yield packed.members
            at = packed.end()
        else:
            yield partial(_members, file, at)
            at = _table(file, at, len(file.data))[1]


def _members(file: Reader, start: int, wanted: Choice) -> list[bytes]:
    entries = filter(wanted, _table(file, start, len(file.data))[0])
    return [file.take(start + each.offset, each.size, "a member of the bundle") for each in entries]


def entries(file: Reader, start: int = 0) -> tuple[list[Entry], int]:
    """The rows of the bundle that starts there, and the end of its table."""
    if not file.data.startswith(BUNDLE, start):
        raise file.damaged(f"no offload bundle starts at byte {start:,}")
    (count,) = file.unpack(COUNT, start + len(BUNDLE), "the bundle's header")
    at = start + len(BUNDLE) + COUNT.size
    file.require(at, count * ENTRY.size, "the bundle's header")
    found = []
    for _ in range(count):
        offset, size, length = file.unpack(ENTRY, at, "the bundle's header")
        found.append(Entry(file.take(at + ENTRY.size, length, "the bundle's header"), offset, size))
        at += ENTRY.size + length
    return found, at


def _table(file: Reader, start: int, size: int) -> tuple[list[Entry], int]:
    """The device members, and the end of the bundle. The file may hold only the first of its `size` bytes."""
    found, table_end = entries(file, start)
    end = max([table_end, *(start + each.offset + each.size for each in found)])
    if end > size:
        raise file.error(
            f"it is truncated or damaged (a member of the bundle ends at byte {end:,} of {size:,})"
        )
    if sum(each.size for each in found) > end - start:
        raise file.damaged("the members of its bundle overlap")
    return [each for each in found if each.size and not each.identifier.startswith(b"host-")], end


class Compressed:
    """A compressed bundle. Only its table is expanded up front."""

    def __init__(self, file: Reader, start: int = 0) -> None:
        version, method = file.unpack(_COMPRESSED_START, start, "the compressed bundle's header")
        if version not in _COMPRESSED_HEADERS or method not in _METHODS:
            raise file.error(
                f"it is a compressed bundle of an unknown kind (version {version}, method {method})"
            )
        header = _COMPRESSED_HEADERS[version]
        *total, self._size = file.unpack(header, start, "the compressed bundle's header")
        self._file, self._method, self._start = file, _METHODS[method], start + header.size
        self._end: int | None = start + max(total[0], header.size) if total else None
        file.require(0, self._end or 0, "the compressed bundle")
        head = Reader(self._expand(TABLE_BYTES)[0], file.name)
        self._is_bundle = head.data.startswith(BUNDLE)
        self.entries = _table(head, 0, self._size)[0] if self._is_bundle else []

    def cost(self, wanted: Choice) -> int:
        """Against the allowance. Other processors' members take time, but are dropped at once.

        A vendor's library has code for a dozen of them, which together may well pass the limit.
        """
        dropped = sum(each.size for each in self.entries if not wanted(each))
        return int(self._size - dropped + dropped // _DROPPED_DISCOUNT)

    def members(self, wanted: Choice) -> list[bytes]:
        if not self._is_bundle:
            raise self._file.damaged("its compressed data holds no offload bundle")
        if not any(map(wanted, self.entries)):
            return []
        return _members(Reader(self._expand()[0], self._file.name), 0, wanted)

    def end(self) -> int:
        """Version 1 does not state it."""
        return self._end or self._start + self._expand()[1]

    def _expand(self, enough: int | None = None) -> tuple[bytes, int]:
        packed = memoryview(self._file.data)[self._start : self._end]
        return compression.expand(self._file, self._method, packed, self._size, enough)
