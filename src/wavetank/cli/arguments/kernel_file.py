"""A file of kernels named on the command line, loaded on the chip that it is to run on."""

import sys
from pathlib import Path
from typing import Any

from wavetank import binary, chips, toolchain
from wavetank.cli.arguments import parsing
from wavetank.cli.arguments.options import DEFAULT_CHIP, BuildOptions, ChipOptions
from wavetank.cli.arguments.parsing import UsageError
from wavetank.report.words import printable
from wavetank.runtime import Device, Kernel, Module
from wavetank.session.session import preset_for
from wavetank.support import files
from wavetank.support.errors import LoadError

LISTED_KERNELS = 12


def load(path: str, chip: ChipOptions, build: BuildOptions, **settings: Any) -> Module:
    """Compile or load it, on a new device with these settings."""
    overrides = parsing.overrides(chip.overrides)
    is_source = Path(path).suffix.lower() in toolchain.SUFFIXES
    objects = [] if is_source else _read_binary(path)
    if objects and build != BuildOptions():
        raise UsageError(
            f"{path} is compiled already, so -D, -I, -O, --flag, --wave and --cu-mode cannot apply"
        )
    name = _preset_for(path, objects) if chip.device is None else chip.device
    gpu = Device(chips.load(name, **overrides), **settings)
    if not is_source:
        return gpu.load(path)
    module = gpu.compile(
        Path(path),
        wave=build.wave,
        cu_mode=build.cu_mode,
        defines=parsing.defines(build.defines),
        flags=build.compiler_flags,
    )
    if warnings := module.codes[0].warnings:
        _notice(warnings.rstrip())
    return module


def sources(module: Module) -> list[str]:
    """The files that it was compiled from, with the user's headers."""
    return [path for code in module.codes for path in code.sources]


def kernels(module: Module, name: str | None) -> list[Kernel]:
    """The one with that name, or all."""
    if name is None and not module.kernels:
        raise UsageError(f"{module.codes[0].name} has no kernels")
    return module.kernels if name is None else [module[name]]


def kernel(module: Module, name: str | None) -> Kernel:
    """The one with that name, or the only one."""
    found = list({item.info.name: item for item in kernels(module, name)}.values())
    if len(found) > 1:
        overloaded = len({item.name for item in found}) < len(found)
        names = [item.info.signature if overloaded else item.name for item in found]
        more = f", and {len(names) - LISTED_KERNELS:,} more" if len(names) > LISTED_KERNELS else ""
        listed = ", ".join(names[:LISTED_KERNELS]) + more
        raise UsageError(f"choose a kernel of {module.codes[0].name} with --kernel: {listed}")
    return found[0]


def _read_binary(path: str) -> list[binary.CodeObject]:
    data = files.read_bytes(path, binary.MAX_BINARY_BYTES)
    try:
        return binary.read(data, path)
    except LoadError as error:
        if data and b"\0" not in data[:1024]:
            raise LoadError(
                f"{error}. Source files must end in one of {' '.join(toolchain.SUFFIXES)}"
            ) from None
        raise


def _preset_for(path: str, objects: list[binary.CodeObject]) -> str:
    targets = list(dict.fromkeys(code.target for code in objects))
    name = preset_for(targets) or DEFAULT_CHIP  # Loading then says what would fit.
    if name != DEFAULT_CHIP:
        _notice(f"wavetank: using {name}, since {path} is built for {', '.join(targets)}")
    return name


def _notice(text: str) -> None:
    if sys.stderr is not None:
        print(printable(text, keep="\n\t"), file=sys.stderr)
