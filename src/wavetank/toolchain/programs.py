"""Building whole programs, as hipcc does."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wavetank.binary import bundles
from wavetank.support import output_files, progress
from wavetank.support.errors import CompileError
from wavetank.toolchain import host, openmp, rdc
from wavetank.toolchain.clang import Clang
from wavetank.toolchain.command_line import CommandLine, Input
from wavetank.toolchain.inputs import Inputs
from wavetank.toolchain.tools import ToolFailed, Workspace, new_workspace
from wavetank.toolchain.units import TranslationUnit

_SUFFIXES = {"-c": ".o", "-S": ".s"}
_KINDS = {"-c": output_files.COMPILED, "-M": output_files.MAKE_RULES, "-MM": output_files.MAKE_RULES}
_ONE_THREAD = "warning: the bundled compiler has no OpenMP runtime, so host code runs on one thread"
_MARKER = "# __CLANG_OFFLOAD_BUNDLE____{}__ hip-amdgcn-amd-amdhsa--{}\n"
_FOR_LINKER_TOO = ("-pthread", "--coverage")


class BuildOutput(NamedTuple):
    text: bytes  # What belongs on stdout.
    warnings: str
    inputs: Inputs | None  # If they were asked for.


def build(line: CommandLine, runtime: Callable[[], list[str]], *, list_inputs: bool = False) -> BuildOutput:
    """Carry out a command line that names its targets. `runtime` gives the linker's arguments for HIP."""
    if not any(isinstance(each, Input) or not each.startswith("-") for each in line.linked):
        raise CompileError("there are no input files")
    with new_workspace() as workspace:
        job = _ProgramBuild(line, workspace)
        try:
            if line.stop or line.side == "device":
                job.translate()
            else:
                job.link(runtime(), list_inputs)
        except ToolFailed as failure:
            raise CompileError(f"cannot {job.step}:\n{failure}") from None
        inputs = job.clang.dependencies.inputs() if list_inputs else None
    warnings = [*job.warnings, *([_ONE_THREAD] if line.openmp and line.sources else [])]
    return BuildOutput(job.text, "\n".join(filter(None, warnings)), inputs)


class _ProgramBuild:
    def __init__(self, line: CommandLine, workspace: Workspace) -> None:
        self.line, self.workspace, self.host = line, workspace, host.find()
        self.step, self.text = "", b""
        self.warnings: list[str] = []
        self.clang = Clang(workspace, line.flags)

    def translate(self) -> None:
        """Each source to a file of its own."""
        line, stop = self.line, self.line.stop or "-c"
        for source in line.sources:
            suffix = ".hipfb" if line.side == "device" and stop == "-c" else _SUFFIXES.get(stop)
            output = line.output or (suffix and Path(source.path).stem + suffix)
            if output and output != "-" and stop != "-fsyntax-only":
                kind = _KINDS.get(stop, output_files.COMPILER_TEXT)
                self._check(output, kind)
                self._write(output, kind, self._compile(source, stop, output))
            else:
                self.text += self._compile(source, stop, output)

    def link(self, runtime: list[str], list_inputs: bool) -> None:
        line, output = self.line, self.line.output or "a.out"
        self._check(output, output_files.COMPILED)
        arguments = [
            self.workspace.write(f"{number}/{Path(each.path).stem}.o", self._compile(each, "-c", output))
            if isinstance(each, Input)
            else each
            for number, each in enumerate(line.linked)
        ]
        self.step = f"link {os.path.basename(output)}"
        draft = self.workspace.folder / "linked output" / os.path.basename(output)
        draft.parent.mkdir()
        arguments += rdc.link(self.workspace, arguments)
        if line.archive:
            self.workspace.run(
                "ar", ["rcsD", str(draft), *(each for each in arguments if each.endswith(".o"))]
            )
            self._write(output, output_files.COMPILED, draft.read_bytes())
            return
        arguments += [flag for flag in line.flags if flag in _FOR_LINKER_TOO] + (
            ["-v"] if line.verbose else []
        )
        if "-static" in arguments:
            raise CompileError("-static cannot apply: a HIP program loads its runtime when it starts")
        if "-r" not in arguments:  # A partial link leaves libraries to the last one.
            arguments += [*runtime, "-pthread", "-lm", "-ldl"]
        log = self.workspace.folder / "link.log" if list_inputs else None
        self.warnings.append(self.host.link(self.workspace, [*arguments, "-o", str(draft)], log))
        if log:
            self._note_link(log)
        self._write(output, output_files.COMPILED, draft.read_bytes(), draft.stat().st_mode & 0o777)

    def _note_link(self, log: Path) -> None:
        dependencies, given = self.clang.dependencies, self._linker_words()
        dependencies.note_flags(given)
        if log.exists():
            dependencies.note_link(os.fsdecode(log.read_bytes()))
        elif any(word.startswith("-") or not word.endswith(".o") for word in given):
            dependencies.complete = False

    def _linker_words(self) -> list[str]:
        return [each for each in self.line.linked if isinstance(each, str)]

    def _check(self, output: str | None, kind: output_files.Kind) -> None:
        sources = [each.path for each in self.line.sources]
        output_files.check(
            [(output, kind)], [*sources, *self._linker_words(), *self.clang.dependencies.users()]
        )

    def _write(self, output: str, kind: output_files.Kind, data: bytes, mode: int = 0o666) -> None:
        self._check(output, kind)  # Again, now that the headers are known.
        output_files.write(output, kind, data, mode=mode)

    def _compile(self, source: Input, stop: str, output: str | None) -> bytes:
        self.step = f"compile {source.path}"
        if source.path == "-":
            source = source._replace(path=self.workspace.write("stdin", sys.stdin.buffer.read()))
        elif source.path == os.devnull:  # So a program asks for the compiler's macros or folders.
            source = source._replace(path=self.workspace.write("empty", b""))
        draft = self.workspace.folder / "output"
        draft.write_bytes(b"")
        line = self._with_dependency_names(output)
        self._check(rules := _rules_file(line), output_files.MAKE_RULES)
        with progress.task(f"Compiling {os.path.basename(source.path)}"):
            unit = TranslationUnit(source, line, self.host, self.clang)
            if stop in ("-c", "-S"):
                openmp.refuse_target_regions(unit)
            if self.line.side != "device" or not unit.is_hip:
                unit.host_step(stop, str(draft))
                if rules or stop in ("-M", "-MM"):
                    self._drop_drafts(Path(rules or draft))
                if stop == "-S" and unit.is_hip and not line.side and "-emit-llvm" not in line.flags:
                    # In a comment, since the host's side holds that code and must still assemble.
                    listings = self._device_assembly(unit).replace(b"*/", b"* /")
                    draft.write_bytes(b"/*\n" + listings + b"*/\n" + draft.read_bytes())
            elif stop == "-c":
                draft.write_bytes(self._device_side(unit))
            elif stop == "-S" and len(unit.targets) > 1:
                draft.write_bytes(self._device_assembly(unit))
            else:
                unit.device_step(stop, unit.targets[0], str(draft))
        self.warnings += unit.warnings
        return draft.read_bytes() if draft.exists() else b""

    def _device_side(self, unit: TranslationUnit) -> bytes:
        members = unit.device_code()
        if self.line.bundled and "-emit-llvm" not in self.line.flags:
            return bundles.pack(members)
        if len(members) > 1:
            raise CompileError("device code that is not bundled takes one --offload-arch")
        return members.popitem()[1]

    def _device_assembly(self, unit: TranslationUnit) -> bytes:
        """Each target's, between the lines with which clang bundles text."""
        parts, listing = [], self.workspace.folder / "device.s"
        for target in unit.targets:
            unit.device_step("-S", target, str(listing))
            start, end = (_MARKER.format(word, target.target).encode() for word in ("START", "END"))
            parts += [start, listing.read_bytes(), end]
        return b"".join(parts)

    def _with_dependency_names(self, output: str | None) -> CommandLine:
        """The compiler writes to a draft, so it cannot name the rule and its file after its output."""
        given = self.line.dependencies
        if not output or not {"-MD", "-MMD"} & set(given):
            return self.line
        names = (
            []
            if any(flag.startswith("-MF") for flag in given)
            else ["-MF", f"{os.path.splitext(output)[0]}.d"]
        )
        names += [] if any(flag.startswith(("-MT", "-MQ")) for flag in given) else ["-MQ", output]
        return replace(self.line, dependencies=given + names)

    def _drop_drafts(self, rules: Path) -> None:
        """A rule that depended on our scratch files would always be out of date."""
        if rules.is_file():
            drafts = re.escape(os.fsencode(self.workspace.folder).replace(b" ", b"\\ ")) + rb"/[\w./]+:?"
            rules.write_bytes(re.sub(drafts, b"", rules.read_bytes()))


def _rules_file(line: CommandLine) -> str | None:
    """The file that -MF names."""
    named = re.findall(r"(?:^|\0)(?:-MF\0?|-Wp,-MM?D,)([^\0]+)", "\0".join([*line.dependencies, *line.flags]))
    return named[-1] if named and named[-1] != "-" else None
