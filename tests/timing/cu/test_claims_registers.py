"""What AMD's documents say about registers, occupancy, dispatch and instruction fetch."""

from collections import Counter

import numpy as np
import pytest

import wavetank as wt
from tests.timing.cu.test_claims_issue import SLIDES, flop_per_cycle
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

NAP = "s_sleep 30"


def most_at_once(found):
    """The most spans that overlap on any one track."""
    return max(
        sum(other.start <= span.start < other.end for other, where in found if where is track)
        for span, track in found
    )


def resident_waves(chip, vgprs, wave):
    launch = run(device(chip, cus=2), NAP, groups=40, threads=256, vgprs=vgprs, wave=wave)
    assert most_at_once(spans(launch, "SIMD")) == launch.occupancy.waves_per_simd
    return launch.occupancy


@pytest.mark.parametrize(("vgprs", "wave", "waves"), [(256, 32, 4), (256, 64, 2), (64, 32, 16), (64, 64, 8)])
def test_claim_12_waves_share_1024_vgprs(vgprs, wave, waves):
    occupancy = resident_waves(RDNA, vgprs, wave)
    assert (occupancy.waves_per_simd, occupancy.limiter) == (waves, "vgprs")


def test_claim_13_wave_slots_and_threads_per_lane():
    assert resident_waves(RDNA, 8, 32).waves_per_simd == 20
    assert resident_waves(GCN, 8, 64).waves_per_simd == 10
    assert resident_waves(RDNA, 64, 32).threads_per_lane == resident_waves(GCN, 64, 64).threads_per_lane == 16


def test_claim_14_a_workgroup_waits_for_room_on_one_wgp():
    launch = run(device(cus=4), NAP, groups=7, threads=256, lds=40 << 10, vgprs=8)
    groups = spans(launch, "workgroups")
    assert most_at_once(groups) == 128 // 40
    first_end = min(span.end for span, _ in groups)
    assert [span.start >= first_end for span, _ in groups] == [False] * 6 + [True]
    homes = {(span.details["workgroup"], track.group) for span, track in spans(launch, "SIMD")}
    assert len(homes) == 7
    with pytest.raises(wt.LaunchError, match="256 VGPRs each a WGP holds 16"):
        run(device(), NAP, threads=1024, vgprs=256)


@pytest.mark.parametrize(("chip", "cus", "engines"), [("rx590", 36, 4), ("vega64", 64, 4), ("mi210", 104, 8)])
def test_claim_15_throughput_scales_with_cus_and_work_spreads(chip, cus, engines):
    assert flop_per_cycle(device(chip), groups=cus) == pytest.approx(cus * 64 * 2, rel=0.01)
    launch = run(device(chip), NAP, groups=2 * engines)
    used = Counter(span.details["engine"] for span, _ in spans(launch, "workgroups"))
    assert used == dict.fromkeys(range(engines), 2)


def test_workgroups_go_to_the_eight_dies_in_turn():
    launch = run(device("mi300x"), NAP, groups=20)
    found = {span.details["workgroup"]: span.details["die"] for span, _ in spans(launch, "workgroups")}
    assert found == {group: group % 8 for group in range(20)}


def fresh_fmas(step):
    """Eight FMAs that share no source, each with sources `step` apart."""
    return lines("v_fma_f32 v111, v{}, v{}, v{}", [(n, n + step, n + 2 * step) for n in range(0, 96, 12)])


def test_claim_16_a_bank_gives_one_dword_a_cycle():
    assert cycles_each(device(), fresh_fmas(4)) == 8 * 3
    assert cycles_each(device(), fresh_fmas(1)) == 8
    # Bank 0 of the SGPRs has only enough registers for seven such instructions.
    firsts = [(0, 16), (1, 17), (32, 48), (33, 49), (64, 80), (65, 81), (96, 97)]
    assert cycles_each(device(), lines("v_fma_f32 v1, s{}, s{}, 1.0", firsts)) == 7 * 2
    assert cycles_each(device(), lines("v_fma_f32 v1, s{}, s{}, 1.0", [(a, b + 2) for a, b in firsts])) == 7


def test_claim_17_gathering_and_two_small_buffers_hide_conflicts():
    isolated = "v_fma_f32 v111, v0, v4, v8\n" + repeated("v_mov_b32 v110, 0", 7)
    assert cycles_each(device(), isolated) == 8
    assert cycles_each(device(gather_cycles=0), isolated) == 8 + 2

    reused = "v_fma_f32 v111, v0, v4, v8"
    assert cycles_each(device(), reused) == 1
    assert cycles_each(device(source_buffer=0), reused) == 3

    # Each reads, from bank 0, the result of the instruction four before it, and two other registers.
    chained = lines(
        "v_fma_f32 v{}, v{}, v{}, v{}", [(n, (n + 48) % 96, n + 4, n + 8) for n in range(0, 96, 12)]
    )
    assert cycles_each(device(), chained) == 8 * 2
    assert cycles_each(device(destination_cache=0), chained) == 8 * 3

    with_banks, without = (
        issue_cycles(run(gpu, SLIDES), "v_fma") for gpu in (device(), device(vgpr_banks=0))
    )
    assert with_banks == without


GEMM = """#include <hip/hip_runtime.h>
extern "C" __global__ void gemm(float *c, int depth) {
  __shared__ float a[16][128], b[16][128];
  float sums[8][8] = {};
  for (int i = threadIdx.x; i < 16 * 128; i += 256) a[0][i] = b[0][i] = i;
  __syncthreads();
  for (int k = 0; k < depth; k++)
    for (int i = 0; i < 8; i++)
      for (int j = 0; j < 8; j++)
        sums[i][j] += a[k % 16][threadIdx.x / 16 * 8 + i] * b[k % 16][threadIdx.x % 16 + 16 * j];
  for (int i = 0; i < 64; i++) c[256 * i + threadIdx.x] = sums[i / 8][i % 8];
}
"""


def test_claim_17_a_compiled_gemm_loop_loses_little():
    def loop_cycles(gpu):
        launch = gpu.compile(GEMM, lang="hip")["gemm"][4, 256]
        short, long = (launch.profile(np.zeros(64 * 256, np.float32), depth).cycles for depth in (32, 96))
        return long - short

    assert loop_cycles(device(cus=2)) < 1.1 * loop_cycles(device(cus=2, vgpr_banks=0, sgpr_banks=0))


def loop_cycles_each(gpu, body, count, trips=(2, 4), **build):
    """Cycles for each of `count` parts of a loop's body."""
    (kernel,) = assemble(gpu, [looped(body)], **build)
    short, long = (profile(kernel, threads=gpu.chip.default_wave, number=number).cycles for number in trips)
    return (long - short) / (trips[1] - trips[0]) / count


@pytest.mark.parametrize("chip", [RDNA, GCN])
def test_claim_20_code_and_tables_past_their_cache_slow_down(chip):
    gpu = device(chip)
    fits, spills = (loop_cycles_each(gpu, repeated(fmas(8), kib * 16), kib * 128) for kib in (30, 40))
    assert fits == pytest.approx(gpu.chip.valu_cycles, rel=0.01)
    assert spills > 2 * fits

    def table(kib):
        step = f"s_load_dword s5, s[0:1], s4\ns_add_u32 s4, s4, {gpu.chip.scalar_cache_line}\n"
        wrapped = step + f"s_cmp_eq_u32 s4, {kib << 10}\ns_cselect_b32 s4, 0, s4\ns_waitcnt lgkmcnt(0)"
        return loop_cycles_each(gpu, wrapped, 1, trips=(1000, 2000))

    assert table(4) == table(16) < table(24) / 2


@pytest.mark.parametrize("chip", [RDNA, "rx6900xt"])
@pytest.mark.parametrize(
    ("size", "offset", "ahead", "refetches"),
    [
        (64, 32, 2, False),
        (128, 0, 2, False),
        (128, 32, 2, True),
        (192, 0, 2, True),
        (192, 0, 1, False),
        (192, 32, 1, True),
    ],
)
def test_claim_21_loops_that_stay_in_the_fetch_window(chip, size, offset, ahead, refetches):
    start = f"s_inst_prefetch {ahead}\n.p2align 6\n" + repeated("s_nop 0", offset // 4)
    (kernel,) = assemble(device(chip), [start + looped(repeated("v_mov_b32 v1, 0", size // 4 - 3))])
    short, long = (profile(kernel, number=trips) for trips in (10, 20))
    assert (long.counters["icache_hits"] > short.counters["icache_hits"]) == refetches
    assert (stalled(long, "fetch") > stalled(short, "fetch")) == refetches
