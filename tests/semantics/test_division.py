"""Division and square root as the compiler builds them from v_div_scale, v_rcp, v_div_fmas and so on."""

import math

import numpy as np
import pytest

from tests.semantics import division
from tests.semantics.bench import TARGETS, device

_SCALE = """
template <class T> __global__ void scale(T* value, bool* mask, T numerator, T denominator, bool top) {
    constexpr bool wide = sizeof(T) == 8;
    if (top) *value = wide ? __builtin_amdgcn_div_scale(numerator, denominator, true, mask)
                           : __builtin_amdgcn_div_scalef(numerator, denominator, true, mask);
    else *value = wide ? __builtin_amdgcn_div_scale(numerator, denominator, false, mask)
                       : __builtin_amdgcn_div_scalef(numerator, denominator, false, mask);
}
template __global__ void scale(float*, bool*, float, float, bool);
template __global__ void scale(double*, bool*, double, double, bool);
"""


@pytest.mark.parametrize(
    ("type", "numerator", "denominator", "top", "value", "mask"),
    [
        # As tinygrad found on RDNA3 cards, with denormals flushed.
        ("float", 1, 0, True, math.nan, True),
        ("float", 0, 1, True, math.nan, True),
        ("float", 1, 2.0**-149, False, math.nan, True),
        ("float", 2.0**-126, 1, True, 2.0**-62, True),
        ("float", 1, 2.0**127, True, 1, True),
        ("float", 1, 4, True, 1, False),
        ("double", 1, 0, True, math.nan, True),
        ("double", 2, 0, True, math.nan, True),
        ("double", 2, 2, True, 2, False),
        # The edges of the gap, which AMD's rocjitsu checked on gfx1100 and gfx1201.
        ("float", 2.0**-96, 1, True, 2.0**-32, True),
        ("float", 2.0**-96, 1, False, 1, True),
        ("float", 2.0**-95, 1, True, 2.0**-95, False),
        ("double", 2.0**-768, 1, True, 2.0**-640, True),
        ("double", 2.0**-767, 1, True, 2.0**-767, False),
    ],
)
def test_scaling_as_on_a_card(type, numerator, denominator, top, value, mask):
    module = device("gfx1100").compile(_SCALE, lang="hip", flags=["-fgpu-flush-denormals-to-zero"])
    got = np.zeros(1, np.float32 if type == "float" else np.float64), np.zeros(1, bool)
    module[f"scale<{type}>"][1, 1](*got, float(numerator), float(denominator), top)
    np.testing.assert_equal([each[0] for each in got], [value, mask])


@pytest.mark.parametrize("target", TARGETS)
def test_quotients_and_roots_are_correctly_rounded(target):
    division.check(target, 4000)


@pytest.mark.parametrize("target", ["gfx803", "gfx1010"])
def test_with_denormals_flushed(target):
    """The sequence then switches denormals on and off around its middle."""
    division.check(target, 4000, flush=True)
