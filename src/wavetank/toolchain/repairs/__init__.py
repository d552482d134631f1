"""Repairs the wrong code that LLVM 22 is known to make from correct source.

The compiler prints each function around the passes that matter, and each module here looks there for its
fault. Code with none is used as the compiler made it. Otherwise it is compiled again: without the pass that
is at fault, or to assembly, which is mended and assembled.
"""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from wavetank.isa import targets
from wavetank.toolchain.commands import DEVICE
from wavetank.toolchain.repairs import clamps, fence_waits, kept_bytes, scalar_offsets, sdwa
from wavetank.toolchain.tools import OutputFilter, Workspace

Result = TypeVar("Result")
Generate = Callable[[list[str], Sequence[OutputFilter]], Result]  # Runs the compiler with more flags.

_DUMP = re.compile(r"# \*\*\* IR Dump (Before|After) .*\((\S+)\) \*\*\*:\n# Machine code for function (\S*):")
_UNNAMED = re.compile(r"\.type\s+(\S*__unnamed_\d+),@function")
_DUMP_END = re.compile(r"\n# End machine code for function .*\n\n?")
# The targets of these generations all count alike, also those that we cannot run.
_COUNTS_LIKE = {6: "gfx803", 7: "gfx803", 8: "gfx803", 9: "gfx900", 10: "gfx1010", 11: "gfx1100"}


class Audit:
    """The repairs of one compilation."""

    def __init__(self, target: str) -> None:
        name = target.partition(":")[0]
        alike = _COUNTS_LIKE.get(targets.generation_of(name), name if name in targets.NAMES else None)
        self._target = targets.target(alike) if alike else None
        # By name. A function of the device libraries may have none, and goes by its place among such.
        self._losses: dict[str | int, fence_waits.DroppedWaits] = {}
        self._splits_addresses = False
        self._old_values: list[int] = []
        self._left_out: dict[str, list[str]] = {}  # The passes at fault, with the flags that leave them out.

    @property
    def flags(self) -> list[str]:
        """What the compiler needs to make the same code again."""
        return [word for flags in self._left_out.values() for word in flags]

    def run(self, generate: Generate[Result]) -> Result:
        """Compile, and look for faults. Unless it `is_clean` then, the code must be mended."""
        if self._target is None:
            return generate([], [])
        around = [fence_waits.PASS, *([clamps.PASS] if self._target.generation == 8 else [])]
        before = [*around, *([sdwa.PASS] if "sdwa" in self._target.features else [])]
        dumps = ["-mllvm", f"-print-before={','.join(before)}", "-mllvm", f"-print-after={','.join(around)}"]
        while True:
            flags, self._losses, self._splits_addresses = self.flags, {}, False
            self._old_values = []
            result = generate([*dumps, *flags], [self._sift])
            if self.flags == flags:
                return result

    @property
    def is_clean(self) -> bool:
        return not (self._losses or self._splits_addresses or self._old_values)

    def _sift(self, printed: str) -> str:
        """Take in the dumps, and return the rest."""
        rest, position, before, unnamed = [], 0, "", 0
        while (start := _DUMP.search(printed, position)) and (end := _DUMP_END.search(printed, start.end())):
            rest.append(printed[position : start.start()])
            dump, position = printed[start.end() : end.start()], end.end()
            when, name, function = start.groups()
            if name == sdwa.PASS and sdwa.is_at_risk(dump):
                self._left_out[name] = sdwa.WITHOUT_PASS
            elif when == "Before":
                before = dump
            elif name == clamps.PASS and clamps.is_lost(before, dump):
                self._left_out[name] = clamps.WITHOUT_PASS
            elif name == fence_waits.PASS and self._target:
                self._splits_addresses |= scalar_offsets.is_affected(dump, self._target)
                self._old_values += kept_bytes.old_values(dump)
                if losses := fence_waits.find(before, dump, self._target):
                    self._losses[function or unnamed] = losses
                unnamed += not function
        return "".join([*rest, printed[position:]])

    def mend(self, assembly: Path) -> str:
        """Rewrite the compiler's assembly for the same code. Returns the new text."""
        text = os.fsdecode(assembly.read_bytes())
        unnamed = _UNNAMED.findall(text)
        for name, losses in self._losses.items():
            assert self._target
            function = name if isinstance(name, str) else unnamed[name]
            text = fence_waits.mended(text, function, losses, self._target)
        if self._splits_addresses:
            text = scalar_offsets.mended(text)
        if self._old_values:
            text = kept_bytes.mended(text, self._old_values)
        assembly.write_bytes(os.fsencode(text))
        return text

    def assemble(self, workspace: Workspace, assembly: Path, output: str) -> None:
        text = self.mend(assembly)
        declared = re.findall(r'\.amdgcn_target "amdgcn-amd-amdhsa--(\S+)"', text)[0]
        wave64 = ["-mwavefrontsize64"] if ".amdhsa_wavefront_size32 0" in text else []
        workspace.run(
            "clang", [DEVICE, f"-mcpu={declared}", *wave64, "-w", "-c", str(assembly), "-o", output]
        )
