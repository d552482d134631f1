"""Whether a barrier that lacks its wait is the compiler's fault.

LLVM 18 to 22 can erase the wait of a barrier in a loop, when only an earlier round leaves anything to wait
for. Our toolchain puts it back (`toolchain.repairs`), but other people's binaries come without it.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from wavetank.code.listing import Action, Line, Listing
from wavetank.sanitizer.shadow.channels import counter_of
from wavetank.sanitizer.shadow.state import Channel

_FIRST_AFFECTED = 18
_FENCED = r"__syncthreads|\bsync\s*\(|\b(work_group_)?barrier\s*\([^)]*CLK_{}_MEM_FENCE"
_ACQUIRE_WITHIN = 4  # Instructions after the barrier.


class Blame(IntEnum):
    NONE = 0
    POSSIBLE = 1  # A barrier with no fence would look the same.
    COMPILER = 2


def blame(listing: Listing, access: int, channel: Channel) -> Blame:
    """`access` was still in flight at a barrier."""
    in_loop = (
        each for each in _unguarded_barriers(listing, access, channel) if listing.reaches(each, access)
    )
    return min((_blame(listing, barrier, channel) for barrier in in_loop), default=Blame.NONE)


def _unguarded_barriers(listing: Listing, access: int, channel: Channel) -> Iterator[int]:
    counter = counter_of(channel, listing.target)

    def ends_search(line: Line) -> bool:
        return line.action is Action.BARRIER or line.effects.waits.get(counter) == 0

    return (
        each for each in listing.after(access, ends_search) if listing.lines[each].action is Action.BARRIER
    )


def _blame(listing: Listing, barrier: int, channel: Channel) -> Blame:
    source = listing.code.line(listing.addresses[barrier])
    if source and source.file.endswith(".py"):  # Triton places its own barriers.
        return Blame.POSSIBLE
    release = re.search(rb"clang version (\d+)", listing.code.data)
    if not release or int(release[1]) < _FIRST_AFFECTED:
        return Blame.NONE
    if source and source.text:
        space = "GLOBAL" if channel < Channel.LDS else "LOCAL"
        return Blame.COMPILER if re.search(_FENCED.format(space), source.text) else Blame.NONE
    return Blame.COMPILER if _acquires(listing, barrier) else Blame.POSSIBLE


def _acquires(listing: Listing, barrier: int) -> bool:
    """Whether the fence's other half is there, as it is where a workgroup spans two CUs."""
    index: int | None = barrier
    for _ in range(_ACQUIRE_WITHIN):
        index = None if index is None else listing.following(index)
        if index is not None and listing.lines[index].action is Action.CACHE:
            return True
    return False
