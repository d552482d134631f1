"""The files that a build depends on, and whether they are still as they were."""

import functools
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.support import cache
from wavetank.toolchain import paths

Inputs = dict[str, str | None]  # A fingerprint for each path, or None where nothing may be.

# The inputs of a build whose dependencies cannot be listed. They are never unchanged.
UNKNOWN: Inputs = {os.devnull: "unknown"}
VARIABLES = (
    *(*paths.LIBRARY_VARIABLES, *paths.FOLDER_VARIABLES, *paths.FLAG_VARIABLES),
    *("WAVETANK_HOST_CXX", "LIBRARY_PATH", "LD_RUN_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH"),
)

# A sweep must hear of every build in its worker process, on whichever thread the user's function makes it.
# So this is the process's, where a context variable would miss new threads.
_collectors: list[Inputs] = []


def digest(path: str) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def fingerprint(path: str) -> str | None:
    """A digest of a file's contents, a word for anything else, and None if nothing is there."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return "no regular file"
        return digest(path)
    except PermissionError:
        return "unreadable"
    except (OSError, ValueError):
        return None


def unchanged(recorded: Inputs) -> bool:
    return all(fingerprint(path) == seen for path, seen in recorded.items())


@contextmanager
def collecting() -> Iterator[Inputs]:
    """Gather the inputs of all that this process builds or takes from the cache, by absolute path."""
    seen: Inputs = {}
    _collectors.append(seen)
    try:
        yield seen
    finally:
        _collectors[:] = [each for each in _collectors if each is not seen]


def note(used: Inputs) -> None:
    for seen in _collectors:
        seen |= {os.path.join(os.getcwd(), path): value for path, value in used.items()}


@functools.cache
def toolchain_key() -> str:
    """A key for the inputs of every build: this package, the compiler and our headers."""
    headers = sorted(path for path in paths.HEADERS.rglob("*") if path.is_file())
    compiler = str(paths.zig().stat().st_size)
    return cache.key(cache.code_key(__file__), compiler, *(path.read_bytes() for path in headers))
