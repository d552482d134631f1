"""Reading users' files and writing our own, with errors that name the file.

What a user has us write goes through `output_files`.
"""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import webencodings

from wavetank.support.errors import FileError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 64 << 20
DRAFT_PREFIX = ".wavetank-"


@contextmanager
def reporting(verb: str, path: PathLike) -> Iterator[None]:
    """Turn the system's error into "cannot `verb` `path`", with its cause."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).lower()
        raise FileError(f"cannot {verb} {path}: {reason}") from None


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The contents of a regular file of at most `limit` bytes."""
    with reporting("read", path):
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError(f"cannot read {path}: it is not a regular file")
        if status.st_size > limit:
            raise FileError(f"cannot read {path}: it has {status.st_size:,} bytes; the limit is {limit:,}")
        return Path(path).read_bytes()


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    """A text file as any editor saves it, with plain newlines and no byte-order mark."""
    return decode_text(read_bytes(path, limit))


def decode_text(data: bytes) -> str:
    """UTF-8, or what a byte-order mark names. Any other byte becomes U+FFFD."""
    text, _ = webencodings.decode(data, "utf-8")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole. `mode` is that of a new file."""
    with reporting("write", path):
        target = Path(os.path.realpath(path))
        draft = target.with_name(f"{DRAFT_PREFIX}{os.urandom(8).hex()}.tmp")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                with suppress(OSError):  # A private file stays private. Who may read a program may run it.
                    old = stat.S_IMODE(target.stat().st_mode)
                    os.chmod(draft, old & 0o666 | old >> 2 & mode & 0o111)
                yield stream
            os.replace(draft, target)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_bytes(path: PathLike, data: bytes, mode: int = 0o666) -> None:
    """Write a file atomically."""
    with replacing(path, mode) as stream:
        stream.write(data)
