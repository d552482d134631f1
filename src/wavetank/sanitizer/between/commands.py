"""What the checks between launches know of a command, and of its use of memory."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple, Protocol

from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.program import Program
from wavetank.sanitizer.between import clocks
from wavetank.sanitizer.between.clocks import Actor, Clock
from wavetank.sanitizer.between.runs import Numbers, Runs
from wavetank.sanitizer.findings.finding import Site


class Kind(IntEnum):
    """Of an access."""

    READ = auto()
    WRITE = auto()
    RESET = auto()  # A fill with zeros, an allocation or a free: a write that no flag's reader waits for.
    COUNT = auto()  # An atomic update through which nothing is acquired.
    TICKET = auto()  # An atomic update whose result, with a fence, may tell that others are done.
    LOCK = auto()  # An atomic update that is repeated until it succeeds.
    POLL = auto()  # An atomic load, or one that waits for a value.
    VOLATILE = auto()  # A volatile load of more bytes than a flag has.
    FLAG = auto()  # An atomic or volatile store.


ATOMIC_WRITES = frozenset({Kind.COUNT, Kind.TICKET, Kind.LOCK, Kind.FLAG})
WRITES = ATOMIC_WRITES | {Kind.WRITE, Kind.RESET}
PLAIN = frozenset({Kind.READ, Kind.WRITE, Kind.RESET})

_RACES = {
    Kind.READ: WRITES,
    Kind.WRITE: frozenset(Kind) - {Kind.POLL, Kind.LOCK},
    Kind.RESET: frozenset(Kind),
}
# For each kind, those that it races with unless something orders the two.
CONFLICTS = {
    kind: frozenset(other for other in Kind if other in _RACES.get(kind, ()) or kind in _RACES.get(other, ()))
    for kind in Kind
}
# For each kind that acquires, those whose writer it is then ordered after.
SOURCES = {
    **dict.fromkeys((Kind.POLL, Kind.LOCK), ATOMIC_WRITES | {Kind.WRITE}),
    **dict.fromkeys((Kind.TICKET, Kind.VOLATILE), ATOMIC_WRITES),
}


class Form(Enum):
    KERNEL = auto()
    COPY = auto()  # Or a fill.
    ALLOCATION = auto()
    FREE = auto()
    HOST = auto()  # An instruction or a system call of the program's own.
    UNSEEN = auto()  # What the host may have done while it could not be watched.


class Origin(Hashable, Protocol):
    """A place in the host's code. Finding its line may be slow, so that waits for a finding."""

    @property
    def name(self) -> str:
        """Of the call that is made there."""

    def site(self, role: str) -> Site: ...


@dataclass(frozen=True)
class NodeOrigin:
    """Of a graph's node. Nodes that one call has made count as one place."""

    call: Origin
    node: str = field(compare=False)
    queue: str = field(compare=False)  # The one that the graph was launched into.
    launched: int = field(compare=False)  # Which executable graph it is in.

    @property
    def name(self) -> str:
        return self.call.name

    def site(self, role: str) -> Site:
        return self.call.site(role)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Command:
    actor: Actor
    tick: int
    known: Clock  # What comes before it.
    serial: int  # Its place among all commands, in the order in which the program gave them.
    queue: str | None  # None for the host's own threads.
    origin: Origin | None
    form: Form = Form.COPY
    program: Program | None = None  # Of a kernel.

    @property
    def after(self) -> Clock:
        return clocks.join(self.known, {self.actor: self.tick})

    def follows(self, other: "Command") -> bool:
        return other.tick <= clocks.seen(self.known, other.actor)

    def acquire(self, clock: Clock) -> None:
        self.known = clocks.join(self.known, clock)


class Touch(NamedTuple):
    """A command's accesses of one kind to one allocation."""

    allocation: Allocation
    kind: Kind
    runs: Runs
    indices: Numbers | None = None  # For each run of a kernel's, the instruction in its program.
