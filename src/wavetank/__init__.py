"""Run and profile real AMD GPU machine code on any CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from wavetank.session.children import joining as _joining
from wavetank.support.errors import (
    BudgetExceeded,
    ChipError,
    CompileError,
    Error,
    FileError,
    KernelFault,
    LaunchError,
    LoadError,
    UnsupportedInstruction,
)
from wavetank.version import __version__

if TYPE_CHECKING:
    from wavetank import isa
    from wavetank.cli.arguments.sweep_file import sweep_file
    from wavetank.runtime import (
        Debugger,
        Device,
        DeviceArray,
        Event,
        Finding,
        Image,
        Kernel,
        Launch,
        Local,
        Module,
        Profile,
        Result,
        Sampler,
        Stream,
    )
    from wavetank.runtime.checking import UncheckedWarning
    from wavetank.runtime.packing import pack, unpack
    from wavetank.studies.comparing import Comparison, compare
    from wavetank.studies.portability import check_portable
    from wavetank.studies.products import compare_gemm
    from wavetank.studies.sweeps.api import sweep
    from wavetank.studies.sweeps.results import SweepResults
    from wavetank.studies.tuning.api import Tuning, tune

__all__ = [
    "BudgetExceeded",
    "ChipError",
    "Comparison",
    "CompileError",
    "Debugger",
    "Device",
    "DeviceArray",
    "Error",
    "Event",
    "FileError",
    "Finding",
    "Image",
    "Kernel",
    "KernelFault",
    "Launch",
    "LaunchError",
    "LoadError",
    "Local",
    "Module",
    "Profile",
    "Result",
    "Sampler",
    "Stream",
    "SweepResults",
    "Tuning",
    "UncheckedWarning",
    "UnsupportedInstruction",
    "__version__",
    "check_portable",
    "compare",
    "compare_gemm",
    "isa",
    "pack",
    "sweep",
    "sweep_file",
    "tune",
    "unpack",
]

# The modules of the names that are not the runtime's.
_HOMES = {
    "Comparison": "studies.comparing",
    "SweepResults": "studies.sweeps.results",
    "Tuning": "studies.tuning.api",
    "UncheckedWarning": "runtime.checking",
    "check_portable": "studies.portability",
    "compare": "studies.comparing",
    "compare_gemm": "studies.products",
    "pack": "runtime.packing",
    "sweep": "studies.sweeps.api",
    "sweep_file": "cli.arguments.sweep_file",
    "tune": "studies.tuning.api",
    "unpack": "runtime.packing",
}


def __getattr__(name: str) -> Any:
    """The simulator loads on first use, so that `wavetank --help` need not wait for NumPy."""
    if name in ("isa", "npu"):
        return importlib.import_module(f"wavetank.{name}")
    if name in __all__:
        return getattr(importlib.import_module(f"wavetank.{_HOMES.get(name, 'runtime')}"), name)
    raise AttributeError(f"module 'wavetank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


_joining.join()
