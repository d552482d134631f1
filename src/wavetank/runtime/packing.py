"""Arrays of ml_dtypes' floats of 8 bits and fewer. It gives each value a byte, and kernels pack them.

A packed array is bytes whose dtype has one field, named after the type inside. So it keeps its meaning in a
copy, on a device and in a .npy file.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wavetank.support.errors import LaunchError

Dtype = np.dtype[Any]

_BITS = {
    **dict.fromkeys(("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"), 8),
    **{"float8_e8m0fnu": 8, "float6_e2m3fn": 6, "float6_e3m2fn": 6, "float4_e2m1fn": 4},
}


def bits_of(dtype: Dtype) -> int | None:
    """None unless it is one of these floats."""
    return _BITS.get(dtype.name) if dtype.itemsize == 1 else None


def needs_packing(dtype: Dtype) -> bool:
    return bits_of(dtype) in (4, 6)


def named(name: str) -> Dtype:
    """One of ml_dtypes' types. That is imported late, since most launches need none."""
    import ml_dtypes

    dtype: Dtype = np.dtype(getattr(ml_dtypes, name))
    return dtype


def overflow_threshold(dtype: Dtype) -> float:
    """Halfway from the largest number to the next power of two."""
    import ml_dtypes

    finfo: Any = ml_dtypes.finfo
    limits = finfo(dtype)
    return float((float(limits.max) + 2.0**limits.maxexp) / 2)


def packed_type(dtype: Dtype) -> Dtype:
    return np.dtype([(dtype.name, np.uint8)])


def element_of(dtype: Dtype) -> Dtype | None:
    """What a packed array holds; None for any other array."""
    return named(dtype.names[0]) if dtype.itemsize == 1 and dtype.names and dtype.names[0] in _BITS else None


def pack(values: ArrayLike) -> NDArray[Any]:
    """4-bit or 6-bit floats side by side along the last axis, the first in the lowest bits."""
    array = np.atleast_1d(np.asarray(values))
    bits = _checked_bits(array.dtype, "pack")
    count, size = _whole_bytes(bits)
    if array.shape[-1] % count:
        raise LaunchError(f"{array.dtype} packs {count} at a time, but the last axis has {array.shape[-1]}")
    codes = array.view(np.uint8) & (1 << bits) - 1
    return _regrouped(codes, count, bits, size, 8).view(packed_type(array.dtype))


def unpack(data: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """The values in a packed array. Any other array is taken as bytes, and needs `dtype`."""
    array = np.ascontiguousarray(
        np.frombuffer(data, np.uint8) if isinstance(data, bytes | bytearray) else data
    )
    try:
        element = element_of(array.dtype) if dtype is None else np.dtype(dtype)
        raw = array.view(np.uint8)
    except TypeError as error:
        raise LaunchError(f"cannot unpack: {error}") from None
    if element is None:
        raise LaunchError(f"an array of {array.dtype} does not say what is packed in it; give the dtype")
    bits = _checked_bits(element, "unpack")
    count, size = _whole_bytes(bits)
    if raw.shape[-1] % size:
        raise LaunchError(f"{element} unpacks {size} bytes at a time, but the last axis has {raw.shape[-1]}")
    return _regrouped(raw, size, 8, count, bits).view(element)


def _checked_bits(dtype: Dtype, verb: str) -> int:
    if (bits := bits_of(dtype)) is None:
        raise LaunchError(f"cannot {verb} {dtype}; it takes ml_dtypes' {', '.join(_BITS)}")
    return bits


def _whole_bytes(bits: int) -> tuple[int, int]:
    """The fewest values that fill whole bytes, and those bytes."""
    return {4: (2, 1), 6: (4, 3), 8: (1, 1)}[bits]


def _regrouped(
    fields: NDArray[Any], count: int, bits: int, new_count: int, new_bits: int
) -> NDArray[np.uint8]:
    """Each `count` fields along the last axis, cut up anew."""
    words = np.zeros((*fields.shape[:-1], fields.shape[-1] // count), np.uint32)
    for index in range(count):
        words |= fields[..., index::count].astype(np.uint32) << index * bits
    result = np.empty((*words.shape[:-1], words.shape[-1] * new_count), np.uint8)
    for index in range(new_count):
        result[..., index::new_count] = words >> index * new_bits & (1 << new_bits) - 1
    return result
