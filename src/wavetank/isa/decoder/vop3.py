"""The long vector encodings: VOP3, VOP3P and VINTERP."""

from wavetank.isa import constants
from wavetank.isa.decoder import dpp
from wavetank.isa.decoder.graphics import attribute_modifiers
from wavetank.isa.decoder.reader import FIRST_VGPR, Reader
from wavetank.isa.decoder.vector import accumulator, slots, with_modifiers
from wavetank.isa.instruction import Instruction, Operand
from wavetank.isa.opcodes import Slot

# An operand's bit in neg, abs and op_sel.
BIT = {"src0": 1, "src1": 2, "src2": 4, "dst": 8}


def checked_modifiers(reader: Reader) -> dict[str, int]:
    has_dpp = reader.isa.target.has("vop3_dpp") and reader["src0"] in dpp.CODES
    modifiers = dpp.extend(reader) if has_dpp else reader.modifiers()
    for name in ("clamp", "omod"):
        if name in modifiers and name not in reader.opcode.form.traits:
            raise reader.refuse(name)
    return modifiers


def source(reader: Reader, slot: Slot, whole: bool = False) -> Operand:
    bits = reader.layout.fields[slot.role]
    code = reader[slot.role] + (FIRST_VGPR if bits[1] < 9 else 0)
    if code == constants.LITERAL and not reader.isa.target.has("vop3_literal"):
        raise reader.refuse("a literal in this encoding")
    return reader.source(slot, code, bits, whole)


def vop3(reader: Reader) -> Instruction:
    form = reader.opcode.form
    has_carry_out = len(form.slots) > 1 and form.slots[1].role == "sdst"
    negate = reader["neg"]
    absolute = 0 if has_carry_out else reader["abs"]
    if "bitop3" in form.traits:  # The truth table lies where others have their modifiers.
        modifiers, negate, absolute = {"bitop3": reader["omod"] << 6 | absolute << 3 | negate}, 0, 0
    else:
        modifiers = checked_modifiers(reader)
    op_sel = reader["op_sel"] & _selectable(reader) if reader["op_sel"] else 0
    operands = []
    for slot in slots(reader):
        role = slot.role
        bit = BIT.get(role, 0)
        if role == "sdst":
            operand = reader.scalar(role, "sdst" if has_carry_out else "dst", reader.wave // 32)
        elif role == "dst":
            operand = (
                reader.scalar(role, role, 1) if slot.file == "s" else reader.vector(role, role, slot.dwords)
            )
        elif slot.type == "mask":
            operand = source(
                reader, slot._replace(type=f"b{reader.wave}", width=reader.wave, dwords=reader.wave // 32)
            )
        elif not slot.width:
            modifiers |= attribute_modifiers(reader)
            continue
        else:
            operand = source(reader, slot, whole=bool(op_sel & bit))
            if (negate | absolute) & bit:
                operand = with_modifiers(reader, slot, operand, negate & bit, absolute & bit)
        operands.append(operand._replace(op_sel=True) if op_sel & bit else operand)
    if "accumulates" in form.traits:
        operands.append(accumulator(operands[0]))
    return reader.finish(
        operands, modifiers | _other_uses_of_op_sel(reader) if reader["op_sel"] else modifiers
    )


def _other_uses_of_op_sel(reader: Reader) -> dict[str, int]:
    traits, op_sel = reader.opcode.form.traits, reader["op_sel"]
    if "permlane" in traits:
        return {name: 1 for name, bit in (("fi", 1), ("bound_ctrl", 2)) if op_sel & bit}
    if "byte_select" in traits and op_sel & BIT["src2"]:
        return {"op_sel2": 1}
    if "byte_sel=src0" in traits and op_sel & 3:
        return {"byte_sel": op_sel << 1 & 2 | op_sel >> 1 & 1}  # Its two bits lie the other way round.
    return {"byte_sel": op_sel >> 2} if "byte_sel=dst" in traits and op_sel >> 2 else {}


def _selectable(reader: Reader) -> int:
    """The bits of op_sel that mean something."""
    form = reader.opcode.form
    has_halves = reader.isa.target.has("true16") and any(slot.width == 16 for slot in form.slots)
    return sum(BIT.values()) if has_halves or "op_sel" in form.traits else 0


def vop3p(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = checked_modifiers(reader)
    sources = [slot for slot in form.slots if slot.role != "dst"]
    operands = [
        reader.vector("dst", "dst", slot.dwords, slot.file == "a") for slot in form.slots[: -len(sources)]
    ]
    if form.traits.isdisjoint(("packed", "mix")):
        return reader.finish(operands + [source(reader, slot) for slot in sources], modifiers)
    return reader.finish(operands + packed_sources(reader, sources), modifiers)


def packed_sources(reader: Reader, sources: list[Slot]) -> list[Operand]:
    mix, operands = "mix" in reader.opcode.form.traits, []
    negate, negate_high, op_sel = reader["neg"], reader["neg_hi"], reader["op_sel"]
    op_sel_hi = reader["op_sel_hi"] | reader["op_sel_hi2"] << 2
    for slot in sources:
        bit = BIT[slot.role]
        # A mix instruction's source is f32 unless op_sel_hi makes it f16, and its neg_hi means abs.
        if mix and not op_sel_hi & bit:
            slot = slot._replace(type="f32", width=32)
        role, kind, number, dwords, value, literal, *_, bits, code = source(reader, slot, whole=True)
        high = bool(negate_high & bit)
        operands.append(
            Operand(
                *(role, kind, number, dwords, value, literal),
                neg=bool(negate & bit),
                neg_hi=high and not mix,
                abs=high and mix,
                op_sel=bool(op_sel & bit),
                op_sel_hi=bool(op_sel_hi & bit),
                bits=bits,
                code=code,
            )
        )
    return operands


def vinterp(reader: Reader) -> Instruction:
    dst, *sources = reader.opcode.form.slots
    operands = [reader.vector("dst", "dst", dst.dwords)]
    operands += [source(reader, slot)._replace(neg=bool(reader["neg"] & BIT[slot.role])) for slot in sources]
    operands = [operand._replace(op_sel=bool(reader["op_sel"] & BIT[operand.role])) for operand in operands]
    return reader.finish(operands, reader.modifiers())
