"""The snapshot, and what-if runs."""

import gc
import itertools

import numpy as np
import pytest

import wavetank as wt
from tests.advice import twins
from tests.timing import rig
from wavetank.engine.memory import snapshot
from wavetank.record import storage

SOURCE = """
#include <hip/hip_runtime.h>
__device__ int stride;
// Its addresses depend on a module variable, and on data behind a pointer in an array, which it overwrites.
__global__ void gather(int** table, const float* in, float* out) {
    int i = blockIdx.x * 256 + threadIdx.x, *index = table[0];
    out[i] = in[index[i] * stride];
    index[i] = 0;
    if (i == 0) printf("done\\n");
}
// The first wave of each workgroup waits for the last, with other lanes in each round.
__global__ void spin(int* flags, float* out, int rounds) {
    float x = threadIdx.x;
    if (threadIdx.x % 2) for (int i = 0; i < rounds; i++) x = x * 0.5f + 1;
    if (threadIdx.x == 255) atomicExch(&flags[blockIdx.x], 1);
    if (threadIdx.x < 64 && threadIdx.x % 2) while (!atomicOr(&flags[blockIdx.x], 0)) x += 1;
    out[blockIdx.x * 256 + threadIdx.x] = x;
}
"""
GROUPS = 64
ITEMS = 256 * GROUPS
CASES = twins.cases(4)


def small():
    return twins.device("rx5700xt", 4)


def slow(name):
    return twins.profile(small(), CASES[name].slow)


def gathered(way, **options):
    gpu = wt.Device(small().chip)
    module = gpu.compile(SOURCE, lang="hip")
    module.write("stride", 8)
    index, data = gpu.array(np.arange(ITEMS, dtype=np.int32)), np.ones(8 * ITEMS, np.float32)
    table, out = np.array([index.allocation.address], np.uint64), np.zeros(ITEMS, np.float32)
    return getattr(module["gather"][GROUPS, 256], way)(table, data, out, **options), module, index, out


@pytest.mark.parametrize(
    ("way", "options"), [("profile", {}), ("profile", {"sample": True}), ("estimate", {})]
)
def test_advice_comes_from_the_inputs_as_they_were(way, options, capsys):
    profile, module, index, out = gathered(way, **options)
    assert profile.record.launches[0].advice is None
    module.write("stride", 1)
    out[:] = 5
    del index
    gc.collect()
    capsys.readouterr()
    assert "32 bytes apart" in profile.advice[0].message
    assert profile.record.launches[0].advice is profile.advice
    assert (out == 5).all() and capsys.readouterr().out == ""


def test_without_a_snapshot_there_is_no_advice(monkeypatch):
    profile = gathered("profile", snapshot=False)[0]
    with pytest.raises(wt.Error, match="snapshot=False"):
        _ = profile.advice
    monkeypatch.setattr(snapshot, "MAX_BYTES", 1000)
    profile = gathered("profile")[0]
    with pytest.raises(wt.Error, match="keeps at most"):
        profile.what_if("fetch")
    profile.advise()
    assert "There is no advice" in str(profile)


def test_a_snapshot_leaves_out_what_the_launch_cannot_reach(monkeypatch):
    gpu = wt.Device(small().chip)
    unused = gpu.zeros(1 << 22)
    monkeypatch.setattr(snapshot, "MAX_BYTES", unused.allocation.size - 1)
    data = gpu.zeros(1 << 18)
    assert twins.module(gpu)["field<false>"][64, 256].profile(data, data, 0).advice[0].rule == "coalescing"


@pytest.mark.parametrize("hidden", [False, True])
def test_a_snapshot_follows_descriptors_and_says_when_it_lacks_memory(hidden):
    gpu = wt.Device(small().chip)
    image = gpu.image((16, 16), "rgba8_unorm")
    load = "image_load v[8:11], v[2:3], s[12:19] dmask:0xf dim:SQ_RSRC_IMG_2D unorm\ns_waitcnt vmcnt(0)"
    setup = f"s_load_dwordx8 s[12:19], s[0:1], 0\ns_waitcnt lgkmcnt(0)\n{'s_not_b32 s12, s12' * hidden}\n"
    descriptor = image.descriptor.copy()
    descriptor[0] = ~descriptor[0] if hidden else descriptor[0]
    profile = rig.run(gpu, setup + rig.looped(load), groups=2, data=descriptor, number=100)
    if hidden:
        with pytest.raises(wt.Error, match="fails when it runs again"):
            _ = profile.advice
    else:
        assert profile.advice[0].rule == "loads-in-flight"


def test_reruns_disturb_neither_the_device_nor_later_profiles():
    first = twins.profile.__wrapped__(small(), CASES["LDS rows"].slow)
    assert first.advice and first.what_ifs
    second = twins.profile.__wrapped__(small(), CASES["LDS rows"].slow)
    assert (second.cycles, second.start) == (first.cycles, first.start + first.cycles)
    assert dict(second.counters) == dict(first.counters)
    assert second.advice == first.advice


def test_reruns_of_a_warm_launch_are_warm():
    gpu = wt.Device(small().chip, dram_gbps=4)
    data, out = gpu.zeros(1 << 18), gpu.zeros(1 << 18)
    launches = [twins.module(gpu)[f"field<{fixed}>"][64, 256] for fixed in ("false", "false", "true")]
    cold, warm, fixed = (launch.profile(data, out, 0) for launch in launches)
    assert cold.what_if("l2_misses").cycles < cold.cycles / 4
    assert warm.what_if("l2_misses").cycles == warm.cycles
    assert warm.advice[0].cycles_saved == pytest.approx(warm.cycles - fixed.cycles, rel=twins.TOLERANCE)


def test_another_shape_is_not_advised_just_because_the_inputs_are_zeros():
    """Fewer workgroups would be quicker, and would leave zeros as they are."""
    assert twins.profile(small(), twins.Run("saxpy", 25, 256, 0)).advice == []


def test_a_wave_that_spins_in_a_rerun_lets_time_pass():
    launch = small().compile(SOURCE, lang="hip")["spin"][8, 256]
    profile = launch.profile(np.zeros(8, np.int32), np.zeros(2048, np.float32), 500)
    assert "divergence" in [each.rule for each in profile.advice]


def test_a_flag_that_waves_poll_is_not_for_lds():
    load = "global_load_dword v2, v1, s[0:1] {}\ns_waitcnt vmcnt(0)"
    plain, polling = (
        rig.run(small(), "v_mov_b32 v1, 0\n" + rig.looped(load.format(bits)), groups=2, number=200)
        for bits in ("", "glc dlc")
    )
    assert "reuse" in [each.rule for each in plain.advice] and polling.advice == []


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("LDS rows", "lds_conflicts"),
        ("columns", "uncoalesced"),
        ("one chain", "dependencies"),
        ("unrolled", "fetch"),
        ("much LDS", "occupancy"),
    ],
)
def test_a_what_if_run_saves_what_the_twin_does(name, cost):
    profile, fixed = slow(name), twins.profile(small(), CASES[name].fixed)
    run = profile.what_if(cost)
    assert run.cycles_saved == profile.cycles - run.cycles
    assert run.cycles_saved == pytest.approx(profile.cycles - fixed.cycles, rel=twins.TOLERANCE)


@pytest.mark.parametrize("chip", ["rx6900xt", "vega64"])
def test_without_its_misses_a_cache_answers_every_load_at_its_latency(chip):
    gpu, loads = twins.device(chip, 4), 50
    load = "global_load_dword v2, v1, s[0:1]\ns_waitcnt vmcnt(0)\n"
    add = "v_add_nc_u32" if gpu.chip.has("wgp") else "v_add_u32"
    profile = rig.run(gpu, "v_mov_b32 v1, 0\n" + rig.repeated(f"{load}{add} v1, 1024, v1", loads))
    cycles = {each.name: each.cycles for each in profile.what_ifs}
    levels = [level for level in ("l0", "l1", "l2", "infinity_cache") if gpu.chip.cache(level).size]
    assert {f"{level}_misses" for level in levels} | {"scalar_cache_misses"} == {
        name for name in cycles if name.endswith("_misses")
    }
    # The arguments come through the shared caches too, which adds one load's worth at most.
    for near, far in itertools.pairwise(levels):
        step = gpu.chip.cache(far).latency - gpu.chip.cache(near).latency
        assert cycles[f"{far}_misses"] - cycles[f"{near}_misses"] == pytest.approx(loads * step, rel=0.2)


def test_what_if_runs_combine_and_keep_to_lines(tmp_path):
    profile = slow("LDS rows")
    line = profile.advice[0].line
    assert profile.what_if("lds_conflicts", lines=line).cycles == profile.what_if("LDS-conflicts").cycles
    assert profile.what_if("lds_conflicts", lines=[line + 1]).cycles == profile.cycles
    both = profile.what_if("lds_conflicts", "l2_misses")
    assert both.name == "lds_conflicts+l2_misses" and both.cycles < profile.what_if("lds_conflicts").cycles
    assert profile.what_ifs[0].name == "lds_conflicts"
    assert "without LDS bank conflicts" in str(profile)
    profile.save(tmp_path / "saved.json")
    saved = storage.load(tmp_path / "saved.json").launches[0]
    assert (saved.advice, saved.what_ifs) == (profile.advice, profile.what_ifs)


@pytest.mark.parametrize(
    ("costs", "lines", "words"),
    [
        ((), None, "name a cost to remove; choose from lds_conflicts"),
        (("infinity_cache_misses",), None, "no what-if run 'infinity_cache_misses' on rx5700xt"),
        (("occupancy",), 30, "whole kernel"),
        (("uncoalesced",), 1, "no instruction from line 1"),
        (("uncoalesced",), "30", "line number"),
        (("uncoalesced",), [], "line number"),
    ],
)
def test_a_wrong_what_if_run_is_an_error(costs, lines, words):
    with pytest.raises(wt.Error, match=words):
        slow("structs").what_if(*costs, lines=lines)


HANDOVER = """
#include <hip/hip_runtime.h>
// The waves take turns at slow work. From workgroup `first` on, they also pass values through LDS.
__global__ void handover(float* out, int first) {
    __shared__ float passed[8][256];
    float x = threadIdx.x;
#pragma nounroll
    for (int i = 0; i < 8; i++) {
        int steps = __builtin_amdgcn_readfirstlane(threadIdx.x / 64 == i % 4 ? 256 : 8);
        for (int step = 0; step < steps; step++) x = x * 0.5f + 1;
        if (blockIdx.x >= first) passed[i][threadIdx.x] = x;
        __syncthreads();
        if (blockIdx.x >= first) x += passed[i][255 - threadIdx.x];
    }
    out[blockIdx.x * 256 + threadIdx.x] = x;
}
"""


@pytest.mark.parametrize(("first", "is_needless"), [(7, False), (8, True)])
def test_a_barrier_that_only_the_last_workgroup_needs_stays(first, is_needless):
    kernel = wt.Device("rx5700xt").compile(HANDOVER, lang="hip")["handover"]
    profile = kernel[8, 256].profile(np.zeros(8 * 256, np.float32), first)
    assert ("barriers" in [advice.rule for advice in profile.advice]) == is_needless
