"""The bytes of one instruction, read as fields and operands."""

from wavetank.isa import constants, encodings, memory_model, operand_codes
from wavetank.isa.encodings import EncodingLayout
from wavetank.isa.instruction import Instruction, Kind, Operand, Scalar
from wavetank.isa.opcodes import Opcode, Slot, opcodes
from wavetank.isa.targets import Target

Bytes = bytes | bytearray | memoryview
Bits = tuple[int, int] | None

FIRST_VGPR = 256  # As a source operand code.
VGPRS = 256
_LOAD_SCALE = 44  # The opcode of the first half of a block-scaled MFMA.
_VECTOR_ALU = frozenset({"VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOP3PX2", "VOPD"})


class Undecodable(Exception):
    """The bytes are no instruction. The message says why."""


class InstructionSet:
    """Everything that decoding needs to know about one target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.layouts = encodings.layouts(target)
        self.by_prefix = encodings.by_prefix(target)
        self.opcodes = opcodes(target)
        self.memory_model = memory_model.of(target)
        self.scalars = operand_codes.scalar_numbers(target)
        self.specials = operand_codes.specials(target)
        self.joined: dict[tuple[str, str], EncodingLayout] = {}


class Reader:
    """One instruction while it is decoded. `reader["glc"]` is a field, and 0 if the layout lacks it."""

    __slots__ = ("data", "encoding", "isa", "layout", "literal", "offset", "opcode", "size", "wave", "word")

    def __init__(self, data: Bytes, offset: int, isa: InstructionSet, wave: int) -> None:
        self.data = data
        self.offset = offset
        self.isa = isa
        self.wave = wave
        self.word = 0
        self.size = 0
        self.literal: int | None = None
        layout = isa.by_prefix[self.take(4) >> 32 - encodings.PREFIX_BITS]
        if layout is None:
            raise Undecodable("no encoding starts with these bits")
        self.layout = layout
        if layout.name == "VOP3P" and self["op"] == _LOAD_SCALE and self._has_second_half():
            self.layout = layout = isa.layouts["VOP3PX2"]
        if layout.size > 4:
            self.take(layout.size - 4)
        self.encoding = self._encoding()
        number = self["op"]
        if "op_hi" in layout.fields:
            number |= self["op_hi"] << layout.fields["op"][1]
        self.opcode = self.look_up(number)

    def _has_second_half(self) -> bool:
        following = int.from_bytes(self.data[self.offset + 8 : self.offset + 12], "little")
        is_alike = self.isa.by_prefix[following >> 32 - encodings.PREFIX_BITS] is self.layout
        position, width = self.layout.fields["op"]
        return is_alike and following >> position & (1 << width) - 1 in self.isa.opcodes.get("VOP3PX2", ())

    def _encoding(self) -> str:
        """Encodings have the same names on every target, however their layouts are shared out."""
        name = self.layout.name
        if name == "FLAT":
            return ("FLAT", "SCRATCH", "GLOBAL", "reserved")[self["segment"]]
        if name == "MUBUF" and self["typed"]:
            return "MTBUF"
        return "MIMG" if name == "VSAMPLE" else name

    def look_up(self, number: int) -> Opcode:
        try:
            return self.isa.opcodes[self.encoding][number]
        except KeyError:
            raise Undecodable(f"there is no {self.encoding} opcode {number}") from None

    def take(self, count: int) -> int:
        """The next `count` bytes, which become part of the instruction."""
        start = self.offset + self.size
        chunk = self.data[start : start + count]
        if len(chunk) < count:
            self.size += len(chunk)
            raise Undecodable("the code ends inside the instruction")
        value = int.from_bytes(chunk, "little")
        self.word |= value << 8 * self.size
        self.size += count
        return value

    def extend(self, extension: str, position: int) -> None:
        """Add the fields of an extension such as SDWA, which start at bit `position`."""
        key = self.layout.name, extension
        if key not in self.isa.joined:
            self.isa.joined[key] = self.layout.joined(self.isa.layouts[extension], position)
        self.layout = self.isa.joined[key]
        if self.layout.size > self.size:
            self.take(self.layout.size - self.size)

    def __getitem__(self, name: str) -> int:
        place = self.layout.fields.get(name)
        return self.word >> place[0] & (1 << place[1]) - 1 if place else 0

    def modifiers(self) -> dict[str, int]:
        """The fields that are modifiers as they stand, if not zero."""
        word = self.word
        return {name: value for name, start, mask in self.layout.modifiers if (value := word >> start & mask)}

    def refuse(self, what: str) -> Undecodable:
        return Undecodable(f"{self.opcode.mnemonic} cannot have {what}")

    def vector(self, role: str, field: str, dwords: int, agpr: int = 0) -> Operand:
        """The VGPRs or AGPRs that a field names."""
        return self.vector_at(role, self[field], dwords, self.layout.fields[field], agpr)

    def vector_at(self, role: str, number: int, dwords: int, bits: Bits, agpr: int = 0) -> Operand:
        if number + dwords > VGPRS:
            raise self.refuse(f"{dwords} registers from v{number}")
        return Operand(role, Kind.AGPR if agpr else Kind.VGPR, number, dwords, bits=bits)

    def scalar(self, role: str, field: str, dwords: int, scale: int = 1) -> Operand:
        """The scalar registers that a field names, in units of `scale`."""
        return self.scalar_at(role, self[field] * scale, dwords, self.layout.fields[field])

    def scalar_at(self, role: str, code: int, dwords: int, bits: Bits) -> Operand:
        number = self.isa.scalars[code] if code < len(self.isa.scalars) else None
        if number is not None and dwords > 1:
            number = _first_of_tuple(number, dwords)
        if number is None:
            raise self.refuse(f"scalar register code {code} as {role}")
        return Operand(role, Kind.SGPR, number, dwords, bits=bits)

    def source(self, slot: Slot, code: int, bits: Bits, whole: bool = False) -> Operand:
        """What a source operand code names. A `whole` 16-bit constant keeps its dword, for a later select."""
        if code >= FIRST_VGPR:
            return self.vector_at(slot.role, code - FIRST_VGPR, slot.dwords, bits, slot.file == "a")
        if code < len(self.isa.scalars):
            return self.scalar_at(slot.role, code, slot.dwords, bits)
        if code in self.isa.specials:
            return Operand(slot.role, Kind.SPECIAL, code, slot.dwords, bits=bits)
        literal = code == constants.LITERAL
        if literal:
            if self.literal is None:
                self.literal = self.take(4)
            code = self.literal
        value = constants.literal(code, slot.type) if literal else constants.inline(code, slot.type)
        if value is None:
            raise self.refuse(f"operand code {code} as {slot.role}")
        if "splat" in self.opcode.form.traits and "16" in slot.type and not literal:
            value = (value & 0xFFFF) * 0x10001
        value &= (1 << (max(slot.width, 32) if whole else slot.width)) - 1
        return Operand(slot.role, Kind.CONSTANT, 0, slot.dwords, value, literal, bits=bits, code=code)

    def finish(
        self, operands: list[Operand], modifiers: dict[str, int], reads: tuple[Scalar, ...] = ()
    ) -> Instruction:
        mnemonic, form = self.opcode
        reads = form.reads + tuple(name for name in reads if name not in form.reads) if reads else form.reads
        effects = form.effects
        if form.encoding not in _VECTOR_ALU:  # No bit of these changes their effects, and most code is these.
            returns = bool(operands) and operands[0].role == "dst"
            effects = self.isa.memory_model.resolve(effects, form.pipe, modifiers, returns)
        return Instruction(
            mnemonic,
            self.encoding,
            self.size,
            form.pipe,
            effects,
            tuple(operands),
            modifiers,
            reads,
            form.writes,
        )


def _first_of_tuple(number: int, dwords: int) -> int | None:
    """Where a tuple of scalar registers starts: the low bits of a misaligned number are ignored."""
    if number == Scalar.NULL:
        return number
    if number < Scalar.VCC or Scalar.TTMP <= number < Scalar.M0:
        first = number & ~(1 if dwords == 2 else 3)
        return first if first + dwords <= (Scalar.VCC if number < Scalar.VCC else Scalar.M0) else None
    return number if dwords == 2 and number % 2 == 0 and number != Scalar.M0 else None
