"""Reductions of public bug reports. Each is reported, and its corrected twin is clean."""

import numpy as np
import pytest

import wavetank as wt
from tests import thorough
from tests.sanitizer.rig import (
    CDNA2,
    CDNA3,
    GCN,
    GFX8,
    RDNA1,
    RDNA2,
    RDNA3,
    RDNA4,
    RDNA35,
    WAIT,
    assemble,
    check,
    hip,
    ints,
    kinds,
    only,
    twins,
)

SOURCE = """
extern "C" __global__ void poll(int* flag, int* out) {
    int seen;
    do {
        asm volatile("global_load_dword %0, %1, off glc dlc" : "=v"(seen) : "v"(flag) : "memory");
        asm volatile("v_mov_b32 %0, %0" : "+v"(seen));
        asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    } while (!seen);
    *out = seen;
}
extern "C" __global__ void poll_and_wait(int* flag, int* out) {
    int seen;
    do {
        asm volatile("global_load_dword %0, %1, off glc dlc\\n s_waitcnt vmcnt(0)" : "=v"(seen) : "v"(flag));
    } while (!seen);
    *out = seen;
}
"""
PORTABLE = """
extern "C" __global__ void tree(int* out) {
    __shared__ volatile int sums[64];
    int t = threadIdx.x;
    sums[t] = t + 1;
    for (int step = 32; step > 0; step /= 2)
        if (t < step) sums[t] = sums[t] + sums[t + step];
    if (t == 0) *out = sums[0];
}
extern "C" __global__ void leaders(const int* keys, int* counts, int lanes) {
    int key = keys[threadIdx.x], count = 0, leader = 64;
    for (int lane = 0; lane < lanes; lane++)
        if (__shfl(key, lane, 64) == key) count++, leader = min(leader, lane);
    if (leader == threadIdx.x) counts[key] = count;
}
__device__ __noinline__ int deep(int n) {
    volatile int frame[512];
    for (int i = 0; i < 512; i++) frame[i] = i;
    return frame[n];
}
__device__ __noinline__ int shallow(int n) { return n; }
__device__ int (*table[])(int) = {deep, shallow};
extern "C" __global__ void call(int* out, int which) { out[threadIdx.x] = table[which](threadIdx.x); }
"""
ON_RDNA = pytest.mark.parametrize("chip", thorough.but_for([RDNA2], [RDNA2, RDNA35, RDNA4]))
TILES = """
extern "C" __global__ void tiles(int* out) {
    int origin = blockIdx.x * 256;
    for (int i = 0; i < 8; i++) out[origin + i * warpSize + threadIdx.x] = 1;
}
"""


def test_load_and_wait_in_two_asm_statements():
    module, flag, out = hip(SOURCE, RDNA2), np.array([7], np.int32), ints(1)
    found = only(module["poll"][1, 1].check(flag, out), "missing-wait")
    assert [site.instruction.split()[0] for site in found.sites] == ["v_mov_b32_e32", "global_load_dword"]
    assert [site.line for site in found.sites] == [7, 6]
    assert found.pc > found.sites[1].pc
    assert module["poll_and_wait"][1, 1].check(flag, out) == []
    assert out[0] == 7


def test_flat_load_with_only_a_vmcnt_wait():
    body = f"""v_mov_b32 v4, 5; v_mov_b32 v5, 5; v_mov_b32 v6, 5; v_mov_b32 v7, 5; v_mov_b32 v2, 0
        ds_write_b128 v2, v[4:7]; {WAIT}; @; v_mov_b32 v2, s4; v_mov_b32 v3, s5
        flat_load_dwordx4 v[8:11], v[2:3]; s_waitcnt vmcnt(0)
        global_store_dword v1, v11, s[0:1] offset:2048"""
    found, data = twins(CDNA3, body, "s_mov_b64 s[4:5], src_shared_base", "s_mov_b64 s[4:5], s[0:1]")
    assert "lgkmcnt" in only(found, "missing-wait").fix
    assert data[512] == 3


# Wave 0 goes on at label 1, and wave 1 at label 2.
ROLES = "v_readfirstlane_b32 s8, v0; s_cmp_lg_u32 s8, 0; v_mov_b32 v2, 0"


def test_bare_barrier_with_an_lds_read_in_flight():
    body = f"""{ROLES}; v_mov_b32 v3, 1; v_mov_b32 v4, 2
        s_cbranch_scc1 1f; ds_write_b32 v2, v3; {WAIT}; ds_read_b32 v5, v2; @
        1: s_barrier; s_cbranch_scc0 2f; ds_write_b32 v2, v4; s_endpgm
        2: {WAIT}; global_store_dword v2, v5, s[0:1]"""
    found, data = twins(RDNA2, body, "", WAIT, threads=64)
    race = only(found, "race")
    assert "write-after-read" in race.message
    assert "does not order" in race.message
    assert data[0] == 1


@pytest.mark.parametrize("writer", ["scc0", "scc1"])
def test_lds_store_moved_past_the_barrier_in_either_order(writer):
    store = f"s_cbranch_{writer} 1f; ds_write_b32 v2, v2; {WAIT}; 1:"
    reader = "scc1" if writer == "scc0" else "scc0"
    body = f"""{ROLES}; @; s_cbranch_{reader} 2f; ds_read_b32 v5, v2; {WAIT}
        global_store_dword v2, v5, s[0:1]; 2:"""
    found, _ = twins(CDNA3, body, f"s_barrier; {store}", f"{store} s_barrier", threads=128)
    race = only(found, "race")
    assert (race.buffer, race.offset) == ("LDS", 0)
    assert {site.wave for site in race.sites} == {0, 1}


def test_barrier_with_no_fence():
    body = f"""ds_write_b32 v1, v0; @; s_barrier; v_xor_b32 v2, 256, v1; ds_read_b32 v3, v2; {WAIT}
        global_store_dword v1, v3, s[0:1]"""
    found, data = twins(GCN, body, "", "s_waitcnt lgkmcnt(0)", threads=128)
    assert "s_waitcnt lgkmcnt(0)" in only(found, "race").fix
    assert list(data[:128]) == [item ^ 64 for item in range(128)]


@ON_RDNA
def test_claim_28_a_missing_barrier_that_wave64_forgives(chip):
    out = ints(1)
    assert hip(PORTABLE, chip, wave=64)["tree"][1, 64].check(out) == []
    assert out[0] == 64 * 65 // 2
    race = only(hip(PORTABLE, chip)["tree"][1, 64].check(out), "race")
    assert "wave64" in race.fix


@ON_RDNA
def test_lane_loop_fixed_at_64(chip):
    launch, keys, counts = hip(PORTABLE, chip)["leaders"][1, 32], np.arange(32, dtype=np.int32) % 4, ints(4)
    assert "beyond the wave size" in only(launch.check(keys, counts, 64), "wave-size").message
    assert launch.check(keys, counts, 32) == []
    assert list(counts) == [8] * 4


def test_tile_width_tied_to_32_lanes():
    found = hip(TILES, CDNA2)["tiles"][2, 64].check(ints(512))
    overrun = next(finding for finding in found if finding.kind == "out-of-bounds")
    assert (overrun.buffer, overrun.offset, overrun.count) == ("argument 'out'", 2048, 256)
    assert (overrun.sites[0].lane, overrun.sites[0].workgroup) == (0, (1, 0, 0))
    assert hip(TILES, RDNA2)["tiles"][2, 32].check(ints(512)) == []


def test_compiled_for_one_wave_size_and_run_with_the_other():
    body = "v_cmp_gt_u32 vcc_lo, 8, v0; @"
    found, _ = twins(RDNA2, body, "s_and_saveexec_b64 s[4:5], vcc", "s_and_saveexec_b32 s4, vcc_lo")
    assert "wave64" in only(found, "wave-size").message


REREAD = f"""{ROLES}; s_cbranch_scc0 1f; global_load_dword v3, v2, s[0:1]; {WAIT}
    1: s_barrier; s_cbranch_scc1 2f; v_mov_b32 v4, 9; global_store_dword v2, v4, s[0:1]
    s_waitcnt_vscnt null, 0; 2: s_barrier; s_cbranch_scc0 3f; @; global_load_dword v3, v2, s[0:1]; {WAIT}
    global_store_dword v2, v3, s[0:1] offset:1024; 3:"""


def test_claim_27_a_missing_gl0_inv_matters_only_in_wgp_mode():
    found, data = twins(RDNA1, REREAD, "", "buffer_gl0_inv", threads=64)
    assert "buffer_gl0_inv" in only(found, "stale-cache").fix
    assert data[256] == 9
    assert check(*assemble(RDNA1, REREAD.replace("@", ""), cu_mode=True), 64) == []


def message_passing(bypass, release):
    """Group 0 writes a payload and a flag. Group 1 has read the payload's neighbour."""
    return f"""v_mov_b32 v2, 0; v_mov_b32 v4, 9; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 1f
        global_store_dword v2, v4, s[0:1]; {release}; global_store_dword v2, v4, s[0:1] offset:1024; s_endpgm
        1: global_load_dword v3, v2, s[0:1] offset:4; {WAIT}
        2: global_load_dword v3, v2, s[0:1] offset:1024 {bypass}; {WAIT}
        v_readfirstlane_b32 s8, v3; s_cmp_eq_u32 s8, 9; s_cbranch_scc0 2b
        @; global_load_dword v3, v2, s[0:1]; {WAIT}; global_store_dword v2, v3, s[0:1] offset:2040"""


@pytest.mark.parametrize("chip", [RDNA2, RDNA3])
def test_invalidates_in_the_wrong_order(chip):
    body = message_passing("glc dlc", "s_waitcnt_vscnt null, 0")
    orders = "buffer_gl0_inv; buffer_gl1_inv", "buffer_gl1_inv; buffer_gl0_inv"
    found, data = twins(chip, body, *orders, groups=2)
    assert "L1 first" in only(found, "stale-cache").fix
    assert data[510] == 9


def test_passing_data_between_groups_with_a_group_scope_fence():
    found, data = twins(GCN, message_passing("glc", WAIT), "", "buffer_wbinvl1_vol", groups=2)
    assert "acquire" in only(found, "stale-cache").message
    assert data[510] == 9


def test_a_flag_set_before_its_payload_is_complete():
    body = message_passing("glc", "#").replace("@", "buffer_wbinvl1_vol").replace("#", "@")
    found, _ = twins(GCN, body, "", WAIT, groups=2)
    assert "in flight" in only(found, "race").message


def test_a_missing_release_does_not_hide_a_missing_acquire():
    (kernel,) = assemble(GCN, message_passing("glc", "").replace("@", ""))
    assert kinds(check(kernel, groups=2)) == ["race", "stale-cache"]


def test_a_release_that_leaves_its_payload_in_one_die():
    body = message_passing("sc1", f"#; {WAIT}").replace("@", "buffer_inv sc1").replace("#", "@")
    found, _ = twins(CDNA3, body, "", "buffer_wbl2 sc1", groups=2)
    assert "buffer_wbl2" in only(found, "stale-cache").fix


def test_polling_through_the_cache():
    body = message_passing("#", WAIT).replace("@", "buffer_wbinvl1_vol").replace("#", "@")
    found, _ = twins(GCN, body, "", "glc", groups=2)
    assert "polls" in only(found, "stale-cache").message


def test_m0_not_restored_after_a_call():
    body = f"ds_write_b32 v1, v0; ds_read_b32 v2, v1; s_mov_b32 m0, 0; @; ds_read_b32 v3, v1; {WAIT}"
    found, _ = twins(GFX8, body, "", "s_mov_b32 m0, -1")
    assert "M0 bounds LDS on gfx8" in only(found, "out-of-bounds").message
    assert check(*assemble(GCN, body.replace("@", ""))) == []


def test_flat_base_pushed_outside_the_lds_aperture():
    body = f"""v_mov_b32 v2, 0; v_mov_b32 v3, 6; ds_store_b32 v2, v3; {WAIT}
        s_mov_b64 s[4:5], src_shared_base; @; {WAIT}; global_store_b32 v1, v6, s[0:1]"""
    load = "v_mov_b32 v4, s4; v_mov_b32 v5, s5; flat_load_b32 v6, v[4:5]"
    found, data = twins(RDNA3, body, f"s_sub_u32 s4, s4, 4; s_subb_u32 s5, s5, 0; {load} offset:4", load)
    assert "base alone selects" in only(found, "out-of-bounds").message
    assert data[0] == 6


@ON_RDNA
def test_dynamic_stack_beyond_the_default(chip):
    module, out = hip(PORTABLE, chip), ints(32)
    message = only(module["call"][1, 32].check(out, 0), "out-of-bounds").message
    assert "granted 1024" in message
    assert int(message.split("at least ")[1].split()[0]) >= 2048
    assert module["call"][1, 32].check(out, 1) == []
    roomy = wt.Device(chip, stack_bytes=4096).load(module.codes[0])
    assert roomy["call"][1, 32].check(out, 0) == []
    assert list(out) == list(range(32))


@pytest.mark.parametrize(
    ("chip", "name", "needed"), [(CDNA2, "v_mfma_f32_16x16x4f32", 11), (CDNA3, "v_mfma_f32_16x16x4_f32", 10)]
)
def test_mfma_hidden_in_inline_asm(chip, name, needed):
    body = f"""v_mov_b32 v2, 2.0; v_mov_b32 v3, 4.0; s_nop 1; {name} v[4:7], v2, v3, 1.0; @
        global_store_dword v1, v4, s[0:1]"""
    found, data = twins(chip, body, "s_nop 1", f"s_nop 7; s_nop {needed - 9}", threads=64)
    assert f"needs {needed} wait states between them, and there are 2" in only(found, "hazard").message
    assert data.view(np.float32)[0] == 4 * 2 * 4 + 1


def test_barrier_reached_by_half_the_group():
    body = f"""{ROLES}; s_cbranch_scc0 1f; @; 1: ds_write_b32 v1, v0; {WAIT}; s_barrier
        v_xor_b32 v2, 128, v1; ds_read_b32 v3, v2; {WAIT}; global_store_dword v1, v3, s[0:1]"""
    found, _ = twins(RDNA2, body, "s_barrier", "", threads=64)
    assert kinds(found) == ["barrier-divergence", "race"]
    assert len({site.pc for site in found[0].sites if site.instruction == "s_barrier"}) == 2


def test_lds_write_then_read_in_one_wave_needs_a_wait_only_for_the_register():
    body = (
        "ds_write_b32 v1, v0; v_xor_b32 v2, 4, v1; ds_read_b32 v3, v2; @; global_store_dword v1, v3, s[0:1]"
    )
    found, data = twins(RDNA1, body, "", WAIT)
    assert only(found, "missing-wait").message.startswith("v3 is read")
    assert list(data[:4]) == [1, 0, 3, 2]
