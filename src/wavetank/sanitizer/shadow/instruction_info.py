"""Describes each instruction to the native checks."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.code.listing import EXEC, PERMUTES, Line, Listing, numbers
from wavetank.isa import Target
from wavetank.isa.instruction import Kind, Pipe, Scalar, Select
from wavetank.native import Array
from wavetank.sanitizer.shadow import idioms
from wavetank.sanitizer.shadow.state import MAX_OPERANDS, NO_WAIT, Action, Channel, InstructionInfo, Trait

DEVICE, LDS = 1, 2  # The bits of `Checker.stores_release`.

_MOVES = re.compile(
    r"[sv]_(dual_|pk_)?(c?mov|accvgpr|swap|and|or|not|lshl_or|lsh[lr](rev)?_b|ashr|bf[ei]|perm|align|pack|cndmask"
    r"|cselect|read(first)?lane|writelane|sext)|ds_"
)
_CHANGES_MODE = re.compile(
    r"s_(setreg|getreg|set_gpr_idx|setvskip|round_mode|denorm_mode|getpc|sendmsg|subvector)"
)
_EQUALITY = re.compile(r"[sv]_cmp[xk]?_(eq|ne|lg|neq|nlg)_[iuf](\d+)")
_ADDRESS_ROLES = ("addr", "base", "soffset", "sampler", *(f"addr{number}" for number in range(1, 13)))
_ANY_LANE = ("v_readlane", "v_writelane", "v_permlane")
_CACHE_TRAITS = {
    "buffer_gl0_inv": Trait.INVALIDATES_L0,
    "buffer_gl1_inv": Trait.INVALIDATES_L1,
    "buffer_wbinvl1": Trait.INVALIDATES_L0 | Trait.INVALIDATES_L1,
    "buffer_wbinvl1_vol": Trait.INVALIDATES_L0 | Trait.INVALIDATES_L1,
    "buffer_wbl2": Trait.WRITES_BACK,
    "s_dcache_inv": Trait.INVALIDATES_SCALAR,
    "s_dcache_inv_vol": Trait.INVALIDATES_SCALAR,
}


class InstructionTable:
    """A `InstructionInfo` for each instruction. They grow with the program, a function at a time."""

    def __init__(self) -> None:
        self.rows: NDArray[Any] = Array.zeros(InstructionInfo, 0).numpy()
        self.stores_release = self.atomics_release = 0
        self._known: dict[Line, tuple[object, ...]] = {}

    def extend(self, listing: Listing) -> None:
        first = len(self.rows)
        lines = listing.lines[first:]
        for line in lines:
            if line not in self._known:
                self._known[line] = _row(line, listing.target, listing.descriptor.wave)
        rows = np.zeros(len(listing), self.rows.dtype)
        rows[:first], rows[first:] = self.rows, [self._known[line] for line in lines]
        for index, traits in idioms.traits(listing, first).items():
            rows["traits"][index] |= traits
        rows["unused"][first:] = [idioms.unused_bytes(listing, index) for index in range(first, len(listing))]
        for line, traits in zip(lines, rows["traits"][first:].tolist(), strict=True):
            self._listen(line, traits)
        self.rows = rows

    def _listen(self, line: Line, traits: int) -> None:
        """Writes need to release only in a space from which some instruction may acquire."""
        spaces = DEVICE | LDS if traits & Trait.FLAT else LDS if line.is_lds else DEVICE
        if line.name in ("s_swappc_b64", "s_setpc_b64"):  # What it calls is not translated yet.
            self.stores_release = DEVICE | LDS
        elif line.action >= Action.LOAD and line.results:
            self.stores_release |= spaces * bool(traits & Trait.SYNC) | DEVICE * bool(traits & Trait.SCOPED)
            self.atomics_release |= spaces * (line.action is Action.ATOMIC)
        self.atomics_release |= self.stores_release


def _row(line: Line, target: Target, wave: int) -> tuple[object, ...]:
    """In the order of `InstructionInfo`'s fields."""
    is_access = line.action >= Action.LOAD
    address = line.role(*_ADDRESS_ROLES) if is_access else 0
    sources = (
        line.reads if line.instruction.pipe in (Pipe.SALU, Pipe.BRANCH) else line.reads & ~EXEC | line.sources
    )
    groups = [list(numbers(mask)) for mask in (address, sources & ~address, line.writes)]
    registers = [number for group in groups for number in group]
    dst = line.role("dst") if line.action is not Action.NOTHING else 0
    traits = _access_traits(line, target) if is_access else _other_traits(line, wave)
    data = line.role("data")
    if traits & Trait.SHUFFLE:
        data = line.role("addr", "src1")
    return (
        *(0, 0, traits, _compared(line), line.action, 0, line.instruction.size, *_channels(line, target)),
        *(len(groups[0]), len(groups[0]) + len(groups[1]), len(registers), dst.bit_count(), data.bit_count()),
        *(0, max(_first(dst), 0), _first(data), _first(line.role("data1")), _limits(line)),
        np.array(registers + [0] * (MAX_OPERANDS - len(registers)), np.uint16),
    )


def _first(mask: int) -> int:
    return next(numbers(mask), -1)


def _channels(line: Line, target: Target) -> tuple[Channel, Channel]:
    """Those of its accesses to device memory and to LDS."""
    if line.is_lds:
        return Channel.LDS, Channel.LDS
    if not line.is_vmem:
        return Channel.UNORDERED, Channel.UNORDERED
    if line.modifiers.get("lds") and line.action is Action.LOAD:
        return Channel.VM, Channel.TO_LDS
    if "vscnt" in target.features:
        return Channel.VM if line.results else Channel.VS, Channel.LDS
    return Channel.VM, Channel.UNORDERED


def _limits(line: Line) -> tuple[int, ...]:
    """How many accesses a wait leaves in each queue."""
    if line.name == "s_wait_idle":
        return 0, 0, 0, 0
    vm, vs, lgkm = (line.modifiers.get(name, NO_WAIT) for name in ("vmcnt", "vscnt", "lgkmcnt"))
    return vm, vs, lgkm, NO_WAIT if lgkm else 0


def _compared(line: Line) -> int:
    if line.name.startswith("s_cbranch_vcc"):
        return 1
    found = _EQUALITY.fullmatch(line.name)
    if not found or any(each.select is not Select.DWORD or each.op_sel for each in line.instruction.operands):
        return 0
    return 0xFFFF if found[2] == "16" else 0xFFFFFFFF


def _other_traits(line: Line, wave: int) -> int:
    name = line.name
    if line.action is Action.CACHE:
        levels = Trait.INVALIDATES_L0 | Trait.INVALIDATES_L1 * line.modifiers.get("sc1", 0)
        return levels if name == "buffer_inv" else _CACHE_TRAITS.get(name, 0)
    if line.instruction.pipe is Pipe.BRANCH:
        return Trait.JUMP
    traits = Trait.SCALAR * (line.is_salu or line.is_smem)
    if not (line.is_valu or line.is_salu or name.startswith(PERMUTES)) or _CHANGES_MODE.match(name):
        return traits
    parts = [line.instruction, line.instruction.partner or line.instruction]
    is_float = re.search(r"_f(32|64)$", name) and not re.search("cvt_(pk|f16|sr)|dual", name)
    return (
        traits
        | Trait.PURE
        | Trait.MOVES * all(_MOVES.match(part.mnemonic) for part in parts)
        | Trait.FLOAT * bool(is_float)
        | Trait.RELATIVE * ("rel" in name.split("_")[1])
        | Trait.ANY_LANE * (name.startswith(_ANY_LANE) or line.is_dpp or line.is_matrix)
        | Trait.SHUFFLE * (wave == 32 and _names_a_lane(line))
    )


def _names_a_lane(line: Line) -> bool:
    if line.name != "v_readlane_b32":
        return line.name == "ds_bpermute_b32"
    lane = line.instruction.operand("src1")
    is_kept = lane is not None and bool(line.results) and not line.results >> Scalar.EXEC
    return (
        is_kept
        and lane is not None
        and (32 <= lane.value < 64 if lane.kind is Kind.CONSTANT else bool(line.role("src1")))
    )


def _access_traits(line: Line, target: Target) -> int:
    name = line.name
    half = Trait.HIGH_HALF if "d16_hi" in name else Trait.LOW_HALF * ("d16" in name and "format" not in name)
    replaces = "xchg" in name or "atomic_swap" in name
    return (
        half
        | _scope(line, target)
        | Trait.SCALAR * line.is_smem
        | Trait.FLAT * (line.instruction.encoding == "FLAT")
        | Trait.SIGNED * bool(re.search("sbyte|sshort|_i8|_i16", name))
        | Trait.LIMITED_BY_M0
        * (line.is_lds and "lds_limit_in_m0" in target.features and bool(line.role("addr")))
        | Trait.REPLACES * replaces
        | Trait.CONVERTS * bool(re.search("_format_|image_store", name))
        | Trait.IMAGE * name.startswith("image_")
        | Trait.COMPARES * idioms.compares(line)
        | Trait.SYNC * (idioms.compares(line) or (replaces and bool(line.results)))
    )


def _scope(line: Line, target: Target) -> int:
    """What its cache bits say, by LLVM's AMDGPU memory model. With slc or nt they mean only "do not keep"."""
    bits = line.modifiers
    if line.action is Action.ATOMIC:
        return Trait.UNCACHED
    if "scope_bits" in target.features and not line.is_smem:
        return Trait.UNCACHED * bits.get("sc1", 0) | Trait.SCOPED * bool(bits.get("sc0") or bits.get("sc1"))
    if line.action is Action.LOAD and bits.get("glc"):
        return Trait.UNCACHED | Trait.SCOPED * (not bits.get("slc"))
    return 0
