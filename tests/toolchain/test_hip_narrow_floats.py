"""half, bfloat16 and fp8, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from tests.toolchain.device import check, device, evaluate, on


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
@on(("rx590", 64), ("rx7900xtx", 32))
def test_16_bit_floats(chip, name, dtype):
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, 64).astype("f4")
    a, b = rng.uniform(-4, 4, (2, 64)).astype(dtype)
    a[0], b[1] = np.nan, a[1]
    wide, other = a.astype("f8"), b.astype("f8")
    with np.errstate(invalid="ignore"):
        exact = {
            "a + b": a + b,
            "__hsub(a, b)": a - b,
            "a * T(3)": a * dtype(3),
            "-a": -a,
            "__habs(a)": abs(a),
            "__hmax(a, b)": np.fmax(wide, other),
            "__hmin_nan(a, b)": np.minimum(wide, other),
            "__hadd_sat(b, b)": (b + b).astype("f8").clip(0, 1),
            "(a < b) + 2 * (a == b) + 4 * __hgeu(a, b) + 8 * __hne(a, b) + 16 * (a > T(0))": (wide < other)
            + 2 * (wide == other)
            + 4 * ~(wide < other)
            + 8 * (wide != other)
            + 16 * (wide > 0),
            "__hisnan(a) + __hbeq2(p, p) * 2": np.where(np.isnan(wide), 1, 2),
            "hfloor(b)": np.floor(other),
            f"__float2{name}(x)": x.astype(dtype),
            f"__{name}2float(a) * 0.5f": wide / 2,
            f"__{name}2int_rz(b)": np.trunc(other),
            f"__ushort_as_{name}(__{name}_as_ushort(b) ^ 0x8000)": -b,
            f"__floats2{name}2_rn(1, x).y": x.astype(dtype),
            "__hmul2(p, __lowhigh2highlow(p)).x": a * b,
            "__high2float(p + p)": b + b,
            f"__{name}22float2(__hlt2(p, __lowhigh2highlow(p))).y": other < wide,
            "__shfl_xor(p, 1).y": b[np.arange(64) ^ 1],
            "__hadd(a, T(1.0f))": a + dtype(1),
            "float(a) * 0.1": wide * 0.1,
        }
    setup = f"auto p = __halves2{name}2(a, b); using T = decltype(a)"
    check(chip, exact, "f4", setup=setup, cuda=True, a=a, b=b, x=x)
    close = {
        "a / b": wide / other,
        "__hfma(a, b, b)": wide * other + other,
        "__hfma2(p, p, p).y": other * other + other,
        "hexp(a)": np.exp(wide),
        "h2sqrt(__habs2(p)).y": np.sqrt(abs(other)),
        "hlog(__habs(b))": np.log(abs(other)),
        "hrsqrt(__habs(b))": abs(other) ** -0.5,
    }
    check(chip, close, "f4", rtol=float(ml_dtypes.finfo(dtype).eps), setup=setup, a=a, b=b)


@on(("rx5700xt", 32))
def test_the_older_bfloat16_class(chip):
    x = np.random.default_rng(0).uniform(-4, 4, 64).astype("f4")
    rounded = x.astype(ml_dtypes.bfloat16)
    expected = {
        "b": rounded,
        "b * -b": rounded * -rounded,
        "b < hip_bfloat16(1)": rounded < 1,
        "hip_bfloat16(x, hip_bfloat16::truncate)": (x.view("u4") & 0xFFFF0000).view("f4"),
    }
    check(chip, expected, "f4", setup="hip_bfloat16 b(x)", x=x)


FP8 = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3_fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2_fnuz": ml_dtypes.float8_e5m2fnuz,
}


def formats(chip):
    """A chip that converts in hardware has only its own."""
    target = device(chip[0]).target
    return [name for name in FP8 if not target.has("fp8") or name.endswith("fnuz") == (chip[0] == "mi300x")]


@on(("rx5700xt", 32), ("mi300x", 64), ("mi355x", 64), ("rx9070xt", 32))
def test_every_fp8_code_decodes(chip):
    codes = np.arange(256, dtype="u1")
    expected = {}
    for name in formats(chip):
        values = codes.view(FP8[name]).astype("f4")
        expected[f"__builtin_bit_cast(__hip_fp8_{name}, c)"] = values
        # Only HIP's software makes an infinity finite.
        in_fours = values if device(chip[0]).target.has("fp8") else values.clip(-57344, 57344)
        expected[f"float4(__builtin_bit_cast(__hip_fp8x4_{name}, c << 16)).z"] = in_fours
    check(chip, expected, "f4", c=codes)


@pytest.mark.parametrize("name", FP8)
@on(("rx5700xt", 32), ("mi300x", 64), ("mi355x", 64), ("rx9070xt", 32))
def test_fp8_rounds_to_nearest_even_and_saturates(chip, name):
    if name not in formats(chip):
        pytest.skip("the chip has only the other formats")
    dtype = FP8[name]
    values = np.arange(256, dtype="u1").view(dtype).astype("f4")
    values = np.unique(values[np.isfinite(values)])
    ties = (values[1:] + values[:-1]) / 2
    beyond = values[-1] * np.array([1.2, -1.2, 1e9, np.inf, -np.inf, np.nan], "f4")
    x = np.resize(
        np.concatenate([beyond, values, ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9)]), 1024
    )
    kind = f"__HIP_{name.upper()}"
    with np.errstate(invalid="ignore", over="ignore"):
        plain = x.astype(dtype)
        saturated = np.where(np.isfinite(x), x.clip(values[0], values[-1]), x).astype(dtype)
    expected = {
        f"__hip_cvt_float_to_fp8(x, __HIP_NOSAT, {kind})": plain,
        f"__hip_cvt_double_to_fp8(x, __HIP_NOSAT, {kind})": plain,
        f"__hip_fp8_{name}(x).__x": saturated,
        f"__hip_fp8x4_{name}(make_float4(0, 1, 2, x)).__x >> 24": saturated,
    }
    for text, found in evaluate(chip, expected, "u1", x=x).items():
        np.testing.assert_array_equal(found.view(dtype).astype("f4"), expected[text].astype("f4"), text)
