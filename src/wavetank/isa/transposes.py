"""Where a transposing load puts the elements that its lanes read. docs/instructions.md names the sources."""

from collections.abc import Callable

Origin = Callable[[int, int], tuple[int, int]]  # From a result's lane and element, to those that read it.

ADDRESSING_LANES = 32  # Only these read global memory, also in a wave64.


def in_lds(elements: int) -> Origin:
    """What 16 lanes read is a matrix of 16 columns, and each lane gets a column."""

    def origin(lane: int, row: int) -> tuple[int, int]:
        reader, element = divmod(16 * row + lane % 16, elements)
        return lane - lane % 16 + reader, element

    return origin


def in_global_memory(bits: int) -> Origin:
    """Eight lanes read a row each and get a column each. In a wave64, the upper lanes get its second half."""

    def origin(lane: int, element: int) -> tuple[int, int]:
        half, lane = divmod(lane, ADDRESSING_LANES)
        row, side = 4 * half + element, lane // 8 % 2
        # With bytes, the two eights of each 16 lanes take turns four at a time.
        reader = 8 * side + row if bits == 16 else 8 * (row // 4) + 4 * side + row % 4
        return lane - lane % 16 + reader, lane % 8

    return origin
