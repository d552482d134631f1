"""Device code that a HIP program passes by its address alone, with no size."""

import struct
from collections.abc import Callable
from functools import partial

from wavetank.binary import bundles, elf
from wavetank.binary.bundles import BUNDLE, COMPRESSED, Entry
from wavetank.binary.code_object import CodeObject
from wavetank.binary.compression import Allowance
from wavetank.support.errors import LoadError

Fetch = Callable[[int, int], bytes]  # From an offset and a size. It gives less where the memory ends.
Offer = dict[str, Callable[[], list[CodeObject]]]

_SECTION_TABLE = struct.Struct("<40xQ10xHH")
_SECTION = struct.Struct("<4xI16xQQ24x")
_COMPRESSED_SIZES = {1: struct.Struct("<8xI"), 2: struct.Struct("<8xI"), 3: struct.Struct("<8xQ")}


def offer(fetch: Fetch, name: str, allowance: Allowance | None = None) -> Offer:
    """By target, a function that gets its code. A bundle's members are fetched or expanded only then.

    `allowance` is that of the file which the code is part of.
    """
    start, allowance = elf.Reader(fetch(0, 64), name), allowance or Allowance()
    if start.data.startswith(BUNDLE):
        rows = bundles.entries(elf.Reader(fetch(0, bundles.TABLE_BYTES), name))[0]
        return _by_processor(rows, name, partial(_plain_member, fetch, name, allowance))
    size = _size(fetch, start)
    if size > bundles.MAX_BINARY_BYTES:
        raise start.error(f"it claims to have {size:,} bytes; the limit is {bundles.MAX_BINARY_BYTES:,}")
    file = elf.Reader(fetch(0, size), name)
    if not start.data.startswith(COMPRESSED):
        return of(bundles.read(file.data, name, allowance=allowance))
    packed = bundles.Compressed(file)
    return _by_processor(packed.entries, name, partial(_compressed_member, packed, file, allowance))


def of(codes: list[CodeObject]) -> Offer:
    return {
        each.target: partial(list, [code for code in codes if code.target == each.target]) for each in codes
    }


def _by_processor(rows: list[Entry], name: str, load: Callable[[Entry], list[CodeObject]]) -> Offer:
    found: Offer = {}
    for row in rows:
        # Of builds with and without xnack, the one without is what most machines run.
        is_better = row.processor not in found or b"xnack+" not in row.identifier
        if row.processor and 0 < row.size <= bundles.MAX_BINARY_BYTES and is_better:
            found[row.processor] = partial(load, row)
    if not found:
        raise LoadError(f"cannot load {name}: its offload bundle holds no AMD GPU machine code")
    return found


def _plain_member(fetch: Fetch, name: str, allowance: Allowance, row: Entry) -> list[CodeObject]:
    return bundles.read(fetch(row.offset, row.size), name, allowance=allowance)


def _compressed_member(
    packed: bundles.Compressed, file: elf.Reader, allowance: Allowance, row: Entry
) -> list[CodeObject]:
    allowance.take(file, packed.cost(row.__eq__))
    return bundles.code_objects(file, packed.members(row.__eq__))


def _size(fetch: Fetch, start: elf.Reader) -> int:
    if start.data.startswith(COMPRESSED) and (
        field := _COMPRESSED_SIZES.get(int.from_bytes(start.data[4:5]))
    ):
        # Version 1 gives only the expanded size, which bounds the other.
        size: int = start.unpack(field, 0, "the compressed bundle's header")[0]
        return size + 1024 * (start.data[4] == 1)
    if not start.data.startswith(elf.MAGIC):
        return len(start.data)
    table, _, count = start.unpack(_SECTION_TABLE, 0, "the ELF header")
    sections = elf.Reader(fetch(table, count * _SECTION.size), start.name)
    rows = _SECTION.iter_unpack(sections.take(0, count * _SECTION.size, "the section table"))
    ends = [offset + size for kind, offset, size in rows if kind != elf.SHT_NOBITS]
    return int(max([table + count * _SECTION.size, *ends]))
