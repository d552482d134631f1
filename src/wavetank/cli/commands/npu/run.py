"""wavetank npu run: a program and its data from files, and its memories to files."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments.options import argument, grouped, option
from wavetank.cli.commands.npu.options import ChipFile, Overrides, ReportOptions
from wavetank.support import output_files
from wavetank.support.errors import Error, KernelFault

if TYPE_CHECKING:
    from wavetank.npu.rtl.bench import Testbench
    from wavetank.npu.rtl.comparison import Tolerance

EPILOG = (
    "A file's suffix chooses its format: .hex (or .mem) is $readmemh hex, and .bin is little-endian binary. "
    "The exit status is 1 after a fault or a difference."
)
MEMORIES = ("host", "l2")

_Path = str | None


@dataclass
class InputOptions:
    host: Annotated[_Path, option("--host", metavar="FILE", help="The host window's first words.")] = None
    l2: Annotated[_Path, option("--l2", metavar="FILE", help="L2's first words.")] = None
    gemv_weights: Annotated[
        _Path, option("--gemv-weights", metavar="FILE", help="The beats of every GEMV.")
    ] = None
    gemv_scales: Annotated[_Path, option("--gemv-scales", metavar="FILE", help="Their BF16 scales.")] = None
    gemm_weights: Annotated[
        _Path, option("--gemm-weights", metavar="FILE", help="The beats of every GEMM.")
    ] = None
    gemm_scales: Annotated[_Path, option("--gemm-scales", metavar="FILE", help="Their BF16 scales.")] = None


@dataclass
class DumpOptions:
    dump_host: Annotated[
        _Path, option("--dump-host", metavar="FILE", help="Write the host window afterwards.")
    ] = None
    dump_l2: Annotated[_Path, option("--dump-l2", metavar="FILE", help="Write L2 afterwards.")] = None
    export: Annotated[
        _Path,
        option(
            "--export", metavar="FOLDER", help="Write the program, its data and its results for a test bench."
        ),
    ] = None
    binary: Annotated[bool, option("--binary", help="Export .bin files instead of .hex.")] = False


@dataclass
class ExpectOptions:
    expect: Annotated[
        list[str] | None,
        option(
            "--expect",
            metavar="[host=|l2=]FILE",
            help="Compare your dump with ours. Default: the host window.",
        ),
    ] = None
    ulps: Annotated[int, option("--ulps", metavar="N", help="Let BF16 values differ by N steps.")] = 0
    atol: Annotated[float, option("--atol", metavar="X", help="Let them differ by X ...")] = 0.0
    rtol: Annotated[float, option("--rtol", metavar="X", help="... plus X times our value.")] = 0.0

    def dumps(self) -> list[tuple[str, str]]:
        parts = ((text, *text.partition("=")) for text in self.expect or ())
        return [
            (name.lower(), path) if name.lower() in MEMORIES else ("host", text)
            for text, name, _, path in parts
        ]

    def tolerance(self) -> "Tolerance":
        from wavetank.npu.rtl.comparison import Tolerance

        for name, value in (("--ulps", self.ulps), ("--atol", self.atol), ("--rtol", self.rtol)):
            if not 0 <= value < math.inf:
                raise Error(f"{name} must be a number from 0 up, not {value}")
            if value and not self.expect:
                raise Error(f"{name} is a tolerance for --expect, which is not given")
        return Tolerance(self.ulps, self.atol, self.rtol)


@grouped
def run(
    program: Annotated[
        str, argument("PROGRAM", "Assembly (.s), words (.hex, .bin) or a recording (.wtnpu).")
    ],
    *,
    inputs: InputOptions,
    dumps: DumpOptions,
    expectations: ExpectOptions,
    chip_file: ChipFile = None,
    overrides: Overrides = None,
    views: ReportOptions,
    quiet: Annotated[bool, option("--quiet", "-q", help="Leave out the profile and the results.")] = False,
) -> None:
    """Run and profile a program, or check a hardware dump against it."""
    from wavetank import report
    from wavetank.cli.arguments import parsing
    from wavetank.npu import chip, profile
    from wavetank.npu.rtl import bench, comparison, images
    from wavetank.record import schema
    from wavetank.report.words import printable

    tolerance, expected = expectations.tolerance(), expectations.dumps()
    wanted = {
        name: path
        for name, path in zip(MEMORIES, (dumps.dump_host, dumps.dump_l2), strict=True)
        if path is not None
    }
    suffix = ".bin" if dumps.binary else ".hex"
    exported = [] if dumps.export is None else bench.files_to_replace(Path(dumps.export), suffix)
    sources = [program, chip_file, *vars(inputs).values(), *(path for _, path in expected)]
    dumped = [(path, output_files.NPU_IMAGE) for path in wanted.values()]
    output_files.check([*dumped, *views.paths(), *exported], sources)
    for path in wanted.values():
        images.is_hex(path)

    test = bench.Testbench(chip.load(chip_file, parsing.overrides(overrides)), bench.read_program(program))
    _load(test, inputs)
    theirs = [(memory, comparison.read_dump(test, memory, path), path) for memory, path in expected]
    try:
        test.run()
    except KernelFault:
        if wanted:
            print("wavetank: the dumps show the state just before the fault", file=sys.stderr)
            _dump(test, wanted)
        raise
    _dump(test, wanted)
    record = schema.Record(npu_runs=[profile.summarise(test.core, Path(program).name)])
    views.write(record)
    if dumps.export is not None:
        test.export(Path(dumps.export), suffix)

    stream = sys.stderr if views.takes_stdout else sys.stdout
    if not quiet:
        report.show(record, stream)
        print(test.results(), end="", file=stream)
    for note in test.leftovers():
        print(f"wavetank: warning: {printable(note)}", file=sys.stderr)
    verdicts = [comparison.compare(test, *dump, tolerance) for dump in theirs]
    for verdict in verdicts:
        print("" if quiet else "\n", printable(verdict.text, keep="\n"), sep="", file=stream)
    if not all(verdict.matches for verdict in verdicts):
        raise typer.Exit(status.FAULT)


def _load(test: "Testbench", inputs: InputOptions) -> None:
    if test.listing.is_recording:
        for name, path in vars(inputs).items():
            if path is not None:
                raise Error(
                    f"--{name.replace('_', '-')} has no use with a recording, which holds its own data"
                )
        return
    for memory, path in zip(MEMORIES, (inputs.host, inputs.l2), strict=True):
        if path is not None:
            test.load(memory, path)
    test.feed("gemv", inputs.gemv_weights, inputs.gemv_scales)
    test.feed("gemm", inputs.gemm_weights, inputs.gemm_scales)


def _dump(test: "Testbench", wanted: dict[str, str]) -> None:
    from wavetank.npu.rtl import images

    for memory, path in wanted.items():
        images.write(path, test.memories[memory], images.WORDS)
