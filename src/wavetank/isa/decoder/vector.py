"""The short vector encodings, VOP1, VOP2 and VOPC, with their SDWA and DPP forms; and VOPD."""

from wavetank.isa import constants
from wavetank.isa.decoder import dpp
from wavetank.isa.decoder.reader import FIRST_VGPR, Reader
from wavetank.isa.instruction import Instruction, Kind, Operand, Scalar, Select
from wavetank.isa.opcodes import Form, Slot
from wavetank.isa.targets import Target

_SDWA = 249  # As src0.
_HIGH_HALF = 0x80  # In the register number of a true 16-bit operand.
_UNUSED_PRESERVE = 2


def slots(reader: Reader) -> tuple[Slot, ...]:
    """The opcode's slots, less the lane mask that v_cmpx does not write from gfx10 on."""
    form = reader.opcode.form
    if form.writes and not reader.isa.target.has("cmpx_writes_sdst"):
        return form.slots[1:]
    return form.slots


def accumulator(dst: Operand) -> Operand:
    return Operand("src2", dst.kind, dst.number, dst.dwords, op_sel=dst.op_sel, bits=dst.bits)


def short(reader: Reader) -> Instruction:
    # v_illegal is the dword 0. Other small numbers are data.
    if reader.word and reader.opcode.mnemonic == "v_illegal":
        raise reader.refuse("operands")
    code = reader["src0"]
    if code == _SDWA and "SDWA" in reader.isa.layouts:
        return _sdwa(reader)
    if code in dpp.CODES:
        modifiers = dpp.extend(reader)
        operands = [_operand(reader, slot) for slot in slots(reader)]
        if "dpp_ctrl" in modifiers:
            operands = [
                _with_dpp_modifiers(reader, *pair) for pair in zip(slots(reader), operands, strict=True)
            ]
        return _finish(reader, operands, modifiers)
    return _finish(reader, [_operand(reader, slot) for slot in slots(reader)], {})


def _finish(reader: Reader, operands: list[Operand], modifiers: dict[str, int]) -> Instruction:
    if "accumulates" in reader.opcode.form.traits:
        operands.append(accumulator(operands[0]))
    return reader.finish(operands, modifiers)


def _operand(reader: Reader, slot: Slot) -> Operand:
    role = slot.role
    if slot.type == "mask":
        return Operand(role, Kind.SGPR, int(Scalar.VCC), reader.wave // 32)
    if slot.type[0] == "k":
        return reader.source(slot, constants.LITERAL, None)
    if role == "dst" and slot.file == "s":
        return reader.scalar(role, role, 1)
    field = role if role in ("dst", "src0") else "vsrc1"
    bits = reader.layout.fields[field]
    code = reader[field] + (FIRST_VGPR if bits[1] < 9 else 0)
    if slot.width == 16 and code >= FIRST_VGPR + _HIGH_HALF and reader.isa.target.has("true16"):
        return reader.source(slot, code - _HIGH_HALF, bits)._replace(op_sel=True)
    return reader.source(slot, code, bits)


def _with_dpp_modifiers(reader: Reader, slot: Slot, operand: Operand) -> Operand:
    negate, absolute = reader[f"{slot.role}_neg"], reader[f"{slot.role}_abs"]
    return with_modifiers(reader, slot, operand, negate, absolute) if negate or absolute else operand


def with_modifiers(reader: Reader, slot: Slot, operand: Operand, negate: int, absolute: int) -> Operand:
    if not slot.negatable:
        raise reader.refuse(f"neg or abs on {slot.role}")
    return operand._replace(neg=bool(negate), abs=bool(absolute))


def _has_sdwa(form: Form, target: Target) -> bool:
    if "accumulates" in form.traits and not target.has("sdwa_mac"):
        return False
    narrow = all(slot.dwords == 1 and slot.type[0] != "k" for slot in form.slots if slot.role != "dst")
    return narrow and "no_dpp" not in form.traits


def _sdwa(reader: Reader) -> Instruction:
    form = reader.opcode.form
    if not _has_sdwa(form, reader.isa.target):
        raise reader.refuse("SDWA")
    reader.extend("SDWA", 32)
    modifiers = {"sdwa": 1}
    # From gfx9, a compare's sdst lies where the others have clamp and omod.
    explicit_sdst = form.encoding == "VOPC" and "sd" in reader.layout.fields
    if not explicit_sdst:
        modifiers |= reader.modifiers()
    operands = []
    for slot in slots(reader):
        if slot.role == "dst" and "widens" in form.traits:
            operands.append(_operand(reader, slot))
        elif slot.role == "dst":
            operands.append(_operand(reader, slot)._replace(select=_select(reader, "dst_sel")))
            if reader["dst_unused"] > _UNUSED_PRESERVE:
                raise reader.refuse("dst_unused 3")
            modifiers["dst_unused"] = reader["dst_unused"]
        elif slot.type != "mask":
            operands.append(_sdwa_source(reader, slot))
        elif explicit_sdst and reader["sd"]:
            operands.append(reader.scalar("sdst", "sdst", reader.wave // 32))
        else:
            operands.append(_operand(reader, slot))
    return _finish(reader, operands, modifiers)


def _sdwa_source(reader: Reader, slot: Slot) -> Operand:
    role = slot.role
    field = "src0" if role == "src0" else "vsrc1"
    code = reader[field] + (0 if reader[f"{role}_scalar"] else FIRST_VGPR)
    if code == constants.LITERAL:
        raise reader.refuse("a literal with SDWA")
    select = _select(reader, f"{role}_sel")
    operand = reader.source(slot, code, reader.layout.fields[field], whole=True)
    negate, absolute, extend = (bool(reader[f"{role}_{name}"]) for name in ("neg", "abs", "sext"))
    if extend if slot.negatable else negate or absolute:
        raise reader.refuse(f"these modifiers on {role}")
    return operand._replace(select=select, neg=negate, abs=absolute, sext=extend)


def _select(reader: Reader, field: str) -> Select:
    if reader[field] > Select.DWORD:
        raise reader.refuse(f"{field} 7")
    return Select(reader[field])


def dual(reader: Reader) -> Instruction:
    x_opcode = reader.opcode
    x = _finish(reader, [_operand(reader, slot) for slot in x_opcode.form.slots], {})
    reader.opcode = reader.look_up(reader["op_y"])
    reader.extend("VOPD_Y", 32)
    dst, *sources = (_operand(reader, slot) for slot in reader.opcode.form.slots)
    # The two results go to banks of opposite parity, so Y's lowest bit is not stored.
    dst = dst._replace(number=dst.number << 1 | ~x.operands[0].number & 1)
    y = _finish(reader, [dst, *sources], {})
    reader.opcode = x_opcode
    return x._replace(size=y.size, partner=y)
