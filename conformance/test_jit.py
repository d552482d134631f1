"""Random kernels on the JIT against the interpreter. WAVETANK_JIT_KERNELS sets how many."""

import os

import numpy as np
import pytest

import wavetank as wt
from conformance import random_kernels
from conformance.configurations import CONFIGURATIONS
from conformance.random_kernels import GROUP, GROUPS, INPUTS, OUTPUTS
from wavetank.engine import runner

COUNT = int(os.environ.get("WAVETANK_JIT_KERNELS", len(CONFIGURATIONS)))


@pytest.mark.parametrize("seed", range(COUNT))
def test_both_tiers_agree(monkeypatch, seed):
    monkeypatch.setenv("WAVETANK_JIT", "0")
    device, wave = CONFIGURATIONS[seed % len(CONFIGURATIONS)]
    gpu = wt.Device(device)
    (kernel,) = gpu.compile(random_kernels.source([seed]), lang="opencl", wave=wave, flags=["-w"]).kernels
    rng = np.random.default_rng(seed)

    def outcome(table):
        out = np.zeros(GROUP * GROUPS * OUTPUTS, np.uint64)
        return kernel[GROUPS, GROUP](out, table, table[0]).instructions, out.tobytes()

    # The code is built for the paths that equal inputs take, so that the others must leave it.
    tables = [np.ones(INPUTS, np.uint64), rng.integers(0, 2**64, INPUTS, np.uint64)]
    expected = [outcome(tables[0])]
    runner.history(kernel.program).jit.compile_all(kernel.program)
    found = [outcome(table) for table in tables]
    kernel.module.device.gpu.loader.forget(kernel.address)  # A new translation has no compiled code.
    assert found == [*expected, outcome(tables[1])]
