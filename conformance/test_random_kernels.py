"""Random OpenCL kernels against PoCL, bit for bit. WAVETANK_RANDOM_KERNELS sets how many."""

import os

import numpy as np
import pytest

import wavetank as wt
from conformance import random_kernels
from conformance.configurations import CONFIGURATIONS
from conformance.random_kernels import GROUP, GROUPS, INPUTS, OUTPUTS

cl = pytest.importorskip("pyopencl", reason="needs pyopencl, from the oracles extra")

BATCH = 10  # Kernels in one program, which spreads the compilers' start-up.
COUNT = int(os.environ.get("WAVETANK_RANDOM_KERNELS", 2 * BATCH))
# No warnings, no line tables, and no second copy of each kernel for other kernels to call.
QUICKLY = ["-w", "-g0", "-mllvm", "-amdgpu-internalize-symbols"]
SDWA_BATCH = 188  # Plain LLVM 22 turns the zero extension of a byte in kernel 1881 into a sign extension.


@pytest.fixture(scope="module")
def queue():
    try:
        (platform,) = (each for each in cl.get_platforms() if "Portable" in each.name)
    except (cl.Error, ValueError):
        pytest.skip("needs Debian's pocl-opencl-icd")
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


def inputs(seed):
    """Numbers of every magnitude and both signs, and one that is the same for all work-items."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-(2**63), 2**63, INPUTS + 1) >> rng.integers(0, 64, INPUTS + 1)
    return values[1:].view(np.uint64), values.view(np.uint64)[0]


def on_pocl(queue, kernel, seed):
    table, same = inputs(seed)
    out = np.zeros(GROUP * GROUPS * OUTPUTS, np.uint64)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in (out, table)]
    kernel(queue, (GROUP * GROUPS,), (GROUP,), *buffers, same)
    cl.enqueue_copy(queue, out, buffers[0])
    return out


def agrees(module, seed, expected):
    out = np.zeros_like(expected)
    module[f"random{seed}"][GROUPS, GROUP](out, *inputs(seed))
    return np.array_equal(out, expected)


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("batch", sorted({*range(COUNT // BATCH), SDWA_BATCH}))
@pytest.mark.parametrize("turn", range(len(CONFIGURATIONS)), ids="turn{}".format)
def test_agreement_with_pocl(queue, turn, batch):
    """Each turn takes every batch to its next target, so a run that is cut short covers them evenly."""
    device, wave = CONFIGURATIONS[(batch + turn) % len(CONFIGURATIONS)]
    seeds = range(BATCH * batch, BATCH * (batch + 1))
    source = random_kernels.source(seeds)
    program = cl.Program(queue.context, source).build("-w")
    expected = {seed: on_pocl(queue, cl.Kernel(program, f"random{seed}"), seed) for seed in seeds}
    for level in ("-O0", "-O3"):
        flags = [level, *QUICKLY]
        module = wt.Device(device).compile(source, lang="opencl", wave=wave, flags=flags)
        assert not [seed for seed in seeds if not agrees(module, seed, expected[seed])], (device, wave, level)
