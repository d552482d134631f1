"""`check --portable` on programs that take a build, or several runs."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from wavetank.session.settings import Settings
from wavetank.studies import portability, portable_programs
from wavetank.studies.portability import TOLERANCE, Variant
from wavetank.toolchain import host

CASES = Path(__file__).parents[1] / "tests" / "studies" / "portable_cases.py"
# Each wave's first lane adds up its wave. With no argument, the sum stops after 32 lanes.
PROGRAM = """#include <hip/hip_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <ctime>
__global__ void sum(const float* in, float* total, int is_right) {
    float value = in[threadIdx.x];
    for (int d = is_right ? warpSize / 2 : 16; d; d /= 2) value += __shfl_xor(value, d);
    if (threadIdx.x % warpSize == 0) atomicAdd(total, value);
}
int main(int count, char**) {
#if REFUSE && __gfx942__
#error not here
#endif
    hipDeviceProp_t device;
    float host[256], *in, *total, result;
    srand(time(nullptr));
    for (float& each : host) each = rand() / 1e9f;
    (void)hipGetDeviceProperties(&device, 0);
    (void)hipMalloc(&in, sizeof host), (void)hipMalloc(&total, 4), (void)hipMemset(total, 0, 4);
    (void)hipMemcpy(in, host, sizeof host, hipMemcpyHostToDevice);
    sum<<<1, 256>>>(in, total, count > 1);
    (void)hipMemcpy(&result, total, 4, hipMemcpyDeviceToHost);
    printf("%f on %s at %p after %ld\\n", result, device.name, (void*)host, (long)clock());
    return count > 2 && device.warpSize == 64;
}
"""
TRITON = """import torch, triton, triton.language as tl
@triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 128}, num_warps=2)], key=[])
@triton.jit
def total(x, out, B: tl.constexpr):
    sums = tl.zeros([B], tl.float32)
    for start in range(0, 512, B):
        sums += tl.load(x + start + tl.arange(0, B))
    tl.store(out, tl.sum(sums))
total[(1,)](torch.rand(512, device="cuda"), torch.empty(4, device="cuda"))
"""

pytestmark = pytest.mark.skipif(not host.is_supported(), reason="HIP programs need Linux on x86-64")


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(portability, "variants", lambda: [Variant("rx5700xt", 32), Variant("mi300x", 64)])
    (tmp_path / "sum.hip").write_text(PROGRAM)
    return str(tmp_path / "sum.hip")


def check(*command, **settings):
    return portable_programs.check(command, Settings("check", **settings), TOLERANCE, print).outcome.tally


def wavetank(*words):
    return subprocess.run(
        [sys.executable, "-m", "wavetank", *map(str, words)], capture_output=True, text=True
    )


def test_a_source_and_its_correct_twin(source):
    (finding,) = check(source).findings
    assert (finding.kind, finding.buffer) == ("wave-size", "argument 'total'")
    tally = check(source, "right")
    assert (tally.findings, tally.unchecked) == ([], {})


def test_a_build_or_a_run_that_fails_on_some_chips(source):
    (finding,) = check(source, "right", defines={"REFUSE": 1}).findings
    assert "does not build or launch on mi300x" in finding.message
    (finding,) = check(source, "right", "picky").findings
    assert "fails only on wave64 (mi300x)" in finding.message


def test_a_built_program_runs_on_the_targets_that_it_holds(source, tmp_path):
    def verdict(*arguments):
        done = wavetank("check", "--portable", "--json", "-", tmp_path / "app", *arguments)
        report = json.loads(done.stdout)
        return done.returncode, [each["device"] for each in report["checked_on"]], report

    wavetank("hipcc", "--offload-arch=gfx1100", "--offload-arch=gfx90a", source, "-o", tmp_path / "app")
    status, chips, report = verdict("right")
    assert (status, sorted(chips)) == (0, ["mi210", "rx7900xtx"]) and "leaves out" in report["notes"][0]
    assert verdict()[0] == 1
    wavetank("hipcc", "--offload-arch=gfx1100", source, "-o", tmp_path / "app")
    status, chips, report = verdict()
    assert (status, chips) == (3, ["rx7900xtx"]) and "only one build" in report["unchecked"][0]["message"]


def test_results_that_never_repeat_are_named_and_not_blamed(source):
    tally = check(str(CASES), "noisy")
    assert tally.findings == []
    assert [each.partition(" could not")[0] for each in tally.unchecked] == [
        *("argument 'out' of constant_noise", "argument 'out' of noise")
    ]


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="it needs Triton")
def test_an_autotuned_triton_kernel_on_random_tensors(tmp_path):
    (tmp_path / "total.py").write_text(TRITON)
    tally = check(str(tmp_path / "total.py"))
    assert (tally.findings, tally.unchecked) == ([], {})
    assert {chip for _, chip in tally.launches} == {
        *("mi100", "mi210", "mi300x", "mi355x", "rx7900xtx", "radeon8060s", "rx9070xt")
    }
