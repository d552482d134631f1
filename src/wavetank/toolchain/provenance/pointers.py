"""The accesses of a function of the IR, and the variables from which their pointers are derived."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from wavetank.toolchain.provenance import ir, syntax
from wavetank.toolchain.provenance.facts import AccessKind
from wavetank.toolchain.provenance.syntax import NAME

UNKNOWN = "?"
Roots = frozenset[str]  # The names of globals, allocas and parameters, or UNKNOWN.

_GLOBALS = re.compile(rf"@{NAME}")
_LOCALS = re.compile(rf"%{NAME}")
# These give one of their operands, or a part of it. The slice leaves out conditions and indices.
_CARRIERS = {
    **dict.fromkeys(("addrspacecast", "bitcast", "freeze", "extractelement", "extractvalue"), slice(1)),
    **dict.fromkeys(("insertelement", "insertvalue", "shufflevector"), slice(2)),
    "phi": slice(None),
    "select": slice(1, None),
}
_CARRYING_CALLS = re.compile(r"@llvm\.(ptrmask|(launder|strip)\.invariant|amdgcn\.read(first)?lane)\.")
_ARITHMETIC = frozenset(
    ("add", "sub", "mul", "shl", "lshr", "ashr", "sdiv", "udiv", "and", "or", "xor", "sext", "zext", "trunc")
)
_COPY = re.compile(r"@llvm\.mem(cpy|move|set)\.(?!element)")
_LONGEST_SUM = 12


class Use(NamedTuple):
    """One direction of an instruction that accesses memory."""

    is_load: bool
    pointer: str
    size: int  # 0 for a copy, which is made in pieces of any size.
    kind: AccessKind


class Address(NamedTuple):
    """A variable's start, plus multiples of some values, plus a constant."""

    base: str
    terms: frozenset[tuple[str, int]]
    constant: int


def uses(instruction: ir.Instruction, types: syntax.Types) -> Iterator[Use]:
    opcode = instruction.opcode
    if opcode in ("load", "store"):
        value, pointer = instruction.operands[:2]
        kind = AccessKind.VOLATILE if "volatile" in instruction.flags else AccessKind.PLAIN
        kind = AccessKind.ATOMIC if "atomic" in instruction.flags else kind
        yield Use(opcode == "load", pointer, types.of(value).stored, kind)
    elif opcode in ("atomicrmw", "cmpxchg"):
        pointer, value = instruction.operands[:2]
        for is_load in (False, True):  # The chip may need a loop for it, which starts with a load.
            yield Use(is_load, pointer, types.of(value).stored, AccessKind.ATOMIC)
    elif opcode == "call" and (copy := _COPY.match(instruction.callee or "")):
        target, source, _, is_volatile = instruction.operands
        kind = AccessKind.VOLATILE if is_volatile.endswith("true") else AccessKind.PLAIN
        yield Use(False, target, 0, kind)
        if copy[1] != "set":
            yield Use(True, source, 0, kind)


def indices(operands: list[str], types: syntax.Types) -> Iterator[tuple[str, int]]:
    """What a getelementptr adds to its pointer: each operand, with the bytes for each unit of it."""
    kind = types.of(operands[0])
    yield from ((index, kind.size) for index in operands[2:3])
    for index in operands[3:]:
        if kind.fields:
            offset, member = kind.fields[syntax.integer(index) or 0]
            kind = types.of(member)
            yield "1", offset
        else:
            kind = kind.element or kind
            yield index, kind.size


class Pointers:
    def __init__(self, function: ir.Function, types: syntax.Types) -> None:
        self._function, self._types = function, types
        self._roots: dict[str, Roots] = {}

    def roots(self, operand: str) -> Roots:
        name = syntax.local(operand) or operand
        if name not in self._roots:
            self._roots[name] = frozenset(self._walk(operand))
        return self._roots[name]

    def address(self, operand: str) -> Address | None:
        """None unless it is a global with offsets."""
        terms: dict[str, int] = defaultdict(int)
        while True:
            if (each := self._function.definition(operand)) is not None:
                opcode, operands = each.opcode, each.operands
            elif found := re.search(r"(getelementptr|addrspacecast) [a-z ]*\(", operand):
                opcode, operands = found[1], syntax.split(operand[found.end() :])
            else:
                break
            if opcode == "getelementptr":
                for index, scale in indices(operands, self._types):
                    self._add(terms, index, scale, _LONGEST_SUM)
                operand = operands[1]
            elif opcode == "addrspacecast":
                operand = operands[0]
            else:
                return None
        base, constant = _GLOBALS.search(operand), terms.pop("", 0)
        return base and Address(base[0], frozenset(each for each in terms.items() if each[1]), constant)

    def _add(self, terms: dict[str, int], operand: str, scale: int, depth: int) -> None:
        if (number := syntax.integer(operand)) is not None:
            terms[""] += number * scale
            return
        each = self._function.definition(operand) if depth else None
        opcode = each.opcode if each else ""
        operands = each.operands if each and opcode in _ARITHMETIC else [""]
        factor = syntax.integer(operands[-1])
        if opcode in ("sext", "zext", "trunc"):
            self._add(terms, operands[0], scale, depth - 1)
        elif each and (opcode in ("add", "sub") or "disjoint" in each.flags):
            self._add(terms, operands[0], scale, depth - 1)
            self._add(terms, operands[1], -scale if opcode == "sub" else scale, depth - 1)
        elif opcode in ("mul", "shl") and factor is not None:
            self._add(
                terms, operands[0], scale * (factor if opcode == "mul" else 1 << factor % 64), depth - 1
            )
        else:
            terms[syntax.local(operand) or operand] += scale

    def _walk(self, start: str) -> Iterator[str]:
        pending, seen = [start], set()
        while pending:
            operand = pending.pop()
            name = syntax.local(operand)
            if name is None:
                yield from self._of_constant(operand)
            elif name in self._roots:
                yield from self._roots[name]
            elif name not in seen:
                seen.add(name)
                each = self._function.definitions.get(name)
                if each is None or each.opcode == "alloca":
                    yield name
                elif (sources := self._sources(each)) is None:
                    yield UNKNOWN
                else:
                    pending += sources

    @staticmethod
    def _of_constant(operand: str) -> list[str]:
        """A null or undefined pointer is never used, so it has no roots."""
        found = _GLOBALS.findall(operand)
        return [UNKNOWN] if "inttoptr" in operand or ("getelementptr" in operand and not found) else found

    def _sources(self, each: ir.Instruction) -> list[str] | None:
        if each.opcode == "getelementptr":
            base = each.operands[1]
            if not syntax.local(base) and "@" not in base:
                return None
            return [base, *self._pointers_in(each.operands[2:])]
        if each.opcode in _CARRIERS:
            return each.operands[_CARRIERS[each.opcode]]
        if each.opcode == "call" and _CARRYING_CALLS.match(each.callee or ""):
            return each.operands[:1]
        if each.opcode == "load":
            return self._slots.get(self._uncast(each.operands[1]))
        return None

    def _pointers_in(self, integers: list[str]) -> Iterator[str]:
        """Programs reach one array from another by adding the difference of their addresses."""
        pending, seen = list(integers) if self._has_casts else [], set()
        while pending:
            operand = pending.pop()
            each = self._function.definition(operand)
            if each is None:
                yield from _GLOBALS.findall(operand)
            elif each not in seen:
                seen.add(each)
                if each.opcode in ("ptrtoint", "ptrtoaddr"):
                    yield each.operands[0]
                elif each.opcode in _ARITHMETIC or each.opcode in _CARRIERS:
                    pending += each.operands[_CARRIERS.get(each.opcode, slice(None))]
                elif each.opcode == "load":
                    pending += self._slots.get(self._uncast(each.operands[1]), ())

    @cached_property
    def _has_casts(self) -> bool:
        return any(
            each.opcode.startswith("ptrto") or "ptrto" in each.text for each in self._function.instructions
        )

    def _uncast(self, operand: str) -> str:
        each = self._function.definition(operand)
        is_cast = each is not None and each.opcode == "addrspacecast"
        return syntax.local(each.operands[0] if each and is_cast else operand) or ""

    @cached_property
    def _slots(self) -> dict[str, list[str]]:
        """Without optimization each variable is an alloca. For those that only loads and stores use, the
        values that are stored."""
        instructions = self._function.instructions
        slots: dict[str, list[str]] = {
            each.name: []
            for each in instructions
            if each.opcode == "alloca" and each.name and each.text.startswith(("ptr", "i32", "i64"))
        }
        for each in instructions if slots else ():
            if each.opcode == "store":
                value, pointer = each.operands[:2]
                slots.get(self._uncast(pointer), []).append(value)
                slots.pop(self._uncast(value), None)
            elif each.opcode not in ("load", "addrspacecast") and "@llvm.lifetime." not in each.text:
                for name in _LOCALS.findall(each.text):
                    slots.pop(self._uncast(name), None)
        return slots
