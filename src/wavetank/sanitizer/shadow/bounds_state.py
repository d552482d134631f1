"""What the checks of arrays and indices know. `bounds_table` fills it in from what the source says."""

from enum import IntEnum
from typing import Annotated

from wavetank.native import I16, I32, U8, U16, U32, Array, Length, Struct

# A wave's slots follow its calls. The first has the block of the function that it is about to enter. A block
# has where the function's frame starts, and then the first extent of each pointer that it was passed.
CALLEE_SLOT = 0

MAX_VARIABLES = 1 << 14
DISTANCE_BITS = 24  # With a variable's number, it must fit in the offset of an origin.
UNBOUNDED = 1 << 31


class Role(IntEnum):
    NONE = 0
    ACCESS = 1
    CALL = 2
    ENTRY = 3  # A called function's first instruction.
    # For an array in registers: it compares the index, picks by such a comparison, or moves by M0.
    TEST = 4
    SELECT = 5
    MOVE = 6
    STEP = 7  # It computes part of a 32-bit index.


class Extent(Struct):
    """A place in which an access may stay. Those of one pointer lie side by side."""

    start: int
    size: int
    stride: U32  # It lies this much further on for each work-item of the group.
    frame: U32  # The slot that has what `start` counts from, or 0.
    variable: U16
    home: U8  # A `Home`.
    is_last: U8


class Binding(Struct):
    """What a call or a test leaves in a slot."""

    slot: int
    value: int  # A call's pointer, as in `Rule.pointers`; or the length of a test's array,
    bias: int  # and what to add to the compared register to get the index.


class Rule(Struct):
    """What to check at one instruction."""

    role: U8
    is_widened: U8  # Of an access, some of whose bytes are not the source's.
    is_guess: U8  # Of an access, whose execution will tell which symbol it means, or whether it is as named.
    # Of an access that only the source's text ties to a private array. It may have been merged with
    # another. If the frame is a called function's, its start goes into `slot` from the SGPR `sources[0]`.
    is_named: U8
    formula: U8  # Of a step.
    is_signed: U8  # Of a step; and of a move, whether it goes by the low byte of M0 alone.
    # For each of an access's addresses: its first extent; or minus the slot that has that; or 0.
    pointers: Annotated[Array[I32], Length(2)]
    # The block of a call or an entry; the slot of a select's test; or a step's `Bounds.operands`.
    slot: U32
    first: U32  # The bindings of a call or a test; the slots of an entry; the dwords of a move's array.
    count: U32
    result: I16  # The registers that are undefined if the index is bad.
    result_count: I16
    sources: Annotated[Array[I16], Length(3)]  # Registers, or -1 for the constant in their place.
    constants: Annotated[Array[U32], Length(3)]
    scale: int  # Of a step's index, or of an entry's stack pointer; the dwords of a move's element.
    bias: int  # What a move adds to M0; the alignment of an entry's frame.


class Bounds(Struct):
    rules: Array[Rule]  # For each instruction.
    extents: Array[Extent]  # The first is unused. One for each symbol follows, if any access is a guess.
    symbol_count: int
    bindings: Array[Binding]
    slots: Array[int]  # For each resident wave.
    slot_count: int
    operands: Array[int]  # For each step, the two numbers with which it first wrapped.
    largest: int  # The size of the largest allocation.
    wrapped: int  # The lanes in which the step in hand wraps.
