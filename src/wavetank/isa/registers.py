"""Sets of registers, and those that an instruction reads and writes.

A set is the bits of an integer: first the scalar registers as `Scalar` numbers them, then VGPRs, then AGPRs.
"""

from collections.abc import Iterable, Iterator

from wavetank.isa.effects import Operation
from wavetank.isa.instruction import Instruction, Kind, Operand, Scalar, Special

FIRST_VGPR = 160  # A wave has as many scalar slots, so one number indexes both its files.
SGPRS = (1 << FIRST_VGPR) - 1
NUMBERED_SGPRS = (1 << Scalar.VCC) - 1
VGPRS = ~SGPRS
EXEC, VCC, M0 = 3 << Scalar.EXEC, 3 << Scalar.VCC, 1 << Scalar.M0

# The register that each read-only flag is computed from.
FLAGS = {Special.VCCZ: Scalar.VCC, Special.EXECZ: Scalar.EXEC, Special.SCC: Scalar.SCC}

_SDWA_PRESERVES = 2  # As dst_unused.


def numbers(mask: int) -> Iterator[int]:
    """The members of a set, lowest first."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class RegisterUse:
    """`sources` and `results` are those of its operands. `reads` and `writes` add the implicit ones."""

    def __init__(self, instruction: Instruction, wave: int, accum_offset: int) -> None:
        self.instruction, self._wave, self._accum_offset = instruction, wave, accum_offset
        self.sources, self.results = self._set(instruction.reads), self._set(instruction.writes)
        if instruction.effects.operation in (Operation.SWAP, Operation.SWAP_LANES):
            self.sources = self.results = self.sources | self.results
        implied = (each for half in instruction.halves for each in half.implicit_reads)
        self.reads = self.sources | self._implied(implied)
        self.writes = self.results | self._implied(instruction.implicit_writes)

    @property
    def writes_whole(self) -> bool:
        """Whether each active lane loses all of the old value of its results' registers."""
        modifiers = self.instruction.modifiers
        if "dpp_ctrl" in modifiers:
            everywhere = modifiers.get("row_mask") == modifiers.get("bank_mask") == 15
            if not (everywhere and modifiers.get("bound_ctrl")):
                return False
        if modifiers.get("dst_unused") == _SDWA_PRESERVES or modifiers.get("tfe") or modifiers.get("lwe"):
            return False
        return not self.instruction.effects.partial

    def fed_by(self, registers: int) -> int:
        """What it writes that depends on these. The halves of a VOPD pair have nothing in common."""
        pair = self.instruction
        if pair.partner is None:
            return self.writes if self.reads & registers else 0
        halves = pair._replace(partner=None), pair.partner
        return sum(RegisterUse(half, self._wave, self._accum_offset).fed_by(registers) for half in halves)

    def role(self, *roles: str) -> int:
        return self._set(operand for operand in self.instruction.operands if operand.role in roles)

    def _set(self, operands: Iterable[Operand]) -> int:
        mask = 0
        for operand in operands:
            span = (1 << operand.dwords) - 1 << operand.number
            if operand.kind is Kind.VGPR:
                mask |= span << FIRST_VGPR
            elif operand.kind is Kind.AGPR:
                mask |= span << FIRST_VGPR + self._accum_offset
            elif operand.kind is Kind.SGPR and operand.number != Scalar.NULL:
                mask |= span
            elif operand.kind is Kind.SPECIAL and operand.number in FLAGS:
                mask |= self._implied([FLAGS[Special(operand.number)]])
        return mask

    def _implied(self, registers: Iterable[Scalar]) -> int:
        mask = 0
        for register in registers:
            is_pair = register in (Scalar.VCC, Scalar.EXEC) and self._wave == 64
            mask |= (3 if is_pair or register is Scalar.FLAT_SCRATCH else 1) << register
        return mask
