"""Checks the processes that a test starts, though no wavetank command is in front of the tests."""

import atexit
import functools
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wavetank.record.tally import Tally
from wavetank.session.children import family, joining
from wavetank.session.settings import Settings

# In seconds. A HIP program's simulator reports just after the program has ended.
_PATIENCE, _POLL = 5.0, 0.01


@functools.cache
def _family(pid: int) -> family.Family:
    """It lasts as long as this process, since a fixture's workers may serve many tests."""
    made = family.Family(Settings("check"))
    Path(made.folder, joining.GUEST_FILE).touch()
    atexit.register(made.close)
    return made


@contextmanager
def checked(settings: Settings, tally: Tally, hidden: Sequence[str]) -> Iterator[None]:
    """What other processes launch within the block joins the tally. `hidden` are an outer run's variables."""
    guests = _family(os.getpid())
    if guests.spool.settings() != settings:
        guests.spool.write_settings(settings)
    with ExitStack() as undo:
        undo.callback(_collect, guests, tally)
        for name in (joining.SESSION_VARIABLE, *hidden):
            undo.callback(_restore, name, os.environ.pop(name, None))
        os.environ[joining.SESSION_VARIABLE] = guests.folder
        if guests.mark is not None:
            undo.callback(guests.mark.apply())
        yield


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _collect(guests: family.Family, tally: Tally) -> None:
    theirs, end = Tally(), time.monotonic() + _PATIENCE
    guests.collect(theirs)
    while +theirs.running and time.monotonic() < end:
        time.sleep(_POLL)
        guests.collect(theirs)
    family.settle(theirs)
    tally.merge(theirs)
