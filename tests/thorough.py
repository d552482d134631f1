"""Keeps the README's test command short. CI runs the rest with `-m thorough`."""

import pytest


def but_for(quick, cases):
    """The cases as parameters, of which all but the quick ones are marked."""
    assert set(quick) <= set(cases)
    return [case if case in quick else pytest.param(case, marks=pytest.mark.thorough) for case in cases]
