"""The figures that the views need, from kernels whose answers are plain arithmetic."""

import numpy as np
import pytest

import wavetank as wt
from tests.timing import rig
from wavetank import chips
from wavetank.npu import NPU
from wavetank.record import schema


def recorded(body, chip=rig.RDNA, **how):
    (launch,) = rig.run(rig.device(chip), body, **how).record.launches
    return launch


def row(launch, mnemonic):
    (found,) = (each for each in launch.code if each.text.startswith(mnemonic))
    return found


def works(items):
    return {work.name: (work.amount, work.peak_per_cycle) for work in items}


@pytest.fixture(scope="module")
def strided():
    """Two waves, of whose lanes 16 go on: to LDS and to memory, 128 bytes apart, three times."""
    body = """
        s_mov_b32 exec_lo, 0xffff
        v_and_b32 v1, 31, v0
        v_lshlrev_b32 v1, 7, v1
    """ + rig.looped("""
        ds_read_b32 v2, v1
        global_load_dword v6, v1, s[0:1]
        s_waitcnt vmcnt(0) lgkmcnt(0)
        v_fma_f32 v3, v2, v6, v1
    """)
    return recorded(body, threads=64, lds=4096, number=3)


def test_an_lds_conflict_has_its_cycles_and_addresses(strided):
    read = row(strided, "ds_read")
    assert read.counters == {"lanes": 6 * 16, "lds_cycles": 6 * 16, "lds_conflict_cycles": 6 * 15}
    assert read.lds_access == schema.LdsAccess(
        size=4, banks=32, lanes_per_phase=32, broadcast=True, offsets=[[*range(0, 2048, 128), *[None] * 16]]
    )


def test_a_load_has_its_lines_and_misses(strided):
    counters = row(strided, "global_load").counters
    # The two waves are on the two CUs of a WGP, each with its own L0.
    wanted = {
        "requests": 6 * 16,
        "bytes": 6 * 64,
        "first_misses": 2 * 16,
        "l2_misses": 16,
        "dram_bytes": 16 * 128,
    }
    assert counters.items() >= wanted.items()
    assert counters["latency"] >= 6 * chips.load(rig.RDNA).l0_latency


def test_registers_have_their_banks_and_lives(strided):
    fma, read, branch = (row(strided, name) for name in ("v_fma", "ds_read", "s_cbranch"))
    assert fma.banks == {"v2": 2, "v6": 2, "v1": 1}
    assert (fma.live_vgprs, branch.target) == (3, read.address)
    assert strided.live_ranges["v2"] == [(read.address + read.size, fma.address)]


def test_a_traced_wave_has_every_cycle_of_its_life(strided):
    tracks = strided.timeline.tracks
    lives = [span for track in tracks if track.name.startswith("SIMD") for span in track.spans]
    traces = [track.spans for track in tracks if track.kind == "instructions"]
    assert sorted((spans[0].start, spans[-1].end) for spans in traces) == sorted(
        (span.start, span.end) for span in lives
    )
    waited = sum(span.end - span.start for spans in traces for span in spans if span.name == "load_wait")
    assert waited == strided.counters["load_wait_cycles"] > 0


def test_the_roofline_counts_active_lanes_against_the_data_sheet(strided):
    arithmetic, memory = works(strided.roofline.arithmetic), works(strided.roofline.memory)
    assert arithmetic["f32"] == (6 * 16 * 2, 2560 * 2)  # 2,560 stream processors.
    assert arithmetic["integer"][0] == 2 * 16 * 2
    assert memory["LDS"][0] == 6 * 16 * 4
    assert memory["DRAM"][1] * strided.chip.clock_mhz / 1000 == pytest.approx(448)


def test_occupancy_curves_follow_the_register_file_and_lds(strided):
    curves = {curve.resource: curve for curve in strided.occupancy.curves}
    assert [curve.current for curve in curves.values()] == [128, 4096, 64]
    assert curves["vgprs"].steps[-4:] == [(144, 7), (168, 6), (200, 5), (256, 4)]
    # 15 groups of two waves still put 8 on some SIMD. They share a WGP's 128 KiB, in granules of 512 bytes.
    assert curves["lds_bytes"].steps[0] == ((128 << 10) // 15 // 512 * 512, 8)


@pytest.mark.parametrize(
    ("chip", "text", "kind", "operations", "per_cu"),
    [
        ("mi300x", "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0", "matrix f16", 2 * 16**3, 2048),
        ("mi210", "v_mfma_f32_4x4x1f32 v[0:3], v4, v5, 0", "matrix f32", 2 * 16 * 16, 256),
        ("mi210", "v_mfma_f64_16x16x4f64 v[0:7], v[8:9], v[10:11], 0", "matrix f64", 2 * 16 * 16 * 4, 256),
        ("mi300x", "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]", "f32", 4 * 64, 256),
        (
            "rx7900xtx",
            "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]",
            "matrix f16",
            2 * 16**3,
            512,
        ),
        ("rx7900xtx", "v_dual_fmac_f32 v0, v1, v2 :: v_dual_add_f32 v3, v4, v5", "f32", 3 * 32, 256),
    ],
)
def test_wide_arithmetic_and_amds_operations_per_cu(chip, text, kind, operations, per_cu):
    launch = recorded(text, chip)
    assert works(launch.roofline.arithmetic) == {kind: (operations, per_cu * launch.chip.keys["cus"])}


def test_an_npu_layer_has_its_place_on_the_roofline():
    npu = NPU()
    npu.linear(np.ones((64, 256), np.float32), name="only")(np.ones((1, 256), np.float32))
    profile = npu.profile()
    (run,) = profile.record.npu_runs
    assert works(run.roofline.arithmetic) == {"GEMV": (2 * run.counters["macs"], 2 * 4 * 32)}
    assert works(run.roofline.memory)["weight stream"] == (run.layers[0].weight_bytes, 2 * 16 * 250 / 400)
    assert run.layers[0].weight_bytes >= 64 * 256 // 2
    assert "only" in profile._repr_html_()


@pytest.mark.parametrize("chip", ["mi100", "mi300x"])
def test_agprs_are_not_counted_among_the_vgprs_too(chip):
    gpu = wt.Device(chip)
    module = gpu.compile('__global__ void k() { asm volatile("" ::: "v63", "a31"); }', lang="hip")
    resources = module["k"][1, 64].profile().record.launches[0].resources
    assert (resources.vgprs, resources.agprs) == (64, 32)
