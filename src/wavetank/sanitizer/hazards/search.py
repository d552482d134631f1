"""Finds pairs of instructions that the hardware does not keep apart by itself."""

from wavetank.chips import Chip
from wavetank.code.listing import Listing
from wavetank.sanitizer.hazards import errata, wait_states
from wavetank.sanitizer.hazards.rules import Hazard

__all__ = ["Hazard", "find"]


def find(listing: Listing, chip: Chip) -> list[Hazard]:
    found = (*wait_states.find(listing, chip), *errata.find(listing))
    return sorted(set(found), key=lambda hazard: (listing.addresses[hazard.second], hazard))
