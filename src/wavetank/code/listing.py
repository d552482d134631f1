"""The control-flow graph of some decoded instructions, with the registers that each uses."""

import functools
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Protocol

from wavetank.binary import CodeObject, KernelInfo
from wavetank.code import graph
from wavetank.isa import Effects, Instruction, Pipe, Target
from wavetank.isa.effects import Access, Atomic, Control, Operation, Space
from wavetank.isa.registers import RegisterUse
from wavetank.toolchain import provenance
from wavetank.toolchain.provenance.facts import AccessKind

_VALU = {Pipe.VALU, Pipe.VALU_64, Pipe.VALU_QUARTER, Pipe.TRANS, Pipe.DOUBLE, Pipe.DOUBLE_TRANS, Pipe.MATRIX}


class Action(IntEnum):
    """An instruction's part in the order of accesses. From LOAD on, it touches memory."""

    NOTHING = 0
    WAIT = 1
    RETURN = 2  # It counts in a wait counter, but touches no memory.
    BARRIER = 3
    CACHE = 4
    GRID_SYNC = 5
    END = 6
    LOAD = 7
    STORE = 8
    ATOMIC = 9


def _action(effects: Effects, returns: bool) -> Action:
    if effects.barrier:
        return Action.GRID_SYNC if effects.access is Access.GWS else Action.BARRIER
    match effects.access:
        case Access.NONE if effects.operation in (Operation.WAIT, Operation.WAIT_ALU):
            return Action.WAIT
        case Access.NONE:
            return Action.END if effects.control is Control.END else Action.NOTHING
        case Access.LOAD:
            return Action.LOAD
        case Access.STORE:
            return Action.STORE
        case Access.ATOMIC:
            # An exchange at two addresses is no single atomic, and so orders nothing.
            return Action.STORE if effects.two_addresses and effects.atomic is Atomic.SWAP else Action.ATOMIC
        case Access.CACHE:
            return Action.CACHE if effects.events else Action.NOTHING
        case Access.QUERY:
            # One about an image takes a descriptor and coordinates as a load does, though it reads no texel.
            return Action.LOAD if effects.space is Space.IMAGE else Action.RETURN
        case Access.CROSSBAR | Access.GWS:
            return Action.RETURN
        case Access.MESSAGE | Access.EXPORT:
            return Action.RETURN if returns else Action.NOTHING


class Line(RegisterUse):
    """An instruction, apart from where it stands."""

    def __init__(self, instruction: Instruction, wave: int, accum_offset: int) -> None:
        super().__init__(instruction, wave, accum_offset)
        self.name, self.modifiers, self.effects = (
            instruction.mnemonic,
            instruction.modifiers,
            instruction.effects,
        )
        pipe = instruction.pipe
        self.is_valu, self.is_salu, self.is_smem = pipe in _VALU, pipe is Pipe.SALU, pipe is Pipe.SMEM
        self.is_vmem, self.is_lds = pipe is Pipe.VMEM, pipe is Pipe.LDS
        self.is_trans, self.is_matrix = pipe in (Pipe.TRANS, Pipe.DOUBLE_TRANS), pipe is Pipe.MATRIX
        self.is_dpp = "dpp_ctrl" in self.modifiers or "dpp8" in self.modifiers
        self.action = _action(self.effects, bool(self.results))


class Decoded(Protocol):
    """Instructions of one kernel, and their addresses, as the engine's `Program` has them."""

    @property
    def code(self) -> CodeObject: ...
    @property
    def kernel(self) -> KernelInfo: ...
    @property
    def target(self) -> Target: ...
    @property
    def addresses(self) -> Sequence[int]: ...
    @property
    def instructions(self) -> Sequence[Instruction]: ...


class Listing:
    """Indexed as the program's instructions are. It stays as it is when the program grows."""

    _edges: graph.Edges = staticmethod(graph.onward)

    def __init__(self, program: Decoded, earlier: "Listing | None" = None) -> None:
        """`earlier` is a listing of the same program, whose lines are used again."""
        self.code, self.kernel, self.target = program.code, program.kernel, program.target
        self.descriptor = descriptor = program.kernel.descriptor
        self.addresses = list(program.addresses)
        self.indices = {address: index for index, address in enumerate(self.addresses)}
        self.lines: list[Line] = list(earlier.lines) if earlier else []
        lines = {id(line.instruction): line for line in earlier.distinct} if earlier else {}
        for instruction in program.instructions[len(self.lines) :]:
            if id(instruction) not in lines:
                lines[id(instruction)] = Line(instruction, descriptor.wave, descriptor.accum_offset)
            self.lines.append(lines[id(instruction)])
        self.distinct: list[Line] = list(lines.values())

    def __len__(self) -> int:
        return len(self.lines)

    @functools.cached_property
    def provenance(self) -> provenance.Provenance | None:
        """What the source says about the code, if we compiled it. Its first use takes a compilation."""
        return provenance.of(self.code, self.target)

    def access_kind(self, index: int) -> AccessKind | None:
        """Whether the source's access is plain, volatile or atomic; None where that is not known."""
        access = self.provenance.access(self.addresses[index]) if self.provenance else None
        return AccessKind(access.kind) if access else None

    def end(self, index: int) -> int:
        return self.addresses[index] + self.lines[index].instruction.size

    def following(self, index: int) -> int | None:
        """The instruction after it in memory."""
        return self.indices.get(self.end(index))

    def branch_target(self, index: int) -> int | None:
        target = self.lines[index].instruction.target(self.addresses[index])
        return None if target is None else self.indices.get(target)

    def onward(self, index: int) -> list[int]:
        """Its successors alone, for those who need few of them."""
        addresses = self._edges(self.addresses[index], self.lines[index].instruction)
        return [self.indices[each] for each in addresses if each in self.indices]

    @functools.cached_property
    def successors(self) -> list[list[int]]:
        return [self.onward(index) for index in range(len(self))]

    @functools.cached_property
    def predecessors(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.lines]
        for index, successors in enumerate(self.successors):
            for successor in successors:
                found[successor].append(index)
        return found

    @functools.cached_property
    def in_order(self) -> list[int]:
        return sorted(range(len(self)), key=self.addresses.__getitem__)

    def after(self, start: int, stops: Callable[[Line], object] = lambda line: False) -> Iterator[int]:
        """Each instruction that can run after `start`. A path ends at one that `stops`, which is included."""
        seen, pending = set(), [start]
        while pending:
            for index in self.successors[pending.pop()]:
                if index not in seen:
                    seen.add(index)
                    yield index
                    if not stops(self.lines[index]):
                        pending.append(index)

    def straight_after(self, start: int, most: int) -> Iterator[int]:
        """The instructions that must run after `start`, up to and with the first that has a choice."""
        for _ in range(most):
            if len(onward := self.onward(start)) != 1:
                return
            yield (start := onward[0])

    def reaches(self, start: int, goal: int) -> bool:
        return goal in self.after(start)
