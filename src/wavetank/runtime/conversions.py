"""From Python's and NumPy's values to a kernel's types. Numbers convert by value, and bits never silently."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.runtime import packing
from wavetank.support.errors import LaunchError
from wavetank.support.numbers import is_printable

Dtype = np.dtype[Any]


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    if isinstance(value, np.generic | int | float):
        return f"the {type(value).__name__} {str(value)[:40] if is_printable(value) else 'given'}"
    return "None" if value is None else f"a {type(value).__name__}"


def name_of(dtype: Dtype) -> str:
    element = packing.element_of(dtype)
    return str(dtype) if element is None else f"packed {element}"


def check_plain(dtype: Dtype, what: str) -> None:
    if dtype.hasobject or dtype.kind in "UT":
        raise LaunchError(f"{what} holds Python objects or text ({dtype}), which a kernel cannot read")
    if not dtype.isnative:
        raise LaunchError(f"{what} is big-endian; convert it with .astype(dtype.newbyteorder('='))")


def _layout(dtype: Dtype, start: int = 0) -> list[tuple[int, str]]:
    """The offset and type of each number in a dtype. Signed and unsigned integers count alike, as in C."""
    if dtype.subdtype:
        item, count = dtype.base, math.prod(dtype.shape)
        return [part for index in range(count) for part in _layout(item, start + index * item.itemsize)]
    if dtype.fields:
        return sorted(part for field in dtype.fields.values() for part in _layout(field[0], start + field[1]))
    if dtype.kind == "c":
        return _layout(np.dtype((f"f{dtype.itemsize // 2}", 2)), start)
    if dtype.kind == "S":
        return _layout(np.dtype(("u1", dtype.itemsize)), start)
    return [(start, f"int{8 * dtype.itemsize}" if dtype.kind in "iub" else dtype.name)]


def holds(given: Dtype, wanted: Dtype) -> bool:
    """Whether an array of one type is also an array of the other, as floats are of float4s."""
    if given == wanted:
        return True
    ours, theirs = _layout(given), _layout(wanted)
    kinds = {kind for _, kind in ours}
    if len(kinds) == 1 and kinds == {kind for _, kind in theirs} and not (given.fields and wanted.fields):
        return True
    return given.itemsize == wanted.itemsize and (set(ours) <= set(theirs) or set(theirs) <= set(ours))


def serves(given: Dtype, wanted: Dtype) -> bool:
    """Whether a pointer takes an array. Kernels keep floats of 8 bits or fewer in integers."""
    packed = packing.element_of(given)
    if packed is None and packing.bits_of(given) is None:
        return holds(given, wanted)
    return all(
        kind.startswith("int") or kind == (given if packed is None else packed).name
        for _, kind in _layout(wanted)
    )


def fits(value: float, dtype: Dtype) -> bool:
    """Whether a float type has the number, or one that it rounds to. Some have no infinity, NaN or zero."""
    with np.errstate(all="ignore"):
        rounded = float(np.array(value, float).astype(dtype))
    if not math.isfinite(value):
        return rounded == value or (math.isnan(value) and math.isnan(rounded))
    if packing.needs_packing(dtype):  # These saturate. The tie above their largest number would round up.
        return abs(value) < packing.overflow_threshold(dtype)
    return math.isfinite(rounded)


def number(value: object, dtype: Dtype, what: str) -> NDArray[Any]:
    """One number as a scalar type. A float may round, but an integer must fit."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.generic) and value.dtype == dtype:
        return np.array(value)
    plain = value.item() if isinstance(value, np.generic) else value
    if dtype.kind in "iub":
        if not isinstance(plain, numbers.Integral):
            raise LaunchError(f"{what} takes an integer, not {describe(value)}")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= int(plain) <= high:
            raise LaunchError(f"{what} takes {low} to {high}, not {describe(value)}")
        return np.array(plain, dtype)
    if not isinstance(plain, numbers.Complex if dtype.kind == "c" else numbers.Real):
        raise LaunchError(f"{what} takes a number, not {describe(value)}")
    return _rounded(plain, dtype, what)


def _rounded(value: Any, dtype: Dtype, what: str) -> NDArray[Any]:
    try:
        exact = complex(value)
        if dtype.kind != "c" and fits(exact.real, dtype):
            return np.array(exact.real).astype(dtype)
        if dtype.kind == "c" and all(fits(part, np.finfo(dtype).dtype) for part in (exact.real, exact.imag)):
            return np.array(exact).astype(dtype)
    except OverflowError:
        pass
    raise LaunchError(f"{what} is {dtype}, which cannot hold {describe(value)}")


def to_array(data: Any, dtype: Dtype | None, what: str) -> NDArray[Any]:
    """Data for memory of a type. NumPy data must have that type; Python's numbers are converted to it."""
    if hasattr(data, "__array__") or isinstance(data, bytes | bytearray):
        array = np.asarray(data) if hasattr(data, "__array__") else np.frombuffer(data, np.uint8)
        check_plain(array.dtype, f"the data for {what}")
        if dtype is None or isinstance(data, bytes | bytearray) or holds(array.dtype, dtype):
            return array
        if array.ndim:
            raise LaunchError(f"{what} holds {dtype}, not {array.dtype}; convert the data with .astype()")
    if dtype is None or dtype.fields:
        raise LaunchError(
            f"give {what} a NumPy array or scalar, since {describe(data)} does not say its type"
        )
    items = np.array(data, object)
    return np.array([number(item, dtype, what) for item in items.flat], dtype).reshape(items.shape)
