"""On gfx8, a saturating add or subtract with a literal loses its clamp.

To fold the literal in, LLVM 22 shrinks the instruction to an encoding that has no such bit. Later targets use
instructions without a carry, which it leaves alone.
"""

import re

PASS = "si-fold-operands"
WITHOUT_PASS = ["-mllvm", f"-opt-disable={PASS}"]

_CLAMPED = re.compile(r" V_(?:ADD|SUB|SUBREV)_CO_U32_e64 [^,\n]+, [^,\n]+, -?1,")


def is_lost(before: str, after: str) -> bool:
    """From a function's dumps around the pass."""
    return len(_CLAMPED.findall(after)) < len(_CLAMPED.findall(before))
