"""Which private array an access means in another compiler's code, as far as the source's text shows it.

clang gives a load the column of the array's name, and a store that of the assignment's operator.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from wavetank.binary import CodeObject, shapes
from wavetank.binary.frames import Column, FrameArray
from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Operation, Space
from wavetank.support import files
from wavetank.support.errors import FileError

_INDEX = r"\s*\[(?:[^][]|\[[^][]*\])*\]"
_ELEMENT = rf"(?P<name>\w+)(?P<indices>(?:{_INDEX})+)(?:\s*\.\s*\w+)*"
_READ = re.compile(rf"{_ELEMENT}(?!\s*(?:\[|\.|->|\w))")
_ASSIGNED = re.compile(rf"(?:^|[;{{}})]|\belse\b)\s*{_ELEMENT}\s*$")
_UPDATE = re.compile(r"(?:[-+*/%&|^]|<<|>>)=|\+\+|--")
_PRELUDES = (Operation.WAIT, Operation.WAIT_ALU, Operation.WAIT_STATES)  # They take the next one's line.
_FRAME_POINTERS = 0b11 << 32  # The SGPRs, by LLVM's calling convention.
_LONGEST_LINE = 1000
_FARTHEST_ADDRESS = 32  # Instructions between an access and the one that makes its address.


class Subscript(NamedTuple):
    array: FrameArray
    # An instruction with no line of its own seems to have that of the one before, and a file may have
    # changed. Unless both are ruled out, the access counts only once it has been seen inside the array.
    is_sure: bool


def subscripts(listing: Listing, first: int) -> Iterator[tuple[int, Subscript]]:
    """Of the instructions from an index on."""
    frames, lines_of = listing.code.frames, functools.cache(functools.partial(_lines, listing.code))
    for index in range(first, len(listing)):
        address, line = listing.addresses[index], listing.lines[index]
        if not _may_be_private(line) or (place := frames.column(address)) is None:
            continue
        lines, is_current = lines_of(place.file)
        element = _element("".join(lines[place.line - 1 : place.line]), place.column - 1, line.action)
        if not element or not (array := frames.named(element["name"], address)):
            continue
        dtype = shapes.dtype(array.shape)
        if dtype is not None and len(re.findall(_INDEX, element["indices"])) <= len(dtype.shape):
            name = place._replace(column=element.start("name") + 1)
            is_own = _starts_row(listing, index, place) or _has_address_from(listing, index, name)
            yield index, Subscript(array, is_own and is_current)


def _lines(code: CodeObject, file: str) -> tuple[list[str], bool]:
    """With whether they are known to be those that were compiled. Not every build gives checksums."""
    if (text := code.source(file)) is not None:
        return text.split("\n"), True
    try:
        return files.read_text(file).split("\n"), False
    except FileError:
        return [], False


def _may_be_private(line: Line) -> bool:
    is_plain = line.action in (Action.LOAD, Action.STORE)
    return is_plain and line.is_vmem and line.effects.space in (Space.SCRATCH, Space.BUFFER, Space.FLAT)


def _element(text: str, at: int, action: Action) -> re.Match[str] | None:
    if at < 0 or len(text) > _LONGEST_LINE:
        return None
    if _UPDATE.match(text, at) or (action is Action.STORE and text.startswith("=", at)):
        return _ASSIGNED.search(text[:at])
    return _READ.match(text, at) if action is Action.LOAD else None


def _starts_row(listing: Listing, index: int, place: Column) -> bool:
    """An update's arithmetic may come before its store. A spill, which has a fixed place in the frame, takes
    the line of the instruction that it serves."""
    line, start = listing.lines[index], listing.indices.get(place.address)
    while start is not None and (
        listing.lines[start].effects.operation in _PRELUDES
        or (line.action is Action.STORE and listing.lines[start].writes & line.role("data"))
    ):
        start = listing.following(start)
    base = line.role("base") if line.effects.space is Space.SCRATCH else 0
    return start == index and bool(line.role("addr") or base & ~_FRAME_POINTERS)


def _has_address_from(listing: Listing, index: int, name: Column) -> bool:
    """`name` has the address of the access's own row, which a whole clause of accesses may share."""
    registers = listing.lines[index].role("addr") or listing.lines[index].role("base")
    for _ in range(_FARTHEST_ADDRESS):
        if len(listing.predecessors[index]) != 1:
            break
        (index,) = listing.predecessors[index]
        address, line = listing.addresses[index], listing.lines[index]
        if address >= name.address and line.action >= Action.LOAD:
            break
        if line.writes & registers and line.effects.operation is Operation.MOVE:
            registers = registers & ~line.writes | line.sources
        elif line.writes & registers:
            place = listing.code.frames.column(address)
            return line.action < Action.LOAD and place is not None and place[1:] == name[1:]
    return False
