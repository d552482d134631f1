"""The paths that a wave can take from an instruction, into the functions that it calls and back."""

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from wavetank.code import graph
from wavetank.code.listing import Line, Listing
from wavetank.isa.effects import Control, Operation
from wavetank.isa.instruction import Kind

State = TypeVar("State", bound=Hashable)
_Stack = tuple[int, ...]  # The addresses that calls on the path will return to.

_FARTHEST_ADDRESS = 256  # Instructions between an s_getpc and the jump that uses it.
_DEEPEST_CALLS = 4


class Paths:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing

    @functools.cached_property
    def is_compiled(self) -> bool:
        """Compilers and generators write metadata, and those who write a kernel by hand seldom do."""
        return self.listing.kernel.stated_arguments is not None

    def search(
        self,
        start: int,
        state: State,
        hits: Callable[[State, Line], object],
        after: Callable[[State, Line], State | None],
        *,
        outlasts_calls: bool = False,
    ) -> Iterator[tuple[int, State]]:
        """The first instruction on each path from `start` that `hits`, with the state that it meets.

        `after` gives the state past any other instruction, or None if the path is safe from there on.
        LLVM guards nothing across a call or a return, and leaves short hazards to the time that those take.
        So in compiled code, only one that `outlasts_calls` is followed through them.
        """
        crosses = outlasts_calls or not self.is_compiled
        pending, seen = [(*each, state) for each in self._next(start, (), crosses)], set()
        while pending:
            index, stack, state = visit = pending.pop()
            if visit in seen:
                continue
            seen.add(visit)
            if hits(state, self.listing.lines[index]):
                yield index, state
            elif (following := after(state, self.listing.lines[index])) is not None:
                pending += [(*each, following) for each in self._next(index, stack, crosses)]

    def _next(self, index: int, stack: _Stack, crosses: bool) -> list[tuple[int, _Stack]]:
        if index not in self._targets:
            return [(each, stack) for each in self.listing.successors[index]]
        target, is_call = self._targets[index], self.listing.lines[index].effects.is_call
        if target is not None and not is_call:  # A branch too long for an immediate.
            addresses = [target]
        elif not crosses:
            addresses = []
        elif is_call:
            addresses = [] if target is None or len(stack) == _DEEPEST_CALLS else [target]
            stack = (*stack, self.listing.end(index))
        else:
            addresses, stack = list(stack[-1:]) or self._returns.get(index, []), stack[:-1]
        return [(self.listing.indices[each], stack) for each in addresses if each in self.listing.indices]

    @functools.cached_property
    def _targets(self) -> dict[int, int | None]:
        """The address that each call or jump through a register leads to, where the code says."""
        jumping = (Control.CALL, Control.INDIRECT_CALL, Control.JUMP)
        jumps = {line for line in self.listing.distinct if line.effects.control in jumping}
        return {index: self._target(index) for index, line in enumerate(self.listing.lines) if line in jumps}

    def _target(self, index: int) -> int | None:
        """Code forms an address by adding a constant to what s_getpc gives."""
        instruction, listing = self.listing.lines[index].instruction, self.listing
        if (source := instruction.operand("src0")) is None:
            return instruction.target(listing.addresses[index])
        register, added = source.number, 0
        for _ in range(_FARTHEST_ADDRESS):
            if not listing.predecessors[index]:
                break
            index = min(listing.predecessors[index], key=listing.addresses.__getitem__)
            line = self.listing.lines[index]
            if not line.writes >> register & 1:
                continue
            if line.effects.operation is Operation.GET_PC:
                return (listing.end(index) + added) % 2**32
            reads = line.instruction.reads
            registers = [each.number for each in reads if each.kind is Kind.SGPR]
            if line.effects.operation not in (Operation.ADD, Operation.MOVE) or len(registers) != 1:
                break
            register = registers[0]
            added += sum(each.value for each in reads if each.kind is Kind.CONSTANT)
        return None

    @functools.cached_property
    def _returns(self) -> dict[int, list[int]]:
        """For each function's last jumps, the addresses after the calls of that function."""
        callers: dict[int, list[int]] = {}
        for index, target in self._targets.items():
            if target is not None and self.listing.lines[index].effects.is_call:
                callers.setdefault(target, []).append(self.listing.end(index))
        indices, found = self.listing.indices, dict[int, list[int]]()
        for entry, addresses in callers.items():
            body = graph.reachable(
                entry,
                lambda address: (
                    self.listing.lines[indices[address]].instruction if address in indices else None
                ),
                graph.within_function,
            )
            for address, instruction in body:
                if instruction.effects.control is Control.JUMP:
                    found.setdefault(indices[address], []).extend(addresses)
        return found
