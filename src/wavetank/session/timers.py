"""Whether a kernel reads a timer."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from wavetank.engine.program import Program
from wavetank.isa import Instruction
from wavetank.semantics import mode
from wavetank.support.errors import Error

_READERS = ("s_memtime", "s_memrealtime", "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64")
_SHADER_CYCLES = 29  # A hardware register.

_searched: WeakKeyDictionary[Program, int] = WeakKeyDictionary()  # How many instructions had none.


def is_read_by(program: Program) -> bool:
    """A function that is called through a register is seen only once a wave has been there."""
    if not program.instructions:
        with suppress(Error):  # The launch will report it.
            program.translate(mode.table_index(program.kernel.descriptor.mode), program.entry)
    searched, count = _searched.get(program, 0), len(program.instructions)
    if searched < count:
        if any(map(_reads, program.instructions[searched:])):
            return True
        _searched[program] = count
    return False


def _reads(instruction: Instruction) -> bool:
    if instruction.mnemonic == "s_getreg_b32":
        return instruction.modifiers.get("simm16", 0) & 63 == _SHADER_CYCLES
    return instruction.mnemonic in _READERS
