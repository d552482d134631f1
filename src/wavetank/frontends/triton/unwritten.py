"""Follows what `torch.empty` and its kin leave unwritten, for kernels that run in this process.

PyTorch's own operators write such tensors unseen. So the memory starts as a pattern, which they change.
PyTorch's device needs none of this, so a script that starts to use it gets the original functions back.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation, Written
from wavetank.frontends.torch import connection, releases
from wavetank.frontends.triton import tables
from wavetank.session.python import attached

MAKERS = ("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided")
WRITERS = ("copy_", "fill_")

_BITS = "_wavetank_written"  # On a storage: its `Written`, and the size that this is for.
_LARGE = 1 << 26  # From this size on, memory is replaced with some that costs only what is written.

Function = Callable[..., Any]


_patches = ExitStack()


def follow() -> None:
    """Outside a check, the functions that it puts in place do nothing of their own."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "Tensor") or hasattr(torch.empty, "__wrapped__"):
        return
    from torch.utils._device import _device_constructors

    _device_constructors()  # It is cached, and must hold the originals.
    for name in WRITERS:
        _replace(torch.Tensor, name, marking)
    for name in MAKERS:
        _replace(torch.Tensor if name.startswith("new_") else torch, name, following)


def attach() -> None:
    """In a wrapped process, once it has imported PyTorch."""
    if attached.session().mode == "check" and not releases.has_rocm_build():
        follow()


def _replace(owner: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Pickle finds the new function under the old name, and TorchScript knows operators by identity."""
    from torch.jit._builtins import _find_builtin, _register_builtin

    new, is_module = functools.wraps(old := getattr(owner, name))(wrap(old)), isinstance(owner, ModuleType)
    new.__qualname__, new.__module__ = name if is_module else f"Tensor.{name}", "torch"
    if is_module and (operator := _find_builtin(old)):
        _register_builtin(new, operator)
    _patches.callback(*((setattr, owner, name, old) if name in vars(owner) else (delattr, owner, name)))
    setattr(owner, name, new)


def bits_of(storage: Any) -> Written | None:
    bits, size = getattr(storage, _BITS, (None, 0))
    return bits if size == storage.nbytes() else None


def following(make: Function) -> Function:
    def make_blank(*arguments: Any, **options: Any) -> Any:
        tensor = make(*arguments, **options)
        if connection.has_tensors() and not attached.is_in_block():
            _patches.close()
        elif _is_plain(tensor) and tensor.numel() and options.get("out") is None and attached.checker():
            _fill(tensor)
            _follow(tensor)
        return tensor

    return make_blank


def marking(write: Function) -> Function:
    """For a method that writes all of its tensor, which may be given the very pattern."""

    def write_and_mark(tensor: Any, *arguments: Any, **options: Any) -> Any:
        result = write(tensor, *arguments, **options)
        if _is_plain(tensor) and tensor.is_contiguous() and bits_of(storage := tensor.untyped_storage()):
            whole = Allocation("", tables.bytes_of(storage), 0, 0, written=bits_of(storage))
            written.mark(whole, tensor.storage_offset() * tensor.element_size(), tensor.nbytes)
            setattr(storage, _BITS, (whole.written, storage.nbytes()))
        return result

    return write_and_mark


def _is_plain(tensor: Any) -> bool:
    """Subclasses, such as the fake tensors of a compiler, may have no memory; nor have those of `vmap`."""
    import torch

    return (
        not torch.compiler.is_dynamo_compiling()
        and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and torch._C._has_storage(tensor)
        and not torch._is_functional_tensor(tensor)
        and (tensor.is_cpu or (tensor.is_cuda and attached.is_in_block()))
        and tensor.layout is torch.strided
    )


def _fill(tensor: Any) -> None:
    import torch

    storage = tensor.untyped_storage()
    pattern = written.blank(storage.nbytes())
    if tensor.is_cuda:
        storage.copy_(torch.from_numpy(pattern).untyped_storage())
    elif pattern.size < _LARGE:
        tables.bytes_of(storage)[:] = pattern
    else:
        memory = torch.from_numpy(pattern).untyped_storage()
        tensor.data = tensor.new(0).set_(memory, 0, tensor.shape, tensor.stride())


def _follow(tensor: Any) -> None:
    # Either half of the pattern is a NaN, but also a small integer that any program might store.
    grain = 2 if tensor.is_floating_point() and tensor.element_size() == 2 else 4
    storage = tensor.untyped_storage()
    setattr(storage, _BITS, (Written(storage.nbytes(), is_filled=True, grain=grain), storage.nbytes()))
