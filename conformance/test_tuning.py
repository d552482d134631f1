"""The tuning passes on random kernels, without the checks behind which `tune` applies them.

Every value is thrown into a random free register, and every loop is moved. WAVETANK_TUNED_KERNELS sets how
many kernels there are for each configuration.
"""

import os
import random

import numpy as np
import pytest

import wavetank as wt
from conformance import random_kernels
from conformance.random_kernels import GROUP, GROUPS, INPUTS, OUTPUTS
from wavetank.code.flow import Flow
from wavetank.studies.tuning import banks, loops, values

COUNT = int(os.environ.get("WAVETANK_TUNED_KERNELS", 6))
QUICKLY = ["-w", "-g0", "-mllvm", "-amdgpu-internalize-symbols"]
IN_SCRATCH = ["-mllvm", "-disable-promote-alloca-to-vector"]  # An array in registers is declined.
CONFIGURATIONS = [("rx5700xt", 32), ("rx6900xt", 64), ("rx7900xtx", 32), ("rx7900xtx", 64)]
CONFIGURATIONS += [("radeon8060s", 32), ("rx9070xt", 32), ("rx9070xt", 64)]


def scrambled(flow, chip, rng):
    """The code object, and how many values moved."""
    found, moved = values.find(flow), 0
    for vector in (True, False):
        search = banks.Search(flow, chip, found, vector)
        for value in rng.sample(search.values, len(search.values)):
            # Low registers are the crowded ones, where a mistake about liveness shows.
            if shifts := search.free_shifts(value)[:3]:
                search.move(value, rng.choice(shifts))
                moved += value.shift != 0
    return banks.rewritten(flow, found), moved


def outcome(gpu, code, name, seed):
    table = np.random.default_rng(seed).integers(0, 2**64, INPUTS + 1, np.uint64)
    table >>= table % np.uint64(64)
    out = np.zeros(GROUP * GROUPS * OUTPUTS, np.uint64)
    findings = gpu.load(code)[name][GROUPS, GROUP].check(out, table[1:], table[0])
    # A hazard may be new: `tune` finds those in the code, and then drops the change.
    return out.tobytes(), {finding.kind for finding in findings} - {"hazard"}


@pytest.mark.parametrize(("device", "wave"), CONFIGURATIONS)
def test_random_changes_keep_what_a_kernel_computes(device, wave):
    gpu, moved = wt.Device(device, instruction_budget=10**8), 0
    first = 1000 * CONFIGURATIONS.index((device, wave))
    seeds = range(first, first + COUNT)
    source = random_kernels.source(seeds).replace("noinline", "always_inline")  # Calls are declined.
    module = gpu.compile(source, lang="opencl", wave=wave, flags=QUICKLY + IN_SCRATCH)
    for seed in seeds:
        name = f"random{seed}"
        original = module[name]
        flow = Flow(original.code, original.info)
        assert not flow.obstacles
        code, count = scrambled(flow, gpu.chip, random.Random(seed))
        flow = Flow(code, code.kernels[name])
        code = loops.fit(flow, gpu.chip, loops.candidates(flow, gpu.chip))
        assert outcome(gpu, code, name, seed) == outcome(gpu, original.code, name, seed), name
        moved += count
    assert moved > 100
