"""Image instructions."""

from wavetank.isa.decoder.memory import returned
from wavetank.isa.decoder.reader import VGPRS, Reader
from wavetank.isa.instruction import Instruction, Operand

# By `dim`: 1D, 2D, 3D, cube, 1D array, 2D array, 2D MSAA and 2D MSAA array.
_COORDINATES = (1, 2, 3, 3, 2, 3, 3, 4)
_GRADIENTS = (2, 4, 6, 4, 2, 4, 4, 4)
_NSA_POSITION = 64
# In a mnemonic: an offset, a bias and a value to compare with take a register each.
_EXTRA_WORDS = {"o", "b", "c"}
_GRADIENT_WORDS = {"d", "cd"}


def image(reader: Reader) -> Instruction:
    form = reader.opcode.form
    modifiers = reader.modifiers()
    if "d16" in modifiers and "d16" not in form.traits:
        raise reader.refuse("d16")
    if reader["nsa"]:
        reader.take(4 * reader["nsa"])
    data_slot, _, *descriptors = form.slots
    dwords = data_slot.dwords if "bvh" in form.traits else _data_dwords(reader)
    parts = _address_parts(reader)
    # Like LLVM, show the least that the opcode can have where the fields ask for the impossible.
    if not _fits(reader, dwords, data_slot.dwords):
        dwords, parts = data_slot.dwords, parts if reader["nsa"] else _least_address(reader)
    data = reader.vector(data_slot.role, "data", dwords, reader["acc"])
    operands = [data, *_addresses(reader, parts)]
    operands += [reader.scalar(slot.role, slot.role, slot.dwords, 4) for slot in descriptors]
    if "atomic" in form.traits and "glc" in modifiers:
        operands.insert(0, returned(reader, data))
    return reader.finish(operands, modifiers)


def _data_dwords(reader: Reader) -> int:
    dwords = 4 if "gather" in reader.opcode.form.traits else max(reader["dmask"].bit_count(), 1)
    if reader["d16"] and not reader.isa.target.has("unpacked_d16"):
        dwords = (dwords + 1) // 2
    return dwords + reader["tfe"]


def _fits(reader: Reader, dwords: int, least: int) -> bool:
    first = reader["data"]
    if reader.isa.target.has("aligned_vgprs") and dwords > 1 and first % 2:
        return False
    if "atomic" in reader.opcode.form.traits and not least <= dwords <= 2 * least + 1:
        return False
    return first + dwords <= VGPRS


def _addresses(reader: Reader, parts: list[int]) -> list[Operand]:
    """One run of registers as addr or, with non-sequential addresses, addr, addr1, addr2 and so on."""
    if not reader["nsa"]:
        dwords = sum(parts)
        return [reader.vector("addr", "addr", 16 if dwords > 12 else dwords)]
    room = 1 + 4 * reader["nsa"]
    if not reader.isa.target.has("partial_nsa_encoding"):
        parts = [1] * min(sum(parts), room)
    elif len(parts) > room:
        parts[room - 1 :] = [sum(parts[room - 1 :])]
    operands = [reader.vector("addr", "addr", parts[0])]
    for index, dwords in enumerate(parts[1:]):
        position = _NSA_POSITION + 8 * index
        number = reader.word >> position & 0xFF
        operands.append(reader.vector_at(f"addr{index + 1}", number, dwords, (position, 8)))
    return operands


def _address_parts(reader: Reader) -> list[int]:
    """The size of each part of the address, which the words of the mnemonic spell out."""
    words = set(reader.opcode.mnemonic.split("_"))
    a16 = reader["a16"]
    if "bvh" in reader.opcode.form.traits:
        return [2 if "bvh64" in words else 1, 1, 3, 3] + ([] if a16 else [3])
    if not reader.isa.target.has("image_dim"):
        return _least_address(reader)  # Only the descriptor knows the dimension.
    count = 0 if "resinfo" in words else _COORDINATES[reader["dim"]]
    count += bool(words & {"l", "cl", "mip", "resinfo"})
    if a16:
        count = (count + 1) // 2
    if words & _GRADIENT_WORDS:
        gradients = _GRADIENTS[reader["dim"]]
        count += (gradients // 2 + 1) & ~1 if "g16" in words else gradients
    return [1] * (len(words & _EXTRA_WORDS) + count)


def _least_address(reader: Reader) -> list[int]:
    words = set(reader.opcode.mnemonic.split("_"))
    return [1] * (1 + len(words & (_EXTRA_WORDS | _GRADIENT_WORDS)))
