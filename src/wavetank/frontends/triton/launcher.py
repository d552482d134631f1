"""From the arguments of a Triton kernel to a launch."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import ml_dtypes
import numpy as np
import triton
from triton.backends import driver as descriptors

from wavetank.binary import CodeObject, KernelInfo
from wavetank.frontends.torch import connection, kernels
from wavetank.frontends.torch.messages import Launch
from wavetank.frontends.triton import tables, unwritten
from wavetank.frontends.triton.intents import Description, Parameter, tensor_of
from wavetank.runtime import Device, Kernel, foreign
from wavetank.runtime.arguments import Pointer
from wavetank.sanitizer.intent import Intent
from wavetank.session.python import attached
from wavetank.support.errors import LaunchError

Grid = tuple[int, int, int]

_MOVE = 'Make the tensor with device="cuda", or pass its .cuda().'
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
        self._number: int | None = None

    def on(self, device: Device, names: list[str]) -> Kernel:
        """Triton's code objects do not name their parameters, but findings should."""
        if self._kernel is None or self._kernel.module.device is not device:
            self._kernel = Kernel(device.load(self._code), self._code, self._info.named(names))
        return self._kernel

    def number(self, names: list[str]) -> int:
        """On PyTorch's device."""
        if self._number is None:
            self._number = kernels.load(self._code, self._info, names)
        return self._number

    def pack(self, values: list[bytes]) -> bytes:
        segment = bytearray()
        slots = (each for each in self._info.stated_arguments or () if not each.hidden)
        for slot, value in zip(slots, values, strict=True):
            segment += bytes(slot.offset - len(segment)) + value[: slot.size]
        return bytes(segment)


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
        stream: int,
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
            self._launch((int(x), int(y), int(z)), stream, function, values)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(self, grid: Grid, stream: int, function: Function, values: tuple[object, ...]) -> None:
        if len(values) != len(self._signature):
            raise LaunchError(
                f"{self._metadata.name} takes {len(self._signature)} arguments, but got {len(values)}"
            )
        pairs = zip(self._signature, values, strict=True)
        parameters = [each for (name, kind), value in pairs for each in _flatten(name, kind, value)]
        if triton.runtime.driver.active.launches_here:
            self._launch_here(grid, function, parameters)
        else:
            self._launch_in_stream(grid, stream, function, parameters)

    def _scratch(self, grid: Grid, zeros: Callable[[int], Any]) -> Iterator[Parameter]:
        for purpose in ("global_scratch", "profile_scratch"):
            size = getattr(self._metadata, f"{purpose}_size", 0) * math.prod(grid)
            yield purpose, "*i8", zeros(size) if size else None

    def _launch_in_stream(self, grid: Grid, stream: int, function: Function, own: list[Parameter]) -> None:
        import torch

        metadata = self._metadata
        parameters = [
            *own,
            *self._scratch(grid, lambda size: torch.zeros(size, dtype=torch.int8, device="cuda")),
        ]
        message = Launch(
            function.number([name for name, _, _ in parameters]),
            grid,
            metadata.num_warps * metadata.warp_size,
            metadata.shared,
            stream,
            function.pack([_packed(metadata.name, index, *each) for index, each in enumerate(parameters)]),
            metadata.launch_cooperative_grid,
            self._intent(own, is_here=False),
        )
        kernels.launch(message)

    def _launch_here(self, grid: Grid, function: Function, own: list[Parameter]) -> None:
        metadata, device = self._metadata, triton.runtime.driver.active.device
        parameters = [*own, *self._scratch(grid, lambda size: np.zeros(size, np.uint8))]
        kernel = function.on(device, [name for name, _, _ in parameters])
        launch = kernel[grid, metadata.num_warps * metadata.warp_size, metadata.shared]
        if metadata.launch_cooperative_grid:
            launch.check_cooperative()
        tensors = [tensor for _, _, value in own if (tensor := tensor_of(value)) is not None]
        with (
            kernels.borrowing([each.untyped_storage() for each in tensors]),
            device.lock,
            ExitStack() as mappings,
        ):
            reached = tables.storages_behind(value for _, _, value in own) if tensors else []
            mappings.enter_context(kernels.borrowing(reached))
            arguments = [_argument(*parameter) for parameter in parameters]
            for storage in reached:
                _map_in_place(device, storage, mappings)
            launch.intent = self._intent(own, is_here=True)
            attached.session().perform(launch, arguments)

    def _intent(self, parameters: list[Parameter], is_here: bool) -> Intent | None:
        if attached.session().mode != "check":
            return None
        if self._description is None:
            self._description = Description(self._source, self._metadata, parameters)
        return self._description.intent(parameters, is_here)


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


def _scalar(kind: str, value: Any) -> Any:
    with np.errstate(over="ignore"):
        scalar = _SCALARS[kind](value)
    return scalar.view(f"u{scalar.itemsize}")


def _packed(kernel: str, index: int, name: str, kind: str, value: Any) -> bytes:
    """The errors are those of Triton's own driver."""
    if not kind.startswith("*"):
        return bytes(_scalar(kind, value).tobytes())
    if value is None or isinstance(value, int):
        return int(value or 0).to_bytes(8, "little")
    if not hasattr(value, "data_ptr"):
        raise TypeError(f"Pointer argument '{name}' must be either uint64 or have data_ptr method")
    tensor, address = tensor_of(value), int(value.data_ptr())
    if address and tensor is not None and not (tensor.is_cuda or tensor.is_pinned()):
        error = f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)"
        kernels.report_misuse(
            kernel, f"argument '{name}'", f"is a CPU tensor, so Triton raises: {error}", _MOVE
        )
        raise ValueError(error)
    return address.to_bytes(8, "little")


def _argument(name: str, kind: str, value: Any) -> object:
    if not kind.startswith("*"):
        return _scalar(kind, value)
    if value is None or isinstance(value, np.ndarray):
        return value
    if isinstance(value, int):
        return np.uint64(value)
    if (tensor := tensor_of(value)) is None:
        raise LaunchError(f"argument '{name}' takes a PyTorch tensor, not a {type(value).__name__}")
    if not (tensor.is_cpu or (tensor.is_cuda and connection.is_open())):
        raise LaunchError(
            f"argument '{name}' is on {tensor.device}, but the simulator takes tensors on the CPU"
        )
    # A view's kernel can reach all of its storage, as on a GPU.
    data, dtype = tables.bytes_of(tensor.untyped_storage()), foreign.dtype_of(tensor)
    typed = data if dtype is None or data.size % dtype.itemsize else data.view(dtype)
    return Pointer(typed, tensor.storage_offset() * tensor.element_size())


def _map_in_place(device: Device, storage: Any, mappings: ExitStack) -> None:
    """A table of pointers has its address on the host."""
    start, size = storage.data_ptr(), storage.nbytes()
    taken = (each for each in device.memory.allocations if each.address < start + size)
    if size and not any(start < each.address + each.size for each in taken):
        allocation = device.memory.map(
            f"the tensor at {start:#x}", tables.bytes_of(storage), address=start, gpu=device.gpu.number
        )
        allocation.written = unwritten.bits_of(storage)
        mappings.callback(device.memory.release, allocation)
