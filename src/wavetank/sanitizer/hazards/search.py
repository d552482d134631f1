"""Finds pairs of instructions that the hardware does not keep apart by itself."""

from wavetank.chips import Chip
from wavetank.code.listing import Listing
from wavetank.sanitizer.hazards import errata, matrices, sgpr_reads, wait_states
from wavetank.sanitizer.hazards.paths import Paths
from wavetank.sanitizer.hazards.rules import Erratum, Hazard, WaitRule

__all__ = ["Hazard", "find"]


def find(listing: Listing, chip: Chip) -> list[Hazard]:
    paths = Paths(listing)
    rules: list[WaitRule | Erratum] = [*wait_states.rules(paths), *errata.rules(listing)]
    if chip.has("mfma"):
        rules += matrices.rules(listing.target)
    found = {hazard for rule in rules for hazard in rule.broken(paths)}
    found.update(errata.single_instructions(listing))
    if listing.target.has("valu_read_sgpr_hazard"):
        found.update(sgpr_reads.hazards(paths))
    return sorted(found, key=lambda hazard: (listing.addresses[hazard.second], hazard))
