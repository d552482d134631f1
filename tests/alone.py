"""For tests that measure the memory of a process."""

import ctypes
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

_PR_SET_THP_DISABLE = 41


def _use_small_pages():
    """Linux fills sparse regions up to huge pages in the background: up to 16 MiB every ten seconds."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def alone(function, *arguments):
    """Call it in a new process, where what earlier tests have left can neither add to a leak nor hide one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _use_small_pages) as pool:
        return pool.submit(function, *arguments).result()
