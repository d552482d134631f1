"""Where the fields of each encoding lie on one target."""

from functools import cache
from typing import NamedTuple

from wavetank.isa import tables
from wavetank.isa.targets import Target
from wavetank.support.errors import ChipError

PREFIX_BITS = 9  # The top bits of the first dword that tell the encodings apart.


class EncodingLayout(NamedTuple):
    """One encoding on one target."""

    name: str
    size: int  # In bytes, without a literal.
    prefix: str
    fields: dict[str, tuple[int, int]]  # Position and width.
    modifiers: tuple[
        tuple[str, int, int], ...
    ]  # Name, position and mask of the fields that need no decoding.

    def joined(self, extension: "EncodingLayout", position: int) -> "EncodingLayout":
        """This layout with the fields of `extension`, which starts at bit `position`."""
        fields = {name: (start + position, width) for name, (start, width) in extension.fields.items()}
        modifiers = tuple((name, start + position, mask) for name, start, mask in extension.modifiers)
        return self._replace(
            size=self.size + extension.size, fields=self.fields | fields, modifiers=self.modifiers + modifiers
        )


@cache
def layouts(target: Target) -> dict[str, EncodingLayout]:
    generation, sections = f"gfx{target.generation}", list(tables.sections("encodings"))
    if not any(generation in row[0].split(",") for _, rows in sections for row in rows):
        raise ChipError(f"{target.name} is not supported here: the encodings have no rows for {generation}")
    tags = {"all", generation, target.base, *target.features}
    found = {}
    for heading, rows in sections:
        name, size = heading.split()
        words = [word for row in rows if tags.intersection(row[0].split(",")) for word in row[1:]]
        if words:
            found[name] = _layout(name, int(size), words)
    return found


def _layout(name: str, size: int, words: list[str]) -> EncodingLayout:
    prefix = ""
    fields: dict[str, tuple[int, int]] = {}
    plain = []
    for word in words:
        key, _, place = word.lstrip("+-").partition("=")
        if key == "prefix":
            prefix = place
        elif key == "size":
            size = int(place)
        elif word.startswith("-"):
            del fields[key]
        else:
            position, _, width = place.partition(":")
            fields[key] = (int(position), int(width or 1))
            if word.startswith("+"):
                plain.append(key)
    modifiers = tuple((key, fields[key][0], (1 << fields[key][1]) - 1) for key in plain if key in fields)
    return EncodingLayout(name, size, prefix, fields, modifiers)


def by_prefix(target: Target) -> list[EncodingLayout | None]:
    """The layout for each value of a dword's top bits. The longest prefix wins."""
    table: list[EncodingLayout | None] = [None] * (1 << PREFIX_BITS)
    for layout in sorted(layouts(target).values(), key=lambda layout: len(layout.prefix)):
        if layout.prefix:
            count = 1 << (PREFIX_BITS - len(layout.prefix))
            first = int(layout.prefix, 2) * count
            table[first : first + count] = [layout] * count
    return table
