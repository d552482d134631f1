import json

import numpy as np
import pytest

from tests.npu.sim import plain
from tests.npu.support import multiply
from wavetank.npu import NPU, Fault, Flags, chip, from_bf16, to_bf16
from wavetank.npu.sim import arithmetic
from wavetank.npu.sim.packets import Packet
from wavetank.npu.sim.systolic import SystolicArray
from wavetank.record import storage
from wavetank.support.errors import ChipError

WIDE_PORTS = {"weight_port_bits": 65_536, "l2_port_bits": 65_536}


@pytest.mark.parametrize(
    ("rows", "columns", "lanes"), [(32, 32, 4), (32, 32, 3), (32, 32, 1), (8, 16, 4), (16, 4, 2), (1, 1, 4)]
)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (5, 33, 31), (40, 9, 65)])
def test_the_gemm_formula_matches_the_stepped_array(rows, columns, lanes, m, n, k):
    random = np.random.default_rng(0)
    inputs, weights = random.integers(-999, 999, (m, k)), random.integers(-8, 8, (n, k))
    array = SystolicArray(rows, columns * lanes // 4)
    assert np.array_equal(array.multiply(inputs, weights).sum(axis=1), inputs @ weights.T)
    npu = NPU(array_rows=rows, array_columns=columns, **WIDE_PORTS)
    assert multiply(npu, "gemm", m, n, k, lanes=range(lanes)) == max(array.cycles, 2)


def test_the_stepped_array_gives_the_machines_bits():
    random = np.random.default_rng(0)
    rows, weights = to_bf16(random.standard_normal((6, 96)) ** 5), random.integers(-8, 8, (40, 96))
    blocks = [[plain.align(block) for block in row] for row in rows.reshape(6, 3, 32).tolist()]
    integers = np.array([[a for a, _ in row] for row in blocks]).reshape(6, 96)
    units = 2.0 ** (np.array([[e for _, e in row] for row in blocks]) - 146)
    terms = SystolicArray(32, 32).multiply(integers, weights) * units[:, :, None]
    found = arithmetic.product(rows, True, Packet.from_weights(weights, None), 0, None)
    assert np.array_equal(from_bf16(found), from_bf16(to_bf16(terms[:, 0] + terms[:, 1] + terms[:, 2])))


@pytest.mark.parametrize(
    ("keys", "engine", "sizes", "options", "cycles", "bottleneck"),
    [
        ({}, "gemm", (64, 768, 768), {}, 24 * 24 * 158, "systolic array"),
        ({}, "gemv", (1, 100, 640), {}, 1 + 100 * 20 * 16 // 20, "weight stream"),
        ({}, "gemv", (1, 100, 640), {"lanes": {2}}, 1 + 20 * 100 + 5, "vector lanes"),
        ({}, "gemm", (999, 32, 32), {"flags": Flags.ACCM}, 1 + 999 * 12, "L2 traffic"),
        ({"l2_port_bits": 256}, "gemm", (999, 32, 32), {}, 1 + 999 * 4, "L2 traffic"),
        ({"port_clock_mhz": 500}, "gemv", (1, 100, 640), {}, 1 + 800, "weight stream"),
        ({"clock_mhz": 800.0, "weight_ports": 1}, "gemv", (1, 100, 640), {}, 1 + 6400, "weight stream"),
        (
            {"lanes": 8, "lane_macs": 64, **WIDE_PORTS},
            "gemv",
            (1, 80, 640),
            {},
            1 + 10 * 10 + 6,
            "vector lanes",
        ),
        ({"lanes": 8, **WIDE_PORTS}, "gemv", (1, 80, 640), {"lanes": {1}}, 1 + 20 * 40 + 5, "vector lanes"),
    ],
)
def test_the_slowest_unit_sets_the_time(keys, engine, sizes, options, cycles, bottleneck):
    npu = NPU(**keys)
    assert multiply(npu, engine, *sizes, **options) == cycles
    assert npu.profile().layers[0].bottleneck == bottleneck


def test_lanes_that_the_chip_lacks():
    with pytest.raises(Fault, match="none of this chip's 2 lanes"):
        multiply(NPU(lanes=2), "gemv", 1, 8, 8, lanes={2, 3})


@pytest.mark.parametrize(("src", "dest", "overlaps"), [(200, 300, True), (99, 300, False), (200, 99, False)])
def test_an_async_copy_overlaps_compute_unless_they_share_words(src, dest, overlaps):
    npu = NPU()
    npu.memset_shape(entry=1, a=800, b=1, c=1)
    npu.memcpy_host_2_div_async(dest=0, src=0, shape_ptr=1)
    multiply(npu, "gemm", 4, 32, 64, src=src, dest=dest)
    assert npu.cycles == (1 + 1 + 2 if overlaps else 1 + 161) + 2 * 98


def test_copies_run_one_at_a_time_and_count_until_they_end():
    npu = NPU(host_port_bits=64)
    npu.memset_shape(entry=1, a=800, b=1, c=1)
    npu.memcpy_host_2_div_async(dest=0, src=0, shape_ptr=1)
    npu.memcpy_div_2_div_async(dest=200, src=400, shape_ptr=1)
    assert npu.cycles == 1 + 321 + 101
    npu.mem_all_clear()
    assert npu.cycles == 423
    npu.synchronize()
    npu.mem_all_clear()
    assert npu.cycles == 424


@pytest.mark.parametrize(
    ("kib", "idle_words", "cycles"),
    [
        (0, 5000, 1600),
        (1, 5000, -(-(32_000 - 4096) // 20)),  # The caches are full.
        (64, 100, 1600 - 105),  # They have had 105 cycles to fill.
        (64, 5000, 20 * 25 + 5),  # The whole packet is there.
    ],
)
def test_the_weight_caches_bound_the_run_ahead(kib, idle_words, cycles):
    npu = NPU(lane_weight_cache_kib=kib)
    npu.memset_shape(entry=1, a=8, b=idle_words, c=1)
    npu.memcpy_div_2_div(dest=0, src=0, shape_ptr=1)
    assert multiply(npu, "gemv", 1, 100, 640) == 1 + cycles


def test_no_cache_lets_the_stream_beat_its_port():
    npu = NPU(lane_weight_cache_kib=1000, array_weight_cache_kib=1000)
    for _ in range(10):
        multiply(npu, "gemv", 1, 100, 640)
    assert npu.cycles == 10 * 1600


def test_chip_files(tmp_path):
    path = tmp_path / "my design.toml"
    path.write_bytes(b"\xef\xbb\xbflanes = 8\r\nclock_mhz = 500\r\n")
    design = NPU(path, clock_mhz=600.5).chip
    assert (design.name, design.lanes, design.clock_mhz, design.array_rows) == ("my design", 8, 600.5, 32)
    path.write_text(chip.to_toml(design))
    assert NPU(path).chip == design


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lane = 2", "did you mean 'lanes'"),
        ("lanes = 0", "lanes must be a whole number from 1"),
        ("clock_mhz = nan", "clock_mhz must be a number"),
        ("l2_words = 131073", "131,072"),
        ("lanes = ", "not valid TOML"),
        ("format = 2", "format"),
        ('base = "rx6900xt"', "unknown key 'base'"),
    ],
)
def test_bad_chip_files(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ChipError, match=rf"bad\.toml.*{message}"):
        NPU(tmp_path / "bad.toml")


def test_the_profile(tmp_path):
    npu = NPU()
    for _ in range(2):
        with npu.layer("wide", "64x768x768"):
            multiply(npu, "gemm", 64, 768, 768)
    with npu.layer("thin"):
        multiply(npu, "gemv", 1, 100, 640)
    profile = npu.profile("two layers")
    wide, thin = profile.layers
    assert (wide.calls, wide.cycles, wide.macs) == (2, 2 * 91_010, 2 * 64 * 768 * 768)
    assert wide.utilisation == pytest.approx(64 * 24 * 24 / 91_010)
    assert (thin.bottleneck, thin.cycles) == ("weight stream", 1603)
    assert profile.cycles_by_reason == {"systolic array": 2 * 91_008, "weight stream": 1601, "issue": 6}
    assert profile.utilisation["systolic array"] == pytest.approx(2 * 91_007 / npu.cycles)
    assert profile.seconds == npu.seconds == npu.cycles / 400e6
    tracks = {track.name: track.spans for track in profile.record.npu_runs[0].timeline.tracks}
    assert [(span.name, span.start) for span in tracks["layers"]] == [
        ("wide", 0),
        ("wide", 91_010),
        ("thin", 182_020),
    ]
    assert all(
        words in str(profile) for words in ("two layers", "Where the cycles went", "Host time is left out")
    )
    profile.save(tmp_path / "p.json")
    profile.save(tmp_path / "p.pftrace")
    assert storage.load(tmp_path / "p.json") == profile.record
    assert json.loads((tmp_path / "p.json").read_text())["schema_version"] >= 1
    assert b"systolic array" in (tmp_path / "p.pftrace").read_bytes()


def test_the_profile_of_nothing():
    assert "0 instructions" in str(NPU().profile())


def test_the_terminal_shows_repeated_blocks_in_one_row():
    npu = NPU()
    for block in range(20):
        with npu.layer(f"h.{block}.mlp"):
            multiply(npu, "gemv", 1, 100, 640)
    assert "h.*.mlp 20 80.2 µs 100.0% 31.2% weight stream" in " ".join(str(npu.profile()).split())
    assert len(npu.profile().layers) == 20
