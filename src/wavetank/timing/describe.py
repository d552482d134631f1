"""From a decoded instruction and a chip to its `Cost`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from wavetank.chips import Chip
from wavetank.isa import target
from wavetank.isa.instruction import Instruction, Kind, Operand, Pipe, Scalar, Special
from wavetank.support.errors import UnsupportedInstruction
from wavetank.timing.costs import (
    MAX_REGISTERS,
    NO_WAIT,
    SGPR_BANKS_FROM,
    Action,
    Issue,
    Side,
    Stale,
    Transfer,
)
from wavetank.timing.cu import texture
from wavetank.timing.memory.hierarchy import Hint
from wavetank.timing.reasons import Reason

SLEEP_CYCLES = 64  # The unit of s_sleep's operand.
SCALAR_REGISTERS = Scalar.SCC + 1

Fields = dict[str, Any]
Name = tuple[Kind, int]

_RATES = {
    Pipe.VALU: "valu",
    Pipe.VALU_64: "int64",
    Pipe.VALU_QUARTER: "multiply",
    Pipe.TRANS: "trans",
    Pipe.DOUBLE: "double",
    Pipe.DOUBLE_TRANS: "double_trans",
}
_INVALIDATIONS = {
    "buffer_gl0_inv": Stale.FIRST,
    "buffer_gl1_inv": Stale.ARRAY,
    "buffer_wbinvl1": Stale.FIRST,
    "buffer_wbinvl1_vol": Stale.FIRST,
    "buffer_inv": Stale.FIRST,
    "s_gl1_inv": Stale.ARRAY,
    "s_dcache_inv": Stale.SCALAR,
    "s_dcache_inv_vol": Stale.SCALAR,
    "s_icache_inv": Stale.CODE,
}
_QUEUE_REASONS: dict[Issue | None, Reason] = {
    Issue.VALU: Reason.VALU_BUSY,
    Issue.SALU: Reason.SALU_BUSY,
    Issue.LDS: Reason.LDS_QUEUE,
    Issue.VMEM: Reason.VMEM_QUEUE,
}
_LINES_AHEAD = {1: 1, 2: 2, 3: 3}  # By the operand of s_inst_prefetch.
_FREE_HINTS = ("s_delay_alu",)
_ONE_LANE = ("v_readlane_b32", "v_readfirstlane_b32", "v_writelane_b32")
_NO_LDS_MEMORY = ("ds_swizzle_b32", "ds_permute_b32", "ds_bpermute_b32", "ds_nop")
# What RDNA3's second ALU can do: the f32 operations of VOPD, with their longer forms.
_DUAL = tuple(f"v_{name}_f32" for name in ("add", "sub", "subrev", "mul", "fma", "fmac", "min", "max"))
_SPECIALS = {Special.VCCZ: Scalar.VCC, Special.EXECZ: Scalar.EXEC, Special.SCC: Scalar.SCC}


class Counts(NamedTuple):
    vmcnt: int
    lgkmcnt: int


def wait_counts(target: str, simm16: int) -> Counts:
    """The operand of s_waitcnt."""
    if target == "gfx1100":
        return Counts(simm16 >> 10 & 63, simm16 >> 4 & 63)
    high = 0 if target == "gfx803" else simm16 >> 14 & 3
    return Counts(simm16 & 15 | high << 4, simm16 >> 8 & (63 if target.startswith("gfx1") else 15))


class Describer:
    """Describes the instructions of one launch. Dense register numbers keep a wave's table small."""

    def __init__(self, chip: Chip, wave: int, vgprs: int) -> None:
        self.chip, self.wave = chip, wave
        self._two_views = bool(chip.salu_far_latency or chip.valu_far_latency)
        self.registers = SCALAR_REGISTERS * (2 if self._two_views else 1) + vgprs
        self._numbers: dict[Name, int] = {}
        self._base = target(chip.target).base
        self._most = wait_counts(self._base, 0xFFFF)

    def fields(self, instruction: Instruction) -> Fields:
        """The fields of its `Cost`."""
        common = {"issue": Issue.NONE, "side": Side.NONE, "transfer": Transfer.NONE, "size": instruction.size}
        own = self._by_pipe(instruction)
        waits = {counter: own.get(counter, NO_WAIT) for counter in ("vmcnt", "vscnt", "lgkmcnt")}
        waits["waits"] = any(limit != NO_WAIT for limit in waits.values())
        own["queue_reason"] = _QUEUE_REASONS.get(own.get("issue"), Reason.ISSUE)
        far = self.chip.valu_far_latency if own["action"] == Action.VALU else self.chip.salu_far_latency
        own["far_latency"] = max(far, own.get("latency", 0))
        return common | own | waits | self._operands(instruction, own["action"])

    def _by_pipe(self, instruction: Instruction) -> Fields:
        if instruction.mnemonic in _INVALIDATIONS:
            # On gfx942, an invalidation for the workgroup's own scope has nothing to do.
            idle = instruction.mnemonic == "buffer_inv" and not instruction.modifiers.get("sc1")
            return {"action": Action.INVALIDATE, "hints": 0 if idle else _INVALIDATIONS[instruction.mnemonic]}
        match instruction.pipe:
            case Pipe.SALU:
                return {"action": Action.SALU, "issue": Issue.SALU, "latency": self.chip.salu_latency}
            case Pipe.BRANCH | Pipe.CONTROL | Pipe.EXPORT:
                return self._control(instruction)
            case Pipe.SMEM:
                return self._memory(instruction, Action.SMEM, Issue.SALU) | {
                    "lgkmcnt": self._most.lgkmcnt - 1
                }
            case Pipe.LDS:
                return self._lds(instruction)
            case Pipe.VMEM:
                fields = self._memory(instruction, Action.VMEM, Issue.VMEM)
                counter = "vscnt" if self.chip.rdna and not instruction.writes else "vmcnt"
                fields |= texture.fields(instruction)
                return fields | {counter: self._most.vmcnt - 1, "flat": instruction.encoding == "FLAT"}
            case Pipe.MATRIX:
                return self._matrix(instruction)
        return self._valu(instruction)

    def _valu(self, instruction: Instruction) -> Fields:
        chip, rate = self.chip, _RATES[instruction.pipe]
        cycles = getattr(chip, f"{rate}_cycles")
        one_pass = instruction.mnemonic in _ONE_LANE or (chip.dual_issue and instruction.mnemonic in _DUAL)
        fields = {
            "action": Action.VALU,
            "issue": Issue.VALU,
            "cycles": cycles * 2 if instruction.partner and not chip.dual_issue else cycles,
            "latency": getattr(chip, f"{rate}_latency"),
            "halves": self.wave > chip.default_wave and not one_pass,
        }
        if instruction.pipe is Pipe.TRANS and chip.trans_unit:
            fields |= {"cycles": chip.valu_cycles, "side": Side.TRANS, "side_cycles": cycles}
        return fields

    def _matrix(self, instruction: Instruction) -> Fields:
        chip = self.chip
        if instruction.mnemonic not in chip.matrix_cycles:
            raise UnsupportedInstruction(
                f"cannot time {instruction.mnemonic}: it is not in matrix_cycles of the chip {chip.name}"
            )
        cycles, free = chip.matrix_cycles[instruction.mnemonic]
        return {
            "action": Action.VALU,
            "issue": Issue.VALU,
            "side": Side.MATRIX,
            "cycles": cycles - free,
            "side_cycles": cycles,
            "latency": cycles + chip.valu_latency - chip.valu_cycles,
        }

    def _control(self, instruction: Instruction) -> Fields:
        mnemonic, operand = instruction.mnemonic, instruction.modifiers.get("simm16", 0)
        issue = self.chip.issue_cycles
        if mnemonic == "s_waitcnt":
            return {"action": Action.WAIT, **wait_counts(self._base, operand)._asdict()}
        if mnemonic in ("s_waitcnt_vmcnt", "s_waitcnt_vscnt", "s_waitcnt_lgkmcnt"):
            return {"action": Action.WAIT, mnemonic.removeprefix("s_waitcnt_"): operand & 63}
        if mnemonic.startswith("s_endpgm"):
            return {"action": Action.END, "vmcnt": 0, "vscnt": 0, "lgkmcnt": 0}
        if mnemonic == "s_barrier":
            return {"action": Action.BARRIER}
        if mnemonic == "s_nop":
            return {"action": Action.IDLE, "cycles": ((operand & 15) + 1) * issue}
        if mnemonic == "s_sleep":
            return {"action": Action.IDLE, "cycles": max((operand & 127) * SLEEP_CYCLES, issue)}
        if mnemonic in _FREE_HINTS:
            return {"action": Action.IDLE, "cycles": 0}
        if mnemonic in ("s_inst_prefetch", "s_set_inst_prefetch_distance"):
            ahead = _LINES_AHEAD.get(operand & 3, self.chip.fetch_ahead)
            return {"action": Action.PREFETCH, "cycles": min(ahead, self.chip.fetch_lines - 1)}
        if mnemonic == "s_setprio":
            return {"action": Action.PRIORITY, "cycles": operand & 3}
        return {"action": Action.BRANCH, "latency": self.chip.salu_latency}

    def _memory(self, instruction: Instruction, action: Action, issue: Issue) -> Fields:
        mnemonic = instruction.mnemonic
        if "atomic" in mnemonic:
            transfer = Transfer.RETURNING if instruction.writes else Transfer.ATOMIC
        else:
            transfer = Transfer.STORE if "store" in mnemonic else Transfer.LOAD
        touches = any(word in mnemonic for word in ("load", "store", "atomic", "image"))
        return {
            "action": action,
            "issue": issue,
            "transfer": transfer if touches else Transfer.NONE,
            "hints": self._hints(instruction),
            "writes_memory": transfer != Transfer.LOAD,
        }

    def _hints(self, instruction: Instruction) -> Hint:
        bits = {name for name, value in instruction.modifiers.items() if value}
        if self._base == "gfx942" and instruction.pipe is Pipe.VMEM:
            meanings = {"sc1": Hint.SKIP_FIRST, "nt": Hint.STREAM}
        elif self._base == "gfx1100":
            meanings = {"glc": Hint.SKIP_FIRST | Hint.SKIP_ARRAY, "slc": Hint.STREAM}
        else:
            meanings = {"glc": Hint.SKIP_FIRST, "dlc": Hint.SKIP_ARRAY, "slc": Hint.STREAM}
        return Hint(sum(hint for name, hint in meanings.items() if name in bits))

    def _lds(self, instruction: Instruction) -> Fields:
        mnemonic = instruction.mnemonic
        if mnemonic in _NO_LDS_MEMORY:
            transfer = Transfer.NONE
        elif mnemonic.startswith(("ds_read", "ds_load")):
            transfer = Transfer.LOAD
        elif mnemonic.startswith(("ds_write", "ds_store")) and not instruction.writes:
            transfer = Transfer.STORE
        else:
            transfer = Transfer.RETURNING if instruction.writes else Transfer.ATOMIC
        sent = sum(operand.dwords for operand in instruction.reads if operand.role.startswith("data"))
        returned = sum(operand.dwords for operand in instruction.writes)
        return {
            "action": Action.LDS,
            "issue": Issue.LDS,
            "transfer": transfer,
            "dwords": max(sent, returned, 1),
            "lgkmcnt": self._most.lgkmcnt - 1,
        }

    def _operands(self, instruction: Instruction, action: Action) -> Fields:
        """Results of memory instructions are left out: the wait counters guard those."""
        through_banks = action == Action.VALU and instruction.pipe is not Pipe.MATRIX
        reads = [*_names(instruction.reads), *_implicit(instruction.implicit_reads)]
        writes = [*_names(instruction.writes), *_implicit(instruction.implicit_writes)]
        if action not in (Action.VALU, Action.SALU, Action.BRANCH):
            writes = []
        far: list[Name] = []
        if self._two_views:
            reads, writes, far = _by_view(reads, writes, action)
        banked = [name for name in dict.fromkeys(reads) if through_banks and self._bank(name) is not None]
        cached = [name for name in writes if through_banks and name[0] is Kind.VGPR and self.chip.vgpr_banks]
        reads = list(dict.fromkeys(banked + reads))[: MAX_REGISTERS // 2 + MAX_REGISTERS // 8]
        writes = list(dict.fromkeys(cached + writes + far))[: MAX_REGISTERS - len(reads)]
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in reads + writes]
        padding = [0] * (MAX_REGISTERS - len(numbers))
        return {
            "reads": len(reads),
            "banked": len(banked),
            "writes": len(writes),
            "cached": len(set(cached)),
            "far": len(set(far) & set(writes)),
            # Code that names more registers than its descriptor grants must not reach outside the table.
            "registers": [number % self.registers for number in numbers] + padding,
            "banks": [self._bank(name) or 0 for name in reads + writes] + padding,
        }

    def _bank(self, name: Name) -> int | None:
        kind, number = name
        if kind is Kind.VGPR and self.chip.vgpr_banks:
            return number % self.chip.vgpr_banks
        if kind is Kind.SGPR and number < Scalar.VCC and self.chip.sgpr_banks:
            return SGPR_BANKS_FROM + number // 2 % self.chip.sgpr_banks
        return None


def _by_view(reads: list[Name], writes: list[Name], action: Action) -> tuple[list[Name], ...]:
    """Reads, near writes and far writes, where a scalar result reaches the other ALU later than its own.

    Each SGPR then has a second name, by which the scalar unit knows it.
    """
    if action == Action.VALU:
        return reads, writes, _scalar_view(writes)
    if action in (Action.SALU, Action.SMEM):
        return _scalar_view(reads), _scalar_view(writes), writes
    if action == Action.BRANCH:
        return reads, _scalar_view(writes), writes
    return reads, writes, []


def _scalar_view(names: Iterable[Name]) -> list[Name]:
    return [(Kind.SPECIAL, number) for kind, number in names if kind is Kind.SGPR]


def _names(operands: Iterable[Operand]) -> Iterator[Name]:
    for operand in operands:
        if operand.kind is Kind.SPECIAL and operand.number in _SPECIALS:
            yield Kind.SGPR, _SPECIALS[Special(operand.number)]
        elif operand.kind is Kind.SGPR and operand.number >= Scalar.VCC:
            if operand.number != Scalar.NULL:
                yield Kind.SGPR, operand.number & ~1  # A named pair is tracked as one.
        elif operand.kind in (Kind.VGPR, Kind.AGPR, Kind.SGPR):
            yield from ((operand.kind, operand.number + index) for index in range(operand.dwords))


def _implicit(scalars: Iterable[Scalar]) -> Iterator[Name]:
    return ((Kind.SGPR, int(scalar)) for scalar in scalars)
