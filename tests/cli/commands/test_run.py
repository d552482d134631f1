import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

from wavetank import toolchain

SAXPY = "run saxpy.hip --grid 2 --block 64 --arg 2 --arg x.npy --arg 'f32[100]=ones' --arg 100"
KERNELS = """
#include "offset.h"
struct Pair { int a; float b; };
__global__ void members(float* out, float4 v, Pair p, const int* none) {
    out[0] = v.x + v.w + p.a + p.b + (none ? 0 : OFFSET);
}
__global__ void build(int* out) {
    out[0] = warpSize;
    out[1] = FLAG;
#ifdef __OPTIMIZE__
    out[2] = 1;
#endif
}
__global__ void reverse(int* data) {
    extern __shared__ int copy[];
    copy[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = copy[blockDim.x - 1 - threadIdx.x];
}
__global__ void spin(volatile int* flag) { while (!*flag) {} }
"""
X = np.arange(100, dtype=np.float32)

pytestmark = pytest.mark.usefixtures("saxpy")


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    np.save(tmp_path / "x.npy", X)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """The start of a command line for the kernels above."""
    folder = tmp_path_factory.mktemp("my kernels")
    (folder / "include").mkdir()
    (folder / "include" / "offset.h").write_text("#define OFFSET 100\n")
    (folder / "K.HIP").write_bytes(KERNELS.replace("\n", "\r\n").encode("utf-8-sig"))
    return f"run '{folder}/K.HIP' -I '{folder}/include' -DFLAG=7 -g 1"


def first_values(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["arrays"][0]["first"]


def test_outputs_are_shown_and_saved(command):
    outcome = command(f"{SAXPY} --save y=y.npy --save 2=y.bin --json run.json")
    assert (outcome.status, outcome.err) == (0, "")
    assert "1 x f32[100] no 0 99 0 1 2 3 4 5 6 7 …" in outcome.words
    assert "2 y f32[100] yes 1 199 1 3 5 7" in outcome.words
    expected = 2 * X + 1
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)
    assert Path("y.bin").read_bytes() == expected.tobytes()
    summary = json.loads(Path("run.json").read_text())
    assert summary.items() >= {"format": "wavetank-run", "schema_version": 1, "grid": [2, 1, 1]}.items()
    assert summary["arrays"][1]["sha256"] == hashlib.sha256(expected.tobytes()).hexdigest()


def test_nothing_is_written_unasked(command):
    assert command("run saxpy.hip -g 2 -b 64 -a 2 -a x.npy -a x.npy -a 100").status == 0
    assert sorted(os.listdir()) == ["saxpy.hip", "x.npy"]
    np.testing.assert_array_equal(np.load("x.npy"), X)


def test_an_input_is_replaced_only_on_request(command, refused):
    os.symlink("x.npy", "link.npy")
    for name in ("x.npy", "./x.npy", "link.npy"):
        assert "would replace the input x.npy; add --overwrite" in refused(f"{SAXPY} --save y={name}")
    for name in ("x.npy", "saxpy.hip"):
        assert "would replace the input" in refused(f"{SAXPY} --overwrite --json {name}")
    np.testing.assert_array_equal(np.load("x.npy"), X)
    assert command(f"{SAXPY} --save y=x.npy --overwrite").status == 0
    np.testing.assert_array_equal(np.load("x.npy"), 2 * X + 1)


def test_values_that_are_not_finite_are_pointed_out(command):
    line = "run saxpy.hip -g 1 -b 3 -a 2 -a 'f32[3]=nan,-inf,1' -a 'f32[3]' -a 3"
    assert "Warning: y has 2 values that are NaN or infinite." in command(line).out
    y = json.loads(command(f"{line} --json -").out)["arrays"][1]
    assert (y["first"], y["min"], y["max"], y["not_finite"]) == (["nan", "-inf", 2], 2, 2, 2)


def test_a_binary_runs_on_the_chip_that_it_needs(command, saxpy):
    Path("saxpy.hsaco").write_bytes(toolchain.compile(saxpy, target="gfx90a").data)
    outcome = command(SAXPY.replace(".hip", ".hsaco") + " --save 2=y.npy")
    assert "saxpy on mi210" in outcome.out
    np.testing.assert_array_equal(np.load("y.npy"), 2 * X + 1)


def test_a_chip_file_with_overrides(command):
    Path("mine.toml").write_text('base = "rx6900xt"\n')
    assert "saxpy on mine (gfx1030)" in command(f"{SAXPY} --device mine.toml --set cus=4").out


def test_vectors_structs_and_null(command, kernels):
    for vector in ("1,2,3,4", "f32=1,2,3,4"):
        line = f"{kernels} -b 1 -k members -a 'f32[1]' -a {vector} -a 20,0.5 -a null --json -"
        assert first_values(command(line)) == [125.5]


def test_build_options_reach_the_compiler(command, kernels):
    line = f"{kernels} -b 1 -k build -a 'i32[3]' --json -"
    assert first_values(command(line)) == [32, 7, 1]
    assert first_values(command(f"{line} --wave 64 --cu-mode -O0 -X -UFLAG --flag=-DFLAG=8")) == [64, 8, 0]


def test_dynamic_lds(command, kernels):
    assert first_values(command(f"{kernels} -b 4 -k reverse --lds 16 -a 'i32[4]=arange' --json -")) == [
        3,
        2,
        1,
        0,
    ]


@pytest.mark.parametrize("verb", ["run", "profile"])
def test_printf_stays_out_of_json_on_stdout(command, verb):
    Path("say.hip").write_text('__global__ void say() { printf("lane %d\\n", (int)threadIdx.x); }\n')
    assert command(f"{verb} say.hip -g 1 -b 2").out.startswith("lane 0\nlane 1\n")
    outcome = command(f"{verb} say.hip -g 1 -b 2 --json -")
    assert (json.loads(outcome.out)["schema_version"], outcome.err) == (1, "lane 0\nlane 1\n")


def test_a_fault_has_status_1_and_saves_nothing(command):
    outcome = command(SAXPY.replace("--arg 100", "--arg 101") + " --save y=y.npy --json run.json")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("wavetank: kernel fault: ") and "saxpy.hip:7" in outcome.err
    assert sorted(os.listdir()) == ["saxpy.hip", "x.npy"]


def test_the_budget_stops_an_endless_kernel(command, kernels):
    outcome = command(f"{kernels} -b 1 -k spin -a 'i32[1]' --budget 1e4")
    assert outcome.status == 1 and "10,000" in outcome.err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--json absent/run.json", "there is no folder absent"),
        ("--json .", "it is a folder"),
        ("--json ''", "is empty"),
        ("--json x.npy/run.json", "not a directory"),
        ("--save flag=out.csv", "must be .npy, or .bin"),
        ("--save out.npy", "--save takes ARG=FILE"),
        ("--save flags=out.npy", "there are 0 (flag)"),
        ("--save 0=out.npy --json out.npy", "two outputs have that name"),
    ],
)
def test_outputs_are_checked_before_the_run(refused, kernels, option, message):
    assert message in refused(f"{kernels} -b 1 -k spin -a 'i32[1]' --budget 1e4 {option}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("--arg 100", "", "takes 4 arguments, but got 3"),
        ("--arg 100", "--arg 1.5", "takes an integer"),
        ("x.npy", "7", "takes an array, such as a.npy or"),
        ("f32[100]", "f64[100]", "takes an array of float32, not of float64\n"),
        ("--grid 2", "", "needs --grid (in workgroups) and --block"),
        ("--block 64", "--block 2048", "1 to 1024 work-items"),
        ("--block 64", "--block 64 --lds 65k", "cannot fit"),
        ("--block 64", "--block 64 --kernel sax", "no kernel 'sax'; it has saxpy"),
        ("--block 64", "--block 64 --budget 0", "--budget must be"),
        ("--block 64", "--block 64 --wave 16", "16"),
        ("--block 64", "--block 64 --set threads=1", "unknown key 'threads'"),
        ("--block", "--blocks", "No such option"),
    ],
)
def test_bad_launches(refused, old, new, message):
    assert message in refused(SAXPY.replace(old, new))


def test_a_compile_error_shows_the_compilers_message(refused):
    Path("bad.hip").write_text("__global__ void k() { oops; }\n")
    assert "bad.hip:1:23: error: use of undeclared identifier 'oops'" in refused("run bad.hip -g 1 -b 1")
