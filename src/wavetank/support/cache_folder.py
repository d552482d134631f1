"""Where the cache is, and that it is private: it holds users' source text, and code that we run."""

import functools
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

# Each is a folder in the cache. Nothing else there is ours: WAVETANK_CACHE may have other uses.
SECTIONS = {
    "kernels": "compiled kernels",
    "programs": "HIP programs",
    "native": "the simulator's machine code",
    "debug": "line tables and types",
    "device-libs": "AMD's device libraries",
    "hip": "the HIP runtime",
    "torch": "PyTorch's device",
    "host": "the bundled C++ library",
    "support": "small helpers",
}

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def directory() -> Path:
    """WAVETANK_CACHE, or the user's cache folder."""
    if chosen := os.environ.get("WAVETANK_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("wavetank")


def is_own(status: os.stat_result) -> bool:
    return not hasattr(os, "geteuid") or status.st_uid == os.geteuid()


def section(name: str, *, create: bool = False) -> Path:
    """A folder that only this user can reach. Raises OSError if it is missing, or cannot be made so."""
    root = directory()
    if create:
        root.mkdir(0o700, parents=True, exist_ok=True)
    _secure_root(root)
    folder = root
    for part in name.split("/"):
        folder /= part
        if create:
            folder.mkdir(0o700, exist_ok=True)
        _secure(folder, _OTHERS)
    return folder


def _secure_root(root: Path) -> None:
    """Whoever may rename what is in it could put a program of their own in the place of ours."""
    status = root.stat()
    is_shared = status.st_mode & _OTHERS_WRITE and not status.st_mode & stat.S_ISVTX
    if is_shared or not (is_own(status) or status.st_uid == 0):
        _secure(root, _OTHERS_WRITE)
    _close_earlier_sections(root)


@functools.cache
def _close_earlier_sections(root: Path) -> None:
    """A cache that was copied or restored may be open to all, also in sections that this run never uses."""
    for name in SECTIONS:
        with suppress(OSError):
            _secure(root / name, _OTHERS)


def _secure(folder: Path, forbidden: int) -> None:
    status = folder.stat()
    if not (is_own(status) and is_own(folder.lstat())):
        _complain(folder)
        raise PermissionError(0, "it belongs to another user")
    if status.st_mode & forbidden:
        try:
            folder.chmod(stat.S_IMODE(status.st_mode) & ~forbidden)
        except OSError:
            if status.st_mode & _OTHERS_WRITE:  # Otherwise it is a read-only copy, and good to read.
                raise


_told: set[Path] = set()


def _complain(folder: Path) -> None:
    if directory() not in _told and sys.stderr:
        _told.add(directory())
        print(
            f"wavetank: {folder} belongs to another user, so nothing in it is used; "
            "set WAVETANK_CACHE to a folder of your own",
            file=sys.stderr,
        )
