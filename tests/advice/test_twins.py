"""Advice against the truth: what a kernel's mended twin really saves."""

import numpy as np
import pytest

import wavetank as wt
from tests.advice import twins
from tests.advice.twins import check_top
from tests.timing import rig

CUS = 4  # benchmarks/advice.py runs the same cases on whole chips.
CASES = twins.cases(CUS)


@pytest.mark.parametrize("name", [name for name in CASES if name not in twins.LONG])
def test_the_top_advice_names_the_cause_its_line_and_the_twins_saving(name):
    twins.check(CASES[name], CUS)


@pytest.mark.parametrize(
    ("chip", "name"),
    [
        ("rx9070xt", "barrier"),
        *(
            pytest.param(chip, name, marks=pytest.mark.thorough)
            for chip in ("mi100", "mi355x", "radeon8060s", "rx9070xt")
            for name in ("LDS rows", "much LDS", "one load")
        ),
        pytest.param("rx9070xt", "shuffles", marks=pytest.mark.thorough),
    ],
)
def test_other_chips_get_the_same_advice(chip, name):
    twins.check(CASES[name]._replace(chip=chip), CUS)


@pytest.mark.parametrize("name", ["LDS rows", "odd and even", "doubles"])
def test_a_mended_kernel_gets_no_advice(name):
    assert twins.profile(twins.device("rx5700xt", CUS), CASES[name].fixed).advice == []


def test_a_kernel_at_the_bandwidth_of_dram_gets_no_advice():
    assert twins.profile(twins.device("rx5700xt", CUS), twins.Run("saxpy", 64 * CUS, 256, 0)).advice == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("LDS rows", ["32-way", "128 bytes apart", "from 128 to 132 (32 to 33 floats)"]),
        ("columns", ["argument 'in'", "32 cache lines where 1 would do", "threadIdx.x"]),
        ("structs", ["32 bytes apart", "8 cache lines", "each field"]),
        ("offset", ["20 bytes into a 128-byte cache line"]),
        ("odd and even", ["16 of 32 lanes"]),
    ],
)
def test_advice_gives_the_figures_of_the_source(name, words):
    top = twins.profile(twins.device("rx5700xt", 4), twins.cases(4)[name].slow).advice[0]
    assert [word for word in words if word not in f"{top.message} {top.change}"] == []


def test_claim_19_the_advisor_shows_what_several_items_and_odd_groups_cost():
    gpu, cases = twins.device("rx5700xt", 4), twins.cases(4)
    costs = {
        "unrolled": ("code-size", "fewer items for each work-item"),
        "128 loads": ("batched-loads", "VGPRs"),
        "many items": ("small-grid", "fewer items for each work-item"),
        "groups of 40": ("group-size", "multiple of 64"),
    }
    for name, (rule, words) in costs.items():
        top = twins.profile(gpu, cases[name].slow).advice[0]
        assert (top.rule, words in top.change) == (rule, True)


def timed(gpu, bodies, threads, **build):
    """Each body in a loop, with a workgroup on each WGP or CU."""
    groups = gpu.chip.cus // (2 if gpu.chip.has("wgp") else 1)
    kernels = rig.assemble(gpu, bodies, **build)
    return [rig.profile(kernel, groups=groups, threads=threads, number=200) for kernel in kernels]


def lds_reads(address, read):
    return address + "\n" + rig.looped(rig.repeated(read, 8) + "s_waitcnt lgkmcnt(0)")


def test_bug_case_padding_that_changes_nothing():
    """Eight lanes of 16 bytes go together. At 96 bytes they fall on four of eight places; at 80, on all."""
    bodies = [
        lds_reads(f"v_mul_u32_u24 v1, {stride}, v0", "ds_load_b128 v[4:7], v1") for stride in (96, 80, 112)
    ]
    slow, fixed, advised = timed(twins.device("rx7900xtx", 4), bodies, 256, lds=32768)
    top = check_top("lds-conflicts", slow, fixed)
    assert "2-way" in top.message and "from 96 to 112" in top.change
    assert fixed.counters["lds_conflict_cycles"] == advised.counters["lds_conflict_cycles"] == 0
    assert "lds-conflicts" not in [each.rule for each in fixed.advice]


def test_bug_case_xor_swizzle_with_too_short_a_period():
    address = "v_and_b32 v2, {}, v0\nv_lshlrev_b32 v1, 8, v0\nv_lshl_or_b32 v1, v2, 3, v1"
    bodies = [lds_reads(address.format(period - 1), "ds_read_b64 v[4:5], v1") for period in (8, 16)]
    slow, fixed = timed(twins.device("mi300x", 4), bodies, 256, lds=65536)
    top = check_top("lds-conflicts", slow, fixed)
    assert "2-way" in top.message and "every 8 rows" in top.message and "period of 16" in top.change
    assert fixed.counters["lds_conflict_cycles"] == 0
    assert "lds-conflicts" not in [each.rule for each in fixed.advice]


def test_a_chain_without_s_delay_alu_is_told_so():
    hints = "", "s_delay_alu instid0(VALU_DEP_1)\n"
    bodies = [rig.looped(rig.repeated(hint + "v_add_f32 v1, v1, v2", 32)) for hint in hints]
    slow, fixed = timed(twins.device("rx9070xt", 4), bodies, 512)
    check_top("alu-delays", slow, fixed)
    assert "alu-delays" not in [each.rule for each in fixed.advice]


def tuned_saving(body, threads):
    (kernel,) = rig.assemble(twins.device("rx5700xt", 4), [body])
    tuning = wt.tune(kernel[2, threads], np.zeros(16, np.uint32), np.int32(200))
    return tuning.before.cycles - tuning.after.cycles


def test_register_bank_conflicts_point_at_tune():
    fma = "v_fma_f32 v{0}, v{1}, v{2}, v{3}"
    sources = [
        [(100 + i % 16, 12 * i, 12 * i + 4 + step, 12 * i + 8 + 2 * step) for i in range(8)]
        for step in (0, 1)
    ]
    bodies = [rig.looped(rig.repeated(rig.lines(fma, each), 4)) for each in sources]
    top = check_top("register-banks", *timed(twins.device("rx5700xt", 4), bodies, 256))
    assert top.cycles_saved == pytest.approx(tuned_saving(bodies[0], 256), rel=twins.TOLERANCE)
    assert "wavetank tune" in top.change and top.line is not None


def test_a_misaligned_loop_points_at_tune_and_never_at_s_inst_prefetch():
    loop = rig.looped(rig.fmas(14) + "s_nop 0")  # 128 bytes.
    bodies = [f".p2align 6\n{rig.repeated('s_nop 0', nops)}{loop}" for nops in (8, 0)]
    top = check_top("loop-alignment", *timed(twins.device("rx5700xt", 4), bodies, 128))
    assert top.cycles_saved == pytest.approx(tuned_saving(bodies[0], 128), rel=twins.TOLERANCE)
    assert "128 bytes" in top.message and "wavetank tune" in top.change and "prefetch" not in top.change
