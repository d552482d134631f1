"""A launch's `Intent`, as native code sees it."""

from typing import Annotated

from wavetank.native import I16, U32, Array, Length, Struct

MAX_DIMENSIONS = 8
ABSENT = -1  # In place of a register.
SCALAR_RESULT = 0  # All selects into scalar registers share one `Collision`, since a move comes after them.


class Select(Struct):
    """Each arm is a register, or ABSENT for a constant that equals the mask's offset."""

    condition: I16
    if_clear: I16
    if_set: I16
    result: I16


class InstructionIntent(Struct):
    descriptor: I16  # The first SGPR of a buffer instruction's, or ABSENT.
    offset: I16  # Its VGPR, or ABSENT.
    may_mask: bool
    statement: U32  # Its number in `IntentShadow.reaches`.
    select_count: I16
    selects: Annotated[Array[Select], Length(2)]  # A VOPD pair can have two.


class Collision(Struct):
    """Lanes of one wave in which both arms of a select held the mask's offset."""

    wave: int  # One more than its number.
    index: int  # Of the select.
    lanes: int
    condition: int  # Which arm each lane took.


class Extent(Struct):
    """The bytes of a tensor: equal runs, a stride apart in each dimension, the widest stride first."""

    start: int
    run: int
    dimensions: int
    strides: Annotated[Array[int], Length(MAX_DIMENSIONS)]
    counts: Annotated[Array[int], Length(MAX_DIMENSIONS)]
    # The allocation that it lies in.
    storage: int
    storage_size: int
    position: int  # In the shadow.
    # The lowest and the highest bytes that the statement has touched in the tensor, and around it.
    first_inside: int
    last_inside: int
    first_outside: int
    last_outside: int


class Reach(Struct):
    """The tensors that one statement may touch. It has none if all are whole allocations."""

    count: int
    extents: Array[Extent]


class IntentShadow(Struct):
    instructions: Array[InstructionIntent]
    reports_clamps: bool
    mask_offset: int  # Negative if there is none.
    collisions: Array[Collision]  # For each register of each resident wave.
    reaches: Array[Reach]
