"""A code object's DWARF sections, opened with pyelftools."""

import inspect
import io
from collections.abc import Iterable, Iterator
from typing import Any

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from wavetank.binary import compression
from wavetank.binary.layout import SectionLayout


def load(layout: SectionLayout) -> DWARFInfo:
    elf, allowance = layout.elf, compression.Allowance()
    sections: dict[str, Any] = dict.fromkeys(
        name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec")
    )
    for number, section in enumerate(elf.sections):
        parameter = f"{section.name[1:]}_sec"
        if parameter in sections:
            data = layout.contents(number, data=compression.contents(elf, section, allowance))
            sections[parameter] = DebugSectionDescriptor(io.BytesIO(data), section.name, None, len(data), 0)
    return DWARFInfo(DwarfConfig(little_endian=True, machine_arch="", default_address_size=8), **sections)


def index(units: Iterable[CompileUnit]) -> dict[str, Any]:
    """Each unit's offset, and the addresses at which its code starts and ends in turn."""
    found = []
    for unit in units:
        edges: list[int] = []
        # The linker moves a function that it discards to address 0.
        for start, end in sorted(span for span in ranges(unit.get_top_DIE()) if span[0]):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += start, end
        found.append((unit.cu_offset, edges))
    return {"units": found}


def ranges(entry: DIE) -> Iterator[tuple[int, int]]:
    """The addresses of an entry's code."""
    unit = entry.cu
    if (offset := value(entry, "ranges")) is not None:
        lists: Any = unit.dwarfinfo.range_lists()
        base = value(unit.get_top_DIE(), "low_pc", 0)
        for item in lists.get_range_list_at_offset(offset, unit):
            if hasattr(item, "base_address"):
                base = item.base_address
            else:
                origin = 0 if item.is_absolute else base
                yield origin + item.begin_offset, origin + item.end_offset
    elif (high := entry.attributes.get("DW_AT_high_pc")) is not None:
        start = value(entry, "low_pc")
        yield start, high.value if high.form.startswith("DW_FORM_addr") else start + high.value


def value(entry: DIE, name: str, default: Any = None) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return default if attribute is None else attribute.value


def text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def follow(entry: DIE, name: str) -> DIE | None:
    """The entry that an attribute refers to."""
    key = f"DW_AT_{name}"
    return entry.get_DIE_from_attribute(key) if key in entry.attributes else None
