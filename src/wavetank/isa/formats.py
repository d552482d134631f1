"""The data and number formats of typed buffer instructions."""

from functools import cache

from wavetank.isa.targets import Target

# By dfmt and nfmt, which gfx8 and gfx9 encode apart.
DATA_FORMATS = (
    *("INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10"),
    *("8_8_8_8", "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15"),
)
NUMBER_FORMATS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")
NUMBERS = 128  # A format has seven bits at most.


@cache
def pairs(target: Target) -> tuple[tuple[int, int], ...]:
    """The dfmt and nfmt for each value of a buffer's `format`. Unified formats skip the invalid ones."""
    if not target.has("unified_formats"):
        return tuple(divmod(number, len(NUMBER_FORMATS)) for number in range(NUMBERS))
    table, found = target.table("format_numbers"), [(0, 0)]
    for dfmt, data in enumerate(DATA_FORMATS[1:-1], 1):
        found += [(dfmt, int(nfmt)) for nfmt in table[data].split(",")]
    return tuple(found)


def number(target: Target, data: str, numeric: int) -> int:
    """The `format` field of a buffer's descriptor."""
    return pairs(target).index((DATA_FORMATS.index(data), numeric))
