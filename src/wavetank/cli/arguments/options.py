"""The options that several commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from wavetank.session import settings

DEFAULT_CHIP = settings.DEFAULT_CHIP
ARGUMENT_HELP = """\b
Give one --arg for each parameter of the kernel, in order:
  a.npy                  an array from a file, which stays unchanged
  'f32[512,512]'         zeros, of f16 bf16 f32 f64 i8..i64 u8..u64 or bool
  'f32[512,512]=random'  or =normal, =ones, =arange, =2.5, =@raw.bin
  'i32[4]=3,1,4,1'       or =random(-5,5)
  512  2.0  null         a scalar, converted to the parameter's type
  u32=512                a scalar of a stated type
  1,2,3,4                the members of a vector or a struct
  in.png  'rgba8[48,64]' an image; rgba16_float=in.png converts it
  'sampler(linear)'      a sampler
"""


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


Target = Annotated[
    str,
    argument(
        "TARGET",
        "A program, after all of these options and followed by its own: a Python script, a HIP source or "
        "executable, or a command such as ctest. Or a file of kernels, with --grid, --block and --arg.",
    ),
]
Sources = Annotated[
    list[str] | None, option("--source", metavar="FILE", help="One more source file of a HIP program.")
]
Html = Annotated[str | None, option("--html", metavar="FILE", help="Write the report as one HTML file.")]
KernelName = Annotated[
    str | None, option("--kernel", "-k", metavar="NAME", help="The kernel, if the file has several.")
]
Block = Annotated[str | None, option("--block", "-b", metavar="X[,Y[,Z]]", help="Work-items in a workgroup.")]
Lds = Annotated[str, option("--lds", metavar="BYTES", help="Dynamic LDS for each workgroup: 4096 or 4KiB.")]
Overrides = Annotated[
    list[str] | None, option("--set", metavar="KEY=VALUE", help="Override a key of the chip: cus=20.")
]
Trace = Annotated[
    str | None, option("--trace", metavar="FILE", help="Write a timeline for ui.perfetto.dev: run.pftrace.")
]
Json = Annotated[str | None, option("--json", metavar="FILE", help="Write the result as JSON; - is stdout.")]
Defines = Annotated[
    list[str] | None, option("-D", "--define", metavar="NAME[=VALUE]", help="Define a macro.")
]
Includes = Annotated[
    list[str] | None, option("-I", "--include", metavar="FOLDER", help="Look for headers there.")
]
Level = Annotated[str | None, option("-O", metavar="LEVEL", help="The optimisation level. Default: -O3.")]
Flags = Annotated[
    list[str] | None, option("--flag", "-X", metavar="FLAG", help="Pass one flag to the compiler.")
]
Seed = Annotated[int, option("--seed", metavar="N", help="The seed of random fills. Default: 0.")]
RuntimeName = Annotated[
    str | None,
    option(
        "--runtime",
        metavar="builtin|rocm",
        help="A program's HIP runtime: wavetank's own, or AMD's. Default: the one that will work.",
    ),
]
Budget = Annotated[
    str | None, option("--budget", metavar="N", help="Stop after this many wave-instructions: 1e9.")
]


@dataclass
class ChipOptions:
    device: Annotated[
        str | None,
        option(
            "--device",
            "-d",
            metavar="CHIP",
            help=f"A preset or a chip file. Default: {DEFAULT_CHIP}, or what a binary needs.",
        ),
    ] = None
    overrides: Overrides = None


@dataclass
class SystemOptions:
    """They apply to whole programs alone."""

    gpus: Annotated[
        int, option("--gpus", metavar="N", help="Give a program so many GPUs of that chip. Default: 1.")
    ] = 1
    runtime: RuntimeName = None
    operators: Annotated[
        str | None,
        option(
            "--operators",
            metavar="kernels|host",
            help="How PyTorch's own operators run. Default: as kernels if they are timed.",
        ),
    ] = None

    def __post_init__(self) -> None:
        settings.check_system(self.gpus, self.runtime, ("--gpus", "--runtime"))
        settings.check_operators(self.operators, "--operators")


@dataclass
class BuildOptions:
    defines: Defines = None
    includes: Includes = None
    level: Level = None
    flags: Flags = None
    wave: Annotated[
        int | None, option("--wave", metavar="32|64", help="The wave size. Default: 32 on RDNA, else 64.")
    ] = None
    cu_mode: Annotated[bool, option("--cu-mode", help="Keep each workgroup on one CU of an RDNA WGP.")] = (
        False
    )

    @property
    def compiler_flags(self) -> list[str]:
        """Those of -I, -O and --flag."""
        level = [] if self.level is None else [f"-O{self.level}"]
        return [*(f"-I{folder}" for folder in self.includes or ()), *level, *(self.flags or ())]


@dataclass
class LaunchOptions:
    kernel: KernelName = None
    grid: Annotated[
        str | None, option("--grid", "-g", metavar="X[,Y[,Z]]", help="Workgroups in the grid.")
    ] = None
    block: Block = None
    lds: Lds = "0"
    arguments: Annotated[
        list[str] | None,
        option("--arg", "-a", metavar="VALUE", help="The kernel's next argument; see below."),
    ] = None
    seed: Seed = 0
    saves: Annotated[
        list[str] | None,
        option(
            "--save",
            metavar="ARG=FILE",
            help="Write an array afterwards, by its name or number, to .npy or .bin.",
        ),
    ] = None
    overwrite: Annotated[
        bool, option("--overwrite", help="Let --save replace an input, or a file that wavetank did not save.")
    ] = False
    budget: Budget = None
    threads: Annotated[
        int | None, option("--threads", metavar="N", help="Host threads to simulate with.")
    ] = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        command(**values)

    gather.__signature__ = inspect.Signature([item.replace(kind=item.KEYWORD_ONLY) for item in flat])  # type: ignore[attr-defined]
    gather.__annotations__ = {item.name: item.annotation for item in flat}
    return gather
