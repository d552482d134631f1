"""Linux's files in memory. conda's Python is built for a C library that lacks their calls."""

import ctypes
import functools
import os

# From linux/memfd.h and linux/fcntl.h.
_CLOSE_ON_EXEC, _ALLOW_SEALING = 1, 2
ADD_SEALS, GET_SEALS = 1033, 1034
FIXED_SIZE = 7  # The seals against shrinking, growing, and further seals.


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def create(name: str) -> int:
    """Returns its descriptor."""
    number = _c_library().memfd_create(os.fsencode(name), _CLOSE_ON_EXEC | _ALLOW_SEALING)
    if number < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(number)
