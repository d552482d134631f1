"""From an address to a line of source."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wavetank.support import files
from wavetank.support.errors import FileError

# The toolchain gives this name to the folders of all headers that are not the user's.
SYSTEM_PREFIX = "/wavetank-system"
SYSTEM_FILE = re.compile(
    rf"^({SYSTEM_PREFIX}|/usr/include|/usr/lib|/opt/rocm[^/]*)/"
    r"|/lib/clang/[\d.]+/include/|/include/c\+\+/|/include/hip/|/device-libs/"
    r"|/triton/language/"
)


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str | None = None

    def __str__(self) -> str:
        name = re.split(r"[/\\]", self.file)[-1]
        return f"{name}:{self.line}"


class LineTable:
    """Rows of (address, file, line) in address order; line 0 starts a stretch with no source."""

    def __init__(
        self,
        rows: Sequence[tuple[int, str, int]],
        sources: Mapping[str, str],
        checksums: Mapping[str, bytes],
    ) -> None:
        self._rows = rows
        self._addresses = [address for address, _, _ in rows]
        self._sources = sources
        self._checksums = checksums
        self._texts: dict[str, list[str]] = {}

    def find(self, address: int) -> SourceLine | None:
        after = bisect_right(self._addresses, address)
        if not after or not self._rows[after - 1][2]:
            return None
        return self.quote(*self._rows[after - 1][1:])

    def quote(self, file: str, line: int) -> SourceLine:
        if file not in self._texts:
            source = self.source(file)
            self._texts[file] = [] if source is None else source.split("\n")
        text = self._texts[file]
        return SourceLine(file, line, text[line - 1].rstrip() if 0 < line <= len(text) else None)

    def source(self, file: str) -> str | None:
        """The text that was compiled. A file on disk counts only if it has not changed since."""
        if file in self._sources:
            return self._sources[file]
        if file not in self._checksums:
            return None
        import hashlib

        try:
            data = files.read_bytes(file, files.MAX_TEXT_BYTES)
        except FileError:
            return None
        unchanged = hashlib.md5(data, usedforsecurity=False).digest() == self._checksums[file]
        return files.decode_text(data) if unchanged else None
