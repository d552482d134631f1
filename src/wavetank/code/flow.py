"""The control-flow graph and the loops of a function in a code object."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from wavetank import isa
from wavetank.binary import CodeObject, KernelInfo
from wavetank.code.listing import Line, numbers
from wavetank.support.errors import UnsupportedInstruction

CALLS = ("s_swappc_b64", "s_call_b64")

_ENDS = ("s_endpgm", "s_branch", "s_setpc_b64", "s_rfe", "s_trap", "s_code_end", "v_illegal")
# Beginnings of mnemonics that hide where a wave goes or which registers it uses.
_OPAQUE = {
    CALLS: "calls a function",
    (
        "s_setpc",
        "s_rfe",
        "s_cbranch_g_fork",
        "s_cbranch_i_fork",
        "s_cbranch_join",
    ): "jumps through a register",
    ("s_movrel", "v_movrel", "v_swaprel", "s_set_gpr_idx"): "indexes its registers",
    ("s_subvector",): "runs the halves of a wave in turn",
}


@dataclass(frozen=True)
class Loop:
    """A natural loop. Instructions are given by their index in the `Flow`."""

    header: int
    body: frozenset[int]  # With the header, and with any inner loops.
    span: range  # The addresses from its lowest instruction to the end of its highest.
    depth: int  # 1 for an outermost loop.
    innermost: bool


class Flow:
    """The instructions that a wave can reach from `entry`, in address order. Calls are stepped over.

    `entry` is the kernel's own unless it is given. Nothing here raises for odd code: `obstacles` says what
    makes the graph or the registers incomplete, and whoever changes code must find it empty.
    """

    def __init__(self, code: CodeObject, kernel: KernelInfo, entry: int | None = None) -> None:
        self.code, self.kernel, self.descriptor = code, kernel, kernel.descriptor
        self.target = isa.target(code.target)
        self.image = code.image(0)
        self.obstacles: list[str] = []
        start = kernel.entry if entry is None else entry
        found = self._decode(start)
        self.addresses = sorted(found)
        self.lines = [found[address] for address in self.addresses]
        self.indices = {address: index for index, address in enumerate(self.addresses)}
        self.entry = self.indices.get(start, 0)
        self.successors = [
            [self.indices[each] for each in _onward(address, line) if each in self.indices]
            for address, line in zip(self.addresses, self.lines, strict=True)
        ]
        if any(self.end(index) > address for index, address in enumerate(self.addresses[1:])):
            self.obstacles.append("it branches into the middle of an instruction")

    def __len__(self) -> int:
        return len(self.lines)

    def end(self, index: int) -> int:
        return self.addresses[index] + self.lines[index].instruction.size

    def branch_target(self, index: int) -> int | None:
        line = self.lines[index]
        if "branch" not in line.modifiers or line.name in CALLS:
            return None
        return self.indices.get(self.end(index) + line.modifiers["branch"])

    @functools.cached_property
    def predecessors(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.lines]
        for index, successors in enumerate(self.successors):
            for successor in successors:
                found[successor].append(index)
        return found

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

    def _decode(self, start: int) -> dict[int, Line]:
        found: dict[int, Line] = {}
        known: dict[bytes, Line] = {}
        pending = [start]
        while pending:
            if (address := pending.pop()) in found:
                continue
            line = known.get(self.image[address : address + 4]) or known.get(
                self.image[address : address + 8]
            )
            if not any(address in span for span in self.code.code):
                self.obstacles.append(f"it runs out of its code at {address:#x}")
            elif line := line or self._line(address):
                found[address] = known[self.image[address : address + line.instruction.size]] = line
                pending += _onward(address, line)
        return found

    def _line(self, address: int) -> Line | None:
        try:
            instruction = isa.decode(self.image, address, self.target, self.descriptor.wave)
        except UnsupportedInstruction:
            self.obstacles.append(f"the bytes at {address:#x} are no instruction")
            return None
        for names, what in _OPAQUE.items():
            if instruction.mnemonic.startswith(names):
                self.obstacles.append(f"it {what} ({instruction.mnemonic} at {address:#x})")
        return Line(instruction, self.descriptor.wave, self.descriptor.accum_offset)


def falls_through(line: Line) -> bool:
    return not line.name.startswith(_ENDS)


def _onward(address: int, line: Line) -> list[int]:
    following = address + line.instruction.size
    branches = "branch" in line.modifiers and line.name not in CALLS
    targets = [following] * falls_through(line) + [following + line.modifiers.get("branch", 0)] * branches
    return list(dict.fromkeys(targets))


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
