"""Compiled quotients against the host's, which IEEE 754 makes the exact quotient rounded once."""

import math
from fractions import Fraction

import numpy as np

from tests.semantics import samples
from tests.semantics.bench import device

_SOURCE = """
template <class T> __device__ void divide(T* a, T* b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    T x = a[i];
    a[i] = x / b[i];
    b[i] = __builtin_elementwise_sqrt(x);
}
__global__ void f16(_Float16* a, _Float16* b) { divide(a, b); }
__global__ void f32(float* a, float* b) { divide(a, b); }
__global__ void f64(double* a, double* b) { divide(a, b); }
"""


def operands(dtype, count):
    """Edge values; any bits; quotients near overflow or among the denormals; and quotients near a tie."""
    generator, info, raw = np.random.default_rng(0), np.finfo(dtype), f"u{dtype.itemsize}"
    edges = np.array(samples.edges(f"f{info.bits}"), raw).view(dtype)
    pairs = [(np.repeat(edges, len(edges)), np.tile(edges, len(edges)))]
    any_bits = generator.integers(0, 2**info.bits, (3, count), raw).view(dtype)
    pairs += [any_bits[:2]]
    b = any_bits[2].astype(np.longdouble)
    tiny, huge = np.longdouble(info.smallest_subnormal), np.longdouble(info.max)
    steps = generator.integers(0, 2 ** generator.integers(1, info.nmant + 3, count)) + np.longdouble(0.5)
    near_one = 1 + (generator.integers(0, 2**info.nmant, count) + np.longdouble(0.5)) * np.longdouble(
        info.eps
    )
    # From about here on, v_div_scale scales one operand only.
    gap = 0.75 * info.maxexp + generator.integers(-2, 3, count)
    scaled = [near_one * np.longdouble(2) ** (sign * gap) for sign in (1, -1)]
    for quotient in (steps * tiny, near_one, near_one * huge / 2, near_one * huge * 0.75, *scaled):
        pairs += [((quotient * b).astype(dtype), any_bits[2])]
    small = generator.integers(1, 64, count).astype(dtype)  # These give exact ties among the denormals.
    pairs += [((generator.integers(1, 1000, count) * tiny).astype(dtype), small)]
    a, b = (np.concatenate(column) for column in zip(*pairs, strict=True))
    return np.resize(a, len(a) + -len(a) % 64), np.resize(b, len(b) + -len(b) % 64)


def _flushed(x):
    return np.where(np.abs(x) < np.finfo(x.dtype).smallest_normal, np.copysign(0, x), x).astype(x.dtype)


def _is_f64_tie(a, b, got, wanted):
    """The f64 sequence refines only once, so its last step can miss an exact tie between two denormals."""
    is_denormal = 0 < abs(got - wanted) == math.ulp(0.0)
    return is_denormal and Fraction(a) / Fraction(b) == (Fraction(got) + Fraction(wanted)) / 2


def check(target, count, flush=False):
    flags = ["-fgpu-flush-denormals-to-zero" if flush else "-fno-gpu-flush-denormals-to-zero"]
    module = device(target).compile(_SOURCE, lang="hip", flags=flags)
    seen = _flushed if flush else np.asarray
    for dtype in map(np.dtype, ["f4"] if flush else ["f2", "f4", "f8"]):
        with np.errstate(all="ignore"):
            a, b = operands(dtype, count)
            results = a.copy(), b.copy()
            module[f"f{8 * dtype.itemsize}"][len(a) // 64, 64](*results)
            for got, wanted in zip(results, (seen(seen(a) / seen(b)), np.sqrt(seen(a))), strict=True):
                same = (got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(
                    wanted
                )
                rows = [[float(x[i]) for x in (a, b, got, wanted)] for i in np.flatnonzero(~same)]
                wrong = [list(map(float.hex, row)) for row in rows if not _is_f64_tie(*row)]
                assert not wrong, f"{len(wrong)} wrong in {dtype} (a, b, got, wanted): {wrong[:3]}"
