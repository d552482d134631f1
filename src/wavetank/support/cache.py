"""The on-disk cache of everything that we build. It is an optimisation: losing it is never an error."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wavetank.support import cache_folder, eviction, files
from wavetank.support.errors import FileError

_DIGEST_BYTES = hashlib.sha256().digest_size
_MAX_ENTRY_BYTES = 1 << 31
_PACKAGE = Path(__file__).parent.parent


def key(*parts: str | bytes) -> str:
    """A name that changes whenever one of the parts does."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


@functools.cache
def source_key(*packages: str) -> str:
    """A key for the source and the tables of these wavetank packages, so that no stale build is ever used."""
    return key(*(part for name in packages for source in _sources(name).items() for part in source))


def _sources(package: str) -> dict[str, bytes]:
    """By name. Emitters read the ISA's tables, while chip files are data that no build depends on."""
    found = {}
    for folder, folders, names in os.walk(_PACKAGE / package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".txt"))):
            found[path.relative_to(_PACKAGE).as_posix()] = path.read_bytes()
    return found


@functools.cache
def code_key(file: str) -> str:
    """A key for the native code that a Python file defines: its package and all that that imports from us."""
    path = Path(file)
    found: set[str] = set()
    inside = path.is_relative_to(_PACKAGE)
    pending = {path.relative_to(_PACKAGE).parts[0]} if inside else _imports([path])
    while pending:
        found |= pending
        pending = {name for package in pending for name in _package_imports(package)} - found
    return key(b"" if inside else path.read_bytes(), *(source_key(name) for name in sorted(found)))


@functools.cache
def _package_imports(package: str) -> set[str]:
    return _imports((_PACKAGE / package).rglob("*.py"))


def _imports(paths: Iterable[Path]) -> set[str]:
    text = b"\n".join(path.read_bytes() for path in paths).decode()
    lines = re.findall(
        r"wavetank(?:(?<=from wavetank)|(?<=import wavetank))(?:\.(\w+)| import (\([^)]*|.*))", text
    )
    named = {name for package, names in lines for name in re.findall(r"\w+", package or names)}
    return {name for name in named if (_PACKAGE / name).is_dir()}


def read(section: str, name: str) -> bytes | None:
    """An entry, or None if it is missing, damaged or another user's."""
    try:
        path = cache_folder.section(section) / name
        if not cache_folder.is_own(status := path.lstat()):
            return None
        stored = files.read_bytes(path, _MAX_ENTRY_BYTES)
    except (OSError, FileError):
        return None
    eviction.mark_used(path, status)
    digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return data if _digest(section, name, data) == digest else None


def write(section: str, name: str, data: bytes) -> None:
    """Store an entry atomically, if the cache can be written at all. Its name ends in a `key`."""
    with suppress(OSError, FileError):
        path = cache_folder.section(section, create=True) / name
        eviction.sweep(path.parent)
        eviction.remove(path)  # It may be a folder, or a link that leads out of the cache.
        files.write_bytes(path, _digest(section, name, data) + data, 0o600)
        eviction.account(_DIGEST_BYTES + len(data))


def _digest(section: str, name: str, data: bytes) -> bytes:
    """It covers the entry's place, so a whole entry under another name, or for another CPU, is damage too."""
    return hashlib.sha256(f"{section}/{name}\0".encode(errors="surrogatepass") + data).digest()
