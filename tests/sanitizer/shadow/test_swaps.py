"""An atomic that is a loop of compare-and-swap races with plain accesses as any other does."""

import numpy as np
import pytest

from tests import thorough
from tests.sanitizer.rig import CDNA2, CDNA3, GCN, RDNA1, RDNA3, device, hip, ints, only

SOURCE = """
#include <hip/hip_fp16.h>
#define KERNEL extern "C" __global__ void
__device__ void raise_to(float* x, float value, int old) {
    for (int assumed = ~old; assumed != old;) {
        assumed = old;
        old = atomicCAS((int*)x, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
    }
}
#define USES(name, T, atomic) \\
    KERNEL name##_alone(T* x, int) { atomic; } \\
    KERNEL name##_cleared(T* x, int first) { if (blockIdx.x == first) atomic; else *x = 0; } \\
    KERNEL name##_read(T* x, int first) { if (blockIdx.x == first) atomic; else x[2] = *x; } \\
    KERNEL name##_in_lds(T* out, int first) { \\
        __shared__ T x[1]; \\
        *x = 0; \\
        __syncthreads(); \\
        if (threadIdx.x / 64 == first) atomic; else *x = 1; \\
        __syncthreads(); \\
        *out = *x; \\
    }
#define VALUE (2.0f + threadIdx.x)
USES(add, float, atomicAdd(x, VALUE))
USES(add_double, double, atomicAdd(x, VALUE))
USES(add_half, __half, unsafeAtomicAdd(x, __half(VALUE)))
USES(maximum, float, atomicMax(x, VALUE))
USES(by_hand, float, raise_to(x, VALUE, *(int*)x))
USES(by_hand_from_atomic, float, raise_to(x, VALUE, __atomic_load_n((int*)x, __ATOMIC_RELAXED)))
KERNEL look_first(float* x) { if (*x < VALUE) raise_to(x, VALUE, *(volatile int*)x); }
KERNEL insert(int* table, int first, int clears) {
    if (blockIdx.x != first) { if (clears) table[threadIdx.x] = 0; return; }
    for (int at = threadIdx.x; atomicCAS(table + at, 0, threadIdx.x + 1);) at = (at + 1) % 128;
}
KERNEL tried(int* x) {
    if (atomicCAS(x, 0, 1)) return;
    __threadfence();
    x[1 + threadIdx.x]++;
    __threadfence();
    *x = 0;
}
KERNEL handed(int* x, int first) {
    if (blockIdx.x == first) { x[1] = 7; __threadfence(); *x = 1; return; }
    while (atomicCAS(x, 1, 2) != 1) {}
    __threadfence();
    x[2] = x[1 + threadIdx.x];
}
KERNEL locked(int* x) {
    while (atomicCAS(x, 0, 1)) {}
    __threadfence();
    x[1 + threadIdx.x]++;
    __threadfence();
    *x = 0;
}
"""
TYPES = {"add_double": np.float64, "add_half": np.float16}
NAMES = ["add", "add_double", "add_half", "maximum", "by_hand", "by_hand_from_atomic"]
CHIPS = thorough.but_for([RDNA1, CDNA3], [RDNA1, GCN, RDNA3, CDNA2, CDNA3])


def kinds(kernel, grid, name, first):
    return {each.kind for each in kernel[grid].check(np.zeros(4, TYPES.get(name, np.float32)), first)}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", NAMES)
def test_it_races_with_a_store_or_a_load_in_either_order(chip, name):
    module = hip(SOURCE, chip)
    assert kinds(module[f"{name}_alone"], (4, 128), name, 0) == set()
    for first in (0, 1):
        assert kinds(module[f"{name}_cleared"], (2, 64), name, first) == {"race"}
        assert kinds(module[f"{name}_read"], (2, 64), name, first) == {"race"}
        assert kinds(module[f"{name}_in_lds"], (1, 128), name, first) == {"race"}


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("first", [0, 1])
def test_without_optimisation(name, first):
    module = device(RDNA1).compile(SOURCE, lang="hip", flags=["-O0"])
    assert kinds(module[f"{name}_alone"], (2, 64), name, 0) == set()
    assert kinds(module[f"{name}_cleared"], (2, 64), name, first) == {"race"}


@pytest.mark.parametrize("chip", CHIPS)
def test_a_look_before_the_swap_and_a_plain_store_that_unlocks_are_no_race(chip):
    module, x = hip(SOURCE, chip), ints(2)
    assert module["look_first"][4, 128].check(np.zeros(1, np.float32)) == []
    assert module["locked"][4, 1].check(x) == []
    assert x.tolist() == [0, 4]
    assert module["tried"][4, 1].check(x) == []
    assert module["handed"][2, 1].check(ints(3), 0) == module["handed"][2, 1].check(ints(3), 1) == []


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("first", [0, 1])
def test_clearing_a_hash_table_is_no_unlocking(chip, first):
    launch = hip(SOURCE, chip)["insert"][2, 64]
    assert launch.check(ints(128), first, 0) == []
    only(launch.check(ints(128), first, 1), "race")


def test_the_finding_names_the_atomic_and_the_store():
    finding = only(hip(SOURCE)["add_cleared"][2, 64].check(np.zeros(4, np.float32), 1), "race")
    assert {site.instruction.split()[0] for site in finding.sites} == {
        "global_atomic_cmpswap",
        "global_store_dword",
    }


REPEATED = """
#define USES(T) \\
    extern "C" __global__ void again_##T(T* x, int n) { \\
        for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(x + threadIdx.x, T(1)); \\
    } \\
    extern "C" __global__ void unwritten_##T(T* out, int shows) { \\
        __shared__ T sums[64]; \\
        atomicAdd(sums + threadIdx.x % 4, T(1)); \\
        __syncthreads(); \\
        if (shows) *out = sums[0]; \\
    }
USES(float)
USES(double)
extern "C" __global__ void unwritten_lock(int* out) {
    __shared__ int lock;
    if (atomicCAS(&lock, 0, 1) == 0) *out = 1;
}
extern "C" __global__ void unwritten_count(int* out) {
    __shared__ int count;
    int old = count;
    if (atomicCAS(&count, old, old + 1) == 0) *out = 1;
}
"""
FLOATS = [("float", np.float32), ("double", np.float64)]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("name", "dtype"), FLOATS)
def test_the_first_guess_of_a_swap_in_a_loop_is_no_poll(chip, name, dtype):
    x = np.zeros(64, dtype)
    assert hip(REPEATED, chip)[f"again_{name}"][4, 64].check(x, 3 * 64) == []
    assert x.tolist() == [4 * 3] * 64


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("name", "dtype"), FLOATS)
def test_a_sum_in_unwritten_lds_counts_only_once_it_is_used(chip, name, dtype):
    launch = hip(REPEATED, chip)[f"unwritten_{name}"][1, 64]
    assert launch.check(np.zeros(1, dtype), 0) == []
    only(launch.check(np.zeros(1, dtype), 1), "uninitialized")


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", ["lock", "count"])
def test_a_branch_on_what_a_swap_found_in_unwritten_lds_is_reported(chip, name):
    only(hip(REPEATED, chip)[f"unwritten_{name}"][1, 1].check(ints(1)), "uninitialized")
