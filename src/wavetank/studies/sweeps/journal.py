"""The file that lets a sweep resume: a header, and then a line of JSON for each point as it finishes.

A line has the `point`, its `figures`, the `job` that gave them, and the states of what it read. Those of the
user's files are its `inputs`. Those of its `software` are many and shared, so that is a key, and the first
line to use it `defines` it. A `doubt` says why they may not be all. Version 1 had no `job` or `software`.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from wavetank.studies.sweeps.dependencies import States
from wavetank.support import cache, files
from wavetank.support.errors import FileError

FORMAT, SCHEMA_VERSION = "wavetank-sweep-journal", 2
SUFFIX = ".journal"
MAX_LINE_BYTES = 64 << 20

Entry = dict[str, Any]
RESTART: Entry = {"restart": True}  # No line before it counts any longer.


class SweepJournal:
    """Lines are only ever added. Those of points that were taken out count again if they come back."""

    def __init__(self, stream: BinaryIO, path: Path) -> None:
        self._stream, self._path = stream, path
        self.software: dict[str, States] = {}  # By key, as far as the lines have been read or added.

    def entries(self) -> Iterator[Entry]:
        """Oldest first, `RESTART`s too. A line that is cut short or damaged is only a point to run again."""
        self._stream.seek(0)
        self._stream.readline()
        while line := self._stream.readline(MAX_LINE_BYTES):
            with suppress(ValueError, RecursionError):
                if _is_whole(entry := json.loads(line)) or entry == RESTART:
                    if isinstance(states := entry.pop("defines", None), dict):
                        self.software[_key(states)] = states
                    yield entry

    def add(self, entry: Entry) -> None:
        """Its `software` is the states themselves."""
        key = _key(states := entry["software"])
        definition = {} if key in self.software else {"defines": states}
        self._write(json.dumps(entry | {"software": key} | definition).encode() + b"\n")
        self.software[key] = states

    def restart(self) -> None:
        self._write(json.dumps(RESTART).encode() + b"\n")

    def _write(self, data: bytes) -> None:
        with files.reporting("write", self._path):
            self._stream.write(data)
            self._stream.flush()
            os.fsync(self._stream.fileno())

    def _begin(self) -> None:
        self._stream.seek(0)
        first, header = self._stream.readline(MAX_LINE_BYTES), _header(SCHEMA_VERSION)
        if first != header and header.startswith(first):  # It is new, or a crash cut its header short.
            self._write(header[len(first) :])
            return
        if (version := _version(first, self._path)) == 1:
            # Its lines stay as they are. One byte of the header changes, so no crash can leave it half done.
            with files.reporting("write", self._path), open(self._path, "r+b") as stream:
                stream.write(re.sub(rb'("schema_version":\s*)1', rb"\g<1>%d" % SCHEMA_VERSION, first))
        elif version != SCHEMA_VERSION:
            raise FileError(
                f"{self._path} has schema version {version}, and this release reads 1 and "
                f"{SCHEMA_VERSION}; upgrade wavetank to resume it"
            )
        self._stream.seek(-1, os.SEEK_END)
        if self._stream.read(1) != b"\n":
            self._write(b"\n")


def beside(output: Path) -> Path:
    return output.with_name(output.name + SUFFIX)


@contextmanager
def opened(output: Path) -> Iterator[SweepJournal]:
    """The journal beside a CSV file, locked against other sweeps. Any other file there is refused."""
    path = beside(output)
    if path.exists() and not path.is_file():
        raise _foreign(path)
    with ExitStack() as stack:
        with files.reporting("write", path):
            stream = open(path, "a+b")  # noqa: SIM115  Closing it must not raise for a full disk a second time.
        stack.callback(_close, stream)
        _lock(stream, output)
        journal = SweepJournal(stream, path)
        journal._begin()
        yield journal


def _header(version: int) -> bytes:
    return json.dumps({"format": FORMAT, "schema_version": version}).encode() + b"\n"


def _version(first: bytes, path: Path) -> object:
    header: Any = None
    with suppress(ValueError, RecursionError):
        header = json.loads(first)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path)
    return header.get("schema_version")


def _foreign(path: Path) -> FileError:
    return FileError(f"{path} is not the journal of a sweep; move it away, or name another output")


def _key(states: States) -> str:
    return cache.key(json.dumps(states, sort_keys=True))


def _close(stream: BinaryIO) -> None:
    with suppress(OSError):
        stream.close()


def _lock(stream: BinaryIO, output: Path) -> None:
    with suppress(ImportError, OSError):  # Some systems and network file systems have no locks.
        import fcntl

        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"another sweep is writing {output}") from None


def _is_whole(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(figures := entry.get("figures"), dict):
        return False
    is_timed = all(type(figures.get(name)) in (int, float) for name in ("seconds", "cycles"))
    is_named = isinstance(entry.get("job", {}), dict) and isinstance(entry.get("software", ""), str)
    return is_timed and is_named and all(isinstance(entry.get(name), dict) for name in ("point", "inputs"))
