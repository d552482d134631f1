"""Scalar instructions as text."""

from wavetank.isa.instruction import Instruction, Operand
from wavetank.isa.opcodes import Form, Slot
from wavetank.isa.syntax.cache_policy import cache_policy
from wavetank.isa.syntax.immediates import STYLES
from wavetank.isa.syntax.operands import as_printed, assemble, immediate, plain
from wavetank.isa.targets import Target


def line(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    offset, shows_offset = modifiers.get("offset", 0), "offset" in modifiers or target.has("wide_offsets")
    parts = []
    for slot in form.slots:
        operand = instruction.operand(slot.role)
        if slot.role == "simm16":
            parts.append(STYLES[slot.type](modifiers["simm16"], target))
        elif slot.role == "soffset" and "prefetches" in form.traits:
            parts += [hex(offset), plain(operand, slot) if operand else "null"]
        elif operand is None:
            parts.append(hex(offset) if shows_offset else "null")
        elif slot.role == "soffset" and shows_offset:
            parts.append(f"{plain(operand, slot)} offset:{offset:#x}")
        else:
            parts.append(_source(operand, slot, form))
    flags = cache_policy(instruction, target)
    return assemble(instruction.mnemonic, [part for part in parts if part], flags)


def _source(operand: Operand, slot: Slot, form: Form) -> str:
    if slot.type == "k32" and form.encoding == "SOPK":
        return immediate(operand.value)
    return plain(operand, as_printed(slot, form))
