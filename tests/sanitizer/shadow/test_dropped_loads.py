import numpy as np
import pytest

import wavetank as wt
from tests.sanitizer.rig import CDNA3, RDNA1, hip, ints, kinds, only

# Both waves load, and the first overwrites what they loaded. USE is what else becomes of the value.
SOURCE = """
__global__ void update(int* x, int* out, int owners) {
    __shared__ volatile int relay[128];
    int value = x[threadIdx.x % 64];
    asm volatile("" : "+v"(value));  // Keeps the load out of the branch.
    USE;
    if (threadIdx.x < owners) x[threadIdx.x] = value + 1;
}
"""


@pytest.mark.parametrize(
    ("use", "owners", "races"),
    [
        ("", 64, False),
        ("out[threadIdx.x] = 1", 64, False),
        ("", 128, True),
        ("value = tanhf(value)", 64, False),
        ("value = tanhf(value)", 128, True),
        ("out[threadIdx.x] = tanhf(value) > 0.5f", 64, True),
        ("out[threadIdx.x] = 2 * value", 64, True),
        ("out[threadIdx.x + 128 * value] = 1", 64, True),
        ("if (value < 9) out[threadIdx.x] = 1", 64, True),
        ("relay[threadIdx.x] = value; out[threadIdx.x] = relay[threadIdx.x ^ 1]", 64, True),
    ],
)
def test_a_load_races_only_if_its_wave_makes_use_of_it(use, owners, races):
    launch = wt.Device("mi210").compile(SOURCE.replace("USE", use), "hip")["update"][1, 128]
    findings = launch.check(np.zeros(128, np.int32), np.zeros(256, np.int32), owners)
    assert {finding.kind for finding in findings} == ({"race"} if races else set())


@pytest.mark.parametrize(("owners", "expected"), [(128, []), (129, ["race"])])
def test_two_waves_may_each_own_a_half_of_one_dword(owners, expected):
    source = """__global__ void update(short* x, int owners) {
        int value = x[1 + threadIdx.x % 128];
        asm volatile("" : "+v"(value));
        if (threadIdx.x < owners) x[1 + threadIdx.x] = value + 1;
    }"""
    assert kinds(hip(source, CDNA3)["update"][1, 256].check(np.zeros(256, np.int16), owners)) == expected


def test_a_replay_among_very_many_arrays():
    gpu = wt.Device("mi210")
    others = [gpu.zeros(4, np.int32) for _ in range(2000)]
    launch = gpu.compile(SOURCE.replace("USE", ""), "hip")["update"][1, 128]
    assert launch.check(gpu.zeros(128, np.int32), others[0], 64) == []


HOISTED = """
#define KERNEL extern "C" __global__ void
// The compiler loads `best` in every work-item, before the loop.
KERNEL search(int* keys, int* out, int n) {
    __shared__ int best;
    if (threadIdx.x == 0) best = out[8];
    for (int round = 0; round < 3; round++) {
        __syncthreads();
        for (int i = threadIdx.x; i < n; i += blockDim.x)
            if (keys[i] == 1 + round + blockIdx.x) best |= i;
    }
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = best;
}
KERNEL selected(int* keys, int* out, int owners) {
    __shared__ int slot;
    if (threadIdx.x == 0) slot = 0;
    __syncthreads();
    int early = slot;
    asm volatile("" : "+v"(early) : : "memory");
    if (threadIdx.x == 0) slot = 5;
    out[threadIdx.x] = threadIdx.x < owners ? early * keys[0] : 7;
}
KERNEL printed(int* keys, int* out, int who) {
    int early = *keys;
    asm volatile("" : "+v"(early) : : "memory");
    if (threadIdx.x == 0) *keys = 5;
    if (threadIdx.x == who) printf("%d\\n", early);
}
"""


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
def test_a_hoisted_load_races_only_where_the_source_reads(chip):
    launch, keys = hip(HOISTED, chip)["search"][2, 256], ints(256)
    keys[[200, 3, 130, 70]] = 1, 2, 3, 4
    assert launch.check(keys, ints(9), 256) == []
    keys[5] = 3
    assert kinds(launch.check(keys, ints(9), 256)) == ["race"]


@pytest.mark.parametrize(("name", "wrong", "right"), [("selected", 33, 32), ("printed", 40, 1)])
def test_only_some_lanes_keep_the_value(name, wrong, right, capfd):
    launch = hip(HOISTED)[name][1, 64]
    only(launch.check(ints(1), ints(64), wrong), "race")
    assert launch.check(ints(1), ints(64), right) == []
    assert len(capfd.readouterr().out.split()) == (2 if name == "printed" else 0)  # A replay prints nothing.


def test_a_replay_starts_from_what_atomics_found():
    source = """__global__ void last(int* x, int* out) {
        int early = x[32];
        asm volatile("" : "+v"(early) : : "memory");
        if (threadIdx.x == 0) x[32] = 1;
        if (threadIdx.x == 63 && atomicAdd(x, 1) == 7) *out = early;
    }"""
    launch, counter = hip(source)["last"][1, 64], ints(33)
    counter[0] = 6
    assert launch.check(counter, ints(1)) == []
    only(launch.check(counter, ints(1)), "race")
    assert counter[0] == 8
