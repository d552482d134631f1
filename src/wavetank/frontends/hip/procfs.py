"""What Linux says about a program's process. One that has gone has nothing."""

import re
import signal
from contextlib import suppress
from pathlib import Path

# A handler for a crash does not run while the program waits.
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGTRAP)
_WAKING = sum(1 << number - 1 for number in range(1, 32) if number not in _CRASHES)


def thread_count(pid: int) -> int:
    return int(_status(pid, "Threads"))


def has_handlers_or_children(pid: int) -> bool:
    return bool(int(_status(pid, "SigCgt"), 16) & _WAKING or _read(pid, f"task/{pid}/children"))


def _status(pid: int, field: str) -> str:
    found = re.search(rf"^{field}:\s*(\w+)", _read(pid, "status"), re.MULTILINE)
    return found[1] if found else "0"


def _read(pid: int, name: str) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""
