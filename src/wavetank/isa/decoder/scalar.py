"""Scalar ALU, program control and scalar memory instructions."""

from wavetank.isa import barriers, constants, counters
from wavetank.isa.decoder.memory import returned, returns
from wavetank.isa.decoder.reader import Reader
from wavetank.isa.effects import Effects, Operation
from wavetank.isa.instruction import Instruction, Operand, Scalar


def alu(reader: Reader) -> Instruction:
    mnemonic, form = reader.opcode
    operands = []
    modifiers = {}
    for slot in form.slots:
        if slot.role == "simm16":
            modifiers = _immediate(reader, slot.type)
        elif slot.role == "dst":
            operands.append(reader.scalar("dst", "dst", slot.dwords))
        elif slot.type == "k32":
            operands.append(reader.source(slot, constants.LITERAL, None))
        else:
            field = "src1" if slot.role == "src2" else slot.role  # s_fmamk_f32's literal comes between.
            operands.append(reader.source(slot, reader[field], reader.layout.fields[field]))
    if "accumulates" in form.traits:
        operands.append(operands[0]._replace(role="src0" if reader.encoding == "SOPK" else "src2"))
    if mnemonic.startswith("s_wait_") and mnemonic.endswith("cnt"):
        modifiers |= counters.named_waits(mnemonic.split("_")[2:], modifiers["simm16"], reader.isa.target)
    if reader.encoding == "SOPK" and mnemonic.startswith("s_waitcnt_"):
        counter = mnemonic.removeprefix("s_waitcnt_")
        limit = counters.limit(counter, reader.isa.target)
        count = modifiers["simm16"] & limit
        if count < limit or operands[0].number != Scalar.NULL:
            modifiers[counter] = count
    instruction = reader.finish(operands, modifiers)
    return _without_trap_barrier(instruction) if instruction.effects.barrier else instruction


def _without_trap_barrier(instruction: Instruction) -> Instruction:
    """Outside the trap handler, a signal or a wait at its barrier is ignored."""
    if barriers.number(instruction) != barriers.TRAP:
        return instruction
    return instruction._replace(effects=Effects(Operation.NOP))


def _immediate(reader: Reader, style: str) -> dict[str, int]:
    simm16 = reader["simm16"]
    modifiers = {"simm16": simm16}
    if style == "branch":
        modifiers["branch"] = 4 * constants.signed(simm16, 16)
    elif style == "waitcnt" and "vmcnt" not in reader.isa.memory_model.counters:
        modifiers |= dict.fromkeys(reader.isa.memory_model.counters, 0)  # The manual makes it s_wait_idle.
    elif style == "waitcnt":
        modifiers |= counters.waits(simm16, reader.isa.target)
    return modifiers


def memory(reader: Reader) -> Instruction:
    form = reader.opcode.form
    operands: list[Operand] = []
    # Only loads, stores and atomics have a cache policy.
    modifiers = reader.modifiers() if form.effects.touches_memory else {}
    for slot in form.slots:
        if slot.role == "simm16":
            modifiers["simm16"] = reader["simm16"]
        elif slot.role == "soffset":
            operands += _offsets(reader, modifiers)
        else:
            operands.append(reader.scalar(slot.role, slot.role, slot.dwords, 2 if slot.role == "base" else 1))
    if returns(reader):
        operands.insert(0, returned(reader, operands[0]))
    return reader.finish(operands, modifiers)


def _offsets(reader: Reader, modifiers: dict[str, int]) -> list[Operand]:
    """The register offset, if there is one. The immediate offset goes to `modifiers`."""
    has_both = "imm" not in reader.layout.fields  # With no bit to choose, each offset has its own field.
    offset = reader["offset"]
    if reader.isa.target.has("smem_signed_offset"):
        offset = constants.signed(offset, reader.layout.fields["offset"][1])
    if reader["imm"] or (has_both and offset):
        modifiers["offset"] = offset
    if has_both or reader["soe"]:
        register = reader.scalar("soffset", "soffset", 1)
        return [] if register.number == Scalar.NULL else [register]
    return [] if reader["imm"] else [reader.scalar("soffset", "offset_sgpr", 1)]
