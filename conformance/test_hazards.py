"""The hazard rules against LLVM 22's llc and its two passes for them, on generated programs.

A seeded sample runs by default. WAVETANK_HAZARDS_ALL=1 runs every pair, and twenty times as many sequences.
"""

import collections
import itertools
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from conformance.hazards import compiled, differences, mir, programs
from conformance.hazards.comparison import compare
from wavetank import binary, isa
from wavetank.isa.targets import BASES, NAMES

pytestmark = pytest.mark.skipif(not shutil.which(mir.LLC), reason=f"needs {mir.LLC}")

LIBRARIES = sorted(Path("/usr/lib").glob("*/librocrand.so.*.*"))
IS_WHOLE = bool(os.environ.get("WAVETANK_HAZARDS_ALL"))
SHARE, SEQUENCES = (1, 30_000) if IS_WHOLE else (0.05, 1_500)
BATCH = 20_000
MACHINES = [mir.Machine(base, wave) for base in BASES for wave in isa.target(base).waves]


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_we_need_the_guards_that_llc_inserts_and_no_others(machine):
    templates, rng = mir.templates(machine), random.Random(str(machine))
    made = itertools.chain(
        programs.pairs(templates, SHARE, rng), programs.sequences(templates, SEQUENCES, rng)
    )
    totals, excused, wrong = collections.Counter(), collections.Counter(), []
    while batch := list(itertools.islice(made, BATCH)):
        outcome = compare(machine, batch)
        totals.update(made=len(batch), programs=outcome.programs, guards=outcome.guards)
        for each in outcome.disagreements:
            if difference := differences.reason(each):
                excused[type(each).__name__, difference.name] += 1
            else:
                wrong.append(each)
    print(f"{machine}: {dict(totals)}; {dict(excused)}")
    shortest = sorted(wrong, key=lambda each: len(each.program))[:5]
    assert not wrong, "\n\n".join("\n".join((f"{type(x).__name__}: {x[2]}", *x.program)) for x in shortest)
    assert totals["programs"] > 0.9 * totals["made"]


def test_the_manual_lists_each_difference():
    page = (Path(__file__).parents[1] / "docs" / "hazards.md").read_text()
    rows = set(re.findall(r"^\| ([^|]+) \|", page.replace("`", ""), re.MULTILINE))
    assert {each.name for each in differences.LAXER + differences.STRICTER} <= rows


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_llc_moves_a_shift_s_amount_from_the_last_vgpr_where_we_report_it(target):
    """Which VGPRs there are is a matter of the whole function, so this one is compared alone."""
    shift = "$vgpr0_vgpr1 = V_LSHLREV_B64_e64 $vgpr7, $vgpr2_vgpr3, implicit $exec"
    (guarded,) = mir.guarded(mir.Machine(target, 64), [(shift,)])
    assert (shift not in guarded) == isa.target(target).has("shift64_high_reg_bug")


@pytest.mark.skipif(not LIBRARIES, reason="needs Debian's librocrand1")
def test_an_older_compiler_s_library_has_none():
    count = 0
    for code in binary.read(LIBRARIES[0].read_bytes(), "librocrand"):
        for listing in compiled.listings(code) if code.target in NAMES else ():
            assert compiled.hazards(listing) == [], f"{listing.kernel.name} on {code.target}"
            count += len(listing)
    assert count > 200_000
