import numpy as np
import pytest

import wavetank as wt
from wavetank.studies import portability

# The order of the sum follows the wave size, and so does its rounding.
SOURCE = """#include <hip/hip_runtime.h>
__global__ void sum(const float* in, float* total) {
    float value = in[threadIdx.x];
    for (int distance = warpSize / 2; distance; distance /= 2) value += __shfl_xor(value, distance);
    if (threadIdx.x % warpSize == 0) atomicAdd(total, value);
}"""


def test_every_preset_is_tried_and_rdna_both_ways():
    names = [str(variant) for variant in portability.variants()]
    assert names[:4] == [f"rx5700xt wave{wave}{mode}" for mode in ("", " CU mode") for wave in (32, 64)]
    assert {"rx7900xtx wave32", "rx7900xtx wave64", "rx590 wave64", "mi300x wave64"} < set(names)
    newest = {f"{chip} wave{wave}" for chip in ("radeon8060s", "rx9070xt") for wave in (32, 64)}
    assert newest | {"mi100 wave64", "mi355x wave64"} < set(names) and len(names) == 18


def test_rounding_is_a_difference_only_without_a_tolerance(monkeypatch):
    monkeypatch.setattr(portability, "variants", lambda every=portability.variants: every()[:2])
    values, total = np.zeros(64, np.float32), np.zeros(1, np.float32)
    values[[0, 1, 33]] = 2**24, 1, 1  # Wave64 adds the ones to each other first; wave32 loses both.
    assert wt.check_portable(SOURCE, "sum", (1, 64), values, total, lang="hip") == []
    assert total[0] == 2**24
    total[0] = 0
    (finding,) = wt.check_portable(SOURCE, "sum", (1, 64), values, total, lang="hip", tolerance=0)
    assert (finding.kind, finding.buffer, finding.offset) == ("wave-size", "argument 'total'", 0)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_views_keep_their_distances_on_every_chip(monkeypatch, library):
    monkeypatch.setattr(portability, "variants", lambda every=portability.variants: every()[:2])
    source = """struct End { const float* at; int unused; };
    __global__ void k(const float* begin, End end, float* out, int add) {
      *out = end.at - begin + add * warpSize;
    }"""
    arrays = pytest.importorskip(library)
    x, out = arrays.zeros(16, dtype=arrays.float32), arrays.zeros(1, dtype=arrays.float32)
    assert wt.check_portable(source, "k", (1, 1), x[1:3], (x[9:], 0), out, 0, lang="hip") == []
    assert out[0] == 8
    (finding,) = wt.check_portable(source, "k", (1, 1), x[1:3], (x[9:], 0), out, 1, lang="hip")
    assert "is 40.0 on the first and 72.0 on" in finding.message


def test_a_device_array_is_refused():
    with pytest.raises(wt.LaunchError, match="lives on one chip"):
        wt.check_portable(SOURCE, "sum", (1, 64), wt.Device().zeros(64), None, lang="hip")


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([-1e9, -1e9, -1e9, 32], [-1e9, -1e9, -1e9, 64], [3]),
        ([3.4e38, 0], [3.4e38, 5], [1]),
        ([-1e9, 32], [-1e9, 32.001], []),
        ([1, 1, 1e-8], [1, 1, -1e-8], []),
        ([1e6, 2e6, 3e6, 0], [1e6, 2e6, 3e6, 0.25], []),
        ([1e-6, 2e-9], [1e-6, 4e-9], [1]),
    ],
)
def test_a_sentinel_hides_no_difference(ours, theirs, expected):
    assert portability.differences(np.float32(ours), np.float32(theirs), 1e-4).tolist() == expected
