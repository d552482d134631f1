"""`tune` on kernels whose cost is known: a bank gives a dword a cycle, and a line has 64 bytes."""

import numpy as np
import pytest

import wavetank as wt
from tests.timing import rig
from wavetank.code.flow import Flow
from wavetank.studies.tuning.api import tune

TRIPS = 100
STORE = "v_lshlrev_b32 v0, 2, v0\n" + "global_store_dword v0, v1, s[0:1]\n"
SOURCES = [(n, n + 4, n + 8) for n in range(4, 100, 12)]
# Eight FMAs with three fresh sources each, all in bank 0.
CONFLICTS = (
    rig.lines("v_add_nc_u32 v{0}, {0}, v0\nv_cvt_f32_u32 v{0}, v{0}", range(4, 100, 4))
    + rig.looped(rig.lines("v_fma_f32 v{0}, v{0}, v{1}, v{2}", SOURCES))
    + "v_mov_b32 v1, 0\n"
    + rig.lines("v_xor_b32 v1, v1, v{}", [first for first, _, _ in SOURCES])
    + STORE
)


def launch_of(body, chip="rx6900xt", **build):
    (kernel,) = rig.assemble(rig.device(chip), [body], **build)
    return kernel[1, 32]


def tuned(body, chip="rx6900xt", **build):
    return tune(launch_of(body, chip, **build), np.zeros(64, np.uint32), np.int32(TRIPS))


def output(launch, trips):
    data = np.zeros(64, np.uint32)
    launch(data, np.int32(trips))
    return data


def loop_of(size, offset):
    start = "v_mov_b32 v1, v0\n.p2align 6\n" + rig.repeated("s_nop 0", offset // 4)
    adds = rig.lines("v_add_nc_u32 v{}, 1, v1", [2 + n % 8 for n in range(size // 4 - 4)])
    return start + rig.looped(adds + "v_add_nc_u32 v1, 3, v1") + STORE


def names(launch):
    return [line.name for line in Flow(launch.kernel.code, launch.kernel.info).lines]


@pytest.mark.parametrize("chip", ["rx5700xt", "rx6900xt"])
def test_claim_18_reassigning_registers_removes_bank_conflicts(chip, tmp_path):
    result = tuned(CONFLICTS, chip)
    assert result.before.counters["register_banks_cycles"] > 8 * TRIPS
    assert result.after.counters["register_banks_cycles"] == 0
    assert result.before.cycles - result.after.cycles > 8 * TRIPS
    assert result.after.occupancy == result.before.occupancy

    result.save(tmp_path / "tuned.hsaco")
    loaded = wt.Device(chip).load(tmp_path / "tuned.hsaco")["k0"][1, 32]
    lanes = np.arange(32, dtype=np.float32)
    sums = [(lanes + a) * (lanes + b) + (lanes + c) for a, b, c in SOURCES]
    assert np.array_equal(output(loaded, 1)[:32], np.bitwise_xor.reduce(np.array(sums).view(np.uint32)))


def test_sgprs_leave_a_shared_bank():
    pairs = [(4, 20), (5, 21), (36, 52), (37, 53), (68, 84), (69, 85), (100, 101)]
    setup = rig.lines("s_mov_b32 s{0}, {0}", np.ravel(pairs))
    sums = rig.lines("v_add3_u32 v{2}, s{0}, s{1}, v{2}", [(*pair, 1 + n) for n, pair in enumerate(pairs)])
    zeros = rig.lines("v_mov_b32 v{}, 0", range(1, 8))
    total = rig.lines("v_add_nc_u32 v1, v1, v{}", range(2, 8))
    result = tuned(setup + zeros + rig.looped(sums * 2) + total + STORE)
    assert next(step for step in result.steps if step.name == "SGPR banks").kept
    assert result.after.counters["register_banks_cycles"] == 0
    assert output(result.launch, 3)[0] == 2 * 3 * np.sum(pairs)


@pytest.mark.parametrize(("size", "offset"), [(128, 20), (128, 56), (192, 20), (192, 0)])
def test_misaligned_loops_stop_waiting_for_their_code(size, offset):
    result = tuned(loop_of(size, offset))
    assert result.improved
    assert result.before.counters["fetch_cycles"] > TRIPS
    assert result.after.counters["fetch_cycles"] < result.before.counters["fetch_cycles"] / 10
    assert names(result.launch).count("s_inst_prefetch") == (2 if size == 192 else 0)
    assert np.array_equal(output(result.launch, 7)[:32], np.arange(32) + 3 * 7)


def test_gfx1010_gets_alignment_but_never_the_prefetch_instruction():
    assert tuned(loop_of(128, 20), "rx5700xt").improved
    assert not tuned(loop_of(192, 20), "rx5700xt").improved


def test_nothing_is_written_for_a_kernel_that_is_as_good_already(tmp_path):
    result = tuned(loop_of(128, 0))
    assert not result.improved
    assert result.after is result.before
    with pytest.raises(wt.Error, match="Nothing makes k0"):
        result.save(tmp_path / "tuned.hsaco")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("extra", "chip", "reason"),
    [
        ("s_mov_b32 m0, 0\nv_movrels_b32 v1, v0\n", "rx6900xt", "indexes its registers"),
        ("global_load_dword v2, v0, s[0:1] offset:-8\n", "rx6900xt", "out-of-bounds"),
        ("s_load_dword s4, s[0:1], 0\nv_add_nc_u32 v0, s4, v0\n", "rx6900xt", "missing-wait"),
    ],
)
def test_what_cannot_be_trusted_is_declined(extra, chip, reason):
    if reason == "out-of-bounds":
        with pytest.raises(wt.KernelFault, match=reason):
            tuned(extra + CONFLICTS, chip)
    else:
        result = tuned(extra + CONFLICTS, chip)
        assert reason in result.declined
        assert not result.improved


def test_a_change_that_alters_the_outputs_is_dropped():
    timed = CONFLICTS.replace(STORE, "s_memtime s[4:5]\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v1, s4\n" + STORE)
    result = tuned(timed, "rx5700xt")
    assert not result.improved
    assert "the outputs changed" in result.steps[0].note


def test_the_arguments_are_left_as_they_were():
    launch = launch_of(CONFLICTS)
    host, resident = np.full(64, 5, np.uint32), launch.device.array(np.full(64, 6, np.uint32))
    assert tune(launch, host, np.int32(TRIPS)).improved
    assert tune(launch, resident, np.int32(TRIPS)).improved
    assert set(host) == {5}
    assert set(resident.numpy()) == {6}


MOVED = """
__constant__ unsigned factors[4];
__device__ unsigned calls;
extern "C" __global__ void other(unsigned *out) { out[threadIdx.x] = factors[1]; }
extern "C" __global__ void mix(unsigned *out, int trips) {
  unsigned x = factors[threadIdx.x & 3];
  #pragma nounroll
  for (int i = 0; i < trips; i++)
    asm volatile(".rept 14\\n v_add_nc_u32 %0, 0x101, %0\\n .endr" : "+v"(x));
  out[threadIdx.x] = x;
  if (threadIdx.x == 0) calls++;
}
"""


def test_moved_code_keeps_its_variables_neighbours_and_source_lines(tmp_path):
    (tmp_path / "mix.hip").write_text(MOVED)
    gpu = wt.Device("rx5700xt")
    module = gpu.compile(tmp_path / "mix.hip")
    module.write("factors", [1, 2, 3, 4])
    out = np.zeros(32, np.uint32)
    result = tune(module["mix"][1, 32], out, TRIPS)
    assert result.improved
    assert module.read("calls") == result.module.read("calls") == 0
    result.launch(out, 2)
    assert list(out[:4]) == [n + 2 * 14 * 0x101 for n in (1, 2, 3, 4)]

    result.save(tmp_path / "mix.hsaco")
    loaded = gpu.load(tmp_path / "mix.hsaco")
    loaded.write("factors", np.uint32([5, 6, 7, 8]))
    code = loaded["mix"][1, 32].profile(out, np.int32(1)).record.launches[0].code
    assert {each.line for each in code if "0x101" in each.text} == {9}
    assert out[3] == 8 + 14 * 0x101
    assert loaded.read("calls", np.uint32) == 1
    loaded["other"][1, 32](out)
    assert set(out) == {6}


def test_rdna4_has_its_loops_aligned_with_no_prefetch_mode():
    assert tuned(loop_of(128, 20), "rx9070xt").improved
    assert "no loop of up to 128 bytes" in str(tuned(loop_of(192, 20), "rx9070xt"))
