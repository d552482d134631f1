"""The wavetank command.

`app` has the table of `commands`, which read their `arguments` and print through `views`. Those that take a
TARGET ask `arguments.programs` what it is. A whole program then goes to `commands.wrapping`. For one kernel,
`arguments.job` prepares the launch from a `kernel_file` and the `values` of --arg.

Every command's module is imported for `--help`, so each imports what does its work inside its function.
A command reports bad input by raising a `wavetank.Error`; `main` prints it and picks the status.
"""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from wavetank.cli import status
from wavetank.support.errors import Error, KernelFault


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command line, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _run(arguments)
    except KeyboardInterrupt:
        code = status.INTERRUPTED
    except BrokenPipeError:
        code = status.CLOSED_PIPE
    except Exception as error:
        if os.environ.get("WAVETANK_TRACEBACK") == "1":
            raise
        code, message = _diagnose(error)
        _complain(message)
    if code == status.INTERRUPTED:
        _complain("interrupted")
    _drop_unwritable_output()
    sys.exit(code)


def _run(arguments: Sequence[str] | None) -> int | str | None:
    from wavetank.cli.app import app

    code: int | str | None = status.FINE
    try:
        app(arguments, prog_name="wavetank")
    except SystemExit as stop:
        code = stop.code
    if sys.stdout is not None:
        sys.stdout.flush()
    return code


def _diagnose(error: Exception) -> tuple[int, str]:
    if isinstance(error, KernelFault):
        return status.FAULT, f"kernel fault: {error}"
    if isinstance(error, Error):
        return status.BAD_INPUT, f"error: {error}"
    if isinstance(error, MemoryError):
        return status.BAD_INPUT, "error: this machine has too little memory for that"
    if isinstance(error, OSError):
        return status.BAD_INPUT, f"error: {error}"
    return status.INTERNAL, (
        f"internal error: {type(error).__name__}: {error}\n"
        "This is a bug in wavetank. Set WAVETANK_TRACEBACK=1 to see where it is."
    )


def _complain(message: str) -> None:
    from wavetank.report.words import printable

    if sys.stderr is not None:
        with suppress(OSError):
            print("wavetank:", printable(message, keep="\n\t"), file=sys.stderr, flush=True)


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and would report a closed pipe or a full disk again."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
