"""What orders two accesses: long chains of atomics, write-backs, and the barriers that compilers make."""

import numpy as np
import pytest

from tests.sanitizer.rig import CDNA3, GCN, RDNA1, RDNA2, WAIT, assemble, check, hip, ints, kinds, only, twins
from wavetank.sanitizer.checked_run import CheckedRun
from wavetank.sanitizer.shadow import ordering

SOURCE = """
#define KERNEL extern "C" __global__ void
KERNEL tickets(int* counters, int* result, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += atomicAdd(&counters[64 * blockIdx.x + i % 2], 1);
    *result = sum + blockIdx.x;
}
KERNEL ping_pong(int* out, int rounds, int rejoin) {
    __shared__ int slots[2][64];
    int half = threadIdx.x / 64, lane = threadIdx.x % 64, sum = 0;
    slots[half][lane] = 0;
    __syncthreads();
    if (half) __builtin_amdgcn_s_barrier();
    for (int i = 0; i < rounds; i++) {
        slots[half][lane] = i + slots[!half][lane];
        __syncthreads();
        sum += i * i;
        __syncthreads();
    }
    if (!half && rejoin) __builtin_amdgcn_s_barrier();
    out[threadIdx.x] = sum;
}
KERNEL two_branches(int* out) {
    if (threadIdx.x < 64) {
        out[threadIdx.x] = 1;
        __syncthreads();
        out[threadIdx.x + 128] = 3 * threadIdx.x;
    } else {
        __syncthreads();
        atomicAdd(out + threadIdx.x - 64, 1);
    }
}
"""


def test_a_race_after_millions_of_atomics():
    only(hip(SOURCE)["tickets"][4, 1].check(ints(256), ints(1), 400_000), "race")


def test_a_launch_that_runs_out_of_nodes_says_so(monkeypatch):
    set_up, notes = CheckedRun._set_up, []

    def with_few_nodes(run):
        set_up(run)
        run.checker.node_count = ordering.MAX_NODES - 2

    def findings(run, plain=CheckedRun.findings):
        notes.extend(run.unchecked())
        return plain(run)

    monkeypatch.setattr(CheckedRun, "_set_up", with_few_nodes)
    monkeypatch.setattr(CheckedRun, "findings", findings)
    hip(SOURCE)["tickets"][1, 1].check(ints(256), ints(1), 10)
    assert notes == []  # No two waves met, so nothing was taken on trust.
    hip(SOURCE)["tickets"][4, 1].check(ints(256), ints(1), 10)
    assert "races in tickets" in notes[0]


PASSING = f"""v_mov_b32 v2, 0; v_mov_b32 v4, 9; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 1f
    global_store_dword v2, v4, s[0:1]; @; global_store_dword v2, v4, s[0:1] offset:1024 sc1; {WAIT}; s_endpgm
    1: global_load_dword v3, v2, s[0:1] offset:1024 sc1; {WAIT}
    v_readfirstlane_b32 s8, v3; s_cmp_eq_u32 s8, 9; s_cbranch_scc0 1b
    buffer_inv sc1; global_load_dword v3, v2, s[0:1]; {WAIT}; global_store_dword v2, v3, s[0:1] offset:2040"""


@pytest.mark.parametrize(
    "release", [f"{WAIT}; buffer_wbl2 sc1", f"buffer_wbl2; {WAIT}", f"buffer_wbl2 sc0; {WAIT}"]
)
def test_a_write_back_must_reach_the_device_and_end_before_the_flag(release):
    only(twins(CDNA3, PASSING, release, f"buffer_wbl2 sc0 sc1; {WAIT}", groups=2)[0], "stale-cache")


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
def test_a_ping_pong_schedule_must_end_in_step(chip):
    launch = hip(SOURCE, chip)["ping_pong"][1, 128]
    assert launch.check(ints(128), 3, 1) == []
    assert kinds(launch.check(ints(128), 3, 0)) == ["barrier-divergence"]


def test_the_barrier_of_a_language_must_be_the_same_for_all():
    assert "barrier-divergence" in kinds(hip(SOURCE, GCN)["two_branches"][1, 128].check(ints(256)))


def test_one_cu_serves_lds_in_the_order_in_which_it_was_sent():
    body = f"""v_xor_b32 v2, 128, v1; ds_write_b32 v1, v0; @; s_barrier; ds_read_b32 v3, v2; {WAIT}
        global_store_dword v1, v3, s[0:1]"""
    sent = "s_waitcnt_depctr 0xffe3"
    found, data = twins(RDNA2, body, "s_waitcnt_depctr 0xfffe", sent, threads=64, cu_mode=True)
    only(found, "race")
    assert np.array_equal(data[:64], np.arange(64) ^ 32)
    only(check(*assemble(RDNA2, body.replace("@", sent)), 64), "race")  # A WGP has two.
