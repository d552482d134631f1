"""The simulated device with the interface of `torch.cuda`, whose names and parameters these are.

Work takes effect at once and in order, so streams only tell `check` of their order, and only kernels advance
the clock.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

from wavetank.frontends.torch import streams
from wavetank.session.python import attached
from wavetank.support.errors import LaunchError

if TYPE_CHECKING:
    from wavetank.runtime import Device

PREFERRED_CHIP = "mi300x"  # Every release of Triton compiles for it.

# PyTorch's names, and HIP's.
_PROPERTIES = {
    "major": "major",
    "minor": "minor",
    "total_memory": "totalGlobalMem",
    "multi_processor_count": "multiProcessorCount",
    "warp_size": "warpSize",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_threads_per_multi_processor": "maxThreadsPerMultiProcessor",
    "regs_per_multiprocessor": "regsPerMultiprocessor",
    "shared_memory_per_block": "sharedMemPerBlock",
    "shared_memory_per_block_optin": "sharedMemPerBlockOptin",
    "shared_memory_per_multiprocessor": "sharedMemPerMultiprocessor",
    "L2_cache_size": "l2CacheSize",
    "clock_rate": "clockRate",
    "memory_clock_rate": "memoryClockRate",
    "memory_bus_width": "memoryBusWidth",
}


def device() -> "Device":
    return attached.session().device(default=PREFERRED_CHIP)


def properties(gpu: "Device") -> SimpleNamespace:
    from wavetank.runtime import properties

    found = properties.of(gpu.chip)
    figures = {name: found[member] for name, member in _PROPERTIES.items()}
    return SimpleNamespace(name=gpu.chip.description or gpu.name, gcnArchName=gpu.target.name, **figures)


def capability(gpu: "Device") -> tuple[int, int]:
    found = properties(gpu)
    return found.major, found.minor


class Event:
    def __init__(self, enable_timing: bool = False, *options: object, **named: object) -> None:
        self._is_timed, self._seconds = enable_timing, math.nan
        self.line = streams.Line()

    def record(self, stream: "Stream | None" = None) -> None:
        self.line.known = (stream or current_stream()).line.known
        if self._is_timed:
            attached.session().start_timing()
        self._seconds = attached.session().seconds

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        if not (self._is_timed and end_event._is_timed) or math.isnan(self._seconds + end_event._seconds):
            raise LaunchError("elapsed_time needs two events with enable_timing=True that were recorded")
        return round((end_event._seconds - self._seconds) * 1000, 12)

    def query(self) -> bool:
        self.synchronize()
        return True

    def wait(self, stream: "Stream | None" = None) -> None:
        (stream or current_stream()).wait_event(self)

    def synchronize(self) -> None:
        ORDER.wait(self.line.known)


class Stream:
    cuda_stream = stream_id = device_index = priority = 0

    def __init__(self, *options: object, **named: object) -> None:
        self.line = streams.Line()
        self._outer: list[Stream] = []

    def __enter__(self) -> Self:
        self._outer.append(current_stream())
        _CURRENT.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _CURRENT.set(self._outer.pop())

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        self.synchronize()
        return True

    def wait_event(self, event: Event) -> None:
        self.line.wait(event.line.known)

    def wait_stream(self, stream: "Stream") -> None:
        self.line.wait(stream.line.known)

    def synchronize(self) -> None:
        ORDER.wait(self.line.known)


ORDER, _STREAM = streams.Order(), Stream()
_CURRENT = ContextVar("stream", default=_STREAM)


def current_stream(device: object = None) -> Stream:
    return _CURRENT.get()


def _set_stream(stream: Stream | None) -> None:
    _CURRENT.set(stream or current_stream())


def check_index(which: Any) -> None:
    index = which.partition(":")[2] if isinstance(which, str) else getattr(which, "index", which)
    if index and int(index) > 0:
        raise LaunchError(f"there is no cuda:{index}: one GPU is simulated")


def select(which: Any) -> AbstractContextManager[None]:
    check_index(which)
    return nullcontext()


def synchronize(device: object = None) -> None:
    ORDER.wait()


def _nothing(*arguments: object, **options: object) -> None:
    pass


def _no_bytes(device: object = None) -> int:
    attached.session().notice("tensors live on the host, so torch.cuda's memory figures are 0")
    return 0


def _gpu(which: Any) -> "Device":
    check_index(which)
    return device()


# What a script finds in `torch.cuda`.
INTERFACE: dict[str, Any] = {
    "is_available": lambda: True,
    "is_initialized": lambda: True,
    "is_bf16_supported": lambda including_emulation=True: True,
    "is_current_stream_capturing": lambda: False,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "set_device": lambda device: check_index(device),
    "device": lambda device: select(device),
    "device_of": lambda obj: nullcontext(),
    "get_device_properties": lambda device=None: properties(_gpu(device)),
    "get_device_name": lambda device=None: properties(_gpu(device)).name,
    "get_device_capability": lambda device=None: capability(_gpu(device)),
    "get_arch_list": lambda: [device().target.name],
    "mem_get_info": lambda device=None: (properties(_gpu(device)).total_memory,) * 2,
    "Event": Event,
    "Stream": Stream,
    "stream": lambda stream: stream or nullcontext(),
    "set_stream": _set_stream,
    "current_stream": current_stream,
    "synchronize": synchronize,
    "default_stream": lambda device=None: _STREAM,
    **dict.fromkeys(["init", "empty_cache", "ipc_collect"], _nothing),
    **dict.fromkeys(["reset_peak_memory_stats", "reset_max_memory_allocated"], _nothing),
    **dict.fromkeys(["memory_allocated", "max_memory_allocated"], _no_bytes),
    **dict.fromkeys(["memory_reserved", "max_memory_reserved"], _no_bytes),
}
