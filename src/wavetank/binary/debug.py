"""Debug information, read on first use and then kept in the cache."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgpack

from wavetank.binary import compression
from wavetank.binary.frames import Frames
from wavetank.binary.layout import SectionLayout
from wavetank.binary.lines import LineTable, SourceLine
from wavetank.binary.shapes import Parameter, Shape
from wavetank.support import cache

SMALL_BYTES = 256 << 10  # Of .debug_info. That much takes about a second to read.

Unit = int | None  # The offset of a compilation unit, or None for all of them.


class DebugInfo:
    """The code runs without it, so damaged debug information counts as absent.

    A vendor's library may have minutes' worth. So unless it is small, only the units in question are read.
    """

    def __init__(self, layout: SectionLayout, sources: Callable[[], Mapping[str, str]]) -> None:
        self._layout, self._get_sources = layout, sources
        self._tables: dict[Unit, LineTable] = {}
        self._stacks: dict[Unit, dict[str, Any]] = {}
        self._types: dict[Unit, dict[str, Any]] = {}

    @cached_property
    def is_small(self) -> bool:
        return self._size <= SMALL_BYTES

    @cached_property
    def frames(self) -> Frames:
        """Only if it is small, since a launch waits for this."""
        return Frames(**self._read("frames", None)) if self.is_small else Frames()

    def line(self, address: int) -> SourceLine | None:
        return next(filter(None, (self._table(unit).find(address) for unit in self._units(address))), None)

    def stack(self, address: int) -> list[tuple[str, int]]:
        for unit in self._units(address):
            if unit not in self._stacks:
                self._stacks[unit] = self._read("stacks", unit)
            rows, calls = (self._stacks[unit].get(each, ()) for each in ("rows", "calls"))
            after = bisect_right(rows, address, key=lambda row: row[0])
            if after and rows[after - 1][1][1]:
                return [
                    rows[after - 1][1],
                    *(call for start, end, call in reversed(calls) if start <= address < end),
                ]
        return []

    def quote(self, address: int, file: str, line: int) -> SourceLine:
        quoted = (self._table(unit).quote(file, line) for unit in self._units(address))
        return next((each for each in quoted if each.text is not None), SourceLine(file, line))

    def source(self, file: str) -> str | None:
        """Of a file that `line` has named."""
        tables = [self._table(None)] if self.is_small else self._tables.values()
        texts = (text for table in tables if (text := table.source(file)) is not None)
        return next(texts, self._sources.get(file))

    def parameters(self, symbol: str, address: int) -> list[Parameter] | None:
        declared = self._declared("functions", symbol, self._units(address))
        return None if declared is None else [Parameter(*fields) for fields in declared]

    def variable(self, symbol: str) -> Shape | None:
        shape: Shape | None = self._declared("variables", symbol, self._units(None))
        return shape

    def _declared(self, kind: str, symbol: str, units: Iterator[Unit]) -> Any:
        for unit in units:
            if unit not in self._types:
                self._types[unit] = self._read("types", unit)
            if (found := self._types[unit].get(kind, {}).get(symbol)) is not None:
                return found
        return None

    def _table(self, unit: Unit) -> LineTable:
        if unit not in self._tables:
            found = self._read("lines", unit)
            sources = {**found.get("sources", {}), **self._sources}
            self._tables[unit] = LineTable(found.get("rows", ()), sources, found.get("checksums", {}))
        return self._tables[unit]

    def _units(self, address: int | None) -> Iterator[Unit]:
        """Those that may describe an address. The last come first: `tune` adds one for code that it moves."""
        if self.is_small:
            yield None
            return
        for unit, edges in reversed(self._index):
            if address is None or bisect_right(edges, address) % 2:
                yield unit

    @cached_property
    def _sources(self) -> Mapping[str, str]:
        return self._get_sources()

    @cached_property
    def _index(self) -> tuple[tuple[int, tuple[int, ...]], ...]:
        return tuple(self._read("index", None).get("units", ()))

    @cached_property
    def _size(self) -> int:
        elf = self._layout.elf
        return sum(compression.size_of(elf, each) for each in elf.sections if each.name == ".debug_info")

    @cached_property
    def _key(self) -> str:
        return cache.key(self._layout.elf.data, cache.source_key("binary"))

    def _read(self, part: str, unit: Unit) -> dict[str, Any]:
        if not self._size:
            return {}
        name = cache.key(part, str(unit), self._key)
        data = cache.read("debug", name)
        if data is None:
            data = self._parse(part, unit)
            cache.write("debug", name, data)
        found: dict[str, Any] = msgpack.unpackb(data, use_list=False)
        return found

    def _parse(self, part: str, unit: Unit) -> bytes:
        from wavetank.binary import dwarf, dwarf_frames, dwarf_lines, dwarf_types
        from wavetank.support import progress

        extract = {
            "frames": dwarf_frames.extract,
            "index": dwarf.index,
            "lines": dwarf_lines.extract,
            "stacks": dwarf_lines.stacks,
            "types": dwarf_types.extract,
        }[part]
        with progress.task("Reading debug information"):
            try:
                info = dwarf.load(self._layout)
                units = info.iter_CUs() if unit is None else [info.get_CU_at(unit)]
                return bytes(msgpack.packb(extract(units)))
            except Exception:  # On damaged input pyelftools raises almost any kind.
                return bytes(msgpack.packb({}))
