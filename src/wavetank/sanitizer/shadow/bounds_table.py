"""Describes to the native checks what the source says of each instruction."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.code import arrays, image_addresses
from wavetank.code.arrays import Arrays
from wavetank.code.listing import Action, Line, Listing
from wavetank.code.subscripts import subscripts
from wavetank.engine.dispatch.execution import Execution
from wavetank.engine.program import Program
from wavetank.isa.effects import Space
from wavetank.isa.instruction import Kind, Operand
from wavetank.isa.registers import FIRST_VGPR, numbers
from wavetank.native import Array
from wavetank.sanitizer.shadow.bounds_state import (
    MAX_VARIABLES,
    UNBOUNDED,
    Binding,
    Bounds,
    Extent,
    Role,
    Rule,
)
from wavetank.sanitizer.shadow.state import Trait
from wavetank.toolchain.provenance.facts import (
    Access,
    Call,
    Formula,
    Function,
    Home,
    IndexStep,
    Lookup,
    Pointer,
)

_TRAITS = np.full(len(Role), Trait.BOUNDED)
_TRAITS[[Role.NONE, Role.TEST, Role.STEP]] = 0, Trait.INDEX, Trait.INDEX | Trait.BOUNDED

_Fields = dict[str, Any]  # Of a rule.


class BoundsTable:
    """It grows with the program, a function at a time."""

    def __init__(self, program: Program) -> None:
        self.arrays = program.derived(Arrays)
        self._base, self._kernel = program.image.address, program.kernel.entry
        self.rules = Array.zeros(Rule, 0)
        self.traits: NDArray[Any] = _TRAITS[:0]
        self.extents, self.bindings = Array.zeros(Extent, 0), Array.zeros(Binding, 0)
        self.slot_count, self.operand_count, self.symbol_count = 1, 0, 0
        self.lost: list[int] = []  # The accesses of functions for which the replay failed.
        self._extents: list[tuple[int, ...]] = [(0, 0, 0, 0, 0, 0, True)]
        self._bindings: list[tuple[int, int, int]] = []
        self._pointers: dict[tuple[int, ...], int] = {}
        self._blocks: dict[int, range] = {}

    def extend(self, listing: Listing) -> None:
        first = len(self.traits)
        if first == len(listing):
            return
        if self.arrays.provenance:
            found = self._from_source(listing, first)
        else:
            found = self._guessed(listing, first) | self._subscripted(listing, first)
        rules = Array.zeros(Rule, len(listing))
        rows = rules.numpy()
        rows[:first] = self.rules.numpy()
        for index, fields in found.items():
            for name, value in fields.items():
                rows[name][index] = value
        self.rules, self.traits = rules, _TRAITS[rows["role"]]
        self.extents, self.bindings = _filled(Extent, self._extents), _filled(Binding, self._bindings)

    def _from_source(self, listing: Listing, first: int) -> dict[int, _Fields]:
        known, found = self.arrays.provenance, {}
        assert known
        tests: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
        for index in range(first, len(listing)):
            address, line = listing.addresses[index], listing.lines[index]
            if (function := known.function(address)) is None:
                self.lost += [index] if line.action >= Action.LOAD else []
                continue
            entry = known.entry_of(address) or 0
            if access := function.accesses.get(address):
                found[index] = self._access(access, entry)
            elif call := function.calls.get(address):
                found[index] = self._call(call, entry)
            elif step := function.steps.get(address):
                found[index] = self._step(step, line)
            elif (lookup := function.lookups.get(address)) and not lookup.test:
                found[index] = _move(lookup, line)
            elif lookup and listing.indices.get(lookup.test, -1) >= first:
                found[index] = self._select(lookup, line, tests[listing.indices[lookup.test]])
            elif address == entry != self._kernel:
                found[index] = self._entry(function, entry)
        return found | {index: self._test(listing.lines[index], each) for index, each in tests.items()}

    def _access(self, access: Access, entry: int) -> _Fields:
        pointers = [self._pointer(each, entry) for each in self._in_order(access.pointers)]
        if not any(pointers):
            return {}
        return {"role": Role.ACCESS, "pointers": (pointers[0], pointers[-1]), "is_widened": access.is_widened}

    def _in_order(self, pointers: tuple[Pointer, ...]) -> tuple[Pointer, ...]:
        """Of two accesses that were merged, the lower address comes first, and so does the lower array."""
        if len(set(pointers)) == 1:
            return pointers
        first, second = pointers
        if not isinstance(first, tuple) or not isinstance(second, tuple):
            return (None,)
        both = [self.arrays.variables[number] for number in first + second]
        if len(both) > 2 or any(each.argument >= 0 or each.copies > 1 for each in both):
            return (first + second,)
        return pointers if self.arrays.starts(first[0]) <= self.arrays.starts(second[0]) else (second, first)

    def _pointer(self, pointer: Pointer, entry: int) -> int:
        """As `Rule.pointers` has it."""
        if isinstance(pointer, int):
            return -self._block(entry)[1 + pointer]
        if pointer is None or not all(
            number < MAX_VARIABLES and self.arrays.starts(number) for number in pointer
        ):
            return 0
        if pointer not in self._pointers:
            self._pointers[pointer] = len(self._extents)
            self._extents += [
                self._extent(each, start) for each in pointer for start in self.arrays.starts(each)
            ]
            self._extents[-1] = (*self._extents[-1][:-1], True)
        return self._pointers[pointer]

    def _extent(self, number: int, start: int) -> tuple[int, ...]:
        variable = self.arrays.variables[number]
        start += self._base if variable.home == Home.IMAGE else 0
        stride = variable.size if variable.copies > 1 else 0
        frame = 0 if variable.function in (0, self._kernel) else self._block(variable.function).start
        return start, variable.size or UNBOUNDED, stride, frame, number, variable.home, False

    def _slots(self, count: int) -> range:
        self.slot_count += count
        return range(self.slot_count - count, self.slot_count)

    def _block(self, entry: int) -> range:
        if entry not in self._blocks:
            function = self.arrays.provenance.function(entry) if self.arrays.provenance else None
            users: list[Access | Call] = (
                [*function.accesses.values(), *function.calls.values()] if function else []
            )
            used = [pointer for each in users for pointer in each.pointers if isinstance(pointer, int)]
            self._blocks[entry] = self._slots(2 + max(used, default=-1))
        return self._blocks[entry]

    def _bound(self, bindings: list[tuple[int, int, int]]) -> _Fields:
        self._bindings += bindings
        return {"first": len(self._bindings) - len(bindings), "count": len(bindings)}

    def _call(self, call: Call, entry: int) -> _Fields:
        block = self._block(call.callee)
        passed = zip(block[1:], call.pointers, strict=False)
        bindings = [(slot, self._pointer(pointer, entry), 0) for slot, pointer in passed]
        return {"role": Role.CALL, "slot": block.start} | self._bound(bindings)

    def _entry(self, function: Function, entry: int) -> _Fields:
        block = self._block(entry)
        frame = {"scale": function.stack_unit, "bias": function.frame_alignment}
        return {"role": Role.ENTRY, "slot": block.start, "count": len(block)} | frame

    def _select(self, lookup: Lookup, line: Line, slots: dict[tuple[int, int], int]) -> _Fields:
        if (lookup.length, lookup.bias) not in slots:
            slots[lookup.length, lookup.bias] = self._slots(2).start
        return {"role": Role.SELECT, "slot": slots[lookup.length, lookup.bias]} | _result(line)

    def _test(self, line: Line, slots: dict[tuple[int, int], int]) -> _Fields:
        index = next(numbers(line.role("src0", "src1")))
        bindings = [(slot, length, bias) for (length, bias), slot in slots.items()]
        return {"role": Role.TEST, "sources": (index, -1, -1)} | self._bound(bindings)

    def _step(self, step: IndexStep, line: Line) -> _Fields:
        operands = [line.instruction.operand(role) for role in ("src0", "src1", "src2")]
        if operands[1] is None:  # SOPK's second source is in the instruction.
            constant = (line.modifiers.get("simm16", 0) ^ 0x8000) - 0x8000
            operands[1] = Operand("src1", Kind.CONSTANT, value=constant)
        sources, result, formula = (
            list(map(_register, operands)),
            next(numbers(line.role("dst"))),
            step.formula,
        )
        # A sum has the index first and its stride second, which shows only if it replaces the index.
        if formula == Formula.SUM and result not in sources[:2]:
            return {}
        constants = [each.value % 2**32 if each else 0 for each in operands]
        if formula == Formula.SHIFT_REVERSED or (formula == Formula.SUM and sources[0] != result):
            sources[:2], constants[:2] = sources[1::-1], constants[1::-1]
        self.operand_count += 2
        return {
            **{"role": Role.STEP, "formula": Formula.SHIFT if formula == Formula.SHIFT_REVERSED else formula},
            **{"is_signed": step.is_signed, "scale": max(step.scale, 1), "slot": self.operand_count - 2},
            **{"sources": sources, "constants": constants, "result": result, "result_count": 1},
        }

    def _guessed(self, listing: Listing, first: int) -> dict[int, _Fields]:
        """In another compiler's code, the symbol that each access's base lies in. Assembly may cross them."""
        variables = [each for each in self.arrays.variables[:MAX_VARIABLES] if each.home == Home.IMAGE]
        if not variables or listing.kernel.language is None:
            return {}
        self.symbol_count = len(variables)
        pointers, found = [self._pointer((number,), 0) for number in range(len(variables))], {}
        for index, base in image_addresses.access_bases(listing).items():
            holders = [n for n, each in enumerate(variables) if 0 <= base - each.offset < each.size]
            # An atomic on a byte takes in the whole dword, and so perhaps a neighbour.
            if index >= first and len(holders) == 1 and not self._may_be_widened(listing, index, holders[0]):
                is_guess = not self._is_named(listing, index, holders[0], base)
                found[index] = {"role": Role.ACCESS, "pointers": pointers[holders[0]], "is_guess": is_guess}
        return found

    def _subscripted(self, listing: Listing, first: int) -> dict[int, _Fields]:
        """In another compiler's code, the private array that the source names at each access."""
        private = {each: n for n, each in enumerate(self.arrays.variables) if each.home == Home.SCRATCH}
        # Buffer instructions address scratch by the wave, and scratch instructions by the work-item.
        is_by_item = listing.target.has("architected_scratch") or any(
            line.effects.space is Space.SCRATCH for line in listing.distinct
        )
        found: dict[int, _Fields] = {}
        for index, (array, is_sure) in subscripts(listing, first) if private else ():
            variable, is_called = arrays.of_frame(array), array.function != self._kernel
            if variable is None or (is_called and array.base is None):
                continue
            pointer = self._pointer((private[variable],), 0)
            found[index] = {
                "role": Role.ACCESS,
                "pointers": pointer,
                "is_named": True,
                "is_guess": not is_sure,
            }
            if is_called:
                unit = 1 if is_by_item else listing.kernel.descriptor.wave
                found[index] |= {
                    "slot": self._block(array.function).start,
                    "sources": array.base,
                    "scale": unit,
                }
        return found

    def _may_be_widened(self, listing: Listing, index: int, number: int) -> bool:
        variable = self.arrays.variables[number]
        return listing.lines[index].action is Action.ATOMIC and (variable.offset | variable.size) % 4 != 0

    def _is_named(self, listing: Listing, index: int, number: int, base: int) -> bool:
        """Whether the base is a variable's very start, and the access's line names that variable alone."""
        line = listing.code.line(listing.addresses[index]) if listing.code.has_quick_lines else None
        words = set(re.findall(r"\w+", (line and line.text) or ""))
        named = [each for each in self.arrays.variables if each.name.rpartition(":")[2] in words]
        return named == [self.arrays.variables[number]] and named[0].offset == base


class LaunchBounds:
    """The table, with what differs between launches."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self.table = execution, execution.program.derived(BoundsTable)
        self.arrays = self.table.arrays.in_launch(execution.request.arguments, execution.request.lds_bytes)
        self._places = execution.slots * execution.plan.waves_per_group
        self.native = Bounds(slots=Array.zeros(int, 0), operands=Array.zeros(int, 0))

    def extend(self, listing: Listing) -> NDArray[Any]:
        """Returns the traits that each instruction gains."""
        table, native = self.table, self.native
        table.extend(listing)
        native.rules, native.bindings, native.symbol_count = table.rules, table.bindings, table.symbol_count
        native.extents = self._with_arguments(table.extents)
        if table.slot_count > max(native.slot_count, 1):
            slots = Array.zeros(int, self._places * table.slot_count)
            kept = native.slots.numpy().reshape(self._places, native.slot_count)
            slots.numpy().reshape(self._places, -1)[:, : native.slot_count] = kept
            native.slots, native.slot_count = slots, table.slot_count
        if table.operand_count:
            operands, kept = Array.zeros(int, table.operand_count), native.operands.numpy()
            operands.numpy()[: len(kept)] = kept
            native.operands = operands
            native.largest = max(each.size for each in self._execution.request.memory.allocations)
        return table.traits

    def unchecked(self, listing: Listing, runs: NDArray[Any]) -> list[str]:
        lost = [index for index in self.table.lost if index < len(listing) and runs[index]]
        reason = "compiling its IR again did not give the same code, which is a fault of wavetank"
        return (
            [f"overruns between the arrays of {listing.kernel.source_name}, since {reason}"] if lost else []
        )

    def _with_arguments(self, extents: Array[Extent]) -> Array[Extent]:
        if self.arrays is self.table.arrays:
            return extents
        own = _filled(Extent, extents.numpy().tolist())
        for row in own.numpy()[1:]:
            if (variable := self.arrays.variables[row["variable"]]).argument >= 0:
                row["start"], row["size"] = self.arrays.starts(row["variable"])[0], variable.size or UNBOUNDED
        return own


def _filled(struct: Any, rows: list[Any]) -> Array[Any]:
    array = Array.zeros(struct, len(rows))
    array.numpy()[:] = rows
    return array


def _register(operand: Operand | None) -> int:
    if operand is None or operand.kind not in (Kind.SGPR, Kind.VGPR):
        return -1
    return operand.number + (FIRST_VGPR if operand.kind is Kind.VGPR else 0)


def _result(line: Line) -> _Fields:
    return {"result": next(numbers(line.role("dst"))), "result_count": line.role("dst").bit_count()}


def _move(lookup: Lookup, line: Line) -> _Fields:
    """A stray write leaves the whole array in doubt, and a stray read its result."""
    fields, dwords = _result(line), lookup.length * lookup.dwords
    if lookup.is_write:
        fields = {"result": fields["result"] - lookup.bias, "result_count": dwords}
    moved = {"count": dwords, "bias": lookup.bias, "scale": lookup.dwords}
    return {"role": Role.MOVE, "is_signed": not line.effects.relative} | moved | fields
