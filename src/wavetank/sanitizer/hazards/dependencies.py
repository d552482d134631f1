"""The counters with which RDNA's hardware follows its ALUs' operands, and what waits for them."""

import functools

from wavetank.code.listing import Line
from wavetank.isa import Target
from wavetank.isa.effects import Operation
from wavetank.isa.registers import M0, NUMBERED_SGPRS, VCC


class Waits:
    """Says which fields of s_waitcnt_depctr an instruction waits for, down to 0."""

    def __init__(self, target: Target) -> None:
        self._fields = target.fields("depctr")
        self.of = functools.cache(lambda line: self.stated(line) | _implied(line))

    def stated(self, line: Line) -> frozenset[str]:
        if line.effects.operation is not Operation.WAIT_ALU:
            return frozenset()
        bits = line.modifiers.get("simm16", 0)
        return frozenset(name for name, field in self._fields.items() if not field.of(bits))


def _implied(line: Line) -> frozenset[str]:
    """What Mesa counts on an instruction to wait for by itself."""
    writes_sgpr = line.is_valu and line.results & (NUMBERED_SGPRS | VCC)
    tests_flag = line.effects.condition.startswith(("vcc", "scc"))
    is_access = line.is_vmem or line.is_smem
    scalars = 0 if line.is_valu or line.is_lds else line.reads | line.writes
    waits = {
        "va_vdst": line.is_vmem or line.is_lds,
        "sa_sdst": is_access or writes_sgpr or tests_flag,
        "va_sdst": is_access or scalars & (M0 - 1) & ~VCC,
        "va_vcc": is_access or scalars & VCC,
    }
    return frozenset(name for name, holds in waits.items() if holds)
