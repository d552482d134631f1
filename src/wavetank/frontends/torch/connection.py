"""This process's backend, and through it the simulator. It is set before `torch._C` is loaded."""

import ctypes
import functools
import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wavetank.frontends.torch import library
from wavetank.session.python import attached
from wavetank.session.settings import TORCH_CHIP
from wavetank.support.errors import Error

if TYPE_CHECKING:
    from wavetank.chips import Chip

_ANSWER_BYTES = 1 << 16


@dataclass
class _State:
    backend: ctypes.CDLL | None = None
    failure: str | None = None  # Why there is none, in a process that should have one.
    side_streams: int = 0  # How often a stream other than the default one has been made current.


_state = _State()


def open_backend(backend: ctypes.CDLL) -> None:
    _state.backend = backend


def fail(reason: str) -> None:
    _state.failure = reason


def is_claimed() -> bool:
    """Whether "cuda" is ours to answer for, if only with an error."""
    return _state.backend is not None or _state.failure is not None


def is_open() -> bool:
    return _state.backend is not None and _state.failure is None


def has_tensors() -> bool:
    """Whether the script has put anything on the device."""
    return is_open() and bool(shared().has_tensors)


def backend() -> ctypes.CDLL:
    if _state.backend is None or _state.failure is not None:
        raise SystemExit(f"wavetank: error: PyTorch can have no GPU here: {_state.failure}")
    return _state.backend


@functools.cache
def shared() -> library.Shared:
    return library.Shared.in_dll(backend(), "wavetank_shared")


@functools.cache
def runtime() -> ctypes.CDLL:
    """Our HIP library, which the backend has made global."""
    backend()
    found = ctypes.CDLL(None)
    found.hipGetErrorString.restype = ctypes.c_char_p
    return found


def chip() -> "Chip":
    return attached.session().device(default=TORCH_CHIP).chip


def do(name: str, *arguments: object) -> None:
    """Call a function of the backend's that returns a message if it fails."""
    if message := getattr(backend(), f"wavetank_{name}")(*arguments):
        raise RuntimeError(message.decode(errors="replace"))


def attempt(name: str, *words: int) -> int:
    packed = (ctypes.c_int64 * len(words))(*words)
    return int(runtime().wavetank_call(name.encode(), packed, ctypes.c_size_t(len(words))))


def call(name: str, *words: int) -> None:
    """A call of HIP's, or one of server/calls.py."""
    if (code := attempt(name, *words)) < 0:
        raise KeyboardInterrupt
    if code:
        import torch

        raise torch.AcceleratorError(f"HIP error: {runtime().hipGetErrorString(code).decode()}")


def word_from(name: str, *words: int, at: int = 0) -> int:
    """Of a call that gives its result through its argument of that number."""
    result = ctypes.c_int64()
    call(name, *words[:at], ctypes.addressof(result), *words[at:])
    return result.value


def request(method: str, *arguments: object) -> Any:
    """Call a method of server/requests.py."""
    data = pickle.dumps((method, arguments))
    message, out = ctypes.create_string_buffer(data), ctypes.create_string_buffer(_ANSWER_BYTES)
    call("torchRequest", ctypes.addressof(message), len(data), ctypes.addressof(out), _ANSWER_BYTES)
    if isinstance(answer := pickle.loads(out), Error):
        raise answer
    return answer


def locate() -> None:
    """Before work that does not pass through the backend."""
    if callback := shared().locate:
        callback()


def current_stream(device: int = -1) -> int:
    return int(backend().wavetank_current_stream(device))


def is_capturing() -> bool:
    if not (is_open() and shared().captures and (stream := current_stream())):
        return False
    return bool(word_from("hipStreamIsCapturing", stream, at=1))


def launches_so_far() -> int:
    """Of the program's own kernels on the device. It waits for them."""
    if not has_tensors() or attempt("hipDeviceSynchronize"):
        return 0
    return int(request("launches"))


def note_stream(stream: int) -> None:
    _state.side_streams += bool(stream)


def side_streams_so_far() -> int:
    return _state.side_streams
