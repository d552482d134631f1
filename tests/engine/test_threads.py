"""Several host threads must give exactly what one gives, which here is what groups in order give."""

from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from wavetank.engine import runner

SOURCE = Path(__file__).with_name("tiers.hip")
GROUPS, SIZE = 200, 64
STEPS = 4000  # Enough for threads to pay. The kernels' x/2 + 1 has long settled at 2 by then.


@pytest.fixture(scope="module")
def gpu():
    return wt.Device("mi300x", threads=3)


def run(gpu, name, out=None, values=None):
    """The output, the input, and whether threads did the work."""
    values = np.random.default_rng(2).random(GROUPS * SIZE, np.float32) if values is None else values
    out, kernel = np.ones_like(values) if out is None else out, gpu.compile(SOURCE)[name]
    kernel[GROUPS, SIZE](out, values, STEPS)
    return out, values, runner.history(kernel.program).shared_launches > 0


def test_independent_groups_are_shared_out(gpu):
    out, values, was_shared = run(gpu, "in_place")
    assert was_shared
    np.testing.assert_array_equal(out, 1 + 2 * values)


def test_float_atomics_keep_their_order(gpu):
    out, values, was_shared = run(gpu, "atomic_sum")
    assert was_shared
    for cell in range(3):
        assert out[cell] == np.cumsum(np.append(np.float32(1), 2 * values[cell::3]))[-1]


def test_an_array_that_is_first_written_late(gpu):
    out, values, was_shared = run(gpu, "late_output")
    assert was_shared
    assert set(out) == {3}
    assert list(np.flatnonzero(values == -1)) == list(range((GROUPS - 2) * SIZE, (GROUPS - 1) * SIZE))


def test_groups_that_race_give_the_result_of_one_thread(gpu):
    out, _, _ = run(gpu, "from_neighbour")
    np.testing.assert_array_equal(out, np.repeat(2 + 2 * np.arange(GROUPS), SIZE))


def test_overlapping_views_stay_on_one_thread(gpu):
    whole = np.ones((GROUPS + 1) * SIZE, np.float32)
    whole[SIZE:] = 0
    _, _, was_shared = run(gpu, "in_place", whole[SIZE:], whole[:-SIZE])
    assert not was_shared
    np.testing.assert_array_equal(whole[: 100 * SIZE], np.repeat(2.0 ** np.arange(100), SIZE))


def test_a_fault_leaves_what_one_thread_would(gpu):
    out, values = np.zeros(150 * SIZE, np.float32), np.ones(GROUPS * SIZE, np.float32)
    with pytest.raises(wt.KernelFault, match=r"workgroup \(150, 0, 0\)"):
        run(gpu, "in_place", out, values)
    assert set(out) == {2}


def test_the_budget_counts_all_threads():
    out = np.zeros(GROUPS * SIZE, np.float32)
    with pytest.raises(wt.BudgetExceeded):
        run(wt.Device("mi300x", threads=3, instruction_budget=1_000_000), "in_place", out)
    done = np.count_nonzero(out)
    assert 0 < done < len(out)
    assert out[:done].all()
