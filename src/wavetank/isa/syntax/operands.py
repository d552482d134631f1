"""Registers and constants as text."""

from collections.abc import Mapping

from wavetank.isa import constants
from wavetank.isa.instruction import Kind, Operand, Scalar, Special
from wavetank.isa.opcodes import Form, Slot

_PAIRS = {
    int(pair): pair.name.lower()
    for pair in (Scalar.VCC, Scalar.EXEC, Scalar.FLAT_SCRATCH, Scalar.XNACK_MASK, Scalar.TBA, Scalar.TMA)
}
_FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494")
_F64_FLOATS = (*_FLOATS[:-1], "0.15915494309189532")


def register(operand: Operand) -> str:
    number, dwords = operand.number, operand.dwords
    if operand.kind is Kind.SPECIAL:
        return f"src_{Special(number).name.lower()}"
    if operand.kind is not Kind.SGPR:
        return _run("v" if operand.kind is Kind.VGPR else "a", number, dwords)
    if number < Scalar.VCC:
        return _run("s", number, dwords)
    if Scalar.TTMP <= number < Scalar.M0:
        return _run("ttmp", number - Scalar.TTMP, dwords)
    if number in (Scalar.M0, Scalar.NULL):
        return Scalar(number).name.lower()
    return _PAIRS[number & ~1] + ("" if dwords > 1 else "_hi" if number & 1 else "_lo")


def _run(file: str, first: int, dwords: int) -> str:
    return f"{file}{first}" if dwords == 1 else f"{file}[{first}:{first + dwords - 1}]"


def plain(operand: Operand, slot: Slot) -> str:
    """A register or constant, without its modifiers."""
    return _constant(operand, slot) if operand.kind is Kind.CONSTANT else register(operand)


def as_printed(slot: Slot, form: Form) -> Slot:
    """LLVM prints some instructions' constants as those of another type than the hardware reads."""
    for type, width in (("b16", 16), ("f16", 16), ("b32", 32), ("b64", 64)):
        if f"printed={type}" in form.traits:
            return slot._replace(type=type, width=width)
    return slot


def _constant(operand: Operand, slot: Slot) -> str:
    code = operand.code
    if operand.literal:
        return _literal(code, slot)
    if code in constants.INTEGERS:
        return str(constants.INTEGERS[code])
    if slot.type == "b16":
        return hex(constants.F16[code - constants.FIRST_FLOAT])
    wide = slot.width == 64 or (slot.type == "mask" and operand.dwords == 2)
    return (_F64_FLOATS if wide else _FLOATS)[code - constants.FIRST_FLOAT]


def _literal(dword: int, slot: Slot) -> str:
    if slot.type[0] == "k":
        return hex(dword)
    if slot.type == "f64":
        return _inline_text(dword << 32, 64, constants.F64) or hex(dword)
    floats = constants.FLOATS.get(slot.type, constants.F32)
    width = 16 if slot.type in ("f16", "bf16") else max(slot.width, 32)
    # Without lit(), an assembler would turn it into the inline constant of the same value.
    if _inline_text(dword & (1 << width) - 1, width, floats):
        return f"lit({dword:#x})"
    return hex(dword & 0xFFFF if slot.type in ("f16", "b16") else dword)


def immediate(dword: int) -> str:
    return _inline_text(dword, 32, constants.F32) or hex(dword)


def _inline_text(value: int, width: int, floats: tuple[int, ...]) -> str | None:
    """The inline constant that has these bits."""
    integer = constants.signed(value, width)
    if -16 <= integer <= 64:
        return str(integer)
    return _FLOATS[floats.index(value)] if value in floats else None


def values(modifiers: Mapping[str, int], *names: str) -> list[str]:
    return [f"{name}:{modifiers[name]}" for name in names if name in modifiers]


def bit_list(name: str, bits: list[bool]) -> str:
    return f"{name}:[{','.join('1' if bit else '0' for bit in bits)}]"


def assemble(name: str, operands: list[str], modifiers: list[str]) -> str:
    return " ".join([name, ", ".join(operands), *modifiers] if operands else [name, *modifiers])
