"""Atomics on a byte or a half, which work on the whole dword."""

from contextlib import nullcontext

import numpy as np
import pytest

from tests.sanitizer.rig import CDNA3, RDNA1, device, hip, ints, only
from wavetank import KernelFault
from wavetank.frontends import testing

SOURCE = """
#include <hip/hip_fp16.h>
#define KERNEL extern "C" __global__ void
#define RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
KERNEL clear(unsigned short* x, int at) { x[at] = 0; }
KERNEL use(const unsigned short* x, int at, int* out) { *out = 3 * x[at]; }
KERNEL add(unsigned short* x, int at) { __hip_atomic_fetch_add(x + at, 1, RELAXED); }
KERNEL add_half(unsigned short* x, int at) { unsafeAtomicAdd((__half*)x + at, __half(1.0f)); }
KERNEL set_bit(unsigned short* x, int at) { __hip_atomic_fetch_or(x + at, 4, RELAXED); }
KERNEL clear_bit(unsigned short* x, int at) { __hip_atomic_fetch_and(x + at, 0xFFFB, RELAXED); }
KERNEL add_by_hand(unsigned short* x, int at) {
    unsigned *word = (unsigned*)x + at / 2, found = *word, expected;
    do expected = found, found = atomicCAS(word, expected, expected + (1 << 16 * (at & 1)));
    while (found != expected);
}
KERNEL in_lds(int at, int* out) {
    __shared__ unsigned short counts[2];
    if (threadIdx.x == 0) counts[at & 1] = 0;
    __syncthreads();
    __hip_atomic_fetch_add(counts + (at >> 1), 1, RELAXED);
    __syncthreads();
    if (threadIdx.x == 0) *out = counts[at >> 1];
}
KERNEL beside(int at, int* out) {
    __shared__ unsigned short first[32], second[32];
    first[threadIdx.x] = second[threadIdx.x] = 0;
    __syncthreads();
    __hip_atomic_fetch_add(first + at, 1, RELAXED);
    __hip_atomic_fetch_add(second + at - 30, 1, RELAXED);
    __syncthreads();
    out[threadIdx.x] = first[threadIdx.x] + second[threadIdx.x];
}
#define SIDE_BY_SIDE(name, T, atomic) \
    KERNEL name##_stored(T* x, int at, int first, int*) { if (blockIdx.x == first) atomic; else x[at] = 9; } \
    KERNEL name##_read(T* x, int at, int first, int* y) { if (blockIdx.x == first) atomic; else *y = x[at]; }
SIDE_BY_SIDE(add, unsigned short, __hip_atomic_fetch_add(x + 1 + threadIdx.x, 1, RELAXED))
SIDE_BY_SIDE(add_half, unsigned short, unsafeAtomicAdd((__half*)x + 1 + threadIdx.x, __half(1.0f)))
SIDE_BY_SIDE(set_bit, unsigned short, __hip_atomic_fetch_or(x + 1 + threadIdx.x, 4, RELAXED))
SIDE_BY_SIDE(add_byte, unsigned char, __hip_atomic_fetch_add(x + 1 + threadIdx.x, 1, RELAXED))
KERNEL stored_in_lds(int at, int first, int* out) {
    __shared__ unsigned short counts[2];
    if (threadIdx.x < 2) counts[threadIdx.x] = 0;
    __syncthreads();
    if (threadIdx.x == 64 * first) __hip_atomic_fetch_add(counts + blockIdx.x + 1, 1, RELAXED);
    if (threadIdx.x == 64 - 64 * first) counts[at] = 9;
    __syncthreads();
    if (threadIdx.x < 2) out[threadIdx.x] = counts[threadIdx.x];
}
KERNEL both_halves(unsigned short* x, int first, int* out) {
    if (blockIdx.x != first) *out = x[0];
    else for (int at = 0; at <= blockDim.x; at++) __hip_atomic_fetch_add(x + at, 1, RELAXED);
}
KERNEL idle(int* x, int first, char* out) {
    if (blockIdx.x == first) atomicOr(x, 4); else *x = 4;
    out[blockIdx.x] = 1;
}
KERNEL lock(unsigned short* x, int* out) { if (atomicCAS((int*)x, 0, 1) == 0) *out = 1; }
"""


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize("name", ["add", "add_half", "set_bit", "clear_bit"])
@pytest.mark.parametrize("at", [0, 1])
def test_an_atomic_on_a_half_neither_uses_nor_writes_its_neighbour(chip, name, at):
    module, array = hip(SOURCE, chip), device(chip).empty(2, np.uint16)
    assert module["clear"][1, 1].check(array, at) == module[name][2, 32].check(array, at) == []
    assert module["use"][1, 1].check(array, at, ints(1)) == []
    assert only(module["use"][1, 1].check(array, 1 - at, ints(1)), "uninitialized").offset == 2 - 2 * at
    assert {each.kind for each in module[name][2, 32].check(array, 1 - at)} == {"uninitialized"}


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
def test_an_atomic_on_a_half_in_lds(chip):
    in_lds, out = hip(SOURCE, chip)["in_lds"][1, 32], ints(1)
    assert in_lds.check(0b00, out) == in_lds.check(0b11, out) == []
    assert out[0] == 32
    assert {each.kind for each in in_lds.check(0b01, out)} == {"uninitialized"}


def test_an_atomic_on_a_half_stays_in_its_array():
    beside = hip(SOURCE)["beside"][1, 32]
    assert beside.check(31, ints(32)) == []
    assert "first[40]" in only(beside.check(40, ints(32)), "out-of-bounds").message


def test_a_lock_that_is_only_half_written():
    module, array = hip(SOURCE), device(RDNA1).empty(2, np.uint16)
    assert module["clear"][1, 1].check(array, 0) == []
    only(module["lock"][1, 1].check(array, ints(1)), "uninitialized")


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize(("name", "result"), [("add", 72), ("set_bit", 12), ("clear_bit", 8)])
def test_an_atomic_on_the_last_half_of_an_odd_number(chip, name, result):
    """Its dword reaches past the end."""
    launch = hip(SOURCE, chip)[name][2, 32]
    checked, plain = (np.full(3, 8, np.uint16) for _ in range(2))
    assert launch.check(checked, 2) == []
    launch(plain, 2)
    assert checked.tolist() == plain.tolist() == [8, 8, result]
    assert {each.kind for each in launch.check(checked, 3)} == {"out-of-bounds"}
    with pytest.raises(KernelFault, match="out-of-bounds"):
        launch(plain, 3)
    assert checked.tolist() == plain.tolist() == [8, 8, result]


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
def test_a_float_atomic_on_the_last_half(chip):
    launch, halves = hip(SOURCE, chip)["add_half"][2, 32], np.zeros(4, np.float16)
    assert launch.check(halves[:3].view(np.uint16), 2) == []
    assert {each.kind for each in launch.check(halves[:3].view(np.uint16), 3)} == {"out-of-bounds"}
    assert halves.tolist() == [0, 0, 64, 0]


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize("name", ["add", "add_half", "set_bit", "add_byte"])
@pytest.mark.parametrize("use", ["stored", "read"])
@pytest.mark.parametrize("first", [0, 1])
def test_an_atomic_races_with_its_own_element_and_not_with_its_neighbour(chip, name, use, first):
    launch = hip(SOURCE, chip)[f"{name}_{use}"][2, 1]
    dtype = np.uint8 if name == "add_byte" else np.uint16
    assert launch.check(np.zeros(4, dtype), 0, first, ints(1)) == []
    assert {each.kind for each in launch.check(np.zeros(4, dtype), 1, first, ints(1))} == {"race"}


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize("first", [0, 1])
def test_the_same_in_lds(chip, first):
    launch, out = hip(SOURCE, chip)["stored_in_lds"][1, 128], ints(2)
    assert launch.check(0, first, out) == []
    assert out.tolist() == [9, 1]
    assert {each.kind for each in launch.check(1, first, out)} == {"race"}


@pytest.mark.parametrize("first", [0, 1])
def test_an_atomic_on_the_neighbour_hides_no_race(first):
    only(hip(SOURCE)["both_halves"][2, 1].check(np.zeros(2, np.uint16), first, ints(1)), "race")


@pytest.mark.parametrize("first", [0, 1])
def test_an_atomic_that_changes_nothing_still_races_with_a_store_of_its_dword(first):
    only(hip(SOURCE)["idle"][2, 1].check(np.full(1, 4, np.int32), first, np.zeros(2, np.int8)), "race")


@pytest.mark.parametrize("chip", [RDNA1, CDNA3])
@pytest.mark.parametrize("name", ["add", "add_half", "set_bit", "clear_bit", "add_by_hand"])
@pytest.mark.parametrize("other", ["clear", "use"])
@pytest.mark.parametrize("at", [0, 1])
def test_in_another_stream_too_it_races_only_with_its_own_element(chip, name, other, at):
    gpu, module = device(chip), hip(SOURCE, chip)
    array, out = gpu.array(np.full(2, 4 * (name == "clear_bit"), np.uint16)), gpu.zeros(1, np.int32)
    first, second = gpu.stream(timed=False), gpu.stream(timed=False)
    with pytest.raises(testing.Failure, match="race") if at else nullcontext(), testing.no_findings():
        first.launch(module[name][2, 32], array, 1)
        second.launch(module[other][1, 1], array, at, *[out] * (other == "use"))
        gpu.clock.synchronize()
