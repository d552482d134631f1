"""Matrix instructions: CDNA's MFMA and SMFMAC, and RDNA's WMMA and SWMMAC."""

from wavetank.isa import constants
from wavetank.isa.decoder.reader import Reader
from wavetank.isa.decoder.vop3 import BIT, checked_modifiers, packed_sources, source
from wavetank.isa.effects import bits
from wavetank.isa.instruction import Instruction, Kind
from wavetank.isa.opcodes import Slot

# What cbsz says of A and blgp of B, where an instruction takes any of these.
CHOSEN_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")


def product(reader: Reader) -> Instruction:
    traits = reader.opcode.form.traits
    return _wmma(reader) if "wmma" in traits or "swmmac" in traits else _mfma(reader)


def _wmma(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = checked_modifiers(reader)
    dst, *sources = (_in_wave64(reader, slot) if reader.wave == 64 else slot for slot in form.slots)
    operands = packed_sources(reader, sources)
    if "swmmac" in form.traits:
        operands = [operand._replace(op_sel=False, op_sel_hi=False) for operand in operands]
        modifiers |= {"index_key": reader["op_sel"]} if reader["op_sel"] else {}
    return reader.finish([reader.vector("dst", "dst", dst.dwords), *operands], modifiers)


def _in_wave64(reader: Reader, slot: Slot) -> Slot:
    """Twice the lanes need half the registers, unless they hold copies."""
    if slot.role in ("src0", "src1") and reader.isa.target.has("wmma_copies_inputs"):
        return slot
    return slot._replace(dwords=max(slot.dwords // 2, 1))


def _mfma(reader: Reader) -> Instruction:
    form = reader.opcode.form
    dense = "mfma" in form.traits
    dst, *sources = form.slots[:4]
    types = _formats(reader) if "formats" in form.traits else ()
    for index, type in enumerate(types):
        sources[index] = sources[index]._replace(dwords=bits(type))  # Each lane has 32 elements.
    # Without a unified file, C and D are always AGPRs.
    results_in_agprs = reader["acc_cd"] if "acc_cd" in reader.layout.fields else 1
    in_agprs = reader["acc"] | (dense and results_in_agprs) << 2
    operands = [reader.vector("dst", "dst", dst.dwords, results_in_agprs)]
    for slot in sources:
        operand = source(reader, slot)
        if operand.kind is Kind.VGPR and in_agprs & BIT[slot.role]:
            operand = operand._replace(kind=Kind.AGPR)
        operands.append(operand)
    names = ("cbsz", "blgp") if types else ("cbsz", "abid", "blgp") if dense else ("cbsz", "abid")
    instruction = reader.finish(operands, {name: reader[name] for name in names if reader[name]})
    if not types:
        return instruction
    a, b = types
    return instruction._replace(effects=instruction.effects._replace(type=a, type_b="" if a == b else b))


def _formats(reader: Reader) -> tuple[str, ...]:
    if max(reader["cbsz"], reader["blgp"]) >= len(CHOSEN_FORMATS):
        raise reader.refuse("that format")
    return CHOSEN_FORMATS[reader["cbsz"]], CHOSEN_FORMATS[reader["blgp"]]


def scaled_mfma(reader: Reader) -> Instruction:
    """A scale's op_sel and op_sel_hi are the low and the high bit of the number of its byte."""
    instruction, scales = _mfma(reader), []
    for index, slot in enumerate(reader.opcode.form.slots[4:]):
        if reader[slot.role] == constants.LITERAL:
            raise reader.refuse("a literal as a scale")
        low, high = (bool(reader[name] >> index & 1) for name in ("scale_op_sel", "scale_op_sel_hi"))
        scales.append(source(reader, slot)._replace(op_sel=low, op_sel_hi=high))
    return instruction._replace(operands=(*instruction.operands, *scales))
