"""A linked code object with one kernel's code changed, and all else where it was."""

import struct
from collections.abc import Mapping, Sequence

import msgpack

from wavetank.binary import CodeObject, KernelInfo
from wavetank.binary import elf as e
from wavetank.binary.descriptor import Descriptor
from wavetank.code.flow import Flow
from wavetank.studies.tuning import Declined, line_tables

_PAGE = 0x1000
_ENTRY_OFFSET, _RSRC1_OFFSET, _VGPR_FIELD = 16, 48, 0x3F  # In a kernel descriptor.
_HIDDEN_SGPRS = 2  # The metadata counts VCC too.
_PT_LOAD, _PT_PHDR, _READ_AND_EXECUTE = 1, 6, 5
_SHT_PROGBITS, _MOST_SECTIONS, _CODE_ALIGNMENT = 1, 0xFF00, 256
# Of the header: both tables' offsets and counts, and the names' section.
_TABLES = struct.Struct("<32xQQ8xHxxHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL_BYTES, _SYMBOL_PLACE = 24, struct.Struct("<HQQ")  # A symbol ends with its section, value and size.


def vgpr_granule(descriptor: Descriptor) -> int:
    return descriptor.vgprs // ((descriptor.rsrc1 & _VGPR_FIELD) + 1)


def free_address(code: CodeObject) -> int:
    """Where `moved` will put a kernel."""
    sections = e.Elf(code.data, code.name).sections
    return e.aligned(max(each.address + each.size for each in sections if each.flags & e.SHF_ALLOC), _PAGE)


def patched(
    code: CodeObject, kernel: KernelInfo, patches: Mapping[int, bytes], vgprs: int, sgprs: int
) -> CodeObject:
    """With the bytes at these addresses replaced, and with at least that many registers."""
    file, descriptor = _File(code), kernel.descriptor
    for address, data in patches.items():
        file.write(address, data)
    if vgprs > descriptor.vgprs:
        rsrc1 = descriptor.rsrc1 & ~_VGPR_FIELD | (vgprs - 1) // vgpr_granule(descriptor)
        file.write(descriptor.address + _RSRC1_OFFSET, struct.pack("<I", rsrc1))
    file.raise_counts(kernel, {".vgpr_count": vgprs, ".sgpr_count": sgprs and sgprs + _HIDDEN_SGPRS})
    return code.with_data(bytes(file.data))


def moved(
    flow: Flow, body: bytes, origins: Sequence[tuple[int, int]], filler: bytes, padding: int
) -> CodeObject:
    """With the kernel's new, longer code in a segment of its own, so that no other address changes.

    `origins` pairs offsets in it with their old addresses. `filler` replaces the old code and follows the
    new.
    """
    code, kernel = flow.code, flow.kernel
    file, base = _File(code), free_address(code)
    for address, line in zip(flow.addresses, flow.lines, strict=True):
        file.write(address, filler * (line.instruction.size // len(filler)))
    descriptor = kernel.descriptor.address
    file.write(descriptor + _ENTRY_OFFSET, struct.pack("<q", base - descriptor))
    section = file.add_code(base, body + filler * padding)
    file.move_symbols(kernel.entry, section, base, len(body))
    rows = [(base + offset, code.line(address)) for offset, address in origins]
    sizes = {each.name: each.size for each in file.elf.sections if not each.flags & e.SHF_COMPRESSED}
    for name, data in line_tables.unit(kernel.name, rows, range(base, base + len(body)), sizes).items():
        file.extend(next(i for i, each in enumerate(file.elf.sections) if each.name == name), data)
    return code.with_data(file.finish())


class _File:
    """What grows is written again at the end of the file, and so are the two tables."""

    def __init__(self, code: CodeObject) -> None:
        self.elf, self.data = e.Elf(code.data, code.name), bytearray(code.data)
        segments, sections, segment_count, section_count, self._names = _TABLES.unpack_from(code.data)
        if not 0 < section_count < _MOST_SECTIONS - 1:
            raise Declined("its code object has too many sections")
        table = self.elf.take(segments, segment_count * _SEGMENT.size, "the segment table")
        self._segments = list(_SEGMENT.iter_unpack(table))
        table = self.elf.take(sections, section_count * _SECTION.size, "the section table")
        self._sections = [list(row) for row in _SECTION.iter_unpack(table)]

    def write(self, address: int, data: bytes) -> None:
        for section in self.elf.sections:
            if section.flags & e.SHF_ALLOC and 0 <= address - section.address <= section.size - len(data):
                offset = section.offset + address - section.address
                self.data[offset : offset + len(data)] = data

    def raise_counts(self, kernel: KernelInfo, counts: Mapping[str, int]) -> None:
        """The hardware reads only the descriptor, but tools show the metadata's counts."""
        for owner, _, note in self.elf.notes():
            metadata = msgpack.unpackb(note, unicode_errors="surrogateescape") if owner == b"AMDGPU" else {}
            for entry in metadata.get("amdhsa.kernels", ()):
                if entry.get(".symbol") == f"{kernel.name}.kd":
                    entry |= {key: max(entry[key], count) for key, count in counts.items() if key in entry}
                    packed = msgpack.packb(metadata, unicode_errors="surrogateescape")
                    if len(packed) == len(note):
                        self.data = self.data.replace(note, packed, 1)

    def add_code(self, address: int, code: bytes) -> int:
        offset = self._append(code, _PAGE)
        segments = [each for each in self._segments if each[0] != _PT_PHDR]  # The table will not be loaded.
        last = max((index for index, each in enumerate(segments) if each[0] == _PT_LOAD), default=-1)
        sizes = len(code), len(code)
        segments.insert(last + 1, (_PT_LOAD, _READ_AND_EXECUTE, offset, address, address, *sizes, _PAGE))
        self._segments = segments
        name, flags = self.extend(self._names, b".text.tuned\0"), e.SHF_ALLOC | e.SHF_EXECINSTR
        self._sections.append(
            [name, _SHT_PROGBITS, flags, address, offset, len(code), 0, 0, _CODE_ALIGNMENT, 0]
        )
        return len(self._sections) - 1

    def move_symbols(self, old: int, section: int, address: int, size: int) -> None:
        for table in self.elf.sections:
            if table.type in (e.SHT_SYMTAB, e.SHT_DYNSYM):
                for end in range(table.offset + _SYMBOL_BYTES, table.offset + table.size + 1, _SYMBOL_BYTES):
                    home, value, _ = _SYMBOL_PLACE.unpack_from(self.data, end - _SYMBOL_PLACE.size)
                    if value == old and home < section and self.elf.sections[home].flags & e.SHF_EXECINSTR:
                        _SYMBOL_PLACE.pack_into(self.data, end - _SYMBOL_PLACE.size, section, address, size)

    def extend(self, index: int, data: bytes) -> int:
        """Add to a section that is not loaded, and return where in it the data starts."""
        old = self.elf.contents(self.elf.sections[index])
        self._sections[index][4:6] = self._append(old + data), len(old) + len(data)
        return len(old)

    def finish(self) -> bytes:
        segments = self._append(b"".join(_SEGMENT.pack(*row) for row in self._segments))
        sections = self._append(b"".join(_SECTION.pack(*row) for row in self._sections))
        struct.pack_into("<QQ", self.data, 32, segments, sections)
        struct.pack_into("<HHH", self.data, 56, len(self._segments), _SECTION.size, len(self._sections))
        return bytes(self.data)

    def _append(self, data: bytes, alignment: int = 8) -> int:
        self.data += bytes(-len(self.data) % alignment) + data
        return len(self.data) - len(data)
