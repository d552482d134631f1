"""What can go wrong between Triton and a chip."""

from wavetank.support.errors import ChipError


class UnsupportedChip(ChipError):
    """The installed release of Triton cannot compile for this chip."""
