"""The private folder through which a wrapped program's Python processes report.

Each process appends what it does to a journal as it goes, so a crash loses only the launch that was running.
"""

import hashlib
import os
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wavetank.record.tally import Tally
from wavetank.session.settings import Settings
from wavetank.support import files
from wavetank.support.errors import FileError

_SLACK_BYTES = 16 << 20  # How far a journal may grow before it is replaced by the tally that it adds up to.


class Spool:
    def __init__(self, folder: files.PathLike) -> None:
        self.folder = Path(folder)

    def write_settings(self, settings: Settings) -> None:
        files.write_bytes(self.folder / "settings", pickle.dumps(settings))

    def settings(self) -> Settings:
        settings: Settings = pickle.loads(files.read_bytes(self.folder / "settings", files.MAX_TEXT_BYTES))
        return settings

    def say(self, text: str) -> None:
        """The wrapper prints it: this process's own stderr may be captured, or be compared with a file."""
        data = text.encode(errors="backslashreplace")
        with suppress(FileError):
            files.write_bytes(
                self.folder / f"{time.time_ns()}-{hashlib.sha256(data).hexdigest()[:8]}.notice", data
            )

    def take_notices(self) -> Iterator[str]:
        for path in sorted(self.folder.glob("*.notice")):
            yield path.read_text(encoding="utf-8")
            path.unlink()

    def new_journal(self) -> "Journal":
        return Journal(self.folder / f"{time.time_ns()}-{os.getpid()}.journal")

    def take_tallies(self) -> Iterator[Tally]:
        """One for each process, in the order in which they began. One that goes on starts a new journal."""
        for path in sorted(self.folder.glob("*.journal")):
            taken = path.replace(path.with_suffix(".taken"))
            yield _replay(taken)
            taken.unlink()

    def take_unchecked(self) -> Iterator[str]:
        """Sentences from processes that have no wavetank to keep a journal with."""
        for path in sorted(self.folder.glob("*.unchecked")):
            yield path.read_text(encoding="utf-8", errors="replace")
            path.unlink()


class Journal:
    """Stands in for a `Tally`, and writes down each call that it passes on."""

    def __init__(self, path: Path) -> None:
        self._path, self._tally = path, Tally()  # What the file adds up to.
        self._room, self._lock = _SLACK_BYTES, threading.RLock()

    def __getattr__(self, method: str) -> Any:
        getattr(Tally, method)  # It has no fields.

        def call(*arguments: object) -> None:
            entry = pickle.dumps((method, arguments))
            try:
                with self._lock:
                    self._write(entry, method, arguments)
            except FileNotFoundError:
                pass  # The process has outlived its wrapper.
            except OSError as error:
                raise FileError(f"cannot write {self._path}: {str(error.strerror).lower()}") from None

        return call

    def _write(self, entry: bytes, method: str, arguments: tuple[object, ...]) -> None:
        with open(self._path, "ab") as stream:
            if not stream.tell():  # The wrapper has taken all that came before.
                self._tally = Tally()
            stream.write(entry)
        getattr(self._tally, method)(*arguments)
        self._room -= len(entry)
        if self._room < 0:
            whole = pickle.dumps(("merge", (self._tally,)))
            files.write_bytes(self._path, whole)
            self._room = _SLACK_BYTES + len(whole)


def _replay(path: Path) -> Tally:
    tally = Tally()
    with open(path, "rb") as stream, suppress(EOFError, pickle.UnpicklingError):  # A kill cuts it anywhere.
        while True:
            try:
                method, arguments = pickle.load(stream)
                getattr(tally, method)(*arguments)
            except (AttributeError, ImportError, TypeError):
                tally.add_unchecked("a process has another release of wavetank, whose report cannot be read")
                break
    return tally
