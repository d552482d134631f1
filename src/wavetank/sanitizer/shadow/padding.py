"""Which bytes of a buffer are padding, by the types of the kernel's parameters."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import Argument
from wavetank.engine.dispatch.request import Request
from wavetank.engine.memory.allocation import Allocation

_LONGEST_PATTERN = 1 << 16


def members(request: Request) -> dict[Allocation, NDArray[np.uint8]]:
    """For each byte of an element, whether it holds data. Buffers of no known type are left out."""
    found: dict[Allocation, NDArray[np.uint8]] = {}
    for argument in request.program.kernel.quick_arguments or ():
        if argument.kind == "global_buffer" and (mask := _of_argument(argument)) is not None:
            address = int.from_bytes(request.arguments[argument.offset :][: argument.size], "little")
            if allocation := request.memory.nearest(address):
                mask = np.roll(mask, address - allocation.address)
                found[allocation] = _in_both(found.get(allocation, mask), mask)
    return found


def _in_both(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pointers of two types lead into one buffer, so a byte may be padding if it is for either."""
    length = math.lcm(len(one), len(other))
    if length > max(len(one), len(other), _LONGEST_PATTERN):
        return np.zeros(1, np.uint8)
    return np.resize(one, length) & np.resize(other, length)


def _of_argument(argument: Argument) -> NDArray[np.uint8] | None:
    dtype, name = argument.dtype, argument.type_name.rstrip("* ")
    if dtype is None:  # A struct that NumPy cannot describe may have padding anywhere.
        return np.zeros(1, np.uint8) if "*" in argument.type_name and not name.endswith("void") else None
    if dtype.itemsize <= 1:  # A pointer to bytes is often cast to something else.
        return None
    mask = _of_type(dtype)
    if name.endswith("3") and dtype.shape == (4,):
        mask[3 * dtype.base.itemsize :] = 0
    return mask


def _of_type(dtype: np.dtype[Any]) -> NDArray[np.uint8]:
    if dtype.shape:
        return np.resize(_of_type(dtype.base), dtype.itemsize)
    mask = np.full(dtype.itemsize, dtype.kind != "V", np.uint8)
    for member, offset, *_ in (dtype.fields or {}).values():
        mask[offset : offset + member.itemsize] |= _of_type(member)
    return mask
