"""What RDNA 4 adds. "Measured" cycles are those of j0nsh1n/rdna4-study, on an RX 9070 XT."""

import numpy as np
import pytest

from tests.timing import rig

GPU = "rx9070xt"
SIGNAL, WAIT = "s_barrier_signal -1\n", "s_barrier_wait -1\n"
FIRST_WAVE_SKIPS = "v_readfirstlane_b32 s4, v0\ns_cmp_eq_u32 s4, 0\ns_cbranch_scc1 1f\n"
OFFSETS = "v_lshlrev_b32 v1, 4, v0\n"
# One of each kind of access, by the counter that it is in and the reason that a wait for it is charged to.
ACCESSES = {
    "loadcnt": ("global_load_b32 v2, v1, s[0:1]", "load_wait"),
    "storecnt": ("global_store_b32 v1, v2, s[0:1]", "store_wait"),
    "dscnt": ("ds_load_b32 v2, v1", "lds_wait"),
    "kmcnt": ("s_load_u8 s4, s[0:1], 3", "smem_wait"),
}


def cycles(body, setup=OFFSETS, **build):
    return rig.cycles_each(rig.device(GPU), body, setup=setup, lds=1024, **build)


def charged(profile, text):
    """The cycles of the first instruction that starts so, by reason."""
    return next(row.cycles for row in profile.record.launches[0].code if row.text.startswith(text))


@pytest.mark.parametrize("counter", ACCESSES)
def test_an_access_is_awaited_in_its_own_counter_and_in_no_other(counter):
    access, reason = ACCESSES[counter]
    others = {*ACCESSES, "samplecnt", "bvhcnt", "expcnt"} - {counter}
    waits = rig.lines("s_wait_{} 0", [*sorted(others), counter])
    profile = rig.run(rig.device(GPU), f"{OFFSETS}{access}\n{waits}", lds=1024)
    assert charged(profile, f"s_wait_{counter}")[reason] >= 20
    assert [name for name in others if reason in charged(profile, f"s_wait_{name}")] == []


def test_a_combined_wait_takes_a_count_for_each_counter():
    body = f"{OFFSETS}global_load_b32 v2, v1, s[0:1]\nds_load_b32 v3, v1\ns_wait_loadcnt_dscnt 0x100"
    reasons = charged(rig.run(rig.device(GPU), body, lds=1024), "s_wait_loadcnt_dscnt")
    assert ("lds_wait" in reasons, "load_wait" in reasons) == (True, False)


@pytest.mark.parametrize(
    ("body", "measured"),
    [
        ("s_add_f32 s4, s4, s5", 4),
        ("s_cvt_f32_i32 s4, s4", 4),
        ("s_add_co_i32 s4, s4, s5", 2),
        ("ds_load_b32 v2, v0\ns_wait_dscnt 0", 32),
        ("global_load_b32 v2, v2, s[0:1]\ns_wait_loadcnt 0", 81),
        ("v_s_rcp_f32 s4, s4\ns_wait_alu depctr_va_sdst(0)", 19),
        ("v_wmma_f32_16x16x16_f16 v[16:23], v[4:7], v[8:11], v[16:23]", 16),
        ("v_wmma_f32_16x16x16_fp8_bf8 v[16:23], v[4:5], v[8:9], v[16:23]", 8),
    ],
    ids=lambda each: str(each).split()[0],
)
def test_a_chain_takes_its_measured_cycles(body, measured):
    assert cycles(body, setup="v_lshlrev_b32 v0, 2, v0") == pytest.approx(measured, rel=0.11)


def test_a_scalar_transcendental_does_not_hold_the_unit_as_a_vector_one_does():
    scalar, vector = (
        rig.lines(f"{name} {file}{{}}, s4", range(16, 24))
        for name, file in (("v_s_rcp_f32", "s"), ("v_rcp_f32", "v"))
    )
    assert cycles(scalar) <= cycles(vector) / 2 == 8 * 4 / 2


def test_a_barrier_takes_its_measured_cycles_in_each_mode():
    acquire = "global_inv scope:SCOPE_SE\ns_wait_loadcnt 0"
    assert cycles(SIGNAL + WAIT, threads=64, cu_mode=True) == pytest.approx(27, abs=1)
    assert cycles(SIGNAL + WAIT + acquire, threads=64) == pytest.approx(94, abs=1)


def test_work_between_signal_and_wait_hides_the_barrier():
    work = rig.fmas(40)
    between, after = (cycles(body, threads=128) for body in (SIGNAL + work + WAIT, SIGNAL + WAIT + work))
    assert between == pytest.approx(cycles(work, threads=128) + 2, abs=1)
    assert after - between == pytest.approx(27 - 2, abs=1)


def test_a_wave_waits_for_the_signal_of_a_slow_one_and_not_for_its_wait():
    second_only = FIRST_WAVE_SKIPS + "s_sleep 10\n1:\n"
    early, late = (
        rig.stalled(rig.run(rig.device(GPU), body, threads=64), "barrier")
        for body in (SIGNAL + second_only + WAIT, second_only + SIGNAL + WAIT)
    )
    assert early < 30 < 640 < late


def test_a_wave_that_ends_completes_the_barrier_of_the_others():
    body = f"{FIRST_WAVE_SKIPS}s_sleep 10\ns_endpgm\n1:\n{SIGNAL}{WAIT}"
    assert 640 < rig.stalled(rig.run(rig.device(GPU), body, threads=64), "barrier") < 700


@pytest.mark.parametrize(
    ("between", "scope", "level"),
    [
        ("", "CU", "l0"),
        ("", "SE", "l2"),
        ("", "DEV", "l2"),
        ("global_inv scope:SCOPE_CU", "CU", "l0"),
        ("global_inv scope:SCOPE_DEV", "CU", "l2"),
        ("global_wb scope:SCOPE_DEV", "CU", "l0"),
        ("global_wbinv scope:SCOPE_DEV", "CU", "l2"),
    ],
)
def test_scopes_and_invalidations_decide_where_a_second_load_hits(between, scope, level):
    load = "global_load_b32 v2, v1, s[0:1] scope:SCOPE_{}\ns_wait_loadcnt 0\n"
    counters = rig.run(rig.device(GPU), f"{load.format('CU')}{between}\n{load.format(scope)}").counters
    assert (counters["l0_hits"], counters["l0_misses"]) == ((1, 1) if level == "l0" else (0, 2))
    assert "l1_hits" not in counters


def test_a_non_temporal_stream_leaves_other_data_in_l2():
    def misses(hint):
        gpu = rig.device(GPU, cus=2, l2_kib=64, infinity_cache_mib=0)
        kept = "global_load_b32 v2, v4, s[0:1] scope:SCOPE_DEV\n"
        stream = rig.looped(f"v_add_nc_u32 v1, 512, v1\nglobal_load_b128 v[8:11], v1, s[0:1] {hint}")
        body = OFFSETS + rig.repeated(f"s_movk_i32 s2, 200\n{stream}{kept}", 2)
        return rig.run(gpu, body).counters["l2_misses"]

    assert misses("") - misses("th:TH_LOAD_NT") == 1


def test_a_hit_does_not_wait_for_another_waves_miss():
    warm = "global_load_b32 v2, v1, s[0:1]\ns_wait_loadcnt 0\n" + SIGNAL + WAIT
    first_misses = "v_readfirstlane_b32 s4, v0\ns_cmp_eq_u32 s4, 0\ns_cbranch_scc0 1f\n"
    first_misses += "global_load_b32 v2, v1, s[0:1] offset:4096\ns_endpgm\n1:\ns_sleep 1\n"
    body = f"{warm}{first_misses}global_load_b32 v2, v1, s[0:1]\ns_wait_loadcnt_dscnt 0"

    def waited(**keys):
        profile = rig.run(rig.device(GPU, **keys), body, threads=64, cu_mode=True)
        return charged(profile, "s_wait_loadcnt_dscnt")["load_wait"]

    assert waited() <= rig.device(GPU).chip.l0_latency < 300 < waited(vector_in_order=True)


@pytest.mark.parametrize(
    ("prefetch", "lines"),
    [
        ("s_prefetch_data s[0:1], 0x400, null, 1", 4),
        ("s_mov_b32 s5, 2\ns_prefetch_data s[0:1], 0x400, s5, 1", 8),
        ("s_mov_b32 s2, -1\ns_buffer_prefetch_data s[0:3], 0x400, null, 0", 2),
        ("s_prefetch_data s[0:1], 0x100000, null, 31", 0),
        ("s_prefetch_data s[6:7], 0, null, 31", 0),
    ],
    ids=("constant", "register", "buffer", "past the end", "null pointer"),
)
def test_a_prefetch_brings_its_lines_into_the_scalar_cache(prefetch, lines):
    loads = rig.lines("s_load_b32 s4, s[0:1], {}", range(0x400, 0x800, 64))
    counters = rig.run(rig.device(GPU), f"{prefetch}\ns_sleep 20\n{loads}").counters
    assert counters["scalar_cache_hits"] == lines


def test_an_instruction_prefetch_spares_a_later_miss():
    def fetch_cycles(prefetch):
        body = f"s_icache_inv\n{prefetch}\ns_sleep 20\ns_branch 1f\n.fill 512, 4, 0xBF800000\n1:\ns_nop 0"
        return rig.stalled(rig.run(rig.device(GPU), body), "fetch")

    assert fetch_cycles("s_nop 0") - fetch_cycles("s_prefetch_inst_pc_rel 2048, null, 3") > 200


def test_s_sleep_var_takes_its_length_from_a_register():
    assert cycles("s_sleep_var s4", setup="s_mov_b32 s4, 3") == cycles("s_sleep_var 3") == 3 * 64


@pytest.mark.parametrize(
    ("load", "size", "measured"),
    [("b128 v[4:7]", 16, 4), ("tr_b128 v[4:7]", 16, 8), ("b64 v[4:5]", 8, 2), ("tr_b64 v[4:5]", 8, 2)],
)
def test_a_transposing_load_of_16_bytes_issues_at_half_the_rate(load, size, measured):
    access = f"global_load_{load}, v1, s[0:1]\n"
    setup = f"v_mul_u32_u24 v1, {size}, v0\n{access}s_wait_loadcnt 0"
    assert cycles(access, setup=setup, data=np.zeros(256, np.uint32)) == pytest.approx(measured, rel=0.1)


def test_a_block_load_moves_the_lines_of_its_span():
    body = "v_lshlrev_b32 v1, 7, v0\ns_mov_b32 m0, -1\nglobal_load_block v[32:63], v1, s[0:1]"
    counters = rig.run(rig.device(GPU), body).counters
    assert (counters["vmem_load_requests"], counters["l0_bytes_read"]) == (32, 32 * 128)
