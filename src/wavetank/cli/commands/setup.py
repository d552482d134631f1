"""wavetank setup."""

import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options
from wavetank.support.errors import Error, FileError

if TYPE_CHECKING:
    from wavetank.chips import Chip

# Each calls a library function, so that the device libraries are read and repaired for the chip.
_KERNELS = {
    "hip": "__global__ void warm(float* x) { x[threadIdx.x] = tanf(x[threadIdx.x]); }",
    "opencl": "kernel void warm(global float* x) { x[get_global_id(0)] = tan(x[get_global_id(0)]); }",
}


def setup(
    devices: Annotated[
        list[str] | None,
        options.option(
            "--device", "-d", metavar="CHIP", help="Prepare only these chips. Default: all presets."
        ),
    ] = None,
    host: Annotated[
        bool, options.option("--host/--no-host", help="Prepare for whole HIP programs too. Default: yes.")
    ] = True,
) -> None:
    """Download and build everything ahead, so that a restored cache runs offline."""
    from wavetank import chips
    from wavetank.frontends import programs
    from wavetank.frontends.torch import library as torch_library
    from wavetank.report import words
    from wavetank.support import eviction
    from wavetank.toolchain import device_libraries

    chosen = [chips.load(name) for name in devices or chips.presets()]
    folder = _writable()
    steps: list[tuple[str, Callable[[], object]]] = [
        ("AMD's device libraries", lambda: device_libraries.find("wavetank setup", opencl=True)),
        *((chip.name, functools.partial(_warm, chip)) for chip in chosen),
        *([("the HIP runtime", programs.prepare)] if host else []),
        *([("PyTorch's device", torch_library.prepare)] if host and torch_library.installed() else []),
    ]
    failures = [name for name, step in steps if not _attempt(name, step)]
    size = sum(item.size for item in eviction.items())
    print(f"{words.printable(str(folder))} holds {words.size(size)}.")
    if failures:
        raise typer.Exit(status.BAD_INPUT)


def _writable() -> Path:
    """Other commands go on without a cache, but then this one would have done nothing."""
    from wavetank.support import cache_folder

    folder = cache_folder.directory()
    try:
        tempfile.TemporaryFile(dir=cache_folder.section("native", create=True)).close()
    except OSError as error:
        raise FileError(f"cannot write the cache {folder}: {str(error.strerror).lower()}") from None
    return folder


def _attempt(name: str, step: Callable[[], object]) -> bool:
    from wavetank.report.words import printable

    start = time.monotonic()
    try:
        step()
    except Error as error:
        print(printable(f"failed  {name}: {error}", keep="\n"), flush=True)
        return False
    print(printable(f"ready   {name} ({time.monotonic() - start:.0f} s)"), flush=True)
    return True


def _warm(chip: "Chip") -> None:
    import numpy as np

    from wavetank.runtime import Device

    gpu = Device(chip)
    for language, text in _KERNELS.items():
        launch = gpu.compile(text, language)["warm"][1, 64]
        for way in (launch, launch.check, launch.profile):
            way(np.zeros(64, np.float32))
