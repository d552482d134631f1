"""The vector ALU and the matrix cores."""

from wavetank.semantics.vector import (  # noqa: F401
    arithmetic,
    compare,
    convert,
    cross_lane,
    division,
    dot,
    extremes,
    fp8,
    integer,
    matrix,
    media,
    transcendental,
)
