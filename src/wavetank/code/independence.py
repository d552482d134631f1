"""Tells from its code that a kernel's workgroups do not wait for each other."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from wavetank.isa.instruction import Instruction, Pipe
from wavetank.support.errors import Error

if TYPE_CHECKING:
    from wavetank.engine.program import Program

# Waiting, the clock, calls to code that we cannot see, and images, whose accesses leave no marks.
_DEPENDENT = re.compile(
    r"s_(sleep|mem(real)?time|getreg|sendmsg_rtn|swappc|setpc|cbranch_.*(fork|join))|ds_gws|image_"
)
_PAST_THE_CACHE = ("glc", "dlc", "sc0", "sc1", "scc")
_ENDS = ("s_endpgm", "s_branch", "s_code_end", "s_trap")


def is_independent(program: "Program") -> bool:
    """A wave can see another group's progress only by an atomic, or by a load that goes past its cache."""
    seen, pending = set(), [program.entry]
    while pending:
        if (address := pending.pop()) in seen:
            continue
        seen.add(address)
        with suppress(Error):  # A wave that gets here ends the launch.
            instruction = program.decode(address)
            if _DEPENDENT.match(instruction.mnemonic) or _looks_at_others(instruction):
                return False
            following = address + instruction.size
            if "branch" in instruction.modifiers:
                pending.append(following + instruction.modifiers["branch"])
            if instruction.mnemonic not in _ENDS:
                pending.append(following)
    return True


def _looks_at_others(instruction: Instruction) -> bool:
    if instruction.pipe not in (Pipe.VMEM, Pipe.SMEM) or not instruction.operand("dst"):
        return False
    return "atomic" in instruction.mnemonic or any(map(instruction.modifiers.get, _PAST_THE_CACHE))
