"""Errata, from LLVM's GCNHazardRecognizer and Mesa's notes on the ISA. Each is a feature of its targets."""

import re
from collections.abc import Callable, Iterator

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.instruction import Pipe
from wavetank.isa.registers import EXEC, M0, SGPRS, VCC, VGPRS
from wavetank.sanitizer.hazards.rules import UNTIL_ENDED, Hazard, Rule, broken, violations

# The fields of s_waitcnt_depctr.
_SALU_RESULTS, _MEMORY_SOURCES, _VALU_RESULTS = 0x0001, 0x001C, 0xF000
_WAIT_FOR_VALU = "Put s_waitcnt_depctr 0x0fff before the use."
_BAD_BRANCH = 0x3F
_AFTER_ATOMIC = 3  # Wait states before s_denorm_mode.
# How many VALU instructions may stand between, and the hazard still hold.
_TRANS_VALUS, _TRANS_OTHERS = 5, 1
_AROUND_EXEC, _BEFORE_USE = 2, 4
_ONE_TRANS = 16  # A distance counts transcendentals above the other instructions.
# How far the search goes.
_MASK_LOOKAHEAD = 3
_MOST_BRANCHES = 8


def find(listing: Listing) -> Iterator[Hazard]:
    target = listing.target
    for feature, rule in _PAIRS.items():
        if target.has(feature):
            yield from broken(listing, rule)
    for feature, (is_hit, message, fix) in _SINGLES.items():
        if target.has(feature):
            text = message.format(target.name)
            yield from (Hazard(n, n, text, fix) for n, line in enumerate(listing.lines) if is_hit(line))
    for feature, search in _IN_WAVE64.items():
        if target.has(feature) and listing.descriptor.wave == 64:
            yield from search(listing)


def _waits_for(line: Line, field: int) -> bool:
    return line.name == "s_waitcnt_depctr" and not line.modifiers.get("simm16", 0) & field


def _drains(line: Line, *counters: str) -> bool:
    return line.action is Action.WAIT and all(line.modifiers.get(counter) == 0 for counter in counters)


def _erratum(
    what: str,
    starts: Callable[[Line], object],
    hits: Callable[[Line, Line], object],
    ends: Callable[[Line, Line], object],
    remedy: str,
) -> Rule:
    """A hazard that lasts until some instruction ends it."""
    return Rule(
        what,
        starts,
        lambda first, second, _: bool(hits(first, second)),
        UNTIL_ENDED,
        lambda first, line, _: ends(first, line),
        lambda line: 0,
        remedy,
    )


def _has_read_its_sgprs(first: Line, line: Line) -> bool:
    counter = "lgkmcnt" if first.is_lds else "vmcnt" if first.results else "vscnt"
    all_counters = _drains(line, "vmcnt", "lgkmcnt")
    return line.is_valu or _waits_for(line, _MEMORY_SOURCES) or _drains(line, counter) or all_counters


def _space(line: Line) -> int:
    is_vmem = line.is_vmem and line.instruction.encoding != "FLAT"
    return 1 if line.is_lds else 2 * is_vmem


def _is_branch(line: Line) -> bool:
    return line.name.startswith(("s_branch", "s_cbranch"))


def _is_real_valu(line: Line) -> bool:
    return line.is_valu and line.name != "v_nop"


def _feeds(first: Line, second: Line) -> bool:
    """The two halves of a VGPR count as registers of their own."""
    result = first.instruction.operand("dst")
    if not (result and second.sources & first.results & VGPRS):
        return False
    if (
        not first.name.endswith("f16")
        or "16" not in second.name.rpartition("_")[2]
        or second.instruction.encoding == "VOP3P"
    ):
        return True
    return any(
        each.number == result.number and each.op_sel == result.op_sel for each in second.instruction.reads
    )


def _ends_forwarding(line: Line) -> bool:
    return line.is_vmem or line.is_lds or _waits_for(line, _VALU_RESULTS)


_PAIRS = {
    "vcmpx_permlane_hazard": _erratum(
        "v_permlane follows a v_cmpx (VcmpxPermlaneHazard)",
        lambda line: line.name.startswith("v_cmpx"),
        lambda first, second: second.name.startswith("v_permlane"),
        lambda first, line: _is_real_valu(line),
        "Put a VALU instruction other than v_nop between the two.",
    ),
    "vmem_to_scalar_write_hazard": _erratum(
        "an SGPR is overwritten before a memory instruction has read it (VMEMtoScalarWriteHazard)",
        lambda line: line.is_vmem or line.is_lds,
        lambda first, second: (
            (second.is_salu or second.is_smem)
            and second.results & first.reads & SGPRS
            and first.action is not Action.CACHE
        ),
        _has_read_its_sgprs,
        "Put s_waitcnt_depctr 0xffe3, or a VALU instruction, between the two.",
    ),
    "smem_to_vector_write_hazard": _erratum(
        "a VALU instruction overwrites an SGPR that a scalar load has yet to read (SMEMtoVectorWriteHazard)",
        lambda line: line.is_smem,
        lambda first, second: second.is_valu and second.results & first.sources,
        lambda first, line: _drains(line, "lgkmcnt") or line.is_salu,
        "Put s_mov_b32 null, 0 between the two.",
    ),
    "vcmpx_exec_war_hazard": _erratum(
        "a VALU instruction writes EXEC after a scalar one read it (VcmpxExecWARHazard)",
        lambda line: line.is_salu and line.reads & EXEC,
        lambda first, second: second.is_valu and second.writes & EXEC,
        lambda first, line: (
            _waits_for(line, _SALU_RESULTS)
            or (line.is_valu and (line.writes & SGPRS or line.instruction.operand("sdst")))
        ),
        "Put s_waitcnt_depctr 0xfffe between the two.",
    ),
    "lds_branch_vmem_war_hazard": Rule(
        "only a branch stands between an LDS and a vector memory instruction (LdsBranchVmemWARHazard)",
        _space,
        lambda first, second, branches: UNTIL_ENDED * (branches > 0 and _space(second) == 3 - _space(first)),
        UNTIL_ENDED,
        lambda first, line, branches: _space(line) or _drains(line, "vscnt") or branches > _MOST_BRANCHES,
        _is_branch,
        "Put s_waitcnt_vscnt null, 0 between the two.",
    ),
    "fp_atomic_to_denorm_mode_hazard": Rule(
        "s_denorm_mode follows a float atomic",
        lambda line: line.is_vmem and re.search("atomic_f(min|max|cmp)", line.name),
        lambda first, second, _: _AFTER_ATOMIC * (second.name == "s_denorm_mode"),
        _AFTER_ATOMIC,
        lambda first, line, _: line.is_valu or line.action is Action.WAIT,
    ),
    "valu_trans_use_hazard": Rule(
        "a VALU instruction reads a transcendental result too soon (VALUTransUseHazard)",
        lambda line: line.is_trans,
        lambda first, second, _: UNTIL_ENDED * (second.is_valu and _feeds(first, second)),
        (_TRANS_OTHERS + 1) * _ONE_TRANS,
        lambda first, line, distance: (
            _ends_forwarding(line) or distance % _ONE_TRANS + line.is_valu > _TRANS_VALUS
        ),
        lambda line: line.is_valu + _ONE_TRANS * line.is_trans,
        _WAIT_FOR_VALU,
    ),
    "wmma_hazard": _erratum(
        "a WMMA takes the result of the one before as A or B",
        lambda line: line.is_matrix,
        lambda first, second: second.is_matrix and second.role("src0", "src1") & first.results,
        lambda first, line: line.is_valu,
        "Put v_nop between the two.",
    ),
}

_SINGLES: dict[str, tuple[Callable[[Line], object], str, str]] = {
    "offset_3f_bug": (
        lambda line: _is_branch(line) and line.modifiers.get("simm16") == _BAD_BRANCH,
        "a branch by 0x3f dwords goes wrong on {} (Offset3fBug)",
        "Put s_nop 0 after the branch.",
    ),
    "inst_fwd_prefetch_bug": (
        lambda line: line.name == "s_inst_prefetch",
        "s_inst_prefetch can hang {} (InstFwdPrefetchBug)",
        "Remove it.",
    ),
    "flat_segment_offset_bug": (
        lambda line: line.instruction.encoding == "FLAT" and line.modifiers.get("offset"),
        "{} ignores a flat offset in device memory (FlatSegmentOffsetBug)",
        "Add the offset to the address, or use a global instruction.",
    ),
}


def _partial_forwarding(listing: Listing) -> Iterator[Hazard]:
    """One source was written before an SALU write of EXEC, and one after it."""
    recent: list[int] = []  # The VALU instructions of a straight run, and its writes of EXEC.
    for index in listing.in_order:
        line = listing.lines[index]
        if _ends_forwarding(line) or line.instruction.pipe is Pipe.BRANCH:
            recent = []
        elif line.is_valu or (line.is_salu and line.writes & EXEC):
            is_whole = line.is_valu and "16" not in line.name
            if is_whole and (first := _forwarded(listing, line.sources & VGPRS, recent)) is not None:
                message = "sources written on both sides of a write of EXEC (VALUPartialForwardingHazard)"
                yield Hazard(first, index, f"a VALU instruction reads {message}", _WAIT_FOR_VALU)
            recent = [*recent[-2 * (_AROUND_EXEC + _BEFORE_USE) :], index]


def _forwarded(listing: Listing, sources: int, recent: list[int]) -> int | None:
    newest, between, has_exec = None, 0, False  # Going back: VALU instructions since the last source's write.
    for index in reversed(recent):
        line = listing.lines[index]
        if not line.is_valu:
            has_exec = newest is not None
        elif line.results & sources and has_exec:
            return index
        elif line.results & sources and newest is None:
            newest, between = index, 0
        else:
            between += 1
            if between > (_BEFORE_USE if newest is None else _AROUND_EXEC):
                break
        sources &= ~line.results
    return None


def _mask_of(line: Line) -> int:
    if line.name.startswith("v_div_fmas"):
        return VCC
    return line.role("src2") if re.match(r"v_(cndmask|\w+_co_ci_)", line.name) else 0


def _settles_mask(line: Line) -> bool:
    has_literal = any(operand.literal for operand in line.instruction.reads)
    return _waits_for(line, _SALU_RESULTS) or (
        line.is_valu and bool(line.reads & SGPRS & ~EXEC or has_literal)
    )


def _mask_writes(listing: Listing) -> Iterator[Hazard]:
    """A VALU instruction reads a mask, and SALU ones then write and read it."""
    rule = _erratum(
        "",
        lambda line: line.is_valu and _mask_of(line) & SGPRS,
        lambda first, second: second.is_salu and second.results & _mask_of(first) & ~EXEC & ~M0,
        lambda first, line: _settles_mask(line),
        "",
    )
    for first, writer, _, _ in violations(listing, rule):
        index: int | None = writer
        for _ in range(_MASK_LOOKAHEAD):
            if (
                index is None
                or (index := listing.following(index)) is None
                or _settles_mask(listing.lines[index])
            ):
                break
            line = listing.lines[index]
            if line.is_salu and line.reads & listing.lines[writer].results:
                message = "a lane mask is overwritten and read by the SALU (VALUMaskWriteHazard)"
                yield Hazard(first, writer, message, "Put s_waitcnt_depctr 0xfffe after the write.")
                break


_IN_WAVE64 = {"valu_partial_forwarding_hazard": _partial_forwarding, "valu_mask_write_hazard": _mask_writes}
