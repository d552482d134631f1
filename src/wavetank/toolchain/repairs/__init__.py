"""Repairs the wrong code that LLVM 22 is known to make from correct source.

The compiler prints each function around its last pass that matters, and `fence_waits` and `scalar_offsets`
look there for their faults. Code with none is used as the compiler made it. Otherwise the compiler is asked
for the same code as assembly, which is mended and assembled.
"""

import os
import re
from pathlib import Path

from wavetank.binary.targets import generation
from wavetank.isa import targets
from wavetank.toolchain.commands import DEVICE
from wavetank.toolchain.repairs import fence_waits, scalar_offsets
from wavetank.toolchain.tools import Workshop

FLAGS = [word for when in ("before", "after") for word in ("-mllvm", f"-print-{when}=si-insert-waitcnts")]

_DUMP = re.compile(r"# \*\*\* IR Dump (Before|After) SI insert wait.*\n# Machine code for function (\S+):")
_DUMP_END = re.compile(r"\n# End machine code for function .*\n\n?")
# A generation's targets all count alike. We can neither run nor mend code for gfx12.
_COUNTS_LIKE = {6: "gfx803", 7: "gfx803", 8: "gfx803", 9: "gfx900", 10: "gfx1010", 11: "gfx1100"}


class Audit:
    """Reads what one run of the compiler prints under `FLAGS`."""

    def __init__(self, target: str) -> None:
        alike = _COUNTS_LIKE.get(generation(target.partition(":")[0]))
        self._target = targets.target(alike) if alike else None
        self._losses: dict[str, fence_waits.Losses] = {}
        self._splits_addresses = False

    @property
    def is_clean(self) -> bool:
        return not self._losses and not self._splits_addresses

    def sift(self, printed: str) -> str:
        """Take in the dumps, and return the rest."""
        rest, position, before = [], 0, ""
        while (start := _DUMP.search(printed, position)) and (end := _DUMP_END.search(printed, start.end())):
            rest.append(printed[position : start.start()])
            dump, position = printed[start.end() : end.start()], end.end()
            if start[1] == "Before":
                before = dump
            elif self._target:
                self._splits_addresses |= scalar_offsets.is_affected(dump, self._target)
                if losses := fence_waits.find(before, dump, self._target):
                    self._losses[start[2]] = losses
        return "".join([*rest, printed[position:]])

    def mend(self, assembly: Path) -> str:
        """Rewrite the compiler's assembly for the same code. Returns the new text."""
        text = os.fsdecode(assembly.read_bytes())
        for name, losses in self._losses.items():
            text = fence_waits.mended(text, name, losses)
        if self._splits_addresses:
            text = scalar_offsets.mended(text)
        assembly.write_bytes(os.fsencode(text))
        return text

    def assemble(self, shop: Workshop, assembly: Path, output: str) -> None:
        text = self.mend(assembly)
        declared = re.findall(r'\.amdgcn_target "amdgcn-amd-amdhsa--(\S+)"', text)[0]
        wave64 = ["-mwavefrontsize64"] * (".amdhsa_wavefront_size32 0" in text)
        shop.run("clang", [DEVICE, f"-mcpu={declared}", *wave64, "-w", "-c", str(assembly), "-o", output])
