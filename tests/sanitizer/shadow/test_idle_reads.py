import numpy as np
import pytest

import wavetank as wt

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
