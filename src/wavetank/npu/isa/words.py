"""BF16 values, and how rows of them lie in 128-bit words."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavetank.npu.errors import OperandError

WORD_BYTES = 16
WORD_ELEMENTS = 8
BLOCK = 32  # Inputs that share an exponent, and weights in a beat.
EXPONENT_MASK = 0x7F80

Bits = NDArray[np.uint16]
Floats = NDArray[np.float32]


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def row_words(elements: int) -> int:
    return ceil_div(elements, WORD_ELEMENTS)


def numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    """An array of real numbers, or an error that names the argument."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise OperandError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "iuf" and array.dtype != ml_dtypes.bfloat16:
        raise OperandError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def floats(name: str, values: ArrayLike) -> Floats:
    with np.errstate(over="ignore"):
        return numbers(name, values).astype(np.float32, copy=False)


def to_bf16(values: ArrayLike) -> Bits:
    """The bits of each value, rounded to binary32 and then to BF16, to nearest with ties to even."""
    with np.errstate(over="ignore", invalid="ignore"):
        return floats("values", values).astype(ml_dtypes.bfloat16).view(np.uint16)


def from_bf16(bits: ArrayLike) -> Floats:
    """The float32 value of each BF16 bit pattern."""
    array = numbers("bits", bits)
    if array.dtype != np.uint16 and (array.dtype.kind not in "iu" or ((array < 0) | (array > 0xFFFF)).any()):
        raise OperandError("BF16 bit patterns must be integers from 0 to 0xFFFF")
    values: Floats = array.astype(np.uint16, copy=False).view(ml_dtypes.bfloat16).astype(np.float32)
    return values


def first_non_finite(bits: Bits) -> tuple[int, ...] | None:
    """The index of the first infinity or NaN."""
    special = (bits & EXPONENT_MASK) == EXPONENT_MASK
    return tuple(map(int, np.unravel_index(special.argmax(), bits.shape))) if special.any() else None


def pad_columns(rows: NDArray[Any], multiple: int) -> NDArray[Any]:
    """A contiguous matrix whose rows are filled up with zeros to a multiple of `multiple` elements."""
    count, width = rows.shape
    if width % multiple == 0:
        return np.ascontiguousarray(rows)
    padded = np.zeros((count, ceil_div(width, multiple) * multiple), rows.dtype)
    padded[:, :width] = rows
    return padded


def pack_rows(rows: Bits) -> Bits:
    """The words of a matrix, each row starting on a word boundary."""
    return pad_columns(rows, WORD_ELEMENTS).reshape(-1, WORD_ELEMENTS)


def unpack_rows(memory: Bits, address: int, count: int, width: int) -> Bits:
    """A view of the matrix that starts at `address`."""
    return memory[address : address + count * row_words(width)].reshape(count, -1)[:, :width]
