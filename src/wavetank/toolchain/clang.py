"""Running clang for one build: what it read is noted, and the code that it makes is audited."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from wavetank.toolchain import includes, repairs
from wavetank.toolchain.dependencies import Dependencies
from wavetank.toolchain.provenance.recording import Recorder, Recording
from wavetank.toolchain.tools import OutputFilter, ToolFailed, Workspace

# With these, clang makes no object that will run, or makes it from no IR.
_NOT_RECORDED = frozenset(
    ("-S", "-E", "-M", "-MM", "-emit-llvm", "-fsyntax-only", "assembler", "assembler-with-cpp")
)


class Clang:
    def __init__(self, workspace: Workspace, flags: Sequence[str]) -> None:
        """`flags` are the user's."""
        self.workspace = workspace
        self.dependencies = Dependencies(workspace.folder)
        self.dependencies.note_flags(flags)
        self._uses_our_headers = "-nogpuinc" not in flags
        self.recording: Recording | None = None  # Of the last object that `generate` has made.

    def run(self, arguments: Sequence[str], stdin: bytes = b"", filters: Sequence[OutputFilter] = ()) -> str:
        """Returns the warnings."""
        dependencies = self.dependencies
        sift = functools.partial(dependencies.sift, keep="-v" in arguments)
        try:
            return self.workspace.run("clang", [*arguments, *dependencies.flags()], stdin, [*filters, sift])
        finally:
            self._refuse_foreign_headers()  # In place of any errors that the mixture has caused.

    def generate(
        self, arguments: Sequence[str], target: str, output: str, stdin: bytes = b"", *, record: bool = True
    ) -> str:
        """Make device code: an object, or whatever else the arguments ask for. Returns the warnings."""
        audit, recorder = repairs.Audit(target), Recorder(arguments)
        is_recorded = record and not _NOT_RECORDED.intersection(arguments)
        command, sifts = ([*recorder.flags, *arguments], [recorder.sift]) if is_recorded else (arguments, [])
        warnings = audit.run(
            lambda flags, filters: self.run([*command, *flags, "-o", output], stdin, [*filters, *sifts])
        )
        self.recording = recorder.recording(audit.flags, not audit.is_clean)
        if audit.is_clean:
            return warnings
        if "-S" in arguments:
            audit.mend(Path(output))
        else:
            assembly = self.workspace.folder / "dropped.s"
            self.workspace.run("clang", [*arguments, *audit.flags, "-S", "-o", str(assembly)], stdin)
            audit.assemble(self.workspace, assembly, output)
        return warnings

    def _refuse_foreign_headers(self) -> None:
        for path in sorted(self.dependencies.users(), key=len) if self._uses_our_headers else ():
            named = re.fullmatch(r"(|.*/)(hip/.+)", path)
            if named and includes.is_hip_install(named[1]):
                raise ToolFailed(
                    f"it includes {named[2]} from another HIP install ({named[1] or os.curdir}), whose "
                    "headers do not go with wavetank's. Do without it, or build with that install's hipcc "
                    "and give wavetank the result"
                )
