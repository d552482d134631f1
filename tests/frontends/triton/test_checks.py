"""What `check` finds in Triton's kernels. conformance/test_triton.py has the same on other chips."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from wavetank.frontends import programs
from wavetank.session.settings import Settings

pytestmark = pytest.mark.skipif(
    not (find_spec("triton") and find_spec("torch")), reason="it needs the triton extra"
)

HERE = Path(__file__).parent
OVERRUN, UNWRITTEN, RACE = "out-of-bounds", "uninitialized", "race"
# For each kernel of twins.py: the kind, the argument, words of the message, and words of the fix.
BUGS = {
    "load_mask": (OVERRUN, "x", "element 100 of 100", "mask="),
    "store_mask": (OVERRUN, "out", "of 200", "mask="),
    "atomic_mask": (OVERRUN, "out", "element 100 of 100", "mask="),
    "narrow_atomic": (OVERRUN, "out", "element 3 of 3", "mask="),
    "halo": (OVERRUN, "x", "element -1 of 100", "mask="),
    "padding_label": (OVERRUN, "out", "element -100 of 64", "mask="),
    "far_row": (OVERRUN, "out", f"element {1 << 29} of 1", "mask="),
    "row_view": (OVERRUN, "out", "outside the view", "mask="),
    "last_of_view": (OVERRUN, "out", "element 64 of 64", "mask="),
    "before_view": (OVERRUN, "x", "element -1 of 64", "mask="),
    "column_view": (OVERRUN, "x", "between the view's elements", ".stride()"),
    "tile_view": (OVERRUN, "out", "between the view's elements", ".stride()"),
    "stepped_view": (OVERRUN, "out", "between the view's elements", ".stride()"),
    "extra_row": (OVERRUN, "x", "element 192 of 192", "mask="),
    "dropped_excess": (OVERRUN, "x", "element 100 of 100", "mask="),
    "described": (OVERRUN, "x", "outside the view", "mask="),
    "accumulated": (UNWRITTEN, "out", "never written", "torch.zeros"),
    "every_other_half": (UNWRITTEN, "out", "element 1", "torch.zeros"),
    "maximum": (UNWRITTEN, "out", "never written", "torch.zeros"),
    "partial_sums": (UNWRITTEN, "partials", "element 6", "mask="),
    "unwritten_index": (UNWRITTEN, "places", "reaches an address", "torch.zeros"),
    "split_sum": (RACE, "out", "between programs", "tl.atomic_add"),
    "overlapping_tiles": (RACE, "out", "between programs", "its own elements"),
    "zeroed_by_first": (RACE, "out", "between programs", "second launch"),
    "shifted_views": (RACE, "source|target", "which overlaps", "its own elements"),
    "locked": (RACE, "out", "between programs", 'sem="release"'),
    "never_unlocked": ("deadlock", "lock", "spinning on offset 0", "tl.atomic_xchg"),
    "reversed_through_memory": (RACE, "spare", "warps of one program", "tl.debug_barrier()"),
    "reversed_in_place": (RACE, "x", "warps of one program", "tl.debug_barrier()"),
    "histogram": (RACE, "counts", "updates are lost", "tl.atomic_add"),
    "scatter": (RACE, "out", "lanes of one warp", "mask="),
    "on_host": ("misuse", "out", "CPU tensor", 'device="cuda"'),
}
FOREIGN = re.compile(r"__\w+|hip[A-Z]|atomicAdd|agent scope|workgroup|work-item|\bwaves?\b|\bLDS\b")


def check(script, *arguments, chip="mi300x"):
    outcome = programs.run([HERE / script, *arguments], Settings("check", chip))
    assert outcome.status == 0
    return outcome.tally


def test_each_bug_is_found_and_told_in_tritons_terms(chip="mi300x"):
    findings = check("twins.py", "wrong", chip=chip).findings
    assert {each.kernel for each in findings} == set(BUGS)
    for kernel, (kind, argument, message, fix) in BUGS.items():
        own = [each for each in findings if each.kernel == kernel]
        assert {each.kind for each in own} <= {kind, "stale-cache"}, kernel
        assert all(re.fullmatch(f"argument '({argument})'", each.buffer) for each in own), kernel
        assert any(message in each.message and fix in each.fix for each in own), list(map(str, own))
    for each in findings:
        assert not FOREIGN.search(" ".join([each.message, each.fix, *(site.who for site in each.sites)]))
        assert each.source.startswith("twins.py:")


def test_the_right_twins_are_clean(chip="mi300x"):
    tally = check("twins.py", "right", chip=chip)
    assert (list(map(str, tally.findings)), tally.unchecked) == ([], {})
    assert set(BUGS) < {kernel for kernel, _ in tally.launches}


@pytest.mark.parametrize("chip", ["mi300x", "rx7900xtx"])
def test_copies_of_a_reductions_result_are_no_race_but_a_scatter_is(chip):
    (finding,) = check("replicas.py", chip=chip).findings
    assert (finding.kernel, finding.kind) == ("scatter", RACE) and "lanes of one warp" in finding.message
    assert "its own index" in finding.fix


def test_launches_that_no_wait_orders_race():
    tally = check("two_streams.py")
    assert not tally.unchecked
    assert [(each.kind, each.kernel) for each in tally.findings] == [
        (RACE, "unordered"),
        (RACE, "recorded_early"),
    ]
    assert all("wait_stream" in each.fix for each in tally.findings)
