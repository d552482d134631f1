"""Whether waves that meet at different barriers are a bug.

The hardware only counts arrivals. A ping-pong schedule gives half the waves one more barrier before a loop
and the other half one after it, and producers and consumers each have their own. A language's barrier,
though, must be reached by the whole workgroup.
"""

import functools
import operator
import re
from collections.abc import Mapping

from wavetank.code.listing import Listing

_BARE = re.compile(r"__builtin_amdgcn_|\basm\b|__asm__")
_PLACED_ON_PURPOSE = ".py", ".s", ".asm"  # By Triton, or in assembly.


def are_deliberate(listing: Listing, waves: Mapping[int, int]) -> bool:
    """`waves` has a bit for each wave that executed each of the barriers. All had the same number of them."""
    everyone = functools.reduce(operator.or_, waves.values(), 0)
    partial = [index for index, own in waves.items() if own != everyone]
    # Where there is no source, a compiler's metadata names a language, and that of assembly does not.
    seems_meant = 0 < len(partial) < len(waves) or listing.kernel.language is None
    return all(_is_bare(listing, index, seems_meant) for index in partial or waves)


def _is_bare(listing: Listing, index: int, if_unknown: bool) -> bool:
    source = listing.code.line(listing.addresses[index])
    if source and source.file.lower().endswith(_PLACED_ON_PURPOSE):
        return True
    return bool(_BARE.search(source.text)) if source and source.text else if_unknown
