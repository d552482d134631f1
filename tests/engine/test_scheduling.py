"""Waves and resident workgroups share time, so kernels that wait for each other finish."""

import numpy as np
import pytest

import wavetank as wt
from tests.semantics.kernels import assemble

SOURCE = """
// Each group waits for the one after it, which a scheduler that runs groups to their end would never start.
__global__ void backwards(int* turn, int* order) {
  if (threadIdx.x == 0) {
    while (atomicAdd(turn, 0) != gridDim.x - 1 - blockIdx.x) {}
    order[atomicAdd(turn, 1)] = blockIdx.x;
  }
}
__global__ void handshake(int* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) { while (!flag) {} *out = flag; }
  if (threadIdx.x == 128) flag = 42;
}
__global__ void early_exit(int* out) {
  __shared__ int values[64];
  if (threadIdx.x >= 64) return;
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = values[63 - threadIdx.x];
}
__global__ void timed(long* out) {
  long start = clock64();
  while (clock64() - start < 100000) {}
  *out = clock64() - start;
}
__global__ void racy(unsigned* value) {
  for (int i = 0; i < 3000; i++) *(volatile unsigned*)value = *(volatile unsigned*)value * 31 + blockIdx.x;
}
"""


@pytest.fixture(scope="module")
def module():
    return wt.Device(instruction_budget=10**8).compile(SOURCE, lang="hip")


def test_groups_that_wait_for_later_ones(module):
    order = np.zeros(12, np.int32)
    module["backwards"][12, 64](np.zeros(1, np.int32), order)
    assert order.tolist() == list(range(11, -1, -1))


def test_a_wave_that_waits_for_another_of_its_group(module):
    out = np.zeros(1, np.int32)
    module["handshake"][1, 192](out)
    assert out[0] == 42


def test_a_wave_that_has_ended_is_not_waited_for(module):
    out = np.zeros(64, np.int32)
    module["early_exit"][1, 256](out)
    assert out.tolist() == list(range(63, -1, -1))


def test_the_clock_advances(module):
    out = np.zeros(1, np.int64)
    module["timed"][1, 1](out)
    assert out[0] >= 100_000


def test_a_race_ends_the_same_way_before_and_after_translation(module):
    results = np.ones((2, 1), np.uint32)
    for value in results:
        module["racy"][5, 96](value)
    assert results[0] == results[1]


def test_a_load_to_lds_does_not_overtake_another_wave_s_earlier_read():
    """Each wave reads the other's half of LDS, and 20 instructions later loads its own, with no barrier."""
    lines = [
        "s_load_dwordx2 s[4:5], s[0:1], 0; v_lshlrev_b32 v0, 2, v0; v_xor_b32 v1, 256, v0",
        "ds_write_b32 v0, v0; v_readfirstlane_b32 s6, v0; s_waitcnt 0; s_barrier",
        "s_mov_b32 m0, s6; ds_read_b32 v2, v1",
        *["s_nop 0"] * 20,
        "global_load_lds_dword v0, s[4:5]; s_waitcnt 0; global_store_dword v0, v2, s[4:5]",
    ]
    data = np.full(128, 7, np.uint32)
    assemble("gfx950", "; ".join(lines), group_segment_fixed_size=512)[1, 128](data)
    assert data.tolist() == [4 * item ^ 256 for item in range(128)]
