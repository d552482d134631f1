"""The two sets of HIP headers, and what the bundled clang makes of a source with each."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from wavetank import chips
from wavetank.toolchain import commands, options, paths


class Target(NamedTuple):
    chip: str  # or "host"
    wave: int = 64

    def __str__(self):
        return "host" if self.is_host else f"{self.chip}-wave{self.wave}"

    @property
    def is_host(self):
        return self.chip == "host"


class HeaderSet(NamedTuple):
    folders: tuple[Path, ...]
    flags: tuple[str, ...]  # What makes the compiler take these.
    guard: str  # What stops a build that took the other set.

    def has(self, headers):
        return all((self.folders[0] / "hip" / name).exists() for name in headers)

    def preamble(self, headers):
        return "".join(f"#include <hip/{name}>\n" for name in headers) + self.guard

    def clang(self, target, text, *flags, libraries=None):
        """Runs the compiler alone, on either side of a HIP source. Its messages name the source <stdin>."""
        processor = "gfx1010" if target.is_host else chips.load(target.chip).target
        chosen = options.check(processor, None if target.is_host else target.wave, False, None, self.flags)
        arguments = ["-mprintf-kind=buffered", *commands.hip(chosen, os.devnull, libraries)]
        if not self.flags:
            arguments += ["-include", "wavetank/prelude.h"]
        if target.is_host:
            arguments += ["--cuda-host-only", "-fno-hip-emit-relocatable", "-fPIC"]
        command = [paths.zig(), "clang", *arguments, *self.flags, *flags, "-"]
        return subprocess.run(command, input=text, capture_output=True, text=True)


OURS = HeaderSet((paths.HEADERS,), (), "#ifndef __WAVETANK__\n#error\n#endif\n")


def find_amds():
    """The fullest HIP 7 in WAVETANK_HIP_HEADERS or Triton, with clang 22's wrappers; or None."""
    folders = [Path(name) for name in os.environ.get("WAVETANK_HIP_HEADERS", "").split(os.pathsep) if name]
    if triton := importlib.util.find_spec("triton"):
        folders.append(Path(triton.origin).parent / "backends" / "amd" / "include")
    hip = max(filter(_is_hip_7, folders), key=lambda folder: len(list(folder.glob("hip/*.h"))), default=None)
    clang = Path(os.environ.get("WAVETANK_CLANG_HEADERS", "/usr/lib/llvm-22/lib/clang/22/include"))
    wrapper = clang / "__clang_hip_runtime_wrapper.h"
    if not (hip and wrapper.exists()):
        return None
    flags = (
        *("-nogpuinc", "-D__HIP_PLATFORM_AMD__", f"-isystem{hip}", f"-isystem{clang / 'cuda_wrappers'}"),
        *(f"-idirafter{clang}", "-include", "wavetank/libcxx_config.h", "-include", str(wrapper)),
    )
    return HeaderSet((hip, clang), flags, "#ifdef __WAVETANK__\n#error\n#endif\n")


def _is_hip_7(folder):
    version = folder / "hip" / "hip_version.h"
    return version.exists() and re.search(r"HIP_VERSION_MAJOR 7\b", version.read_text())
