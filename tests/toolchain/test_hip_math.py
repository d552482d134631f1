"""The maths library, intrinsics, conversions and vector types, against NumPy and Python's integers."""

import math
import statistics

import numpy as np
import pytest

from tests.toolchain.device import check, on

N = 64


def uniform(low, high, dtype, seed=0):
    return np.random.default_rng(seed).uniform(low, high, N).astype(dtype)


def each(function, *arrays):
    return np.array(
        [function(*row) for row in zip(*(array.tolist() for array in arrays), strict=True)], object
    )


@on(("rx5700xt", 32), ("mi300x", 64))
def test_maths_that_needs_no_library(chip):
    x, y = uniform(-9, 9, "f4"), uniform(0.1, 50, "f4", 1)
    x[:4] = 2.5, -0.5, 3.5, -7.5
    a, b = x.astype("f8"), y.astype("f8")
    rounded = np.trunc(a + np.copysign(0.5, a))
    expected = {
        "expf(x)": np.exp(a),
        "std::exp(x)": np.exp(a),
        "exp2(x)": np.exp2(a),
        "exp10f(x)": 10**a,
        "logf(y)": np.log(b),
        "std::log2(y)": np.log2(b),
        "log10f(y)": np.log10(b),
        "sqrtf(y)": np.sqrt(b),
        "sqrt(i)": np.sqrt(np.arange(N)),
        "rsqrtf(y)": b**-0.5,
        "fabsf(x) + std::abs(x)": 2 * abs(a),
        "floorf(x)": np.floor(a),
        "ceil(x)": np.ceil(a),
        "truncf(x)": np.trunc(a),
        "rintf(x)": np.rint(a),
        "roundf(x)": rounded,
        "lroundf(x)": rounded,
        "llrint(x)": np.rint(a),
        "fmaxf(x, NAN)": a,
        "fmin(x, 1)": np.minimum(a, 1),
        "max(x, y) + min(x, 0.5)": np.maximum(a, b) + np.minimum(a, 0.5),
        "min(i, 7u) + max(i - 9, 0)": np.minimum(np.arange(N), 7) + np.maximum(np.arange(N) - 9, 0),
        "copysignf(y, x)": np.copysign(b, a),
        "fdimf(x, 1)": np.maximum(a - 1, 0),
        "fmaf(x, y, 1)": a * b + 1,
        "ldexpf(x, i - 9)": a * 2.0 ** (np.arange(N) - 9),
        "frexpf(y, &e)": np.frexp(b)[0],
        "e": np.frexp(b)[1],
        "modff(x, &whole)": np.modf(a)[0],
        "whole": np.modf(a)[1],
        "isnan(sqrtf(x)) + 2 * std::isinf(y / 0) + 4 * signbit(x) + 8 * isfinite(x)": 10 + 5 * (a < 0),
        "fpclassify(x) == FP_NORMAL && fpclassify(x * 0) == FP_ZERO": 1,
        "sizeof(exp(x)) + sizeof(std::pow(x, x)) + sizeof(fmax(x, 1))": 16,
    }
    check(chip, expected, "f4", rtol=4e-7, setup="int e; float whole", x=x, y=y)


@on(("rx5700xt", 32), ("vega64", 64))
def test_fast_intrinsics(chip):
    x, y = uniform(-3, 3, "f4"), uniform(0.1, 9, "f4", 1)
    expected = {
        "__expf(x)": np.exp(x),
        "__exp10f(x)": 10**x,
        "__logf(y)": np.log(y),
        "__log2f(y)": np.log2(y),
        "__log10f(y)": np.log10(y),
        "__sinf(x)": np.sin(x),
        "__cosf(x)": np.cos(x),
        "__tanf(x / 3)": np.tan(x / 3),
        "__fdividef(x, y)": x / y,
        "__saturatef(x)": x.clip(0, 1),
        "__frsqrt_rn(y)": y**-0.5,
        "__frcp_rn(y) + __fsqrt_rn(y)": 1 / y + np.sqrt(y),
    }
    check(chip, expected, "f4", rtol=1e-5, atol=1e-5, x=x, y=y)


@pytest.mark.parametrize(
    ("dtype", "suffix", "rtol"), [("f4", "f", 2e-6), ("f4", "", 2e-6), ("f8", "", 1e-14)]
)
@on(("rx5700xt", 32))
def test_library_maths(libraries, chip, dtype, suffix, rtol):
    x, y = uniform(-0.9, 0.9, dtype), uniform(2.5, 9, dtype, 1)
    a, b = x.astype("f8"), y.astype("f8")
    normal = statistics.NormalDist()
    names = ["acos", "asin", "atan", "asinh", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp2"]
    names += ["expm1", "log1p", "sin", "sinh", "tan", "tanh"]
    expected = {f"{name}@(x)": each(getattr(math, name), a) for name in names}
    expected |= {f"{name}@(y)": each(getattr(math, name), b) for name in ("acosh", "lgamma", "log", "log10")}
    expected |= {
        f"{name}@(y, x)": each(getattr(math, name), b, a)
        for name in ("atan2", "fmod", "hypot", "pow", "remainder")
    }
    expected |= {
        "tgamma@(y)": each(math.gamma, b),
        "rsqrt@(y)": b**-0.5,
        "rcbrt@(y)": 1 / np.cbrt(b),
        "sinpi@(x)": np.sin(np.pi * a),
        "normcdf@(x)": each(normal.cdf, a),
        "erf@(erfinv@(x))": a,
        "cyl_bessel_i0@(y)": np.i0(b),
        "pow(x, 3)": a**3,
        "ilogb@(y)": np.floor(np.log2(b)),
        "norm3d@(x, y, 1)": np.sqrt(a * a + b * b + 1),
        "(sincos@(x, &s, &c), s + 2 * c)": np.sin(a) + 2 * np.cos(a),
        "(remquo@(y, 2, &q), q)": np.rint(b / 2),
        "nextafter@(y, x) - y": np.nextafter(y, x) - y,
    }
    named = {text.replace("@", suffix): value for text, value in expected.items()}
    check(chip, named, dtype, rtol, setup="decltype(x) s, c; int q", cuda=True, x=x, y=y)


def directed(exact, dtype, mode):
    """Exact values (Python numbers) rounded to `dtype` in a direction."""
    with np.errstate(over="ignore"):
        nearest = np.array([float(value) for value in exact]).astype(dtype)
    result = []
    for near, value in zip(nearest, exact, strict=True):
        down = mode == "rd" or (mode == "rz" and value >= 0)
        if mode != "rn" and (float(near) > value if down else float(near) < value):
            near = np.nextafter(near, nearest.dtype.type(-np.inf if down else np.inf))
        result.append(float(near))
    return result


MODES = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


@on(("rx5700xt", 32), ("mi210", 64))
def test_conversions_round_as_named(chip):
    rng = np.random.default_rng(2)
    x, d = uniform(-300, 300, "f4"), uniform(-9, 9, "f8")
    n, big = rng.integers(-(2**31), 2**31, N, "i4"), rng.integers(0, 2**64, N, "u8")
    x[:4], d[:4] = (2.5, -0.5, 1e-9, -1e-9), (1e300, -1e300, 1e-30, -1e-30)
    n[:3], big[:2] = (2**31 - 1, -(2**31), 0), (2**64 - 1, 2**53 + 1)
    expected = {
        "__int_as_float(__float_as_int(x) ^ 1 << 31)": -x,
        "__hiloint2double(__double2hiint(d), __double2loint(d))": d,
    }
    for mode, whole in MODES.items():
        expected |= {
            f"__float2int_{mode}(x)": whole(x),
            f"__double2ll_{mode}(x)": whole(x),
            f"__int2float_{mode}(n)": directed(n.tolist(), "f4", mode),
            f"__ull2float_{mode}(big)": directed(big.tolist(), "f4", mode),
            f"__ull2double_{mode}(big)": directed(big.tolist(), "f8", mode),
            f"__double2float_{mode}(d)": directed(d.tolist(), "f4", mode),
            f"__float2half_{mode}(x)": directed(x.tolist(), "f2", mode),
        }
    check(chip, expected, "f8", x=x, d=d, n=n, big=big)


@on(("rx5700xt", 32))
def test_rounded_arithmetic(libraries, chip):
    x, y = uniform(-3, 3, "f4"), uniform(0.01, 9, "f4", 1)
    a, b = x.astype("f8"), y.astype("f8")
    expected = {"__fsub_rn(__fmul_rn(x, y), 1)": x * y - 1, "__fmaf_rn(x, y, -1)": a * b - 1}
    for mode in MODES:
        expected[f"__fadd_{mode}(x, y)"] = directed((a + b).tolist(), "f4", mode)
        expected[f"__fmul_{mode}(x, y)"] = directed((a * b).tolist(), "f4", mode)
    check(chip, expected, "f4", flags=["-DOCML_BASIC_ROUNDED_OPERATIONS"], x=x, y=y)


def signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@on(("rx5700xt", 32), ("rx590", 64))
def test_integer_intrinsics(chip):
    a, b = np.random.default_rng(3).integers(0, 2**32, (2, N), "u4")
    a[:3], b[:3] = (0, 2**32 - 1, 2**31), (0, 2**32 - 1, 1)
    table = {
        "__popc(a)": lambda a, b, i: a.bit_count(),
        "__popcll(w)": lambda a, b, i: a.bit_count() + b.bit_count(),
        "__clz(a)": lambda a, b, i: 32 - a.bit_length(),
        "__clzll(b)": lambda a, b, i: 64 - b.bit_length(),
        "__ffs(a)": lambda a, b, i: (a & -a).bit_length(),
        "__ffsll(1ull * w << 32)": lambda a, b, i: (a << 32 & -a << 32).bit_length(),
        "__fns(a, i % 32, 2)": lambda a, b, i: [*(n for n in range(i % 32, 32) if a >> n & 1), -1, -1][1],
        "__fns(a, 9, -1)": lambda a, b, i: (a % 1024).bit_length() - 1,
        "__brev(a)": lambda a, b, i: int(f"{a:032b}"[::-1], 2),
        "__umulhi(a, b)": lambda a, b, i: a * b >> 32,
        "__mulhi(a, b)": lambda a, b, i: signed(a) * signed(b) >> 32,
        "__umul64hi(w, w)": lambda a, b, i: (b << 32 | a) ** 2 >> 64,
        "__mul64hi(w, -3)": lambda a, b, i: signed(b << 32 | a, 64) * -3 >> 64,
        "__mul24(a, b)": lambda a, b, i: signed(a, 24) * signed(b, 24),
        "__umul24(a, b)": lambda a, b, i: a % 2**24 * (b % 2**24),
        "__hadd(int(a), int(b))": lambda a, b, i: signed(a) + signed(b) >> 1,
        "__urhadd(a, b)": lambda a, b, i: a + b + 1 >> 1,
        "__sad(a, b, 5)": lambda a, b, i: abs(signed(a - b)) + 5,
        "__usad(a, b, 5)": lambda a, b, i: abs(a - b) + 5,
        "abs(int(a))": lambda a, b, i: abs(signed(a)),
        "__byte_perm(a, b, 0x7041)": lambda a, b, i: (
            a >> 8 & 255 | (b & 255) << 8 | (a & 255) << 16 | b >> 24 << 24
        ),
        "__funnelshift_l(a, b, i)": lambda a, b, i: (b << 32 | a) << i % 32 >> 32,
        "__funnelshift_rc(a, b, i)": lambda a, b, i: (b << 32 | a) >> min(i, 32),
        "__bitextract_u32(a, 5, 9)": lambda a, b, i: a >> 5 & 511,
        "__bitinsert_u32(a, b, 4, 8)": lambda a, b, i: a & ~0xFF0 | (b & 255) << 4,
        "__dp4a(int(a), int(b), 1)": lambda a, b, i: (
            1 + sum(signed(a >> s, 8) * signed(b >> s, 8) for s in (0, 8, 16, 24))
        ),
    }
    expected = {text: each(function, a, b, np.arange(N)) % 2**32 for text, function in table.items()}
    check(chip, expected, "u4", setup="uint64_t w = uint64_t(b) << 32 | a", cuda=True, a=a, b=b)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@on(("rx5700xt", 32))
def test_vector_types_and_the_c_library(chip, level):
    x = np.arange(N, dtype="f4")
    setup = """float4 v = make_float4(x, 1, 2, 3), w = {4, 5, 6, x}; v += w * 2; v = 1 - v / 2;
    int2 n{i, 3}; n = n << 1; n++; float3 t = -make_float3(1, 2, x); char bytes[8]; memset(bytes, 1, 8);
    memcpy(bytes, &n, 4); int2 copied; std::memcpy(&copied, bytes, 8); int* made = new (bytes) int(9)"""
    expected = {
        "v.x": 1 - (x + 8) / 2,
        "v.w": 1 - (3 + 2 * x) / 2,
        "(n % 4).x + (n | int2(8, 8)).y": (2 * x + 1) % 4 + 15,
        "t.z + t[0]": -x - 1,
        "(get_native_vector(w)[1] = 7, w.y + get_native_vector(w)[3] + get_native_vector(t)[2])": 7,
        "(n == make_int2(5, 7)) + 2 * (v != v)": x == 2,
        "copied.x + (copied.y == 0x01010101) + *made": 2 * x + 11,
        "sizeof(float3) + alignof(float4) + alignof(short2) + sizeof(double2)": 12 + 16 + 4 + 16,
    }
    check(chip, expected, "f4", setup=setup, flags=[level], x=x)
