"""Scalar loads whose aligned address the compiler has split into parts that are not aligned.

From gfx9 on, the chip drops the low two bits of each part, which LLVM 22 overlooks (llvm-project 216269). If
the sum is aligned and the constant is not, the bits that are dropped add up to 4, so we add that. A load of
16 bits drops one bit of each part, and one of a byte none.
"""

import re

from wavetank.isa.targets import Target

_DUMPED = re.compile(r" (S_LOAD_\w+)_IMM\w* [^:\n]*?, (-?\d+), ")
_SPELLED = re.compile(
    r"(?m)(;;#ASMSTART(?s:.*?);;#ASMEND)|^(\t(s_load_\w+) [^;\n]*?(?:, |offset:))(-?0x[0-9a-f]+)"
)


def is_affected(dump: str, target: Target) -> bool:
    loads = _DUMPED.findall(dump)
    return target.generation >= 9 and any(int(offset) % _alignment(name) for name, offset in loads)


def _alignment(name: str) -> int:
    narrow = re.match(r"s_load_[iu](8|16)", name.lower())
    return int(narrow[1]) // 8 if narrow else 4


def mended(assembly: str) -> str:
    """Inline assembly stays as its author wrote it."""

    def mend(found: re.Match[str]) -> str:
        if found[1] or not int(found[4], 16) % _alignment(found[3]):
            return found[0]
        return f"{found[2]}{int(found[4], 16) + _alignment(found[3]):#x}"

    return _SPELLED.sub(mend, assembly)
