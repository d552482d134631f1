"""What `check --portable` keeps of one run of a program, to choose further builds and to compare them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from wavetank.sanitizer.findings.finding import Site

MAX_RESULTS = 20_000


class Origin(NamedTuple):
    """Where some of a program's device code came from, which limits the chips that can run it."""

    kind: Literal["source", "binary", "triton", "images"]
    targets: tuple[str, ...] = ()  # Of a binary, or of assembly.
    wave: int | None = None  # Of a source, if the script has chosen it.


class Build(NamedTuple):
    """What a kernel really ran as."""

    device: str
    wave: int
    cu_mode: bool


@dataclass(frozen=True)
class Result:
    """Bytes that kernels computed and the host got."""

    kernel: str  # The last to write them.
    buffer: str
    site: "Site"
    lineage: bytes  # A digest of the shapes, arguments and inputs of all the launches behind them.
    content: str  # A digest of them, and the name of their file.
    dtype: "np.dtype[Any] | None" = None
    has_atomics: bool = False  # Of any of those launches, as is the next.
    reads_timer: bool = False


class Consumed(NamedTuple):
    """A later kernel has read the results of this lineage and buffer."""

    lineage: bytes
    buffer: str


@dataclass
class Evidence:
    origins: set[Origin] = field(default_factory=set)
    builds: "dict[Build, tuple[str, Site]]" = field(default_factory=dict)  # With a kernel and its entry.
    results: list[Result] = field(default_factory=list)
    consumed: set[Consumed] = field(default_factory=set)
    is_cut: bool = False  # There were more results than these.

    def update(self, other: "Evidence") -> None:
        room = MAX_RESULTS - len(self.results)
        self.origins |= other.origins
        self.builds |= other.builds
        self.results += other.results[:room]
        self.consumed |= other.consumed
        self.is_cut |= other.is_cut or len(other.results) > room
