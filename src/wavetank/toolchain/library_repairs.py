"""Cached copies of the device libraries, changed where they and clang 22 disagree."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wavetank.support import cache
from wavetank.support.cached_folders import kept
from wavetank.support.errors import CompileError
from wavetank.toolchain.device_libraries import SECTION, Libraries

_CODE = ("ockl.bc", "ocml.bc", "opencl.bc")


def with_generic_pointers(libraries: Libraries) -> Libraries:
    """For OpenCL 2.0. The library mangles a generic pointer as "PU3AS0", and clang 22 as "P"."""

    def rename(llvm: Any, module: Any) -> Any:
        for function in module.functions:
            if "PU3AS0" in function.name:
                function.name = function.name.replace("PU3AS0", "P")
        return module

    return _repaired(libraries, "generic-pointers", ("opencl.bc",), rename)


def with_queue_pointer(libraries: Libraries) -> Libraries:
    """For gfx8 and code object v4, which find the apertures in the queue. The libraries promise not to."""

    def retract(llvm: Any, module: Any) -> Any:
        return llvm.parse_assembly(str(module).replace(' "amdgpu-no-queue-ptr"', ""), llvm.create_context())

    return _repaired(libraries, "queue-pointer", _CODE, retract)


def _repaired(
    libraries: Libraries, name: str, changed: tuple[str, ...], repair: Callable[[Any, Any], Any]
) -> Libraries:
    def fill(folder: Path) -> None:
        import llvmlite.binding as llvm

        for path in libraries.bitcode.glob("*.bc"):
            if path.name not in changed:
                shutil.copyfile(path, folder / path.name)
                continue
            try:
                module = repair(llvm, llvm.parse_bitcode(path.read_bytes(), llvm.create_context()))
            except RuntimeError as error:
                raise CompileError(f"cannot read {path}: {error}") from None
            (folder / path.name).write_bytes(module.as_bitcode())

    key = cache.key(
        cache.source_key("toolchain"), *map(Path.read_bytes, sorted(libraries.bitcode.glob("*.bc")))
    )
    return libraries._replace(bitcode=kept(SECTION, f"{name}-{key}", changed[0], fill))
