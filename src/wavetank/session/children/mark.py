"""A number that every descendant of a program carries, and that leads to its run's private folder.

It is the soft value of a resource limit that Linux has long ceased to enforce. Unlike a variable, an open
file or a line of parents, that survives a cleared environment, `close_fds` and a daemon's double fork, and no
unrelated process has it. It holds the wrapper's process id and the descriptor at which that keeps the folder.
"""

import os
import sys
from collections.abc import Callable, Iterator

_RLIMIT_LOCKS = 10  # Python has no name for it.
# From the top: a pattern that no real limit has, the process, the descriptor, and bits of chance.
_PATTERN, _PATTERN_SHIFT, _PID_SHIFT, _FILE_SHIFT = 0b101, 60, 38, 18


def _soft_limit() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    try:
        return resource.getrlimit(_RLIMIT_LOCKS)[0]
    except (OSError, ValueError):
        return None


def own() -> int | None:
    value = _soft_limit()
    return value if value and value >> _PATTERN_SHIFT == _PATTERN else None


def folder_of(value: int) -> str | None:
    """None if the run has ended or is out of reach. Its process id may be another's by now."""
    pid = value % (1 << _PATTERN_SHIFT) >> _PID_SHIFT
    try:
        folder = os.readlink(f"/proc/{pid}/fd/{value % (1 << _PID_SHIFT) >> _FILE_SHIFT}")
    except OSError:
        return None
    return folder if os.path.exists(os.path.join(folder, f"{value}.mark")) else None


def report_lost(value: int) -> None:
    """Tell the run, if it still lasts, of a process that cannot join it. That takes no access to files."""
    import contextlib
    import socket

    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"?", socket.MSG_DONTWAIT, _address(value))


def _address(value: int) -> str:
    return f"\0wavetank-{value}"


def _set(value: int) -> None:
    import resource

    resource.setrlimit(_RLIMIT_LOCKS, (value, resource.RLIM_INFINITY))


def is_possible() -> bool:
    """Not on other systems, nor in a sandbox that fixes the limit."""
    if (value := _soft_limit()) is None:
        return False
    import resource

    try:
        if resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
            return False
        _set(value)
    except (OSError, ValueError):
        return False
    return True


class Mark:
    """That of a new run."""

    def __init__(self, folder: str) -> None:
        import socket

        self._file = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        place = _PATTERN << _PATTERN_SHIFT | os.getpid() << _PID_SHIFT | self._file << _FILE_SHIFT
        self._value = place | int.from_bytes(os.urandom(4)) % (1 << _FILE_SHIFT)
        open(os.path.join(folder, f"{self._value}.mark"), "x").close()
        self._lost = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._lost.bind(_address(self._value))

    def close(self) -> None:
        os.close(self._file)
        self._lost.close()

    def apply(self) -> Callable[[], None]:
        """To this process, and so to all that it starts. Returns a function that undoes it."""
        earlier = _soft_limit()
        assert earlier is not None
        _set(self._value)
        return lambda: _set(earlier)

    def bearers(self) -> Iterator[int]:
        """The other processes that have it, among them those that have ended and not been waited for."""
        pids = map(int, filter(str.isdigit, os.listdir("/proc")))
        return (pid for pid in pids if pid != os.getpid() and self._is_on(pid))

    def _is_on(self, pid: int) -> bool:
        """Unlike `prlimit`, the file also tells of another user's process."""
        try:
            with open(f"/proc/{pid}/limits", "rb") as limits:
                return b" %d " % self._value in limits.read()
        except OSError:
            return False

    def take_lost(self) -> int:
        """How many processes have said that they cannot join."""
        count = 0
        try:
            while self._lost.recv(1):
                count += 1
        except BlockingIOError:
            pass
        return count
