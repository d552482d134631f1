"""The wait states that software must insert. A target's table says which rules it has, with their numbers."""

import functools
from collections.abc import Callable, Iterator

from wavetank.code.listing import Action, Line
from wavetank.isa.effects import Access, Operation, Space
from wavetank.isa.instruction import Kind, Select, Special
from wavetank.isa.registers import EXEC, M0, SGPRS, VCC, VGPRS
from wavetank.sanitizer.hazards import agprs
from wavetank.sanitizer.hazards.paths import Paths
from wavetank.sanitizer.hazards.rules import WaitRule
from wavetank.support.errors import ChipError

# What an instruction makes or uses: a set of registers, or else just whether it does.
Registers = Callable[[Line], int]

_MODE, _STATUS, _TRAP_STATUS, _PRIVILEGED_STATE = 1, 2, 3, 4  # Hardware registers.
_VSKIP = 28  # A bit of MODE.
_LANE_READS = (Operation.READ_LANE, Operation.READ_FIRST_LANE)
_LANE_SELECTS = (Operation.READ_LANE, Operation.WRITE_LANE)
_BYTES = ("fp8", "bf8", "fp4")  # Conversions to these fill some bytes of a register.
_LONG_NSA_BYTES = 16
_NSA_OFFSET_BITS = 6


def rules(paths: Paths) -> Iterator[WaitRule]:
    """Those of the target that this code could break."""
    listing = paths.listing
    for key, count in listing.target.numbers("wait_states").items():
        if key in _OTHERS:
            yield _OTHERS[key](count, paths)
        elif key not in _DEPENDENCIES:
            raise ChipError(
                f"{listing.target.name} cannot be checked: there is no rule for its wait states {key!r}"
            )
        elif not (paths.is_compiled and key in _ONLY_BY_HAND):
            what, made, used = _DEPENDENCIES[key]
            if any(map(made, listing.distinct)) and any(map(used, listing.distinct)):
                yield _dependency(what, made, used, count)


def _dependency(what: str, made: Registers, used: Registers, count: int) -> WaitRule:
    made, used = functools.cache(made), functools.cache(used)
    return WaitRule(what, made, lambda first, second, _: count if made(first) & used(second) else 0, count)


def _by_valu(registers: int) -> Registers:
    return lambda line: line.writes & registers if line.is_valu and not line.is_matrix else 0


def _valu_results(line: Line) -> int:
    return line.results if line.is_valu else 0


def _m0_by_salu(line: Line) -> int:
    return line.writes & M0 if line.is_salu else 0


def _hardware_register(line: Line, *names: str) -> int:
    return 1 << (line.modifiers.get("simm16", 0) & 63) if line.name.startswith(names) else 0


def _sets_vskip(line: Line) -> bool:
    """Code that sets all of MODE from a register nearly always leaves this bit as it was."""
    if _hardware_register(line, "s_setreg") != 1 << _MODE:
        return False
    first, width = line.modifiers["simm16"] >> 6 & 31, (line.modifiers["simm16"] >> 11) + 1
    if not first <= _VSKIP < first + width:
        return False
    return width == 1 or bool(line.instruction.reads[0].value >> _VSKIP - first & 1)


def _changed_state(line: Line) -> int:
    """The hardware registers that show a new priority, or a halt."""
    state = 1 << _PRIVILEGED_STATE
    return {"s_setprio": state, "s_sethalt": state | 1 << _STATUS}.get(line.name, 0)


def _wide_data(line: Line) -> int:
    """An image's store has read its data by the time that it has read a descriptor of eight SGPRs."""
    data = line.role("data") if line.is_vmem else 0
    is_slow = line.effects.space is Space.IMAGE and not line.modifiers.get("r128")
    return data if data.bit_count() > 2 and not is_slow else 0


def _zero_flags(line: Line) -> int:
    masks = {Special.VCCZ: VCC, Special.EXECZ: EXEC}
    special = {each.number for each in line.instruction.reads if each.kind is Kind.SPECIAL}
    return sum(mask for code, mask in masks.items() if code in special) if line.is_valu else 0


def _is_message(line: Line) -> bool:
    return line.effects.access is Access.MESSAGE or line.name == "s_ttracedata" or "gds" in line.modifiers


def _is_placed_by_m0(line: Line) -> bool:
    """The manuals' list leaves out a buffer load to LDS."""
    if line.effects.direct_lds:
        return line.effects.space is not Space.BUFFER or line.action is Action.STORE
    return (line.is_salu and line.effects.relative) or (line.is_lds and "addtid" in line.name)


def _scalar_sources(line: Line) -> int:
    """The guide lets a carry through at once, and a select's mask has a rule of its own."""
    if not line.is_valu:
        return 0
    has_carry = line.effects.operation in (Operation.ADD, Operation.SUBTRACT) and line.role("sdst")
    has_mask = has_carry or line.effects.operation is Operation.SELECT
    return (line.role("src0", "src1") if has_mask else line.sources) & ~_zero_flags(line)


def _is_mix_high(line: Line) -> bool:
    return "_mixhi_" in line.name


def _shifted(line: Line) -> int:
    dst = line.instruction.operand("dst")
    if not (line.is_valu and dst):
        return 0
    is_shifted = dst.select is not Select.DWORD or dst.op_sel or _picks_a_byte(line)
    return line.results & VGPRS if is_shifted or (_is_mix_high(line) and _has_half_source(line)) else 0


def _picks_a_byte(line: Line) -> bool:
    """A conversion's third op_sel bit is for its result. Random rounding to fp4 counts in any byte."""
    if line.effects.result not in _BYTES or not line.effects.partial:
        return False
    third = line.instruction.operand("src2")
    is_random = line.effects.result == "fp4" and "_sr_" in line.name
    return bool(is_random or line.modifiers.get("op_sel2") or (third and third.op_sel))


def _has_half_source(line: Line) -> bool:
    """LLVM takes this bit of a mixed instruction for the op_sel of its result."""
    return line.instruction.reads[0].op_sel_hi


def _consumed(line: Line) -> int:
    """To keep a part of a register is to read it."""
    return line.sources | (0 if line.writes_whole else line.results) if line.is_valu else 0


def _merged_into(line: Line) -> int:
    """The destination, if the instruction takes it as a source in which to place a field or a lane."""
    is_field = "_mix" in line.name or line.effects.result in _BYTES
    return (
        line.results
        if (is_field and line.effects.partial) or line.effects.operation is Operation.WRITE_LANE
        else 0
    )


def _swaps_lanes(line: Line) -> bool:
    return line.effects.operation is Operation.SWAP_LANES


def _is_dot(line: Line) -> bool:
    return line.effects.operation is Operation.DOT


def _is_double_matrix(line: Line) -> bool:
    return line.is_matrix and line.effects.type == "f64"


_STORE_DATA = "a VALU instruction overwrites the data of a store of more than 8 bytes"
_SHIFTED = "a VALU instruction uses a result that was moved to a part of its register"
_M0 = "M0 is used just after an SALU instruction wrote it"
# These are in doubt, since code that LLVM compiles or that AMD ships does without them.
_ONLY_BY_HAND = {"mixed_result", "mask_to_select"}

_DEPENDENCIES: dict[str, tuple[str, Registers, Registers]] = {
    "setreg": (
        "a hardware register is used just after s_setreg",
        lambda line: _hardware_register(line, "s_setreg"),
        lambda line: _hardware_register(line, "s_setreg", "s_getreg"),
    ),
    "setreg_to_rfe": (
        "s_rfe follows a write of TRAPSTS",
        lambda line: _hardware_register(line, "s_setreg") == 1 << _TRAP_STATUS,
        lambda line: line.name.startswith("s_rfe"),
    ),
    "state_to_getreg": (
        "the wave's state is read just after it was set",
        _changed_state,
        lambda line: _hardware_register(line, "s_getreg"),
    ),
    "vskip_to_getreg": (
        "MODE is read just after s_setvskip",
        lambda line: line.name == "s_setvskip",
        lambda line: _hardware_register(line, "s_getreg") == 1 << _MODE,
    ),
    "vskip_to_vector": (
        "a vector instruction follows a write of MODE's VSKIP",
        _sets_vskip,
        lambda line: line.is_valu or line.is_vmem or line.is_lds,
    ),
    "sgpr_to_vmem": (
        "a memory instruction reads an SGPR that a VALU instruction has just written",
        _by_valu(SGPRS & ~EXEC),
        lambda line: line.reads if line.is_vmem else 0,
    ),
    "sgpr_to_lane_select": (
        "a lane is selected by an SGPR that a VALU instruction has just written",
        _by_valu(SGPRS),
        lambda line: line.role("src1") if line.effects.operation in _LANE_SELECTS else 0,
    ),
    "vcc_to_div_fmas": (
        "v_div_fmas reads the VCC that a VALU instruction has just written",
        _by_valu(VCC),
        lambda line: VCC if line.name.startswith("v_div_fmas") else 0,
    ),
    "mask_to_zero_flag": (
        "VCCZ or EXECZ is read just after a VALU instruction wrote its mask",
        _by_valu(VCC | EXEC),
        _zero_flags,
    ),
    "vgpr_to_dpp": (
        "DPP reads a VGPR that a VALU instruction has just written",
        _by_valu(VGPRS),
        lambda line: line.role("src0") if line.is_dpp else 0,
    ),
    "exec_to_dpp": (
        "DPP follows a VALU write of EXEC",
        _by_valu(EXEC),
        lambda line: EXEC if line.is_dpp else 0,
    ),
    "store_data": (
        _STORE_DATA,
        lambda line: 0 if line.role("soffset") else _wide_data(line),
        _valu_results,
    ),
    "store_data_with_soffset": (
        f"{_STORE_DATA} (LLVM 22 and older do not guard one with an SGPR offset)",
        lambda line: _wide_data(line) if line.role("soffset") else 0,
        _valu_results,
    ),
    "m0_to_message": (_M0, _m0_by_salu, lambda line: M0 if _is_message(line) else 0),
    "m0_to_address": (_M0, _m0_by_salu, lambda line: M0 if _is_placed_by_m0(line) else 0),
    "exec_to_matrix": (
        "a matrix instruction follows a VALU write of EXEC",
        _by_valu(EXEC),
        lambda line: EXEC if line.is_matrix else 0,
    ),
    "double_matrix_to_fma": (
        "an f64 FMA follows an f64 matrix instruction",
        _is_double_matrix,
        lambda line: line.name in ("v_fma_f64", "v_fmac_f64"),
    ),
    "mask_to_select": (
        "v_cndmask reads a mask that a VALU instruction has just written",
        _by_valu(SGPRS),
        lambda line: line.role("src2") if line.is_valu and line.effects.operation is Operation.SELECT else 0,
    ),
    "exec_to_lane_move": (
        "a lane is read or written just after a VALU write of EXEC",
        _by_valu(EXEC),
        lambda line: EXEC if line.effects.operation in (*_LANE_READS, *_LANE_SELECTS) else 0,
    ),
    "vgpr_to_readlane": (
        "a lane is read from a VGPR that a VALU instruction has just written",
        _by_valu(VGPRS),
        lambda line: line.role("src0") if line.effects.operation in _LANE_READS else 0,
    ),
    "exec_to_lane_swap": (
        "lanes are swapped just after v_cmpx",
        lambda line: (
            line.is_valu and line.effects.operation is Operation.COMPARE and bool(line.writes & EXEC)
        ),
        _swaps_lanes,
    ),
    "trans": (
        "a VALU instruction reads a transcendental result",
        lambda line: line.results if line.is_trans else 0,
        lambda line: line.sources | _merged_into(line) if line.is_valu and not line.is_trans else 0,
    ),
    "shifted_result": (_SHIFTED, _shifted, _consumed),
    "mixed_result": (_SHIFTED, lambda line: line.results if _is_mix_high(line) else 0, _consumed),
    "nsa_to_buffer": (
        "a buffer instruction with bit 1 or 2 in its offset follows a long image instruction (NSAtoVMEMBug)",
        lambda line: line.effects.space is Space.IMAGE and line.instruction.size >= _LONG_NSA_BYTES,
        lambda line: (
            line.is_vmem
            and line.effects.space is Space.BUFFER
            and bool(line.modifiers.get("offset", 0) & _NSA_OFFSET_BITS)
        ),
    ),
    **agprs.DEPENDENCIES,
}


def _dot(count: int, paths: Paths) -> WaitRule:
    """Only the same instruction's accumulator is forwarded. A later dot product's result takes over."""

    def needs(first: Line, second: Line, _: int) -> int:
        if not (second.is_valu or second.is_vmem or second.is_lds):
            return 0
        used = second.role("src0", "src1") if second.name == first.name else second.sources | second.results
        return count if first.results & used else 0

    def notes(first: Line, line: Line, _: int) -> int | None:
        return None if _is_dot(line) and line.results & first.results else 0

    return WaitRule("the result of a dot product is used", _is_dot, needs, count, notes)


def _vgpr_to_matrix(count: int, paths: Paths) -> WaitRule:
    """Tensile's kernels count on a matrix instruction between to hold the next one up for its passes."""
    has_matrices = any(line.is_matrix for line in paths.listing.distinct)
    starts, is_unified = (
        _by_valu(VGPRS if has_matrices else 0),
        paths.listing.target.has("unified_register_file"),
    )

    def needs(first: Line, second: Line, _: int) -> int:
        read = second.sources | (second.results if second.effects.sparse else 0)
        return count if second.is_matrix and first.results & read & VGPRS else 0

    return WaitRule(
        "a matrix instruction reads a VGPR that a VALU instruction has just written",
        lambda line: starts(line) and (is_unified or not agprs.written(line)),
        needs,
        count,
        lambda first, line, _: None if line.is_matrix and paths.is_compiled else 0,
    )


def _sgpr_to_valu(count: int, paths: Paths) -> WaitRule:
    """Once the SALU has read the SGPRs and replaced them, it is the SALU's value that is read."""

    def notes(first: Line, line: Line, _: int) -> int | None:
        return None if line.is_salu and not first.writes & SGPRS & ~(line.sources & line.results) else 0

    what = "a VALU instruction reads an SGPR that another has just written"
    return _dependency(what, _by_valu(SGPRS), _scalar_sources, count)._replace(notes=notes)


def _vgpr_to_lane_swap(count: int, paths: Paths) -> WaitRule:
    """AMD's kernels in aiter leave one wait state less between two swaps."""
    has_swaps = any(map(_swaps_lanes, paths.listing.distinct))

    def needs(first: Line, second: Line, _: int) -> int:
        is_read = _swaps_lanes(second) and first.results & second.sources
        return count - (paths.is_compiled and _swaps_lanes(first)) if is_read else 0

    what = "lanes are swapped in a VGPR that a VALU instruction has just written"
    return WaitRule(what, _by_valu(VGPRS if has_swaps else 0), needs, count)


def _past(kind: Callable[[Line], bool], noun: str, count: int, paths: Paths) -> WaitRule:
    """The hardware inserts these wait states itself, unless an instruction of that kind stands between."""

    def needs(first: Line, second: Line, is_past: int) -> int:
        is_read = (second.is_vmem or second.is_lds) and first.results & second.sources & VGPRS
        return count if is_past and is_read else 0

    return WaitRule(
        f"a memory instruction reads a VALU result, with only {noun} between",
        _by_valu(VGPRS if any(map(kind, paths.listing.distinct)) else 0),
        needs,
        count,
        lambda first, line, _: kind(line) or None,
    )


def _float_atomic(count: int, paths: Paths) -> WaitRule:
    return WaitRule(
        "s_denorm_mode follows a float atomic (FPAtomicToDenormModeHazard)",
        lambda line: line.is_vmem and line.action is Action.ATOMIC and line.effects.is_float,
        lambda first, second, _: count if second.name == "s_denorm_mode" else 0,
        count,
        lambda first, line, _: None if line.is_valu or line.effects.operation is Operation.WAIT else 0,
    )


_OTHERS: dict[str, Callable[[int, Paths], WaitRule]] = {
    "dot": _dot,
    "sgpr_to_valu": _sgpr_to_valu,
    "vgpr_to_lane_swap": _vgpr_to_lane_swap,
    "vgpr_to_matrix": _vgpr_to_matrix,
    "vgpr_past_double_matrix": functools.partial(_past, _is_double_matrix, "an f64 matrix instruction"),
    "vgpr_past_agpr_move": functools.partial(_past, agprs.is_move, "a move of an AGPR"),
    "float_atomic_to_denorm_mode": _float_atomic,
}
