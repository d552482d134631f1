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
    halves,
    integer,
    matrix,
    media,
    scaled,
    transcendental,
)
