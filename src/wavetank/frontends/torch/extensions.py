"""What `torch.utils.cpp_extension` builds against: our SDK, with the headers of PyTorch's ROCm build."""

import contextlib
import functools
import importlib
import io
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wavetank.frontends.hip import library as hip_library
from wavetank.frontends.hip import sdk
from wavetank.frontends.torch import connection
from wavetank.session import clocks
from wavetank.support import cache, cached_folders
from wavetank.support.errors import CompileError

_OWN = Path(__file__).with_name("include")
# Every build of PyTorch has these in CUDA's terms, and a ROCm build has what its hipify makes of them.
_HIPIFIED = ("c10/cuda", "ATen/cuda", "ATen/native/cuda")
# These would need its libraries, so they get our own header instead.
_REPLACED = (
    *(
        f"c10/hip/HIP{name}.h"
        for name in ("CachingAllocator", "Event", "Exception", "Functions", "Guard", "Macros", "Stream")
    ),
    *(f"ATen/hip/{name}.h" for name in ("HIPContext", "HIPContextLight", "HIPEvent", "Exceptions")),
    *(f"ATen/hip/impl/HIP{name}MasqueradingAsCUDA.h" for name in ("GuardImpl", "Stream", "CachingAllocator")),
)
_LIBRARIES = ("c10_hip", "torch_hip")


def attach() -> None:
    """Inductor imports that module too, so nothing is made before an extension needs it."""
    if not connection.is_open():
        return
    module = vars(importlib.import_module("torch.utils.cpp_extension"))

    def in_install(*parts: str) -> str:
        module["ROCM_HOME"] = os.fspath(root := _install())
        return os.path.join(root, *parts)

    module.update(ROCM_HOME="", HIP_HOME=None, IS_HIP_EXTENSION=True, _join_rocm_home=in_install)
    module["_jit_compile"] = clocks.held(_with_tools(module["_jit_compile"], module["get_cxx_compiler"]))


def _with_tools(build: Callable[..., Any], compiler: Callable[[], str]) -> Callable[..., Any]:
    @functools.wraps(build)
    def build_with_tools(*arguments: object, **options: object) -> Any:
        if not shutil.which(compiler().split()[0]):
            raise CompileError(
                "PyTorch builds an extension's host code with g++; run: sudo apt-get install g++"
            )
        if not shutil.which("ninja"):  # Its virtual environment need not be activated.
            os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
        return build(*arguments, **options)

    return build_with_tools


@functools.cache
def _install() -> Path:
    import torch

    target, own = connection.chip().target, sorted(path for path in _OWN.rglob("*") if path.is_file())
    os.environ.setdefault("PYTORCH_ROCM_ARCH", target)
    sources = (path.read_bytes() for path in (Path(__file__), *own))
    key = cache.key(torch.__version__, target, hip_library.folder().name, sdk.headers_key(), *sources)
    return cached_folders.kept("torch", f"sdk-{key}", "include/thrust", lambda draft: _fill(draft, target))


def _fill(folder: Path, target: str) -> None:
    import torch
    from torch.utils.hipify import hipify_python

    sdk.write(folder, target)
    include, theirs = folder / "include", Path(torch.__file__).parent / "include"
    staged = folder / "staged"
    for part in _HIPIFIED:
        shutil.copytree(theirs / part, staged / part)
    with contextlib.redirect_stderr(io.StringIO()):
        files = [os.fspath(path) for path in staged.rglob("*.*h")]
        results = hipify_python.hipify(
            os.fspath(staged),
            output_directory=os.fspath(staged),
            includes=(),
            extra_files=files,
            is_pytorch_extension=True,
            hipify_extra_files_only=True,
            show_progress=False,
        )
    for path in files:
        made = include / hipify_python.get_hip_file_path(os.path.relpath(path, staged))
        made.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(results[path].hipified_path or path, made)
    shutil.rmtree(staged)
    shutil.copytree(_OWN, include, dirs_exist_ok=True)
    for name in _REPLACED:
        (include / name).parent.mkdir(parents=True, exist_ok=True)
        (include / name).write_text("#include <wavetank_torch.h>\n")
    for name in _LIBRARIES:
        (folder / "lib" / f"lib{name}.so").write_text("/* A linker script that adds nothing. */\n")
