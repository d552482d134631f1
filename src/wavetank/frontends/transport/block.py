"""A piece of memory that the runtime knows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport.places import Place

# "registered" is the program's own memory, and "code" a module's image, which only the simulator has.
Kind = Literal["device", "pinned", "managed", "registered", "code"]
# How it came to be, which decides how it may end. A "kept" one has many lives at one address, as in a graph.
Source = Literal["allocated", "pooled", "kept", "mapped", "imported"]


@dataclass(eq=False)
class Block:
    kind: Kind
    allocation: Allocation
    flags: int = 0
    number: int = 0  # Its place among the process's allocations.
    source: Source = "allocated"
    place: Place | None = None
    for_host: bool = False  # The host may use it as it does its own memory.
    is_counted: bool = False  # Against its GPU's memory, or the host's.
    is_freed: bool = False  # In a stream, which may not have come that far.
    is_synchronous: bool = False  # The program has asked that its plain copies and fills always wait.
    is_touched: bool = False  # By the host, though it is device memory.

    @property
    def is_shared(self) -> bool:
        """Whether the host's own code may use it."""
        return self.kind == "registered" or self.for_host

    @property
    def span(self) -> range:
        return range(self.allocation.address, self.allocation.address + self.allocation.size)

    @property
    def is_packed(self) -> bool:
        """Whether it is one of so many that it cannot have a mapping of its own in the program."""
        return self.place is not None and self.place.slot is not None

    @property
    def on_device(self) -> bool:
        return self.kind in ("device", "managed", "code")

    @property
    def has_host_pointer(self) -> bool:
        return self.kind not in ("device", "code")

    def bytes_from(self, address: int) -> NDArray[np.uint8]:
        return self.allocation.bytes_from(address)
