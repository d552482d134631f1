"""Variables in registers that are used before they are set. Only the source shows those."""

from collections.abc import Iterator, Sequence

from wavetank.code.listing import Listing
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.findings.places import Names
from wavetank.toolchain.provenance.facts import Unset


def findings(listing: Listing, names: Names, executed: Sequence[int]) -> Iterator[Finding]:
    """A use counts if its line ran; or, if the optimizer has left nothing of it, if its function did."""
    known = listing.provenance
    uses = {
        use: entry
        for entry in (known.entries_among(listing.addresses[index] for index in executed) if known else ())
        if known and (function := known.function(entry))
        for use in function.unset
    }
    ran = {listing.addresses[index] for index in executed} if uses else set()
    for use, entry in uses.items():
        own = [each for each in listing.addresses if (use.file, use.line) in listing.code.stack(each)]
        if (address := min(ran.intersection(own), default=None if own else entry)) is not None:
            yield _finding(listing, names.site_at("use", address), use)


def _finding(listing: Listing, site: Site, use: Unset) -> Finding:
    line = listing.code.quote(site.pc, use.file, use.line)
    site = Site(site.role, site.pc, site.instruction, line.file, line.line, line.text)
    message = (
        f"the variable {use.name} is used before it is set, and the compiler gave it a value of its choice"
    )
    return Finding("uninitialized", message, f"Initialize {use.name}.", listing.kernel.source_name, (site,))
