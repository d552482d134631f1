"""Reads past the end of an allocation that stay within its last page.

A card protects whole pages, so such a read works there, and vendor libraries rely on that. Where they are
allowed, the first still faults. The host then gives its notice and has the wave try again, and from there on
native code lets them pass. So code that stays in bounds pays nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation
from wavetank.semantics.memory.regions import page_end
from wavetank.semantics.state import Fault, Wave


@dataclass(eq=False)
class Overreads:
    """The permission for one program."""

    notice: Callable[[str], None]
    seen: bool = False

    def forgive(self, kernel: str, memory: AddressSpace, wave: Wave) -> bool:
        """Whether that is why the wave has FAULTED. The notice has no source line, to spare the DWARF."""
        if wave.fault is not Fault.READ or wave.dispatch.reads_whole_pages:
            return False
        if (allocation := _ending_in_page_of(memory, wave.detail)) is None:
            return False
        if not self.seen:
            self.seen, view = True, allocation.view_near(wave.detail)
            self.notice(
                f"{kernel} reads at offset {wave.detail - view.address} of {view.name}, which has "
                f"{view.size} bytes. As on a GPU, such reads work within the last page; "
                "`wavetank check` lists them"
            )
        wave.dispatch.reads_whole_pages = True
        return True


def _ending_in_page_of(memory: AddressSpace, address: int) -> Allocation | None:
    allocation = memory.preceding(address)
    if allocation is None:
        return None
    region = memory.native.regions[memory.index_of(allocation) or 0]
    return allocation if region.start + region.size <= address < page_end(region) else None
