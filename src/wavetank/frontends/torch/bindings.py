"""What a ROCm build has in `torch._C` for torch.cuda. A CUDA build's own would ask for NVIDIA's driver."""

import ctypes
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from wavetank.frontends.torch import connection, graphs, peers, properties, streams

HIP_VERSION = "7.0.0"

Function = Callable[..., Any]
_core = torch._C


def install() -> None:
    version = torch.version
    version.cuda, version.hip, version.rocm = None, HIP_VERSION, HIP_VERSION
    declared = (Path(torch.__file__).parent / "_C" / "__init__.pyi").read_text("utf-8")
    for name in re.findall(r"^def (_(?:cuda|nccl|gds)_\w+)", declared, re.MULTILINE):
        setattr(_core, name, _lacking(f"torch._C.{name}"))
    vars(_core).update(
        _devices() | _memory() | _libraries() | streams.bindings() | graphs.bindings() | peers.bindings()
    )
    _core._dynamo.guards._empty_strided_cuda = _empty_strided


def _lacking(name: str) -> Function:
    def lacking(*arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError(f"wavetank's GPU has no {name}")

    return lacking


def _nothing_to_do(*arguments: object) -> None:
    """For a cache or a workspace that is not there to clear."""


def _empty_strided(sizes: tuple[int, ...], strides: tuple[int, ...], dtype: Any) -> Any:
    return torch.empty_strided(sizes, strides, dtype=dtype, device="cuda")


def _initialize() -> None:
    connection.backend()
    torch.cuda._get_device_properties = properties.of_device
    importlib.import_module("wavetank.frontends.torch.startup").initialize()


def _current() -> int:
    torch.cuda._lazy_init()
    return int(connection.backend().wavetank_current_device())


def _exchange(index: int) -> int:
    if index < 0:
        return -1
    if (earlier := _current()) != index:
        try:
            connection.do("set_device", index)
        except RuntimeError as error:
            raise torch.AcceleratorError(*error.args) from None
    return earlier


def _count() -> int:
    """Without a backend the script is told of a GPU even so, lest it go on with the CPU in silence."""
    return int(connection.backend().wavetank_device_count()) if connection.is_open() else 1


def _devices() -> dict[str, object]:
    return {
        "_has_cuda": True,
        "_cuda_init": _initialize,
        "_cuda_isInBadFork": lambda: connection.is_open() and bool(connection.shared().is_in_bad_fork),
        "_cuda_getDeviceCount": _count,
        "_cuda_getDevice": _current,
        "_cuda_setDevice": lambda index: _exchange(index),
        "_cuda_exchangeDevice": _exchange,
        "_cuda_maybeExchangeDevice": lambda index: _exchange(index),  # Dynamo tells them apart by identity.
        "_cuda_hasPrimaryContext": lambda index: torch.cuda.is_initialized(),
        "_cuda_canDeviceAccessPeer": lambda *pair: bool(
            connection.word_from("hipDeviceCanAccessPeer", *pair)
        ),
        "_cuda_synchronize": lambda: connection.call("hipDeviceSynchronize"),
        "_cuda_getArchFlags": lambda: connection.chip().target,
        "_cuda_getCompiledVersion": lambda: 700,
        "_cuda_get_sync_debug_mode": lambda: connection.shared().sync_debug_mode,
        "_cuda_set_sync_debug_mode": lambda mode: setattr(connection.shared(), "sync_debug_mode", mode),
        "_cuda_sleep": lambda cycles: importlib.import_module(
            "wavetank.frontends.torch.standins.sleep"
        ).sleep(cycles),
        "_CudaDeviceProperties": properties.DeviceProperties,
        "_cudart": _runtime(),
        "_nvtx": _ranges(),
    }


def _ask(method: str) -> Function:
    def ask(*arguments: object) -> Any:
        torch.cuda._lazy_init()
        connection.do("flush_frees")
        return connection.request(method, *arguments)

    return ask


def _room(index: int) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    with torch.cuda.device(index):
        connection.call("hipMemGetInfo", ctypes.addressof(free), ctypes.addressof(total))
    return free.value, total.value


def _empty_cache() -> None:
    if torch.cuda.is_initialized():
        _ask("empty_cache")()


def _memory() -> dict[str, object]:
    raw: dict[int, Any] = {}

    def raw_allocate(size: int, stream: int) -> int:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            storage = torch.empty(size, dtype=torch.uint8, device="cuda").untyped_storage()
        return int(raw.setdefault(storage.data_ptr(), storage).data_ptr())

    return {
        **dict.fromkeys(("_cuda_memoryStats", "_accelerator_getDeviceStats"), _ask("statistics")),
        **dict.fromkeys(("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"), _ask("reset_peaks")),
        **dict.fromkeys(
            ("_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats"), _ask("reset_sums")
        ),
        **dict.fromkeys(("_cuda_emptyCache", "_accelerator_emptyCache"), _empty_cache),
        **dict.fromkeys(
            ("_host_emptyCache", "_accelerator_emptyHostCache", "_cuda_ipc_collect"), _nothing_to_do
        ),
        "_accelerator_isAllocatorInitialized": lambda: torch.cuda.is_initialized(),
        "_accelerator_getMemoryInfo": _room,
        "_MemPool": type("_MemPool", (), {"__init__": _lacking("torch.cuda.MemPool")}),
        "_cuda_getMemoryFraction": _ask("fraction"),
        "_cuda_setMemoryFraction": lambda fraction, index: _ask("fraction")(index, fraction),
        "_cuda_getAllocatorBackend": lambda: "native",
        "_cuda_cudaCachingAllocator_is_enabled": lambda: True,
        "_cuda_cudaCachingAllocator_raw_alloc": raw_allocate,
        "_cuda_cudaCachingAllocator_raw_delete": raw.__delitem__,
    }


def _libraries() -> dict[str, object]:
    def can_use(backend: str) -> Function:
        def test(given: Any, debug: bool = False) -> bool:
            tensors = given.query, given.key, given.value, given.attn_mask
            kinds = torch.nn.attention.SDPBackend
            with torch.nn.attention.sdpa_kernel([wanted := getattr(kinds, backend), kinds.MATH]):
                choice = torch._fused_sdp_choice(
                    *tensors, given.dropout, given.is_causal, enable_gqa=given.enable_gqa
                )
            return bool(given.query.is_cuda and choice == wanted.value)

        return test

    def conv_format(source: Any, weight: Any, backend: Any) -> Any:
        layouts = importlib.import_module("wavetank.frontends.torch.host.convolution")
        return layouts.memory_format(source, weight) if source.is_cuda else for_cpu(source, weight, backend)

    for_cpu = _core._conv_determine_backend_memory_format
    return {
        **dict.fromkeys(("_has_cudnn", "_has_magma", "_has_cusparselt"), False),
        "_cuda_clearCublasWorkspaces": _nothing_to_do,
        "_cuda_tunableop_is_enabled": lambda: False,
        "_is_flash_attention_available": lambda: True,
        "_can_use_flash_attention": can_use("FLASH_ATTENTION"),
        "_can_use_mem_efficient_attention": can_use("EFFICIENT_ATTENTION"),
        "_can_use_cudnn_attention": lambda given, debug=False: False,
        "_conv_determine_backend_memory_format": conv_format,
    }


def _runtime() -> SimpleNamespace:
    """`torch.cuda.cudart()`."""
    forwarded = ("HostRegister", "HostUnregister", "StreamCreate", "StreamDestroy")
    return SimpleNamespace(
        **{
            f"cuda{name}": lambda *words, name=name: connection.attempt(f"hip{name}", *words)
            for name in forwarded
        },
        cudaMemGetInfo=_room,
        cudaError=type("cudaError", (int,), {"success": 0}),
        cudaGetErrorString=lambda code: connection.runtime().hipGetErrorString(code).decode(),
        cudaProfilerStart=lambda: 0,  # As on a GPU that no profiler is attached to.
        cudaProfilerStop=lambda: 0,
    )


def _ranges() -> SimpleNamespace:
    """NVTX, which only tells a tool that may be attached."""
    names = (
        "rangePushA",
        "rangePop",
        "rangeStartA",
        "rangeEnd",
        "markA",
        "deviceRangeStart",
        "deviceRangeEnd",
    )
    return SimpleNamespace(**dict.fromkeys(names, lambda *arguments: 0))
