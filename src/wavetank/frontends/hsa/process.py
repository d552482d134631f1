"""What the HSA library keeps for one process of a program, and the table of calls that act on it."""

import functools
import inspect
import os
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from wavetank.frontends.hsa import layouts, status
from wavetank.frontends.hsa.arena import Arena
from wavetank.frontends.hsa.queues import Queues
from wavetank.frontends.hsa.signals import SharedSignals
from wavetank.frontends.hsa.timestamps import Timestamps
from wavetank.frontends.hsa.topology import Agent, Topology
from wavetank.frontends.transport import process as transport
from wavetank.frontends.transport.wire import CallError, Client, require
from wavetank.sanitizer.between.wording import Terms
from wavetank.session import elf_files

if TYPE_CHECKING:
    from wavetank.chips import Chip
    from wavetank.runtime import Device
    from wavetank.session.session import Session

Handler = TypeVar("Handler", bound=Callable[..., None])
T = TypeVar("T")

# A handler's annotations say how much of each argument's register counts. An `int` is all of it.
U8 = Annotated[int, "B7x"]
U16 = Annotated[int, "H6x"]
U32 = Annotated[int, "I4x"]
I32 = Annotated[int, "i4x"]
I64 = Annotated[int, "q"]

ENTRIES: dict[str, transport.Entry] = {}

_BEFORE_INIT = ("__", "rsmi_", "hsa_init")
_DEEDS = {"copy": "the copy", "fill": "the fill", "allocate": "the allocation", "__": "the command"}
_HIP, _OPENCL = "libamdhip64", "libamdocl"
_TERMS = {
    _HIP: Terms(
        "streams",
        "Record an event in the stream of {first}, and make that of {second} wait for it, with "
        "hipEventRecord and hipStreamWaitEvent; or put both in one stream.",
        "Wait for {first} first, with hipStreamSynchronize, hipEventSynchronize or hipDeviceSynchronize.",
    ),
    _OPENCL: Terms(
        "queues",
        "Put the event of {first} in the wait list of {second}, or put both in one in-order queue.",
        "Wait for {first} first, with clFinish or clWaitForEvents.",
    ),
    "": Terms(
        "queues",
        "Give {first} a completion signal, and put a barrier packet that waits for it before {second}.",
        "Wait for the completion signal of {first} first.",
    ),
}


def call(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        parameters = list(inspect.signature(handler).parameters.values())[1:]
        codes = (getattr(each.annotation, "__metadata__", "Q")[0] for each in parameters)
        layout = struct.Struct("<" + "".join(codes))
        ENTRIES.update((name, transport.Entry(name, _initialised(name, handler), layout)) for name in names)
        return handler

    return register


def _initialised(name: str, handler: Callable[..., None]) -> Callable[..., None]:
    def guarded(process: "Process", *arguments: int) -> None:
        require(process.is_started, "NOT_INITIALIZED")
        handler(process, *arguments)

    return handler if name.startswith(_BEFORE_INIT) else guarded


class Process(transport.Process):
    def __init__(self, session: "Session", client: Client) -> None:
        super().__init__(session, client)
        self.terms = next(terms for runtime, terms in _TERMS.items() if self.has_library(runtime))
        self.topology = Topology([])
        self.is_started = False
        self.objects: dict[int, Any] = {}  # By handle, whatever has no table of its own.

    def look_up(self, name: str) -> transport.Entry:
        return ENTRIES.get(name) or transport.Entry(name, _lacking, struct.Struct(""))

    def describe(self, error: CallError) -> tuple[str, int]:
        return (status.describe_for_smi if self.name.startswith("rsmi_") else status.describe)(error.name)

    def targets(self) -> list[str]:
        return elf_files.common_targets(self.files)

    @property
    def deed(self) -> str:
        """HSA's names would mean nothing to a user of HIP or OpenCL."""
        return next((deed for word, deed in _DEEDS.items() if word in self.name), self.name)

    def survives_faults(self) -> bool:
        return True

    def learn_of_fault(self) -> None:
        """HSA tells a program through callbacks, which `queues` has seen to."""

    @property
    def files(self) -> list[str]:
        """The program and its libraries."""
        return list(dict.fromkeys(path for _, path in self.client.mapped_files()))

    def _libraries(self, *stems: str) -> list[str]:
        """Our own HIP runtime does not count."""
        named = (path for path in self.files if os.path.basename(path).startswith(stems))
        return [path for path in named if not elf_files.is_our_runtime(path)]

    def has_library(self, stem: str) -> bool:
        return not stem or bool(self._libraries(stem))

    def require_known_chip(self) -> None:
        """AMD's runtimes have a table of targets, and leave out a GPU that it lacks without saying so."""
        chip = self.chip
        for path in self._libraries(_HIP, _OPENCL):
            require(
                elf_files.mentions(path, chip.target.encode()),
                "ERROR",
                f"{path} is from a ROCm that does not know {chip.name} ({chip.target}); install a later "
                "one, choose another --device, or for HIP use --runtime builtin",
            )

    @property
    def chip(self) -> "Chip":
        return self.system.chip

    def device(self, agent: Agent) -> "Device":
        return self.devices[agent.gpu]

    @functools.cached_property
    def arena(self) -> Arena:
        return Arena(self.client, self.system.memory)

    @functools.cached_property
    def signals(self) -> SharedSignals:
        return SharedSignals(self.arena, self.system, self.agents)

    @functools.cached_property
    def queues(self) -> Queues:
        timestamps = Timestamps(self.chip.clock_mhz, self.time, follows_host=not self.has_library(_HIP))
        return Queues(self, self.arena, self.signals, timestamps)

    def keep(self, thing: object) -> int:
        """Returns its new handle."""
        handle = next(self.handles)
        self.objects[handle] = thing
        return handle

    def find(self, handle: int, kind: type[T], if_missing: str) -> T:
        if not isinstance(found := self.objects.get(handle), kind):
            raise CallError(if_missing)
        return found

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}Q", self.client.read(address, 8 * count)) if count else ()

    def answer(self, out: int, attribute: int, known: Mapping[int, bytes]) -> None:
        """For the calls that get an attribute. Runtimes try newer ones, so an unknown one goes unsaid."""
        require(out and attribute in known)
        self.client.write(out, known[attribute])

    def give_page(self, out: int, first: int, items: Iterable[int]) -> None:
        """For client.c's iterations."""
        page = list(items)[first : first + layouts.ITEMS_AT_ONCE]
        self.client.write(out, struct.pack(f"<{len(page) + 1}Q", len(page), *page))


def _lacking(process: Process) -> None:
    raise CallError("NotSupported", "it is not simulated")


def u16(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}H", *values)


def u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def u64(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def flags(*values: object) -> bytes:
    """C's bools."""
    return bytes(map(bool, values))


def text(value: str, room: int = 64) -> bytes:
    return value.encode()[: room - 1] + b"\0"
