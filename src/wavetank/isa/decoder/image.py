"""Image instructions."""

from wavetank.isa.decoder.memory import returned, returns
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
    samples = "gather" in form.traits or form.slots[-1].role == "sampler"
    if "VSAMPLE" in reader.isa.layouts and samples != (reader.layout.name == "VSAMPLE"):
        raise reader.refuse("this encoding")
    scattered = _scattered_fields(reader)
    if reader["nsa"]:
        reader.take(4 * reader["nsa"])
    data_slot, _, *descriptors = form.slots
    dwords = data_slot.dwords if "bvh" in form.traits else _data_dwords(reader)
    parts = _address_parts(reader)
    # Like LLVM, show the least that the opcode can have where the fields ask for the impossible.
    if not _fits(reader, dwords, data_slot.dwords):
        dwords, parts = data_slot.dwords, parts if scattered else _least_address(reader)
    data = reader.vector(data_slot.role, "data", dwords, reader["acc"])
    operands = [data, *_addresses(reader, parts, scattered)]
    operands += [reader.scalar(slot.role, slot.role, slot.dwords, 4) for slot in descriptors]
    if returns(reader):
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


def _scattered_fields(reader: Reader) -> list[tuple[int, int]]:
    """Where the address registers after the first are named, if they need not follow it."""
    fields = reader.layout.fields
    if "nsa" in fields:
        return [(_NSA_POSITION + 8 * index, 8) for index in range(4 * reader["nsa"])]
    return [fields[name] for name in ("addr1", "addr2", "addr3", "addr4") if name in fields]


def _addresses(reader: Reader, parts: list[int], scattered: list[tuple[int, int]]) -> list[Operand]:
    """One run of registers as addr or, with non-sequential addresses, addr, addr1, addr2 and so on."""
    if not scattered:
        dwords = sum(parts)
        return [reader.vector("addr", "addr", 16 if dwords > 12 else dwords)]
    room = 1 + len(scattered)
    if not reader.isa.target.has("partial_nsa_encoding"):
        parts = [1] * min(sum(parts), room)
    elif len(parts) > room:
        parts[room - 1 :] = [sum(parts[room - 1 :])]
    operands = [reader.vector("addr", "addr", parts[0])]
    for index, (dwords, bits) in enumerate(zip(parts[1:], scattered, strict=False), 1):
        operands.append(reader.vector_at(f"addr{index}", reader.word >> bits[0] & 0xFF, dwords, bits))
    return operands


def _address_parts(reader: Reader) -> list[int]:
    """The size of each part of the address, which the words of the mnemonic spell out."""
    words = set(reader.opcode.mnemonic.split("_"))
    a16 = reader["a16"]
    if words & {"dual", "bvh8"}:
        return [2, 2, 3, 3, 2 if "dual" in words else 1]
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
