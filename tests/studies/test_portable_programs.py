"""`check --portable` on whole programs. conformance/test_portable.py has those that take a build."""

from pathlib import Path

import numpy as np
import pytest

from wavetank.record.contents import Content
from wavetank.record.evidence import Origin
from wavetank.session.settings import Settings
from wavetank.studies import portability, portable_programs, program_variants, result_differences
from wavetank.studies.portability import TOLERANCE, Variant

CASES = str(Path(__file__).with_name("portable_cases.py"))


def test_a_script_is_blamed_only_for_what_the_wave_size_does_to_its_results(monkeypatch):
    variants = [Variant("rx5700xt", 32), Variant("rx5700xt", 64), Variant("vega64", 64)]
    monkeypatch.setattr(portability, "variants", lambda: variants)
    study = portable_programs.check([CASES], Settings("check"), TOLERANCE, print)
    tally = study.outcome.tally
    assert (study.variants, study.outcome.status, tally.unchecked) == (variants, 0, {})
    found = {each.kernel: each.message for each in tally.findings}
    assert set(found) == {"bad_mask", "bad_unwritten", "bad_seeded", "bad_on_device"}
    assert "element 32 is 32 on the first and 0 on rx5700xt wave64" in found["bad_mask"]
    assert "element 0 is 1 on the first and not written on" in found["bad_unwritten"]
    assert [note.rpartition(" of ")[2].partition(".")[0] for note in study.notes] == [
        *("good_sized", "good_timer", "good_append")
    ]


RDNA = "rx5700xt", "rx6900xt", "rx7900xtx", "radeon8060s", "rx9070xt"


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        ([Origin("binary", ("gfx942", "gfx1100", "gfx9999"))], ["rx7900xtx wave32", "mi300x wave64"]),
        ([Origin("binary", ("gfx1100",)), Origin("source")], ["rx7900xtx wave32", "rx7900xtx wave64"]),
        ([Origin("source", wave=32)], [f"{chip} wave32" for chip in RDNA]),
    ],
)
def test_a_program_runs_where_all_its_code_can(origins, expected):
    plan = program_variants.plan(origins)
    assert list(map(str, plan.variants)) == expected
    assert "leaves out rx" in plan.limits[0]


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        (np.float32([1, 1000]), np.float32([1, 1000.01]), False),
        (np.float32([1, 1000]), np.float32([1, 1001]), True),
        (np.float64([0.1, 0.3]), np.float64([0.1, 0.1 + 0.2]), False),
        (np.float64([0.1, 0.3]), np.float64([0.1, 0.31]), True),
        (np.int32([1_000_000, 7]), np.int32([1_000_001, 7]), True),
    ],
)
def test_untyped_bytes_get_the_tolerance_only_if_they_are_floats(one, other, differs):
    sides = [Content.of(each.view(np.uint8), np.array([[0, each.nbytes]]), 1) for each in (one, other)]
    assert (result_differences.differ(*sides, None, TOLERANCE) is not None) == differs
