"""Arrays in .npy files and in raw binary ones."""

import io
import os
import warnings
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.runtime import packing
from wavetank.support import files, output_files
from wavetank.support.errors import FileError

Array = NDArray[Any]

RAW_SUFFIXES = (".bin", ".raw")
_MAGIC = b"\x93NUMPY"
_E5M2_HEADER = b"{'descr': '<f1'"  # What np.save writes for that type, and np.load refuses.


def host_memory() -> int:
    """The most bytes that an array may have: more would get the process killed as it is filled."""
    if not hasattr(os, "sysconf"):
        return 1 << 40
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def read_npy(path: str) -> Array:
    """The array that np.load would give, laid out as a kernel expects: row-major and little-endian."""
    return _from_npy(files.read_bytes(path, host_memory() // 2), path)


def _from_npy(data: bytes, path: str) -> Array:
    if not data.startswith(_MAGIC):
        what = "an .npz archive; save one array with np.save" if data.startswith(b"PK") else "not a .npy file"
        raise FileError(f"cannot read {path}: it is {what if data else 'empty'}")
    if is_e5m2 := data.startswith(_E5M2_HEADER, 10):
        data = data.replace(b"<f1", b"|V1", 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            array: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception:  # NumPy's header parser lets many kinds of error out.
        reason = "it holds Python objects" if _holds_objects(data) else "it is damaged or cut short"
        raise FileError(f"cannot read {path}: {reason}") from None
    if array.dtype == np.dtype("V2"):  # How np.save stores bfloat16, which the format has no name for.
        array = array.view(packing.named("bfloat16"))
    element = packing.named("float8_e5m2") if is_e5m2 else packing.element_of(array.dtype)
    if element is not None and not packing.needs_packing(element):
        array = array.view(element)
    if array.dtype.kind not in "biufcV":
        raise FileError(f"cannot read {path}: it holds {array.dtype.name}, and not numbers")
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.require(array, native, ["C", "W"])


def _holds_objects(data: bytes) -> bool:
    """Whether the header of a .npy file is whole, and its type is one that only a pickle can hold."""
    stream, npy = io.BytesIO(data), np.lib.format
    try:
        with warnings.catch_warnings(action="ignore"):
            is_first = npy.read_magic(stream) == (1, 0)
            _, _, dtype = npy.read_array_header_1_0(stream) if is_first else npy.read_array_header_2_0(stream)
    except Exception:
        return False
    return dtype.hasobject


def read_raw(path: str, array: Array) -> None:
    """Fill an array with a file's bytes. For narrow floats, whose type np.save drops, .npy will do too."""
    data, element = files.read_bytes(path, host_memory() // 2), packing.element_of(array.dtype)
    if data.startswith(_MAGIC) and (element is not None or packing.bits_of(array.dtype)):
        saved = _from_npy(data, path)
        if saved.dtype == np.dtype("V1") and element is not None:
            saved = packing.pack(saved.view(element))
        if saved.dtype in (array.dtype, np.dtype("V1")):
            data = saved.tobytes()
    if len(data) != array.nbytes:
        hint = "; a .npy file needs no type or shape: give its name alone" if data.startswith(_MAGIC) else ""
        raise FileError(f"{path} has {len(data):,} bytes, and the array takes {array.nbytes:,}{hint}")
    array.reshape(-1).view(np.uint8)[:] = np.frombuffer(data, np.uint8)


def check_format(path: str) -> None:
    if PurePath(path).suffix.lower() not in (".npy", *RAW_SUFFIXES):
        raise FileError(
            f"cannot write {path}: the suffix chooses the format, "
            "and must be .npy, or .bin for raw bytes, or .png"
        )


def write(path: str, array: Array, overwrite: bool = False) -> None:
    with output_files.writing(path, output_files.ARRAY, overwrite=overwrite) as stream:
        if PurePath(path).suffix.lower() not in RAW_SUFFIXES:
            named = array.view(packing.packed_type(array.dtype)) if packing.bits_of(array.dtype) else array
            np.lib.format.write_array(stream, named, allow_pickle=False)
        else:
            stream.write(array.reshape(-1).view(np.uint8).data)
