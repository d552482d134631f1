"""When the lanes of one wave race, although they run in step.

Native code sees that one lane's store follows another's load. The code and its source tell whether that is a
bug, since a barrier among lanes leaves no instruction.
"""

import re
from collections.abc import Iterator

from wavetank.binary.lines import SourceLine
from wavetank.code.listing import Action, Listing
from wavetank.isa.instruction import Pipe
from wavetank.sanitizer.shadow import dataflow
from wavetank.toolchain.provenance.facts import AccessKind

_MEETING = re.compile(r"sync|barrier|fence", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(\w+)\s*\[[^;=]*\]\s*[-+*/|&^]?=(?!=)[^;]*")
_NEAR_LINES = 3
_NEAR = 96  # Instructions, from a load to the store that it was moved past.


def is_lost(listing: Listing, load: int, store: int) -> bool:
    """Several lanes have stored to a place that they all loaded. With a barrier between, they all mean to."""
    if store not in dataflow.of(listing, load).accumulations:
        return False
    first, last = _source(listing, load), _source(listing, store)
    return not (first and last and _MEETING.search(_between(listing, first, last)))


def overtakers(listing: Listing, store: int) -> list[int]:
    """The loads just before a store that come after one in the source.

    A compiler keeps only each work-item's own order. So it moves a neighbour's load up, and in a reduction
    such as `s[t] += s[t + 16]; s[t] += s[t + 8]` it also leaves out all stores but the last.
    """
    source = _source(listing, store) if listing.access_kind(store) is AccessKind.PLAIN else None
    if not source or not (statement := _ASSIGNMENT.search(source.text or "")):
        return []
    element, own = re.compile(rf"\b{statement[1]}\s*\["), listing.lines[store]
    loads = list(_loads_before(listing, store))
    moved = [each for each in loads if _follows(listing, source, _source(listing, each), element)]
    if len(element.findall(statement[0])) < 2:
        return moved
    feeding = [each for each in loads if store in dataflow.of(listing, each).outlets]
    loaded = sum(listing.lines[each].results.bit_count() for each in feeding)
    is_merged = loaded > statement[0].count("[") * own.role("data", "data1").bit_count()
    return moved + feeding if is_merged else moved


def _loads_before(listing: Listing, store: int) -> Iterator[int]:
    """Those from its memory, since the last branch, barrier or store to that."""
    index, space = store, listing.lines[store].effects.space
    for _ in range(_NEAR):
        if len(earlier := listing.predecessors[index]) != 1:
            return
        line = listing.lines[index := earlier[0]]
        is_alike = line.effects.space is space and not line.is_smem
        if line.action is Action.BARRIER or line.instruction.pipe is Pipe.BRANCH:
            return
        if is_alike and line.action is Action.LOAD:
            yield index
        elif is_alike:
            return


def _follows(listing: Listing, store: SourceLine, load: SourceLine | None, element: re.Pattern[str]) -> bool:
    if not load or load.file != store.file or not 0 < load.line - store.line <= _NEAR_LINES:
        return False
    text = _lines(listing, store, load)
    is_later_statement = ";" in text.rpartition("\n")[0]
    return (
        is_later_statement
        and bool(element.search(load.text or ""))
        and not (_MEETING.search(text) or "}" in text)
    )


def _source(listing: Listing, index: int) -> SourceLine | None:
    return listing.code.line(listing.addresses[index])


def _lines(listing: Listing, first: SourceLine, last: SourceLine) -> str:
    lines = listing.code.sources.get(first.file, "").split("\n")[first.line - 1 : last.line]
    return "\n".join(line.partition("//")[0] for line in lines)


def _between(listing: Listing, first: SourceLine, last: SourceLine) -> str:
    """The source from the assignment on one line to that on a later one."""
    if first.file != last.file or first.line >= last.line:
        return ""
    return _lines(listing, first, last).partition("=")[2].rpartition("=")[0]
