"""Folders in the cache, for what other programs must read as files. Like entries, they are checked."""

import atexit
import functools
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wavetank.support import cache_folder, eviction, files
from wavetank.support.errors import FileError
from wavetank.support.eviction import SEAL

Fill = Callable[[Path], None]


def kept(section: str, name: str, landmark: str, fill: Fill, *, sealed: str = "**/*") -> Path:
    """A folder that `fill` makes if it is missing or damaged. It appears whole or not at all.

    `landmark` is a pattern for a file that it must have, and `sealed` for those that must not change. If the
    cache is read-only, full or another user's, the folder lasts only as long as the process.
    """
    if found := find(section, name, landmark):
        return found
    try:
        folder = _make(cache_folder.section(section, create=True) / name, landmark, fill, sealed)
        eviction.account(eviction.folder_size(folder))
    except (OSError, FileError):
        (parent := _fallback() / section).mkdir(exist_ok=True)
        folder = _make(parent / name, landmark, fill, sealed)
    return folder


def find(section: str, name: str, landmark: str = "*") -> Path | None:
    """A folder of the cache, if it is there and whole."""
    with suppress(OSError):
        if _is_whole(folder := cache_folder.section(section) / name, landmark):
            eviction.mark_used(folder, folder.stat())
            return folder
    return None


def _make(final: Path, landmark: str, fill: Fill, sealed: str) -> Path:
    if _is_whole(final, landmark):
        return final
    eviction.sweep(final.parent)
    draft = Path(tempfile.mkdtemp(prefix=files.DRAFT_PREFIX, dir=final.parent))
    try:
        fill(draft)
        (draft / SEAL).write_text(json.dumps(_checksums(draft, sealed)))
        if not _is_whole(final, landmark):  # Or else another process was first.
            eviction.remove(final)
            draft.rename(final)
    except OSError:
        if not _is_whole(final, landmark):
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return final


def _is_whole(folder: Path, landmark: str) -> bool:
    try:
        sealed = json.loads(_own_bytes(folder / SEAL))
        return (
            cache_folder.is_own(folder.lstat())
            and any(folder.glob(landmark))
            and all(zlib.crc32(_own_bytes(folder / name)) == checksum for name, checksum in sealed.items())
        )
    except (OSError, FileError, ValueError, AttributeError):
        return False


def _own_bytes(path: Path) -> bytes:
    if not cache_folder.is_own(path.stat()):
        raise PermissionError
    return files.read_bytes(path, 1 << 40)


def _checksums(folder: Path, pattern: str) -> dict[str, int]:
    paths = (path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): zlib.crc32(path.read_bytes()) for path in paths}


@functools.cache
def _fallback() -> Path:
    folder, maker = tempfile.mkdtemp(prefix="wavetank-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == maker:  # A forked child that ends must not take it from its parent.
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
