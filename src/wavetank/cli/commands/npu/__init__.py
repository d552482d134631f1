"""wavetank npu: the table of its commands, and the small ones."""

from typing import Annotated

import typer

from wavetank.cli.arguments.options import argument, option
from wavetank.cli.commands.npu import generate, run
from wavetank.cli.commands.npu.options import ChipFile, Overrides
from wavetank.cli.views import outputs
from wavetank.support import output_files

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Assemble, run and profile programs for the NPU."
)


@app.command()
def asm(
    source: Annotated[str, argument("SOURCE", "NPU assembly.")],
    output: Annotated[
        str | None,
        option("--output", "-o", metavar="FILE", help="A .bin or a .hex file. Default: print hex."),
    ] = None,
) -> None:
    """Assemble a program into 64-bit words."""
    from wavetank.npu.rtl import bench

    output_files.check([(output, output_files.NPU_IMAGE)], [source])
    words = bench.read_assembly(source).words
    if output is None:
        print("".join(f"{word:016x}\n" for word in words), end="")
    else:
        bench.write_program(output, words)


@app.command()
def disasm(
    program: Annotated[str, argument("PROGRAM", "A .bin or .hex file, or a .wtnpu recording.")],
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE", help="Write the text there.")
    ] = None,
    encoding: Annotated[
        bool, option("--encoding", help="Add each word's index and bits as a comment.")
    ] = False,
) -> None:
    """Print a program as text that assembles to the same words."""
    from wavetank.npu import disassemble
    from wavetank.npu.rtl import bench

    output_files.check([(output, output_files.NPU_LISTING)], [program])
    words = bench.read_program(program).words
    lines = disassemble(words).splitlines()
    if encoding:
        width = max(map(len, lines), default=0)
        lines = [f"{line:{width}}  ; {index}: {words[index]:016x}" for index, line in enumerate(lines)]
    outputs.write_text(
        output or outputs.STDOUT, output_files.NPU_LISTING, "".join(f"{line}\n" for line in lines)
    )


app.command(epilog=run.EPILOG)(run.run)
app.command()(generate.generate)


@app.command()
def chip(chip_file: ChipFile = None, overrides: Overrides = None) -> None:
    """Print the NPU's chip file, to start a design from."""
    from wavetank.cli.arguments import parsing
    from wavetank.npu.chip import load, to_toml

    print(to_toml(load(chip_file, parsing.overrides(overrides))), end="")
