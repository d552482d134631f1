"""One launch as the command line describes it, checked and ready to start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from wavetank.cli.arguments import image_values, kernel_file, parsing
from wavetank.cli.arguments.array_files import Array
from wavetank.cli.arguments.options import BuildOptions, ChipOptions, LaunchOptions
from wavetank.cli.arguments.parsing import UsageError
from wavetank.runtime import Image, Launch
from wavetank.runtime.code import Function
from wavetank.support import output_files
from wavetank.support.errors import LaunchError
from wavetank.support.output_files import Output

Outcome = TypeVar("Outcome")
Stored = tuple[int, str | None, Array | Image]  # With the number and the name of its parameter.

# The runtime's advice is for Python programs.
_REWORDED = {
    "a NumPy array, a device array or None": "an array, such as a.npy or 'f32[1024]=random', or null",
    "a NumPy scalar, such as np.int32(1) or np.float32(1)": "a typed number, such as i32=1 or f32=1",
    "as wt.Local(nbytes)": "in bytes",
    "; convert it with .astype(), or pass its bits with .view()": "",
    "a tuple or dict of": "a list with commas of",
    "an image from gpu.image(...)": "an image, such as in.png or 'rgba8[480,640]'",
    "a sampler from gpu.sampler(...)": "a sampler, such as 'sampler(linear,clamp_to_edge)'",
}


class ArrayArgument(NamedTuple):
    number: int
    name: str | None  # Of its parameter.
    array: Array


@dataclass
class Job:
    launch: Launch
    arguments: list[object]
    arrays: list[ArrayArgument]
    saves: list[tuple[Array | Image, str]]
    overwrite: bool

    @property
    def contents(self) -> list[ArrayArgument]:
        """The arrays, and copies of what the images hold now."""
        found = _stored(self.launch.kernel, self.arguments)
        return [ArrayArgument(number, name, np.asarray(value)) for number, name, value in found]

    def execute(self, way: Callable[..., Outcome]) -> Outcome:
        """Call the launch or one of its methods with the arguments, then save the arrays asked for."""
        try:
            outcome = way(*self.arguments)
        except LaunchError as error:
            message = str(error)
            for python, command_line in _REWORDED.items():
                message = message.replace(python, command_line)
            raise LaunchError(message) from error
        for array, path in self.saves:
            image_values.write(path, array, self.overwrite)
        return outcome


def prepare(
    target: str,
    chip: ChipOptions,
    build: BuildOptions,
    launch: LaunchOptions,
    reports: Sequence[Output],
    inputs: Sequence[str | None] = (),
) -> Job:
    """`reports` are the other files that the command will write, and `inputs` those that it reads."""
    lds = parsing.byte_count(launch.lds, "--lds")
    budget = None if launch.budget is None else parsing.count(launch.budget, "--budget")
    saves = [parsing.pair(text, "--save", "ARG=FILE, such as c=out.npy") for text in launch.saves or ()]
    written = [path for _, path in saves]
    for path in written:
        image_values.check_format(path)
    everything = [*(path for path, _ in reports), *written]
    output_files.check_paths(everything, [target, chip.device, *inputs])

    module = kernel_file.load(target, chip, build, instruction_budget=budget, threads=launch.threads)
    kernel = kernel_file.kernel(module, launch.kernel)
    if launch.grid is None or launch.block is None:
        raise UsageError(
            f"{kernel.name} needs --grid (in workgroups) and --block, such as --grid 32,32 --block 16,16"
        )
    shaped = kernel[
        parsing.dimensions(launch.grid, "--grid"), parsing.dimensions(launch.block, "--block"), lds
    ]

    given = image_values.parse_all(launch.arguments or (), launch.seed, kernel)
    read = [value.path for value in given]
    output_files.check_paths(everything, kernel_file.sources(module))
    output_files.check(reports, read)
    if not launch.overwrite:
        saved = [(path, output_files.ARRAY) for path in written]
        output_files.check(saved, read, remedy="add --overwrite if that is what you want")
    arguments = [value.value for value in given]
    stored = _stored(kernel, arguments)
    arrays = [
        ArrayArgument(number, name, each) for number, name, each in stored if not isinstance(each, Image)
    ]
    chosen = [(_chosen(key, stored, path), path) for key, path in saves]
    return Job(shaped, arguments, arrays, chosen, launch.overwrite)


def _stored(kernel: Function, arguments: list[object]) -> list[Stored]:
    names = dict(enumerate(argument.name for argument in kernel.info.arguments or () if not argument.hidden))
    return [
        (number, names.get(number), value)
        for number, value in enumerate(arguments)
        if isinstance(value, np.ndarray | Image)
    ]


def _chosen(key: str, arrays: list[Stored], path: str) -> Array | Image:
    for number, name, array in arrays:
        if key in (str(number), name):
            image_values.check_output(array, path)
            return array
    known = ", ".join(f"{number} ({name})" if name else str(number) for number, name, _ in arrays)
    raise UsageError(f"--save {key}: no array argument has that name or number; there are {known or 'none'}")
