"""RDNA 4's erratum on SGPRs. Once the VALU has read from a pair, later writes to it are not waited for."""

from collections.abc import Iterator
from typing import NamedTuple

from wavetank.code.listing import Line, Listing
from wavetank.isa.effects import Access, Operation
from wavetank.isa.instruction import Pipe
from wavetank.isa.registers import M0, VCC
from wavetank.sanitizer.hazards.dependencies import Waits
from wavetank.sanitizer.hazards.paths import Paths
from wavetank.sanitizer.hazards.rules import Hazard

_AFFECTED = M0 - 1  # The numbered SGPRs, VCC and the trap's temporaries.
_EVEN = (1 << 128) // 3
_GUARDS = {"sa_sdst": 0xFFFE, "va_vcc": 0xFFFD, "va_sdst": 0xF1FF}  # As operands of s_wait_alu.


class _Write(NamedTuple):
    sgprs: int
    field: str  # Of s_wait_alu, which waits for it.
    salus: int = 0  # Since a write by the SALU.


def hazards(paths: Paths) -> Iterator[Hazard]:
    listing, rule = paths.listing, _Rule(paths.listing)
    message = (
        "an SGPR is read just after it was written, and the VALU has read its pair before "
        f"(VALUReadSGPRHazard), which {listing.target.name} gets wrong"
    )
    for start, pairs in enumerate(_read_pairs(listing)):
        line = listing.lines[start]
        if (line.is_salu or line.is_valu) and (sgprs := line.writes & pairs):
            write = _Write(sgprs, "sa_sdst" if line.is_salu else "va_vcc" if sgprs & VCC else "va_sdst")
            fix = f"Put s_wait_alu {_GUARDS[write.field]:#x} between the two."
            for index, _ in paths.search(start, write, rule.hits, rule.after):
                yield Hazard(start, index, message, fix)


class _Rule:
    def __init__(self, listing: Listing) -> None:
        self._waits, self._windows = Waits(listing.target), listing.target.numbers("hazard_windows")

    def hits(self, write: _Write, line: Line) -> bool:
        if not line.reads & write.sgprs:
            return False
        if line.is_valu:
            return True
        is_scalar = line.is_salu or line.instruction.pipe is Pipe.BRANCH
        return is_scalar and write.field == "sa_sdst" and write.salus < self._windows["salus_before_salu"]

    def after(self, write: _Write, line: Line) -> _Write | None:
        sgprs = write.sgprs & ~line.writes  # Another write starts a search of its own.
        if not sgprs or write.field in self._waits.of(line) or _forgets(line):
            return None
        salus = write.salus + (write.field == "sa_sdst" and line.is_salu)
        return _Write(sgprs, write.field, salus) if salus < self._windows["salus_before_valu"] else None


def _forgets(line: Line) -> bool:
    """LLVM can use a run of ds_nop to make the VALU forget what it has read."""
    return line.effects.access is Access.CROSSBAR and line.effects.operation is Operation.NOP


def _read_pairs(listing: Listing) -> list[int]:
    """After each instruction, the pairs from which the VALU has read on some path to it."""
    own = {line: _pairs(line.reads) if line.is_valu else 0 for line in listing.distinct}
    found, is_changed = [own[line] for line in listing.lines], any(own.values())
    edges = [
        (index, following)
        for index in listing.in_order
        for following in listing.successors[index]
        if not _forgets(listing.lines[following])
    ]
    while is_changed:
        is_changed = False
        for index, following in edges:
            if found[index] & ~found[following]:
                found[following], is_changed = found[following] | found[index], True
    return found


def _pairs(registers: int) -> int:
    sgprs = registers & _AFFECTED
    return ((sgprs | sgprs >> 1) & _EVEN) * 3
