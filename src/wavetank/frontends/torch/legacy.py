"""The few classes whose C++ goes straight to NVIDIA's code, or is left out of a CPU build."""

import ctypes
from typing import Any

import torch

from wavetank.frontends.torch import connection

_TYPES = ("Float", "Double", "Half", "BFloat16", "Byte", "Char", "Short", "Int", "Long", "Bool")


class _TensorType(type):
    """`torch.cuda.FloatTensor` and its like. `Tensor.type` goes by the name."""

    on_cpu: Any
    dtype: Any

    def __call__(cls, *arguments: Any, device: Any = None) -> Any:
        if arguments and all(isinstance(each, int) for each in arguments):
            return torch.empty(arguments, dtype=cls.dtype, device=device or "cuda")
        if len(arguments) == 1 and isinstance(arguments[0], cls):
            return arguments[0].view_as(arguments[0])
        return cls.on_cpu(*arguments).to(device or "cuda")

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.is_cuda and value.dtype == cls.dtype


def _new_storage(cls: type, *arguments: Any, device: Any = None, **options: Any) -> Any:
    if device is None or torch.device(device).type != "cuda":
        return torch._C.StorageBase.__new__(
            cls, *arguments, **options | ({} if device is None else {"device": device})
        )
    content = arguments[0] if arguments else options.get("size", 0)
    make = torch.empty if isinstance(content, int) else torch.tensor
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return make(content, dtype=torch.uint8, device=device).untyped_storage()


def _resize_storage(storage: Any, size: int) -> Any:
    if not storage.is_cuda:
        return torch._C.StorageBase.resize_(storage, size)
    if size < 0:
        raise RuntimeError(f"Trying to resize storage to a negative size: {size}")
    connection.do("resize_storage", ctypes.c_void_p(storage._cdata), ctypes.c_size_t(size))
    return storage


def _share(storage: Any, *arguments: object) -> None:
    raise NotImplementedError("wavetank's GPU cannot share a tensor between processes; send its .cpu()")


def install() -> None:
    storages = torch.UntypedStorage
    storages.__new__, storages.resize_, storages._share_cuda_ = _new_storage, _resize_storage, _share
    for name in (f"{kind}Tensor" for kind in _TYPES):
        on_cpu = getattr(torch, name)
        members = {"on_cpu": on_cpu, "dtype": on_cpu.dtype, "layout": torch.strided, "is_cuda": True}
        setattr(torch.cuda, name, _TensorType(f"torch.cuda.{name}", (), members))
