"""The bytes of device memory that a launch has touched, for the checks between launches."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

from wavetank.code.listing import Action
from wavetank.engine.memory.allocation import Allocation, untouched
from wavetank.engine.program import Program
from wavetank.native import Array, Struct, compiled
from wavetank.native.structs import size_of
from wavetank.sanitizer.shadow.allocation import ShadowAllocation
from wavetank.sanitizer.shadow.cells import cell_at, width_of_cell
from wavetank.sanitizer.shadow.lines import FLAGGED, SAVED, SPECIAL, WRITTEN
from wavetank.sanitizer.shadow.ordering import SITE_BITS, SPARED
from wavetank.sanitizer.shadow.state import LINE_BITS, Checker, Trait


class Use(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2  # A read-modify-write.
    FLAG_READ = 3  # An atomic or volatile load, or an atomic that polls or takes a lock.
    FLAG_WRITE = 4  # An atomic or volatile store.


_NEEDED = {
    Use.READ: SAVED,
    Use.WRITE: WRITTEN,
    Use.ATOMIC: SPECIAL,
    Use.FLAG_READ: FLAGGED | SPECIAL,
    Use.FLAG_WRITE: WRITTEN,
}
_FLAG = Trait.SYNC | Trait.SCOPED | Trait.VOLATILE


class Run(Struct):
    start: int
    stop: int
    index: int  # In the program: the last instruction that used these bytes so.


@dataclass(frozen=True)
class Footprint:
    """The runs are records as `Run`, sorted, with offsets in the allocation. They hold no shadow memory."""

    program: Program
    runs: dict[Allocation, dict[Use, NDArray[Any]]]


def of(program: Program, layout: ShadowAllocation) -> Footprint:
    checker, lines = layout.checker, layout.touched_lines()
    footprint = Footprint(program, {})
    flags = checker.shadow.lines.numpy()[lines]
    infos = checker.infos.numpy()[: len(program.instructions)]
    has_flag_writes = ((infos["action"] == Action.STORE) & (infos["traits"] & _FLAG != 0)).any()
    for use, needed in _NEEDED.items():
        chosen = lines[flags & needed != 0]
        if not len(chosen) or (use is Use.FLAG_WRITE and not has_flag_writes):
            continue
        room = Array.over(Run, untouched(len(chosen) * size_of(Run) << LINE_BITS, "a launch's footprint"))
        runs = room.numpy()[: _find_runs(checker, Array.of(chosen), len(chosen), use, room)]
        for allocation, start, part in layout.share_out(runs["start"]):
            own = footprint.runs.setdefault(allocation, {})[use] = runs[part].copy()
            own["start"] -= start
            own["stop"] -= start
    return footprint


@compiled
def _find_runs(c: Checker, lines: Array[int], count: int, use: int, runs: Array[Run]) -> int:
    shadow, found, stop, last = c.shadow, 0, -1, -1
    for number in range(count):
        first, flags = lines[number] << LINE_BITS, shadow.lines[lines[number]]
        cell = cell_at(shadow, first)
        width = width_of_cell(shadow, cell)
        for position in range(first, first + (1 << LINE_BITS), width):
            index = _user(c, cell, flags, use)
            if use == Use.ATOMIC and width == 1 and _is_spared(c, cell, cell - (position & 3)):
                index = -1
            cell += 1
            if index < 0:
                continue
            if position != stop or index != last:
                runs[found].start, runs[found].index = position, index
                found += 1
            stop, last = position + width, index
            runs[found - 1].stop = stop
    return found


@compiled
def _is_spared(c: Checker, cell: int, first: int) -> bool:
    """Whether atomics have only changed other bytes of the dword that starts at the cell `first`."""
    sites = c.shadow.read_sites
    spared_in_all = sites[first] & sites[first + 1] & sites[first + 2] & sites[first + 3] & SPARED
    return sites[cell] & SPARED != 0 and not spared_in_all


@compiled
def _user(c: Checker, cell: int, flags: int, use: int) -> int:
    """The instruction that has used a cell so, or -1. A line's flags save reading empty pages."""
    shadow = c.shadow
    if use == Use.WRITE or use == Use.FLAG_WRITE:
        return _if_used(c, shadow.writes[cell], shadow.write_sites[cell], use)
    if use == Use.FLAG_READ and flags & FLAGGED and shadow.flag_reads[cell]:
        return shadow.flag_reads[cell] - 1
    index = _if_used(c, shadow.reads[cell], shadow.read_sites[cell], use)
    if index < 0 and flags & (SPECIAL | FLAGGED):
        return _if_used(c, shadow.others[cell], shadow.other_sites[cell], use)
    return index


@compiled
def _if_used(c: Checker, stamp: int, site: int, use: int) -> int:
    if not stamp:
        return -1
    info = c.infos[site >> SITE_BITS]
    if info.action == Action.ATOMIC:
        fits = use == Use.ATOMIC or (use == Use.FLAG_READ and info.traits & Trait.SYNC != 0)
    elif info.action == Action.STORE:
        fits = use == (Use.FLAG_WRITE if info.traits & _FLAG else Use.WRITE)
    else:
        fits = use == (Use.FLAG_READ if info.traits & _FLAG and not info.traits & Trait.DATA else Use.READ)
    return site >> SITE_BITS if fits else -1
