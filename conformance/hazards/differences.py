"""Where we differ from LLVM 22 on purpose. docs/hazards.md lists the same, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from conformance.hazards.comparison import Extra, Miss
from conformance.hazards.mir import LABEL
from wavetank.code.listing import Line
from wavetank.isa.effects import Operation, Space
from wavetank.isa.registers import EXEC, M0, NUMBERED_SGPRS, SGPRS, VCC, VGPRS

CDNA3_ON, GFX11 = ("gfx942", "gfx950"), ("gfx1100", "gfx1151")
CDNA = ("gfx908", "gfx90a", *CDNA3_ON)
BEFORE_RDNA = ("gfx803", "gfx900", *CDNA)
# The fields of s_waitcnt_depctr.
SALU_RESULTS, VCC_RESULTS, MEMORY_SOURCES, SGPR_RESULTS, VGPR_RESULTS = 0x1, 0x2, 0x1C, 0xE00, 0xF000

Covers = Callable[[Any], object]


class Difference(NamedTuple):
    name: str
    targets: tuple[str, ...]
    covers: Covers  # Its docstring gives the reason, with the source.


LAXER: list[Difference] = []
STRICTER: list[Difference] = []


def listed(table: list[Difference], name: str, *targets: str) -> Callable[[Covers], Covers]:
    def add(covers: Covers) -> Covers:
        table.append(Difference(name, targets, covers))
        return covers

    return add


def reason(disagreement: Miss | Extra) -> Difference | None:
    table, target = LAXER if isinstance(disagreement, Miss) else STRICTER, disagreement.machine.target
    return next((each for each in table if target in each.targets and each.covers(disagreement)), None)


def _near(miss: Miss, reach: int) -> list[Line]:
    """What an s_nop of LLVM's could be for."""
    lines = zip(miss.before, miss.distances, strict=True)
    return [line for line, distance in lines if distance <= reach] if "S_NOP" in miss.guard else []


def _waits(miss: Miss, *fields: int) -> bool:
    name, *_, bits = miss.guard.split()
    return name == "S_WAITCNT_DEPCTR" and any(not int(bits) & field for field in fields)


@listed(LAXER, "EXEC before memory", *BEFORE_RDNA)
def _(miss):
    """The manuals ask for wait states only after an SGPR, and Mesa puts none after v_cmpx."""
    return miss.second.is_vmem and any(x.is_valu and x.writes & EXEC for x in _near(miss, 5))


@listed(LAXER, "M0 before a buffer load to LDS", "gfx900", *CDNA)
def _(miss):
    """The manuals list every other access that M0 places. They leave this one out, as Mesa does."""
    effects = miss.second.effects
    return effects.direct_lds and effects.space is Space.BUFFER and any(x.writes & M0 for x in _near(miss, 1))


@listed(LAXER, "DPP's other operands", *BEFORE_RDNA)
def _(miss):
    """Mesa guards only the source that moves, and so do AMD's kernels in aiter."""
    return miss.second.is_dpp and any(x.results & miss.second.role("dst", "src1") for x in _near(miss, 2))


@listed(LAXER, "A load before DPP", *BEFORE_RDNA)
def _(miss):
    """The manuals name only the VALU's writes. A load has to be waited for, which `missing-wait` checks."""
    read = miss.second.sources & VGPRS if miss.second.is_dpp else 0
    return any(not x.is_valu and x.results & read for x in _near(miss, 2))


@listed(LAXER, "A carry", *CDNA3_ON)
def _(miss):
    """The CDNA3 manual gives 0 wait states before a carry-in."""
    carry = miss.second.role("src2") if miss.second.name.startswith(("v_addc", "v_subb")) else 0
    return any(x.is_valu and x.writes & carry for x in _near(miss, 2))


@listed(LAXER, "An SGPR that the SALU has updated", *CDNA3_ON)
def _(miss):
    """The VALU then reads the SALU's value, and AMD's kernels in aiter count on that."""
    return any(x.is_salu and x.sources & x.results & miss.second.sources for x in _near(miss, 1))


@listed(LAXER, "A packed result", *CDNA3_ON)
def _(miss):
    """LLVM takes op_sel_hi of src0 for the op_sel of the result. The manual asks for a change of position."""
    packed = (x for x in _near(miss, 1) if x.instruction.encoding == "VOP3P" and "mixhi" not in x.name)
    used = miss.second.sources | miss.second.results
    return any(x.instruction.reads[0].op_sel_hi and x.results & used for x in packed)


@listed(LAXER, "A moved result that is replaced whole", *CDNA3_ON)
def _(miss):
    """LLVM's own comment says that only a write of a part needs the wait state."""
    second = miss.second
    replaced = second.results & ~second.sources if second.is_valu and second.writes_whole else 0
    return any((x.effects.partial or "sdwa" in x.modifiers) and x.results & replaced for x in _near(miss, 1))


@listed(LAXER, "A load to LDS as a VALU instruction", *CDNA3_ON)
def _(miss):
    """LLVM flags it as one. The manual's rules for the VALU do not name it."""
    address = miss.second.sources & VGPRS if miss.second.effects.direct_lds else 0
    return any(x.is_valu and x.results & address for x in _near(miss, 1))


@listed(LAXER, "MFMAs on two paths", *CDNA)
@listed(STRICTER, "MFMAs on two paths", *CDNA)
def _(disagreement):
    """Where paths join, LLVM takes the distance from one of them and the kind of MFMA from another."""
    lines = disagreement.before if isinstance(disagreement, Miss) else [disagreement.first]
    is_joined = LABEL in disagreement.program and sum("MFMA" in x for x in disagreement.program) > 1
    return is_joined and any(x.is_matrix for x in lines)


@listed(LAXER, "An AGPR that is written twice", "gfx908")
def _(miss):
    """LLVM takes the destination of v_accvgpr_write for a source. The manual has no such row."""
    writers = (x for x in _near(miss, 3) if x.name == miss.second.name == "v_accvgpr_write_b32")
    return any(x.results & miss.second.results for x in writers)


@listed(LAXER, "An image's further addresses", "gfx908")
def _(miss):
    """Its descriptor says how many it has, and the code names only the first."""
    is_image = miss.second.effects.space is Space.IMAGE
    return is_image and any(x.is_valu and x.results & miss.second.role("addr") << 1 for x in _near(miss, 2))


@listed(LAXER, "Several MFMAs in flight", "gfx908")
def _(miss):
    """LLVM takes the passes of the longest, and looks past one whose result is the whole of C."""
    return sum(x.is_matrix for x in _near(miss, 18)) > 1


@listed(LAXER, "A wait for the access's own counter", "gfx1010")
def _(miss):
    """For Mesa it ends VMEMtoScalarWrite. LLVM takes only a wait for all counters."""
    return _waits(miss, MEMORY_SOURCES) and any(x.effects.waits for x in miss.before)


@listed(LAXER, "An implied read of EXEC", "gfx1010")
def _(miss):
    """For Mesa, only the SALU's read starts VcmpxExecWAR, and a read of a lane ends it."""
    implied = any(x.reads & EXEC and not (x.is_valu or x.is_salu) for x in miss.before)
    is_ended = any(x.name.startswith("v_read") for x in miss.before)
    is_sent = any(x.name == "s_sendmsg" for x in miss.before)  # LLVM has this one read EXEC as well.
    return _waits(miss, SALU_RESULTS) and (implied or is_ended or is_sent)


@listed(LAXER, "A flat access or a load to LDS beside a branch", "gfx1010")
def _(miss):
    """Mesa, and the LLVM that built Debian's rocBLAS, count them otherwise in LdsBranchVmemWAR."""
    effects = [x.effects for x in (*miss.before, miss.second)]
    return "VSCNT" in miss.guard and any(x.direct_lds or x.space is Space.FLAT for x in effects)


@listed(LAXER, "v_nop before v_permlane", *GFX11, "gfx1201")
def _(miss):
    """The RDNA3 manual gives v_nop as the guard, and Mesa uses it."""
    return "V_MOV" in miss.guard and any(x.name == "v_nop" for x in miss.before)


@listed(LAXER, "A destination that keeps some lanes", *GFX11)
def _(miss):
    """LLVM takes that of DPP and of v_permlane16 for a source, and Mesa does not."""
    kept = miss.second.results if miss.second.is_dpp or "16_b32" in miss.second.name else 0
    return _waits(miss, VGPR_RESULTS) and any(x.results & kept for x in miss.before)


@listed(LAXER, "Other forms of VALUMaskWrite", *GFX11)
def _(miss):
    """LLVM guards each write of a former mask. Mesa 22.3 does only if the SALU writes it and then reads it.

    So this covers all but those three instructions in a row, with none between that could end the hazard.
    """

    def first_active(lines):
        for line in lines:
            is_plain = line.is_valu or line.name in ("s_nop", "s_setprio", "s_waitcnt", "s_branch")
            has_literal = any(each.literal for each in line.instruction.reads)
            if not is_plain or has_literal or (line.reads | line.writes) & SGPRS & ~EXEC:
                return line
        return None

    if not _waits(miss, SALU_RESULTS, VCC_RESULTS, SGPR_RESULTS):
        return False
    writer, masker, reader = miss.before[0], first_active(miss.before[1:]), first_active(miss.after)
    if not (masker and reader and writer.is_salu and reader.is_salu):
        return True
    takes_mask = any(word in masker.name for word in ("cndmask", "_co_ci_"))
    mask = VCC if "div_fmas" in masker.name else masker.role("src2") if takes_mask else 0
    return not mask & writer.results & reader.reads & ~EXEC & ~M0


@listed(LAXER, "Waits that instructions imply", "gfx1201")
def _(miss):
    """Mesa counts on these to wait for earlier writes of SGPRs. LLVM knows only of some."""

    def waits_for(writer, line):
        if writer.is_valu:
            files = VCC if writer.writes & VCC else NUMBERED_SGPRS
            return line.is_vmem or (not line.is_valu and (line.reads | line.writes) & files)
        is_test = line.effects.condition.startswith(("scc", "vcc"))
        return line.is_vmem or is_test or (line.is_valu and line.results & (NUMBERED_SGPRS | VCC))

    read = miss.second.reads & (NUMBERED_SGPRS | VCC)
    return _waits(miss, SALU_RESULTS, VCC_RESULTS, SGPR_RESULTS) and any(
        writer.writes & read and any(waits_for(writer, line) for line in miss.before[:place])
        for place, writer in enumerate(miss.before)
    )


@listed(STRICTER, "A load to LDS as a VALU instruction", "gfx1010")
def _(extra):
    """For LLVM it ends VMEMtoScalarWrite, as the VALU's instructions do. It does not for Mesa."""
    return "VMEMtoScalarWrite" in extra.message and any("_LDS_" in line for line in extra.program)


@listed(STRICTER, "LLVM's own guard", *GFX11)
def _(extra):
    """The v_mov that it puts before v_permlane may read a result too soon, and it does not look at that."""
    is_guarded = any(line.startswith("$vgpr") and "V_MOV_B32_e32 killed" in line for line in extra.program)
    return is_guarded and extra.second.name == "v_mov_b32" and extra.second.sources & extra.second.results


@listed(STRICTER, "VCCZ and EXECZ", *BEFORE_RDNA)
def _(extra):
    """The manuals ask for it, and LLVM never reads them."""
    return "VCCZ or EXECZ" in extra.message


@listed(STRICTER, "VSKIP", *BEFORE_RDNA)
def _(extra):
    """The manuals ask for it, and LLVM never sets it."""
    return "vskip" in extra.message.lower()


@listed(STRICTER, "A wide store with an SGPR offset", *CDNA3_ON)
def _(extra):
    """The manual exempts it, but llvm-project 197267 measured the fault on gfx950, and guards gfx942 too."""
    return "with an SGPR offset" in extra.message


@listed(STRICTER, "Unlike MFMAs with one accumulator", *CDNA)
def _(extra):
    """The manuals forward it only within a unit and with as many passes. See also llvm-project 218363."""
    first, second = extra.first, extra.second
    accumulator = second.role("dst" if second.effects.sparse else "src2")
    kinds = {(x.name, x.effects.type, x.effects.type_b) for x in (first, second)}
    return first.is_matrix and second.is_matrix and len(kinds) == 2 and first.results == accumulator


@listed(STRICTER, "An f64 MFMA's result overwritten", "gfx950")
def _(extra):
    """The manual asks for as many wait states as before a read. LLVM has kept the number of gfx942."""
    first, second = extra.first, extra.second
    is_long = first.is_matrix and first.effects.type == "f64" and first.effects.shape.m == 16
    return is_long and second.is_valu and not second.is_matrix and first.results & second.results


@listed(STRICTER, "The twentieth wait state", "gfx950")
def _(extra):
    """LLVM asks for 20 after the longest MFMAs, but looks back over only 19."""
    return extra.first.is_matrix and "needs 20 wait states between them, and there are 19" in extra.message


@listed(STRICTER, "A dot product before an MFMA", *CDNA)
def _(extra):
    """The manuals ask for three wait states before any other opcode."""
    return extra.first.effects.operation is Operation.DOT and extra.second.is_matrix


@listed(STRICTER, "v_fma_mixhi_f16 of an f32", *CDNA3_ON)
def _(extra):
    """It changes its result's position, as the manual has it. LLVM guards it only if src0 is an f16."""
    return "mixhi" in extra.first.name and not extra.first.instruction.reads[0].op_sel_hi


@listed(STRICTER, "The priority before s_getreg", "gfx1201")
def _(extra):
    """The manual asks for an instruction between, and LLVM has no such rule."""
    return extra.first.name == "s_setprio" and extra.second.name == "s_getreg_b32"


@listed(STRICTER, "An access that M0 places, after a move of an AGPR", "gfx908")
def _(extra):
    """LLVM guards every other access, but looks no further at these once it has seen to M0."""
    is_placed = extra.second.reads & M0
    return is_placed and ("v_accvgpr_read" in extra.message or "a move of an AGPR" in extra.message)
