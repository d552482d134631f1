"""From the arguments of a Triton kernel to a launch."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import ml_dtypes
import numpy as np
import triton
from numpy.typing import NDArray
from triton.backends import driver as descriptors

from wavetank.binary import CodeObject, KernelInfo
from wavetank.frontends.torch import cuda as torch_cuda
from wavetank.runtime import Device, Kernel
from wavetank.runtime.arguments import Pointer
from wavetank.session.python import attached
from wavetank.support.errors import LaunchError

_SCALARS: dict[str, Any] = {
    **{f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}").type for sign in "iu" for bits in (8, 16, 32, 64)},
    **{"i1": np.int8, "u1": np.uint8, "fp16": np.float16, "bf16": ml_dtypes.bfloat16},
    **{"f32": np.float32, "fp32": np.float32, "fp64": np.float64},
}

Parameter = tuple[str, str, Any]  # Its name, Triton's name of its type, and its value.


class Function:
    """A compiled kernel. Triton keeps it for a kind of chip, so it may meet several devices."""

    def __init__(self, code: CodeObject, info: KernelInfo) -> None:
        self._code, self._info = code, info
        self._kernel: Kernel | None = None

    def on(self, device: Device, names: list[str]) -> Kernel:
        """Triton's code objects do not name their parameters, but findings should."""
        if self._kernel is None or self._kernel.module.device is not device:
            self._kernel = Kernel(device.load(self._code), self._code, self._info.named(names))
        return self._kernel


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        names = getattr(getattr(source, "fn", None), "arg_names", ())
        self._signature = [
            (key if isinstance(key, str) else names[key] if key < len(names) else f"arg{key}", kind)
            for key, kind in source.signature.items()
        ]
        self._metadata = metadata

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: object,
        function: Function,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *values: object,
    ) -> None:
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if x * y * z > 0:
            self._launch((int(x), int(y), int(z)), function, values)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(self, grid: tuple[int, int, int], function: Function, values: tuple[object, ...]) -> None:
        metadata, device = self._metadata, triton.runtime.driver.active.device
        if len(values) != len(self._signature):
            raise LaunchError(
                f"{metadata.name} takes {len(self._signature)} arguments, but got {len(values)}"
            )
        pairs = zip(self._signature, values, strict=True)
        parameters = [each for (name, kind), value in pairs for each in _flatten(name, kind, value)]
        for purpose in ("global_scratch", "profile_scratch"):
            size = getattr(metadata, f"{purpose}_size", 0) * math.prod(grid)
            parameters.append((purpose, "*i8", np.zeros(size, np.uint8) if size else None))
        kernel = function.on(device, [name for name, _, _ in parameters])
        launch = kernel[grid, metadata.num_warps * metadata.warp_size, metadata.shared]
        if metadata.launch_cooperative_grid and math.prod(grid) > launch.occupancy.resident_groups:
            raise LaunchError(
                f"a cooperative launch of {metadata.name} can have {launch.occupancy.resident_groups:,} "
                f"programs on {device.name}, not {math.prod(grid):,}"
            )
        arguments = [_argument(*parameter) for parameter in parameters]
        with device.lock, ExitStack() as mappings:
            for storage in torch_cuda.exposed_storages():
                _map_in_place(device, storage, mappings)
            attached.session().perform(launch, arguments)


def _flatten(name: str, kind: Any, value: Any) -> Iterator[Parameter]:
    if isinstance(kind, tuple):
        for index, (inner, member) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{index}]", inner, member)
    elif kind.startswith("tensordesc"):
        kinds = descriptors.expand_signature([kind], None, "tensordesc")
        for inner, member in zip(kinds, descriptors.decompose_descriptor(value), strict=True):
            yield name, inner, member
    elif kind != "constexpr":
        yield name, kind, value


def _argument(name: str, kind: str, value: Any) -> object:
    if not kind.startswith("*"):
        with np.errstate(over="ignore"):
            scalar = _SCALARS[kind](value)
        return scalar.view(f"u{scalar.itemsize}")
    if value is None or isinstance(value, np.ndarray):
        return value
    if isinstance(value, int):
        return np.uint64(value)
    tensor = getattr(value, "base", value)  # `triton.reinterpret` wraps a tensor.
    if not hasattr(tensor, "untyped_storage"):
        raise LaunchError(f"argument '{name}' takes a PyTorch tensor, not a {type(value).__name__}")
    if tensor.device.type != "cpu":
        raise LaunchError(
            f"argument '{name}' is on {tensor.device}, but the simulator takes tensors on the CPU"
        )
    # A view's kernel may reach all of its storage, as on a GPU.
    storage = tensor.untyped_storage()
    return Pointer(_bytes(storage), tensor.storage_offset() * tensor.element_size())


def _bytes(storage: Any) -> NDArray[np.uint8]:
    return np.frombuffer((ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def _map_in_place(device: Device, storage: Any, mappings: ExitStack) -> None:
    """A script that has read `data_ptr()` may have put it in a table of pointers."""
    start, size = storage.data_ptr(), storage.nbytes()
    taken = (each for each in device.memory.allocations if each.address < start + size)
    if size and not any(start < each.address + each.size for each in taken):
        allocation = device.memory.map(
            f"the tensor at {start:#x}", _bytes(storage), address=start, gpu=device.gpu.number
        )
        mappings.callback(device.memory.release, allocation)
