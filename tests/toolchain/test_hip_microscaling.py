"""fp4, fp6 and AMD's extension, against ml_dtypes. conformance/test_headers.py has AMD's own results."""

import ml_dtypes
import numpy as np
import pytest

from tests.toolchain.device import check, on

FORMATS = {
    "fp4_e2m1": ml_dtypes.float4_e2m1fn,
    "fp6_e2m3": ml_dtypes.float6_e2m3fn,
    "fp6_e3m2": ml_dtypes.float6_e3m2fn,
}
INCLUDES = ("hip_fp4.h", "hip_fp6.h", "hip_ext_ocp.h")
BOTH_WAYS = on(("mi355x", 64), ("rx5700xt", 32))  # In hardware, and in software.


def around_every_tie(dtype):
    values = np.unique(np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype="u1").view(dtype).astype("f4"))
    ties = (values[1:] + values[:-1]) / 2
    beyond = values[-1] * np.array([1.2, -1.2, 1e9, np.inf, -np.inf], "f4")
    return np.resize(
        np.concatenate([beyond, values, ties, np.nextafter(ties, 99), np.nextafter(ties, -99)]), 256
    )


def rounded(x, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return x.clip(-largest, largest).astype(dtype)


@BOTH_WAYS
@pytest.mark.parametrize("name", FORMATS)
def test_rounding_and_scales(chip, name):
    dtype, (fp, kind) = FORMATS[name], name.split("_")
    x, count = around_every_tie(dtype), 8 if fp == "fp4" else 32
    nearest, code = rounded(x, dtype), f"__AMD_OCP_{kind.upper()}"
    packed = f"__amd_cvt_floatx{count}_to_{fp}x{count}_scale(__amd_floatx{count}_storage_t(x * 8), {code}, 3)"
    expected = {
        f"__hip_{name}(x).__x": nearest.view("u1"),
        f"float(__hip_{name}(x))": nearest,
        f"float4(__hip_{fp}x4_{kind}(make_float4(0, 1, x, 2))).z": nearest,
        f"__amd_cvt_{fp}x{count}_to_floatx{count}_scale({packed}, {code}, -2)[5]": nearest.astype("f4") / 4,
    }
    check(chip, expected, "f4", includes=INCLUDES, x=x)


@BOTH_WAYS
def test_a_seed_rounds_up_in_proportion(chip):
    """2.25 lies a quarter of the way from 2 to 3."""
    seeds = np.arange(256, dtype="u4") << 24
    text = "__hipext_ocp_fp4x2_e2m1(__amd_floatx2_storage_t(2.25f), seed, 0).get_scaled_floatx2(0)[0]"
    check(chip, {text: np.where(seeds >= 3 << 30, 3, 2)}, "f4", includes=INCLUDES, seed=seeds)
