"""A kernel's translated instructions, with the registers that each uses and the flow between them."""

import functools
from collections.abc import Iterable, Iterator

from wavetank.engine.program import Program
from wavetank.isa.instruction import Instruction, Kind, Operand, Pipe, Scalar, Special
from wavetank.sanitizer.shadow.state import FIRST_VGPR, Action
from wavetank.semantics.registry import DEFINITIONS

SGPRS = (1 << FIRST_VGPR) - 1
VGPRS = ~SGPRS
EXEC, VCC, M0 = 3 << Scalar.EXEC, 3 << Scalar.VCC, 1 << Scalar.M0

_VALU = {Pipe.VALU, Pipe.VALU_64, Pipe.VALU_QUARTER, Pipe.TRANS, Pipe.DOUBLE, Pipe.DOUBLE_TRANS, Pipe.MATRIX}
_FLAGS = {Special.VCCZ: Scalar.VCC, Special.EXECZ: Scalar.EXEC, Special.SCC: Scalar.SCC}
_CACHE_WORDS = ("_inv", "_wb", "dcache")
_IMAGE_READS = ("image_sample", "image_gather", "image_get")
PERMUTES = ("ds_bpermute", "ds_permute", "ds_swizzle")


def numbers(mask: int) -> Iterator[int]:
    """The registers of a set, which is kept as the bits of an integer."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class Line:
    """An instruction, apart from where it stands."""

    def __init__(self, instruction: Instruction, wave: int, accum_offset: int) -> None:
        self.instruction, self.name, self.modifiers = instruction, instruction.mnemonic, instruction.modifiers
        self._wave, self._accum_offset = wave, accum_offset
        pipe = instruction.pipe
        self.is_valu, self.is_salu, self.is_smem = pipe in _VALU, pipe is Pipe.SALU, pipe is Pipe.SMEM
        self.is_vmem, self.is_lds = pipe is Pipe.VMEM, pipe is Pipe.LDS
        self.is_trans, self.is_matrix = pipe in (Pipe.TRANS, Pipe.DOUBLE_TRANS), pipe is Pipe.MATRIX
        self.is_dpp = "dpp_ctrl" in self.modifiers or "dpp8" in self.modifiers
        self.sources, self.results = self._set(instruction.reads), self._set(instruction.writes)
        if self.name.startswith("v_swap"):
            self.sources = self.results = self.sources | self.results
        implied = (instruction, instruction.partner or instruction)
        self.reads = self.sources | self._implied(each for part in implied for each in part.implicit_reads)
        self.writes = self.results | self._implied(instruction.implicit_writes)
        self.action = self._action()

    def fed_by(self, registers: int) -> int:
        """What it writes that depends on these. The halves of a VOPD pair have nothing in common."""
        pair = self.instruction
        if pair.partner is None:
            return self.writes if self.reads & registers else 0
        halves = (
            Line(half, self._wave, self._accum_offset) for half in (pair._replace(partner=None), pair.partner)
        )
        return sum(half.fed_by(registers) for half in halves)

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
            elif operand.kind is Kind.SPECIAL and operand.number in _FLAGS:
                mask |= self._implied([_FLAGS[Special(operand.number)]])
        return mask

    def _implied(self, registers: Iterable[Scalar]) -> int:
        mask = 0
        for register in registers:
            is_pair = register in (Scalar.VCC, Scalar.EXEC) and self._wave == 64
            mask |= (3 if is_pair or register is Scalar.FLAT_SCRATCH else 1) << register
        return mask

    def _action(self) -> Action:
        name = self.name
        if not (self.is_smem or self.is_vmem or self.is_lds):
            if name.startswith("s_waitcnt") or name == "s_wait_idle":
                return Action.WAIT
            return {"s_barrier": Action.BARRIER, "s_endpgm": Action.END}.get(name, Action.NOTHING)
        if name == "ds_gws_barrier":
            return Action.GRID_SYNC
        if name.startswith((*PERMUTES, "ds_nop", "ds_gws", "s_mem", "s_atc", "s_get")):
            return Action.RETURN
        if any(word in name for word in _CACHE_WORDS):
            return Action.CACHE
        if "_load" in name or "_read" in name or name.startswith(_IMAGE_READS):
            return Action.LOAD
        is_store = (
            "_store_" in f"{name}_"
            or name.startswith("ds_write")
            or "wrxchg2" in name
            or "xchg_2addr" in name
        )
        return Action.STORE if is_store and "src2" not in name else Action.ATOMIC


class Listing:
    """Indexed as `Op.index` is. It stays as it is when the program grows."""

    def __init__(self, program: Program, earlier: "Listing | None" = None) -> None:
        descriptor = program.kernel.descriptor
        self.code, self.target, self.descriptor = program.code, program.target, descriptor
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

    def following(self, index: int) -> int | None:
        """The instruction after it in memory."""
        return self.indices.get(self.addresses[index] + self.lines[index].instruction.size)

    def branch_target(self, index: int) -> int | None:
        line = self.lines[index]
        if "branch" not in line.modifiers:
            return None
        return self.indices.get(self.addresses[index] + line.instruction.size + line.modifiers["branch"])

    def onward(self, index: int) -> list[int]:
        """Where a wave may go next. A call leads to the instruction after it."""
        definition = DEFINITIONS.get(self.lines[index].name)
        goes_on = None if definition and definition.ends_flow else self.following(index)
        return [each for each in (goes_on, self.branch_target(index)) if each is not None]

    @functools.cached_property
    def successors(self) -> list[list[int]]:
        return [self.onward(index) for index in range(len(self))]

    @functools.cached_property
    def in_order(self) -> list[int]:
        return sorted(range(len(self)), key=self.addresses.__getitem__)

    def reaches(self, start: int, goal: int) -> bool:
        seen, pending = set(), [start]
        while pending:
            for index in self.successors[pending.pop()]:
                if index not in seen:
                    seen.add(index)
                    pending.append(index)
        return goal in seen
