"""The processes that outlive a program. A job in the background is worth a wait, and a daemon never ends."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wavetank.session.children.mark import Mark

# In seconds.
IDLE_PATIENCE = 5.0  # While none of them computes.
PATIENCE = 60.0
_QUIET_WAIT = 1.0
_POLL = 0.02

_COMMAND_SHOWN = 60


class _Process(NamedTuple):
    pid: int
    ticks: int  # Of CPU time.


def await_end(mark: Mark, say: Callable[[str], None], is_called_off: Callable[[], bool]) -> list[str]:
    """Returns the commands of those that still run."""
    started = active = time.monotonic()
    earlier: set[_Process] = set()
    # A process may fork and end during a look, and so hide its child from that one.
    while living := _look(mark) or _look(mark):
        now = time.monotonic()
        active, earlier = active if living == earlier else now, living
        if now - started > _QUIET_WAIT:
            if now - active > IDLE_PATIENCE or now - started > PATIENCE or is_called_off():
                return [_command(each.pid) for each in sorted(living)]
            say("waiting for processes that have outlived the program")
        time.sleep(max(_POLL, (now - started) / 50))
    return []


def _look(mark: Mark) -> set[_Process]:
    return set(filter(None, map(_living, mark.bearers())))


def _living(pid: int) -> _Process | None:
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return _Process(pid, int(fields[11]) + int(fields[12])) if fields and fields[0] not in b"ZX" else None


def _command(pid: int) -> str:
    program, *arguments = os.fsdecode(_read(pid, "cmdline")).rstrip("\0").split("\0")
    text = " ".join(" ".join([os.path.basename(program), *arguments]).split()) or f"process {pid}"
    return text if len(text) <= _COMMAND_SHOWN else f"{text[: _COMMAND_SHOWN - 3]}..."


def _read(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
