"""The wait counters, as s_waitcnt packs them."""

from functools import cache

from wavetank.isa.targets import Field, Target


def limit(counter: str, target: Target) -> int:
    """A counter's highest value. To wait for that is not to wait."""
    return target.numbers("counter_limits")[counter]


@cache
def _pieces(target: Target) -> dict[str, list[Field]]:
    """The fields of each counter, low piece first."""
    return {name: list(map(Field.parse, text.split(","))) for name, text in target.table("waitcnt").items()}


def unpack(simm16: int, target: Target) -> dict[str, int]:
    counts = {}
    for counter, pieces in _pieces(target).items():
        count = 0
        for piece in reversed(pieces):
            count = count << piece.width | piece.of(simm16)
        counts[counter] = count
    return counts


def waits(simm16: int, target: Target) -> dict[str, int]:
    """The fields of an s_waitcnt that really wait."""
    highest = unpack(0xFFFF, target)
    return {name: count for name, count in unpack(simm16, target).items() if count < highest[name]}


def named_waits(names: list[str], simm16: int, target: Target) -> dict[str, int]:
    """The same for an instruction that names its counters. Of two, the first has the upper byte."""
    counts = {name: simm16 >> 8 * place & limit(name, target) for place, name in enumerate(reversed(names))}
    return {name: count for name, count in counts.items() if count < limit(name, target)}
