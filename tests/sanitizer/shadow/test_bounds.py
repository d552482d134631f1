"""Overruns from one array into the next, and indices that wrap. Each kernel's `n` makes it right or wrong."""

import re

import numpy as np
import pytest

from tests.sanitizer.rig import CDNA3, RDNA1, RDNA3, RDNA4, device, hip, ints, only

SOURCE = r"""
#define KERNEL(name) __global__ void name(int* out, int n)
#define PAIR __shared__ int a[64], b[64], c[64]; int t = threadIdx.x; \
    a[t] = t; b[t] = 2 * t; c[t] = out[t]; __syncthreads()
#define SUM __syncthreads(); out[t] += a[63 - t] + b[63 - t] + c[63 - t]
KERNEL(write) { PAIR; if (t == 0) a[n] = 5; SUM; }
KERNEL(underrun) { PAIR; if (t == 0) b[n] = 5; SUM; }
KERNEL(far_read) { PAIR; out[t] = a[n + t % 2]; SUM; }
KERNEL(atomic) { PAIR; atomicAdd(&b[n], 1); SUM; }
KERNEL(stencil) { PAIR; if (t < n) out[t] = a[t] + a[t + 1] + b[t]; SUM; }
KERNEL(merged) {
    __shared__ int a[80], b[72];
    int t = threadIdx.x; a[t] = t; b[t] = t; __syncthreads();
    if (t == 0) { b[n] = 1; a[n + 16] = 2; }
    __syncthreads(); out[t] = a[63 - t] + b[63 - t];
}
KERNEL(selected) { PAIR; int* p = out[t] + t & 1 ? a : b; if (t < 2) p[n] = 5; SUM; }
KERNEL(walk) { PAIR; if (t == 0) for (int* p = a; p != a + n; p++) *p += *p * *p; SUM; }
KERNEL(copied_in) { PAIR; if (t == 0) __builtin_memcpy(a, out, 4 * n); SUM; }
KERNEL(copied_out) { PAIR; if (t == 0) __builtin_memcpy(out + 64, a, 4 * n); SUM; }
KERNEL(filled) { PAIR; if (t == 0) __builtin_memset(b, 1, 4 * n); SUM; }
KERNEL(shifted) { PAIR; if (t == 0) __builtin_memmove(a + 1, a, 4 * n); SUM; }
KERNEL(two_copies) {
    PAIR;
    if (t == 0) { __builtin_memcpy(a, out, 4 * n + 256); __builtin_memcpy(c, b, 4 * n + 256); }
    SUM;
}
__device__ __noinline__ void put(int* p, int i) { p[i] = 5; }
__device__ __noinline__ void pass_on(int* p, int i) { put(p, i); put(p, 0); }
KERNEL(called) { PAIR; if (t == 0) { put(b, 3); pass_on(a, n); put(out, 100); } SUM; }
KERNEL(dynamic) {
    __shared__ int a[64]; extern __shared__ int d[]; extern __shared__ float same[];
    int t = threadIdx.x; a[t] = t; d[t] = t; __syncthreads();
    if (t == 0) same[n] = 1;
    __syncthreads(); out[t] = a[63 - t] + d[63 - t];
}
template <class T, int N> __device__ void tiles(int* out, int n) {
    __shared__ T left[N][8], right[N][8];
    int t = threadIdx.x; left[t / 8][t % 8] = t; right[t / 8][t % 8] = t; __syncthreads();
    if (t == 0) left[n][3] = 1;
    __syncthreads(); out[t] = left[t % 8][t / 8] + right[t % 8][t / 8];
}
KERNEL(rows) { tiles<short, 8>(out, n); }
struct Point { float x, y; char tag; };
KERNEL(structs) {
    __shared__ Point from[64], into[64];
    int t = threadIdx.x; from[t] = {1, 2, 3}; into[t] = {4, 5, 6}; __syncthreads();
    out[t] = from[n].y + into[63 - t].x;
}
__device__ int table[16], other[16];
KERNEL(variable) { if (threadIdx.x == 0) { table[n] = 7; out[0] = other[n / 2]; } }
__constant__ int weights[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, biases[9] = {1};
KERNEL(constant) { out[threadIdx.x] = weights[n] + biases[threadIdx.x % 9]; }
KERNEL(literal) {
    const short primes[40] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71,
        73, 79, 83, 89, 97, 101, 103, 107, 109, 113, 127, 131, 137, 139, 149, 151, 157, 163, 167, 173};
    out[threadIdx.x] = primes[n + threadIdx.x % 2];
}
#define PRIVATE(N) int p[N], q[N]; for (int i = 0; i < N; i++) { p[i] = out[i]; q[i] = out[2 * i + 1]; }
#define BOTH(N) p[(threadIdx.x + n) % N] + q[(threadIdx.x + n) % N]
#define DONE(sum) int all = sum; __syncthreads(); out[threadIdx.x] = all
KERNEL(scratch) { PRIVATE(80); p[n] = 5; DONE(BOTH(80)); }
__device__ __noinline__ int framed(int* out, int n) { PRIVATE(80); put(q, 1); put(p, n); return BOTH(80); }
KERNEL(frame) { int own[50] = {}; put(own, 49); DONE(framed(out, n) + own[threadIdx.x % 50]); }
KERNEL(register_write) { PRIVATE(24); p[n] = 5; DONE(BOTH(24)); }
KERNEL(register_read) { PRIVATE(6); DONE(p[n]); }
KERNEL(register_lanes) { PRIVATE(8); DONE(p[n + threadIdx.x % 2]); }
KERNEL(register_lanes_write) { PRIVATE(4); p[n + threadIdx.x % 2] = 1; DONE(p[0] + p[1] * p[2] - p[3]); }
__global__ void __launch_bounds__(64) moved(int* out, int n) {
    Point p[7];
    for (int i = 0; i < 7; i++) p[i] = {float(out[i]), 1, 2};
    if (threadIdx.x == 3) p[n].x = 1;
    DONE(p[threadIdx.x % 7].x + p[n % 7].tag);
}

KERNEL(dropped) { PAIR; int ahead = *(volatile int*)&a[t + n]; out[t] = t + n < 64 ? ahead : 0; SUM; }
KERNEL(guarded) { PRIVATE(8); int i = threadIdx.x + n; if (i < 8) p[i] = 1; DONE(i < 8 ? q[i] + p[n] : 0); }
KERNEL(neighbours) {
    __shared__ int x, y, low[1], high[1]; __shared__ char flags[3];
    int t = threadIdx.x, w = t / 64 + n;
    if (t == 0) { x = n; y = n + 1; low[w] = 1; high[w] = 2; flags[0] = flags[1] = flags[2] = n; }
    __syncthreads();
    if (t == 0) __hip_atomic_fetch_add(&flags[2 + n], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    __syncthreads(); out[t] = x * y + low[w] * high[w] + flags[t % 3];
}
KERNEL(slots) {
    int sum = 0;
    { int large[90]; for (int i = 0; i < 90; i++) large[(i + n) % 90] = out[i]; sum += large[threadIdx.x]; }
    { int small[70]; for (int i = 0; i < 70; i++) small[(i + n) % 70] = out[i]; sum += small[threadIdx.x]; }
    DONE(sum);
}
KERNEL(difference) { PAIR; out[t] = a[(b - a) + t + n]; SUM; }
KERNEL(mixed) { PAIR; int* p = t % 3 == n ? a : t % 3 == 1 ? table : out + 200; out[t] = p[t % 16]; SUM; }
__device__ __noinline__ int descend(int* above, int depth) {
    int own[40];
    for (int i = 0; i < 40; i++) own[i] = above[i] + 1;
    return (depth ? descend(own, depth - 1) : 0) + own[depth] + above[39];
}
__constant__ int factor;
KERNEL(starts_with_a_variable) { int first = factor; out[threadIdx.x] = first * n; }
KERNEL(recursive) { DONE(descend(out, n + 2)); }
__device__ void (*const putters[2])(int*, int) = {put, pass_on};
KERNEL(indirect) { PAIR; if (t == 0) { put(a, 1); putters[n](b, 2); } SUM; }
"""
OVERRUNS = {  # A right and a wrong n, and what the finding says.
    "write": (63, 64, r"4-byte write at a\[64\], which has 64 elements; it lands in b\[0\]"),
    "underrun": (0, -1, r"write at b\[-1\], which has 64 elements; it lands in a\[63\]"),
    "far_read": (62, 150, r"read at a\[150\], which has 64 elements; the value reaches an output"),
    "atomic": (63, 70, r"atomic at b\[70\]"),
    "stencil": (63, 64, r"read at a\[64\]"),
    "merged": (63, 64, r"write at a\[80\].* b\[0\]"),
    "selected": (63, 64, r"write at b\[64\]"),
    "walk": (64, 65, r"write at a\[64\]"),
    "copied_in": (64, 65, r"write at a\[64\]"),
    "copied_out": (64, 65, r"read at a\[64\]"),
    "filled": (64, 65, r"write at b\[64\]"),
    "shifted": (63, 64, r"write at a\[64\]"),
    "called": (63, 64, r"write at a\[64\]"),
    "dynamic": (63, -1, r"write at same\[-1\], before its start; it lands in a\[63\]"),
    "rows": (7, 8, r"2-byte write at left\[8\]\[3\], which has 8 x 8 elements; it lands in right\[0\]\[3\]"),
    "structs": (63, 64, r"read at from\[64\]"),
    "variable": (15, 16, r"write at table\[16\], which has 16 elements"),
    "constant": (8, 9, r"read at weights\[9\], which has 9 elements"),
    "literal": (38, 39, r"read at primes\[40\], which has 40 elements"),
    "scratch": (79, 80, r"p\[80\], which has 80 elements"),
    "frame": (79, 80, r"write at p\[80\], which has 80 elements"),
    "register_write": (23, 24, r"write at p\[24\], which has 24 elements"),
    "register_read": (5, 6, r"read at (p\[6\], which has|element 6 of an array of) 6 elements"),
    "register_lanes": (6, 7, r"read at (p\[8\], which has|element 8 of an array of) 8 elements"),
    "register_lanes_write": (2, 3, r"write at p\[4\], which has 4 elements"),
    "moved": (6, 7, r"write at p\[7\], which has 7 elements"),
}
CORRECT = (
    *("dropped", "guarded", "neighbours", "slots", "difference", "mixed", "recursive", "indirect"),
    *("starts_with_a_variable", "two_copies"),
)
BUILDS = [(RDNA1, 3), (CDNA3, 3), (RDNA3, 0)]
BUILDS += [pytest.param(RDNA4, 3, marks=pytest.mark.thorough)]


def launch(name, chip=RDNA1, level=3):
    return hip(SOURCE, chip, level)[name][1, 64, 256 if name == "dynamic" else 0]


@pytest.mark.parametrize(("chip", "level"), BUILDS)
@pytest.mark.parametrize("name", OVERRUNS)
def test_an_overrun_is_reported_and_its_twin_is_not(name, chip, level):
    right, wrong, words = OVERRUNS[name]
    assert launch(name, chip, level).check(ints(256), right) == []
    finding = only(launch(name, chip, level).check(ints(256), wrong), "out-of-bounds")
    assert re.search(words, finding.message), finding.message


@pytest.mark.parametrize(("chip", "level"), BUILDS)
@pytest.mark.parametrize("name", CORRECT)
def test_what_only_looks_like_an_overrun_is_clean(name, chip, level):
    assert launch(name, chip, level).check(ints(256), int(name == "dropped")) == []


def test_fast_math_leaves_nothing_unchecked():
    """It lets the code generator fuse what the module does not mark, here within the library's powf."""
    source = """__global__ void k(float* out, int n) {
        __shared__ float a[64], b[64];
        int t = threadIdx.x; a[t] = t; b[t] = out[t]; __syncthreads();
        out[t] = exp2f(a[63 - t + n] * b[63 - t]) + powf(a[t], b[t]);
    }"""
    program = device(CDNA3).compile(source, lang="hip", flags=["-ffast-math"])
    assert program["k"][1, 64].check(np.ones(64, np.float32), 0) == []
    assert "a[64]" in only(program["k"][1, 64].check(np.ones(64, np.float32), 1), "out-of-bounds").message


@pytest.mark.parametrize(
    "assembly",
    [
        '"v_mov_b32 %0, %1" : "=v"(out[t]) : "v"(a[t + n])',
        r'"1: global_load_b32 %0, %1, off\n\ts_waitcnt vmcnt(0)" : "=v"(out[t]) : "v"(out + 64 + a[t + n])',
        r'".rept 2\nds_nop\n.endr\nv_mov_b32 %0, %1" : "=v"(b[t]) : "v"(a[t + n])); out[t] = (b[t]',
    ],
)
def test_inline_assembly_leaves_nothing_unchecked(assembly):
    source = f"""__global__ void k(int* out, int n) {{
        __shared__ int a[64], b[64];
        int t = threadIdx.x; a[t] = b[t] = t; __syncthreads();
        asm volatile({assembly});
        __syncthreads(); out[128 + t] = b[63 - t];
    }}"""
    launch = hip(source, RDNA3)["k"][1, 64]
    found = launch.check(ints(256), 0)
    assert (found, found.unchecked) == ([], ())
    assert "a[64]" in launch.check(ints(256), 1)[0].message
