"""`wavetank hipcc`, which is also the compiler of a folder that `wavetank sdk` writes."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from wavetank.session.settings import DEFAULT_CHIP
from wavetank.support.errors import Error
from wavetank.version import __version__

TARGET_VARIABLE = "HCC_AMDGPU_TARGET"  # As for AMD's hipcc.
HIP_VERSION = "6.4.0"

USAGE = """\
Usage: wavetank hipcc [OPTIONS] FILE...

  Compile and link HIP programs as hipcc does, with no ROCm. It takes clang's options. The programs run
  on the simulator, by themselves or under wavetank run, check or profile.

Options:
  --offload-arch=TARGET  A target to build for, such as gfx942; repeat it for more. The default is
                         $HCC_AMDGPU_TARGET, or the target of $WAVETANK_DEVICE, or gfx1010.
  -c                     Make object files, and do not link.
  -o FILE                The output.
  --genco                Make only device code, for hipModuleLoad.
  -fgpu-rdc              Let device code refer to that of other files.
  --version              Show the releases of HIP and clang.

Example: make CC='wavetank hipcc'"""


def default_targets(fallback: str | None = None) -> list[str]:
    from wavetank import chips
    from wavetank.frontends.hip.standalone import DEVICE_VARIABLE

    if named := os.environ.get(TARGET_VARIABLE):
        return named.split(",")
    device = os.environ.get(DEVICE_VARIABLE)
    return [fallback if fallback and not device else chips.load(device or DEFAULT_CHIP).target]


def run(arguments: Sequence[str], sdk: Path | None = None, target: str | None = None) -> None:
    """`sdk` is the folder whose compiler this is, and `target` its default."""
    from wavetank.frontends.hip import library
    from wavetank.toolchain import command_line, host, programs

    if not arguments or {"-h", "--help"} & set(arguments):
        print(USAGE)
        return
    host.require()
    if _is_question(arguments):
        _answer(arguments, sdk)
        return
    line = command_line.parse(arguments)
    named = [
        each for given in line.targets for each in (default_targets(target) if given == "native" else [given])
    ]
    line.targets = list(dict.fromkeys(named)) or default_targets(target)
    built = programs.build(line, library.link_arguments)
    sys.stdout.buffer.write(built.text)
    if built.warnings:
        print(built.warnings, file=sys.stderr)


def _is_question(arguments: Sequence[str]) -> bool:
    asked = ("--version", "-dumpversion", "-dumpmachine", "-print-", "--print-")
    return list(arguments) == ["-v"] or any(word.startswith(asked) for word in arguments)


def _answer(arguments: Sequence[str], sdk: Path | None) -> None:
    from wavetank.toolchain import host
    from wavetank.toolchain.tools import ToolFailed, new_workspace

    if "--version" in arguments:
        print(f"HIP version: {HIP_VERSION}-wavetank{__version__}")
    if "-v" in arguments and sdk:
        print(f"Found HIP installation: {sdk}, version {HIP_VERSION}", file=sys.stderr)  # CMake reads this.
    questions = [word for word in arguments if word != "-v"] or ["--version"]
    with new_workspace() as workspace:
        try:
            print(workspace.run("clang", [f"--target={host.TRIPLE}", *questions]))
        except ToolFailed as failure:
            raise Error(str(failure)) from None


def main() -> None:
    """For the scripts of an SDK, which pass its folder and its target first."""
    sdk, target, *arguments = sys.argv[1:]
    try:
        run(arguments, Path(sdk), target)
    except Error as error:
        sys.exit(f"wavetank: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
