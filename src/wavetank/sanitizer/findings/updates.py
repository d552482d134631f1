"""Whether lanes that store to a place which they have all read lose an update."""

import re

from wavetank.code.listing import Listing
from wavetank.sanitizer.shadow import dataflow

_MEETING = re.compile(r"__sync(warp|threads)|barrier\s*\(|\bsync\s*\(")


def is_lost(listing: Listing, load: int, store: int) -> bool:
    return store in dataflow.of(listing, load).accumulations and not _meet_between(listing, load, store)


def _meet_between(listing: Listing, load: int, store: int) -> bool:
    """Then all mean to store the same. A barrier among the lanes of one wave leaves no instruction."""
    first, last = (listing.code.line(listing.addresses[index]) for index in (load, store))
    if first is None or last is None or first.file != last.file or first.line >= last.line:
        return False
    lines = listing.code.sources.get(first.file, "").split("\n")[first.line - 1 : last.line]
    code = "\n".join(line.partition("//")[0] for line in lines)
    return bool(_MEETING.search(code.partition("=")[2].rpartition("=")[0]))  # From assignment to assignment.
