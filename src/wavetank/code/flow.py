"""The basic blocks and the loops of a function in a code object."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from wavetank import isa
from wavetank.binary import CodeObject, KernelInfo
from wavetank.code import graph
from wavetank.code.listing import Line, Listing
from wavetank.isa.effects import Control
from wavetank.isa.registers import numbers
from wavetank.support.errors import UnsupportedInstruction


@dataclass(frozen=True)
class Loop:
    """A natural loop. Instructions are given by their index in the `Flow`."""

    header: int
    body: frozenset[int]  # With the header, and with any inner loops.
    span: range  # The addresses from its lowest instruction to the end of its highest.
    depth: int  # 1 for an outermost loop.
    innermost: bool


class _Function(NamedTuple):
    code: CodeObject
    kernel: KernelInfo
    target: isa.Target
    addresses: list[int]
    instructions: list[isa.Instruction]


class Flow(Listing):
    """The instructions that a wave can reach from `entry`, in address order. Calls are stepped over.

    `entry` is the kernel's own unless it is given. Nothing here raises for odd code: `obstacles` says what
    makes the graph or the registers incomplete, and whoever changes code must find it empty.
    """

    _edges = staticmethod(graph.within_function)

    def __init__(self, code: CodeObject, kernel: KernelInfo, entry: int | None = None) -> None:
        self.code, self.image = code, code.image(0)
        self.obstacles: list[str] = []
        target, start = isa.target(code.target), kernel.entry if entry is None else entry
        self._decoder = graph.Decoder(self.image, target, kernel.descriptor.wave)
        found = dict(graph.reachable(start, self._decode, self._edges))
        addresses = sorted(found)
        super().__init__(_Function(code, kernel, target, addresses, [found[each] for each in addresses]))
        self.entry = self.indices.get(start, 0)
        if kernel.descriptor.shared_vgprs:
            self.obstacles.append("the halves of its waves share VGPRs")
        if any(self.end(index) > address for index, address in enumerate(addresses[1:])):
            self.obstacles.append("it branches into the middle of an instruction")

    def branch_target(self, index: int) -> int | None:
        return None if self.lines[index].effects.is_call else super().branch_target(index)

    @functools.cached_property
    def blocks(self) -> list[range]:
        """Basic blocks, as ranges of indices."""
        return self.runs(lambda line: False)

    def runs(self, ends: Callable[[Line], bool]) -> list[range]:
        """Basic blocks, cut again after each instruction that `ends` picks."""
        starts = [
            index
            for index in range(len(self))
            if index in (0, self.entry)
            or self.predecessors[index] != [index - 1]
            or self.successors[index - 1] != [index]
            or "branch" in self.lines[index - 1].modifiers
            or ends(self.lines[index - 1])
        ]
        return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(self)], strict=False)]

    @functools.cached_property
    def loops(self) -> list[Loop]:
        """In address order, outer loops first. A cycle with two ways in is no loop."""
        blocks = self.blocks
        owner = {index: number for number, block in enumerate(blocks) for index in (block[0], block[-1])}
        before = [[owner[each] for each in self.predecessors[block[0]]] for block in blocks]
        dominators = _dominators(before, owner[self.entry]) if blocks else []
        bodies: dict[int, int] = {}
        for header in range(len(blocks)):
            pending = [latch for latch in before[header] if dominators[latch] >> header & 1]
            while pending:
                body, number = bodies.setdefault(header, 1 << header), pending.pop()
                if not body >> number & 1:
                    bodies[header] |= 1 << number
                    pending += before[number]
        loops = []
        for header, body in bodies.items():
            members = frozenset(index for number in numbers(body) for index in blocks[number])
            span = range(self.addresses[min(members)], self.end(max(members)))
            depth = sum(other >> header & 1 for other in bodies.values())
            innermost = not any(body >> other & 1 for other in bodies if other != header)
            loops.append(Loop(blocks[header][0], members, span, depth, innermost))
        return sorted(loops, key=lambda loop: (loop.span.start, loop.depth))

    def _decode(self, address: int) -> isa.Instruction | None:
        if not any(address in span for span in self.code.code):
            self.obstacles.append(f"it runs out of its code at {address:#x}")
            return None
        try:
            instruction = self._decoder.decode(address)
        except UnsupportedInstruction:
            self.obstacles.append(f"the bytes at {address:#x} are no instruction")
            return None
        if what := _obstacle(instruction.effects):
            self.obstacles.append(f"it {what} ({instruction.mnemonic} at {address:#x})")
        return instruction


def _obstacle(effects: isa.Effects) -> str | None:
    """How an instruction hides where a wave goes, or which registers it uses."""
    if effects.is_call:
        return "calls a function"
    if effects.control in (Control.JUMP, Control.FORK_JOIN):
        return "jumps through a register"
    if effects.relative or effects.indexing:
        return "indexes its registers"
    return "runs the halves of a wave in turn" if effects.subvector else None


def _dominators(before: list[list[int]], entry: int) -> list[int]:
    """For each block, the set of those that every path to it passes."""
    everything = (1 << len(before)) - 1
    found = [1 << entry if number == entry else everything for number in range(len(before))]
    changed = True
    while changed:
        changed = False
        for number, predecessors in enumerate(before):
            common = everything
            for predecessor in predecessors:
                common &= found[predecessor]
            if number != entry and (common := common | 1 << number) != found[number]:
                found[number], changed = common, True
    return found
