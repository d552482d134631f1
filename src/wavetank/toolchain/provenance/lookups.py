"""Arrays that the compiler keeps in registers, and the instructions that pick from them by a variable index.

A uniform index into a large array goes through M0. Otherwise there is a test and a select for each element.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavetank.isa import Instruction, Kind
from wavetank.isa.effects import Operation
from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import EXEC, RegisterUse
from wavetank.toolchain.provenance import ir, syntax
from wavetank.toolchain.provenance.facts import Lookup
from wavetank.toolchain.provenance.machine import MachineFunction

_INDEXED_MOVE = re.compile(r"[SV]_MOVREL[SD]_B|V_MOV_B32_indirect")
_REGISTERS = re.compile(r"\$([sv]gpr\d+)((?:_[sv]gpr\d+)*)")
_FARTHEST_TEST = 400  # In instructions, before its select.


class _Pick(NamedTuple):
    lookup: Lookup
    value: str  # Of the index.
    is_plain: bool  # The index is no sum or the like, which could be folded into its comparisons.


class Lookups:
    def __init__(self, module: ir.Module, function: ir.Function, machine: MachineFunction) -> None:
        self._module, self._function, self._machine = module, function, machine
        self._picks = {each.row: pick for each in function.instructions if (pick := self._pick(each))}
        self._places = {
            address: place for place, (address, _) in enumerate(machine.placed if self._picks else ())
        }
        self._rows = {row: [row] for row in self._picks}  # Those whose tags its code may have.
        for each in function.instructions if self._picks else ():
            if write := self._write_read_by(each):
                self._picks[each.row] = self._picks[write.row]
                self._rows[write.row].append(each.row)

    def __iter__(self) -> Iterator[tuple[int, Lookup]]:
        for row, rows in self._rows.items():
            yield from self._moves(row, self._picks[row].lookup)
            yield from self._selects(rows, self._picks[row])

    def _write_read_by(self, each: ir.Instruction) -> ir.Instruction | None:
        """A read of a constant element takes in the select of the write before it."""
        if each.opcode != "extractelement" or each.row in self._picks:
            return None
        write = self._function.definition(each.operands[0])
        if write is None or write.row not in self._rows:
            return None
        earlier = self._function.definition(write.operands[0])
        return None if earlier and earlier.row in self._rows else write

    def _pick(self, each: ir.Instruction) -> _Pick | None:
        if each.opcode not in ("extractelement", "insertelement") or not syntax.local(each.operands[-1]):
            return None
        vector, index = self._module.types.of(each.operands[0]), each.operands[-1]
        while (source := self._function.definition(index)) and source.opcode in ("sext", "zext", "freeze"):
            index = source.operands[0]
        fields = self._module.fields(each.location)
        place = (
            self._module.file(fields.get("scope")),
            int(fields.get("line", 0)),
            int(fields.get("column", 0)),
        )
        dwords = vector.stored // max(vector.length, 1) // 4
        lookup = Lookup(vector.length, each.opcode == "insertelement", place, 0, 0, dwords)
        return _Pick(
            lookup, syntax.local(index) or "", not source or source.opcode in ("phi", "load", "call")
        )

    def _moves(self, row: int, lookup: Lookup) -> Iterator[tuple[int, Lookup]]:
        """The dump names the whole array beside the register to which M0 is added."""
        dumped = [
            each for each in self._machine.dumped_by_row.get(row, ()) if _INDEXED_MOVE.match(each.opcode)
        ]
        addresses = [
            address + instruction.size if instruction.effects.indexing else address
            for address, instruction in self._machine.placed_by_row.get(row, ())
            if instruction.effects.relative or (instruction.effects.indexing and instruction.operands)
        ]
        for address, each in zip(addresses, dumped, strict=True) if len(addresses) == len(dumped) else ():
            named = _REGISTERS.findall(each.text)
            first = next((first for first, rest in reversed(named) if rest), None)
            if first and lookup.dwords:
                yield address, lookup._replace(bias=int(named[0][0][4:]) - int(first[4:]))

    def _selects(self, rows: list[int], pick: _Pick) -> Iterator[tuple[int, Lookup]]:
        tests = {
            address: test
            for row in rows
            for address, instruction in self._machine.placed_by_row.get(row, ())
            if instruction.effects.operation is Operation.SELECT
            and not instruction.partner
            and not _makes_mask(instruction)
            and (test := self._test_of(self._places[address], pick.value))
        }
        constants, count = {constant for _, constant in tests.values()}, pick.lookup.length
        if pick.is_plain and all(0 <= each < count for each in constants):
            bias = 0
        elif constants and max(constants) - min(constants) == count - 2 + pick.lookup.is_write:
            bias = count - 1 - max(constants)  # A read starts from element 0, and compares with the others.
        else:
            return
        for address, (comparison, _) in tests.items():
            yield address, pick.lookup._replace(test=comparison, bias=bias)

    def _test_of(self, select: int, index: str) -> tuple[int, int] | None:
        """The address of the comparison of `index` that steers a select, and its constant."""
        placed, wave = self._machine.placed, self._machine.code.wave
        use = RegisterUse(placed[select][1], wave, 0)
        condition = use.role("src2") or 1 << Scalar.SCC
        for place in range(select - 1, max(select - _FARTHEST_TEST, -1), -1):
            address, instruction = placed[place]
            if not RegisterUse(instruction, wave, 0).writes & condition & ~EXEC:
                continue
            if _makes_mask(instruction):
                return self._test_of(place, index)
            pick = self._picks.get(self._machine.code.row(address))
            constants = [each.value for each in instruction.reads if each.kind is Kind.CONSTANT]
            effects = instruction.effects
            is_test = effects.tests_equality and effects.type in ("u32", "i32") and len(constants) == 1
            if not is_test or not pick or pick.value != index:
                return None
            return address, constants[0] - (constants[0] >> 31 << 32)
        return None


def _makes_mask(instruction: Instruction) -> bool:
    """Whether it spreads SCC over all lanes."""
    values = [each.value & 1 if each.kind is Kind.CONSTANT else None for each in instruction.reads]
    return instruction.effects.operation is Operation.SELECT and values == [1, 0]
