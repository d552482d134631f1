"""The shadow state. Time counts the memory instructions of the whole launch."""

from enum import IntEnum
from typing import Annotated

from wavetank.engine.interpreter import Scheduler
from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import I16, I32, U8, U16, U32, Array, Length, Struct, compiled
from wavetank.sanitizer.shadow.bounds_state import Bounds
from wavetank.sanitizer.shadow.intent_state import IntentShadow
from wavetank.sanitizer.shadow.log import Log
from wavetank.semantics.state import Wave

MAX_OPERANDS = 112  # Registers of one instruction; the widest matrix instruction has 105.
QUEUE_DEPTH = 64  # The widest wait counter has six bits.
NO_WAIT = 255
BITS_READ = 128  # The most that one lane of a transposing load reads.
WAVE_BITS = 28  # A stamp is a time above a wave's number.
WAVE_MASK = (1 << WAVE_BITS) - 1
LINE_BITS = 6  # The shadow keeps flags for each 64 bytes, the shortest cache line.
BEFORE, AFTER_FIRST = 1, 2  # When the debugger pauses at an instruction.


class Channel(IntEnum):
    """The ways that accesses take. Each but UNORDERED completes in order.

    The target's memory model says which counter counts each. Vector accesses that share a counter also share
    the first of their channels.
    """

    LOAD = 0
    STORE = 1
    SAMPLE = 2
    LDS = 3  # Those before it go to device memory.
    UNORDERED = 4  # Scalar accesses, and GCN's flat ones to LDS.
    TO_LDS = 5  # A load that goes straight to LDS. It queues in LOAD.


QUEUES = 5
CHANNELS = 6
MEETINGS = 4  # Those that are kept. A wave's signal can be two barriers ahead of another's last wait.


class Trait:
    """The bits of `InstructionInfo.traits`."""

    PURE = 1 << 0  # It changes only registers, so it can be tried out.
    MOVES = 1 << 1  # It only moves or masks bits.
    FLOAT = 1 << 2  # Each bit of its result depends on every bit of its sources.
    RELATIVE = 1 << 3  # M0 chooses its registers.
    ANY_LANE = 1 << 4  # It may use lanes that are switched off.
    SHUFFLE = 1 << 5  # `data` names a lane: times four if it is a VGPR.
    JUMP = 1 << 6
    SCALAR = 1 << 7
    FLAT = 1 << 8
    SIGNED = 1 << 9
    LOW_HALF = 1 << 10
    HIGH_HALF = 1 << 11
    LIMITED_BY_M0 = 1 << 12
    UNCACHED = 1 << 13  # A load that misses the CU's caches, or a store that goes through L2.
    SYNC = 1 << 14  # An atomic load or store, a poll, or a lock's exchange.
    POLL = 1 << 15  # A load that a loop repeats, without invalidating the caches, until its value changes.
    SEED = 1 << 16  # A load whose value a compare-and-swap goes on to test.
    COMPARES = 1 << 17  # A compare-and-swap.
    REPLACES = 1 << 18  # An exchange.
    INVALIDATES_L0 = 1 << 19
    INVALIDATES_L1 = 1 << 20
    INVALIDATES_SCALAR = 1 << 21
    WRITES_BACK = 1 << 22
    SCOPED = 1 << 23  # Its cache bits make it volatile or atomic. They mean nothing in LDS.
    ENDLESS = 1 << 24  # Part of a loop that only a change in memory can end.
    CONVERTS = 1 << 25  # A format stands between its registers and memory.
    IMAGE = 1 << 26
    TIMER = 1 << 27  # It reads one.
    VOLATILE = 1 << 28  # The source says so.
    DATA = 1 << 29  # Its cache bits are a flag's, but it is known to be none.
    MIXES = 1 << 30  # Arithmetic or a comparison: any bit of a lane's sources could change its results.
    NEEDS_ACTIVE = 1 << 31  # A read of one lane, whose register only the active lanes have just set.
    SENDS = 1 << 32  # It waits until the wave's accesses have been handed to their units.
    DROPS_LOW_BITS = 1 << 33  # A scalar access.
    NEEDS_COARSE_GRAIN = 1 << 34  # An atomic that fine-grained memory drops.
    OVERTAKEN = 1 << 35  # A store that the compiler has moved past loads.
    BOUNDED = 1 << 36  # `Bounds.rules` has a check for after it,
    INDEX = 1 << 37  # or for before it.
    KEEPS_AT_ZERO = 1 << 38  # An atomic that leaves a bit alone where its operand has a 0,
    KEEPS_AT_ONE = 1 << 39  # or a 1.
    PAIRED = 1 << 40  # It computes on the two halves of a dword.
    NARROW = 1 << 41  # A load or a store of a byte or a half.
    SPARES = 1 << 42  # An atomic, or a swap's first load, that may be for part of its dword, beside those.
    UPDATES = 1 << 43  # A swap that computes its value from the old one, as no lock does; or its first load.
    AWAITS = 1 << 44  # A loop repeats it until its value changes, with or without invalidating.
    RETRIES = 1 << 45  # The test of whether a swap that UPDATES must be tried again.
    UNCOUNTED = 1 << 46  # A cache operation that no wait counter counts.
    BLOCK = 1 << 47  # M0 says which of 32 registers it loads or stores.
    FETCHES_INACTIVE = 1 << 48  # A shuffle that may name any lane.


class InstructionInfo(Struct):
    """What the checks need to know of one instruction."""

    runs: int
    waves: int  # A bit for each place in a workgroup whose wave has executed it, if it is a barrier.
    traits: int
    # Of a transposing load, the address of a table: for each lane and each of BITS_READ bits, where that
    destinations: int  # bit goes, as a number of the same kind. Otherwise 0.
    compared: U32  # The bits of each source that a test for equality looks at.
    action: U8  # An `Action`.
    stop: U8  # BEFORE for a breakpoint, and AFTER_FIRST.
    size: U8
    channel: U8
    lds_channel: U8
    follows: U8  # The channels whose loads are sure to fill a register before this instruction does.
    halves: U8  # A `Barrier`.
    address_count: U8  # `registers` starts with those that form an address,
    read_count: U8  # goes on with the others that it reads,
    register_count: U8  # and ends with those that it writes.
    dst_count: U8
    data_count: U8
    unused: U8  # Bytes at the end of a load that nothing goes on to use.
    suspect: U8  # In a replay, its number among the loads that race, from 1.
    offset: U16  # Of a shuffle: what it adds to each lane's name, or the one lane that it names.
    dst: I16
    data: I16
    data1: I16
    base: I16  # Of a scalar access: the SGPRs in its address,
    soffset: I16
    low_bits: U8  # the low two bits of its immediate,
    summed: U8  # and which parts are added up before those bits are dropped.
    limits: Annotated[Array[U8], Length(QUEUES)]  # Of a wait.
    registers: Annotated[Array[U16], Length(MAX_OPERANDS)]


class Register(Struct):
    channels: U32  # Those in which its load may still be.
    index: U32  # Of that load.
    time: int
    lanes: int
    origin: int  # Where its undefined bits came from; 0 if it has none.


class Queue(Struct):
    count: int
    last: int  # The time of the newest access.
    done: int  # Those up to this time have been waited for.
    times: Annotated[Array[int], Length(QUEUE_DEPTH)]


class Arrival(Struct):
    """What a wave had done when it signalled a barrier."""

    index: int  # Of the instruction.
    time: int
    known: int  # These three as in its `WaveShadow`.
    past_l1: int
    past_both: int
    done: Annotated[Array[int], Length(CHANNELS)]  # Up to these times, the barrier covers its accesses.


class Meeting(Struct):
    """A barrier that the whole group has signalled, or the group's start."""

    place: int  # Among each wave's `arrivals`.
    time: int  # 0 for the start.
    settled: int  # A stamp: those in LDS below it are ordered by this barrier.
    node: int  # What it ordered, or 0 if no release has needed that.
    known: int  # The unions of the arrivals' nodes.
    past_l1: int
    past_both: int


class GroupShadow(Struct):
    """The shadow of a resident workgroup."""

    number: int  # One more than the group's.
    wave_shadows: Array["WaveShadow"]
    lds: int  # Its position in the shadow.
    started: int  # A stamp: those in LDS below it are an earlier group's.
    written_back: int  # The time of its last write-back of L2 that has been waited for.
    barriers: int  # How many it has completed.
    meetings: Annotated[Array[Meeting], Length(MEETINGS)]  # By their numbers, in a ring.


class WaveShadow(Struct):
    """The shadow of a wave."""

    wave: Wave
    group_shadow: GroupShadow
    number: int  # In the launch.
    registers: Array[Register]
    bits: Array[U32]  # The undefined ones, laid out as the registers are.
    tainted: int  # Registers that have some.
    last_computed: int  # The origin of the last result of arithmetic on an undefined half.
    scratch: int  # Its position in the shadow.
    scratch_used: int

    steered: int  # As `Checker.used_loads`: those that have decided such a branch. A write then uses them.
    waiting: bool
    syncing: bool  # At the global wave barrier.
    barrier: int  # The one that it reached last.
    barriers: int  # The number in its group of the last one that it has signalled.
    has_signalled: bool  # It has yet to wait for that one.
    meeting: Meeting  # The last that it has waited for.
    alive: int  # Lanes that have a work-item.
    absent: int  # Lanes that were switched off at the barrier `missed`.
    missed: int
    was_split: bool  # It has met waves that were at another barrier.
    last_access: int  # One more than its index, if there has been one since the last barrier.
    stores: int  # A bit for each store that it has executed, by index modulo 64.

    # Nodes of the happens-before graph: all that it has acquired, and how much of that it had
    known: int
    past_l0: int  # when it last invalidated L0,
    past_l1: int  # when it last invalidated L1,
    past_both: int  # when it had invalidated L1 and then L0,
    past_scalar: int  # and when it last invalidated the scalar cache.
    met_at_l0: int  # The time of the last barrier before it invalidated L0.
    met_at_scalar: int
    misordered: bool  # It invalidated L0 and then L1.
    acquired: int  # The last node that it took in.
    past: int  # The union of `known` and the last barrier's node, when those were
    past_known: int  # this
    past_barrier: int  # and this.
    last_to_lds: int
    sent: int  # Its accesses up to this time have reached their units.
    writing_back: int  # The time of a write-back of L2 that it has not waited for.

    resumed: bool  # The debugger has already stopped at its next instruction.
    probe: int  # The op at which `stalls` compares its state, or 0.
    probe_hash: int
    probes_left: int
    probe_traits: int  # Those that all its instructions since then have had.
    probe_clock: int
    probe_gap: int
    probe_met: int  # `barriers` at that time.
    quiet_at: int  # `Checker.changes` when it was last looked at.
    stuck_at: int  # `Checker.changes` when it was found in an endless loop.
    stuck_alone: bool  # That loop has no barrier.
    last_read: int  # One more than the index of its last read outside scratch.
    last_position: int
    polled_at: int  # `Checker.changes` at its last atomic on device memory, which LDS may only pass on.

    published: Annotated[Array[int], Length(CHANNELS)]  # Up to these times, a release covers its accesses.
    arrivals: Annotated[Array[Arrival], Length(MEETINGS)]  # As its group's `meetings`.
    queues: Annotated[Array[Queue], Length(QUEUES)]


class Node(Struct):
    """A release by one wave, or with `wave` -1 the union of two nodes. It covers what its children do."""

    born: int
    issued: int
    written_back: int  # As in its wave's `GroupShadow`.
    wave: I32
    is_private: bool  # Only one cell refers to it, so its wave may use it again.
    is_spent: bool  # Its wave has acquired what it carries on.
    left: U32
    right: U32
    done: Annotated[Array[int], Length(CHANNELS)]


class View(Struct):
    """What one node covers, back to some time."""

    root: int
    owner: int  # One more than the wave that has acquired it, whose next root will cover no less; or 0.
    horizon: int
    mark: int
    visited: Array[U32]  # A mark for each node.
    newest: Array[int]  # For each wave, a mark above its newest node.


class MemoryShadow(Struct):
    """LDS and device memory lie in one row of positions. All of it is mapped, but only what is used counts.

    A cell stands for a dword, or for a byte once its line has been split. It remembers the last write and two
    other accesses, each as a stamp and a site. A site is an instruction's index, two flags and a lane.
    """

    lds_end: int
    byte_cells: int  # The first.
    lines: Array[U16]
    touched: Array[int]  # The lines of device memory that have been read or written.
    touched_count: int
    originals: Array[U8]
    line_writes: Array[int]  # The stamp of the last write.
    writes: Array[int]
    write_sites: Array[U32]
    values: Array[U32]
    heads: Array[U32]  # The node that a reader acquires.
    reads: Array[int]
    read_sites: Array[U32]
    others: Array[int]
    other_sites: Array[U32]
    flag_reads: Array[U32]  # One more than the index of the last atomic or volatile load.
    # For these two, scratch follows LDS.
    defined: Array[U8]
    origins: Array[int]  # For each dword that holds a copy of undefined bits.


class Buffer(Struct):
    """What the checks know of a region of device memory."""

    position: int  # In the shadow; 0 if it is not followed.
    is_missed: bool  # It is not followed, and the launch has touched it.
    written: int  # The address of the bits of its `Written`, or 0,
    grain: int  # and its grain.
    element: int  # The size of its elements, or 0 if their type is not known.
    members: Array[U8]  # For each byte of an element, whether it is more than padding.


class Contest(Struct):
    """A dword in which a load has raced with a write."""

    key: int
    writers: Annotated[Array[I32], Length(4)]  # For each byte, one more than its party, or 0.


class Step(Struct):
    """An executed instruction, for a trace."""

    wave: int
    index: int
    exec: int


class Checker(Struct):
    scheduler: Scheduler
    infos: Array[InstructionInfo]
    log: Log
    bounds: Bounds
    shadow: MemoryShadow
    group_shadows: Array[GroupShadow]
    wave_shadows: Array[WaveShadow]
    register_count: int
    register_memory: int
    bits_memory: int
    wave_shift: int  # A wave's number is its group's, shifted by this, plus its index.
    buffers: Array[Buffer]  # One for each region.
    fine_grained: Array[int]  # As `single_accesses.fine_grained_edges` gives them.
    intent: IntentShadow | None
    has_replicas: bool  # As in `Intent`.
    stack_limit: int  # For each work-item.
    shares_cache: bool  # A group's waves are on one CU.
    counts_flat: bool  # Flat accesses keep their place in both counters.
    has_dies: bool  # Each with its own L2.
    shuffle_reach: int  # The lanes that one shuffle can choose from.
    stores_release: int  # Bit 0 for device memory and 1 for LDS: whether anything could acquire from them.
    atomics_release: int

    now: int
    changes: int  # Counts what could end another wave's wait.
    nodes: Array[Node]
    node_count: int
    stack: Array[U32]
    known_view: View
    cache_view: View
    has_lapsed: bool  # The nodes have run out, and two accesses were taken to be ordered for lack of them.
    is_unbalanced: bool  # A wave that `was_split` has ended while others had barriers left.
    grid_head: int
    has_company: bool  # Other work has run during the launch.
    outside: int  # What the host or that work may have acquired: the releases among the first
    outside_count: int  # so many nodes.

    contests: Array[Contest]
    contest_count: int
    is_replay: bool
    detours: Array[U8]  # In a replay, for each instruction: whether it is in a branch that only computes.
    used_loads: int  # In a replay, two bits for each suspect: for races within a group, and between groups.

    # The instruction in hand.
    index: int
    stamp: int
    in_lds: bool
    floor: int  # Stamps below this one do not count.
    settled: int  # And those below this one are known to be ordered.
    store_node: int
    base_bits: int  # Of a scalar access: the low bits of its base,
    offset_bits: int  # and of its SGPR offset.
    missing_lanes: int  # Of a shuffle: those that name a lane which only wave64 has,
    starved_lanes: int  # those that name one which is switched off,
    inactive_lane: int  # and the first such name.

    # Working space for trials.
    every_register: Array[U16]
    saved: Array[U32]
    ones: Array[U32]
    zeros: Array[U32]

    debugging: bool
    paused: bool
    deadlocked: bool
    focus: Wave | None  # Pause before its next instruction.
    log_limit: int  # Pause once the log has more entries.
    trace: Array[Step]
    trace_count: int
    trace_room: int
    counter_limits: Annotated[Array[U8], Length(QUEUES)]  # The most accesses that each can count.


@compiled
def exec_of(wave: Wave) -> int:
    high = wave.sgpr[Scalar.EXEC + 1] << 32 if wave.lane_count == 64 else 0
    return wave.sgpr[Scalar.EXEC] | high


@compiled
def width_of(wave: Wave, register: int) -> int:
    return wave.lane_count if register >= FIRST_VGPR else 1


@compiled
def values_of(wave: Wave, register: int) -> Array[U32]:
    if register < FIRST_VGPR:
        return Array.at(U32, wave.sgpr.address + 4 * register)
    return Array.at(U32, wave.vgpr.address + 4 * wave.lane_count * (register - FIRST_VGPR))


@compiled
def bits_of(wave_shadow: WaveShadow, register: int) -> Array[U32]:
    """Its undefined bits, which mean something only while it has an origin."""
    extra = max(register - FIRST_VGPR, 0) * (wave_shadow.wave.lane_count - 1)
    return Array.at(U32, wave_shadow.bits.address + 4 * (register + extra))


@compiled
def who(wave_shadow: WaveShadow, lane: int) -> int:
    return wave_shadow.number << 6 | lane & 63
