"""Keeps the cache within its size limit, by removing what was used longest ago."""

import functools
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wavetank.support import cache_folder, files
from wavetank.support.errors import Error

VARIABLE = "WAVETANK_CACHE_MIB"
DEFAULT_MIB = 4096
SEAL = ".checksums"  # Every folder that we keep has one.

_BLOCK = 4096
_KEYED = re.compile(r".*[0-9a-f]{32}")
_LEDGER = "written-"
_SLACK = 10  # A trim leaves a tenth of the limit free, and the next comes when that much has been written.
_RECENT_SECONDS = 3600
_DRAFT_SECONDS = 24 * 3600  # No build takes as long, so an older draft is a killed process's.
_DOWNLOADED = "device-libs"


class Item(NamedTuple):
    """An entry, a folder or a draft."""

    used: float
    size: int
    section: str
    path: Path


def limit() -> int:
    """In bytes."""
    text = os.environ.get(VARIABLE) or str(DEFAULT_MIB)
    if not re.fullmatch(r"0*[1-9][0-9]{0,9}", text.strip()):
        raise Error(f"{VARIABLE} is {text!r}; it takes a whole number of MiB from 1, such as {DEFAULT_MIB}")
    return int(text) << 20


def mark_used(path: Path, status: os.stat_result) -> None:
    """Access times are often switched off, so the time of the last change stands for that of the last use."""
    if status.st_mtime < time.time() - _RECENT_SECONDS / 60:
        with suppress(OSError):
            os.utime(path)


def account(size: int) -> None:
    """Note that so many bytes were added, and trim if it is time.

    Listing the cache is slow, so processes keep count in one file, with a byte for each block.
    """
    most = limit()
    with suppress(OSError):
        ledger = cache_folder.section("support", create=True) / f"{_LEDGER}{most}"
        with open(ledger, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            is_first = not stream.tell()
            stream.write(bytes(_blocks(size)))
            if is_first or stream.tell() * _BLOCK > most // _SLACK:
                stream.truncate(1)
                _trim(most - most // _SLACK, ledger)


def _trim(room: int, ledger: Path) -> None:
    for other in ledger.parent.glob(f"{_LEDGER}*"):
        if other != ledger:  # It has missed what was written under this limit.
            remove(other)
    found = sorted(items())
    excess = sum(item.size for item in found) - room
    for item in found:
        if excess > 0 and _may_go(item):
            remove(item.path)
            excess -= item.size


def _may_go(item: Item) -> bool:
    """An offline user cannot download again, and a folder that was just used may be in use still."""
    idle = time.time() - item.used
    if item.path.name.startswith(files.DRAFT_PREFIX):
        return idle > _DRAFT_SECONDS
    if item.section == _DOWNLOADED and not _KEYED.fullmatch(item.path.name):
        return False
    return idle > _RECENT_SECONDS or not item.path.is_dir()


def items() -> Iterator[Item]:
    for name in cache_folder.SECTIONS:
        with suppress(OSError):
            yield from _items(name, cache_folder.section(name))


def _items(section: str, folder: Path) -> Iterator[Item]:
    for entry in list(os.scandir(folder)):
        with suppress(OSError):  # Another process has removed it.
            path, status = Path(entry.path), entry.stat(follow_symlinks=False)
            is_draft = entry.name.startswith(files.DRAFT_PREFIX)
            if not entry.is_dir(follow_symlinks=False):
                if is_draft or _KEYED.fullmatch(entry.name):
                    yield Item(status.st_mtime, _blocks(status.st_size) * _BLOCK, section, path)
            elif is_draft or (path / SEAL).exists():
                yield Item(status.st_mtime, folder_size(path), section, path)
            elif folder.name == "native":  # It has a folder for each kind of CPU.
                yield from _items(section, path)


def folder_size(folder: Path) -> int:
    return sum(_blocks(path.lstat().st_size) for path in folder.rglob("*")) * _BLOCK


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


@functools.cache
def sweep(folder: Path) -> None:
    """Remove the drafts that killed processes have left in a folder."""
    oldest = time.time() - _DRAFT_SECONDS
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(files.DRAFT_PREFIX) and (folder / name).lstat().st_mtime < oldest:
                remove(folder / name)


def remove(path: Path) -> None:
    """Whatever is there, if it can be removed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
