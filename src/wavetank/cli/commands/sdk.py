"""wavetank sdk"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.arguments.options import DEFAULT_CHIP


def sdk(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier SDK.")],
    device: Annotated[
        str,
        typer.Option(
            "--device", "-d", metavar="CHIP", help="The preset or chip file to build for by default."
        ),
    ] = DEFAULT_CHIP,
) -> None:
    """Write a folder shaped like ROCm, for CMake."""
    from wavetank import chips
    from wavetank.frontends.hip import sdk

    target = chips.load(device).target
    sdk.write(folder, target)
    print(f"Wrote a HIP SDK for {target} to {folder}. For CMake or make to find it:")
    print(f'  export PATH={shlex.quote(str(folder.absolute() / "bin"))}:"$PATH"')
