"""Line tables, with code inlined from library headers charged to the user's line that called it."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from elftools.dwarf.compileunit import CompileUnit

from wavetank.binary.dwarf import ranges, text, value
from wavetank.binary.lines import SYSTEM_FILE

Place = tuple[str, int]

_NOWHERE: Place = ("", 0)


def extract(units: Iterable[CompileUnit]) -> dict[str, Any]:
    found: dict[str, Any] = {"sources": {}, "checksums": {}}
    places: dict[int, Place] = {}
    for unit in units:
        program = unit.dwarfinfo.line_program_for_CU(unit)
        if program is None:
            continue
        paths = _paths(unit, program.header, found)
        own, starts = _places(program.get_entries(), paths)
        if any(SYSTEM_FILE.search(path) for path in paths.values()):
            calls = [call for call in _inlined_calls(unit, paths) if not SYSTEM_FILE.search(call[2][0])]
            own = _charge_to_callers(own, starts, calls)
        for address, place in own.items():
            if place != _NOWHERE or address not in places:
                places[address] = place
    found["rows"] = [(address, *place) for address, place in sorted(places.items())]
    return found


def stacks(units: Iterable[CompileUnit]) -> dict[str, Any]:
    """The lines as they stand, and the calls through which they were inlined."""
    places: dict[int, Place] = {}
    calls: list[tuple[int, int, Place]] = []
    for unit in units:
        if (program := unit.dwarfinfo.line_program_for_CU(unit)) is not None:
            paths = _paths(unit, program.header, {"sources": {}, "checksums": {}})
            own = _places(program.get_entries(), paths)[0]
            places |= {at: place for at, place in own.items() if place != _NOWHERE or at not in places}
            calls += _inlined_calls(unit, paths)
    return {"rows": sorted(places.items()), "calls": calls}


def raw(units: Iterable[CompileUnit]) -> list[tuple[int, int]]:
    lines: dict[int, int] = {}
    for unit in units:
        program = unit.dwarfinfo.line_program_for_CU(unit)
        for state in (entry.state for entry in (program.get_entries() if program else ()) if entry.state):
            if state.end_sequence:
                lines.setdefault(state.address, 0)
            else:
                lines[state.address] = state.line
    return sorted(lines.items())


def columns(unit: CompileUnit) -> list[tuple[int, str, int, int]]:
    """The last row at each address, with line 0 where it has that."""
    program = unit.dwarfinfo.line_program_for_CU(unit)
    if program is None:
        return []
    paths = _paths(unit, program.header, {"sources": {}, "checksums": {}})
    states = (entry.state for entry in program.get_entries() if entry.state and not entry.state.end_sequence)
    return list({x.address: (x.address, paths.get(x.file, ""), x.line, x.column) for x in states}.values())


def _paths(unit: CompileUnit, header: Any, found: dict[str, Any]) -> dict[int, str]:
    """The files by number. Their embedded text and checksums go into `found`."""
    home = text(value(unit.get_top_DIE(), "comp_dir"))
    modern = header.version >= 5
    folders = [*([] if modern else [home]), *map(text, header.include_directory)]
    paths = {}
    for number, entry in enumerate(header.file_entry, 0 if modern else 1):
        path = text(entry.name)
        for folder in (folders[entry.dir_index or 0], home):
            if not re.match(r"[A-Za-z]:[/\\]", path):
                path = posixpath.join(folder, path)
        paths[number] = path = posixpath.normpath(path)
        details = header.file_names[number] if modern else {}
        if source := details.get("DW_LNCT_LLVM_source"):
            found["sources"][path] = text(source).replace("\r\n", "\n")
        if checksum := details.get("DW_LNCT_MD5"):
            found["checksums"][path] = bytes(checksum)
    return paths


def _places(entries: Any, paths: dict[int, str]) -> tuple[dict[int, Place], set[int]]:
    """The rows of a line program, and the addresses where its sequences start."""
    places: dict[int, Place] = {}
    starts = set()
    previous = _NOWHERE
    dropped: bool | None = None
    for state in (entry.state for entry in entries if entry.state):
        if dropped is None:
            # The linker moves the lines of a function that it discards to address 0.
            dropped = state.address == 0
            starts.add(state.address)
        if state.end_sequence:
            places.setdefault(state.address, _NOWHERE)
            previous, dropped = _NOWHERE, None
        elif not dropped:
            # Line 0 marks code that the compiler merged or made up. It goes with the line before.
            if state.line and state.file in paths:
                previous = (paths[state.file], state.line)
            places[state.address] = previous
    return places, starts


def _inlined_calls(unit: CompileUnit, paths: dict[int, str]) -> Iterator[tuple[int, int, Place]]:
    """The address ranges inlined from each call, outer calls before inner ones."""
    for entry in unit.iter_DIEs():
        if entry.tag == "DW_TAG_inlined_subroutine":
            path, line = paths.get(value(entry, "call_file")), value(entry, "call_line")
            if path and line:
                for start, end in ranges(entry):
                    yield start, end, (path, line)


def _charge_to_callers(
    places: dict[int, Place], starts: set[int], calls: list[tuple[int, int, Place]]
) -> dict[int, Place]:
    # Two calls in a row may share one row of the table, so rows are also cut where calls start and end.
    addresses = sorted({*places, *(edge for start, end, _ in calls for edge in (start, end))})
    callers: list[Place | None] = [None] * len(addresses)
    for start, end, caller in calls:
        for row in range(bisect_left(addresses, start), bisect_left(addresses, end)):
            callers[row] = caller
    charged: dict[int, Place] = {}
    place = last_own = _NOWHERE
    for address, called_from in zip(addresses, callers, strict=True):
        place = places.get(address, place)
        if address in starts:
            last_own = _NOWHERE  # A library function that was not inlined keeps its own lines.
        if not SYSTEM_FILE.search(place[0]):
            charged[address] = last_own = place
        else:
            charged[address] = called_from or (place if last_own == _NOWHERE else last_own)
    return charged
