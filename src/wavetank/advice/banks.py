"""Works out a layout of LDS that would spare some accesses their bank conflicts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.advice.sites import Access
from wavetank.chips import Chip
from wavetank.timing.cu.conflicts import QUARTER

_ACCESSES = 8  # Enough to judge a layout by.
_MOST_PADDING = 16  # Elements.
_IN_GENERAL = "Lay the data out so that neighbouring lanes use neighbouring banks."


def _element(access: Access) -> int:
    """The bytes that a lane takes from the banks."""
    return 1 << (max(access.size, 4) - 1).bit_length()


def _width(banks: int, access: Access) -> int:
    """The lanes that the banks serve together."""
    return max(4 * banks // _element(access), 1)


def _ways(banks: int, access: Access, addresses: NDArray[Any]) -> int:
    """The worst conflict if the lanes had these addresses."""
    width, rows = _width(banks, access), addresses // _element(access)
    distinct = set(zip((access.lanes // width).tolist(), rows.tolist(), strict=True))
    return max(Counter((phase, row % width) for phase, row in distinct).values())


def _stride(access: Access) -> int:
    """The usual distance between the addresses of neighbouring lanes, where they do not just follow on."""
    steps = np.abs(np.diff(access.addresses))
    steps = steps[steps > access.size]
    return int(np.sort(steps)[len(steps) // 2]) if len(steps) else 0


def _as_served(access: Access, crossing: int) -> Access:
    """A wide read, with each lane renamed to its place in the order of the phases."""
    moves = crossing >> access.lanes % QUARTER & 1
    return access._replace(lanes=access.lanes ^ moves * QUARTER)


def remedy(chip: Chip, accesses: Sequence[Access], reads: bool = False) -> tuple[str, str]:
    """The pattern that conflicts, and what to change."""
    if not accesses:
        return "", _IN_GENERAL
    banks = chip.lds_banks_for(reads)
    spread = accesses[:: max(len(accesses) // (4 * _ACCESSES), 1)]
    if reads and (crossing := chip.crossed_lanes(accesses[0].size)):
        spread = [_as_served(each, crossing) for each in spread]
    accesses = sorted(spread, key=lambda each: -_ways(banks, each, each.addresses))[:_ACCESSES]
    worst = accesses[0]
    element, width, stride = _element(worst), _width(banks, worst), _stride(worst)
    span = element * width
    pitch = round(stride / span) * span
    if pitch and (period := _swizzle_period(worst, pitch)) and 1 < period < width:
        return (
            f"Lanes use rows of {pitch} bytes, and their columns repeat every {period} rows, "
            f"but the banks serve {width} lanes at once.",
            f"Swizzle with a period of {width}: XOR each {element}-byte element's index with row % {width}.",
        )
    pattern = f"Neighbouring lanes are {stride:,} bytes apart, and the banks repeat every {span}."
    for row in dict.fromkeys(each for each in (stride, pitch, span) if each >= 4 * element):
        for padding in range(element, element * (_MOST_PADDING + 1), element):
            if all(_ways(banks, each, _padded(each, row, padding)) == 1 for each in accesses):
                return pattern, _padding_text(row, padding, stride, worst.size)
    return (
        "",
        f"No padding cures this pattern. {_IN_GENERAL}",
    )


def _padded(access: Access, row: int, padding: int) -> NDArray[Any]:
    """Rows are counted from the lowest address, since the array's own start is not known."""
    padded: NDArray[Any] = access.addresses + (access.addresses - access.addresses.min()) // row * padding
    return padded


def _padding_text(row: int, padding: int, stride: int, size: int) -> str:
    if row < stride or row > 2 * stride:
        factor = f" * {padding // size}" if padding > size else ""
        return (
            f"Let neighbouring lanes use neighbouring elements, or add {padding} bytes of padding after "
            f"every {row}: index with i + i / {row // size}{factor}."
        )
    elements = f" ({row // 4} to {(row + padding) // 4} floats)" if row % 4 == 0 else ""
    return f"Pad each row by {padding} bytes, from {row:,} to {row + padding:,}{elements}."


def _swizzle_period(access: Access, pitch: int) -> int | None:
    """If each lane has a row of its own, after how many lanes the columns within the rows repeat."""
    start = access.addresses.min() // pitch * pitch
    rows, columns = np.divmod(access.addresses - start, pitch)
    if len(rows) < 4 or not np.all(np.diff(rows[: len(rows) // 4 + 1]) == 1):
        return None
    periods = (1 << shift for shift in range(len(columns).bit_length() - 1))
    return next((period for period in periods if np.array_equal(columns[period:], columns[:-period])), None)
