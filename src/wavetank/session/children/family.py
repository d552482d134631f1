"""The wrapper's side of a program's processes: the folder that they report to, and what became of them."""

import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Self

from wavetank.record.tally import Tally
from wavetank.session.children import mark, stragglers
from wavetank.session.python.spool import Spool
from wavetank.session.settings import Settings

_LOST = "a process could not join this run, as it is another user's or in a sandbox, so it ran unchecked"


class Family:
    def __init__(self, settings: Settings) -> None:
        self.folder, self._owner = os.path.realpath(tempfile.mkdtemp(prefix="wavetank-")), os.getpid()
        self.spool = Spool(self.folder)
        self.spool.write_settings(settings)
        self.mark = mark.Mark(self.folder) if mark.is_possible() else None
        self._is_check = settings.mode == "check"
        self._left_behind: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if os.getpid() == self._owner:  # And not a fork of it.
            shutil.rmtree(self.folder, ignore_errors=True)
            if self.mark is not None:
                self.mark.close()

    def await_stragglers(self, say: Callable[[str], None], is_called_off: Callable[[], bool]) -> None:
        """Only a check must be complete."""
        if self._is_check and self.mark is not None:
            self._left_behind = stragglers.await_end(self.mark, say, is_called_off)

    def collect(self, tally: Tally) -> None:
        """Add what the processes have reported since the last call."""
        for other in self.spool.take_tallies():
            tally.merge(other)
        if not self._is_check:
            return
        for sentence in self.spool.take_unchecked():
            tally.add_unchecked(sentence)
        if self.mark is not None and (lost := self.mark.take_lost()):
            tally.add_unchecked(_LOST, lost)
        for command in self._left_behind:
            tally.add_unchecked(
                f"`{command}` outlived the program, and what it launches later is not checked"
            )
        self._left_behind = []


def settle(tally: Tally) -> None:
    """No more will be heard of the work that is still running."""
    for name, count in (+tally.running).items():
        tally.add_unchecked(f"{name} was cut short: its process was killed, or did not wait for it", count)
    tally.running.clear()
