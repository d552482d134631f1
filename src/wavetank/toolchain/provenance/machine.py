"""One function's machine code, with the tag of each instruction."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from wavetank import isa
from wavetank.binary import CodeObject, Function
from wavetank.support.errors import UnsupportedInstruction
from wavetank.toolchain.provenance import mir
from wavetank.toolchain.provenance.replay import FIRST_TAG

Placed = tuple[int, isa.Instruction]  # With its address.


class MachineCode:
    """Of a replay. The line table gives all of a clause its first tag, so it serves for ALU code alone."""

    def __init__(self, code: CodeObject, target: isa.Target) -> None:
        self.target = target
        self.wave = next((kernel.descriptor.wave for kernel in code.kernels.values()), 64)
        self._image = code.image(0)
        self._rows = code.raw_lines()
        self._starts = [address for address, _ in self._rows]
        self._known: dict[bytes, isa.Instruction] = {}

    def row(self, address: int) -> int:
        """That of the IR instruction which it comes from; negative if there is none."""
        after = bisect_right(self._starts, address)
        return (self._rows[after - 1][1] if after else 0) - FIRST_TAG

    def instructions(self, function: Function) -> Iterator[Placed]:
        address = function.address
        while address < function.address + function.size:
            try:
                instruction = self._decode(address)
            except UnsupportedInstruction:
                address += 4
            else:
                yield address, instruction
                address += instruction.size

    def _decode(self, address: int) -> isa.Instruction:
        for size in (4, 8):
            if known := self._known.get(self._image[address : address + size]):
                return known
        instruction = isa.decode(self._image, address, self.target, self.wave)
        return self._known.setdefault(self._image[address : address + instruction.size], instruction)


class MachineFunction:
    """Its instructions as they are encoded, and as the last dump has them."""

    def __init__(self, code: MachineCode, function: Function, dump: str) -> None:
        self.code = code
        self.placed = list(code.instructions(function))
        self.dumped = list(mir.instructions(dump))

    @cached_property
    def placed_by_row(self) -> dict[int, list[Placed]]:
        found = defaultdict(list)
        for each in self.placed:
            found[self.code.row(each[0])].append(each)
        return found

    @cached_property
    def dumped_by_row(self) -> dict[int, list[mir.Instruction]]:
        found = defaultdict(list)
        for each in self.dumped:
            found[each.line - FIRST_TAG].append(each)
        return found
