"""What each entry of the log means, and its likely fix."""

from wavetank.code.listing import Action, Listing
from wavetank.engine.dispatch import faults
from wavetank.engine.dispatch.execution import Execution
from wavetank.isa import memory_model
from wavetank.isa.effects import Scope, Space
from wavetank.sanitizer.findings import single_accesses
from wavetank.sanitizer.findings.dropped_waits import Blame, blame
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.findings.places import Names, Place
from wavetank.sanitizer.shadow import undefined
from wavetank.sanitizer.shadow.channels import counter_of
from wavetank.sanitizer.shadow.log import Entry, Problem
from wavetank.sanitizer.shadow.state import Channel
from wavetank.semantics.state import PRIVATE_BASE, SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE, SHARED_BASE, Fault

_VERBS = {Action.LOAD: "read", Action.STORE: "write", Action.ATOMIC: "atomic"}
_USES = {
    Problem.UNDEFINED_OUTPUT: "an output",
    Problem.UNDEFINED_ADDRESS: "an address",
    Problem.UNDEFINED_BRANCH: "a branch",
}
_GUARD = "Guard the access with a test of its index, or make the buffer larger."
_ACQUIRE = "Read the flag with acquire order at agent scope, or call __threadfence() after reading it."
_STALE = {
    Problem.STALE_IN_GROUP: (
        "may hit a stale line in the first-level cache: the workgroup's waves can be on different CUs, "
        "and that cache was not invalidated after the write",
        "Put {invalidate} after the barrier, as __syncthreads() and barrier(CLK_GLOBAL_MEM_FENCE) do, "
        "or keep the workgroup on one CU (CU mode).",
    ),
    Problem.STALE_ACROSS_GROUPS: (
        "may hit a stale cache line: another workgroup wrote it, and the acquire is missing or has only "
        "workgroup scope",
        _ACQUIRE + " In assembly, that is {acquire}.",
    ),
    Problem.STALE_ORDER: (
        "may hit a stale line: L0 was invalidated before L1, and another wave can refill it in between",
        "Invalidate L1 first: buffer_gl1_inv, then buffer_gl0_inv.",
    ),
    Problem.STALE_SCALAR: (
        "may hit a stale line in the scalar cache, which no fence invalidates",
        "Make the load volatile or atomic, so that it is a vector load, or put s_dcache_inv before it.",
    ),
    Problem.STALE_POLL: (
        "polls through the cache, so it may never see what another workgroup writes",
        "Poll with an atomic load at agent scope, which bypasses the cache.",
    ),
    Problem.STALE_L2: (
        "may miss a write that is still in the L2 of another die",
        "Release at agent scope before setting the flag: __threadfence(), or buffer_wbl2 sc1 and a wait.",
    ),
}
_BARRIER_FIX = "Move the barrier out of the divergent branch, so that every work-item reaches the same one."
_UNPAIRED = {
    Problem.WAIT_WITHOUT_SIGNAL: (
        "wait",
        "a wave waits for a barrier that it has not signalled, so the barrier cannot complete",
        "Put {signal} before the wait, on every path to it.",
    ),
    Problem.SIGNAL_WITHOUT_WAIT: (
        "signal",
        "a wave signals the barrier twice with no wait between, and may be counted in place of another",
        "Put {wait} between the two, on every path.",
    ),
    Problem.END_WITHOUT_WAIT: (
        "end",
        "a wave signals the barrier and ends without waiting for it, which can leave the barrier unusable",
        "Put {wait} after the signal, or end the wave before it.",
    ),
}
_DROPPED_FIX = (
    "The source is right, but LLVM 18 to 22 can lose a barrier's wait in a loop. Build with a newer compiler "
    'or with wavetank\'s, or put asm volatile("{wait}" ::: "memory") before the barrier.'
)


class Wording:
    def __init__(self, execution: Execution, names: Names, listing: Listing, stack_limit: int) -> None:
        self._request, self._names, self._listing = execution.request, names, listing
        self._stack_limit = stack_limit

    def finding(self, entry: Entry) -> Finding | None:
        problem = entry.problem
        if problem is Problem.BAD_ACCESS:
            return self._bad_access(entry)
        if problem is Problem.LOW_BITS:
            return single_accesses.misaligned(entry, self._listing, self._names)
        if problem is Problem.PARTIAL_TRANSPOSE:
            return single_accesses.partial_transpose(entry, self._listing, self._names)
        if problem is Problem.DROPPED_ATOMIC:
            return single_accesses.dropped_atomic(entry, self._listing, self._names, self._request.memory)
        if problem in _USES:
            return self._undefined(entry)
        if problem in _STALE:
            return self._stale(entry)
        return {
            Problem.PAST_M0: self._past_m0,
            Problem.STACK: self._stack,
            Problem.EARLY_READ: self._early,
            Problem.EARLY_WRITE: self._early,
            Problem.EARLY_LDS: self._early_lds,
            Problem.SPLIT_BARRIER: self._split_barrier,
            Problem.SKIPPED_BARRIER: self._skipped_barrier,
            Problem.PARTIAL_BARRIER: self._partial_barrier,
            **dict.fromkeys(_UNPAIRED, self._unpaired),
        }.get(problem, self._race)(entry)

    def _make(
        self, entry: Entry, kind: str, message: str, fix: str, sites: list[Site], place: Place | None = None
    ) -> Finding:
        buffer, offset = (place.buffer, place.offset) if place else (None, None)
        kernel = self._request.program.kernel.source_name
        return Finding(kind, message, fix, kernel, tuple(sites), buffer, offset, entry.count)

    def _verb(self, index: int) -> str:
        return _VERBS.get(self._listing.lines[index].action, "use")

    def _verb_at(self, place: Place, index: int) -> str:
        """A load straight to LDS writes there."""
        line = self._listing.lines[index]
        is_filling = place.buffer == "LDS" and line.effects.direct_lds and line.action is Action.LOAD
        return "write" if is_filling else self._verb(index)

    def _counter(self, channel: Channel) -> str:
        return counter_of(channel, self._listing.target)

    def _wait(self, *channels: Channel) -> str:
        """The assembly that waits for all of a wave's accesses in these channels."""
        return memory_model.of(self._listing.target).wait_for(*map(self._counter, channels))

    def _own(self, entry: Entry, role: str = "") -> Site:
        return self._names.site(role or self._verb(entry.index), entry.index, entry.who)

    def _other(self, entry: Entry, role: str = "") -> Site:
        role = role or f"other {self._verb(entry.other_index)}"
        return self._names.site(role, entry.other_index, entry.other_who)

    def _bad_access(self, entry: Entry) -> Finding:
        size, fault, address = entry.detail >> 8, Fault(entry.detail & 0xFF), entry.where
        action, sites = f"{size}-byte {self._verb(entry.index)}", [self._own(entry)]
        if fault is Fault.MISALIGNED_ATOMIC:
            message, fix = f"{action} at {address:#x} is misaligned", f"Align it to {size} bytes."
            return self._make(entry, "fault", message, fix, sites)
        place, fix = None, _GUARD
        if fault in (Fault.LDS_READ, Fault.LDS_WRITE):
            place = self._names.in_lds(address - (address >> 31 << 32))
            message = f"{action} at {place.words}, which has {place.size} bytes"
            fix = (
                fix if place.size else "Give the launch its dynamic LDS: [grid, block, lds_bytes], or --lds."
            )
        elif abs(address - SCRATCH_MEMORY) < SCRATCH_MEMORY_SIZE and self._request.scratch_bytes:
            swizzled = (address - entry.other_who + 2**31) % 2**32 - 2**31
            place = self._names.in_scratch(swizzled // (4 * self._listing.descriptor.wave) * 4 + swizzled % 4)
            if self._request.program.kernel.dynamic_stack and place.offset > 0:
                return self._overflow(entry, place, place.offset + size)
            message = f"{action} at {place.words}, which has {place.size} bytes a work-item"
        elif message := self._outside_aperture(entry):
            fix = "Keep the base register inside the aperture, and add the offset to it beforehand."
        else:
            message, buffer, offset = faults.bad_address(self._request, address, size, fault is Fault.WRITE)
            message = message.removeprefix("out-of-bounds ")
            place = Place(buffer, offset or 0, "", 0) if buffer else None
            if self._request.memory.freed(address):
                fix = "Keep the array alive until the last launch that uses it."
            elif message.endswith("read-only array"):
                fix = "Pass an array that can be written."
            elif "has no access to" in message or message.endswith("may only read"):
                fix = (
                    "Give the GPU access first, with hipDeviceEnablePeerAccess, hipMemSetAccess or the like."
                )
            elif not buffer:
                fix = "Check how the pointer is computed."
        return self._make(entry, "out-of-bounds", message, fix, sites, place)

    def _outside_aperture(self, entry: Entry) -> str:
        line = self._listing.lines[entry.index]
        space = {SHARED_BASE >> 32: "LDS", PRIVATE_BASE >> 32: "scratch"}.get(entry.where >> 32)
        if not space:
            return ""
        if line.effects.space is not Space.FLAT:
            return f"{entry.where:#x} is a flat address in {space}, which only flat instructions can reach"
        offset = line.modifiers.get("offset", 0)
        return (
            f"the flat address {entry.where:#x} lies in the {space} aperture, but its base, {offset} bytes "
            "lower, does not; the base alone selects the address space, so the access goes to device memory"
        )

    def _past_m0(self, entry: Entry) -> Finding:
        place = self._names.in_lds(entry.where)
        message = (
            f"{self._verb(entry.index)} at {place.words} is dropped, since M0 is {entry.detail:#x}: "
            "M0 bounds LDS on gfx8, though not on gfx9 and later"
        )
        fix = "Set M0 to -1 before the access, and again after any call or asm that changes it."
        return self._make(entry, "out-of-bounds", message, fix, [self._own(entry)], place)

    def _stack(self, entry: Entry) -> Finding:
        return self._overflow(entry, self._names.in_scratch(entry.where), entry.detail)

    def _overflow(self, entry: Entry, place: Place, needed: int) -> Finding:
        fixed = self._listing.descriptor.scratch_bytes
        message = (
            f"scratch overflow: a work-item needs at least {needed} bytes and is granted {self._stack_limit} "
            f"({fixed} fixed and a stack of {self._stack_limit - fixed})"
        )
        fix = (
            "Make the frames smaller, or raise the stack's size: hipDeviceSetLimit(hipLimitStackSize, ...) "
            "on a GPU, and stack_bytes here."
        )
        return self._make(entry, "out-of-bounds", message, fix, [self._own(entry)], place)

    def _undefined(self, entry: Entry) -> Finding:
        space, offset = undefined.space_and_offset(entry.where)
        use, sites = _USES[entry.problem], [self._own(entry, "use"), self._other(entry, "read")]
        if space == undefined.IN_NO_LANE:
            message = f"a shuffle names a lane at or beyond the wave size of 32, and its result reaches {use}"
            fix = "Bound the lane by warpSize and not by 64, or build for wave64."
            return self._make(entry, "wave-size", message, fix, [self._other(entry, "shuffle"), sites[0]])
        if space == undefined.IN_INACTIVE_LANE:
            message = f"a shuffle reads lane {offset}, which is inactive, and its result reaches {use}"
            fix = "Shuffle before the branch or the return, or name only lanes that take part."
            return self._make(entry, "uninitialized", message, fix, [sites[0], self._other(entry, "shuffle")])
        locate = {undefined.IN_LDS: self._names.in_lds, undefined.IN_SCRATCH: self._names.in_scratch}
        place = locate.get(space, self._names.place)(offset)
        if place.offset >= place.size:
            message = f"read at {place.words}, which has {place.size} bytes; the value reaches {use}"
            return self._make(entry, "out-of-bounds", message, _GUARD, sites[::-1], place)
        message = f"the value at {place.words} was never written, and reaches {use}"
        return self._make(entry, "uninitialized", message, "Write it before it is read.", sites, place)

    def _early(self, entry: Entry) -> Finding:
        verb = "read" if entry.problem is Problem.EARLY_READ else "overwritten"
        message = f"{self._names.register(entry.where)} is {verb} while its load may still be in flight"
        wait = self._wait(*(channel for channel in Channel if entry.detail >> channel & 1))
        load = self._listing.lines[entry.other_index]
        if load.action is Action.BARRIER:
            message = message.replace("its load", "the barrier's answer")
        elif entry.detail >> Channel.LDS and load.effects.space is Space.FLAT:
            message += f"; this flat load went to LDS, so {self._counter(Channel.LDS)} counts it"
        elif entry.detail >> Channel.UNORDERED & 1:
            message += "; scalar loads return in any order, so only a count of 0 is safe"
        fix = f"Put {wait} between the two; in inline asm, in the load's statement."
        return self._make(
            entry, "missing-wait", message, fix, [self._own(entry, "use"), self._other(entry, "load")]
        )

    def _early_lds(self, entry: Entry) -> Finding:
        place = self._names.place(entry.where)
        message = f"{place.words} is read while a load straight to LDS may still be filling it"
        sites = [self._own(entry), self._other(entry, "load")]
        return self._make(
            entry, "missing-wait", message, f"Put {self._wait(Channel.TO_LDS)} between the two.", sites, place
        )

    def _race(self, entry: Entry) -> Finding:
        place = self._names.place(entry.where)
        later, earlier = (self._verb_at(place, index) for index in (entry.index, entry.other_index))
        sites = [self._own(entry, later), self._other(entry, f"other {earlier}")]
        is_near = sites[0].workgroup == sites[1].workgroup
        parties = "waves of one workgroup" if is_near else "workgroups"
        message = f"{later}-after-{earlier} race between {parties} at {place.words}"
        if entry.problem is Problem.RACE_OF_LANES:
            message = f"lanes of one wave write different values to {place.words} at once"
            fix = "Let one lane write, give each its own element, or use an atomic."
        elif entry.problem is Problem.LOST_UPDATE:
            message = f"lanes of one wave each read, change and write {place.words}, so updates are lost"
            fix = "Use an atomic, such as atomicAdd, or let one lane make the whole update."
        elif entry.problem is Problem.OVERTAKING:
            message = (
                f"a lane reads {place.words} before another lane of its wave has written it: nothing in the "
                "source orders the two, so the compiler has moved the read up"
            )
            fix = "Put a barrier (__syncthreads()) after each write that other lanes read, or use shuffles."
        elif entry.problem is Problem.RACE_IN_FLIGHT:
            point = "barrier or flag" if is_near else "flag"
            message += f": the {point} does not order them, as the {earlier} may still be in flight there"
            fence = "__syncthreads() and __threadfence_block() do" if is_near else "__threadfence() does"
            fix = f"Put {self._wait(Channel(entry.detail))} before the {point}, as {fence}."
            culprit = (
                blame(self._listing, entry.other_index, Channel(entry.detail)) if is_near else Blame.NONE
            )
            if culprit is Blame.COMPILER:
                message += "; the compiler dropped the barrier's wait"
                fix = _DROPPED_FIX.format(wait=self._wait(Channel(entry.detail)))
            elif culprit is Blame.POSSIBLE:
                fix += (
                    " If the source has that, the compiler dropped the wait, as LLVM 18 to 22 can in a loop."
                )
        elif is_near:
            fix = "Put a barrier (__syncthreads()) between the two, or use atomics."
            if self._listing.descriptor.wave == 32 and entry.who >> 7 == entry.other_who >> 7:
                fix += " On wave64 these work-items are in one wave, which hides the race."
        else:
            fix = "Use atomics, a flag with release and acquire at agent scope, or two launches."
        return self._make(entry, "race", message, fix, sites, place)

    def _stale(self, entry: Entry) -> Finding:
        place, (cause, fix) = self._names.place(entry.where), _STALE[entry.problem]
        target = self._listing.target
        if entry.problem is Problem.STALE_IN_GROUP and target.has("wgp"):
            cause = cause.replace("line in the first-level cache: ", "L0 line: in WGP mode ")
        model = memory_model.of(target)
        invalidate, acquire = (
            " and then ".join(model.acquire(each)) for each in (Scope.WORKGROUP, Scope.DEVICE)
        )
        fix = fix.format(invalidate=invalidate, acquire=acquire)
        sites = [self._own(entry), self._other(entry, self._verb(entry.other_index))]
        return self._make(entry, "stale-cache", f"the read at {place.words} {cause}", fix, sites, place)

    def _split_barrier(self, entry: Entry) -> Finding:
        pairs = ("barrier", entry.index, entry.who), ("other barrier", entry.other_index, entry.other_who)
        sites = [self._names.site(*each, whole_wave=True) for each in pairs]
        message = f"waves meet at different barriers, {sites[0].pc:#x} and {sites[1].pc:#x}"
        return self._make(entry, "barrier-divergence", message, _BARRIER_FIX, sites)

    def _skipped_barrier(self, entry: Entry) -> Finding | None:
        """A wave may return before a barrier, but not go round it to the code beyond."""
        barrier, access = entry.index, entry.other_index
        if not self._listing.reaches(barrier, access) or self._listing.reaches(access, barrier):
            return None
        pairs = ("barrier", barrier, entry.who), ("access beyond it", access, entry.other_who)
        sites = [self._names.site(*each, whole_wave=True) for each in pairs]
        message = f"wave {sites[0].wave} waits at a barrier that wave {sites[1].wave} goes round"
        return self._make(entry, "barrier-divergence", message, _BARRIER_FIX, sites)

    def _unpaired(self, entry: Entry) -> Finding:
        role, message, fix = _UNPAIRED[entry.problem]
        pairs = (role, entry.index), ("earlier signal", entry.other_index)
        sites = [self._names.site(*each, entry.who, whole_wave=True) for each in pairs if each[1] >= 0]
        signal, wait = memory_model.of(self._listing.target).barrier()
        return self._make(entry, "barrier-divergence", message, fix.format(signal=signal, wait=wait), sites)

    def _partial_barrier(self, entry: Entry) -> Finding:
        sites = [self._own(entry, "barrier"), self._other(entry, "access beyond it")]
        message = "only some lanes of a wave reach a barrier, and the others go round it"
        return self._make(entry, "barrier-divergence", message, _BARRIER_FIX, sites)
