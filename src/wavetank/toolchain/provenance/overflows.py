"""The 32-bit products that are widened and added to a pointer, and the machine instructions that form them.

The search goes back from each index through sums and products alone. A hash is masked or reduced before it is
an index, so its products, which wrap on purpose, are never reached.
"""

import re
from collections.abc import Iterator

from wavetank.isa.effects import Operation
from wavetank.toolchain.provenance import ir, pointers, syntax
from wavetank.toolchain.provenance.facts import Formula, IndexStep
from wavetank.toolchain.provenance.machine import MachineFunction
from wavetank.toolchain.provenance.replay import FIRST_TAG

# The opcodes of machine IR that have one of `_OPERATIONS`, and those among them that compute each formula.
_ARITHMETIC = re.compile(r"[SV]_(ADD|MUL|MAD|LSHL|LSHR|ASHR|BFE)")
_OPERATIONS = (Operation.ADD, Operation.MULTIPLY, Operation.MULTIPLY_ADD, Operation.SHIFT)
_FORMULAS = {
    Formula.PRODUCT: re.compile(r"S_MULK?_I32|V_MUL_LO_[IU]32|V_MAD_[IU]64_[IU]32"),
    Formula.PRODUCT_U24: re.compile(r"V_M(UL|AD)_U32_U24_e"),
    Formula.PRODUCT_I24: re.compile(r"V_M(UL|AD)_I32_I24_e"),
    Formula.SHIFT: re.compile(r"S_LSHL_B32|V_LSHL_(ADD_U|OR_B)32"),
    Formula.SHIFT_REVERSED: re.compile(r"V_LSHLREV_B32_e"),
    Formula.SHIFTED_SUM: re.compile(r"V_ADD_LSHL_U32"),
    Formula.SUM: re.compile(r"S_ADDK?_I32|V_ADD_(U32|I32|CO_U32)_e"),
}
_NARROW_PRODUCT = re.compile(r"@llvm\.amdgcn\.mul\.[iu]24")
# (x + c) * d becomes x * d + c * d. If c * d is this large, x * d may overflow where the source does not.
_LARGE_CONSTANT = 1 << 24


class Overflows:
    """`lowered` is the function just before instructions are selected, and `original` as it was recorded."""

    def __init__(self, module: ir.Module, lowered: ir.Function, original: ir.Function) -> None:
        self._module, self._function = module, lowered
        self._originals = {each.row: each for each in original.instructions}
        self._scales: dict[ir.Instruction, int] = {}  # Of all that is part of an index.
        self._whole: set[ir.Instruction | None] = set()  # What is an index by itself.
        for each in lowered.instructions:
            if each.opcode == "getelementptr":
                for index, scale in pointers.indices(each.operands, module.types):
                    self._follow_wide(index, scale)

    def steps(self, machine: MachineFunction) -> Iterator[tuple[int, IndexStep]]:
        wanted: dict[int, tuple[bool, bool, int]] = {}
        for each, scale in self._scales.items():
            if products := self._products(each, 2):
                wanted[self._row(each)] = False, all(map(self._is_signed, products)), scale
            elif self._steps_a_loop(each):
                wanted.setdefault(self._row(each), (True, False, scale))
        # New instructions borrow tags, so a product outside any index may have one of these.
        for each in self._function.instructions:
            if self._is_product(each) and each not in self._scales:
                wanted.pop(self._row(each), None)
        for row, (is_sum, is_signed, scale) in wanted.items():
            for address, formula in _formulas(machine, row):
                if is_sum == (formula is Formula.SUM):
                    yield address, IndexStep(formula, is_signed, scale)

    def _follow_wide(self, operand: str, scale: int) -> None:
        pending, seen = [(operand, scale)], set()
        while pending:
            operand, scale = pending.pop()
            each = self._function.definition(operand)
            if each is None or each in seen:
                continue
            seen.add(each)
            if each.opcode in ("sext", "zext") and each.operands[0].startswith("i32 "):
                self._whole.add(self._function.definition(each.operands[0]))
                self._follow(each.operands[0], scale)
            elif each.opcode in ("add", "sub", "phi", "select", "freeze") and " i64 " in f" {each.text}":
                pending += [(source, scale) for source in each.operands]
            elif each.opcode in ("mul", "shl") and each.operands[0].startswith("i64 "):
                pending.append((each.operands[0], scale * abs(_factor(each) or 1)))

    def _follow(self, operand: str, scale: int) -> None:
        pending = [operand]
        while pending:
            each = self._function.definition(pending.pop())
            if each is None or each in self._scales or self._divides(each):
                continue
            if self._is_product(each) or _is_sum(each) or each.opcode in ("phi", "select", "freeze"):
                self._scales[each] = scale
                pending += each.operands[:1] if each.opcode == "shl" else each.operands

    def _divides(self, each: ir.Instruction) -> bool:
        """The chip has no division, so by now that is products and sums, which wrap on purpose."""
        original = self._originals.get(self._row(each))
        return original is not None and original.opcode in ("udiv", "sdiv", "urem", "srem")

    def _products(self, each: ir.Instruction, depth: int) -> list[ir.Instruction]:
        """Itself if it is one. For a sum, those that one instruction with its tag may compute as well."""
        if self._is_product(each):
            return [each]
        inner = map(self._function.definition, each.operands) if depth and _is_sum(each) else ()
        return [found for operand in inner if operand for found in self._products(operand, depth - 1)]

    def _steps_a_loop(self, each: ir.Instruction) -> bool:
        """A signed index that is stepped turns negative before it wraps, and that is an overrun."""
        if each.opcode != "add" or "nsw" in each.flags:
            return False
        phis = (self._function.definition(operand) for operand in each.operands)
        return any(
            phi and phi in self._whole and phi.opcode == "phi" and each.name in phi.operands for phi in phis
        )

    def _is_signed(self, product: ir.Instruction) -> bool:
        if product.opcode == "call":  # It has taken the place of a product, but not its flags.
            product = self._originals.get(self._row(product), product)
        if "nsw" not in product.flags or product.opcode not in ("mul", "shl"):
            return False
        inner = self._function.definition(product.operands[0])
        offset = syntax.integer(inner.operands[1]) if inner and _is_sum(inner) else None
        return abs((offset or 0) * (_factor(product) or 0)) < _LARGE_CONSTANT

    @staticmethod
    def _is_product(each: ir.Instruction) -> bool:
        if each.opcode == "call":
            return bool(_NARROW_PRODUCT.match(each.callee or ""))
        return each.opcode in ("mul", "shl") and each.operands[0].startswith("i32 ")

    def _row(self, each: ir.Instruction) -> int:
        return int(self._module.fields(each.location).get("line", 0)) - FIRST_TAG


def _is_sum(each: ir.Instruction) -> bool:
    return each.opcode in ("add", "sub") or (each.opcode == "or" and "disjoint" in each.flags)


def _factor(product: ir.Instruction) -> int | None:
    number = syntax.integer(product.operands[1])
    return 1 << number % 64 if number is not None and product.opcode == "shl" else number


def _formulas(machine: MachineFunction, row: int) -> Iterator[tuple[int, Formula]]:
    if row < 0:
        return
    dumped = [each for each in machine.dumped_by_row.get(row, ()) if _ARITHMETIC.match(each.opcode)]
    addresses = [
        address
        for address, instruction in machine.placed_by_row.get(row, ())
        if instruction.effects.operation in _OPERATIONS and not instruction.partner
    ]
    for address, each in zip(addresses, dumped, strict=True) if len(addresses) == len(dumped) else ():
        # A sum whose carry is used is the low half of a 64-bit one.
        has_carry = "_CO_" in each.opcode and "dead " not in each.results + each.text
        for formula, opcodes in _FORMULAS.items():
            if opcodes.match(each.opcode) and not has_carry:
                yield address, formula
