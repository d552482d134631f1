"""Everything that one timed launch works on."""

from wavetank.engine.dispatch.waves import Plan
from wavetank.engine.memory.undo import Undo
from wavetank.native import Array, Struct, compiled
from wavetank.semantics.state import Wave
from wavetank.timing.costs import Cost
from wavetank.timing.cu.accesses import Router
from wavetank.timing.cu.calendar import Calendar
from wavetank.timing.cu.parts import Arbiter, Place, TimedWave
from wavetank.timing.memory.cache import Cache
from wavetank.timing.params import TimingParams
from wavetank.timing.trace import ChargeLog, Log, Samples


class Machine(Struct):
    now: int
    clock: int  # The device's cycle when `now` was 0.
    params: TimingParams
    plan: Plan
    calendar: Calendar
    undo: Undo | None
    router: Router
    costs: Array[Cost]  # By `Op.index`.
    instructions: int
    valu_cycles: int
    salu_cycles: int

    # What is left of this cycle. They are fields so that the host can serve a wave in the middle of one.
    waves: TimedWave | None
    arbiters: Arbiter | None
    arbitrated: int  # The last cycle whose arbiters were taken from the calendar.
    held: TimedWave | None  # The wave that the host must serve.

    places: Array[Place]
    place_count: int
    dies: int
    groups: int  # How many to run.
    stride: int  # See `dispatch.group_number`.
    run_length: int
    dispatched: int
    dispatch_cycles: int  # The sum, over the places, of when each was last filled.
    finished: int
    work: int  # The instructions of the groups that have finished, and the sum of their squares.
    work_squared: float
    resident_waves: int
    started_waves: int
    wave_cycles: int  # The lifetimes of the waves that have ended.
    end: int

    wave_log: Log
    group_log: Log
    charge_log: ChargeLog
    samples: Samples
    dram: Cache
    latest: Wave | None  # For an error to point at.


@compiled
def charge(params: TimingParams, timed: TimedWave, until: int, reason: int) -> None:
    """Hold a wave until a cycle, or its SIMD's next turn to issue, at the cost of its instruction."""
    if until > timed.cycle:
        until += timed.cycle - until & params.issue_cycles - 1
        timed.cost.charged[reason] += until - timed.cycle
        if timed.traced:
            _log(timed, until, reason)
        timed.cycle = until


@compiled
def _log(timed: TimedWave, until: int, reason: int) -> None:
    entry = timed.simd.charge_log.add()
    entry.start, entry.end, entry.pc, entry.reason = timed.cycle, until, timed.cost.pc, reason
    entry.simd, entry.place, entry.wave = timed.simd.number, timed.place.index, timed.wave.index
