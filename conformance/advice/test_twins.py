"""The slow kernels whose advice takes too long for tests/advice."""

import pytest

from tests.advice import twins
from wavetank.advice import reruns

CASES = twins.cases(4)


@pytest.mark.parametrize("name", twins.LONG)
def test_the_top_advice_names_the_cause_its_line_and_the_twins_saving(name):
    twins.check(CASES[name], 4)


def test_a_kernel_at_the_bandwidth_of_dram_gets_no_advice_on_gcn():
    assert twins.profile(twins.device("vega64", 4), twins.Run("saxpy", 256, 256, 0)).advice == []


def test_the_reruns_of_a_long_launch_are_sampled(monkeypatch):
    monkeypatch.setattr(reruns, "MOST_TIMED", 100_000)
    many, fixed = (
        twins.profile(twins.device("rx5700xt", 4), run._replace(grid=500)) for run in CASES["LDS rows"][1:3]
    )
    assert many.advice[0].cycles_saved == pytest.approx(many.cycles - fixed.cycles, rel=0.05)
