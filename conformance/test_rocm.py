"""AMD's own runtimes on our HSA library.

Debian 12's hipcc and rocminfo give ROCm 5.2. WAVETANK_CONDA_HIP names a prefix with conda-forge's
hip-runtime-amd, which runs programs that we have built.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wavetank.frontends import hip, programs
from wavetank.session.settings import Settings

ROOT = Path(__file__).parents[1]
OWN = ROOT / "tests" / "frontends" / "hip"
MODES = ("run", "check", "profile")
ASYNCHRONOUS = (
    *("kernel_waits_for_host", "streams_take_turns", "kernel_waits_for_a_copy", "host_polls"),
    *("host_functions", "registered_flags", "polls_between_queries"),
)
# AMD's runtime keeps its pools and its errors to itself, and fills pinned memory on the host.
UNSEEN = ("use_before_allocation", "use_beside_free", "refused_calls", "host_writes_a_neighbour")
# Whether its host function has run by the time of the read depends on the host's speed.
BY_SPEED = ("read_after_a_host_function_is_sent",)
# It fills these slices as if they had no gaps, so the race is real in both versions.
ALWAYS_RACES = ("slices",)
PRINTS = r"""
__device__ int* kept;
__global__ void keep() { kept = new int(42); }
__global__ void show() { printf("%*d\n", 5, *kept), delete kept; }
int main() { return keep<<<1, 1>>>(), show<<<1, 1>>>(), hipDeviceSynchronize(); }
"""
TIMES = r"""
#include <hip/hip_ext.h>
__global__ void nap() { for (int i = 0; i < 100; ++i) __builtin_amdgcn_s_sleep(100); }
int main(int, char** how) {
  hipEvent_t start, stop;
  hipEventCreate(&start), hipEventCreate(&stop);
  if (*how[1] == 'g') {
    hipGraph_t graph; hipGraphExec_t ready; hipGraphNode_t first, second, third;
    hipKernelNodeParams kernel = {.blockDim = 1, .func = (void*)nap, .gridDim = 1};
    hipGraphCreate(&graph, 0), hipGraphAddEventRecordNode(&first, graph, nullptr, 0, start);
    hipGraphAddKernelNode(&second, graph, &first, 1, &kernel);
    hipGraphAddEventRecordNode(&third, graph, &second, 1, stop);
    hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0), hipGraphLaunch(ready, 0);
  } else {
    hipExtLaunchKernelGGL(nap, 1, 1, 0, 0, start, stop, 0);
  }
  float milliseconds = 0; int kilohertz;
  hipDeviceSynchronize(), hipEventElapsedTime(&milliseconds, start, stop);
  hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeClockRate, 0);
  printf("%.0f", milliseconds * kilohertz);
}
"""


@pytest.fixture(scope="module")
def conda():
    if not (prefix := os.environ.get("WAVETANK_CONDA_HIP")):
        pytest.skip("WAVETANK_CONDA_HIP names no prefix with conda-forge's hip-runtime-amd")
    return os.environ | {"CONDA_PREFIX": prefix}


@pytest.fixture(scope="module")
def debians(tmp_path_factory):
    """Builds a program with AMD's compiler."""
    if not shutil.which("hipcc"):
        pytest.skip("Debian's hipcc is not installed")

    def build(source, *flags):
        program = tmp_path_factory.mktemp("hipcc") / source.stem
        command = ["hipcc", "-g", "--offload-arch=gfx1030", source, "-o", program, *flags]
        subprocess.run(command, check=True, env=os.environ | {"HIP_PLATFORM": "amd"})
        return program

    return build


@pytest.fixture(scope="module")
def example(debians):
    return debians(ROOT / "examples" / "program.hip")


@pytest.fixture
def run(capfd):
    def run(*command, env=None, **settings):
        capfd.readouterr()
        outcome = programs.run(command, Settings(**{"runtime": "rocm"} | settings), env=env)
        out, err = capfd.readouterr()
        assert (outcome.status, outcome.tally.faults) == (0, {}), out + err
        return out, err, outcome.tally

    return run


def test_rocminfo_lists_every_gpu(run):
    if not shutil.which("rocminfo"):
        pytest.skip("rocminfo is not installed")
    out, _, _ = run("rocminfo", device="mi210", gpus=3, runtime=None)
    assert out.count("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-") == 3
    assert len(re.findall(r"Compute Unit: +104", out)) == 3 and len(set(re.findall(r"GPU-\w+", out))) == 3


@pytest.mark.parametrize("mode", MODES)
def test_hip_5_reports_what_our_runtime_does(run, example, mode):
    ours, theirs = (run(example, mode=mode, runtime=runtime) for runtime in ("builtin", "rocm"))
    assert theirs[0].startswith("21 + 21 = 42") and not theirs[2].findings
    for part in ("launches", "instructions", "copies", "copied_bytes"):
        assert getattr(theirs[2], part) == getattr(ours[2], part)


def test_the_default_is_amds_only_for_a_program_that_needs_it(run, debians, example, tmp_path):
    assert "using wavetank's own HIP runtime" in run(example, runtime=None)[1]
    both = "#include <hsa/hsa.h>\nauto wanted = hsa_queue_create;\n"
    (source := tmp_path / "both.hip").write_text(both + (ROOT / "examples" / "program.hip").read_text())
    out, err, _ = run(debians(source, "-lhsa-runtime64"), runtime=None)
    assert out.startswith("21 + 21 = 42") and "using AMD's runtime" in err and "own HIP runtime" not in err


def test_a_runtime_that_is_older_than_the_chip_says_so(example, capfd):
    programs.run([example], Settings(runtime="rocm", device="rx9070xt"))
    assert "does not know rx9070xt (gfx1201)" in " ".join(capfd.readouterr().err.split())


def test_renamed_copies_behind_an_rpath(run, debians, tmp_path):
    """As PyTorch's wheels have them."""
    system = Path("/usr/lib/x86_64-linux-gnu")
    old, new = b"libhsa-runtime64.so.1\0", b"libhsa-wheel-copy.so1\0"
    (tmp_path / new[:-1].decode()).write_bytes((system / old[:-1].decode()).read_bytes().replace(old, new))
    (tmp_path / "libamdhip64.so.5").write_bytes((system / "libamdhip64.so.5").read_bytes().replace(old, new))
    program = debians(ROOT / "examples" / "program.hip", f"-Wl,--disable-new-dtags,-rpath,{tmp_path}")
    out, err, tally = run(program, runtime=None, mode="check")
    assert out.startswith("21 + 21 = 42") and "using AMD's runtime" in err
    assert (tally.launches.total(), tally.unchecked) == (1, {})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", ASYNCHRONOUS)
def test_work_that_waits_for_other_work(run, conda, case, mode):
    out, _, tally = run(hip.build_program([OWN / "asynchronous.hip"], "gfx1030"), case, env=conda, mode=mode)
    assert (out, tally.findings) == ("done\n", [])


@pytest.mark.parametrize("mode", MODES)
def test_kernels_print_and_use_the_heap(run, conda, tmp_path, mode):
    (source := tmp_path / "prints.hip").write_text(PRINTS)
    out, _, tally = run(hip.build_program([source], "gfx1030"), env=conda, mode=mode)
    assert (out, tally.findings) == ("   42\n", [])


@pytest.mark.parametrize("how", ["graph", "launch"])
def test_events_that_no_call_records_have_times(run, conda, tmp_path, how):
    (source := tmp_path / "times.hip").write_text(TIMES)
    out, _, _ = run(hip.build_program([source], "gfx1030"), how, env=conda)
    assert int(out) == pytest.approx(100 * 100 * 64, rel=0.1)  # s_sleep counts 64 cycles.


def test_races_are_found_on_their_lines(run, conda):
    source, expected, owners, name = OWN / "races.hip", set(), {}, None
    for number, line in enumerate(source.read_text().split("\n"), 1):
        if found := re.match(r"CASE\((\w+)\)|int main", line):
            name = found[1]
        owners[number] = name
        if (
            re.search(r"  // (race|misuse|uninitialized)$", line)
            and name not in UNSEEN + BY_SPEED + ALWAYS_RACES
        ):
            expected.add(number)

    def lines(version):
        _, _, tally = run(hip.build_program([source], "gfx1030"), version, env=conda, mode="check")
        sites = (site for finding in tally.findings for site in finding.sites)
        return {site.line for site in sites if owners.get(site.line) not in (None, *UNSEEN, *ALWAYS_RACES)}

    assert expected and lines("buggy") >= expected and not lines("fixed")


def test_gpus_pass_data_round_a_ring(run, conda):
    program = hip.build_program([ROOT / "examples" / "ring.hip"], "gfx90a")
    ours, theirs = (run(program, env=conda, gpus=4, runtime=runtime) for runtime in ("builtin", "rocm"))
    assert theirs[0] == ours[0] and theirs[2].launches == ours[2].launches


def test_openmp_regions_run_on_the_gpu(run, tmp_path):
    if not list(Path("/usr/lib/gcc").glob("*/*/accel/amdgcn-amdhsa")):
        pytest.skip("GCC's offloading compiler for amdgcn is not installed")
    flags = ["-O2", "-fopenmp", "-foffload=amdgcn-amdhsa=-march=gfx900", "-fcf-protection=none", "-no-pie"]
    subprocess.run(
        ["gcc", *flags, ROOT / "conformance" / "rocm" / "offload.c", "-o", tmp_path / "a"], check=True
    )
    assert run(tmp_path / "a", runtime=None)[0] == f"{999 * 1000} 1998 0\n"
