import cProfile
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
import zstandard

from wavetank import toolchain
from wavetank.binary import bundles
from wavetank.frontends import hip
from wavetank.frontends.hip import calls, interface, process

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def host_calls():
    return hip.build_program([HERE / "host.cpp"], "gfx1010", flags=["-O0"])


@pytest.mark.parametrize("case", ["errors", "copies", "pointers", "streams"])
def test_host_calls(run, host_calls, case):
    assert run(host_calls, case)[:2] == (0, "done\n")


@pytest.mark.parametrize("case", ["launches", "symbols", "host_memory", "occupancy", "threads", "forks"])
def test_kernels(run, kernels, case):
    ran = run(kernels, case)
    assert (ran.status, ran.out, ran.tally.faults) == (0, "done\n", {})


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("rx5700xt", "gfx1010:xnack- 10.1 wave32 20 units 2560 threads 8 GiB 448 GB/s"),
        ("mi300x", "gfx942:sramecc+:xnack- 9.4 wave64 304 units 2048 threads 192 GiB 53"),
        ("mi355x", "gfx950:sramecc+:xnack- 9.5 wave64 256 units 2048 threads 288 GiB"),
        ("rx9070xt", "gfx1201 12.0 wave32 32 units 2048 threads 16 GiB"),
    ],
)
def test_properties_are_the_chips(run, host_calls, device, expected):
    assert run(host_calls, "properties", device=device).out.startswith(expected)


@pytest.mark.thorough
def test_generic_code_in_a_fat_binary_runs_on_each_chip_of_its_family(run):
    targets = ["--offload-arch=gfx9-4-generic", "--offload-arch=gfx11-generic"]
    program = hip.build_program(
        [HERE.parents[2] / "examples" / "program.hip"], "gfx12-generic", flags=targets
    )
    for device in ("mi355x", "mi300x", "radeon8060s", "rx9070xt"):
        assert run(program, device=device).out.startswith("21 + 21 = 42"), device
    assert "but mi100 is gfx908" in str(run(program, device="mi100").tally.faults)


@pytest.mark.thorough
def test_a_workgroup_on_cdna_4_can_have_160_kib(run):
    assert run(hip.build_program([HERE / "large_lds.hip"], "gfx950"), mode="check")[:2] == (0, "done\n")


OCCUPANCY = r"""
__global__ void wide() { asm volatile("" ::: "v115"); }
int main() {
  int blocks, is_integrated;
  hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, wide, 64, 0);
  hipDeviceGetAttribute(&is_integrated, hipDeviceAttributeIntegrated, 0);
  printf("%d %d", blocks, is_integrated);
}
"""


@pytest.mark.thorough
@pytest.mark.parametrize(("target", "expected"), [("gfx908", "8 0"), ("gfx1151", "22 1")])
def test_occupancy_by_vgprs_is_what_amds_hip_7_2_reckons(run, tmp_path, target, expected):
    (source := tmp_path / "occupancy.hip").write_text(OCCUPANCY)
    assert run(hip.build_program([source], target)).out == expected


@pytest.mark.parametrize("case", ["registered", "registered_unasked", "registered_neighbours"])
def test_registered_memory_is_never_stale(run, kernels, case):
    assert run(kernels, case)[:2] == (0, "done\n")


def test_a_call_that_is_lacking_is_named_once(run, host_calls):
    assert (
        run(host_calls, "errors").err.count("hipGraphicsUnregisterResource returns hipErrorNotSupported") == 1
    )


def compressed(bundle, version, method):
    packed = zstandard.compress(bundle) if method else zlib.compress(bundle)
    width = 8 if version == 3 else 4
    sizes = [16 + 2 * width + len(packed), len(bundle)][version == 1 :]
    numbers = b"".join(size.to_bytes(width, "little") for size in sizes)
    return b"CCOB" + bytes([version, 0, method, 0]) + numbers + bytes(8) + packed


@pytest.mark.parametrize("form", ["code object", "bundle", (1, 0), (2, 1), (3, 1)], ids=str)
def test_modules_load_from_files_and_memory(run, host_calls, tmp_path, monkeypatch, form):
    code = toolchain.compile(HERE / "module.hip", target="gfx1010").data
    bundle = bundles.pack({"gfx1201": b"for another chip", "gfx1010": code})
    data = {"code object": code, "bundle": bundle}.get(form) or compressed(bundle, *form)
    (tmp_path / "my module").write_bytes(data)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODULE", "my module")
    ran = run(host_calls, "modules", device="rx5700xt")
    assert ran[:3] == (0, "done\n", "")  # It probes for a kernel that is absent.


def test_a_kernel_prints_in_order_with_the_program(run, kernels):
    assert run(kernels, "prints").out == "before\ndevice 5\nafter\ndone\n"


def test_streams_overlap_in_simulated_time(run, kernels):
    ran = run(kernels, "overlap")
    one, two, with_null = map(float, ran.out.split()[:3])
    assert two == pytest.approx(one / 2, rel=0.05)
    assert with_null == pytest.approx(one, rel=0.05)
    assert "timing is on" in ran.err


def test_a_fault_is_an_error_until_the_device_is_reset(run, kernels):
    ran = run(kernels, "overruns")
    assert ran.out == "hipErrorIllegalAddress\ndone\n"
    (fault,) = ran.tally.faults
    assert "offset 240 of allocation 1 from hipMalloc" in fault and "kernels.hip:19" in fault


def test_a_failed_assertion(run, kernels):
    ran = run(kernels, "asserts")
    assert ran.status == 0 and "`n > 0' failed" in ran.out


def test_check_knows_what_was_never_written(run, kernels):
    assert [each.kind for each in run(kernels, "reads_blank", mode="check").tally.findings] == [
        "uninitialized"
    ]


def test_a_profile_lists_kernels_and_copies(run, kernels):
    record = run(kernels, "symbols", mode="profile").tally.record
    assert [launch.kernel for launch in record.launches] == ["sum_table", "add"]
    assert [copy.bytes for copy in record.copies] == [16, 4, 4, 4]


def test_a_crash_leaves_the_tally(run, kernels):
    ran = run(kernels, "crashes")
    assert (ran.status, ran.tally.launches) == (128 + signal.SIGSEGV, {("add", "rx5700xt"): 2})


def test_an_endless_kernel_ends_with_its_program(run, kernels):
    assert run(kernels, "dies_in_a_kernel").status == 128 + signal.SIGALRM


def test_a_profiler_still_works_after_a_program(run, kernels):
    assert run(kernels, "prints").status == 0
    assert cProfile.Profile().runcall(lambda: 42) == 42


def test_children_are_merged(run, kernels):
    ran = run("sh", "-c", '"$0" threads & "$0" forks; wait', kernels)
    assert ran.tally.launches == {("add", "rx5700xt"): 10 + 11 + 12 + 13 + 3 + 4}


def test_the_wrong_chip_fails_the_run(run, kernels):
    (fault,) = run(kernels, "reads_blank", device="mi300x").tally.faults
    assert "use --device rx5700xt, or build it with --offload-arch=gfx942" in fault


def test_a_program_alone_starts_its_own_simulator_and_aborts_on_a_fault(kernels):
    done = subprocess.run([kernels, "overruns"], capture_output=True, text=True, timeout=300)
    assert done.returncode == -signal.SIGABRT and "out-of-bounds" in done.stderr


def test_every_handler_is_declared_and_exported():
    calls.load()
    exported = {name for names in interface.exports().values() for name in names}
    assert set(process.HANDLERS) <= set(interface.PROTOTYPES) <= exported
