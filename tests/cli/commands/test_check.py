import json
from pathlib import Path

import numpy as np
import pytest

from wavetank.studies import portability

SOURCE = """#include <hip/hip_runtime.h>
extern "C" __global__ void mirror(int* out) {
    __shared__ int values[64];
    values[threadIdx.x] = 3 * threadIdx.x;
    __builtin_amdgcn_wave_barrier();
    out[threadIdx.x] = values[63 - threadIdx.x];
}
extern "C" __global__ void lanes(int* out) { out[threadIdx.x] = __lane_id(); }
"""
MIRROR = "'my kernels.hip' -k mirror -g 1 -b 64 -a 'i32[64]'"


@pytest.fixture(autouse=True)
def source(tmp_path):
    (tmp_path / "my kernels.hip").write_text(SOURCE)


def test_findings_exit_with_1_and_show_both_sides(command):
    outcome = command(f"check {MIRROR} --json found.json --sarif found.sarif")
    assert outcome.status == 1
    for words in (
        "kernels.hip:4 values[threadIdx.x]",
        "kernels.hip:6",
        "ds_read",
        "ds_write",
        "1 finding (1 race)",
    ):
        assert words in outcome.words
    document = json.loads(Path("found.json").read_text())
    assert (document["format"], document["schema_version"]) == ("wavetank-check", 1)
    (finding,) = document["findings"]
    assert (finding["kind"], finding["buffer"], finding["count"]) == ("race", "LDS", 64)
    (result,) = json.loads(Path("found.sarif").read_text())["runs"][0]["results"]
    places = [each["physicalLocation"] for each in result["locations"] + result["relatedLocations"]]
    assert {(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places} == {
        ("my%20kernels.hip", 4),
        ("my%20kernels.hip", 6),
    }


def test_a_clean_kernel_exits_with_0_and_saves(command):
    outcome = command(f"check {MIRROR} --wave 64 --save out=out.npy")
    assert (outcome.status, outcome.words) == (0, "mirror on rx5700xt wave64: no findings")
    assert list(np.load("out.npy")) == [3 * (63 - t) for t in range(64)]


def test_suppressed_findings_do_not_fail(command):
    Path("known").write_text("race my kernels.hip:4\n")
    outcome = command(f"check {MIRROR} --suppress known --json -")
    assert outcome.status == 0
    assert [len(json.loads(outcome.out)[key]) for key in ("findings", "suppressed")] == [0, 1]


def test_portable_reports_where_findings_and_outputs_differ(command, monkeypatch):
    monkeypatch.setattr(portability, "variants", lambda every=portability.variants: every()[:2])
    found = json.loads(command(f"check {MIRROR} --portable --json -").out)["findings"]
    assert [each["kind"] for each in found[:2]] == ["race", "wave-size"]
    assert "only on wave32" in found[1]["message"]
    outcome = command(f"check {MIRROR.replace('mirror', 'lanes')} --portable")
    assert outcome.status == 1
    assert "element 32 is 0 on the first and 32 on rx5700xt wave64" in outcome.words


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--portable --wave 64", "cannot apply"),
        ("--tolerance 1", "only with --portable"),
        ("--json - --sarif -", "only one"),
        ("--suppress missing", "cannot read missing"),
        ("--sarif 'my kernels.hip'", "replace the input"),
    ],
)
def test_bad_options(refused, options, words):
    assert words in refused(f"check {MIRROR} {options}")


def test_a_scripted_debugger_run(command):
    Path("script").write_bytes(
        b"# Wave 1 only.\r\nbreak 4 wave 1\r\ncontinue\r\nprint v0 i32\r\nstep 200\r\n"
    )
    outcome = command(
        f"debug {MIRROR} --script script -c 'lds 128 3 i32' -c 'memory out+128 2' -c 'p exec' -c c"
    )
    assert "Breakpoint: wave 1 of workgroup (0, 0, 0), EXEC 0xffffffff my kernels.hip:4" in outcome.words
    assert "v0 by lane 0: 32 33 34 35 36 37 38 39 8: 40" in outcome.words
    assert "+128: 96 99 102" in outcome.words
    assert "+128: 93 90" in outcome.words
    assert "exec = 0xffffffff" in outcome.words
    assert outcome.words.endswith("The launch has finished, with 1 finding.")
    assert outcome.status == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("jump", "no command"),
        ("print", "the form is: print v3"),
        ("step x", "whole number"),
        ("delete 1", "no break"),
    ],
)
def test_a_wrong_command_ends_a_script(command, line, words):
    outcome = command(f"debug {MIRROR} -c '{line}'")
    assert outcome.status == 2
    assert words in outcome.err
