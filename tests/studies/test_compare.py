import json
from pathlib import Path

import pytest

import wavetank as wt
from tests.cli.conftest import EXAMPLES
from wavetank.record import schema
from wavetank.studies.comparing import labels

SAXPY = "--grid 4 --block 64 --arg 2 --arg f32[256]=random --arg f32[256]=ones --arg 256"


def record(*times, chip="a", version=wt.__version__):
    """A launch for each kernel name and its cycles, at 1,000 MHz."""
    occupancy = schema.Occupancy(waves_per_simd=1, max_waves_per_simd=2, threads_per_lane=1, limiter="lds")
    common = {
        "grid": (1, 1, 1),
        "block": (32, 1, 1),
        "wave_size": 32,
        "instructions": 1,
        "occupancy": occupancy,
    }
    common |= {"chip": schema.Chip(name=chip, clock_mhz=1000), "resources": schema.Resources()}
    launches = [schema.Launch(kernel=name, cycles=cycles, **common) for name, cycles in times]
    return schema.Record(launches=launches, wavetank_version=version)


def entries(outcome):
    return {entry["label"]: entry for entry in json.loads(outcome.out)["entries"]}


def test_ratios_and_regressions():
    result = wt.compare(
        {name: record(("k", cycles)) for name, cycles in {"a": 1000, "b": 1050, "c": 500}.items()}
    )
    assert result.ratios == pytest.approx({"a": 1, "b": 1.05, "c": 0.5})
    assert result.fastest.label == "c"
    assert [entry.label for entry in result.regressions(0.04)] == ["b"]
    assert not result.regressions(0.05)
    assert "+5.0% time" in str(result)
    assert "2.00x as fast" in str(result)


def test_programs_are_compared_by_kernel():
    old, new = record(("fill", 1000), ("sum", 2000), ("sum", 2000), version="0.0.1"), record(("sum", 3000))
    text = " ".join(str(wt.compare({"old": old, "new": new})).split())
    assert "sum 4.00 µs 3.00 µs fill 1.00 µs -" in text
    assert "timing models may differ" in text


@pytest.mark.parametrize(
    ("traits", "expected"),
    [
        ([("k", "a", "wave32"), ("k", "b", "wave64")], ["a", "b"]),
        ([("k", "a", "wave32"), ("k", "a", "wave64"), ("k", "b", "")], ["a wave32", "a wave64", "b"]),
        ([("old.json", "k"), ("", "k")], ["old.json", "k"]),
        ([("k",), ("k",)], ["run 1", "run 2"]),
    ],
)
def test_labels_say_what_differs(traits, expected):
    assert labels(traits) == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [((), "takes 2 to"), ((1, 2), "expected a profile"), ((schema.Record(),) * 2, "no timed kernel")],
)
def test_bad_input(given, words):
    with pytest.raises(wt.Error, match=words):
        wt.compare(*given)


def test_chips_and_wave_sizes_each_match_a_profile_of_their_own(command):
    found = entries(
        command(f"compare {{examples}}/saxpy.hip -d rx5700xt,vega64 --wave 32,64 {SAXPY} --json -")
    )
    assert list(found) == ["rx5700xt wave32", "rx5700xt wave64", "vega64"]
    assert [entry["counters"]["waves"] for entry in found.values()] == [8, 4, 4]
    alone = json.loads(command(f"profile {{examples}}/saxpy.hip -d vega64 {SAXPY} --json -").out)
    assert found["vega64"]["cycles"] == alone["launches"][0]["cycles"]


def test_a_threshold_gates_a_kernel_against_its_saved_profile(command):
    command(f"profile {{examples}}/saxpy.hip {SAXPY} --json base.json")
    line = f"compare base.json {{examples}}/saxpy.hip {SAXPY} --threshold 5%"
    assert command(line).status == 0
    slower = command(f"{line} --set clock_mhz=500")
    assert slower.status == 1
    assert "Failed: the limit is +5% of the time of base.json" in slower.words


def test_a_version_that_computes_something_else_is_pointed_out(command):
    source = (EXAMPLES / "saxpy.hip").read_text()
    Path("old.hip").write_text(source)
    Path("new.hip").write_text(source.replace("+ y[", "- y["))
    assert "argument y differs in 256 of 256" in command(f"compare old.hip new.hip {SAXPY}").words


@pytest.mark.parametrize(("m", "n", "k"), [(1, 70, 100), (33, 40, 72)])
def test_a_product_on_a_gpu_and_on_the_npu(m, n, k):
    gpu, npu = wt.compare_gemm(m, n, k).entries  # It raises unless both agree with NumPy.
    assert gpu.record.launches[0].kernel == ("gemv" if m == 1 else "gemm")
    assert npu.record.npu_runs[0].layers[0].macs == m * n * k


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "give a file of kernels"),
        (f"{{examples}}/saxpy.hip {SAXPY}", "takes 2 to 64"),
        ("a.json b.json --wave 64", "not run again"),
        ("a.hip b.hip -k x,y,z", "TARGET must come once or 3 times"),
        ("a.hip --mode wgp,simd", "takes wgp and cu"),
        ("a.hip -d vega64 --wave 32,64", "only RDNA"),
        ("a.json b.json --threshold 0.05", "0.05% or 5%"),
        ("--gemm 4,4", "takes M,N,K"),
        ("--gemv 4,4 --wave 64", "their own kernel"),
        ("--gemm 1e6,1e6,1e6", "too large"),
    ],
)
def test_bad_usage(refused, line, words):
    assert words in refused(f"compare {line}")
