"""Building the backend for one release of PyTorch, once, and loading it."""

import ctypes
import os
import sys
from pathlib import Path

from wavetank.frontends.torch import releases
from wavetank.support import cache, cached_folders
from wavetank.support.errors import CompileError

NAME = "libwavetank-torch.so"

_SOURCES = Path(__file__).with_name("backend")
_GET_COMPILER = "sudo apt-get install g++"
# PyTorch is built by GCC, whose names for some templates clang has not used since release 17.
_FLAGS = ("-std=c++20", "-fclang-abi-compat=17", "-DNDEBUG", "-fvisibility-inlines-hidden")

Locate = ctypes.CFUNCTYPE(None)


class Shared(ctypes.Structure):
    """As in backend/runtime.h."""

    _fields_ = (
        ("locate", Locate),
        ("stands_in", ctypes.c_int),
        ("stands_in_when_timed", ctypes.c_int),
        ("captures", ctypes.c_int),
        ("is_in_bad_fork", ctypes.c_int),
        ("has_tensors", ctypes.c_int),
        ("has_fused_attention", ctypes.c_int),
        ("sync_debug_mode", ctypes.c_int),
    )


def installed() -> Path | None:
    """PyTorch's folder, found without importing it. None for a ROCm build, which needs nothing of ours."""
    version = releases.version_file()
    return version.parent if version and not releases.has_rocm_build() else None


def prepare() -> None:
    from wavetank.toolchain import host

    if host.is_supported() and (torch := installed()):
        folder(torch)


def folder(torch: Path) -> Path:
    """`torch` is the package's folder."""
    sources = [*sorted(_SOURCES.iterdir()), Path(__file__), torch / "version.py"]
    key = cache.key(*(path.read_bytes() for path in sources))
    return cached_folders.kept("torch", f"backend-{key}", NAME, lambda target: _build(torch, target))


def _build(torch: Path, target: Path) -> None:
    from wavetank.session import c_libraries

    if (headers := _find(torch, "include/torch/library.h")) is None:
        raise CompileError(f"{torch} lacks PyTorch's C++ headers; run: pip install --force-reinstall torch")
    with c_libraries.building("PyTorch's device (once)", _SOURCES, headers.parents[1]) as builder:
        code = builder.compile_cxx(_SOURCES / "backend.cpp", *_FLAGS, *_standard_library())
        needed = ("libtorch_cpu.so", "libc10.so", "libstdc++.so.6", "libgcc_s.so.1", "libm.so.6")
        builder.link(target / NAME, "--eh-frame-hdr", code, *map(builder.stand_in, needed))


def _find(torch: Path, name: str) -> Path | None:
    """A wheel has all its files within the package, and conda puts some beside Python's own."""
    return next((path for root in (torch, Path(sys.prefix)) if (path := root / name).exists()), None)


def _standard_library() -> list[str]:
    """PyTorch's types are those of GCC's library, so the bundled one will not do."""
    from wavetank.toolchain import gnu_headers, host

    if (found := host.find()).compiler:
        return found.flags(cxx=True)
    try:
        return gnu_headers.flags()
    except CompileError as error:
        raise CompileError(f"{error}. Run it once with a network, or run: {_GET_COMPILER}") from None


def load(torch: Path, runtime: Path) -> ctypes.CDLL:
    """`runtime` is our HIP library. A CUDA build must have made its own registrations before ours."""
    built = folder(torch)
    ctypes.CDLL(os.fspath(runtime), ctypes.RTLD_GLOBAL)
    ctypes.CDLL(os.fspath(_find(torch, "lib/libtorch.so") or "libtorch.so"))
    backend = ctypes.CDLL(os.fspath(built / NAME))
    backend.wavetank_current_stream.restype = ctypes.c_int64
    for name in ("initialize", "flush_frees", "set_device", "resize_storage", "take_replay_error"):
        getattr(backend, f"wavetank_{name}").restype = ctypes.c_char_p
    return backend
