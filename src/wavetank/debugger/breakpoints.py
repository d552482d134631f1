"""Where the debugger stops."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wavetank import isa
from wavetank.binary import CodeObject, SourceLine
from wavetank.code.listing import Listing
from wavetank.engine.program import Program
from wavetank.sanitizer.findings.finding import Site, Triple
from wavetank.support.errors import LaunchError, UnsupportedInstruction


@dataclass(frozen=True)
class Breakpoint:
    """At an address or a source line, for every wave unless it names a workgroup or a wave."""

    address: int | None = None
    file: str | None = None
    line: int | None = None
    workgroup: Triple | None = None
    wave: int | None = None

    def __str__(self) -> str:
        place = (
            f"{self.address:#x}"
            if self.address is not None
            else str(SourceLine(self.file or "", self.line or 0))
        )
        return (
            place
            + (f" in workgroup {self.workgroup}" if self.workgroup else "")
            + (f" in wave {self.wave}" if self.wave is not None else "")
        )

    def applies_to(self, site: Site) -> bool:
        return self.workgroup in (None, site.workgroup) and self.wave in (None, site.wave)

    def indices(self, listing: Listing) -> Iterator[int]:
        """A line's first instruction in each basic block, since a compiler scatters the others."""
        if self.address is not None:
            yield from [listing.indices[self.address]] if self.address in listing.indices else []
            return
        targets = {listing.branch_target(index) for index in range(len(listing))}
        is_armed = True
        for index in listing.in_order:
            is_armed = is_armed or index in targets
            source = listing.code.line(listing.addresses[index])
            if is_armed and source and (source.file, source.line) == (self.file, self.line):
                is_armed = False
                yield index
            is_armed = is_armed or listing.successors[index] != [listing.following(index)]


def find_line(code: CodeObject, entry: int, where: int | str) -> tuple[str, int]:
    """A line number in the kernel's own file, or "file:line"."""
    name, _, number = str(where).rpartition(":")
    if not (number.isascii() and number.isdecimal() and len(number) < 10):
        raise LaunchError(f"{where!r} is no line; give 12, or file.hip:12")
    sources = [code.line(address) for span in code.code for address in span[::4]]
    lines = {(source.file, source.line) for source in sources if source}
    if not lines:
        raise LaunchError(f"{code.name} has no line table; break at an address")
    own = code.line(entry) or next(filter(None, sources))
    tail = "/" + name.replace("\\", "/").removeprefix("./").lstrip("/")
    named = (
        {file for file, _ in lines if ("/" + file.replace("\\", "/")).endswith(tail)} if name else {own.file}
    )
    if len(named) != 1:
        known = ", ".join(sorted({re.split(r"[/\\]", file)[-1] for file, _ in lines}))
        raise LaunchError(f"{name!r} must name one of these files: {known}")
    file, line = named.pop(), int(number)
    if (file, line) not in lines:
        nearest = min((n for each, n in lines if each == file), key=lambda n: (n < line, abs(n - line)))
        raise LaunchError(f"{SourceLine(file, line)} has no code; the nearest line with some is {nearest}")
    return file, line


def addresses(program: Program, start: int, end: int) -> Iterator[int]:
    """Where the instructions of a function start."""
    data = program.image.data[:end].tobytes()
    while start < end:
        yield start
        try:
            start += isa.decode(data, start, program.target, program.kernel.descriptor.wave).size
        except UnsupportedInstruction:
            start += 4
