"""What each instruction asked of the lanes, LDS and memory, beside the cycles that it was charged.

The pipelines keep running totals. An instruction's part is what they grow by while it issues.
"""

from wavetank.isa.instruction import Scalar
from wavetank.native import compiled
from wavetank.semantics.state import Wave
from wavetank.timing.costs import Transfer, Use
from wavetank.timing.cu.conflicts import HALF, LANES
from wavetank.timing.cu.parts import TimedWave
from wavetank.timing.cu.waits import REASON_BITS
from wavetank.timing.memory.cache import Cache


@compiled
def active_lanes(wave: Wave) -> int:
    mask = wave.sgpr[Scalar.EXEC]
    if wave.lane_count > HALF:
        mask |= wave.sgpr[Scalar.EXEC + 1] << HALF
    return mask.bit_count()


@compiled
def meter_lds(timed: TimedWave, busy: int, conflict_cycles: int, misaligned_cycles: int) -> None:
    """Given the totals of the wave's LDS from before the instruction. Keeps its slowest access."""
    cost, lds, access = timed.cost, timed.simd.lds, timed.wave.access
    cycles = lds.busy - busy
    cost.usage[Use.LDS_CYCLES] += cycles
    cost.usage[Use.LDS_CONFLICT_CYCLES] += lds.conflict_cycles - conflict_cycles
    cost.usage[Use.LDS_MISALIGNED_CYCLES] += lds.misaligned_cycles - misaligned_cycles
    if cycles > cost.usage[Use.WORST_CYCLES] and cost.transfer != Transfer.NONE and access.lds_lanes:
        cost.usage[Use.WORST_CYCLES] = cycles
        cost.usage[Use.WORST_LANES] = access.lds_lanes
        cost.usage[Use.WORST_SIZE] = access.size
        cost.usage[Use.WORST_PARTS] = max(access.lds_parts, 1)
        for index in range(LANES * max(access.lds_parts, 1)):
            cost.worst_offsets[index] = access.offsets[index]


@compiled
def meter_vector(timed: TimedWave, dram: Cache, sign: int) -> None:
    """Called with a sign of -1 before the instruction, and of 1 after it."""
    usage, pipe = timed.cost.usage, timed.simd.vector
    usage[Use.REQUESTS] += sign * (pipe.load_requests + pipe.store_requests + pipe.atomic_requests)
    usage[Use.BYTES] += sign * (pipe.cache.bytes_read + pipe.cache.bytes_written)
    usage[Use.FIRST_MISSES] += sign * pipe.cache.misses
    usage[Use.L2_HITS] += sign * pipe.l2.hits
    usage[Use.L2_MISSES] += sign * pipe.l2.misses
    usage[Use.DRAM_BYTES] += sign * (dram.bytes_read + dram.bytes_written)
    usage[Use.POINT_SAMPLES] += sign * pipe.point_samples
    usage[Use.BEHIND_SAMPLES] += sign * pipe.cycles_behind_samples
    if sign > 0 and timed.cost.transfer == Transfer.LOAD:
        usage[Use.LATENCY] += (timed.counters[timed.cost.counter].last >> REASON_BITS) - timed.cycle
