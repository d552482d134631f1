"""RDNA 4's wait counters and scopes, by sections 4.1 and 5.7 of its manual and LLVM's memory model."""

import numpy as np
import pytest

from tests.sanitizer.rig import RDNA3, RDNA4, assemble, check, hip, ints, kinds, only, twins

LOAD, OUTPUT = "global_load_b32 v3, v1, s[0:1]", "global_store_b32 v1, v3, s[0:1] offset:1024"
BARRIER = "s_barrier_signal -1; s_barrier_wait -1"
COUNTERS = "loadcnt", "storecnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt", "expcnt"


def all_but(counter):
    return "; ".join(f"s_wait_{each} 0" for each in COUNTERS if each != counter)


@pytest.mark.parametrize(
    ("counter", "load"),
    [
        ("loadcnt", f"{LOAD}; @"),
        ("loadcnt", "global_atomic_add_u32 v3, v1, v0, s[0:1] th:TH_ATOMIC_RETURN; @"),
        ("samplecnt", "image_sample_lz v3, v1, s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_1D; @"),
        ("dscnt", "ds_store_b32 v1, v0; ds_load_b32 v3, v1; @"),
        ("kmcnt", "s_load_u8 s4, s[0:1], 5; @; v_mov_b32 v3, s4"),
    ],
)
def test_each_load_has_its_own_counter(counter, load):
    found, _ = twins(RDNA4, f"{load}; {OUTPUT}", all_but(counter), f"s_wait_{counter} 0")
    assert f"Put s_wait_{counter} 0x0 between" in only(found, "missing-wait").fix


def test_one_wait_names_two_counters():
    body = f"ds_store_b32 v1, v0; ds_load_b32 v4, v1; {LOAD}; s_wait_loadcnt_dscnt @; v_add_nc_u32 v3, v3, v4"
    for wrong, counter in (("0x100", "loadcnt"), ("0x1", "dscnt")):
        assert counter in only(twins(RDNA4, body, wrong, "0")[0], "missing-wait").fix


def test_a_scalar_load_does_not_disturb_the_order_of_lds():
    body = f"""ds_store_b32 v1, v0; ds_load_b32 v3, v1; s_load_b32 s4, s[0:1], 0; ds_load_b32 v4, v1
        s_wait_dscnt @; {OUTPUT}"""
    assert kinds(twins(RDNA4, body, "2", "1")[0]) == ["missing-wait"]


def test_an_invalidation_counts_as_a_load_and_a_write_back_does_not():
    body = f"{LOAD}; @ scope:SCOPE_DEV; s_wait_loadcnt 1; {OUTPUT}"
    assert kinds(twins(RDNA4, body, "global_wb", "global_inv")[0]) == ["missing-wait"]


def test_two_loads_may_fill_one_register_in_either_order():
    body = f"{LOAD}; @; {LOAD} offset:512; s_waitcnt vmcnt(0); {OUTPUT}"
    assert "v3 is overwritten" in only(twins(RDNA4, body, "", "s_wait_loadcnt 0")[0], "missing-wait").message
    assert check(*assemble(RDNA3, body.replace("@", ""))) == []


def test_two_loads_may_fill_the_halves_of_a_register_at_once():
    body = f"global_load_d16_b16 v3, v1, s[0:1]; @ v3, v1, s[0:1] offset:4; s_wait_loadcnt 0; {OUTPUT}"
    found, data = twins(RDNA4, body, "global_load_d16_b16", "global_load_d16_hi_b16")
    assert kinds(found) == ["missing-wait"]
    assert data[256 + 5] == 6 << 16 | 5


@pytest.mark.parametrize(("load", "size"), [("s_load_u8", 1), ("s_load_i16", 2), ("s_load_b32", 4)])
def test_a_scalar_load_is_aligned_to_its_size(load, size):
    bodies = (f"s_mov_b32 s4, {offset}; {load} s4, s[0:1], s4; s_wait_kmcnt 0" for offset in (4, 5, 6))
    for offset, kernel in enumerate(assemble(RDNA4, *bodies), 4):
        fixes = [finding.fix for finding in check(kernel)]
        assert len(fixes) == bool(offset % size) and all(f"multiple of {size}" in fix for fix in fixes)


def test_a_narrow_scalar_load_reads_only_its_own_bytes():
    body = f"s_load_u16 s4, s[0:1], @; s_wait_kmcnt 0; v_mov_b32 v3, s4; {OUTPUT}"
    assert kinds(twins(RDNA4, body, "4096", "4094")[0]) == ["out-of-bounds"]


ROLES = "v_readfirstlane_b32 s8, v0; s_cmp_lg_u32 s8, 0; v_mov_b32 v2, 0"
REREAD = f"""{ROLES}; s_cbranch_scc0 1f; global_load_b32 v3, v2, s[0:1]; s_wait_loadcnt 0
    1: {BARRIER}; s_cbranch_scc1 2f; v_mov_b32 v4, 9; global_store_b32 v2, v4, s[0:1]; s_wait_storecnt 0
    2: {BARRIER}; s_cbranch_scc0 3f; @; s_wait_loadcnt 0; global_store_b32 v2, v3, s[0:1] offset:1024; 3:"""
READ = "global_load_b32 v3, v2, s[0:1]"


@pytest.mark.parametrize("right", [f"global_inv scope:SCOPE_SE; {READ}", f"{READ} scope:SCOPE_SE"])
def test_a_workgroup_on_two_cus_needs_more_than_the_cu_s_scope(right):
    wrong = f"global_inv scope:SCOPE_CU; {READ} th:TH_LOAD_NT"
    found, data = twins(RDNA4, REREAD, wrong, right, threads=64)
    assert "Put global_inv scope:SCOPE_SE after" in only(found, "stale-cache").fix
    assert data[256] == 9
    assert check(*assemble(RDNA4, REREAD.replace("@", wrong), cu_mode=True), 64) == []


def message_passing(release="s_wait_storecnt 0", poll="SCOPE_DEV", acquire="global_inv scope:SCOPE_DEV"):
    """Group 0 writes a payload and a flag. Group 1 has read the payload's neighbour."""
    return f"""v_mov_b32 v2, 0; v_mov_b32 v4, 9; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 1f
        global_store_b32 v2, v4, s[0:1]; {release}
        global_store_b32 v2, v4, s[0:1] offset:1024 scope:SCOPE_DEV; s_endpgm
        1: {READ} offset:4; s_wait_loadcnt 0
        2: {READ} offset:1024 scope:{poll}; s_wait_loadcnt 0
        v_readfirstlane_b32 s8, v3; s_cmp_eq_u32 s8, 9; s_cbranch_scc0 2b
        {acquire}; {READ}; s_wait_loadcnt 0; global_store_b32 v2, v3, s[0:1] offset:2040"""


@pytest.mark.parametrize(
    ("part", "wrong", "right", "kind", "words"),
    [
        ("release", "s_wait_loadcnt 0", "s_wait_storecnt 0", "race", "s_wait_storecnt 0x0"),
        ("release", "global_wb scope:SCOPE_DEV", "global_wb; s_wait_storecnt 1", "race", "in flight"),
        ("poll", "SCOPE_CU", "SCOPE_SYS", "stale-cache", "polls"),
        ("acquire", "global_inv scope:SCOPE_SE", "global_inv scope:SCOPE_DEV", "stale-cache", "SCOPE_DEV"),
        ("acquire", "global_wb scope:SCOPE_SYS", "global_wbinv scope:SCOPE_SYS", "stale-cache", "acquire"),
    ],
)
def test_passing_data_between_groups(part, wrong, right, kind, words):
    found, data = twins(RDNA4, message_passing(**{part: "@"}), wrong, right, groups=2)
    assert words in only(found, kind).message + found[0].fix
    assert data[510] == 9


def test_a_uniform_byte_beyond_a_constant_array():
    source = """__constant__ unsigned char digits[3] = {1, 2, 3}, others[9] = {4};
    __global__ void k(int* out, int n) { *out = digits[n] + others[n]; }"""
    kernel, out = hip(source, RDNA4)["k"], ints(1)
    finding = only(kernel[1, 1].check(out, 3), "out-of-bounds")
    assert "digits[3]" in finding.message
    assert any(site.instruction.startswith("s_load_u8") for site in finding.sites)
    assert kernel[1, 1].check(out, 2) == [] and np.array_equal(out, [3])
