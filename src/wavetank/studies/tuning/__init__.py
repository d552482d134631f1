"""Passes that make a compiled RDNA kernel faster without changing what it computes.

`banks` gives values other registers, and `loops` fits short loops into the fetch window. Each makes a new
code object through `objects`. They only propose: `frontends.tuning` runs the result, and keeps it if it is
better.
"""


class Declined(Exception):
    """A pass cannot be applied. The message says why, as a clause."""
