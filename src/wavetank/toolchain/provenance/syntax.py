"""Operands and types in the text of LLVM's IR."""

import re
from collections.abc import Mapping
from typing import NamedTuple

NAME = r'(?:[\w.$-]+|"[^"]*")'

_PUNCTUATION = re.compile(r'[(\[{<]|[)\]}>]|,|"[^"]*"')
_LOCAL = re.compile(rf"%{NAME}$")
_SEQUENCE = re.compile(r"([\[<])(\d+) x ")
_SCALAR = re.compile(rf"i(\d+)|ptr(?: addrspace\((\d+)\))?|half|bfloat|float|double|%{NAME}")
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
# By address space, from the target's data layout. The others have 8.
_POINTER_BYTES = {2: 4, 3: 4, 5: 4, 6: 4, 7: 32, 8: 16, 9: 32}
_MAX_INTEGER_ALIGNMENT = 8


def split(text: str) -> list[str]:
    """The items of a list, up to its end or to a bracket that closes it."""
    items, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        sign = mark[0]
        depth += (sign in "([{<") - (sign in ")]}>")
        if depth < 0:
            text = text[: mark.start()]
            break
        if sign == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, last] if (last := text[start:].strip()) else items


def local(operand: str) -> str | None:
    """The name of the instruction or parameter that an operand is, or None for a constant."""
    found = _LOCAL.search(operand)
    return found[0] if found else None


def integer(operand: str) -> int | None:
    word = operand.rpartition(" ")[2]
    return int(word) if word.lstrip("-").isdecimal() else None


def unquoted(name: str) -> str:
    """A name or a string, without its sigil, quotes and escapes."""
    data = name.lstrip("@%").strip('"').encode(errors="surrogateescape")
    data = re.sub(rb"\\(\\|\w\w)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), data)
    return data.decode(errors="replace")


class Type(NamedTuple):
    size: int  # With the padding that it has in an array.
    alignment: int
    stored: int  # The bytes that an access touches.
    length: int = 0  # Of an array or a vector,
    element: "Type | None" = None
    is_vector: bool = False
    fields: tuple[tuple[int, str], ...] = ()  # Of a struct: each offset and type.


class Types:
    """Lays types out as the data layout of amdgcn does. `named` has the bodies of the module's structs."""

    def __init__(self, named: Mapping[str, str]) -> None:
        self._named = named
        self._known: dict[str, Type] = {}

    def of(self, text: str) -> Type:
        """The type with which `text` starts. One that has no size, or is not known, has size 0."""
        if scalar := _SCALAR.match(text):
            text = scalar[0]
        if text not in self._known:
            self._known[text] = self._scalar(scalar) if scalar else self._aggregate(text)
        return self._known[text]

    def _scalar(self, found: re.Match[str]) -> Type:
        if found[0].startswith("%"):
            return self.of(self._named.get(found[0], "opaque"))
        if found[1]:
            stored = -(-int(found[1]) // 8)
            alignment = min(_power_of_two(stored), _MAX_INTEGER_ALIGNMENT)
            return Type(aligned(stored, alignment), alignment, stored)
        size = _FLOAT_BYTES.get(found[0]) or _POINTER_BYTES.get(int(found[2] or 0), 8)
        return Type(size, size, size)

    def _aggregate(self, text: str) -> Type:
        if sequence := _SEQUENCE.match(text):
            count, element = int(sequence[2]), self.of(text[sequence.end() :])
            size = count * element.size
            if sequence[1] == "[":
                return Type(size, element.alignment, size, count, element)
            return Type(_power_of_two(size), _power_of_two(size), size, count, element, is_vector=True)
        if not text.startswith(("{", "<{")):
            return Type(0, 1, 0)
        fields, end, largest = [], 0, 1
        for member in split(text[text.index("{") + 1 :]):
            alignment = 1 if text.startswith("<") else self.of(member).alignment
            fields.append((aligned(end, alignment), member))
            end, largest = fields[-1][0] + self.of(member).size, max(largest, alignment)
        return Type(aligned(end, largest), largest, aligned(end, largest), fields=tuple(fields))


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()
