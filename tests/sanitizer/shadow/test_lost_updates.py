"""Updates that are lost among the lanes of one wave, or through volatile memory."""

import pytest

from tests.sanitizer.rig import CDNA3, GCN, RDNA1, RDNA3, hip, ints, kinds, only

SOURCE = """
#define KERNEL extern "C" __global__ void
KERNEL count(int* x) { *x += 1; }
KERNEL bins(int* x) { x[threadIdx.x & 3] += x[8]; }
KERNEL bytes(int* x) { ((char*)x)[threadIdx.x / 2] ^= 1; }
KERNEL floats(int* x) { *(float*)x *= 2; }
KERNEL in_lds(int* x) {
    __shared__ int total;
    total = 0; __syncthreads(); total += 1; __syncthreads();
    x[threadIdx.x] = total;
}
KERNEL appends(int* x) { x[8 + (*x)++] = 1; }
KERNEL volatile_lanes(volatile int* x) { *x = *x + 1; }
KERNEL neighbours(int* x) {
    int own = x[threadIdx.x], next = x[threadIdx.x + 16];
    x[threadIdx.x] = own + 1;
    x[threadIdx.x + 16] = next + 1;
}

KERNEL atomic_count(int* x) { atomicAdd(x, 1); }
KERNEL one_lane(int* x) { if (threadIdx.x == 5) *x += 1; }
KERNEL in_turn(volatile int* x) {
    for (int i = 0; i < 32; i++) {
        if (threadIdx.x == i) *x += 1;
        __syncwarp();
    }
}
KERNEL sets_a_bit(int* x) { *x |= 4; }
KERNEL raises(int* x) { *x = max(*x, 7); }
KERNEL sets_once(int* x) { if (!*x) *x = x[1] + 1; }
KERNEL agreed(int* x) {
    int old = *x;
    __syncthreads();
    *x = old + 1;
}
KERNEL agreed_in_a_wave(int* x) {
    int old = *x;
    __syncwarp();
    *x = old + 1;
}

KERNEL volatile_count(volatile int* x) { if (threadIdx.x == 0) *x = *x + 1; }
KERNEL bounded_count(volatile int* x) {
    if (threadIdx.x) return;
    int seen = *x;
    if (seen < 100) *x = seen + 1;
}
KERNEL exchange(volatile int* x) {
    if (threadIdx.x) return;
    x[blockIdx.x] = 1;
    __threadfence();
    x[32 + blockIdx.x] = x[(blockIdx.x + 1) % gridDim.x];
}
KERNEL locked_count(volatile int* x) {
    if (threadIdx.x) return;
    while (atomicCAS((int*)x + 32, 0, 1)) {}
    __threadfence();
    *x = *x + 1;
    __threadfence();
    atomicExch((int*)x + 32, 0);
}
KERNEL in_order(volatile int* x) {
    if (threadIdx.x) return;
    int turn;
    while ((turn = *x) != blockIdx.x) {}
    x[1] = x[1] + 1;
    *x = turn + 1;
}
KERNEL gives_up_early(volatile int* x) {
    if (*x) return;
    if (blockIdx.x == 2) *x = 1;
}
"""
CHIPS = pytest.mark.parametrize("chip", [GCN, RDNA1, RDNA3, CDNA3])


def findings(chip, name, groups=1):
    return hip(SOURCE, chip)[name][groups, 32].check(ints(64))


@CHIPS
@pytest.mark.parametrize(
    "name", ["count", "bins", "bytes", "floats", "in_lds", "appends", "volatile_lanes", "neighbours"]
)
def test_lanes_that_update_one_place(chip, name):
    assert "updates are lost" in only(findings(chip, name), "race").message


@CHIPS
@pytest.mark.parametrize(
    "name",
    [
        "atomic_count",
        "one_lane",
        "in_turn",
        "sets_a_bit",
        "raises",
        "sets_once",
        "agreed",
        "agreed_in_a_wave",
    ],
)
def test_lanes_that_lose_nothing(chip, name):
    assert findings(chip, name) == []


@pytest.mark.parametrize("chip", [GCN, RDNA1, RDNA3, CDNA3])
@pytest.mark.parametrize("name", ["volatile_count", "bounded_count", "exchange"])
def test_volatile_is_not_atomic(chip, name):
    found = findings(chip, name, 4)
    assert kinds(found) == ["race"]
    assert all("between workgroups" in each.message for each in found)


@CHIPS
@pytest.mark.parametrize("name", ["locked_count", "in_order", "gives_up_early"])
def test_volatile_flags_and_what_they_guard(chip, name):
    assert findings(chip, name, 4) == []


def test_an_unoptimised_update():
    only(hip(SOURCE, RDNA1, 0)["count"][1, 32].check(ints(64)), "race")


IN_STEP = """
#define KERNEL extern "C" __global__ void
#define START __shared__ int s[256]; int t = threadIdx.x; s[t] = s[t + 32] = 1; __syncthreads()
KERNEL written_out(int* out) {
    START;
    s[t] += s[t + 16]; MEET;
    s[t] += s[t + 8]; MEET;
    s[t] += s[t + 4]; MEET;
    s[t] += s[t + 2]; MEET;
    s[t] += s[t + 1];
    if (t == 0) *out = s[0];
}
KERNEL in_a_loop(int* out) {
    START;
    for (int step = 16; step; step /= 2) { s[t] = s[t] + s[t + step]; MEET; }
    if (t == 0) *out = s[0];
}
KERNEL passed_on(int* out) {
    START;
    s[t] = out[t] + 32; MEET;
    int next = s[t + 1];
    out[t] = next + s[31 - t] * (t > 99);
}
KERNEL own_column(int* out) {
    START;
    for (int k = 2; k < 8; k++) s[t + 32 * k] = 1;
    __syncthreads();
    for (int k = 1; k < 8; k++) s[t] += s[t + 32 * k];
    __syncthreads();
    out[t] = s[31 - t];
}
"""


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize("name", ["written_out", "in_a_loop", "passed_on"])
def test_lanes_that_count_on_running_in_step(chip, name):
    wrong, right = ints(32), ints(32)
    found = hip(IN_STEP.replace("MEET", ""), chip)[name][1, 32].check(wrong)
    assert hip(IN_STEP.replace("MEET", "__syncwarp()"), chip)[name][1, 32].check(right) == []
    assert wrong[0] != right[0] == 32
    assert "moved the read up" in only(found, "race").message


def test_stores_may_be_merged_where_no_other_lane_reads():
    assert hip(IN_STEP.replace("MEET", ""))["own_column"][1, 32].check(ints(32)) == []


def test_a_read_on_the_second_line_of_its_statement_has_not_been_moved():
    source = """__global__ void k(int* out, int n) {
        __shared__ int s[33];
        int t = threadIdx.x; s[t] = s[t + 1] = 1; __syncthreads();
        s[t + 1] =
            s[t + 1] + s[t + 1 - n];
        __syncthreads(); out[t] = s[t];
    }"""
    assert hip(source)["k"][1, 32].check(ints(32), 1) == []
