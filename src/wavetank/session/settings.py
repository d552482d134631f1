"""What the user asks of a whole program's run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from wavetank.support.errors import LaunchError

Mode = Literal["run", "check", "profile"]
Runtime = Literal["builtin", "rocm"]
Operators = Literal["kernels", "host"]
DEFAULT_CHIP = "rx5700xt"
TORCH_CHIP = "mi300x"  # For PyTorch and Triton. Every release of Triton compiles for it.
MAX_GPUS = 16
GPUS_VARIABLE = "WAVETANK_GPUS"

SCRIPT_SUFFIXES = (".py", ".pyw")
SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx")


@dataclass(frozen=True)
class Settings:
    mode: Mode = "run"
    device: str | None = None  # A preset or a chip file. None leaves the choice to what the program needs.
    overrides: Mapping[str, object] = field(default_factory=dict)  # Keys of the chip.
    defines: Mapping[str, object] = field(default_factory=dict)  # For all that is compiled from source.
    threads: int | None = None
    budget: int | None = None  # Wave-instructions for each launch.
    stack_bytes: int | None = None
    sample: bool = False  # Time a sample of each launch's workgroups.
    advice: bool = False  # Under `profile`, advise on the kernels that took longest.
    what_ifs: bool = False  # With the advice, make every what-if run.
    own_checks: bool = True  # Under `check`, also report what a script gets from its own `launch.check`.
    # For one run of `check --portable`.
    results: str | None = None  # The folder for the bytes of its results.
    wave: int | None = None  # Of what a script compiles without choosing one, as is the next.
    cu_mode: bool = False
    gpus: int = 1  # Of that chip, in one system.
    runtime: Runtime | None = None  # Our HIP runtime, or AMD's on our HSA library. None takes what will work.
    # How PyTorch's own run. None makes them kernels when their time is measured.
    operators: Operators | None = None

    def __post_init__(self) -> None:
        check_system(self.gpus, self.runtime)
        check_operators(self.operators, "operators")


def check_operators(operators: object, name: str) -> None:
    if operators not in (None, *get_args(Operators)):
        raise LaunchError(f"{name} is kernels or host, not {operators!r:.40}")


def check_system(gpus: object, runtime: object, names: tuple[str, str] = ("gpus", "runtime")) -> None:
    """`names` are how the user has spelt the two."""
    if type(gpus) is not int or not 1 <= gpus <= MAX_GPUS:
        raise LaunchError(f"{names[0]} must be a whole number from 1 to {MAX_GPUS}, not {gpus!r:.40}")
    if runtime not in (None, *get_args(Runtime)):
        raise LaunchError(f"{names[1]} is builtin or rocm, not {runtime!r:.40}")


def gpu_count(text: str, name: str) -> int:
    check_system(int(text) if text.isdecimal() and len(text) < 9 else text, None, (name, ""))
    return int(text)


def from_environment() -> Settings:
    """For a program with no wavetank command in front of it."""
    gpus = gpu_count(os.environ.get(GPUS_VARIABLE) or "1", GPUS_VARIABLE)
    return Settings(device=os.environ.get("WAVETANK_DEVICE") or None, gpus=gpus)
