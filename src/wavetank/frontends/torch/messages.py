"""What travels from a script's process to server/requests.py."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wavetank.sanitizer.intent import Intent


class Place(NamedTuple):
    """Where a thread is in the script, and in the model."""

    file: str | None = None
    line: int | None = None
    text: str | None = None
    module: str = ""
    phase: str = ""
    makes_dummies: bool = False  # PyTorch itself computes on what it leaves unwritten here, and drops that.


class Code(NamedTuple):
    data: bytes  # A code object.
    symbol: str
    parameters: list[str]  # Their names, if the code object lacks them.
    sources: dict[str, str]


class Launch(NamedTuple):
    kernel: int  # What loading its `Code` has returned.
    grid: tuple[int, ...]
    block: int
    lds_bytes: int
    stream: int
    arguments: bytes
    is_cooperative: bool = False
    intent: "Intent | None" = None
    arithmetic: int | None = None  # Only a stand-in has it.
