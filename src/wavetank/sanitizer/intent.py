"""What a front end knows of a launch that its machine code does not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavetank.engine.memory.allocation import Written
from wavetank.isa.effects import Access


@dataclass(frozen=True)
class Clamping:
    """A lane that a buffer descriptor's range check drops is an overrun, unless it has `mask_offset`.

    That is the offset which the compiler gives to the lanes that it means to switch off, if it does so.
    """

    mask_offset: int | None = None


@dataclass(frozen=True)
class Tensor:
    """The elements that a pointer argument stands for. It points at the first, and the rest may be apart."""

    name: str  # As findings say it: "argument 'x'".
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements, and not negative.
    dtype: Any = None  # NumPy's, if it has one for the elements.
    written: Written | None = field(default=None, compare=False)  # Of all the memory that it is a view of.


class Statement(NamedTuple):
    """What the compiler's own form of the source says of one line's loads, stores or atomics."""

    pointers: frozenset[int] | None  # The arguments that they go through. None if that may be any.
    numbers: frozenset[int]  # The scalar arguments that their addresses are computed from.
    may_mask: bool  # Whether the compiler may give any lane `Clamping.mask_offset`.


StatementKey = tuple[str, int, Access]  # A file's name without its folder, and a line.
UNKNOWN = Statement(None, frozenset(), True)


@dataclass(frozen=True)
class Intent:
    """Arguments go by their position in the kernel's metadata. The statements are the same in each launch."""

    language: str | None = None  # A key of `findings.terms.LANGUAGES`. By default the code object tells.
    clamping: Clamping | None = None  # Without it, a kernel may rely on the range check for any lane.
    tensors: Mapping[int, Tensor] = field(default_factory=dict)
    numbers: Mapping[int, int] = field(default_factory=dict)  # The values of the integer arguments.
    strides: frozenset[int] = frozenset()  # Constants of the build that are called strides or offsets.
    statements: Mapping[StatementKey, Statement] = field(default_factory=dict)
    stride_arguments: frozenset[int] = frozenset()  # The integer ones that are called strides or offsets.
    # The lanes and waves that one instruction stores to one place of LDS hold copies of one value.
    has_replicas: bool = False
