"""What was worked out for one chip is not used for another that has its name or its target."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from wavetank.frontends import programs
from wavetank.session.settings import Settings

CLOCKS = """
import wavetank as wt
for mhz in (2000, 500):
    wt.Device("rx5700xt", clock_mhz=mhz).compile("__global__ void k() {}", "hip")["k"][1, 64]()
"""
TUNED = """
import torch, triton, triton.language as tl, wavetank as wt
from wavetank.frontends.triton import on

@triton.jit
def f(x, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(x + i, tl.sin(tl.load(x + i)))

configs = [triton.Config({"B": 64}, num_warps=1), triton.Config({"B": 4096}, num_warps=1)]
for _ in range(2):  # The second autotuner has only the disk to go by.
    tuned = triton.autotune(configs, key=["n"], cache_results=True)(f)
    for cycles in (1, 20000):
        with on(wt.Device("mi210", group_dispatch_cycles=cycles)):
            tuned[lambda meta: (4096 // meta["B"],)](torch.ones(4096), 4096)
        print(tuned.best_config.kwargs["B"])
"""


def test_each_launch_is_timed_by_its_own_clock(tmp_path):
    (tmp_path / "a.py").write_text(CLOCKS)
    launches = programs.run([tmp_path / "a.py"], Settings("profile")).tally.record.launches
    assert [launch.cycles / launch.seconds / 1e6 for launch in launches] == pytest.approx([2000, 500])


@pytest.mark.skipif(not (find_spec("triton") and find_spec("torch")), reason="it needs the triton extra")
def test_the_autotuner_takes_one_workgroup_only_where_each_costs_much_to_start(tmp_path):
    (tmp_path / "a.py").write_text(TUNED)
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert (
        subprocess.check_output([sys.executable, tmp_path / "a.py"], env=environment).split()
        == [b"64", b"4096"] * 2
    )
