"""The README's test command leaves to `-m thorough` the machines that differ least from others."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    given = getattr(getattr(item, "callspec", None), "params", {})
    if given.get("target") in ("gfx908", "gfx1151") or (given.get("target"), given.get("lanes")) == (
        "gfx1201",
        64,
    ):
        item.add_marker(pytest.mark.thorough)
