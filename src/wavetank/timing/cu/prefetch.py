"""s_prefetch_data and s_prefetch_inst, which fill lines of the scalar or the instruction cache.

They change no register, so their handlers do nothing, and the address is worked out here.
"""

from wavetank.isa.effects import Cache as Caches
from wavetank.isa.instruction import Instruction, Kind, Operand, Scalar
from wavetank.native import compiled
from wavetank.timing.costs import NO_REGISTER, Action, Cost, Issue
from wavetank.timing.cu.fetch import fetch_line
from wavetank.timing.cu.grid import Grid
from wavetank.timing.cu.parts import TimedWave

CHUNK = 128  # The unit of its length, and what its address is rounded down to.
_MOST_CHUNKS = 32
_ADDRESS_MASK = (1 << 48) - 1  # Above it, a buffer's descriptor has other fields.


def register(operand: Operand | None) -> int:
    """Its number, for a `Cost` that depends on the value of a scalar operand."""
    is_register = operand is not None and operand.kind is Kind.SGPR and operand.number != Scalar.NULL
    return operand.number if operand is not None and is_register else NO_REGISTER


def fields(instruction: Instruction) -> dict[str, int]:
    """Those of its `Cost`."""
    return {
        "action": Action.WARM,
        "issue": Issue.SALU,
        "hints": instruction.effects.warms,
        "base": register(instruction.operand("base")),
        "addend": register(instruction.operand("soffset")),
        "offset": instruction.modifiers.get("offset", 0),
        "cycles": instruction.modifiers.get("simm16", 0),
    }


@compiled
def warm(grid: Grid, timed: TimedWave, cost: Cost, now: int) -> None:
    """What lies outside the allocation at its address is dropped."""
    sgpr = timed.wave.sgpr
    chunks = (cost.cycles + (sgpr[cost.addend] if cost.addend != NO_REGISTER else 0)) % _MOST_CHUNKS + 1
    if cost.base == NO_REGISTER:
        start = cost.code + grid.code_shift + cost.size + cost.offset & -CHUNK
        end = start + chunks * CHUNK
    else:
        address = ((sgpr[cost.base] | sgpr[cost.base + 1] << 32) & _ADDRESS_MASK) + cost.offset
        extent = grid.router.extent_of(address)
        if not extent.start <= address < extent.end:
            return
        start = address + extent.shift & -CHUNK
        end = min(start + chunks * CHUNK, extent.end + extent.shift)
    cache = timed.simd.icache if cost.hints & Caches.INSTRUCTION else timed.simd.scalar_cache
    for line in range(start, end, 1 << cache.line_shift):
        fetch_line(cache, line, timed.cycle, now)
