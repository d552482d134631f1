"""Instructions that can be decoded and printed, but that the hardware does not define."""

from wavetank.isa import dpp_controls
from wavetank.isa.instruction import Instruction, Kind, Operand, Special
from wavetank.isa.opcodes import Form, Slot
from wavetank.isa.targets import Target


def broken(instruction: Instruction, form: Form, target: Target, wave: int) -> str | None:
    """The rule that an instruction breaks, if any."""
    if "attr" in instruction.modifiers:
        return None  # Interpolation is only ever named, never run.
    for slot in form.slots:
        if slot.file and (operand := instruction.operand(slot.role)) and _misplaced(slot, operand):
            return f"{instruction.mnemonic} cannot have that kind of operand as {slot.role}"
    control = instruction.modifiers.get("dpp_ctrl")
    if control is not None and dpp_controls.name(control, form, target) is None:
        return f"{instruction.mnemonic} cannot have dpp_ctrl {control:#x}"
    if "scale_offset" in instruction.modifiers:
        return "the bit for scale_offset is reserved"
    if instruction.partner and wave == 64:
        return "VOPD needs wave32"
    return None


def _misplaced(slot: Slot, operand: Operand) -> bool:
    """Whether an operand is of a kind that its slot does not allow."""
    if not slot.file or (operand.kind is Kind.SPECIAL and operand.number == Special.LDS_DIRECT):
        return False
    if slot.file == "vk" and operand.kind is Kind.CONSTANT:
        return False
    return (slot.file == "s") == (operand.kind in (Kind.VGPR, Kind.AGPR))
