"""Each kind of finding, in the shapes that the bug cases leave out."""

import numpy as np
import pytest

import wavetank as wt
from tests.sanitizer.rig import (
    CDNA2,
    GCN,
    GFX8,
    RDNA1,
    RDNA2,
    WAIT,
    assemble,
    check,
    device,
    hip,
    ints,
    kinds,
    only,
    twins,
)

SOURCE = """
#define KERNEL extern "C" __global__ void
KERNEL copy(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }
KERNEL through(int** table, int* out) { *out = **table; }
KERNEL three(const int* in, int* out) { out[0] = in[0] + in[1] + in[2] + in[3]; }
KERNEL count(int* total) { atomicAdd(total + threadIdx.x, 1); }
KERNEL lds_overrun(int* out, int n) {
    __shared__ int values[32];
    values[threadIdx.x] = 1;
    out[threadIdx.x] = values[threadIdx.x + n];
}
KERNEL lds_blank(int* out, int n, int use) {
    __shared__ int values[64];
    if (threadIdx.x < n) values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int value = values[63 - threadIdx.x];
    if (use == 0) out[threadIdx.x] = value * 3;
    if (use == 1) out[threadIdx.x] = out[64 + (value & 7)];
    if (use == 2 && value == 42) out[threadIdx.x] = 1;
}
KERNEL private_blank(int* out, int n, int which) {
    volatile int values[8];
    for (int i = 0; i < n; i++) values[i] = i;
    *out = values[which];
}
KERNEL everything(int* out, int* shared, int n) {
    __shared__ int values[64];
    if (n < 0) values[-n] = 0;
    out[threadIdx.x + n] = 1;
    *shared = threadIdx.x;
    out[blockIdx.x + 100] = values[n];
}
KERNEL groups(int* out) { if (threadIdx.x == 0) *out += 1; }
KERNEL clear_and_count(int* out) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    out[threadIdx.x] = atomicAdd(&total, threadIdx.x);
}
KERNEL skipped(int* out, int n) {
    if (threadIdx.x < n) __syncthreads();
    out[threadIdx.x] = 1;
}
KERNEL behind_barrier(volatile int* flag) {
    if (threadIdx.x == 0) while (!*flag) {}
    __syncthreads();
    if (threadIdx.x == 63) *flag = 1;
}
KERNEL for_the_last(int* flag) {
    if (blockIdx.x == gridDim.x - 1) atomicExch(flag, 1);
    while (!atomicOr(flag, 0)) __builtin_amdgcn_s_sleep(1);
}
KERNEL counted_spin(volatile int* flag, int* out) {
    int spins = 0;
    while (!*flag) spins++;
    *out = spins;
}
KERNEL timed_spin(volatile int* flag, int* out) {
    int spins = 0;
    while (!*flag && spins < 100000) spins++;
    *out = spins;
}
KERNEL every_lane_locks(int* lock) {
    while (atomicCAS(lock, 0, 1)) {}
    atomicExch(lock, 0);
}
KERNEL slow(unsigned* out, int n) {
    unsigned x = 1;
    for (int i = 0; i < n; i++) x = x * x + 3;
    *out = x;
}
KERNEL asserts(int* out) {
    assert(blockIdx.x != 1);
    out[blockIdx.x] = 1;
}
"""


def kernel(name):
    return hip(SOURCE)[name]


def test_one_element_past_the_end_and_the_run_goes_on():
    out = ints(64)
    found = only(kernel("copy")[1, 64].check(np.arange(63, dtype=np.int32), out), "out-of-bounds")
    assert (found.buffer, found.offset, found.count) == ("argument 'in'", 252, 1)
    assert (found.sites[0].work_item, found.source) == ((63, 0, 0), "source.hip:4")
    assert list(out) == [*range(63), 0]


def test_a_widened_load_may_pass_the_end_only_if_the_rest_is_unused():
    found = only(kernel("three")[1, 1].check(ints(3), ints(1)), "out-of-bounds")
    assert found.offset == 12


def test_use_after_free():
    gpu = device(RDNA1)
    array = gpu.array(ints(4))
    table = np.array([array.address], np.uint64)
    assert kernel("through")[1, 1].check(table, ints(1)) == []
    array.free()
    successor = gpu.array(ints(4))
    assert successor.address != table[0]
    assert "freed" in only(kernel("through")[1, 1].check(table, ints(1)), "out-of-bounds").message
    with pytest.raises(wt.LaunchError, match="freed"):
        array.numpy()


def test_lds_overrun():
    found = only(kernel("lds_overrun")[1, 32].check(ints(32), 1), "out-of-bounds")
    assert (found.buffer, found.offset, found.sites[0].lane) == ("LDS", 128, 31)


def test_an_lds_overrun_on_gfx8_is_not_blamed_on_m0():
    found = check(*assemble(GFX8, "ds_write_b32 v1, v0 offset:1020"))
    assert "which has 1024 bytes" in only(found, "out-of-bounds").message


def test_scratch_overrun():
    assert only(kernel("private_blank")[1, 1].check(ints(1), 8, 100), "out-of-bounds").buffer == "scratch"


def test_a_clamped_buffer_access_is_no_finding():
    body = f"""s_mov_b32 s2, 16; s_mov_b32 s3, 0x31016fac; buffer_load_dword v2, v1, s[0:3], 0 offen; {WAIT}
        buffer_store_dword v2, v1, s[0:3], 0 offen"""
    assert check(*assemble(RDNA2, body), data=ints(4)) == []


@pytest.mark.parametrize(("use", "words"), list(enumerate(["an output", "an address", "a branch"])))
def test_lds_that_was_never_written(use, words):
    found = only(kernel("lds_blank")[1, 64].check(ints(128), 63, use), "uninitialized")
    assert words in found.message
    assert (found.buffer, found.offset, found.count) == ("LDS", 252, 1)
    assert kernel("lds_blank")[1, 64].check(ints(128), 64, use) == []


def test_a_value_that_reaches_nothing_is_no_finding():
    assert kernel("lds_blank")[1, 64].check(ints(128), 0, 3) == []


def test_scratch_that_was_never_written():
    assert only(kernel("private_blank")[2, 1].check(ints(1), 4, 4), "uninitialized").buffer == "scratch"
    assert kernel("private_blank")[2, 1].check(ints(1), 4, 3) == []


def test_device_memory_that_was_never_written():
    array = device(RDNA1).empty(64, np.int32)
    kernel("copy")[1, 40](ints(40), array)
    assert kernel("copy")[1, 40].check(array, ints(40)) == []
    assert only(kernel("copy")[1, 41].check(array, ints(41)), "uninitialized").offset == 160
    assert only(kernel("count")[1, 41].check(array), "uninitialized").offset == 160
    array.write(0)
    assert kernel("copy")[1, 64].check(array, ints(64)) == []


def test_one_bug_hides_no_other_and_repeats_are_counted():
    found = kernel("everything")[8, 64].check(ints(108), ints(1), 50)
    assert kinds(found) == ["out-of-bounds", "race", "uninitialized"]
    assert next(each for each in found if each.kind == "out-of-bounds").count == 8 * (64 + 50 - 108)
    assert any("lanes of one wave" in each.message for each in found)


def test_race_between_workgroups():
    found = kernel("groups")[4, 32].check(ints(1))
    assert "between workgroups" in only(found, "race").message


def test_an_atomic_races_with_the_store_that_clears_it():
    assert only(kernel("clear_and_count")[1, 64].check(ints(64)), "race").buffer == "LDS"


def test_a_race_does_not_depend_on_the_data():
    body = f"""v_xor_b32 v2, 128, v1; v_mov_b32 v4, 0; .rept 2
        ds_write_b32 v1, v4; {WAIT}; s_barrier; ds_read_b32 v3, v2; {WAIT}; @; .endr"""
    assert kinds(twins(RDNA2, body, "", "s_barrier", threads=64)[0]) == ["race"]


def test_the_unused_end_of_a_widened_load_does_not_race():
    body = f"""v_readfirstlane_b32 s8, v0; s_cmp_lg_u32 s8, 0; v_mov_b32 v2, 0; s_cbranch_scc1 1f
        ds_write_b32 v2, v2; ds_read_b64 v[4:5], v2; {WAIT}; v_cmp_eq_u32 s8, 0, @; s_endpgm
        1: ds_write_b32 v2, v2 offset:4"""
    assert only(twins(RDNA2, body, "v5", "v4", threads=64)[0], "race").offset == 4


def test_a_prefetch_does_not_race():
    body = f"""v_xor_b32 v2, 128, v1; global_load_dword v3, v2, s[0:1]; {WAIT}
        global_store_dword v1, @, s[0:1]"""
    only(twins(RDNA2, body, "v3", "v0", threads=64)[0], "race")


@pytest.mark.parametrize("reaching", [32, 16], ids=["waves", "lanes"])
def test_going_round_a_barrier(reaching):
    assert kinds(kernel("skipped")[1, 2 * reaching].check(ints(64), reaching)) == ["barrier-divergence"]
    assert kernel("skipped")[1, 64].check(ints(64), 64) == []


def test_deadlock_says_what_each_wave_waits_for():
    found = only(kernel("behind_barrier")[1, 128].check(ints(1)), "deadlock")
    assert "1 wave spinning on offset 0 of argument 'flag'" in found.message
    assert "3 waves waiting at a barrier" in found.message


def test_deadlock_on_a_workgroup_that_cannot_start():
    small = wt.Device(RDNA1, cus=4, shader_engines=1).load(hip(SOURCE).codes[0])["for_the_last"]
    resident = small[1, 1024].occupancy.resident_groups
    assert small[resident, 1024].check(ints(1)) == []
    assert "cannot start" in only(small[resident + 1, 1024].check(ints(1)), "deadlock").message


def test_lanes_that_spin_on_a_lock_which_their_own_wave_holds():
    assert "spinning" in only(kernel("every_lane_locks")[1, 32].check(ints(1)), "deadlock").message


def test_deadlock_of_a_loop_that_counts_its_spins():
    assert "spinning" in only(kernel("counted_spin")[1, 32].check(ints(1), ints(1)), "deadlock").message
    assert kernel("timed_spin")[1, 32].check(ints(1), ints(1)) == []


def test_a_long_loop_is_no_deadlock_unless_it_uses_up_the_budget():
    out = np.zeros(1, np.uint32)
    assert kernel("slow")[1, 1].check(out, 200_000) == []
    limited = wt.Device(RDNA1, instruction_budget=1000).load(hip(SOURCE).codes[0])
    assert "budget" in only(limited["slow"][1, 1].check(out, 200_000), "deadlock").message


def test_a_failed_assertion_is_a_finding():
    out = ints(3)
    assert "blockIdx.x != 1" in only(kernel("asserts")[3, 1].check(out), "fault").message
    assert list(out) == [1, 0, 1]


def test_a_wild_jump_is_a_finding():
    assert kinds(check(*assemble(RDNA2, "s_setpc_b64 s[0:1]"))) == ["out-of-bounds"]


LOADS = "global_load_dword v2, v1, s[0:1]; global_load_dword v3, v1, s[0:1]"
STORE = "global_store_dword v1, v0, s[0:1] offset:512"


@pytest.mark.parametrize(
    ("chip", "body", "wrong", "right"),
    [
        (RDNA2, f"{LOADS}; @; v_mov_b32 v4, v2", "s_waitcnt vmcnt(2)", "s_waitcnt vmcnt(1)"),
        (RDNA2, f"{LOADS}; @; v_mov_b32 v3, 0", "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)"),
        # GCN counts a store in vmcnt, and RDNA does not.
        (GCN, f"{LOADS}; {STORE}; @; v_mov_b32 v4, v3", "s_waitcnt vmcnt(2)", "s_waitcnt vmcnt(1)"),
        (RDNA2, f"{LOADS}; {STORE}; @; v_mov_b32 v4, v3", "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)"),
        # Scalar loads return in any order.
        (
            GCN,
            "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4; @; s_mov_b32 s6, s4",
            "s_waitcnt lgkmcnt(1)",
            "s_waitcnt lgkmcnt(0)",
        ),
        (RDNA2, "ds_bpermute_b32 v2, v1, v0; @; v_mov_b32 v3, v2", "", "s_waitcnt lgkmcnt(0)"),
        (
            CDNA2,
            f"""s_mov_b32 s2, 4096; s_mov_b32 s3, 0x27fac; s_mov_b32 m0, 0; s_nop 0
            buffer_load_dword v1, s[0:3], 0 offen lds; @; ds_read_b32 v2, v1; {WAIT}""",
            "",
            "s_waitcnt vmcnt(0)",
        ),
    ],
)
def test_counter_rules(chip, body, wrong, right):
    only(twins(chip, body, wrong, right)[0], "missing-wait")


@pytest.mark.parametrize(
    ("chip", "load", "limit"),
    [
        (CDNA2, "global_load_dword v#, v1, s[0:1];", 63),
        (CDNA2, "ds_bpermute_b32 v#, v1, v0;", 15),
        (RDNA2, "ds_bpermute_b32 v#, v1, v0;", 63),
    ],
)
def test_a_counter_that_would_overflow_waits_for_its_oldest_access(chip, load, limit):
    later = load.replace("#", "3")
    body = f"{load.replace('#', '2')} {later * (limit - 1)} @; v_mov_b32 v4, v2; {WAIT}"
    only(twins(chip, body, "", later)[0], "missing-wait")


def test_suppressions(tmp_path):
    path = tmp_path / "known bugs.txt"
    path.write_bytes(b"\xef\xbb\xbf# Known.\r\nRACE  every*\r\nout-of-bounds source.hip:30  # Harmless.\r\n")
    assert kinds(kernel("everything")[8, 64].check(ints(108), ints(1), 50, suppress=path)) == [
        "uninitialized"
    ]
    path.write_text("\nraces *")
    with pytest.raises(wt.FileError, match="txt:2: 'races' is no kind"):
        kernel("groups")[1, 1].check(ints(1), suppress=path)


def test_check_computes_what_run_does():
    ran, checked = np.zeros(1, np.uint32), np.zeros(1, np.uint32)
    kernel("slow")[1, 1](ran, 5)
    kernel("slow")[1, 1].check(checked, 5)
    assert ran[0] == checked[0] == ((((4**2 + 3) ** 2 + 3) ** 2 + 3) ** 2 + 3) % 2**32
