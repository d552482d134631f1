"""LDS, flat, global, scratch and buffer instructions."""

from wavetank.isa import constants
from wavetank.isa.decoder.reader import Reader
from wavetank.isa.instruction import Instruction, Operand, Scalar

_M0 = (Scalar.M0,)
_OFF = 0x7F  # As a flat instruction's scalar base. From gfx10, null means the same.


def returns(reader: Reader) -> bool:
    """Whether it is an atomic that returns the old value."""
    traits = reader.opcode.form.traits
    if "no_return" in traits and reader["glc"]:
        raise reader.refuse("glc")
    return "atomic" in traits and bool(reader["glc"])


def returned(reader: Reader, data: Operand) -> Operand:
    """Where an atomic that overwrites its data puts the old value: a compare-and-swap fills half of it."""
    halved = "cmpswap" in reader.opcode.mnemonic
    return data._replace(role="dst", dwords=max(data.dwords // 2, 1) if halved else data.dwords)


def lds(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = reader.modifiers()
    if not reader.isa.target.has("gds") and "gws" not in form.traits:
        modifiers.pop("gds", None)
    gds = "gds" in modifiers
    if ("gds=never" if gds else "gds=always") in form.traits:
        raise reader.refuse("this gds bit")
    for name in ("offset0", "offset1") if "two_offsets" in form.traits else ("offset",):
        if value := reader[name]:
            modifiers[name] = value
    agpr = reader["acc"]
    operands = [
        reader.vector(role, "addr" if "gws" in form.traits else role, dwords, role != "addr" and agpr)
        for role, _, _, dwords, _, _ in form.slots
    ]
    limited = reader.isa.target.has("lds_limit_in_m0") and "no_memory" not in form.traits
    return reader.finish(operands, modifiers, _M0 if gds or limited else ())


def flat(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = reader.modifiers()
    if offset := reader["offset"]:
        width = reader.layout.fields["offset"][1]
        is_signed = reader.encoding != "FLAT" or reader.isa.target.has("wide_offsets")
        modifiers["offset"] = constants.signed(offset, width) if is_signed else offset
    if reader["lds"] and ("lds=optional" not in form.traits or reader.encoding == "FLAT"):
        raise reader.refuse("lds")
    to_lds = reader["lds"] or "lds=always" in form.traits
    if to_lds:
        modifiers["lds"] = 1
    if not form.slots:
        return reader.finish([], modifiers)
    base, address_dwords = _flat_address(reader)
    agpr = reader["acc"]
    operands = []
    for slot in form.slots:
        if slot.role == "addr":
            if address_dwords:
                operands.append(reader.vector("addr", "addr", address_dwords))
        elif not to_lds:
            halved = "halves" in form.traits and reader.wave == 64
            operands.append(reader.vector(slot.role, slot.role, slot.dwords >> halved, agpr))
    if returns(reader):
        operands.insert(0, reader.vector("dst", "dst", returned(reader, operands[-1]).dwords, agpr))
    if base:
        operands.append(base)
    return reader.finish(operands, modifiers, _M0 if to_lds else ())


def _flat_address(reader: Reader) -> tuple[Operand | None, int]:
    """The scalar base, and how many VGPRs the address has."""
    if reader.encoding == "FLAT":
        return None, 2
    code = reader["base"]
    off = code == _OFF or reader.isa.scalars[code] == Scalar.NULL
    if reader.encoding == "GLOBAL":
        return (None, 2) if off else (reader.scalar("base", "base", 2), 1)
    base = None if off else reader.scalar("base", "base", 1)
    if "sve" in reader.layout.fields:
        return base, reader["sve"]
    neither = code == _OFF and reader.isa.target.has("flat_scratch_st_mode")
    return base, int(off and not neither)


def buffer(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = reader.modifiers()
    if reader.isa.target.has("wide_offsets"):
        own = {
            "offset": constants.signed(reader["offset"], 24),
            "format": reader["typed"] and reader["format"],
        }
        modifiers |= {name: value for name, value in own.items() if value}
    to_lds = "lds" in modifiers
    if to_lds != ("lds=always" in form.traits) and "lds=optional" not in form.traits:
        raise reader.refuse("this lds bit")
    operands = []
    for slot in form.slots:
        if slot.role == "addr":
            if dwords := ("offen" in modifiers) + ("idxen" in modifiers):
                operands.append(reader.vector("addr", "addr", dwords))
        elif slot.role == "base":
            operands.append(reader.scalar("base", "base", slot.dwords, 4))
        elif slot.role == "soffset":
            if reader["soffset"] == constants.LITERAL:
                raise reader.refuse("a literal")
            operands.append(reader.source(slot, reader["soffset"], reader.layout.fields["soffset"]))
        elif not to_lds:
            status = "tfe" in modifiers and "atomic" not in form.traits
            operands.append(reader.vector(slot.role, slot.role, slot.dwords + status, reader["acc"]))
    if returns(reader):
        operands.insert(0, returned(reader, operands[0]))
    return reader.finish(operands, modifiers, _M0 if to_lds else ())
