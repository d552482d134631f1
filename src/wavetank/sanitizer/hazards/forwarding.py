"""The errata of gfx11, in which an ALU is handed the old value of a register that has just been written."""

import functools
from typing import NamedTuple

from wavetank.code.listing import Line
from wavetank.isa import Kind, Operand, Target
from wavetank.isa.effects import Operation, bits
from wavetank.isa.registers import EXEC, NUMBERED_SGPRS, SGPRS, VCC
from wavetank.sanitizer.hazards.dependencies import Waits
from wavetank.sanitizer.hazards.rules import Erratum

_WAIT_FOR_VALU = "Put s_waitcnt_depctr 0x0fff before the use."
_KEEPING = (Operation.SWAP, Operation.WRITE_LANE)  # Their destination is a source too.
_MASKS = NUMBERED_SGPRS | VCC


def _halves(operand: Operand, type: str, elements: int) -> int:
    """A set with two bits for each VGPR, since its halves count as registers of their own."""
    if operand.kind is not Kind.VGPR:
        return 0
    if type and bits(type) == 16 and elements == operand.dwords == 1:
        return 1 << 2 * operand.number + operand.op_sel
    return (1 << 2 * operand.dwords) - 1 << 2 * operand.number


def _sources(line: Line) -> tuple[int, ...]:
    """The halves of each VGPR operand that a VALU instruction reads."""
    found = (
        _halves(operand, half.effects.type, half.effects.elements)
        for half in line.instruction.halves
        for operand in (
            half.operands if half.effects.operation in _KEEPING else half._replace(partner=None).reads
        )
    )
    return tuple(filter(None, found)) if line.is_valu else ()


def _results(line: Line) -> int:
    written = (
        line.instruction.operands if line.effects.operation is Operation.SWAP else line.instruction.writes
    )
    return sum({_halves(operand, line.effects.result, line.effects.elements) for operand in written})


class _Transcendental(NamedTuple):
    result: int
    valus: int = 0  # Since then.
    others: int = 0  # Of those, the transcendental ones.


def trans_use(target: Target) -> Erratum:
    waits, windows, sources = Waits(target), target.numbers("hazard_windows"), functools.cache(_sources)

    def after(state: _Transcendental, line: Line) -> _Transcendental | None:
        valus, others = state.valus + line.is_valu, state.others + line.is_trans
        is_near = valus <= windows["trans_valus"] and others <= windows["trans_others"]
        return (
            _Transcendental(state.result, valus, others)
            if is_near and "va_vdst" not in waits.of(line)
            else None
        )

    return Erratum(
        "a VALU instruction reads a transcendental result too soon (VALUTransUseHazard)",
        lambda line: _Transcendental(_results(line)) if line.is_trans else None,
        lambda state, line: any(each & state.result for each in sources(line)),
        after,
        _WAIT_FOR_VALU,
    )


class _AroundExec(NamedTuple):
    """What each VALU instruction has written, from the first on."""

    before: tuple[int, ...]
    since: tuple[int, ...] | None = None  # Since an SALU instruction wrote EXEC, if one has.


def partial_forwarding(target: Target) -> Erratum:
    waits, windows = Waits(target), target.numbers("hazard_windows")
    between, before_use = windows["between_writes"], windows["before_use"]
    sources, results = functools.cache(_sources), functools.cache(_results)

    def after(state: _AroundExec, line: Line) -> _AroundExec | None:
        before, since = state
        if "va_vdst" in waits.of(line):
            return None
        if line.is_salu and line.writes & EXEC:
            return _AroundExec(before, since or ())
        if not line.is_valu:
            return state
        if since is None:
            return _AroundExec((*before, results(line))) if len(before) <= between else None
        is_near = len(before) + len(since) < between + before_use + 2
        return _AroundExec(before, (*since, results(line))) if is_near else None

    def hits(state: _AroundExec, line: Line) -> bool:
        """One source is from the first write, and the newest is from soon after it."""
        before, since = state
        read = sources(line)
        uses = [n for n, written in enumerate(since or ()) if any(each & written for each in read)]
        if not since or not uses:
            return False
        if len(before) - 1 + uses[-1] > between or len(since) - 1 - uses[-1] > before_use:
            return False
        later = (*before[1:], *since)
        return any(each & before[0] and not any(_same_register(each, x) for x in later) for each in read)

    return Erratum(
        "a VALU instruction reads sources written on both sides of a write of EXEC "
        "(VALUPartialForwardingHazard)",
        lambda line: _AroundExec((results(line),)) if line.is_valu and results(line) else None,
        hits,
        after,
        _WAIT_FOR_VALU,
    )


def _same_register(halves: int, others: int) -> bool:
    low = (1 << 2 * 256) // 3  # The low half of every VGPR.
    return bool((halves | halves >> 1) & (others | others >> 1) & low)


class _Mask(NamedTuple):
    sgprs: int
    is_written: bool = False


def _mask_of(line: Line) -> int:
    if line.name.startswith("v_div_fmas"):
        return VCC
    takes_one = line.effects.operation is Operation.SELECT or "_co_ci_" in line.name
    return line.role("src2") & _MASKS if line.is_valu and takes_one else 0


def mask_write(target: Target) -> Erratum:
    """Only the form that every release of LLVM and Mesa guards: the SALU both writes and reads."""
    waits = Waits(target)

    def after(mask: _Mask, line: Line) -> _Mask | None:
        if mask.is_written:
            return None if "sa_sdst" in waits.of(line) else mask
        has_literal = any(operand.literal for operand in line.instruction.reads)
        if "sa_sdst" in waits.stated(line) or (line.is_valu and (line.reads & SGPRS & ~EXEC or has_literal)):
            return None
        if written := line.results & mask.sgprs:
            return _Mask(written, is_written=True) if line.is_salu else None
        return mask

    return Erratum(
        "an SGPR that was a lane mask is written and then read by the SALU (VALUMaskWriteHazard)",
        lambda line: _Mask(_mask_of(line)) if _mask_of(line) else None,
        lambda mask, line: mask.is_written and line.is_salu and line.reads & mask.sgprs,
        after,
        "Put s_waitcnt_depctr 0xfffe after the write.",
    )
