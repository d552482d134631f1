"""Device memory that nothing has written."""

import resource

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sanitizer.rig import CDNA2, RDNA1, WAIT, assemble, check, device, hip, ints, only
from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation, Written

SOURCE = """
#define KERNEL extern "C" __global__ void
KERNEL set_bytes(unsigned char* x, int skipped) { if (threadIdx.x != skipped) x[threadIdx.x] = 0xFF; }
KERNEL use_bytes(const unsigned char* x, int* out) { out[threadIdx.x] = 2 * x[threadIdx.x]; }
KERNEL set_halves(_Float16* x, int skipped) { if (threadIdx.x != skipped) x[threadIdx.x] = 1; }
KERNEL use_halves(const _Float16* x, int* out) { out[threadIdx.x] = x[threadIdx.x]; }
KERNEL set(int* x, int value) { x[threadIdx.x] = value; }
KERNEL use(const int* x, int* out) { out[threadIdx.x] = x[threadIdx.x] / 2; }
KERNEL count(int* x) { atomicAdd(x, 1); }
KERNEL replace(int* x) { atomicExch(x + threadIdx.x, 1); }
"""
FILLING = written.BLANK - 2**32


def launch(name):
    return hip(SOURCE)[name][1, 32]


@pytest.mark.parametrize("skipped", [0, 13, 30])
def test_one_byte(skipped):
    array = device(RDNA1).empty(31 + 1, np.uint8)
    assert launch("set_bytes").check(array, skipped) == []
    found = only(launch("use_bytes").check(array, ints(32)), "uninitialized")
    assert (found.offset, found.count) == (skipped, 1)
    assert launch("set_bytes").check(array, -1) == launch("use_bytes").check(array, ints(32)) == []


def test_a_half_that_an_unchecked_launch_left_out():
    array = device(RDNA1).empty(32, np.float16)
    launch("set_halves")(array, 7)
    assert only(launch("use_halves").check(array, ints(32)), "uninitialized").offset == 14


def test_data_that_equals_the_filling():
    by_host, by_kernel = (device(RDNA1).empty(32, np.int32) for _ in range(2))
    by_host.write(FILLING)
    assert launch("set").check(by_kernel, FILLING) == []
    assert launch("use").check(by_host, ints(32)) == launch("use").check(by_kernel, ints(32)) == []


def test_atomics():
    array = device(RDNA1).empty(32, np.int32)
    assert only(launch("count").check(array), "uninitialized").count == 1
    assert launch("replace").check(array) == launch("use").check(array, ints(32)) == []


def test_a_large_array_costs_only_what_is_touched():
    launch("set").check(ints(32), 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    array = device(RDNA1).empty(1 << 30, np.int32)
    only(launch("use").check(array, ints(32)), "uninitialized")
    assert launch("set").check(array, 6) == launch("use").check(array, ints(32)) == []
    assert array.allocation.data[[31, 32, 1 << 29, -1]].tolist() == [6, FILLING, FILLING, FILLING]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 256 << 10


def test_a_swizzled_buffer():
    """Each lane's two dwords lie 64 dwords apart."""
    descriptor = "s_or_b32 s1, s1, 0x80080000; s_mov_b32 s2, 64; s_mov_b32 s3, 0x627fac; s_nop 4"
    store, load, race = assemble(
        CDNA2,
        f"{descriptor}; buffer_store_dwordx2 v[0:1], v0, s[0:3], 0 idxen",
        f"global_load_dword v2, v1, s[0:1] offset:256; {WAIT}; global_store_dword v1, v2, s[0:1]",
        f"{descriptor}; v_and_b32 v2, 63, v0; buffer_store_dwordx2 v[0:1], v2, s[0:3], 0 idxen",
    )
    array = device(CDNA2).empty(1024, np.int32)
    assert check(store, 32, data=array) == check(load, 32, data=array) == []
    assert only(check(load, 33, data=array), "uninitialized").offset == 256 + 4 * 32
    only(check(race, 128), "race")


_SPANS = st.tuples(st.booleans(), st.integers(0, 40), st.integers(0, 40), st.integers(0, 20))


@given(st.lists(_SPANS, max_size=8))
@settings(derandomize=True, max_examples=60, deadline=None)
def test_marks_and_overlapping_copies_agree_with_a_list(steps):
    allocation, model = Allocation("x", np.zeros(61, np.uint8), 0, 0, written=Written(61)), [True] * 61
    for is_copy, to, source, size in steps:
        if is_copy:
            written.copy(allocation, to, allocation, source, size)
        else:
            written.mark(allocation, to, size)
        model[to : to + size] = model[source : source + size] if is_copy else [False] * size
    assert written.unwritten(allocation, 3, 58).tolist() == model[3:]
