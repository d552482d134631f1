"""Shuffles from lanes that are switched off."""

import pytest

from tests.sanitizer.rig import CDNA3, GCN, RDNA1, RDNA3, RDNA4, hip, ints, only

SOURCE = """
#define KERNEL extern "C" __global__ void
KERNEL in_a_branch(int* x, int lane) {
    if (threadIdx.x >= 8) x[threadIdx.x] = __shfl(x[threadIdx.x] + 1, lane);
}
KERNEL after_a_return(int* x, int n) {
    if (threadIdx.x >= n) return;
    int sum = x[threadIdx.x];
    for (int step = 16; step; step /= 2) sum += __shfl_down(sum, step);
    if (threadIdx.x == 0) x[32] = sum;
}
KERNEL guarded(int* x, int n) {
    if (threadIdx.x >= n) return;
    int sum = x[threadIdx.x];
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down(sum, step);
        if (threadIdx.x + step < n) sum += other;
    }
    if (threadIdx.x == 0) x[32] = sum;
}
#ifdef __GFX12__
KERNEL fetches_inactive(int* x) {
    int own = x[threadIdx.x] + 1;
    asm volatile("" : "+v"(own));
    if (threadIdx.x >= 8) x[threadIdx.x] = __builtin_amdgcn_ds_bpermute_fi_b32(4 * 3, own);
}
#endif
KERNEL reads_a_lane(int* x, int lane) {
    if (threadIdx.x >= 8) x[threadIdx.x] = __builtin_amdgcn_readlane(x[threadIdx.x] + 1, lane);
}
"""


@pytest.mark.parametrize("chip", [GCN, RDNA1, RDNA3, CDNA3])
@pytest.mark.parametrize(
    ("name", "wrong", "right"), [("in_a_branch", 3, 8), ("after_a_return", 20, 32), ("reads_a_lane", 7, 9)]
)
def test_a_value_from_an_inactive_lane(chip, name, wrong, right):
    launch = hip(SOURCE, chip)[name][1, 32]
    assert "which is inactive" in only(launch.check(ints(33), wrong), "uninitialized").message
    assert launch.check(ints(33), right) == []


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
def test_one_that_is_dropped(chip):
    assert hip(SOURCE, chip)["guarded"][1, 32].check(ints(33), 20) == []


def test_a_shuffle_that_is_made_to_read_inactive_lanes():
    x = ints(32)
    x[3] = 40
    assert hip(SOURCE, RDNA4)["fetches_inactive"][1, 32].check(x) == []
    assert x[8:].tolist() == [41] * 24
