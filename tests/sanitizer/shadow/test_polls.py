"""A loop may poll a flag and also do the work that waits for it, so that lanes can wait for each other."""

import pytest

from tests import thorough
from tests.sanitizer.rig import CDNA2, CDNA3, GCN, RDNA1, RDNA3, hip, ints

SOURCE = """
#define KERNEL extern "C" __global__ void
// Each work-item adds one to the result of the one that is 64 further on.
#define CHAIN(ready, x, fence, pause) \\
    const int own = threadIdx.x, other = own + 64; \\
    if (other >= blockDim.x) { x[own] = 1; fence; ready[own] = 1; } \\
    for (bool done = other >= blockDim.x; !done;) { \\
        if (ready[other]) { fence; x[own] = x[other] + 1; fence; ready[own] = 1; done = true; } \\
        pause; \\
    }
KERNEL chain(volatile int* ready, int* x) { CHAIN(ready, x, __threadfence(), __builtin_amdgcn_s_sleep(1)) }
KERNEL chain_in_lds(volatile int*, int* x) {
    __shared__ volatile int ready[256];
    ready[threadIdx.x] = 0;
    __syncthreads();
    CHAIN(ready, x, __threadfence(), __builtin_amdgcn_s_sleep(1))
}
// Each work-item takes its cells in turn, as they are handed to it.
KERNEL cells(volatile int* start, int* x, int last) {
    if (threadIdx.x < 64) start[threadIdx.x] = 1;
    for (int k = threadIdx.x; k < last;) {
        const int found = start[k];
        if (found) { x[k] = found; start[k + 64] = found + 1; k += blockDim.x; }
        __syncthreads();
    }
}
// Each work-item adds up the results of the others that a table names.
KERNEL gather(volatile int* ready, int* x, const int* others, int count, int releases) {
    int sum = 1;
    for (int j = 0; j < (threadIdx.x < 192 ? count : 0);) {
        const int other = others[j] + threadIdx.x % 64, found = ready[other];
        __threadfence();
        if (found) { sum += x[other]; j++; }
    }
    if (!releases) ready[threadIdx.x] = 1;
    x[threadIdx.x] = sum;
    __threadfence();
    if (releases) ready[threadIdx.x] = 1;
}
KERNEL fenced_count(volatile int* x, int limit) {
    const int found = *x;
    __threadfence();
    if (found < limit && threadIdx.x % 64 == 0) *x = found + 1;
}
KERNEL until_settled(int* x) {
    __shared__ volatile int changed;
    do {
        // A barrier is missing here: a slow wave may not have read `changed` yet.
        if (threadIdx.x == 0) changed = 0;
        __syncthreads();
        if (threadIdx.x == 0 && x[0] < 3) { x[0]++; changed = 1; }
        __syncthreads();
    } while (changed);
}
KERNEL raised(volatile int* x, int n) {
    for (int i = 0; i < n; i++)
        if (x[i] < 1) x[i] = threadIdx.x / 64 + 1;
}
KERNEL maximum(volatile int* x, int n) {
    for (int i = 0; i < n; i++)
        if (*x <= x[1 + i]) *x = threadIdx.x / 64 + 1;
}
KERNEL wait_together(volatile int* ready, int* x) {
    if (blockIdx.x) { *x = 7; __threadfence(); *ready = 1; return; }
    while (!*ready) __syncthreads();
    __threadfence();
    x[1 + threadIdx.x] = *x;
}
"""
CHIPS = thorough.but_for([RDNA1, CDNA3], [RDNA1, GCN, RDNA3, CDNA2, CDNA3])


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", ["chain", "chain_in_lds"])
def test_a_flag_orders_the_work_in_the_loop_that_polls_it(chip, name):
    x = ints(256)
    assert hip(SOURCE, chip)[name][1, 256].check(ints(256), x) == []
    assert x[::64].tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_loop_may_have_a_barrier_and_go_on_to_another_flag(chip):
    x = ints(256)
    assert hip(SOURCE, chip)["cells"][1, 128].check(ints(320), x, 256) == []
    assert x[::64].tolist() == [1, 2, 3, 4]
    assert hip(SOURCE, chip)["wait_together"][2, 32].check(ints(1), ints(33)) == []


@pytest.mark.parametrize("chip", CHIPS)
def test_a_loop_that_works_whatever_it_reads_polls_nothing(chip):
    module = hip(SOURCE, chip)
    assert {each.kind for each in module["until_settled"][1, 128].check(ints(1))} == {"race"}
    for name in ("raised", "maximum", "fenced_count"):
        assert {each.kind for each in module[name][1, 128].check(ints(5), 4)} == {"race"}


@pytest.mark.parametrize("chip", CHIPS)
def test_a_volatile_load_and_a_fence_acquire_wherever_the_flag_is(chip):
    launch, x = hip(SOURCE, chip)["gather"][1, 256], ints(256)
    assert launch.check(ints(256), x, ints(3) + 192, 3, 1) == []
    assert x[::64].tolist() == [4, 4, 4, 1]
    assert {each.kind for each in launch.check(ints(256), x, ints(3) + 192, 3, 0)} == {"race"}
