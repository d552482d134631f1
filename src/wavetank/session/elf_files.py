"""A quick look into programs and libraries, which may be large."""

import mmap
import os
from contextlib import suppress

from wavetank.support.files import PathLike


def mentions(path: PathLike, name: bytes) -> bool:
    """Whether this is an ELF file, and has the name of a symbol or a section anywhere in it."""
    if os.path.isfile(path):
        with (
            suppress(OSError, ValueError),
            open(path, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return data[:4] == b"\x7fELF" and data.find(name) >= 0
    return False
