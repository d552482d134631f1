"""Results that pass between the VALU, the scalar unit and branches."""

import pytest

from tests.timing.rig import GCN, cycles_each, device, run

TO_SCALAR = "v_cmp_lt_u32 vcc, s4, v0\ns_and_b64 s[4:5], vcc, exec"


# As j0nsh1n/rdna4-study measured them on the next generation.
@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("s_add_i32 s4, s4, 1", 2),
        ("v_cmp_lt_u32 vcc_lo, s4, v0\ns_and_b32 s4, vcc_lo, exec_lo", 25),
        ("v_readfirstlane_b32 s4, v1\ns_add_i32 s5, s4, 1\nv_mov_b32 v1, s5", 30),
        ("s_cmp_lg_u32 s2, s2\ns_cbranch_scc1 0", 10),
        ("s_and_saveexec_b32 s4, -1\nv_fma_f32 v1, v1, v1, v1\ns_or_b32 exec_lo, exec_lo, s4", 12),
    ],
)
def test_round_trips_on_rdna3(body, cycles):
    assert cycles_each(device("rx7900xtx", cus=4), body) == cycles


def test_on_gcn_only_the_scalar_unit_waits_longer_for_a_compare():
    assert cycles_each(device(GCN), TO_SCALAR) == 16 + 4
    assert cycles_each(device(GCN), "v_cmp_lt_u32 vcc, v1, v0\nv_cndmask_b32 v1, v0, v2, vcc") == 4 + 4
    assert cycles_each(device(GCN, valu_far_latency=0), TO_SCALAR) == 4 + 4


def test_the_what_if_without_dependencies_removes_the_wait():
    profile = run(device(GCN), 50 * (TO_SCALAR + "\n"))
    assert profile.what_if("dependencies").cycles_saved == pytest.approx(50 * 12, rel=0.05)
