"""Where the compiler and the headers are."""

import functools
import importlib.util
import os
from pathlib import Path

from wavetank.support.errors import CompileError

HEADERS = Path(__file__).resolve().parent / "include"
LIBRARY_VARIABLES = ("WAVETANK_DEVICE_LIBS", "ROCM_PATH")
# What AMD's hipcc and its clang read, and so ours does for whole programs.
FOLDER_VARIABLES = {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-isystem", "C_INCLUDE_PATH": "-isystem"}
FLAG_VARIABLES = ("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND")


@functools.cache
def zig() -> Path:
    """The program that holds clang and lld."""
    spec = importlib.util.find_spec("ziglang")
    if spec is not None and spec.origin is not None:
        program = Path(spec.origin).resolve().with_name("zig.exe" if os.name == "nt" else "zig")
        if program.is_file():
            return program
    raise CompileError("the compiler is missing: reinstall wavetank, which depends on the ziglang package")


def zig_library() -> Path:
    return zig().with_name("lib")
