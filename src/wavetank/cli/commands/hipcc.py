"""wavetank hipcc"""

from typing import Any

import typer
from typer.core import TyperCommand


class CompilerCommand(TyperCommand):
    """Every word is the compiler's, even --help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args


def hipcc(context: typer.Context) -> None:
    """Compile and link HIP programs, as hipcc does."""
    from wavetank.frontends.hip import hipcc

    hipcc.run(context.args)
