"""Memory that several processes can map: anonymous files, and our own views of them."""

import ctypes
import fcntl
import mmap
import os
import re
import resource
import weakref
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from wavetank.support import memory_files
from wavetank.support.errors import LaunchError

TOKEN_BYTES = 8

# Nobody who is given a file may cut it short, which would crash all who have mapped it.
_SEALS = memory_files.FIXED_SIZE
_NAME = re.compile(r"/memfd:wavetank-([0-9a-f]{16})-(\w*) \(deleted\)")
_FIXED, _NO_RESERVE = 0x10, 0x4000  # Flags of mmap that Python does not name.
_CHUNK = 1 << 20

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
_libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
_libc.madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_libc.mincore.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p

Bytes = NDArray[np.uint8]


class File:
    """Its name has a random `token`, by which another process can tell it, and a `tag` for what it holds."""

    def __init__(self, number: int, size: int, token: bytes, tag: str) -> None:
        self.number, self.size, self.token, self.tag = number, size, token, tag
        self.close = weakref.finalize(self, os.close, number)

    @classmethod
    def create(cls, size: int, tag: str = "") -> "File":
        token = os.urandom(TOKEN_BYTES)
        number = memory_files.create(f"wavetank-{token.hex()}-{tag}")
        file = cls(number, size, token, tag)
        os.ftruncate(number, size)
        fcntl.fcntl(number, memory_files.ADD_SEALS, _SEALS)
        _allow_more_than(number)
        return file

    @classmethod
    def adopt(cls, number: int) -> "File | None":
        """Take over a descriptor. None, and it is closed, if `create` did not make its file."""
        with suppress(OSError):
            name = _NAME.fullmatch(os.readlink(f"/proc/self/fd/{number}"))
            is_writable = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
            if name and is_writable and fcntl.fcntl(number, memory_files.GET_SEALS) & _SEALS == _SEALS:
                _allow_more_than(number)
                return cls(number, os.fstat(number).st_size, bytes.fromhex(name[1]), name[2])
        os.close(number)
        return None

    @classmethod
    def of_process(cls, pid: int, number: int, token: bytes) -> "File | None":
        """One that a simulator has open. Linux lets only the same user's processes come by it this way."""
        path = f"/proc/{pid}/fd/{number}"
        try:
            name = _NAME.fullmatch(os.readlink(path))
            if name is None or name[1] != token.hex():  # Merely opening some other file could have effects.
                return None
            file = cls.adopt(os.open(path, os.O_RDWR | os.O_CLOEXEC | os.O_NONBLOCK | os.O_NOCTTY))
        except OSError:
            return None
        return file if file and file.token == token else None

    def view(self) -> Bytes:
        """It lasts when the file is closed. Python's own mmap would hold a descriptor of its own."""
        pages = _Pages(_map(None, self.size, mmap.MAP_SHARED, self.number, 0), self.size)
        weakref.finalize(pages, _libc.munmap, *pages.span).atexit = False
        return np.asarray(pages)

    def show_in(self, view: Bytes, offset: int = 0) -> None:
        """Put its pages in the place of those of a view, which starts a page."""
        _map(view.ctypes.data, view.nbytes, mmap.MAP_SHARED | _FIXED, self.number, offset)

    def fill(self, data: Bytes) -> None:
        """Stretches of zeros take no memory."""
        own = self.view()
        for start in range(0, len(data), _CHUNK):
            if (chunk := data[start : start + _CHUNK]).any():
                own[start : start + _CHUNK] = chunk


def detach(view: Bytes) -> None:
    """Put zeros of our own in its place, so that whoever still has the view harms nothing."""
    _map(view.ctypes.data, view.nbytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _FIXED | _NO_RESERVE, -1, 0)


def erase(view: Bytes) -> None:
    """Give its pages back to the host. They read as zeros in every process."""
    if _libc.madvise(view.ctypes.data, view.nbytes, mmap.MADV_REMOVE):
        view[:] = 0


def clear(view: Bytes) -> None:
    """Fill it with zeros. Libraries do that to gigabytes of new memory, which need not take pages for it."""
    start = -view.ctypes.data % mmap.PAGESIZE
    count = max(len(view) - start, 0) // mmap.PAGESIZE
    whole, resident = view[start:][: count * mmap.PAGESIZE], np.ones(count, np.uint8)
    _libc.mincore(whole.ctypes.data, whole.nbytes, resident.ctypes.data)
    if (resident & 1).any():  # Pages that are in use would only have to come back.
        view[:] = 0
    else:
        erase(whole)
        view[:start] = view[start + len(whole) :] = 0


def _map(address: int | None, size: int, flags: int, file: int, offset: int) -> int:
    found: int = _libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, file, offset)
    if found == -1:
        raise LaunchError(f"the host has no room for {size:,} bytes")
    return found


def _allow_more_than(number: int) -> None:
    """The usual soft limit is 1,024 descriptors, and a program may keep thousands of handles."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft // 2 < number and soft < hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * soft, hard), hard))


class _Pages:
    def __init__(self, address: int, size: int) -> None:
        self.span = address, size
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
