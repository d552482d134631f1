"""What AMD's documents say about LDS, the caches and hiding latency."""

import numpy as np
import pytest

from tests.timing.rig import (
    GCN,
    RDNA,
    assemble,
    cycles_each,
    device,
    fmas,
    issue_cycles,
    lines,
    looped,
    profile,
    repeated,
    run,
    spans,
    stalled,
)

WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)\n"
LOAD = "global_load_dword v2, v1, s[0:1]\n"
STORE = "global_store_dword v1, v3, s[0:1]\n"


def strided(step):
    return f"v_and_b32 v1, 63, v0\nv_mul_u32_u24 v1, {step}, v1\n"


def lds_cycles(chip, instruction, step, waves=1, **build):
    """Of the LDS, for each wave's instruction."""
    gpu = device(chip)
    body, threads = repeated(instruction, 16), waves * gpu.chip.default_wave
    return cycles_each(gpu, body, setup=strided(step), threads=threads, lds=16 << 10, **build) / 16 / waves


@pytest.mark.parametrize(("dwords", "ways"), [(0, 1), (1, 1), (2, 2), (32, 32), (33, 1)])
def test_claim_22_lds_bank_conflicts(dwords, ways):
    for instruction in ("ds_read_b32 v2, v1", "ds_write_b32 v1, v2"):
        assert lds_cycles(RDNA, instruction, 4 * dwords, waves=2, cu_mode=True) == pytest.approx(
            ways, rel=0.01
        )


def test_claim_22_lds_atomics_serialise_and_rdna_doubles_the_rate():
    assert lds_cycles(RDNA, "ds_add_u32 v1, v2", 4) == 1
    assert lds_cycles(RDNA, "ds_add_u32 v1, v2", 0) == 32
    rdna = 32 / lds_cycles(RDNA, "ds_read_b32 v2, v1", 4, waves=2, cu_mode=True)
    gcn = 64 / lds_cycles(GCN, "ds_read_b32 v2, v1", 4, waves=2)
    assert (rdna, gcn) == pytest.approx((32, 16), rel=0.01)


@pytest.mark.parametrize(("step", "cycles"), [(16, 4), (32, 8), (128, 32), (144, 4)])
def test_wide_lds_accesses_conflict_only_within_a_phase(step, cycles):
    assert lds_cycles(RDNA, "ds_read_b128 v[4:7], v1", step) == cycles


def chase_cycles(gpu, kib, bits=""):
    """For each load of a chain through every line of a footprint, once the caches are warm."""
    step = gpu.chip.l2_line
    count = (kib << 10) // step
    data = np.zeros((count, step // 4), np.uint32)
    data[:, 0] = (np.arange(count) + 1) % count * step
    (kernel,) = assemble(
        gpu, ["v_mov_b32 v1, 0\n" + looped(f"global_load_dword v1, v1, s[0:1] {bits}\n" + WAIT)]
    )
    short, long = (profile(kernel, threads=1, data=data, number=count + more) for more in (100, 300))
    return (long.cycles - short.cycles) / 200


@pytest.mark.parametrize(("chip", "capacities"), [(RDNA, (16, 128, 4096)), (GCN, (16, 4096))])
def test_claim_23_latency_steps_at_each_capacity(chip, capacities):
    plateau = chase_cycles(device(chip), 2)
    for kib in capacities:
        assert chase_cycles(device(chip), kib * 7 // 8) == pytest.approx(plateau, rel=0.02)
        beyond = chase_cycles(device(chip), kib * 3 // 2)
        assert beyond > 1.4 * plateau
        plateau = beyond


def test_claim_23_only_l2_holds_dirty_data():
    def stores(kib):
        body = (
            "v_lshl_add_u32 v1, s10, 8, v0\nv_lshlrev_b32 v1, 4, v1\nglobal_store_dwordx4 v1, v[4:7], s[0:1]"
        )
        return run(device(), body, groups=kib // 4, threads=256, data=np.zeros(kib << 8, np.uint32)).counters

    small, large = stores(8), stores(6144)
    assert small["l0_bytes_written"] == small["l1_bytes_written"] == small["l2_bytes_written"] == 8 << 10
    assert small["dram_bytes_written"] == 0
    assert large["dram_bytes_written"] == (6144 - 4096) << 10


def test_cache_control_bits_skip_levels():
    near, array, l2 = (chase_cycles(device(), kib) for kib in (2, 64, 512))
    assert near < chase_cycles(device(), 2, "glc") == array < chase_cycles(device(), 2, "glc dlc") == l2
    assert chase_cycles(device("mi300x"), 2, "sc1") == chase_cycles(device("mi300x"), 512)


@pytest.mark.parametrize(("chip", "line"), [(RDNA, 128), (GCN, 64)])
@pytest.mark.parametrize("step", [0, 4, 12, 64, 200])
def test_claim_24_requests_equal_the_distinct_lines(chip, line, step):
    distinct = len({lane * step // line for lane in range(device(chip).chip.default_wave)})
    counters = run(device(chip), strided(step) + LOAD + STORE).counters
    assert counters["vmem_load_requests"] == counters["vmem_store_requests"] == distinct


@pytest.mark.parametrize(
    ("chip", "instruction", "step", "lanes"),
    [(RDNA, LOAD, 4, 32), (RDNA, STORE, 4, 16), (GCN, LOAD, 4, 16), (GCN, LOAD, 12, 4), (GCN, STORE, 4, 16)],
)
def test_claim_25_addresses_per_cycle(chip, instruction, step, lanes):
    gpu = device(chip)
    cycles = cycles_each(
        gpu,
        repeated(instruction, 8),
        setup=f"v_mul_u32_u24 v1, {step}, v0\n" + LOAD + WAIT,
        threads=256,
        cu_mode=True,
        data=np.zeros(1024, np.uint32),
    )
    assert 8 * 256 / cycles == pytest.approx(lanes, rel=0.03)


def test_claim_26_gcn_waits_for_stores_and_rdna_does_not():
    def wait_and_end(chip, store):
        launch = run(
            device(chip),
            strided(4) + LOAD + WAIT + "v_mov_b32 v4, 0\n" + store + LOAD + WAIT + "v_mov_b32 v4, v2",
        )
        before, used = issue_cycles(launch, "v_mov_b32")
        return used - before, issue_cycles(launch, "s_endpgm")[0] - used

    (rdna_alone, _), (rdna, rdna_end) = wait_and_end(RDNA, ""), wait_and_end(RDNA, STORE)
    (gcn_alone, _), (gcn, gcn_end) = wait_and_end(GCN, ""), wait_and_end(GCN, STORE)
    assert rdna - rdna_alone <= 2
    assert gcn - gcn_alone > 100
    assert rdna_end > 100 > gcn_end


def test_claim_26_an_interleaved_copy_is_fast_on_rdna():
    """Both copy eight cached dwords, through one VGPR or through eight."""
    load, store = (
        "global_load_dword v{}, v1, s[0:1] offset:{}\n",
        "global_store_dword v1, v{}, s[0:1] offset:{}\n",
    )
    interleaved = "".join(load.format(8, 4 * n) + WAIT + store.format(8, 1024 + 4 * n) for n in range(8))
    places = [(8 + n, 4 * n) for n in range(8)]
    batched = lines(load, places) + WAIT + lines(store, [(v, 1024 + at) for v, at in places])
    cycles = {
        chip: [cycles_each(device(chip), body, setup=strided(4)) for body in (interleaved, batched)]
        for chip in (RDNA, GCN)
    }
    assert cycles[RDNA][0] < cycles[GCN][0] / 3
    assert cycles[RDNA][0] - cycles[RDNA][1] < (cycles[GCN][0] - cycles[GCN][1]) / 3


def test_claim_27_wgp_mode_spreads_a_group_over_two_l0s():
    wgp, cu = (run(device(), strided(0) + LOAD + WAIT, threads=128, cu_mode=mode) for mode in (False, True))
    assert [len({track.name for _, track in spans(launch, "SIMD")}) for launch in (wgp, cu)] == [4, 2]
    assert (wgp.counters["l0_misses"], cu.counters["l0_misses"]) == (2, 1)
    assert cycles_each(device(), fmas(8), threads=128, cu_mode=True) == 2 * cycles_each(
        device(), fmas(8), threads=128
    )
    again, invalidated = (cycles_each(device(), LOAD + WAIT + more) for more in ("", "buffer_gl0_inv"))
    assert invalidated > 1.5 * again


def stream_share(chip, threads):
    """Of the peak bandwidth, with so many threads on each CU, each with one 16-byte load in flight."""
    gpu = device(chip)
    groups = gpu.chip.cus
    setup = (
        f"s_mul_i32 s4, s10, {threads}\nv_add_lshl_u32 v1, s4, v0, 4\nv_mov_b32 v2, {groups * threads * 16}\n"
    )
    body = "global_load_dwordx4 v[4:7], v1, s[0:1]\nv_add3_u32 v1, v1, v2, 0\n" + WAIT
    (kernel,) = assemble(gpu, [setup + looped(body)], vgprs=8, cu_mode=True)
    data = np.zeros(groups * threads * 4 * 24, np.uint32)
    short, long = (profile(kernel, groups=groups, threads=threads, data=data, number=n) for n in (8, 24))
    return groups * threads * 16 * 16 / (long.seconds - short.seconds) / (gpu.chip.dram_gbps * 1e9)


def test_claim_36_more_waves_hide_memory_latency():
    rdna, gcn = ([stream_share(chip, threads) for threads in (64, 128, 512)] for chip in (RDNA, GCN))
    for shares in (rdna, gcn):
        assert 1.5 * shares[0] < shares[1] < shares[2]
    # With the same threads on the whole chip, in bytes a second.
    assert rdna[0] * 448 / 40 > gcn[0] * 484 / 64


def test_claim_36_rdna_ramps_up_faster_after_a_barrier():
    def lanes_used(chip):
        """Of the 128 lanes of two CUs, by one workgroup with a little work between barriers."""
        return 256 * 8 / cycles_each(device(chip), "s_barrier\n" + fmas(8), threads=256) / 128

    assert lanes_used(RDNA) > 1.4 * lanes_used(GCN)


def test_claim_37_wave32_against_wave64():
    source = """#include <hip/hip_runtime.h>
    extern "C" __global__ __launch_bounds__(256) void chains(float *x) {
      float v[8];
      for (int i = 0; i < 8; i++) v[i] = threadIdx.x + i;
      _Pragma("unroll") for (int step = 0; step < 800; step++) v[step % 8] = v[step % 8] * v[step % 8] + 1;
      x[threadIdx.x] = v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7];
    }"""
    kernels = [device().compile(source, lang="hip", wave=wave)["chains"] for wave in (32, 64)]
    narrow, wide = (kernel[1, 128].profile(np.zeros(256, np.float32)) for kernel in kernels)
    assert narrow.counters["wave_cycles"] / 4 < wide.counters["wave_cycles"] / 2
    assert wide.occupancy.threads_per_lane > narrow.occupancy.threads_per_lane
    # 96 threads fill three waves of 32, but leave a quarter of the registers of two waves of 64 unused.
    narrow, wide = (kernel[1, 96].profile(np.zeros(256, np.float32)) for kernel in kernels)
    assert (narrow.counters["waves"] * 32, wide.counters["waves"] * 64) == (96, 128)
    assert narrow.cycles < wide.cycles


@pytest.mark.parametrize("chip", [RDNA, GCN])
def test_claim_38_lds_is_a_cache_and_waves_share_lines(chip):
    gpu = device(chip)
    lds = cycles_each(gpu, "ds_read_b32 v2, v1\n" + WAIT, setup=strided(4), lds=256)
    assert lds <= cycles_each(gpu, LOAD + WAIT, setup=strided(4))
    first, wave = "l0" if chip == RDNA else "l1", gpu.chip.default_wave
    body = f"v_and_b32 v1, {wave - 1}, v0\nv_lshlrev_b32 v1, 2, v1\n" + LOAD + WAIT
    one, two = (run(gpu, body, threads=waves * wave, cu_mode=True).counters for waves in (1, 2))
    assert two[f"{first}_misses"] == one[f"{first}_misses"] == two[f"{first}_hits"]


def test_atomics_on_one_address_serialise_in_l2():
    spread, same = (
        cycles_each(device(), "global_atomic_add v1, v2, s[0:1]", setup=strided(step)) for step in (4, 0)
    )
    assert same > 10 * spread


def test_few_outstanding_misses_push_back_on_issue():
    body = strided(128) + repeated(LOAD + "v_add_nc_u32 v1, 4096, v1", 40)
    plenty, few = (run(device(vector_misses=misses), body) for misses in (128, 8))
    assert few.cycles - few.counters["launch_cycles"] > 8 * (plenty.cycles - plenty.counters["launch_cycles"])
    assert stalled(few, "vmem_queue") > 0.4 * few.counters["wave_cycles"]
