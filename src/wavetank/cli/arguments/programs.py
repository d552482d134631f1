"""Telling a whole program from a file of kernels, and its arguments from our options."""

import os
import re
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from typer.core import TyperCommand

from wavetank.cli.arguments.options import SystemOptions
from wavetank.cli.arguments.parsing import UsageError
from wavetank.session.settings import SCRIPT_SUFFIXES, SOURCE_SUFFIXES
from wavetank.support import files
from wavetank.support.errors import FileError

_KERNEL_OPTIONS = {"kernel", "grid", "block", "arguments"}
_KERNEL_SUFFIXES = (".hsaco", ".co", ".o", ".so", ".hipfb", ".json", ".cl", ".s", ".asm")
_MAIN = re.compile(r"\b(int|auto|signed)\s+main\s*\(")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_KEY = "wavetank.program"


class Program(NamedTuple):
    command: list[str]
    ours: list[str]  # Those of its arguments that look like options of wavetank's.


def program(context: Any) -> Program | None:
    """None if TARGET is a file of kernels."""
    found: Program | None = context.meta.get(_KEY)
    return found


def refuse_their_options(sources: list[str] | None, system: SystemOptions) -> None:
    """TARGET is no whole program."""
    if system.operators:
        raise UsageError(
            "--operators is for a program that uses PyTorch, and not for the launch of one kernel"
        )
    if system != SystemOptions():
        raise UsageError("--gpus and --runtime are for a whole program, and not for the launch of one kernel")
    if sources:
        raise UsageError("--source adds files to a whole HIP program, and not to the launch of one kernel")


class TargetCommand(TyperCommand):
    """Looks at TARGET first, since what follows a program is its own options and none of ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        place = self._place_of_target(args)
        if place is None or {"-h", "--help"} & set(args[:place]):
            return super().parse_args(ctx, args)
        before, target, after = args[:place], args[place], args[place + 1 :]
        if not self._is_program(before, target, after):
            return super().parse_args(ctx, args)
        if self.name == "debug":
            raise UsageError(
                f"{target} is a whole program, and debug takes one launch. "
                "Give --kernel, --grid, --block and --arg, or call launch.debug in Python"
            )
        if "--" in before[-1:] or after[:1] == ["--"]:
            ctx.meta[_KEY] = Program([target, *(after if "--" in before[-1:] else after[1:])], [])
        else:
            names = {name for each in self.params for name in each.opts if name.startswith("--")}
            ours = [name for word in after if (name := word.partition("=")[0]) in names]
            ctx.meta[_KEY] = Program([target, *after], ours)
        return super().parse_args(ctx, [*before, target])

    def _with_value(self) -> dict[str, str | None]:
        return {
            name: parameter.name
            for parameter in self.params
            for name in parameter.opts
            if name.startswith("-") and not getattr(parameter, "is_flag", False)
        }

    def _place_of_target(self, args: list[str]) -> int | None:
        with_value, place = self._with_value(), 0
        while place < len(args) and args[place].startswith("-"):
            place += 2 if args[place] in with_value else 1
        return place if place < len(args) else None

    def _given(self, words: list[str]) -> set[str | None]:
        with_value = self._with_value()
        return {
            with_value.get(word.partition("=")[0] if word.startswith("--") else word[:2]) for word in words
        }

    def _is_program(self, before: list[str], target: str, after: list[str]) -> bool:
        suffix = PurePath(target).suffix.lower()
        if suffix == ".ipynb":
            raise UsageError(
                f"{target} is a notebook; wrap the command that runs it: jupyter execute {target}"
            )
        if suffix in SCRIPT_SUFFIXES:
            return True
        if not os.path.isfile(target):
            # A program that was never built is reported as missing, and not for its arguments.
            is_unbuilt = os.sep in target and not suffix and not self._given(after) & _KERNEL_OPTIONS
            return _is_command(target) or (is_unbuilt and bool(after))
        if self._given(before) & _KERNEL_OPTIONS:
            return False
        if "--" in (*before[-1:], *after[:1]):
            return can_run(target) or "sources" in self._given(before)
        # Programs have a -k or a -b of their own, so it takes more than that to mean one of their kernels.
        if {"grid", "block"} <= self._given(after) or any(
            word.partition("=")[0] == "--kernel" for word in after
        ):
            return _is_shell_script(target)
        return can_run(target) or "sources" in self._given(before)


def _is_command(target: str) -> bool:
    import shutil

    return any(shutil.which(target, path=path) for path in (None, os.path.dirname(sys.executable)))


def can_run(target: str) -> bool:
    suffix = PurePath(target).suffix.lower()
    if suffix in SOURCE_SUFFIXES:
        with suppress(FileError):
            return bool(_MAIN.search(_COMMENT.sub(" ", files.read_text(target))))
        return False
    if suffix in _KERNEL_SUFFIXES or not os.access(target, os.X_OK):
        return False
    start = _start(target)
    # A linker marks code objects executable too. Their machine is AMDGPU.
    return start.startswith(b"#!") or (start.startswith(b"\x7fELF") and start[18:20] != b"\xe0\0")


def _is_shell_script(target: str) -> bool:
    return os.access(target, os.X_OK) and _start(target).startswith(b"#!")


def _start(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(20)
    except OSError:
        return b""
