"""The bases of `torch.cuda.Stream` and `Event`, over PyTorch's generic ones, which the backend serves."""

import ctypes
from typing import Any, NoReturn, Self

import torch

from wavetank.frontends.torch import connection
from wavetank.session.python import attached

_core = torch._C
_CUDA = 1  # A `c10::DeviceType`.


class StreamBase(_core.Stream):  # type: ignore[misc, name-defined]
    def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **known: int) -> Self:
        torch.cuda._lazy_init()
        if stream_ptr is not None:
            known = {
                "stream_id": stream_ptr,
                "device_index": torch.cuda.current_device(),
                "device_type": _CUDA,
            }
        own: Self = (
            super().__new__(cls, **known) if known else super().__new__(cls, "cuda", priority=priority)
        )
        return own

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def priority(self) -> int:
        return -int(
            bool(self.stream_id and connection.word_from("hipStreamGetPriority", self.stream_id, at=1))
        )

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1


class EventBase(_core.Event):  # type: ignore[misc, name-defined]
    def __new__(
        cls,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> Self:
        if external:
            raise NotImplementedError("wavetank's GPU has no external events in PyTorch's graphs")
        own: Self = super().__new__(cls, "cuda", enable_timing=enable_timing)
        own._is_timed, own._seconds, own._device = enable_timing, None, None
        return own

    def __init__(self, *options: object, **named: object) -> None:
        pass

    def record(self, stream: Any) -> None:
        """Kernels on CPU tensors run in this process, so a script with no others gets their time."""
        super().record(stream)
        self._device, self._seconds = stream.device, None
        if self._is_timed and not connection.has_tensors():
            attached.session().start_timing()
            self._seconds = attached.session().seconds

    def elapsed_time(self, end: Any) -> float:
        if self._seconds is not None and getattr(end, "_seconds", None) is not None:
            return float(round((end._seconds - self._seconds) * 1000, 12))
        if not (self._is_timed and end._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if not (self.event_id and end.event_id):
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        milliseconds = ctypes.c_float()
        connection.call("hipEventElapsedTime", ctypes.addressof(milliseconds), self.event_id, end.event_id)
        return milliseconds.value

    @property
    def device(self) -> Any:
        return self._device

    @property
    def cuda_event(self) -> int:
        return int(self.event_id)

    def ipc_handle(self) -> NoReturn:
        raise NotImplementedError("wavetank's GPU cannot share PyTorch's events between processes")


def _current(device: int) -> tuple[int, int, int]:
    index = torch.cuda.current_device() if device < 0 else device
    return connection.current_stream(index), index, _CUDA


def _set_current(**known: int) -> None:
    connection.note_stream(known["stream_id"])
    _core._accelerator_setStream(_core.Stream(**known))


def bindings() -> dict[str, object]:
    return {
        "_CudaStreamBase": StreamBase,
        "_CudaEventBase": EventBase,
        "_cuda_getCurrentStream": _current,
        "_cuda_getCurrentRawStream": connection.current_stream,
        "_cuda_getDefaultStream": lambda device: (0, *_current(device)[1:]),
        "_cuda_getStreamFromExternal": lambda handle, device: (handle, *_current(device)[1:]),
        "_cuda_setStream": _set_current,
        "_cuda_isCurrentStreamCapturing": connection.is_capturing,
    }
