"""Launches the kernel that its argument names. Each of them has a race, but for `clean`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "src"))  # It may be started with no PYTHONPATH.

WAYS = [
    *("own_path", "no_variables", "isolated", "no_site", "ignoring", "hidden", "system_call", "cleared"),
    *("fork", "spawn", "forkserver", "abrupt", "orphan", "nested", "other"),
]
SOURCE = "__global__ void clean(int* x) { x[blockIdx.x] = 1; }" + "".join(
    f"__global__ void by_{way}(int* x) {{ *x = blockIdx.x; }}" for way in WAYS
)


def launch(way):
    import numpy as np

    import wavetank as wt

    name = way if way == "clean" else f"by_{way}"
    wt.Device().compile(SOURCE, "hip")[name][2, 1](np.zeros(2, np.int32))


if __name__ == "__main__":
    launch(sys.argv[1])
