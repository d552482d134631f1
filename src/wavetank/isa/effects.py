"""What an instruction does, in terms that are the same on every target.

Nothing outside `isa`, `semantics` and the hazard rules goes by the spelling of a mnemonic: it asks
`Instruction.effects`. tables/README.md gives the word for each of these in the opcode tables.
"""

from collections.abc import Mapping
from enum import Enum, IntEnum, IntFlag, auto
from types import MappingProxyType
from typing import NamedTuple


class Operation(Enum):
    """What it does to registers, or to the issue of later instructions."""

    NONE = auto()  # Its access, control or barrier is all that it does.
    # These carry bits from one place to another.
    MOVE = auto()
    SELECT = auto()
    SWAP = auto()  # Its source is written too.
    PACK = auto()  # Gathers whole bytes or halves.
    SHIFT = auto()  # Also what extracts, inserts or sign-extends a field of bits.
    READ_LANE = auto()
    READ_FIRST_LANE = auto()
    WRITE_LANE = auto()
    PULL_LANES = auto()  # Each lane names the one that it reads.
    PUSH_LANES = auto()  # Each lane names the one that it writes.
    SWAP_LANES = auto()  # Some lanes of its source change places with others of its destination.
    SWIZZLE_LANES = auto()  # By a pattern that is the same for the whole wave.
    # These compute.
    LOGIC = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    MULTIPLY_ADD = auto()
    TRANSCENDENTAL = auto()
    DOT = auto()
    MATRIX = auto()
    MIN_MAX = auto()
    COMPARE = auto()
    CONVERT = auto()
    ARITHMETIC = auto()  # Rounding, exponents, counts of bits, sums of differences and the like.
    INTERPOLATE = auto()
    # These use the wave's own state.
    GET_PC = auto()
    GET_REGISTER = auto()  # A hardware register.
    SET_MODE = auto()  # It may change MODE, and so what later instructions do.
    SET_INDEX = auto()  # Changes how VGPR numbers are indexed, while that is on.
    # These change no register.
    WAIT = auto()  # For the counters in `waits`.
    WAIT_ALU = auto()  # For ALU results, or for registers to have been read.
    WAIT_EVENT = auto()
    WAIT_STATES = auto()  # For a number of cycles.
    DELAY = auto()  # Announces an ALU dependency, and takes no cycle itself.
    CLAUSE = auto()
    PRIORITY = auto()
    PREFETCH = auto()  # Sets how far ahead instructions are fetched.
    WARM = auto()  # Starts to fill the cache in `warms`. Nothing counts or waits for that.
    WAKE = auto()  # Ends the sleep of the workgroup's other waves.
    NOP = auto()  # Also what only tools can see, such as a mark in a thread trace.


class Access(Enum):
    """What it asks of a unit outside the ALUs."""

    NONE = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    CACHE = auto()  # See `invalidates`, `writes_back` and `discards`.
    CROSSBAR = auto()  # It passes through the LDS unit and touches no memory, as a permute does.
    QUERY = auto()  # It touches no memory either: it reads a timer, or the size of an image.
    GWS = auto()  # Global wave sync. With `barrier`, the waves of a whole grid meet.
    MESSAGE = auto()
    EXPORT = auto()


class Space(Enum):
    """How it names the memory that it accesses."""

    NONE = auto()
    GLOBAL = auto()
    SCRATCH = auto()
    FLAT = auto()  # Global memory, scratch or LDS, as each lane's address says.
    BUFFER = auto()
    IMAGE = auto()
    LDS = auto()
    GDS = auto()


class Atomic(Enum):
    NONE = auto()
    SWAP = auto()
    COMPARE_SWAP = auto()
    FLAGGED_SWAP = auto()  # Only of the dwords whose top bit is set.
    COPY = auto()  # From another place in LDS.
    ADD = auto()
    SUBTRACT = auto()
    INCREMENT = auto()
    DECREMENT = auto()
    MIN = auto()
    MAX = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    MASK_OR = auto()
    WRAP = auto()
    STACK = auto()  # Pushes and pops the nodes of a ray's traversal.


class Control(Enum):
    """Where the wave goes next. A direct target is `Instruction.target`."""

    NEXT = auto()
    SLEEP = auto()  # To the next instruction, after others have had a turn.
    HALT = auto()  # To the next instruction, if a debugger lets it.
    BRANCH = auto()
    CONDITIONAL_BRANCH = auto()
    CALL = auto()
    INDIRECT_CALL = auto()
    JUMP = auto()  # Through a register, as a return does.
    FORK_JOIN = auto()  # To the next instruction, or through GCN's stack of divergent branches.
    END = auto()
    TRAP = auto()


class Barrier(IntFlag):
    """The halves of a barrier, which a target may have as two instructions."""

    NONE = 0
    ARRIVE = 1
    WAIT = 2


class Cache(IntFlag):
    NONE = 0
    VECTOR = 1  # The CU's own: L0 on RDNA, and L1 before it.
    ARRAY = 2  # RDNA's L1, which a shader array shares.
    L2 = 4
    SCALAR = 8
    INSTRUCTION = 16


class Scope(IntEnum):
    """Those with whom an access is coherent, or for whose writes a cache is made ready."""

    WAVE = 0
    WORKGROUP = 1
    DEVICE = 2
    SYSTEM = 3


class Event(Enum):
    """What a wait counter counts. Each target's `MemoryModel` says which counter that is."""

    LOAD = auto()  # Of vector memory, with the atomics that return a value.
    STORE = auto()  # With the other atomics.
    SAMPLE = auto()
    BVH = auto()
    INVALIDATE = auto()  # Of a vector cache.
    WRITE_BACK = auto()
    LDS = auto()
    FLAT_LDS = auto()  # The part of a flat access that may go to LDS.
    GDS = auto()
    SCALAR = auto()
    MESSAGE = auto()
    EXPORT = auto()


class Logic(IntEnum):
    """A bitwise function, as its truth table: bit 2 * a + b is its value."""

    AND = 0b1000
    OR = 0b1110
    XOR = 0b0110
    NAND = 0b0111
    NOR = 0b0001
    XNOR = 0b1001
    NOT = 0b0011
    AND_NOT0 = 0b0010
    AND_NOT1 = 0b0100
    OR_NOT0 = 0b1011
    OR_NOT1 = 0b1101

    def of(self, a: int, b: int) -> int:
        return self >> 2 * a + b & 1


class Shape(NamedTuple):
    """One instruction multiplies an M x K by a K x N matrix, for each of several blocks."""

    m: int
    n: int
    k: int
    blocks: int = 1


_FLOATS = frozenset({"f64", "f32", "xf32", "f16", "bf16", "fp8", "bf8", "fp6", "bf6", "fp4"})
_EQUALITIES = frozenset({"eq", "ne", "lg", "neq", "nlg"})
_MEMORY = (Access.LOAD, Access.STORE, Access.ATOMIC)
_NO_RETURN = (Control.BRANCH, Control.JUMP, Control.END, Control.TRAP)


class Effects(NamedTuple):
    """An opcode's row gives these. Those of an `Instruction` also take its bits and operands into account."""

    operation: Operation = Operation.NONE
    access: Access = Access.NONE
    control: Control = Control.NEXT
    barrier: Barrier = Barrier.NONE

    # Of an operation.
    type: str = ""  # Of the elements that it takes, such as u32, f16 or fp8.
    type_b: str = ""  # Of those of the second factor of a product, where that differs.
    result: str = ""  # Of those that it gives.
    elements: int = 1  # For each lane: those of packed math, or the terms of a dot product.
    logic: Logic | None = None  # None also where it has three inputs and is no one function.
    condition: str = ""  # Of a compare or a branch, such as lt or execz.
    shape: Shape | None = None
    sparse: bool = False  # K counts the zeros that A leaves out.
    scaled: bool = False  # Each block of narrow floats has a power of two as its scale.
    partial: bool = False  # Some of its destination's old value may remain, even in an active lane.
    relative: bool = False  # M0 is added to the number of a register.
    indexing: bool = False  # It steers GCN's indexing of the VGPRs of later instructions.
    saves_exec: bool = False  # Its destination gets the old EXEC, and EXEC gets the result.
    subvector: bool = False  # It makes the halves of a wave64 run in turn.
    dual_issue: bool = False  # A second ALU can take it, so that a wave64 needs only one pass.
    reads_timer: bool = False
    fetches_inactive: bool = False  # A shuffle that reads the lanes which are switched off too.

    # Of an access.
    space: Space = Space.NONE
    atomic: Atomic = Atomic.NONE
    narrow: bool = False  # It moves a byte or a short,
    signed: bool = False  # which is sign-extended.
    d16: bool = False  # Each value fills half of a register,
    high_half: bool = False  # and that is the upper one.
    formatted: bool = False  # A buffer's format stands between memory and the registers.
    sampled: bool = False
    traces_rays: bool = False
    two_addresses: bool = False
    transposed: bool = False  # Its elements go to other lanes than read them; see `isa.transposes`.
    block: bool = False  # It moves those of 32 dwords for which M0 has a bit.
    direct_lds: bool = False  # The data comes from or goes to LDS, and not registers.
    invalidates: Cache = Cache.NONE
    writes_back: Cache = Cache.NONE
    warms: Cache = Cache.NONE
    discards: Cache = Cache.NONE  # Only the lines at its address, which are not written back.

    # What the target's memory model makes of it.
    scope: Scope = Scope.WAVE
    bypasses: Cache = Cache.NONE
    streams: bool = False  # L2 need not keep its data.
    events: tuple[Event, ...] = ()  # A flat access has a second, for LDS.
    counters: tuple[str, ...] = ()  # Those that count it, such as vmcnt.
    waits: Mapping[str, int] = MappingProxyType({})  # It goes on once each counter has fallen that far.

    @property
    def touches_memory(self) -> bool:
        return self.access in _MEMORY

    @property
    def is_volatile(self) -> bool:
        """Whether its bits ask for more than the CU's cached copy, as those of a load that polls do."""
        return bool(self.bypasses) or self.scope > Scope.WAVE

    @property
    def is_float(self) -> bool:
        return self.type in _FLOATS

    @property
    def tests_equality(self) -> bool:
        return self.condition in _EQUALITIES

    @property
    def is_call(self) -> bool:
        return self.control is Control.CALL or self.control is Control.INDIRECT_CALL

    @property
    def falls_through(self) -> bool:
        """Whether a wave may come to the next instruction, if only on its return from a call."""
        return self.control not in _NO_RETURN


def bits(type: str) -> int:
    """The width of an element's type."""
    return int(type.lstrip("bfipux"))
