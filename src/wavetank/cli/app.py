"""The table of commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from wavetank.cli import status
from wavetank.cli.arguments import options, programs
from wavetank.cli.commands import (
    cache,
    check,
    compare,
    debug,
    demo,
    devices,
    disasm,
    hipcc,
    npu,
    occupancy,
    profile,
    run,
    sdk,
    setup,
    sweep,
    tune,
)
from wavetank.version import __version__


@contextmanager
def _closed_pipe_status() -> Iterator[None]:
    """Typer's own status for a closed pipe is 1, which here means a kernel fault."""
    try:
        yield
    except BrokenPipeError:
        raise typer.Exit(status.CLOSED_PIPE) from None


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _closed_pipe_status():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _closed_pipe_status():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest.
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"wavetank {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release and exit."),
    ] = False,
) -> None:
    """Run real AMD GPU machine code on any CPU, and see where every cycle goes.

    Start with: wavetank demo
    """


app.command()(demo.demo)
app.command(cls=programs.TargetCommand, epilog=options.ARGUMENT_HELP)(run.run)
app.command(cls=programs.TargetCommand, epilog=options.ARGUMENT_HELP)(check.check)
app.command(cls=programs.TargetCommand, epilog=options.ARGUMENT_HELP)(profile.profile)
app.command(epilog=options.ARGUMENT_HELP)(compare.compare)
app.command(epilog=sweep.EXAMPLE)(sweep.sweep)
app.command(epilog=options.ARGUMENT_HELP)(tune.tune)
app.command(cls=programs.TargetCommand, epilog=options.ARGUMENT_HELP)(debug.debug)
app.command()(disasm.disasm)
app.command()(occupancy.occupancy)
app.command()(devices.devices)
app.command()(setup.setup)
app.command()(cache.cache)
app.command(cls=hipcc.CompilerCommand)(hipcc.hipcc)
app.command()(sdk.sdk)
app.add_typer(npu.app, name="npu")
