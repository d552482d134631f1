"""Where the elements of A, B, C and D lie in a wave's registers.

An *item* is one element in each lane, counted from the low bits of the first register. In every layout
adjacent lanes hold a column of A or a row of B, C or D.
"""

from dataclasses import dataclass
from typing import NamedTuple

from wavetank.native.values import Value
from wavetank.semantics.vector.matrix.shapes import Shape


class Spread(NamedTuple):
    """How K is dealt out to groups of lanes: a run of items to each group in turn."""

    items: int
    run: int
    turns: tuple[int, ...]  # Of each group that takes part, lowest lanes first.

    def k(self, item: Value, group: int) -> Value:
        return (item // self.run * len(self.turns) + self.turns[group]) * self.run + item % self.run


@dataclass(frozen=True)
class Layout:
    """A product is one or more independent blocks, whose A and B lie side by side."""

    shape: Shape
    lanes: int
    result_dwords: int

    @property
    def blocks(self) -> int:
        return 1

    @property
    def rows(self) -> int:
        """Of D in each block."""
        return self.shape.size

    @property
    def width(self) -> int:
        """The lanes that hold one k of all blocks."""
        return self.blocks * self.shape.size

    @property
    def packs_halves(self) -> bool:
        """Whether 16-bit results share registers."""
        return False

    def spread(self, depth: int, bits: int) -> Spread:
        raise NotImplementedError

    def place(self, block: int, row: int) -> tuple[int, int]:
        """The item and the first lane of a row of C and D."""
        raise NotImplementedError

    def lane_of_a(self, lane: int) -> int:
        """The lane whose A serves the block and row that this lane stands for."""
        return lane


class _Blocks(Layout):
    """CDNA, by the layout rules in chapter 7 of its manuals."""

    @property
    def blocks(self) -> int:
        return 64 * self.result_dwords // (2 if self.shape.result == "f64" else 1) // self.shape.size**2

    def spread(self, depth: int, bits: int) -> Spread:
        groups = 64 // self.width
        items = depth // groups
        halves = 2 if items * bits == 256 else 1  # Eight registers are laid out as two operands of four.
        return Spread(items, items // halves, tuple(range(groups)))

    def place(self, block: int, row: int) -> tuple[int, int]:
        n, height = self.shape.size, 1 if self.shape.result == "f64" else 4
        if (n, height) == (4, 1):
            return 0, 4 * block + 16 * row
        blocks_per_item = max(64 * height // (n * n), 1)
        rows_per_item = 64 // blocks_per_item // n
        groups = n // (height * rows_per_item)
        item = row % height + height * (row // (height * rows_per_item) + groups * (block // blocks_per_item))
        return item, n * (row // height % rows_per_item + rows_per_item * (block % blocks_per_item))


class _Copies(Layout):
    """RDNA 3. Each 16 lanes hold a copy of A and B, and compute their own rows of D from it."""

    @property
    def blocks(self) -> int:
        return self.lanes // 16

    @property
    def rows(self) -> int:
        return 16 // self.blocks

    def spread(self, depth: int, bits: int) -> Spread:
        return Spread(depth, depth, (0,))

    def place(self, block: int, row: int) -> tuple[int, int]:
        return row, 16 * block

    def lane_of_a(self, lane: int) -> int:
        block, row = divmod(lane, 16)
        return 16 * block + (block + self.blocks * row) % 16


class _Quarters(Layout):
    """RDNA 4. The upper half of a wave64 holds what a wave32 has in the upper half of its registers."""

    @property
    def packs_halves(self) -> bool:
        return True

    def spread(self, depth: int, bits: int) -> Spread:
        groups = min(self.lanes // 16, depth * bits // 32)
        if bits == 16:
            return Spread(depth // groups, depth // 4, tuple(range(groups)))
        return Spread(depth // groups, depth // groups, (0, 2, 1, 3) if groups == 4 else (0, 1))

    def place(self, block: int, row: int) -> tuple[int, int]:
        items = 256 // self.lanes
        return row % items, 16 * (row // 8) + 32 * (row % 8 // items)


LAYOUTS: dict[str, type[Layout]] = {"blocks": _Blocks, "copies": _Copies, "quarters": _Quarters}
