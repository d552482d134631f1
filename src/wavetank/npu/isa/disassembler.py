"""Instruction words to text that assembles to the same words."""

import functools
from collections.abc import Iterable

from wavetank.npu.errors import Fault
from wavetank.npu.isa.encoding import ADDRESS_BITS, FORMATS, LANE_BITS, Field, check_words, decode

_ADDRESSES = ("dest", "src", "aux")


def disassemble(words: Iterable[int]) -> str:
    """A line for each word. A word that is no instruction becomes `.word`, with the reason."""
    return "".join(f"{describe(word)}\n" for word in check_words(words))


@functools.lru_cache(maxsize=4096)
def describe(word: int) -> str:
    try:
        mnemonic, values = decode(word)
    except Fault as fault:
        return f".word 0x{word:016X}  ; {fault}"
    shown = [field for field in FORMATS[mnemonic] if values[field.name] or _always(field, values)]
    return f"{mnemonic} {', '.join(_operand(field, values[field.name]) for field in shown)}"


def _always(field: Field, values: dict[str, int]) -> bool:
    # A table entry reads best whole, zeros and all.
    return not field.optional or ("select" in values and values["select"] in (0, 1))


def _operand(field: Field, value: int) -> str:
    if field.name == "async":
        return "async"
    if field.name == "flags":
        text = "|".join(name for name, bit in field.symbols.items() if value & bit)
    elif field.name == "lanes":
        text = f"{{{','.join(str(lane) for lane in range(LANE_BITS) if value >> lane & 1)}}}"
    elif field.symbols:
        text = next(name for name, number in field.symbols.items() if number == value)
    else:
        text = f"0x{value:0{-(-ADDRESS_BITS // 4)}X}" if field.name in _ADDRESSES else str(value)
    return f"{field.name}={text}"
