"""Tensors that a kernel in this process reaches through a table of pointers, and not as an argument."""

import ctypes
import gc
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_TABLE = 1 << 20
_HOST_ADDRESSES = range(1 << 22, 1 << 47)


def bytes_of(storage: Any) -> NDArray[np.uint8]:
    return np.frombuffer((ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def storages_behind(values: Iterable[Any]) -> list[Any]:
    """Those that hold an address which one of these numbers or tensors of 64-bit integers has."""
    import torch

    parts = [np.zeros(0, np.int64)]
    for value in values:
        if isinstance(value, int) and value in _HOST_ADDRESSES:
            parts.append(np.array([value]))
        elif _is_plain(torch, value) and value.dtype in (torch.int64, torch.uint64):
            data = bytes_of(value.untyped_storage())[8 * value.storage_offset() :][: 8 * _LONGEST_TABLE]
            parts.append(data[: len(data) // 8 * 8].view(np.int64))
    words = np.concatenate(parts)
    if not len(
        words := _mapped(np.unique(words[(words >= _HOST_ADDRESSES.start) & (words < _HOST_ADDRESSES.stop)]))
    ):
        return []
    storages = (each.untyped_storage() for each in gc.get_objects() if _is_plain(torch, each))
    by_start = {each.data_ptr(): each for each in storages}
    return [
        each for start, each in by_start.items() if np.ptp(words.searchsorted([start, start + each.nbytes()]))
    ]


def _mapped(words: Any) -> Any:
    """Most large integers are no addresses, and the search for tensors is slow."""
    if sys.platform != "linux" or not len(words):
        return words
    with open("/proc/self/maps") as maps:
        edges = [int(edge, 16) for line in maps for edge in line.partition(" ")[0].split("-")]
    return words[np.searchsorted(edges, words, "right") % 2 == 1]


def _is_plain(torch: Any, value: Any) -> bool:
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and torch._C._has_storage(value)
        and not torch._is_functional_tensor(value)
        and not value.is_meta
    )
