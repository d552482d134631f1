"""The barriers that the instructions of a split barrier can name."""

from wavetank.isa import constants
from wavetank.isa.instruction import Instruction, Kind

WORKGROUP, TRAP = -1, -2


def number(instruction: Instruction) -> int | None:
    """The barrier that an instruction names, or None if only a register says."""
    if source := instruction.operand("src0"):
        return constants.signed(source.value, 32) if source.kind is Kind.CONSTANT else None
    return constants.signed(instruction.modifiers.get("simm16", WORKGROUP & 0xFFFF), 16)
