"""The words for accesses that go wrong by themselves."""

from wavetank.code.listing import Listing
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.sanitizer.findings.finding import Finding
from wavetank.sanitizer.findings.places import Names
from wavetank.sanitizer.shadow.log import Entry

_ALIGN = (
    "Read through a type that is no more aligned than the address, or with memcpy. In assembly, make the "
    "base and each offset a multiple of {}."
)
_REJOIN = (
    "Add the parts up before the access, so that each is a multiple of {}. Where the compiler has split an "
    'aligned address, hide the pointer from it with asm volatile("" : "+s"(pointer)).'
)
_KEEP_ATOMIC = (
    "Use memory from hipMalloc, or make this coarse-grained (hipMemAdviseSetCoarseGrain, "
    "hipHostMallocNonCoherent). Or use HIP's safe atomics, such as atomicAdd without -munsafe-fp-atomics."
)


def misaligned(entry: Entry, listing: Listing, names: Names) -> Finding:
    immediate, low = listing.lines[entry.index].modifiers.get("offset", 0), entry.detail >> 4
    parts = {"base": entry.detail >> 2, "SGPR offset": entry.detail, "immediate offset": immediate}
    dropped = {name: bits & low for name, bits in parts.items() if bits & low}
    told = " and ".join(f"{bits} from its {name}" for name, bits in dropped.items())
    message = (
        f"a scalar access is misaligned: {listing.target.name} drops {told}, "
        f"and so goes to an address that is {entry.where} lower"
    )
    fix = (_ALIGN if sum(dropped.values()) & low else _REJOIN).format(low + 1)
    site = names.site("access", entry.index, entry.who, whole_wave=True)
    return Finding("fault", message, fix, listing.kernel.source_name, (site,), count=entry.count)


def dropped_atomic(entry: Entry, listing: Listing, names: Names, memory: AddressSpace) -> Finding:
    allocation = memory.holding(entry.where) or memory.freed(entry.where)
    buffer, offset = (allocation.name, entry.where - allocation.address) if allocation else (None, None)
    place = f"offset {offset} of {buffer}" if allocation else f"{entry.where:#x}"
    message = (
        f"{listing.target.name} drops the float atomic at {place}: that memory is fine-grained, "
        "so it stays as it was, and the atomic returns 0"
    )
    sites = (names.site("atomic", entry.index, entry.who),)
    kernel = listing.kernel.source_name
    return Finding("fault", message, _KEEP_ATOMIC, kernel, sites, buffer, offset, entry.count)


def partial_transpose(entry: Entry, listing: Listing, names: Names) -> Finding:
    message = f"a transposing load runs with lane {entry.where} switched off, so its result is undefined"
    fix = "Move it out of the divergent branch, and launch whole waves."
    site = names.site("read", entry.index, entry.who, whole_wave=True)
    return Finding("fault", message, fix, listing.kernel.source_name, (site,), count=entry.count)
