"""Checking the whole numbers that users pass."""

from typing import Any

import numpy as np

from wavetank.support.errors import LaunchError


def is_printable(value: object) -> bool:
    return not isinstance(value, int) or value.bit_length() < 256


def whole(value: Any, name: str, least: int, most: int = 2**63 - 2) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value <= most:
        shown = repr(value)[:40] if is_printable(value) else "that"
        bounds = (
            f"from {least} to {most:,}" if isinstance(value, int) and value > most else f"from {least} up"
        )
        raise LaunchError(f"{name} must be a whole number {bounds}, not {shown}")
    return int(value)
