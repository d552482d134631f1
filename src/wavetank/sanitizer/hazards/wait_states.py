"""The wait states that software must insert. A target's tables say which rules it has, with their numbers."""

import functools
from collections.abc import Callable, Iterator

from wavetank.chips import Chip
from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.instruction import Kind, Select, Special
from wavetank.isa.registers import EXEC, M0, SGPRS, VCC, VGPRS
from wavetank.isa.targets import Table
from wavetank.sanitizer.hazards.rules import Hazard, Rule, broken
from wavetank.support.errors import ChipError

_HARDWARE_REGISTER = 63  # The bits of s_setreg's immediate that name it.
_READS_LANE = ("v_readlane_b32", "v_readfirstlane_b32")

Registers = Callable[[Line], int]


def find(listing: Listing, chip: Chip) -> Iterator[Hazard]:
    target = listing.target
    for key, count in target.numbers("wait_states").items():
        if key == "dot":
            yield from broken(listing, _dot_rule(count))
        elif key in _DEPENDENCIES:
            what, made, used = _DEPENDENCIES[key]
            if any(map(used, listing.distinct)):
                yield from broken(listing, _dependency(what, made, used, count))
        else:
            raise ChipError(f"{target.name} cannot be checked: there is no rule for its wait states {key!r}")
    if target.has("mfma"):
        for rule in _Matrices(target.table("mfma_wait_states"), chip).rules():
            yield from broken(listing, rule)


def _dependency(what: str, made: Registers, used: Registers, count: int) -> Rule:
    made, used = functools.cache(made), functools.cache(used)
    return Rule(what, made, lambda first, second, _: count * bool(made(first) & used(second)), count)


def _by_valu(registers: int) -> Registers:
    return lambda line: line.writes & registers if line.is_valu and not line.is_matrix else 0


def _hardware_register(line: Line, *names: str) -> int:
    return 1 << (line.modifiers.get("simm16", 0) & _HARDWARE_REGISTER) if line.name.startswith(names) else 0


def _wide_data(line: Line) -> int:
    """A buffer store with an SGPR offset reads its data in time."""
    data = line.role("data") if line.is_vmem and not line.role("soffset") else 0
    return data if data.bit_count() > 2 else 0


def _zero_flags(line: Line) -> int:
    masks = {Special.VCCZ: VCC, Special.EXECZ: EXEC}
    special = {each.number for each in line.instruction.reads if each.kind is Kind.SPECIAL}
    return sum(mask for code, mask in masks.items() if code in special) * line.is_valu


def _needs_m0(line: Line) -> int:
    is_direct = line.is_vmem and line.modifiers.get("lds")
    return M0 * bool(is_direct or line.name.startswith("s_movrel") or (line.is_lds and "addtid" in line.name))


def _shifted(line: Line) -> int:
    dst = line.instruction.operand("dst")
    is_shifted = line.is_valu and dst and (dst.select is not Select.DWORD or dst.op_sel)
    return line.results & VGPRS if is_shifted else 0


def _is_dot(line: Line) -> bool:
    return line.name.startswith("v_dot")


_DEPENDENCIES: dict[str, tuple[str, Registers, Registers]] = {
    "setreg": (
        "a hardware register is used just after s_setreg",
        lambda line: _hardware_register(line, "s_setreg"),
        lambda line: _hardware_register(line, "s_setreg", "s_getreg"),
    ),
    "sgpr_to_vmem": (
        "a memory instruction reads an SGPR that a VALU instruction has just written",
        _by_valu(SGPRS & ~EXEC),
        lambda line: line.sources * line.is_vmem,
    ),
    "sgpr_to_lane_select": (
        "a lane is selected by an SGPR that a VALU instruction has just written",
        _by_valu(SGPRS),
        lambda line: line.role("src1") * (line.name in ("v_readlane_b32", "v_writelane_b32")),
    ),
    "vcc_to_div_fmas": (
        "v_div_fmas reads the VCC that a VALU instruction has just written",
        _by_valu(VCC),
        lambda line: VCC * line.name.startswith("v_div_fmas"),
    ),
    "mask_to_zero_flag": (
        "VCCZ or EXECZ is read just after a VALU instruction wrote its mask",
        _by_valu(VCC | EXEC),
        _zero_flags,
    ),
    "vgpr_to_dpp": (
        "DPP reads a VGPR that a VALU instruction has just written",
        _by_valu(VGPRS),
        lambda line: line.role("src0") * line.is_dpp,
    ),
    "exec_to_dpp": ("DPP follows a VALU write of EXEC", _by_valu(EXEC), lambda line: EXEC * line.is_dpp),
    "store_data": (
        "a VALU instruction overwrites the data of a store of more than 8 bytes",
        _wide_data,
        _by_valu(VGPRS),
    ),
    "m0": (
        "M0 is used just after an SALU instruction wrote it",
        lambda line: line.writes & M0 * line.is_salu,
        _needs_m0,
    ),
    "vgpr_to_matrix": (
        "a matrix instruction reads a VGPR that a VALU instruction has just written",
        lambda line: 0 if _is_dot(line) else _by_valu(VGPRS)(line),
        lambda line: line.sources * line.is_matrix,
    ),
    "exec_to_matrix": (
        "a matrix instruction follows a VALU write of EXEC",
        _by_valu(EXEC),
        lambda line: EXEC * line.is_matrix,
    ),
    "double_matrix_to_fma": (
        "an f64 FMA follows an f64 matrix instruction",
        lambda line: line.is_matrix and "f64" in line.name,
        lambda line: line.name in ("v_fma_f64", "v_fmac_f64"),
    ),
    "sgpr_to_valu": (
        "a VALU instruction reads an SGPR that another has just written",
        _by_valu(SGPRS),
        # The guide lets a carry or a select's mask through at once.
        lambda line: line.role("src0", "src1") * line.is_valu,
    ),
    "exec_to_lane_move": (
        "a lane is read or written just after a VALU write of EXEC",
        _by_valu(EXEC),
        lambda line: EXEC * (line.name in (*_READS_LANE, "v_writelane_b32")),
    ),
    "vgpr_to_readlane": (
        "a lane is read from a VGPR that a VALU instruction has just written",
        _by_valu(VGPRS),
        lambda line: line.role("src0") * (line.name in _READS_LANE),
    ),
    "trans": (
        "a VALU instruction reads a transcendental result",
        lambda line: line.results * line.is_trans,
        lambda line: line.sources * (line.is_valu and not line.is_trans),
    ),
    "shifted_result": (
        "a VALU instruction reads a result that SDWA or op_sel has moved",
        _shifted,
        lambda line: line.sources * line.is_valu,
    ),
}


def _dot_rule(count: int) -> Rule:
    def needs(first: Line, second: Line, distance: int) -> int:
        if second.is_matrix or not (second.is_valu or second.action >= Action.RETURN):
            return 0
        used = second.role("src0", "src1") if second.name == first.name else second.sources | second.results
        return count * bool(first.results & used)

    def ends(first: Line, line: Line, distance: int) -> bool:
        return _is_dot(line) and bool(line.results & first.results)

    return Rule("the result of a dot product is used", _is_dot, needs, count, ends)


class _Matrices:
    def __init__(self, table: Table[str], chip: Chip) -> None:
        self._table, self._cycles = table, chip.matrix_cycles

    def _number(self, key: str) -> int:
        return int(self._table[key])

    def rules(self) -> list[Rule]:
        def replaces(first: Line, line: Line, distance: int) -> bool:
            return line.is_matrix and bool(line.results & first.results)

        def reads_c(first: Line, line: Line, distance: int) -> bool:
            return line.is_matrix and bool(line.role("src2") & first.role("src2"))

        def is_known(line: Line) -> bool:
            return line.is_matrix and line.name in self._cycles

        longest = max((cycles for cycles, _ in self._cycles.values()), default=0) // self._number(
            "pass_cycles"
        )
        reach = longest + self._number("matrix_result")
        overwrites = "the accumulator that a matrix instruction still reads is overwritten"
        return [
            Rule("the result of a matrix instruction is used", is_known, self._result, reach, replaces),
            Rule(overwrites, is_known, self._overwrite, reach, reads_c),
        ]

    def _passes(self, line: Line) -> int:
        return self._cycles[line.name][0] // self._number("pass_cycles")

    def _is_single(self, line: Line) -> bool:
        return "single_result" in self._table and line.name.endswith("_f32")

    def _result(self, first: Line, second: Line, distance: int) -> int:
        result = first.results
        if not result & (second.sources | second.results):
            return 0
        if "f64" in first.name:
            counts = self._table["double_4x4" if "_4x4" in first.name else "double_16x16"]
            source, memory, overlapping, same = map(int, counts.split(","))
            if "f64" not in second.name:
                overlapping = same = 0
        else:
            unit, passes = "single" if self._is_single(first) else "matrix", self._passes(first)
            source = memory = passes + self._number(f"{unit}_result")
            overlapping = passes + self._number(f"{unit}_accumulator")
            same = self._number("two_pass_accumulator") if passes == 2 else 0
            if self._is_single(first) and not self._is_single(second):
                overlapping = 0
        if not second.is_matrix:
            return int(memory if not second.is_valu and second.sources & result else source)
        accumulator = second.results if second.name.startswith("v_smfmac") else second.role("src2")
        if second.sources & ~accumulator & result:
            return int(source)
        return int(same if accumulator == result else overlapping * bool(accumulator & result))

    def _overwrite(self, first: Line, second: Line, distance: int) -> int:
        if (
            second.is_matrix
            or "f64" in first.name
            or self._is_single(first)
            or first.name.startswith("v_smfmac")
        ):
            return 0
        is_overwritten = second.results & first.role("src2") & ~first.results
        return self._passes(first) + self._number("matrix_overwrite_c") if is_overwritten else 0
