"""Opcode tables, the decoder and the disassembler."""

from collections.abc import Iterator
from functools import cache

from wavetank.isa import decoder, rules
from wavetank.isa.decoder import Bytes, InstructionSet, Undecodable
from wavetank.isa.effects import Effects
from wavetank.isa.instruction import Instruction, Kind, Operand, Pipe, Scalar, Select, Special
from wavetank.isa.opcodes import Opcode
from wavetank.isa.targets import Target, runs_on, target
from wavetank.support.errors import Error, UnsupportedInstruction

__all__ = [
    "Effects",
    "Instruction",
    "Kind",
    "Operand",
    "Pipe",
    "Scalar",
    "Select",
    "Special",
    "Target",
    "decode",
    "disassemble",
    "mnemonics",
    "runs_on",
    "target",
    "text",
]


def decode(data: Bytes, offset: int, target: str | Target, wave: int = 32) -> Instruction:
    """The instruction at byte `offset`. A target that has only wave64 ignores `wave`.

    Raises `UnsupportedInstruction` if the bytes there are no whole, valid instruction.
    """
    isa, wave = _prepare(target, wave)
    data = _as_bytes(data)
    instruction, opcode = _read(data, offset, isa, wave)
    if reason := rules.broken(instruction, opcode.form, isa.target, wave):
        raise _unsupported(data, offset, isa, reason)
    return instruction


def text(data: Bytes, offset: int, target: str | Target, wave: int = 32) -> str:
    """The instruction at byte `offset` in LLVM's syntax, or `.long 0x...` if there is none."""
    return _line(_as_bytes(data), offset, *_prepare(target, wave))[0]


def disassemble(data: Bytes, target: str | Target, wave: int = 32) -> list[str]:
    """A line in LLVM's syntax for each instruction, and `.long 0x...` for each dword that starts none."""
    isa, wave = _prepare(target, wave)
    data = _as_bytes(data)
    lines = []
    offset = 0
    while offset < len(data):
        line, size = _line(data, offset, isa, wave)
        lines.append(line)
        offset += size
    return lines


def instructions(data: Bytes, target: str | Target, wave: int = 32) -> Iterator[Instruction]:
    """All that decode, one after another. A dword that starts none is passed over."""
    data, offset = _as_bytes(data), 0
    while offset < len(data):
        try:
            instruction = decode(data, offset, target, wave)
        except UnsupportedInstruction:
            offset += 4
        else:
            offset += instruction.size
            yield instruction


def mnemonics(target: str | Target) -> dict[str, tuple[str, ...]]:
    """Every mnemonic of a target, in alphabetical order, with its encodings."""
    found: dict[str, tuple[str, ...]] = {}
    for encoding, table in _prepare(target, 64)[0].opcodes.items():
        for opcode in table.values():
            found[opcode.mnemonic] = (*found.get(opcode.mnemonic, ()), encoding)
    return dict(sorted(found.items()))


@cache
def _instruction_set(name: str) -> InstructionSet:
    return InstructionSet(target(name))


def _prepare(name: str | Target, wave: int) -> tuple[InstructionSet, int]:
    isa = _instruction_set(name.name if isinstance(name, Target) else str(name))
    if wave not in (32, 64):
        raise Error(f"the wave size must be 32 or 64, not {wave!r}")
    return isa, int(wave) if wave in isa.target.waves else 64


def _as_bytes(data: Bytes) -> Bytes:
    """Arrays of wider items count in bytes too."""
    if isinstance(data, bytes):
        return data
    try:
        view = memoryview(data)
    except TypeError:
        raise Error(f"machine code must be bytes, not {type(data).__name__}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()


def _read(data: Bytes, offset: int, isa: InstructionSet, wave: int) -> tuple[Instruction, Opcode]:
    if not 0 <= offset < len(data):
        raise UnsupportedInstruction(
            f"offset {offset} is outside the {len(data)} bytes of {isa.target.name} code"
        )
    try:
        return decoder.read(data, offset, isa, wave)
    except Undecodable as reason:
        raise _unsupported(data, offset, isa, str(reason)) from None


def _unsupported(data: Bytes, offset: int, isa: InstructionSet, reason: str) -> UnsupportedInstruction:
    shown = bytes(data[offset : offset + 8]).hex(" ")
    return UnsupportedInstruction(f"the bytes {shown} are no {isa.target.name} instruction: {reason}")


def _line(data: Bytes, offset: int, isa: InstructionSet, wave: int) -> tuple[str, int]:
    # Running a kernel needs no text, so the printer loads on first use.
    from wavetank.isa import syntax

    try:
        instruction, opcode = _read(data, offset, isa, wave)
    except UnsupportedInstruction:
        if not 0 <= offset < len(data):
            raise
        chunk = bytes(data[offset : offset + 4])
        return syntax.raw(chunk), len(chunk)
    return syntax.line(instruction, opcode, isa.target), instruction.size
