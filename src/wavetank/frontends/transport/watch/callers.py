"""From the return addresses on a program's stack to the line of its own that made a call."""

import functools
import os
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wavetank.binary.lines import SYSTEM_FILE, SourceLine
from wavetank.frontends.transport import procfs
from wavetank.sanitizer.findings.finding import Site
from wavetank.support import files
from wavetank.support.errors import Error

if TYPE_CHECKING:
    from wavetank.binary.debug import DebugInfo

_KEPT_CALLERS = 4096
_LARGEST_FILE = 2 << 30
_RUNTIMES: tuple[str, ...] = (
    "libc.so",
    "libc-",
    "libstdc++",
    "libc++",
    "libpthread",
    "libamd",
    "libhsa-",
    "libwavetank-",
)
_RUNTIMES += ("libtorch", "libc10", "libpython", "python3")


class _Object:
    """An executable or a library. It is read only for a finding."""

    def __init__(self, path: str) -> None:
        self.path = path

    @functools.cached_property
    def debug(self) -> "tuple[DebugInfo, list[tuple[range, int]]] | None":
        """With each loaded section's place in the file, and its address."""
        from wavetank.binary import elf
        from wavetank.binary.debug import DebugInfo
        from wavetank.binary.layout import SectionLayout

        try:
            layout = SectionLayout(elf.Elf(files.read_bytes(self.path, _LARGEST_FILE), self.path))
        except Error:
            return None
        code = (layout.elf.sections[index] for index in layout.loaded)
        sections = [(range(s.offset, s.offset + s.size), s.address) for s in code if s.type != elf.SHT_NOBITS]
        return DebugInfo(layout, dict), sections

    def lines(self, source: str) -> list[str]:
        """Not every build gives checksums, so a file also counts if it is older than the object."""
        text = self.debug[0].source(source) if self.debug else None
        with suppress(OSError, Error):
            if text is None and os.path.getmtime(source) <= os.path.getmtime(self.path):
                text = files.read_text(source)
        return text.split("\n") if text else []

    def address(self, offset: int) -> int:
        sections = self.debug[1] if self.debug else []
        return next((address + offset - span.start for span, address in sections if offset in span), offset)


@dataclass(frozen=True)
class Caller:
    name: str
    frames: tuple[tuple[_Object, int], ...] = field(
        repr=False
    )  # With offsets in their files, innermost first.

    @functools.cached_property
    def _place(self) -> tuple[SourceLine, _Object] | None:
        """The innermost line that is the user's, or else the innermost of all."""
        first = None
        for file, offset in self.frames:
            if file.debug and (line := file.debug[0].line(file.address(offset))):
                if not SYSTEM_FILE.search(line.file):
                    return line, file
                first = first or (line, file)
        return first

    @functools.cached_property
    def source(self) -> tuple[list[str], int] | None:
        """The lines of the caller's file, and the index of its own."""
        if self._place is None:
            return None
        line, file = self._place
        lines = file.lines(line.file)
        return (lines, line.line - 1) if line.line <= len(lines) else None

    def site(self, role: str) -> Site:
        if self._place is not None:
            line, text = self._place[0], self.source and self.source[0][self.source[1]].rstrip()
            return Site(role, 0, self.name, line.file, line.line, text)
        for file, offset in self.frames:
            return Site(role, file.address(offset), f"{self.name} in {os.path.basename(file.path)}")
        return Site(role, 0, self.name)


@dataclass(frozen=True)
class ScriptCaller(Caller):
    """A line of Python. A script tells of it itself, since the stack has only the interpreter's."""

    name: str = field(compare=False)  # All the operators of one line make one bug.
    file: str | None = None
    line: int | None = None
    text: str | None = field(default=None, compare=False)

    def site(self, role: str) -> Site:
        return Site(role, 0, self.name, self.file, self.line, self.text)


class Callers:
    """It looks at the program's mappings during the call, as a finding may come when the program has gone."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._code: list[procfs.Mapping] = []
        self._object = functools.cache(_Object)
        self.of = functools.lru_cache(_KEPT_CALLERS)(self._of)

    def _of(self, name: str, stack: bytes) -> Caller:
        addresses = [address - 1 for (address,) in struct.iter_unpack("<Q", stack) if address]
        if not all(map(self._mapping, addresses)):
            self._code = [each for each in procfs.mappings(self._pid) if "x" in each.permissions]
        frames = (
            (self._object(found.name), address - found.span.start + found.offset)
            for address in addresses
            if (found := self._mapping(address)) and found.name.startswith("/")
            if not os.path.basename(found.name).startswith(_RUNTIMES)
        )
        return Caller(name, tuple(frames))

    def _mapping(self, address: int) -> procfs.Mapping | None:
        return next((each for each in self._code if address in each.span), None)
