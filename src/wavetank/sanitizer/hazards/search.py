"""Finds pairs of instructions that the hardware does not keep apart by itself."""

from wavetank.chips import Chip
from wavetank.code.listing import Listing
from wavetank.sanitizer.hazards import gcn, rdna
from wavetank.sanitizer.hazards.rules import Hazard

__all__ = ["Hazard", "find"]


def find(listing: Listing, chip: Chip) -> list[Hazard]:
    found = rdna.find(listing) if listing.target.generation >= 10 else gcn.find(listing, chip)
    return sorted(set(found), key=lambda hazard: (listing.addresses[hazard.second], hazard))
