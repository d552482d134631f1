"""Other libraries' arrays as NumPy arrays over the same memory."""

import functools
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.runtime import packing
from wavetank.support.errors import LaunchError

RAW_BYTES = (bytes, bytearray, mmap.mmap)  # These have no element type, so they suit any pointer.
_TORCH_FP4 = "float4_e2m1fn_x2"  # Two in each byte.


def is_tensor(value: object) -> bool:
    """Whether it is an array of PyTorch or another library with DLPack."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def view(value: Any, what: str) -> NDArray[Any] | None:
    """None if the value is no array at all."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, np.generic):  # A NumPy scalar has a buffer too.
        return None
    try:
        if (torch := _imported_torch()) and isinstance(value, torch.Tensor):
            return _of_torch(value, torch)
        if is_tensor(value):
            return _of_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"{what} cannot share the memory of a {type(value).__name__}: {error}") from None
    try:
        return np.asarray(memoryview(value))
    except (BufferError, TypeError, ValueError, NotImplementedError):
        return None


def extent(array: NDArray[Any], source: object) -> tuple[int, range]:
    """Where an array lies on the host, and the whole of which it is a view. It was made from `source`."""
    start = array.ctypes.data
    owner: object = array.base
    if owner is None and source is array:
        return start, range(start, start + array.nbytes)
    torch = _imported_torch()
    if torch and isinstance(source, torch.Tensor) and not array.size:  # PyTorch gives NumPy no address then.
        owner = source
        start = source.untyped_storage().data_ptr() + source.storage_offset() * array.itemsize
    first, end = start, start + array.nbytes
    while owner is not None:
        low, high, owner = _bounds(owner, torch)
        if low <= first and end <= high:
            first, end = low, high
    return start, range(first, end)


def dtype_of(tensor: Any) -> np.dtype[Any] | None:
    """NumPy's type for the elements of a PyTorch tensor, if it has one."""
    return _dtype_named(str(tensor.dtype).removeprefix("torch."))


@functools.cache
def _dtype_named(name: str) -> np.dtype[Any] | None:
    import ml_dtypes

    if name == _TORCH_FP4:
        return packing.packed_type(packing.named("float4_e2m1fn"))
    is_narrow = name.startswith(("bfloat", "float8"))
    scalar = getattr(ml_dtypes if is_narrow else np, name, None)
    return None if scalar is None else np.dtype(scalar)


def _bounds(owner: Any, torch: Any) -> tuple[int, int, object]:
    """The start and the end of an object's memory, if it tells, and whom it has that from."""
    if torch and isinstance(owner, torch.Tensor):
        storage = owner.untyped_storage()
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes(), None
    if isinstance(owner, np.ndarray):
        start = owner.ctypes.data
        return start, start + (owner.nbytes if owner.flags.forc else 0), owner.base
    lender = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    try:
        array = np.frombuffer(owner, np.uint8)
    except (BufferError, TypeError, ValueError):
        return 0, 0, lender
    return array.ctypes.data, array.ctypes.data + array.nbytes, lender


def _of_torch(tensor: Any, torch: Any) -> NDArray[Any]:
    """NumPy's DLPack lacks the narrow floats, so they cross as integers."""
    if tensor.device.type != "cpu":
        raise ValueError(f"it is on {tensor.device}, and not on the CPU")
    name = str(tensor.dtype).removeprefix("torch.")
    if not name.startswith(("bfloat", "float8", _TORCH_FP4)):
        return np.asarray(tensor.detach().numpy())
    if (dtype := _dtype_named(name)) is None:
        raise ValueError(f"ml_dtypes has no {name}")
    bits = tensor.detach().view(torch.int16 if tensor.element_size() == 2 else torch.uint8)
    return np.asarray(bits.numpy().view(dtype))


def _of_dlpack(value: Any) -> NDArray[Any]:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        if not hasattr(value, "__array__"):
            raise
        return np.asarray(value, copy=False)


def _imported_torch() -> Any:
    """None unless the user's program has imported it: only then are there tensors, and it loads slowly."""
    return sys.modules.get("torch")
