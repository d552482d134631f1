"""The machine state that handlers work on."""

from enum import IntEnum, IntFlag
from typing import Annotated

from wavetank.native import I32, U16, U32, Array, Length, Struct, compiled
from wavetank.native.structs import offset_of

MAX_LANES = 64
SCALAR_SLOTS = 160  # Numbered as in `isa.Scalar`.
DISCARD = 144  # Writes to the null register land here and in the 15 slots after it.
WIDEST_OPERAND = 32  # In dwords.
OP_BYTES = 64
OP_PARAMETERS = 12
PAGE_BYTES = 4096

# Flat addresses in these 4 GiB apertures mean LDS and scratch. The driver chooses them; these are Linux's.
SHARED_BASE = 1 << 48
PRIVATE_BASE = 2 << 48
# The memory behind scratch has these addresses to itself, and a wave may touch only its own part of it.
SCRATCH_MEMORY = 14 << 40
SCRATCH_MEMORY_SIZE = 1 << 40


class Status(IntEnum):
    READY = 0
    # The instruction has executed.
    YIELDED = 1  # It asked to let other waves run.
    AT_BARRIER = 2
    ENDED = 3
    # The instruction has not executed: the host must serve the wave first.
    UNTRANSLATED = 4
    NEW_MODE = 5
    FAULTED = 6


class Fault(IntEnum):
    READ = 0
    WRITE = 1
    LDS_READ = 2
    LDS_WRITE = 3
    MISALIGNED_ATOMIC = 4
    WILD_JUMP = 5
    TRAP = 6
    ILLEGAL = 7
    BAD_DESCRIPTOR = 8  # Of an image or a sampler. `Wave.detail` says how.
    UNSIGNALLED_WAIT = 9


class Path(IntFlag):
    """The ways through a handler. The JIT builds in only those that an op has taken."""

    CONTIGUOUS = 1
    UNIFORM = 2
    SCRATCH = 4
    BY_LANE = 8
    SOME_LANES = 16  # It wrote a VGPR with lanes switched off.


class Region(Struct):
    """An allocation, as native code sees it."""

    start: int  # The address that kernels use.
    size: int
    writable_size: int  # `size`, or 0 if it is read-only.
    host: int
    cache_address: int  # Where it lies for cache indexing: packed, and the same on every run.
    backing: int  # The bytes of host memory past its end that a read may see, if it is let past the end.
    is_shared: bool  # A host program's threads may use it while a kernel runs.
    read_marks: int  # The addresses of this host thread's `memory.marks`, or 0.
    write_marks: int


class Memory(Struct):
    count: int
    regions: Array[Region]  # By address. Those past `count` are empty, so that a stale hint is harmless.


class Op(Struct):
    """One translated instruction."""

    handler: int  # Native code: (wave, op) -> the next op, or 0 once it has set the wave's status and op.
    index: I32  # In its program's list of instructions.
    hint: U16  # The region that it touched last. It is only a guess, so it may lose bits.
    paths: U16  # Each `Path` that it has taken.
    parameters: Annotated[Array[U32], Length(OP_PARAMETERS)]  # Register positions, constants and offsets.


class Table(Struct):
    """A kernel's code, translated for one value of MODE. It has an op for each dword, and one more."""

    start: int  # The address of the code.
    size: int
    ops: Array[Op]


class Access(Struct):
    """What the last memory instruction touched. A scalar access is lane 0's."""

    lanes: int  # Those that reached device memory, at `addresses`.
    lds_lanes: int  # Those that reached LDS, at `offsets`. A flat instruction may have both kinds.
    size: int  # Bytes for each lane and address.
    lds_parts: int  # 2 where each lane has a second LDS address, 64 entries further on in `offsets`.
    swizzled: int  # Lanes whose bytes lie in pieces of `element` bytes, `stride` apart, as in scratch.
    element: int
    stride: int
    clipped: int  # Lanes with only `room` of their bytes inside a buffer's range.
    addresses: Annotated[Array[int], Length(MAX_LANES)]
    offsets: Annotated[Array[U32], Length(2 * MAX_LANES)]
    # Working space for handlers.
    room: Annotated[Array[U32], Length(MAX_LANES)]
    hosts: Annotated[Array[int], Length(MAX_LANES)]
    tails: int  # Lanes whose atomic works on a copy.
    data: Annotated[Array[U32], Length(64 * MAX_LANES)]  # Dword d of lane l is at d * MAX_LANES + l.

    @compiled
    def size_of(self, lane: int) -> int:
        return self.room[lane] if self.clipped >> lane & 1 else self.size


class Dispatch(Struct):
    """What all waves of a launch share."""

    memory: Memory
    tables: Array[Table | None]  # By `mode.table_index`.
    vgprs: int  # Each wave has these, and WIDEST_OPERAND more that take out-of-range writes.
    relative_flat_scratch: bool  # gfx8: FLAT_SCRATCH_HI is an offset in units of 256 bytes.
    reads_whole_pages: bool  # A read may pass the end of a region, up to the end of that page.
    clock_khz: int
    sync_counts: Annotated[Array[int], Length(64)]  # The global wave sync barriers.
    sync_rounds: Annotated[Array[int], Length(64)]


class Group(Struct):
    """A slot that holds one resident workgroup after another."""

    number: int  # In the order of dispatch.
    x: int
    y: int
    z: int
    width: int  # In work-items. The last group of a dimension may be partial.
    height: int
    depth: int
    wave_count: int
    # A split barrier: its count of signals, and a bit for each wave that has not waited since.
    signals: int
    signalled: int  # Since it signalled.
    completed: int  # Since the barrier was complete.
    waves: Annotated[Array["Wave | None"], Length(32)]


class Wave(Struct):
    op: Op  # The next one to execute.
    status: Status
    access: Access
    memory: Memory
    lds: int  # The host address of its group's LDS.
    lds_size: int
    scratch: Region
    table: Table
    dispatch: Dispatch
    group: Group
    index: int  # Within the group.
    lane_count: int
    mode: int
    clock: int  # What timers read, in shader cycles.
    hardware_id: int  # What HW_ID reads.
    sync_round: int  # One more than the round of the global barrier that it waits at, or 0.
    fault: Fault
    fault_lane: int
    detail: int  # The address of a fault, or the table index of a new mode.
    sgpr: Annotated[Array[U32], Length(SCALAR_SLOTS)]
    vgpr: Annotated[Array[U32], Length(16)]  # Only the start: [register][lane] runs on past the struct.


SGPR_OFFSET = offset_of(Wave, "sgpr")
VGPR_OFFSET = offset_of(Wave, "vgpr")
