"""Arrays of floats of 8 bits and fewer on the command line."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import wavetank as wt

COPY = "__global__ void copy(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }"
VALUES = [0.5, -6, 1, 2, 0, 3, -1.5, 4] * 2
TYPES = {
    **{"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "e5m2fnuz": ml_dtypes.float8_e5m2fnuz},
    **{"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn},
}


@pytest.fixture
def copy(command, tmp_path):
    """The arrays after a kernel has copied sixteen values."""
    (tmp_path / "copy.hip").write_text(COPY)

    def run(source, type, more=""):
        dwords = ml_dtypes.finfo(TYPES[type]).bits // 2
        outcome = command(f"run copy.hip -g 1 -b {dwords} -a '{source}' -a '{type}[16]' --json - {more}")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)["arrays"]

    return run


@pytest.mark.parametrize("type", TYPES)
def test_values_are_shown_saved_and_read_again(copy, type):
    _, result = copy(f"{type}[16]={','.join(map(str, VALUES))}", type, "--save out=a.npy --save out=a.bin")
    assert (result["type"], result["shape"], result["first"]) == (type, [16], VALUES[:8])
    expected = np.array(VALUES, TYPES[type])
    assert np.array_equal(wt.unpack(np.load("a.npy")), expected)
    assert Path("a.bin").read_bytes() == wt.pack(expected).tobytes()
    np.save("plain.npy", expected)
    for source in ("a.npy", f"{type}[16]=@a.bin", f"{type}[16]=@plain.npy"):
        assert [(each["type"], each["first"]) for each in copy(source, type)] == [(type, VALUES[:8])] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fp4[3]", "packs 2 at a time"),
        ("fp4[2]=7", "7 is too large for fp4"),
        ("e4m3[2]=500", "500 is too large for e4m3"),
        ("e4m3[2]=inf", "inf is no value of e4m3"),
        ("e8m0[2]=-2", "-2 is no value of e8m0"),
        ("e8m0[2]=normal", "only positive powers of two"),
        ("fp8[2]", "e4m3, e5m2, e8m0, e4m3fnuz"),
    ],
)
def test_what_a_type_cannot_hold_is_refused(refused, tmp_path, text, words):
    (tmp_path / "copy.hip").write_text(COPY)
    assert words in " ".join(refused(f"run copy.hip -g 1 -b 1 -a '{text}' -a null").split())
