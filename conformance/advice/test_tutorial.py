"""docs/tutorial.md, on a tenth of its chip and with smaller matrices."""

from pathlib import Path

import numpy as np
import pytest

from tests.advice import twins
from wavetank.advice import rules

SOURCE = Path(__file__).parents[2] / "examples" / "tutorial.hip"
SIZE = 128


def test_following_the_top_advice_makes_a_naive_matmul_four_times_faster():
    module = twins.device("rx5700xt", 4).compile(SOURCE)
    a, b = np.random.default_rng(0).random((2, SIZE, SIZE), dtype=np.float32)
    steps = []
    for name, tile in (("step0", 16), ("step1", 16), ("step2", 64)):
        c = np.zeros_like(a)
        steps.append(module[name][(SIZE // tile, SIZE // tile), (16, 16)].profile(a, b, c, SIZE))
        np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    naive, tiled, blocked = steps
    assert [naive.advice[0].rule, tiled.advice[0].rule] == ["reuse", "items-per-thread"]
    assert "each element of argument 'a' 16 times" in naive.advice[0].message
    assert naive.advice[0].cycles_saved == pytest.approx(naive.cycles - tiled.cycles, rel=twins.TOLERANCE)
    assert naive.cycles > 4 * tiled.cycles > 4 * blocked.cycles


def test_the_page_shows_the_kernels_as_they_are():
    page = (SOURCE.parents[1] / "docs" / "tutorial.md").read_text()
    samples = [block.partition("```")[0] for block in page.split("```cpp\n")[1:]]
    assert len(samples) == 3 and all(sample in SOURCE.read_text() for sample in samples)


def test_the_manual_lists_every_rule():
    page = (SOURCE.parents[1] / "docs" / "advice.md").read_text()
    assert [name for name in rules.RULES if f"\n| `{name}` |" not in page] == []
