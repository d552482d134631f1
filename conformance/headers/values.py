"""The inputs of each type: every pair of its edge values, and then random ones."""

import functools
import re

import ml_dtypes
import numpy as np

ROWS = 8192
EVERY_CODE = 65536  # The rows of a case whose one input has 16 bits.
_EDGES = 64

# The names that cases use, which `outcomes` defines where C++ lacks them.
_ALIASES = {
    "signed char": "schar", "unsigned char": "uchar", "unsigned short": "ushort", "unsigned int": "uint",
    "unsigned long": "ulong", "long long": "longlong", "unsigned long long": "ulonglong",
}  # fmt: skip
_SCALARS = {
    "bool": "?", "char": "i1", "schar": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4",
    "uint": "u4", "long": "i8", "ulong": "u8", "longlong": "i8", "ulonglong": "u8", "float": "f4",
    "double": "f8", "_Float16": "f2", "__half": "f2", "__half_raw": "f2",
    **dict.fromkeys(("__bf16", "__hip_bfloat16", "__hip_bfloat16_raw", "hip_bfloat16"), ml_dtypes.bfloat16),
}  # fmt: skip
_ELEMENTS = {"float": "float", "fp16": "_Float16", "bf16": "__bf16"}
_FLOAT_EDGES = (
    *(0, 0.5, 1, 1.5, 2, 2.5, 2.7, 0.1, 100.25, 240, 248, 448, 464, 57344, 61440, 65504, 65520),
    *(2**24 + 2, 2**31, 2**32, 2**63, 2**64, 1e-21, 6e-8, np.inf),
)
_INTEGER_EDGES = (
    *(0, 1, 2, 3, 5, 7, 8, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 2049, 32767, 32768, 65504, 65520),
    *(2**23, 2**24 + 1, 2**24 + 3, 2**31 - 1, 2**31, 2**32 - 1, 2**53 + 1, 2**63 - 1, 2**63, 0xF0F0),
)


def alias(name):
    """A case's name for a type as clang prints it."""
    if vector := re.fullmatch(r"HIP_vector_type<(.+), (\d)>", name):
        return alias(vector[1]) + vector[2]
    return _ALIASES.get(name, name)


def layout(name):
    """The type of an element, and how many there are; None for a type that has no values here."""
    if name in _SCALARS:
        return np.dtype(_SCALARS[name]), 1
    if match := re.fullmatch(r"__(?:hip|hipext_ocp|amd)_fp([468])(?:x(\d+))?_(?:e\w+|storage_t)", name):
        return np.dtype("u1"), _packed_bytes(int(match[1]), int(match[2] or 1))
    if match := re.fullmatch(r"__amd_(float|fp16|bf16)x(\d+)_storage_t", name):
        return np.dtype(_SCALARS[_ELEMENTS[match[1]]]), int(match[2])
    if (match := re.fullmatch(r"(\w+)([1-4])(_raw)?", name)) and match[1] in _SCALARS:
        return np.dtype(_SCALARS[match[1]]), int(match[2])
    return None


def _packed_bytes(bits, count):
    """Up to four fp6 have a byte each, and 32 of them are padded to as much."""
    return -(-count // 2) if bits == 4 else count


def merge_nans(array, name):
    """Gives every NaN the same bits, in an array of bytes that holds this type."""
    if (shape := layout(name)) and shape[0].kind not in "biu":
        numbers = array.view(shape[0])
        with np.errstate(invalid="ignore"):
            numbers[np.isnan(numbers)] = np.nan


def inputs(types):
    """An array for each of a case's inputs."""
    if len(types) == 1 and (shape := layout(types[0]))[0].itemsize * shape[1] == 2:
        return [np.arange(EVERY_CODE, dtype="u2").view(shape[0]).reshape(EVERY_CODE, -1)]
    return [_column(name, position).copy() for position, name in enumerate(types)]


@functools.cache
def _column(name, position):
    dtype, count = layout(name)
    return np.stack([_elements(dtype, position, element) for element in range(count)], axis=1)


def _elements(dtype, position, element):
    # This generator's stream never changes, and the recorded results depend on it.
    random = np.random.RandomState([position, element])
    with np.errstate(all="ignore"):
        edges, more = _integers(dtype, random) if dtype.kind in "biu" else _floats(dtype, random)
    row = np.arange(_EDGES**2)
    chosen = (row % _EDGES, row // _EDGES, random.permutation(row) % _EDGES)[
        2 if element else min(position, 2)
    ]
    return np.concatenate([edges[chosen], more])


def _integers(dtype, random):
    count = ROWS - _EDGES**2
    edges = np.array([sign * value % 2**64 for value in _INTEGER_EDGES for sign in (1, -1)], "u8")
    more = random.randint(0, 2**64, count, "u8")
    more[::2] >>= random.randint(0, 64, count // 2, "u8")
    mask = np.uint64(1 if dtype.kind == "b" else 2**64 - 1)
    return (edges & mask).astype(dtype), (more & mask).astype(dtype)


def _floats(dtype, random):
    count, limits = ROWS - _EDGES**2, ml_dtypes.finfo(dtype)
    bits = f"u{dtype.itemsize}"
    own = [
        limits.max,
        limits.tiny,
        limits.smallest_subnormal,
        limits.tiny * 0.75,
        1 + limits.eps,
        1 - limits.epsneg,
    ]
    sizes = np.array([*_FLOAT_EDGES, *map(float, own), np.nan]).astype(dtype)
    edges = np.concatenate([sizes, -sizes])
    # A number with few digits is a tie for some narrower format, and its neighbours just miss one.
    digits = random.randint(1, 13, count)
    short = np.ldexp(random.randint(-(2**digits), 2**digits), random.randint(-20, 18, count) - digits)
    more = short.astype(dtype).view(bits) + (random.randint(-1, 2, count) * (short != 0)).astype(bits)
    more[::4] = random.randint(0, 2**64, count // 4, "u8").astype(bits)
    more[1::4] = random.uniform(-8, 8, count // 4).astype(dtype).view(bits)
    return edges, more.view(dtype)
