"""clang's command line for each language."""

import os
import re

from wavetank.binary.lines import SYSTEM_PREFIX
from wavetank.isa import targets
from wavetank.toolchain import paths
from wavetank.toolchain.device_libraries import Libraries
from wavetank.toolchain.options import Options
from wavetank.toolchain.source import Source

DEVICE = "--target=amdgcn-amd-amdhsa"
# The second flag also describes a struct that a kernel only points to.
WITH_TYPES = ("-g", "-fstandalone-debug")

# HIP takes its type sizes and C library from the host. One fixed host gives the same code on every machine.
_HOST = "x86_64-linux-musl"
_STANDARD_HEADERS = (
    "libcxx/include",
    "libcxxabi/include",
    "include",
    f"libc/include/{_HOST}",
    "libc/include/generic-musl",
    "libc/include/x86-linux-any",
    "libc/include/any-linux-any",
)
_PREPROCESSED = re.compile(r"^[ \t]*#[ \t]*(define[ \t]+\w|include[ \t]*[<\"]|endif\b)", re.MULTILINE)


def hip(options: Options, prelude: str, libraries: Libraries | None) -> list[str]:
    headers = [paths.HEADERS, paths.HEADERS / "cuda"]
    headers += [paths.zig_library() / folder for folder in _STANDARD_HEADERS]
    return [
        *(f"--target={_HOST}", "-x", "hip", f"--offload-arch={options.target}", "--cuda-device-only"),
        *("--no-gpu-bundle-output", "-fhip-emit-relocatable", "-fuse-cuid=none"),
        *("-fhip-kernel-arg-name", "-nogpuinc", "-nostdinc"),
        f"--rocm-device-lib-path={libraries.bitcode}" if libraries else "-nogpulib",
        # They come after the user's own -isystem folders, as a compiler's own headers do.
        *(argument for folder in headers for argument in ("-idirafter", str(folder))),
        *hip_dialect(options, prelude),
        *_compiled(options),
    ]


def hip_dialect(options: Options, prelude: str) -> list[str]:
    """What our headers need."""
    return [
        *("-include", prelude, "-fdeclspec"),
        # The default calls __mulsc3, which no device library has.
        *("-fcomplex-arithmetic=improved", "-Wno-overriding-complex-range"),
        *(f"-D__WAVETANK_WAVE__={options.lanes}", f"-D__WAVETANK_CODE_OBJECT__={options.version}"),
    ]


def opencl(options: Options, libraries: Libraries) -> list[str]:
    return [
        *(DEVICE, "-x", "cl", f"-mcpu={options.target}", "-cl-kernel-arg-info"),
        *(f"--rocm-device-lib-path={libraries.bitcode}", "-idirafter", str(libraries.headers)),
        # This drops the uncalled copy that clang makes of each kernel, and the false warnings about it.
        *("-mllvm", "-amdgpu-internalize-symbols"),
        f"-fdebug-prefix-map={libraries.headers}={SYSTEM_PREFIX}",
        *_compiled(options),
    ]


def assembly(source: Source, options: Options) -> list[str]:
    target, lanes = options.target, options.lanes
    # The assembler insists that its options agree with the directives, so they are taken from there.
    declared = re.search(
        r'^\s*\.amdgcn_target\s+"?amdgcn-amd-amdhsa-\w*-([\w:+-]+)', source.text, re.MULTILINE
    )
    if declared and declared[1].partition(":")[0] == target:
        target = declared[1]
    if options.wave is None and re.search(r"^\s*\.amdhsa_wavefront_size32\s+0\b", source.text, re.MULTILINE):
        lanes = 64
    symbols = all(re.fullmatch(r"-?\d+", value) and "(" not in name for name, value in options.defines)
    macros = any(flag.startswith(("-D", "-U")) for flag in options.flags)
    if _PREPROCESSED.search(source.text) or macros or not symbols:
        language, defines = "assembler-with-cpp", _macros(options)
    else:
        language, defines = "assembler", [f"-Wa,-defsym,{name}={value}" for name, value in options.defines]
    return [
        *(DEVICE, "-x", language, f"-mcpu={target}", "-nogpulib", "-Wno-unused-command-line-argument"),
        *("-g", "-I", os.path.dirname(source.path) or os.curdir, *defines, *_common(options, lanes)),
    ]


def bitcode(options: Options) -> list[str]:
    version = f"-mcode-object-version={options.version}"
    return [DEVICE, f"-mcpu={options.target}", version, "-nogpulib", "-O1", *_common(options, options.lanes)]


def plain_traps(options: Options) -> list[str]:
    """For gfx11, LLVM 22 expands a trap into a loop, and can then crash on the blocks that follow it."""
    feature = ["-Xclang", "-target-feature", "-Xclang", "-priv-enabled-trap2-nop-bug"]
    return feature if targets.generation_of(options.processor) == 11 else []


def _compiled(options: Options) -> list[str]:
    # A full -g can change the schedule, and line tables alone do not.
    return [
        *("-O3", "-gline-tables-only", *_macros(options), *_common(options, options.lanes)),
        *plain_traps(options),
        *(f"-fdebug-prefix-map={folder}={SYSTEM_PREFIX}" for folder in (paths.HEADERS, paths.zig_library())),
    ]


def _macros(options: Options) -> list[str]:
    return [f"-D{name}={value}" for name, value in options.defines]


def _common(options: Options, lanes: int) -> list[str]:
    arguments = ["-c", "-fdebug-compilation-dir=.", "-fno-crash-diagnostics", "-fno-color-diagnostics"]
    if options.has_wave32 and lanes == 64:
        arguments.append("-mwavefrontsize64")
    if options.has_wave32 and options.cu_mode:
        arguments.append("-mcumode")
    return arguments
