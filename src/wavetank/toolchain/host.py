"""The C and C++ libraries that a whole program is built against, and the linker that knows them.

They are the system's if it has g++, so that our objects link with any others. Otherwise they are the bundled
compiler's, whose first link builds libc++.
"""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wavetank.support import cache, cached_folders, progress
from wavetank.support.errors import CompileError
from wavetank.toolchain import paths
from wavetank.toolchain.tools import ToolFailed, Workspace, new_workspace

TRIPLE = "x86_64-linux-gnu"
VARIABLE = "WAVETANK_HOST_CXX"

_GLIBC_MINOR = 28
_BUNDLED_C = (
    "include",
    "libc/include/x86-linux-gnu",
    "libc/include/generic-glibc",
    "libc/include/x86-linux-any",
    "libc/include/any-linux-any",
)


class Host(NamedTuple):
    compiler: str | None  # The system's, if it is used.
    cxx_folders: tuple[str, ...]
    c_folders: tuple[str, ...]

    def flags(self, cxx: bool) -> list[str]:
        """The folders come after the user's own -isystem folders, as a compiler's own do."""
        flags = [f"--target={TRIPLE}", "-nostdinc"]
        for folder in (*self.cxx_folders, *self.c_folders) if cxx else self.c_folders:
            flags += ["-idirafter", folder]
        if self.compiler is None:
            flags.append(f"-D__GLIBC_MINOR__={_GLIBC_MINOR}")
            flags += ["-include", str(paths.HEADERS / "wavetank" / "libcxx_config.h")] if cxx else []
        return flags

    def link(self, workspace: Workspace, arguments: Sequence[str], log: Path | None = None) -> str:
        """Returns the warnings. GNU ld lists each file that it tries in `log`; the bundled linker cannot."""
        if self.compiler is None:
            return _link_bundled(workspace, arguments, _bundled_libraries())
        tracing = {"LC_ALL": "C"} if log else {}
        command = [self.compiler, *arguments, *(["-Wl,--verbose"] if log else [])]
        return workspace.execute("the linker", command, os.environ | tracing, log=log)

    def prepare(self) -> None:
        """Do ahead what the first link would."""
        if self.compiler is None:
            _bundled_libraries()


def _bundled_libraries() -> Path:
    """The bundled compiler's own cache, with libc++. It rewrites its index, so that is not sealed."""

    def fill(folder: Path) -> None:
        with progress.task("Building the C++ library (once)"), new_workspace() as workspace:
            source = workspace.write("empty.cpp", b"int main() {}")
            try:
                _link_bundled(workspace, [source, "-o", str(workspace.folder / "empty")], folder)
            except ToolFailed as failure:
                raise CompileError(f"cannot build the C++ library:\n{failure}") from None

    name = f"libraries-{cache.key(str(paths.zig().stat().st_size))}"
    return cached_folders.kept("host", name, "o/*/libc++.a", fill, sealed="o/*/lib*")


def _link_bundled(workspace: Workspace, arguments: Sequence[str], libraries: Path) -> str:
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(libraries), "ZIG_LOCAL_CACHE_DIR": str(workspace.folder / "zig")}
    command = [str(paths.zig()), "c++", "-target", f"{TRIPLE}.2.{_GLIBC_MINOR}", "-O2", "-w", *arguments]
    return workspace.execute("the linker", command, os.environ | caches)


def is_supported() -> bool:
    return sys.platform == "linux" and platform.machine() == "x86_64"


def require() -> None:
    if not is_supported():
        raise CompileError("whole HIP programs need Linux on x86-64; kernels alone run anywhere")


def bundled() -> Host:
    library = paths.zig_library()
    cxx = (str(library / "libcxx/include"), str(library / "libcxxabi/include"))
    return Host(None, cxx, tuple(str(library / folder) for folder in _BUNDLED_C))


def find() -> Host:
    require()
    chosen = os.environ.get(VARIABLE)
    if chosen == "bundled":
        return bundled()
    compiler = shutil.which(chosen or "g++")
    system = _system(compiler) if compiler else None
    if chosen and not system:
        raise CompileError(f'{VARIABLE} is {chosen}, which is neither a working g++ nor "bundled"')
    return system or bundled()


@functools.cache
def _system(compiler: str) -> Host | None:
    key = cache.key(compiler, str(os.stat(compiler).st_mtime_ns))
    stored = cache.read("support", key)
    found = os.fsdecode(stored).split("\n") if stored else []
    if not found or not all(map(os.path.isdir, found)):
        found = _search_list(compiler)
        cache.write("support", key, os.fsencode("\n".join(found)))
    cxx = tuple(folder for folder in found if "c++" in folder)
    # g++'s own stddef.h and intrinsics give way to clang's.
    c = (
        folder
        for folder in found
        if folder not in cxx and not re.search(r"/gcc/.*/include(-fixed)?$", folder)
    )
    return Host(compiler, cxx, (str(paths.zig_library() / "include"), *c)) if cxx else None


def _search_list(compiler: str) -> list[str]:
    environment = {
        name: text for name, text in os.environ.items() if not name.endswith(("CPATH", "INCLUDE_PATH"))
    }
    try:
        command = [compiler, "-x", "c++", "-E", "-v", os.devnull]
        text = subprocess.run(
            command, capture_output=True, env=environment | {"LC_ALL": "C"}, timeout=60
        ).stderr
    except (OSError, subprocess.TimeoutExpired):
        return []
    listed = os.fsdecode(text).partition("<...> search starts here:\n")[2].partition("End of search list")[0]
    return [os.path.realpath(line.strip()) for line in listed.splitlines()]
