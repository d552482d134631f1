"""The long vector encodings: VOP3, VOP3P with its matrix instructions, and VINTERP."""

from wavetank.isa import constants
from wavetank.isa.decoder import dpp
from wavetank.isa.decoder.graphics import attribute_modifiers
from wavetank.isa.decoder.reader import FIRST_VGPR, Reader
from wavetank.isa.decoder.vector import accumulator, slots, with_modifiers
from wavetank.isa.instruction import Instruction, Kind, Operand
from wavetank.isa.opcodes import Slot

# An operand's bit in neg, abs and op_sel.
_BIT = {"src0": 1, "src1": 2, "src2": 4, "dst": 8}


def _modifiers(reader: Reader) -> dict[str, int]:
    has_dpp = reader.isa.target.has("vop3_dpp") and reader["src0"] in dpp.CODES
    modifiers = dpp.extend(reader) if has_dpp else reader.modifiers()
    for name in ("clamp", "omod"):
        if name in modifiers and name not in reader.opcode.form.traits:
            raise reader.refuse(name)
    return modifiers


def _source(reader: Reader, slot: Slot, whole: bool = False) -> Operand:
    bits = reader.layout.fields[slot.role]
    code = reader[slot.role] + (FIRST_VGPR if bits[1] < 9 else 0)
    if code == constants.LITERAL and not reader.isa.target.has("vop3_literal"):
        raise reader.refuse("a literal in this encoding")
    return reader.source(slot, code, bits, whole)


def vop3(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = _modifiers(reader)
    has_carry_out = len(form.slots) > 1 and form.slots[1].role == "sdst"
    negate = reader["neg"]
    absolute = 0 if has_carry_out else reader["abs"]
    op_sel = reader["op_sel"] & _selectable(reader) if reader["op_sel"] else 0
    operands = []
    for slot in slots(reader):
        role = slot.role
        bit = _BIT.get(role, 0)
        if role == "sdst":
            operand = reader.scalar(role, "sdst" if has_carry_out else "dst", reader.wave // 32)
        elif role == "dst":
            operand = (
                reader.scalar(role, role, 1) if slot.file == "s" else reader.vector(role, role, slot.dwords)
            )
        elif slot.type == "mask":
            operand = _source(
                reader, slot._replace(type=f"b{reader.wave}", width=reader.wave, dwords=reader.wave // 32)
            )
        elif not slot.width:
            modifiers |= attribute_modifiers(reader)
            continue
        else:
            operand = _source(reader, slot, whole=bool(op_sel & bit))
            if (negate | absolute) & bit:
                operand = with_modifiers(reader, slot, operand, negate & bit, absolute & bit)
        operands.append(operand._replace(op_sel=True) if op_sel & bit else operand)
    if "accumulates" in form.traits:
        operands.append(accumulator(operands[0]))
    if "permlane" in form.traits:
        modifiers |= {name: 1 for name, bit in (("fi", 1), ("bound_ctrl", 2)) if reader["op_sel"] & bit}
    elif op_sel & _BIT["src2"] and "byte_select" in form.traits:
        modifiers["op_sel2"] = 1
    return reader.finish(operands, modifiers)


def _selectable(reader: Reader) -> int:
    """The bits of op_sel that mean something."""
    form = reader.opcode.form
    if "op_sel" in form.traits:
        return sum(_BIT.values())
    if reader.isa.target.has("true16"):
        return sum(_BIT[slot.role] for slot in form.slots if slot.width == 16)
    return 0


def vop3p(reader: Reader) -> Instruction:
    form = reader.opcode.form
    if "mfma" in form.traits or "smfmac" in form.traits:
        return _mfma(reader)
    modifiers = _modifiers(reader)
    dst, *sources = form.slots
    if "wmma" in form.traits and reader.wave == 64:
        dst, sources[2] = (slot._replace(dwords=slot.dwords // 2) for slot in (dst, sources[2]))
    operands = [reader.vector("dst", "dst", dst.dwords, dst.file == "a")]
    if form.traits.isdisjoint(("packed", "mix", "wmma")):
        return reader.finish(operands + [_source(reader, slot) for slot in sources], modifiers)
    mix = "mix" in form.traits
    negate, negate_high, op_sel = reader["neg"], reader["neg_hi"], reader["op_sel"]
    op_sel_hi = reader["op_sel_hi"] | reader["op_sel_hi2"] << 2
    for slot in sources:
        bit = _BIT[slot.role]
        # A mix instruction's source is f32 unless op_sel_hi makes it f16, and its neg_hi means abs.
        if mix and not op_sel_hi & bit:
            slot = slot._replace(type="f32", width=32)
        role, kind, number, dwords, value, literal, *_, bits, code = _source(reader, slot, whole=True)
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
    return reader.finish(operands, modifiers)


def _mfma(reader: Reader) -> Instruction:
    form = reader.opcode.form
    dense = "mfma" in form.traits
    dst, *sources = form.slots
    results_in_agprs = reader["acc_cd"]
    in_agprs = reader["acc"] | (dense and results_in_agprs) << 2
    operands = [reader.vector("dst", "dst", dst.dwords, results_in_agprs)]
    for slot in sources:
        operand = _source(reader, slot)
        if operand.kind is Kind.VGPR and in_agprs & _BIT[slot.role]:
            operand = operand._replace(kind=Kind.AGPR)
        operands.append(operand)
    names = ("cbsz", "abid", "blgp") if dense else ("cbsz", "abid")
    return reader.finish(operands, {name: reader[name] for name in names if reader[name]})


def vinterp(reader: Reader) -> Instruction:
    dst, *sources = reader.opcode.form.slots
    operands = [reader.vector("dst", "dst", dst.dwords)]
    operands += [
        _source(reader, slot)._replace(neg=bool(reader["neg"] & _BIT[slot.role])) for slot in sources
    ]
    operands = [operand._replace(op_sel=bool(reader["op_sel"] & _BIT[operand.role])) for operand in operands]
    return reader.finish(operands, reader.modifiers())
