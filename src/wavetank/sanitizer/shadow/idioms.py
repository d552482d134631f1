"""What an access is for. In machine code an atomic load or store is often an ordinary one."""

import re
from collections import defaultdict

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa.effects import Operation, Scope, Space
from wavetank.isa.instruction import Pipe
from wavetank.isa.registers import EXEC
from wavetank.sanitizer.shadow import dataflow, lockstep, polls, swaps
from wavetank.sanitizer.shadow.state import Trait
from wavetank.toolchain.provenance.facts import AccessKind

# In instructions.
_NEAR = 16  # How far before a read of a lane its register may be set.
_LONGEST_LIFE = 256  # A register that lasts longer is taken to be used.

_WHILE = re.compile(r"\bwhile\s*\(")
_ATOMIC_CALLS = {
    Action.LOAD: re.compile(r"atomic_load|\bload\s*\(.*memory_order"),
    Action.STORE: re.compile(r"atomic_store|atomic_flag_clear|\bstore\s*\(.*memory_order"),
}


def traits(listing: Listing, first: int) -> dict[int, int]:
    """The traits that the instructions from index `first` on get from the code around them."""
    found: dict[int, int] = defaultdict(int)
    order = sorted(range(first, len(listing)), key=listing.addresses.__getitem__)
    polls.mark(listing, order, found)
    swaps.mark(listing, order, found)
    polled = {index for index, own in found.items() if own & Trait.SYNC}
    has_hints = any(re.search("atomic|memory_order|volatile", text) for text in listing.code.sources.values())
    for index in order:
        if listing.lines[index].action in _ATOMIC_CALLS:
            found[index] |= _from_source(listing, index, has_hints)
            if index not in polled and _is_data(listing, index, found[index]):
                found[index] = found[index] & ~Trait.SYNC | Trait.DATA
        if listing.lines[index].action is Action.STORE and lockstep.overtakers(listing, index):
            found[index] |= Trait.OVERTAKEN
    _mark_lane_reads(listing, order, found)
    return found


def unused_bytes(listing: Listing, index: int) -> int:
    """Compilers widen loads, and a load from device memory may be only a prefetch. Such bytes cannot race."""
    line = listing.lines[index]
    effects = line.effects
    is_plain = not (effects.two_addresses or effects.formatted or effects.d16 or effects.space is Space.IMAGE)
    is_plain = is_plain and not (effects.transposed or effects.block)
    if line.action is not Action.LOAD or not line.results or not is_plain:
        return 0
    count, last = line.results.bit_count(), line.results.bit_length() - 1
    unused = next((n for n in range(count) if _is_used(listing, index, 1 << last - n)), count)
    may_be_lds = line.is_lds or effects.space is Space.FLAT
    return 0 if unused == count and may_be_lds else 4 * unused


def _is_used(listing: Listing, load: int, register: int) -> bool:
    """A write ends a VGPR's life only if it is of the whole dword, and EXEC has not changed."""
    pending, seen = [(load, True)], set()
    while pending:
        state = index, is_same_exec = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        for following in listing.onward(index):
            line = listing.lines[following]
            if line.reads & register or dataflow.hides_reads(listing, following) or len(seen) > _LONGEST_LIFE:
                return True
            if not (line.results & register and is_same_exec and line.writes_whole):
                pending.append((following, is_same_exec and not line.writes & EXEC))
    return False


def _from_source(listing: Listing, index: int, has_hints: bool) -> int:
    """The compiler knows for our own builds. For others, the line's text may tell."""
    line, kind = listing.lines[index], listing.access_kind(index)
    if kind is AccessKind.ATOMIC:
        return Trait.SYNC
    traits = {AccessKind.VOLATILE: Trait.VOLATILE, AccessKind.PLAIN: Trait.DATA, None: 0}[kind]
    if kind is AccessKind.VOLATILE and line.action is Action.LOAD and _acquires(listing, index):
        return traits | Trait.SYNC
    if kind is AccessKind.PLAIN or not has_hints:
        return traits
    source = listing.code.line(listing.addresses[index])
    text = (source and source.text) or ""
    is_condition = line.action is Action.LOAD and line.effects.is_volatile and _WHILE.search(text)
    may_poll = is_condition and not polls.is_between_barriers(listing, index)
    is_atomic = kind is None and _ATOMIC_CALLS[line.action].search(text)
    return traits | (Trait.SYNC if may_poll or is_atomic else 0)


def _acquires(listing: Listing, load: int) -> bool:
    """A volatile load that decides a branch, and a fence after it, are how an acquire is written by hand."""
    ends = (Action.BARRIER, Action.LOAD, Action.STORE, Action.ATOMIC)
    following = listing.after(load, lambda line: line.action in ends)
    if not any(listing.lines[index].effects.invalidates for index in following):
        return False
    flow = dataflow.of(listing, load)
    return flow.steers and not flow.accumulations


def _is_data(listing: Listing, index: int, traits: int) -> bool:
    """A load that looks like a flag's is none if it is volatile and never tested, or half of an update."""
    line, is_volatile = listing.lines[index], traits & (Trait.VOLATILE | Trait.SYNC) == Trait.VOLATILE
    if line.action is Action.STORE:
        return is_volatile
    if not line.results or not (line.effects.scope > Scope.WAVE or traits & Trait.SYNC):
        return False
    flow = dataflow.of(listing, index)
    if any(_is_same_place(line, listing.lines[each]) for each in flow.accumulations):
        return True
    stays_near = any(_may_be_near(listing, listing.lines[each]) for each in flow.outlets)
    return is_volatile and not flow.steers and not stays_near


def _may_be_near(listing: Listing, store: Line) -> bool:
    """Whether it may go to LDS or scratch, from where a flag's value can be read again and tested."""
    has_scratch = listing.descriptor.scratch_bytes or listing.kernel.dynamic_stack
    return store.effects.space is not Space.GLOBAL and bool(
        store.is_lds or has_scratch or listing.descriptor.lds_bytes
    )


def _is_same_place(load: Line, store: Line) -> bool:
    first, second = (
        ([line.role(role) for role in ("addr", "base", "soffset")], line.modifiers.get("offset"))
        for line in (load, store)
    )
    return first == second


def _mark_lane_reads(listing: Listing, order: list[int], found: dict[int, int]) -> None:
    """Compilers read inactive lanes on purpose, but never of a value that only the active ones computed."""
    for place, index in enumerate(order):
        if listing.lines[index].effects.operation is not Operation.READ_LANE:
            continue
        for earlier in reversed(order[max(place - _NEAR, 0) : place]):
            line = listing.lines[earlier]
            if line.writes & EXEC or line.instruction.pipe is Pipe.BRANCH:
                break
            if line.writes & listing.lines[index].role("src0"):
                is_plain = line.writes_whole and line.effects.operation is not Operation.WRITE_LANE
                found[index] |= Trait.NEEDS_ACTIVE if is_plain else 0
                break
