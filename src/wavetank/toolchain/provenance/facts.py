"""What the source says about machine code, as plain data. Addresses count from the start of the image."""

from enum import IntEnum
from typing import NamedTuple

Place = tuple[str, int]  # A file and a line.
Stack = tuple[Place, ...]  # A place, and then each call through which it was inlined.
# The arrays that a pointer may be derived from, by number; or the parameter that it is; or None if unknown.
Pointer = tuple[int, ...] | int | None


class AccessKind(IntEnum):
    PLAIN = 0
    VOLATILE = 1
    ATOMIC = 2


class Home(IntEnum):
    """Where an array lies."""

    LDS = 0
    SCRATCH = 1
    IMAGE = 2  # Among the module's variables.


class Variable(NamedTuple):
    """An array of the source, or any other variable that lies in memory."""

    name: str
    home: int  # A `Home`.
    size: int  # In bytes; 0 if the launch chooses it.
    counts: tuple[int, ...]  # For each dimension; none if it is no array, or its type is not known.
    element: int  # In bytes.
    offset: int = 0  # In the image, or in its function's frame. That in LDS depends on the kernel.
    function: int = 0  # The address of the one whose frame holds it.
    argument: int = -1  # The position of the OpenCL kernel's `local` pointer that it stands for.
    copies: int = 1  # A private array that the compiler has moved to LDS has one for each work-item.


class Access(NamedTuple):
    """A memory instruction. One that the compiler has made of two has a pointer and a stack for each."""

    kind: int  # An `AccessKind`.
    pointers: tuple[Pointer, ...]
    stacks: tuple[Stack, ...]
    is_widened: bool  # An atomic on a byte or a short works on the whole dword around it.
    is_update: bool  # The source asks for an atomic that computes, of which this may be one step.


class Call(NamedTuple):
    callee: int
    pointers: tuple[Pointer, ...]  # For each parameter.


class Formula(IntEnum):
    """The step of an index that an instruction computes from its first sources a, b and c."""

    PRODUCT = 0  # a * b
    PRODUCT_U24 = 1  # The same, of their low 24 bits.
    PRODUCT_I24 = 2
    SHIFT = 3  # a << b
    SHIFT_REVERSED = 4  # b << a
    SHIFTED_SUM = 5  # (a + b) << c
    SUM = 6  # a + b, where a loop steps an index.


class IndexStep(NamedTuple):
    """32-bit arithmetic whose result is widened and added to a pointer."""

    formula: int  # A `Formula`.
    is_signed: bool  # So the source leaves its overflow undefined.
    scale: int  # The bytes that the pointer moves for each unit of the index.


class Lookup(NamedTuple):
    """An instruction that picks an element of an array in registers, by an index that is not constant."""

    length: int  # Of the array.
    is_write: bool
    place: tuple[str, int, int]  # With the column, at which the source names the array.
    test: int  # The address of the comparison that steers this select, or 0 if M0 steers a move.
    bias: int  # The index is what is compared, or M0, plus this,
    dwords: int  # and for M0, divided by this.


class Unset(NamedTuple):
    """The use of a variable that clang has shown to be uninitialized on every path."""

    name: str
    file: str
    line: int


class Function(NamedTuple):
    accesses: dict[int, Access]
    calls: dict[int, Call]
    steps: dict[int, IndexStep]
    lookups: dict[int, Lookup]
    unset: tuple[Unset, ...]
    lds: dict[int, tuple[int, ...]]  # Of a kernel: for each variable, the offsets at which it may start.
    stack_unit: int  # The stack pointer counts bytes times this.
    frame_alignment: int  # The frame starts at the stack pointer, rounded up to this.
