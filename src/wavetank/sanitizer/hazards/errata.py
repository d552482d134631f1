"""Errata, from LLVM's GCNHazardRecognizer and Mesa's compiler. Each is a feature of its targets."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa import Kind, Target
from wavetank.isa.effects import Control, Operation, Space
from wavetank.isa.registers import EXEC, SGPRS
from wavetank.sanitizer.hazards import forwarding
from wavetank.sanitizer.hazards.dependencies import Waits
from wavetank.sanitizer.hazards.rules import Erratum, Hazard

_BAD_BRANCH = 0x3F
_BRANCHES = (Control.BRANCH, Control.CONDITIONAL_BRANCH)


def rules(listing: Listing) -> Iterator[Erratum]:
    wanted = _SEQUENCES | (_IN_WAVE64 if listing.descriptor.wave == 64 else {})
    return (make(listing.target) for feature, make in wanted.items() if listing.target.has(feature))


def single_instructions(listing: Listing) -> Iterator[Hazard]:
    for feature, (is_hit, message, fix) in _SINGLES.items():
        if listing.target.has(feature) and (hit := {x for x in listing.distinct if is_hit(x, listing)}):
            text = message.format(listing.target.name)
            yield from (Hazard(n, n, text, fix) for n, line in enumerate(listing.lines) if line in hit)


def _drains(line: Line, *counters: str) -> bool:
    return line.action is Action.WAIT and {line.effects.waits.get(counter) for counter in counters} == {0}


def _vcmpx_permlane(target: Target) -> Erratum:
    has_nop = target.has("v_nop_is_issued")
    return Erratum(
        "v_permlane follows a v_cmpx (VcmpxPermlaneHazard)",
        lambda line: (
            line.is_valu and line.effects.operation is Operation.COMPARE and bool(line.writes & EXEC)
        ),
        lambda _, line: line.name.startswith("v_permlane"),
        lambda _, line: not line.is_valu or (line.name == "v_nop" and not has_nop),
        f"Put {'v_nop' if has_nop else 'a VALU instruction other than v_nop'} between the two.",
    )


class _Unread(NamedTuple):
    sgprs: int
    counters: tuple[str, ...]  # Those that show when the instruction is done.


def _vmem_to_scalar_write(target: Target) -> Erratum:
    waits = Waits(target)

    def starts(line: Line) -> _Unread | None:
        is_access = (line.is_vmem or line.is_lds) and line.reads & SGPRS
        return _Unread(line.reads & SGPRS, line.effects.counters) if is_access else None

    def after(unread: _Unread, line: Line) -> _Unread | None:
        is_done = _drains(line, *unread.counters) or _drains(line, "vmcnt", "lgkmcnt", "expcnt")
        return None if line.is_valu or is_done or "vm_vsrc" in waits.stated(line) else unread

    return Erratum(
        "an SGPR is overwritten before a memory instruction has read it (VMEMtoScalarWriteHazard)",
        starts,
        lambda unread, line: (line.is_salu or line.is_smem) and line.results & unread.sgprs,
        after,
        "Put s_waitcnt_depctr 0xffe3, or a VALU instruction, between the two.",
    )


def _smem_to_vector_write(target: Target) -> Erratum:
    def after(sgprs: int, line: Line) -> int:
        is_alu = line.is_salu and line.instruction.encoding != "SOPP"
        return 0 if is_alu or _drains(line, "lgkmcnt") else sgprs

    return Erratum(
        "a VALU instruction overwrites an SGPR that a scalar load has yet to read (SMEMtoVectorWriteHazard)",
        lambda line: line.sources if line.is_smem else 0,
        lambda sgprs, line: line.is_valu and line.writes & sgprs,
        after,
        "Put s_mov_b32 null, 0 between the two.",
    )


def _vcmpx_exec_war(target: Target) -> Erratum:
    waits = Waits(target)

    def after(_: bool, line: Line) -> bool:
        writes_sgpr = line.is_valu and (line.writes & SGPRS or line.instruction.operand("sdst"))
        return not writes_sgpr and "sa_sdst" not in waits.stated(line)

    return Erratum(
        "a VALU instruction writes EXEC after a scalar one read it (VcmpxExecWARHazard)",
        lambda line: line.is_salu and bool(line.reads & EXEC),
        lambda _, line: line.is_valu and line.writes & EXEC,
        after,
        "Put s_waitcnt_depctr 0xfffe between the two.",
    )


class _LastAccess(NamedTuple):
    is_lds: bool
    has_branched: bool = False


def _lds_branch_vmem(target: Target) -> Erratum:
    def starts(line: Line) -> _LastAccess | None:
        is_access = line.is_lds or (
            line.is_vmem and not (line.effects.direct_lds or line.effects.space is Space.FLAT)
        )
        return _LastAccess(line.is_lds) if is_access else None

    def after(last: _LastAccess, line: Line) -> _LastAccess | None:
        if line.is_lds or line.is_vmem or _drains(line, "vscnt"):
            return None
        return last._replace(has_branched=True) if line.effects.control in _BRANCHES else last

    return Erratum(
        "only a branch stands between an LDS and a vector memory instruction (LdsBranchVmemWARHazard)",
        starts,
        lambda last, line: last.has_branched and starts(line) == _LastAccess(not last.is_lds),
        after,
        "Put s_waitcnt_vscnt null, 0 between the two.",
    )


def _wmma(target: Target) -> Erratum:
    def factors(line: Line) -> int:
        """A sparse instruction has the indices of A where others have C."""
        return line.role("src0", "src1") | (line.role("src2") if line.effects.sparse else 0)

    return Erratum(
        "a WMMA takes the result of the one before as A or B",
        lambda line: line.results if line.is_matrix else 0,
        lambda result, line: line.is_matrix and factors(line) & result,
        lambda result, line: 0 if line.is_valu else result,
        "Put v_nop between the two.",
    )


_SEQUENCES: dict[str, Callable[[Target], Erratum]] = {
    "vcmpx_permlane_hazard": _vcmpx_permlane,
    "vmem_to_scalar_write_hazard": _vmem_to_scalar_write,
    "smem_to_vector_write_hazard": _smem_to_vector_write,
    "vcmpx_exec_war_hazard": _vcmpx_exec_war,
    "lds_branch_vmem_war_hazard": _lds_branch_vmem,
    "valu_trans_use_hazard": forwarding.trans_use,
    "wmma_hazard": _wmma,
}
_IN_WAVE64: dict[str, Callable[[Target], Erratum]] = {
    "valu_partial_forwarding_hazard": forwarding.partial_forwarding,
    "valu_mask_write_hazard": forwarding.mask_write,
}


def _shifts_by_last_vgpr(line: Line, listing: Listing) -> bool:
    if not (line.is_valu and line.effects.operation is Operation.SHIFT and line.effects.type[1:] == "64"):
        return False
    amount = line.instruction.reads[0]
    return amount.kind is Kind.VGPR and amount.number == listing.descriptor.vgprs - 1


_SINGLES: dict[str, tuple[Callable[[Line, Listing], object], str, str]] = {
    "offset_3f_bug": (
        lambda line, _: line.effects.control in _BRANCHES and line.modifiers.get("simm16") == _BAD_BRANCH,
        "a branch by 0x3f dwords goes wrong on {} (Offset3fBug)",
        "Put s_nop 0 after the branch.",
    ),
    "inst_fwd_prefetch_bug": (
        lambda line, _: line.name == "s_inst_prefetch",
        "s_inst_prefetch can hang {} (InstFwdPrefetchBug)",
        "Remove it.",
    ),
    "flat_segment_offset_bug": (
        lambda line, _: line.instruction.encoding == "FLAT" and line.modifiers.get("offset"),
        "{} ignores a flat offset in device memory (FlatSegmentOffsetBug)",
        "Add the offset to the address, or use a global instruction.",
    ),
    "mfma_inline_literal_bug": (
        lambda line, _: line.is_matrix and not line.role("src2"),
        "a matrix instruction with a constant as C goes wrong on {} (MFMAInlineLiteralBug)",
        "Write the constant to AGPRs first.",
    ),
    "shift64_high_reg_bug": (
        _shifts_by_last_vgpr,
        "a 64-bit shift by the kernel's last VGPR goes wrong on {} (Shift64HighRegBug)",
        "Keep the amount in another register, or allocate more VGPRs.",
    ),
}
