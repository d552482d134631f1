"""On gfx950, a conversion to fp4 with stochastic rounding loses the other bytes of its old value.

It fills one byte of its destination. LLVM 22 does not tie that register to the old value's, and so never
copies the one to the other. It keeps the destination apart from every source, so the copy can go just before.
"""

import re
from collections.abc import Sequence

from wavetank.toolchain.tools import ToolFailed

_DUMPED = re.compile(r" V_CVT_SCALEF32_SR_PK_FP4_\w+ .*\$vgpr(\d+), \d+, implicit \$mode")
_SPELLED = re.compile(r"(?m);;#ASMSTART(?s:.*?);;#ASMEND|^\tv_cvt_scalef32_sr_pk_fp4_\w+ (v\d+),")


def old_values(dump: str) -> list[int]:
    """The VGPR that each conversion of a function should start from."""
    return list(map(int, _DUMPED.findall(dump)))


def mended(assembly: str, olds: Sequence[int]) -> str:
    """`olds` are those of all its functions. Inline assembly stays as its author wrote it."""
    conversions = [each for each in _SPELLED.finditer(assembly) if each[1]]
    if len(conversions) != len(olds):
        raise ToolFailed(
            "the compiler dropped the old value of a conversion to fp4, and it cannot be put back"
        )
    for found, old in zip(reversed(conversions), reversed(olds), strict=True):
        assembly = (
            f"{assembly[: found.start()]}\tv_mov_b32_e32 {found[1]}, v{old}\n{assembly[found.start() :]}"
        )
    return assembly
