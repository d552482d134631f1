"""What a matrix instruction multiplies, and for how long it holds its unit."""

from wavetank.chips import Chip
from wavetank.isa.instruction import Instruction
from wavetank.support.errors import UnsupportedInstruction

_NARROW = {6: "fp6", 4: "fp4"}  # By the bits of an element. The two formats of each width are as fast.


def source_type(chip: Chip, instruction: Instruction) -> str:
    """Where an instruction chooses its formats, the wider of the two sets its rate."""
    effects = instruction.effects
    assert effects.shape is not None
    if effects.sparse or not effects.is_float or chip.has("wmma"):
        return effects.type
    dwords = max((each.dwords for each in instruction.reads if each.role in ("src0", "src1")), default=0)
    elements = effects.shape.m * effects.shape.k * effects.shape.blocks
    return _NARROW.get(32 * dwords * chip.default_wave // elements, effects.type)


def cycles(chip: Chip, instruction: Instruction) -> tuple[int, int]:
    """Those for which it holds the matrix unit, and the VALU."""
    if instruction.mnemonic not in chip.matrix_cycles:
        raise UnsupportedInstruction(
            f"cannot time {instruction.mnemonic}: it is not in matrix_cycles of the chip {chip.name}"
        )
    whole, free = chip.matrix_cycles[instruction.mnemonic]
    is_narrow = source_type(chip, instruction) in _NARROW.values()
    own = max(whole // chip.matrix_narrow_rate, 1) if is_narrow else whole
    return own, min(whole - free, own)
