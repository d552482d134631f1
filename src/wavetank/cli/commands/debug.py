"""wavetank debug."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options
from wavetank.cli.commands import check
from wavetank.support import files
from wavetank.support.errors import Error


@options.grouped
def debug(
    target: check.Target,
    chip: options.ChipOptions,
    launch: options.LaunchOptions,
    build: options.BuildOptions,
    stack: check.Stack = None,
    commands: Annotated[
        list[str] | None,
        options.option("--command", "-c", metavar="TEXT", help="Run this command, and read none from stdin."),
    ] = None,
    script: Annotated[
        str | None,
        options.option("--script", metavar="FILE", help="Run this file's commands first, one a line."),
    ] = None,
) -> None:
    """Step through a kernel, and look at its registers and memory. Type help at the prompt."""
    from wavetank.cli.arguments import job
    from wavetank.cli.commands import debug_console

    given = (files.read_text(script).split("\n") if script is not None else []) + (commands or [])
    work = job.prepare(target, chip, build, launch, [], [script])
    check.set_stack(work.launch, stack)
    is_typed = not given and sys.stdin is not None and sys.stdin.isatty()

    def converse(*arguments: object) -> bool:
        with work.launch.debug(*arguments) as debugger:
            console = debug_console.Console(debugger, work.arrays)
            for line in given or _typed(is_typed, debug_console.PROMPT):
                try:
                    if not console.obey(line, echo=not is_typed):
                        break
                except (Error, KeyboardInterrupt) as error:
                    if not is_typed:
                        raise
                    debug_console.say(f"error: {error}" if isinstance(error, Error) else "interrupted")
            return bool(debugger.findings)

    if work.execute(converse):
        raise typer.Exit(status.FAULT)


def _typed(is_terminal: bool, prompt: str) -> Iterator[str]:
    if not is_terminal:
        yield from (
            files.decode_text(sys.stdin.buffer.read(files.MAX_TEXT_BYTES)).split("\n") if sys.stdin else ()
        )
        return
    with suppress(ImportError):
        import readline  # noqa: F401  It gives `input` line editing.
    while True:
        try:
            yield input(prompt)
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return
