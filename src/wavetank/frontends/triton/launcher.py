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
from wavetank.frontends.torch import device as torch_device
from wavetank.frontends.torch import unwritten
from wavetank.frontends.triton import intents
from wavetank.frontends.triton.intents import Description, Parameter, tensor_of
from wavetank.runtime import Device, Kernel, foreign
from wavetank.runtime.arguments import Pointer
from wavetank.sanitizer.intent import Intent
from wavetank.session.python import attached
from wavetank.support.errors import LaunchError

_SCALARS: dict[str, Any] = {
    **{f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}").type for sign in "iu" for bits in (8, 16, 32, 64)},
    **{"i1": np.int8, "u1": np.uint8, "fp16": np.float16, "bf16": ml_dtypes.bfloat16},
    **{"f32": np.float32, "fp32": np.float32, "fp64": np.float64},
}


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
        self._metadata, self._source = metadata, source
        self._description: Description | None = None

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
            launch.intent = self._intent(parameters[:-2])
            attached.session().perform(launch, arguments)

    def _intent(self, parameters: list[Parameter]) -> Intent | None:
        session = attached.session()
        misplaced = [name for name, _, value in parameters if torch_cuda.is_on_host(tensor_of(value))]
        if session.mode != "check":
            for name in misplaced:
                session.notice(f"{self._metadata.name}: {intents.misplacement(name)}")
            return None
        if self._description is None:
            self._description = Description(self._source, self._metadata, parameters)
        line, uses = torch_device.current_stream().line, self._description.uses(parameters)
        for sentence in torch_device.ORDER.launch(line, self._metadata.name, uses):
            attached.leave_out(sentence)
        return self._description.intent(parameters, misplaced)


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
    if (tensor := tensor_of(value)) is None:
        raise LaunchError(f"argument '{name}' takes a PyTorch tensor, not a {type(value).__name__}")
    if tensor.device.type != "cpu":
        raise LaunchError(
            f"argument '{name}' is on {tensor.device}, but the simulator takes tensors on the CPU"
        )
    # A view's kernel can reach all of its storage, as on a GPU.
    data, dtype = _bytes(tensor.untyped_storage()), foreign.dtype_of(tensor)
    typed = data if dtype is None or data.size % dtype.itemsize else data.view(dtype)
    return Pointer(typed, tensor.storage_offset() * tensor.element_size())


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
        allocation.written = unwritten.bits_of(storage)
        mappings.callback(device.memory.release, allocation)
