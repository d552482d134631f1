"""Scalar loads whose aligned address the compiler has split into parts that are not aligned.

From gfx9 on, the chip drops the low two bits of each part, which LLVM 22 overlooks (llvm-project 216269). If
the sum is aligned and the constant is not, the bits that are dropped add up to 4, so we add that.
"""

import re

from wavetank.isa.targets import Target

_DUMPED = re.compile(r" S_LOAD_\w+_IMM\w* [^:\n]*?, (-?\d+), ")
_SPELLED = re.compile(
    r"(?m)(;;#ASMSTART(?s:.*?);;#ASMEND)|^(\ts_load_\w+ [^;\n]*?(?:, |offset:))(-?0x[0-9a-f]+)"
)


def is_affected(dump: str, target: Target) -> bool:
    return target.generation >= 9 and any(int(offset) % 4 for offset in _DUMPED.findall(dump))


def mended(assembly: str) -> str:
    """Inline assembly stays as its author wrote it."""

    def mend(found: re.Match[str]) -> str:
        if found[1] or not int(found[3], 16) % 4:
            return found[0]
        return f"{found[2]}{int(found[3], 16) + 4:#x}"

    return _SPELLED.sub(mend, assembly)
