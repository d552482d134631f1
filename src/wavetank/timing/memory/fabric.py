"""The links between I/O dies, over which an L2 reaches the memory that is not beneath it.

The dies lie in a row of two or a square of four. Each has a link to each neighbour, one for each direction.
"""

from wavetank.native import Array, Struct, compiled
from wavetank.timing.memory.port import Timetable

STRIPE_SHIFT = 12  # Each 4 KiB lie on one I/O die.
STACKS = 2
SIDES = 2  # The most neighbours that one has.


@compiled
def owner(address: int, io_dies: int) -> int:
    """The I/O die that holds an address. These are the MI300's bits, from Linux's AMD address translation."""
    return (address >> STRIPE_SHIFT ^ address >> 20 ^ address >> 27 ^ address >> 34) & io_dies - 1


@compiled
def stack_of(address: int, io_dies: int) -> int:
    """Its stack of DRAM, likewise. Each I/O die has two."""
    return STACKS * owner(address, io_dies) + (
        (address >> 14 ^ address >> 19 ^ address >> 26 ^ address >> 33) & 1
    )


class Fabric(Struct):
    """As one L2 sees it."""

    io_dies: int
    own: int  # The I/O die that it sits on.
    links: Array[Timetable]  # `SIDES` leave each I/O die.
    read_cycles: float  # Of a link, for each sector.
    write_cycles: float
    hop_cycles: float

    @compiled
    def carry(self, source: int, target: int, cycles: float, start: int) -> int:
        """Book each link on the way, and return when the last of those turns starts."""
        for side in range(SIDES):
            if (source ^ target) >> side & 1:
                start = self.links[SIDES * source + side].book(start, cycles)
                source ^= 1 << side
        return start

    @compiled
    def detour(self, other: int) -> int:
        """What a round trip takes beyond the mean one, for which the latencies are stated."""
        mean_hops = (self.io_dies.bit_length() - 1) / 2
        return int(((self.own ^ other).bit_count() - mean_hops) * self.hop_cycles)
