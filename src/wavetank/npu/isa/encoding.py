"""The instruction formats. The encoder, decoder, assembler and disassembler all read this one table."""

import enum
import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from wavetank.npu.errors import Fault, OperandError

INSTRUCTION_BITS = 64
OPCODE_BITS = 4
ADDRESS_BITS = 17
POINTER_BITS = 6
SIZE_BITS = 17
LANE_BITS = 4

HOST_SIDE, NPU_SIDE = 0, 1
SELECT_SHAPE, SELECT_WEIGHT, SELECT_CLEAR = 0, 1, 3


class Flags(enum.IntFlag):
    """The flags of GEMV and GEMM."""

    ALIGN = 32  # Find Emax Align: the input is BF16, and not 16-bit integers.
    ACCM = 16  # Add the result onto dest.
    SCALE = 8  # w * scale: the packet ends in scales.
    UPDATE = 4  # fmap size update: the shape entry becomes (N, Y, Z).


class Field(NamedTuple):
    name: str
    bits: int
    symbols: Mapping[str, int] = {}  # Names for its values in assembly.
    reserved: int = 0  # Its bits that must be zero.
    optional: bool = False  # Assembly may leave it out, which makes it zero.


_SIDES = {"host": HOST_SIDE, "npu": NPU_SIDE, "cpu": HOST_SIDE, "l2": NPU_SIDE}
_SELECTS = {"shape": SELECT_SHAPE, "weight": SELECT_WEIGHT, "clear": SELECT_CLEAR}
_FLAGS = {name.lower(): int(flag) for name, flag in Flags.__members__.items()}

_PRODUCT = (
    Field("dest", ADDRESS_BITS),
    Field("src", ADDRESS_BITS),
    Field("flags", 6, _FLAGS, reserved=0b11, optional=True),
    Field("size_ptr", POINTER_BITS),
    Field("shape_ptr", POINTER_BITS),
    Field("lanes", LANE_BITS + 1, reserved=1 << LANE_BITS, optional=True),
)

# In opcode order. Fields follow the opcode from the most significant bit down; the rest is reserved.
FORMATS: dict[str, tuple[Field, ...]] = {
    "GEMV": _PRODUCT,
    "GEMM": _PRODUCT,
    "MEMCPY": (
        Field("from", 1, _SIDES),
        Field("to", 1, _SIDES),
        Field("dest", ADDRESS_BITS),
        Field("src", ADDRESS_BITS),
        Field("aux", ADDRESS_BITS, optional=True),
        Field("shape_ptr", POINTER_BITS),
        Field("async", 1, optional=True),
    ),
    "MEMSET": (
        Field("select", 2, _SELECTS),
        Field("entry", POINTER_BITS, optional=True),
        Field("a", SIZE_BITS, optional=True),
        Field("b", SIZE_BITS, optional=True),
        Field("c", SIZE_BITS, optional=True),
    ),
}
MNEMONICS = tuple(FORMATS)
_OPCODE_SHIFT = INSTRUCTION_BITS - OPCODE_BITS


def _place(fields: tuple[Field, ...]) -> dict[str, tuple[Field, int]]:
    shift, placed = _OPCODE_SHIFT, {}
    for field in fields:
        shift -= field.bits
        placed[field.name] = (field, shift)
    return placed


_PLACES = {mnemonic: _place(fields) for mnemonic, fields in FORMATS.items()}
_RESERVED = {
    mnemonic: (1 << _OPCODE_SHIFT)
    - 1
    - sum(((1 << field.bits) - 1 - field.reserved) << shift for field, shift in places.values())
    for mnemonic, places in _PLACES.items()
}


class NpuInstruction(NamedTuple):
    """A decoded word: GEMV, GEMM, MEMCPY or MEMSET, and every field by name."""

    mnemonic: str
    fields: dict[str, int]


def encode(mnemonic: str, /, **operands: int) -> int:
    """One instruction word. Fields that are left out are zero; `from_` and `async_` spell the keywords."""
    name = str(mnemonic).upper()
    if name not in FORMATS:
        raise OperandError(f"there is no instruction {mnemonic!r}; the NPU has {', '.join(MNEMONICS)}")
    word = MNEMONICS.index(name) << _OPCODE_SHIFT
    fields = dict.fromkeys(_PLACES[name], 0)
    for key, value in operands.items():
        if key.removesuffix("_") not in fields:
            raise OperandError(f"{name} has no field {key!r}; it has {', '.join(fields)}")
        field, shift = _PLACES[name][key.removesuffix("_")]
        fields[field.name] = check_field(field, value)
        word |= fields[field.name] << shift
    if problem := _illegal(name, fields):
        raise OperandError(f"{name}: {problem}")
    return word


def decode(word: int) -> NpuInstruction:
    """The fields of a word, or an encoding `Fault` if it is no instruction."""
    word = check_word(word)
    opcode = word >> _OPCODE_SHIFT
    if opcode >= len(MNEMONICS):
        raise Fault(f"opcode {opcode} does not exist", kind="encoding", word=word)
    name = MNEMONICS[opcode]
    if stray := word & _RESERVED[name]:
        raise Fault(f"reserved bit {stray.bit_length() - 1} of {name} is set", kind="encoding", word=word)
    fields = {key: word >> shift & (1 << field.bits) - 1 for key, (field, shift) in _PLACES[name].items()}
    if problem := _illegal(name, fields):
        raise Fault(problem, kind="encoding", word=word)
    return NpuInstruction(name, fields)


def check_integer(name: str, value: Any, highest: int, lowest: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise OperandError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not lowest <= number <= highest:
        shown = number if number.bit_length() <= 128 else "a number this long"
        limit = f"{highest} (0x{highest:X})" if highest > 255 else highest
        raise OperandError(f"{name} must be from {lowest} to {limit}, not {shown}")
    return number


def check_word(word: Any) -> int:
    return check_integer("an instruction word", word, (1 << INSTRUCTION_BITS) - 1)


def check_words(words: Iterable[int]) -> list[int]:
    if isinstance(words, str):
        raise OperandError("expected instruction words, not text: pass it through assemble() first")
    if isinstance(words, bytes | bytearray) or not isinstance(words, Iterable):
        raise OperandError(f"expected a list of 64-bit instruction words, not {type(words).__name__}")
    return [check_word(word) for word in words]


def check_field(field: Field, value: Any) -> int:
    number = check_integer(field.name, value, (1 << field.bits) - 1)
    if number & field.reserved:
        raise OperandError(f"{field.name}={number} sets a reserved bit (0b{field.reserved:b} must be clear)")
    return number


def lane_mask(lanes: Iterable[int] | None) -> int:
    """The lanes field for a subset of {0, 1, 2, 3}."""
    if lanes is None:
        return 0
    if not isinstance(lanes, Iterable):
        # 3 could mean lane 3, three lanes, or the mask of lanes 0 and 1.
        raise OperandError(f"lanes must be a set of lane numbers, such as {{0, 1}}, not {lanes!r}")
    return sum({1 << check_integer("a lane", lane, LANE_BITS - 1) for lane in lanes})


def _illegal(mnemonic: str, fields: dict[str, int]) -> str | None:
    if mnemonic == "MEMCPY" and fields["from"] == fields["to"] == HOST_SIDE:
        return "a copy cannot go from the host to the host"
    if mnemonic == "MEMSET":
        if fields["select"] not in _SELECTS.values():
            return f"select {fields['select']} does not exist (0: shape RAM, 1: weight RAM, 3: clear both)"
        if fields["select"] == SELECT_CLEAR and any(fields[name] for name in ("entry", "a", "b", "c")):
            return "select 3 clears both RAMs, and takes no entry or values"
    return None
