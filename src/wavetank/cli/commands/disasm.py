"""wavetank disasm."""

from typing import Annotated

from wavetank.cli.arguments import options


@options.grouped
def disasm(
    file: Annotated[
        str, options.argument("FILE", "A source file, a code object, an offload bundle or a fat binary.")
    ],
    chip: options.ChipOptions,
    kernel: Annotated[
        str | None, options.option("--kernel", "-k", metavar="NAME", help="Only this kernel.")
    ] = None,
    *,
    build: options.BuildOptions,
    no_source: Annotated[bool, options.option("--no-source", help="Leave out the source lines.")] = False,
) -> None:
    """Show a file's machine code beside its source lines."""
    from wavetank.cli.arguments import kernel_file
    from wavetank.cli.views import listing
    from wavetank.report.words import printable

    module = kernel_file.load(file, chip, build)
    chosen = None if kernel is None else module[kernel]
    for code in [chosen.code] if chosen else module.codes:
        for line in listing.lines(code, chosen.info.entry if chosen else None, with_source=not no_source):
            print(printable(line))
