"""PyTorch's device. Whole models and PyTorch's own samples are in conformance/torch."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from wavetank.frontends import programs
from wavetank.session.settings import Settings

pytestmark = pytest.mark.skipif(
    not (find_spec("triton") and find_spec("torch")), reason="it needs the triton extra"
)

HERE = Path(__file__).parent
BUGS = {
    "behind_an_operator": "out-of-bounds",
    "between_operators": "race",
    "operator_after_kernel": "race",
    "freed_while_in_use": "race",
    "halves_of_one_tensor": "race",
    "early_read_of_pinned_memory": "race",
    "in_a_graph": "race",
    "left_unwritten": "uninitialized",
    "unwritten_after_reuse_and_conversion": "uninitialized",
}


@pytest.mark.parametrize(
    "mode",
    [
        "run",
        pytest.param("check", marks=pytest.mark.thorough),
        pytest.param("profile", marks=pytest.mark.thorough),
    ],
)
def test_it_behaves_as_a_gpu_does(mode):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "behaviours.py"]
    outcome = programs.run(command, Settings(mode, gpus=2))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.unchecked) == (0, [], {})


def test_each_bug_is_found_at_its_line():
    outcome = programs.run([HERE / "bugs.py", "wrong"], Settings("check"))
    found = set()
    for finding in outcome.tally.findings:
        (name,) = {mark for site in finding.sites for mark in re.findall(r"# (\w+)$", site.text or "")}
        found.add((name, finding.kind))
    assert outcome.status == 0 and found == set(BUGS.items())


def test_the_right_twins_are_clean():
    outcome = programs.run([HERE / "bugs.py", "right"], Settings("check"))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.unchecked) == (0, [], {})
