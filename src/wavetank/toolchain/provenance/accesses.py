"""Which variables each memory instruction and each call of a function may mean."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from wavetank.isa import Pipe
from wavetank.isa.effects import Control
from wavetank.toolchain.provenance import ir, mir, pointers, syntax
from wavetank.toolchain.provenance.facts import Access, AccessKind, Call, Home, Pointer
from wavetank.toolchain.provenance.machine import MachineFunction
from wavetank.toolchain.provenance.pointers import Roots, Use
from wavetank.toolchain.provenance.replay import FIRST_TAG
from wavetank.toolchain.provenance.variables import Variables

_MEMORY_PIPES = (Pipe.LDS, Pipe.VMEM, Pipe.SMEM)
_TWO_ADDRESSES = re.compile(r"DS_(?:READ|WRITE)2(?:ST64)?_B(32|64)")
_WIDEST_MERGE = 128  # In bytes. The vectorizer makes accesses this wide, which are then split again.
_LONGEST_UNROLLED = 256  # In bytes. LLVM may make a loop of a longer copy.


class Mismatch(Exception):
    """The dump's memory instructions are not those of the machine code."""


class _Source(NamedTuple):
    instruction: ir.Instruction
    use: Use


class Context(NamedTuple):
    """What the module says of one function."""

    module: ir.Module
    variables: Variables
    entries: Mapping[str, int]  # The address of each function, by its name in the IR.
    frame: Mapping[str, int]
    may_recurse: bool  # Then one wave has several of its frames, and of each of its parameters.


class Accesses:
    def __init__(self, function: ir.Function, machine: MachineFunction, context: Context) -> None:
        self._function, self._machine, self._context = function, machine, context
        self._module, self._variables = context.module, context.variables
        self._entry = context.entries[function.name]
        self._pointers = pointers.Pointers(function, context.module.types)
        self._positions = {syntax.local(each): position for position, each in enumerate(function.parameters)}
        self._sources = {
            (each.row, use.is_load): _Source(each, use)
            for each in function.instructions
            for use in pointers.uses(each, context.module.types)
        }

    def accesses(self, unmerged: str) -> dict[int, Access]:
        """A merged instruction has lost its tag. But it keeps the memory operands of those that it replaces,
        which the dump `unmerged` shows with their tags."""
        users: dict[tuple[bool, str], list[_Source]] = defaultdict(list)
        for each in mir.instructions(unmerged):
            for operand in each.memory_operands if " :: " in each.text else ():
                source = self._sources.get((each.line - FIRST_TAG, operand.is_load))
                if not source or not operand.pointer or self._is_added(each, operand.pointer, source):
                    continue
                if source not in users[operand.is_load, operand.pointer]:
                    users[operand.is_load, operand.pointer].append(source)
        found = {}
        looped = {
            x.pointer for each in mir.in_copy_loops(unmerged) for x in each.memory_operands if x.pointer
        }
        for address, each in self._memory_instructions():
            operands = each.memory_operands
            groups = [users.get((operand.is_load, operand.pointer or ""), []) for operand in operands]
            if groups and all(groups):
                found[address] = self._access(each, operands, groups)
            elif operands and all(operand.pointer in looped for operand in operands):
                found[address] = self._copy(operands[0].is_load)
        return found

    def _copy(self, is_load: bool) -> Access:
        """Nothing shows which copy a loop comes from, so it may mean the arrays of any."""
        sources = [each for each in self._long_copies if each.use.is_load == is_load]
        roots = frozenset().union(*(self._pointers.roots(each.use.pointer) for each in sources))
        stack = self._module.stack(sources[0].instruction.location) if len(sources) == 1 else ()
        kind = max((each.use.kind for each in sources), default=AccessKind.PLAIN)
        return Access(kind, (self._pointer(roots),), (stack,), False, False)

    @cached_property
    def _long_copies(self) -> list[_Source]:
        return [each for each in self._sources.values() if not each.use.size and _is_long(each.instruction)]

    def _is_added(self, dumped: mir.Instruction, pointer: str, source: _Source) -> bool:
        """The code generator loads a kernel's arguments, and LDS addresses from a table. Such a load takes
        the tag of the instruction that it is put before."""
        if not dumped.reads_constants or not pointer.startswith("%ir."):
            return False
        first = next(each for each in self._function.instructions if each.opcode != "alloca")
        variables = map(self._module.globals.get, self._pointers.roots(source.use.pointer))
        is_first = self._function.is_kernel and source.instruction is first
        return is_first or any(each and each.space == 3 for each in variables)

    def calls(self) -> Iterator[tuple[int, Call]]:
        for each in self._function.instructions:
            if (callee := self._context.entries.get(each.callee or "")) is None:
                continue
            known = tuple(
                self._pointer(self._pointers.roots(operand)) if operand.startswith("ptr") else None
                for operand in each.operands
            )
            for address, instruction in self._machine.placed_by_row.get(each.row, ()):
                if instruction.effects.is_call or instruction.effects.control is Control.JUMP:
                    yield address, Call(callee, known)

    def _memory_instructions(self) -> Iterator[tuple[int, mir.Instruction]]:
        """Both forms have them in the same order. Those of inline assembly are told by its text, or where
        that has macros, by their tags."""
        addresses = [address for address, each in self._machine.placed if each.pipe in _MEMORY_PIPES]
        dumped = [
            x for each in self._machine.dumped for x in [each] * (each.is_memory or each.assembled_accesses)
        ]
        if len(addresses) != len(dumped):
            assembly = {each.row for each in self._function.instructions if each.is_assembly}
            addresses = [each for each in addresses if self._machine.code.row(each) not in assembly]
            dumped = [each for each in dumped if each.is_memory]
        if len(addresses) != len(dumped):
            raise Mismatch
        return (pair for pair in zip(addresses, dumped, strict=True) if pair[1].is_memory)

    def _access(
        self, dumped: mir.Instruction, operands: list[mir.MemoryOperand], groups: list[list[_Source]]
    ) -> Access:
        row = dumped.line - FIRST_TAG
        chosen = [[each for each in group if each.instruction.row == row] or group for group in groups]
        kinds = [_kind(group, dumped) for group in chosen]
        roots = [self._roots(operand, group) for operand, group in zip(operands, groups, strict=True)]
        stacks = [self._module.stack(group[0].instruction.location) for group in chosen]
        # Several operands are otherwise those of branches that ended alike, and now share their end.
        pair = _TWO_ADDRESSES.match(dumped.opcode)
        if not pair or [operand.size for operand in operands] != [int(pair[1]) // 8] * 2:
            roots, stacks = [frozenset().union(*roots)], stacks[:1]
        is_widened = any(
            each.use.kind is AccessKind.ATOMIC and each.use.size < 4 for group in groups for each in group
        )
        is_update = all(
            each.instruction.opcode == "atomicrmw" and "xchg" not in each.instruction.flags
            for group in chosen
            for each in group
        )
        return Access(max(kinds), tuple(map(self._pointer, roots)), tuple(stacks), is_widened, is_update)

    def _roots(self, operand: mir.MemoryOperand, sources: list[_Source]) -> Roots:
        found: set[str] = set()
        for _, use in sources:
            found |= self._pointers.roots(use.pointer)
            if use.kind is not AccessKind.ATOMIC and (operand.is_piece or operand.size > use.size):
                found.update(self._neighbours(use))
        return frozenset(found)

    def _neighbours(self, use: Use) -> Iterator[str]:
        """LDS variables are one struct to the code generator, which may join an access to the end of one
        with an access to the start of the next. These are the variables with which that was possible."""
        own = self._pointers.address(use.pointer)
        for root in self._pointers.roots(use.pointer) & self._lds_uses.keys():
            for name, others in self._lds_uses.items():
                for gap in self._gaps(root, name):
                    if any(
                        is_load == use.is_load and self._may_adjoin(own, other, gap)
                        for is_load, other in others
                    ):
                        yield name

    @staticmethod
    def _may_adjoin(first: pointers.Address | None, second: pointers.Address | None, gap: int) -> bool:
        if first is None or second is None:
            return first is second  # Both follow a phi, and one may be the other plus a constant.
        return first.terms == second.terms and abs(gap + second.constant - first.constant) < _WIDEST_MERGE

    def _gaps(self, first: str, second: str) -> set[int]:
        """From the start of one variable to that of another, in each kernel that has both."""
        a, b = self._variables.of_global(first), self._variables.of_global(second)
        return {each[b] - each[a] for each in self._layouts if a != b and a in each and b in each}

    @cached_property
    def _layouts(self) -> list[dict[int | None, int]]:
        functions = [self._function] if self._function.is_kernel else self._module.functions.values()
        return [dict(self._variables.fixed_lds(each.name).items()) for each in functions if each.is_kernel]

    @cached_property
    def _lds_uses(self) -> dict[str, set[tuple[bool, pointers.Address | None]]]:
        found = defaultdict(set)
        for _, use in self._sources.values():
            for root in self._pointers.roots(use.pointer):
                if (each := self._module.globals.get(root)) and each.space == 3:
                    found[root].add((use.is_load, self._pointers.address(use.pointer)))
        return found

    def _pointer(self, roots: Roots) -> Pointer:
        positions = sorted(self._positions[root] for root in roots if root in self._positions)
        if any(re.search(r" by(val|ref)\(", self._function.parameters[position]) for position in positions):
            return None
        if positions and not self._function.is_kernel:
            return positions[0] if len(roots) == 1 and not self._context.may_recurse else None
        local = [each for each in positions if self._function.parameters[each].startswith("ptr addrspace(3)")]
        numbers = [self._variables.of_argument(self._function, position, self._entry) for position in local]
        numbers += [self._variable(root) for root in sorted(roots) if root not in self._positions]
        if len(local) < len(positions):  # A kernel's argument may point anywhere in device memory.
            numbers = list(self._outside_image(numbers))
        return None if None in numbers else tuple(each for each in numbers if each is not None) or None

    def _outside_image(self, numbers: Iterable[int | None]) -> Iterator[int | None]:
        return (each for each in numbers if each is None or self._variables.all[each].home != Home.IMAGE)

    def _variable(self, root: str) -> int | None:
        if not root.startswith("%"):
            return self._variables.of_global(root)
        if self._context.may_recurse:
            return None
        return self._variables.of_alloca(self._function, root, self._entry, self._context.frame.get(root[1:]))


def _is_long(copy: ir.Instruction) -> bool:
    length = syntax.integer(copy.operands[2])
    return length is None or length > _LONGEST_UNROLLED


def _kind(sources: list[_Source], dumped: mir.Instruction) -> AccessKind:
    """Accesses of several kinds may share a pointer. Then the memory operand tells which this is."""
    kinds = {each.use.kind for each in sources}
    if len(kinds) == 1:
        return kinds.pop()
    operands = dumped.text.partition(" :: ")[2]
    if re.search(r" (unordered|monotonic|acquire|release|acq_rel|seq_cst) ", operands):
        return AccessKind.ATOMIC
    return AccessKind.VOLATILE if "(volatile " in operands else AccessKind.PLAIN
