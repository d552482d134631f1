"""What a kernel finds when it starts, on every target."""

import numpy as np
import pytest

import wavetank as wt
from wavetank import chips

everywhere = pytest.mark.parametrize("device", chips.presets())

IDS = """
__global__ void ids(unsigned* out) {
  unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned* row = out + 6 * (group * blockDim.x * blockDim.y * blockDim.z + item);
  row[0] = blockIdx.z; row[1] = blockIdx.y; row[2] = blockIdx.x;
  row[3] = threadIdx.z; row[4] = threadIdx.y; row[5] = threadIdx.x;
}"""

MEMORY_KINDS = """
__constant__ int factors[4] = {1, 2, 3, 4};
__device__ int calls;
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*table[2])(int) = {twice, negated};
__device__ __noinline__ int depth(int n) {
  volatile int frame[3] = {n};
  return n ? depth(n - 1) + frame[0] : 0;
}
__device__ __noinline__ void bump(int* anywhere) { *anywhere += 100; }

__global__ void kinds(int* out) {
  __shared__ int fixed[70];
  extern __shared__ int dynamic[];
  int t = threadIdx.x, own[3] = {t, t, t};
  fixed[t] = t; dynamic[t] = 2 * t; out[t] = 3 * t;
  bump(t % 4 == 0 ? &fixed[t] : t % 4 == 1 ? &dynamic[t] : t % 4 == 2 ? &out[t] : &own[t % 3]);
  __syncthreads();
  atomicAdd(&calls, 1);
  out[t] += fixed[69 - t] + dynamic[69 - t] + own[t % 3] + factors[t % 4] * table[t % 2](depth(t % 9));
}"""


@everywhere
@pytest.mark.parametrize("version", [4, 6])
def test_ids_in_three_dimensions(device, version):
    module = wt.Device(device).compile(IDS, lang="hip", flags=[f"-mcode-object-version={version}"])
    out = np.zeros((2, 3, 2, 3, 5, 7, 6), np.uint32)
    module["ids"][(2, 3, 2), (7, 5, 3)](out)
    np.testing.assert_array_equal(out, np.moveaxis(np.indices(out.shape[:-1]), 0, -1))


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize(("device", "wave"), [("rx5700xt", 64), *((name, None) for name in chips.presets())])
def test_calls_stack_variables_and_generic_pointers(device, wave, level):
    module = wt.Device(device).compile(MEMORY_KINDS, lang="hip", wave=wave, flags=[level])
    out, t = np.zeros(70, np.int32), np.arange(70)
    module.write("factors", [5, 6, 7, 8])
    module["kinds"][1, 70, 280](out)
    fixed, dynamic, in_memory, own = (scale * t + 100 * (t % 4 == n) for n, scale in enumerate((1, 2, 3, 1)))
    depth = (t % 9) * (t % 9 + 1) // 2
    called = (5 + t % 4) * np.where(t % 2, -depth, 2 * depth)
    np.testing.assert_array_equal(out, in_memory + fixed[::-1] + dynamic[::-1] + own + called)
    assert module.read("calls") == 70


@pytest.mark.parametrize("device", ["mi210", "mi300x"])
def test_preloaded_arguments(device):
    source = "__global__ void k(long* out, int a, long b, short c) { *out = a * b + c; }"
    module = wt.Device(device).compile(
        source, lang="hip", flags=["-mllvm", "-amdgpu-kernarg-preload-count=4"]
    )
    assert module["k"].info.descriptor.preload_dwords
    out = np.zeros(1, np.int64)
    module["k"][1, 1](out, -3, 1 << 40, 7)
    assert out[0] == -3 * 2**40 + 7


@everywhere
@pytest.mark.usefixtures("libraries")
def test_global_offset_and_partial_groups(device):
    source = """
    kernel void k(global int4* out) {
      size_t place = (get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - 100;
      out[place] = (int4)(get_global_id(1), get_local_size(0), get_local_size(1), get_num_groups(0));
    }"""
    module = wt.Device(device).compile(source, lang="opencl", flags=["-cl-std=CL2.0"])
    out = np.zeros((5, 21, 4), np.int32)
    module["k"].ndrange((21, 5), (16, 3), offset=(100, 7))(out)
    y, x = np.indices((5, 21))
    expected = np.stack([7 + y, np.where(x < 16, 16, 5), np.where(y < 3, 3, 2), np.full_like(x, 2)], -1)
    np.testing.assert_array_equal(out, expected)


@everywhere
@pytest.mark.usefixtures("libraries")
def test_local_arguments_vectors_and_structs(device):
    source = """
    typedef struct { char tag; double weight; short pair[2]; } Item;
    kernel void k(global double* out, local char* small, local double* wide, float3 v, Item item) {
      local int fixed[3];
      int t = get_local_id(0);
      small[t] = t; wide[t] = 10 * t; fixed[t] = 100 * t;
      barrier(CLK_LOCAL_MEM_FENCE);
      out[t] = small[2 - t] + wide[2 - t] + fixed[2 - t] + v.x * v.z + item.tag * item.weight + item.pair[1];
    }"""
    out = np.zeros(3)
    launch = wt.Device(device).compile(source, lang="opencl")["k"][1, 3]
    launch(out, wt.Local(3), wt.Local(24), (2, 0, 0.25), {"tag": -2, "weight": 1.5, "pair": (0, 1000)})
    assert out.tolist() == [111 * t + 0.5 - 3 + 1000 for t in (2, 1, 0)]


def test_a_near_relative_runs_through_a_chip_file(tmp_path):
    (tmp_path / "vii.toml").write_text('base = "vega64"\ntarget = "gfx906"\n')
    source = "__global__ void k(int* x) { x[0] = __builtin_amdgcn_sdot4(x[0], x[1], x[2], false); }"
    x = np.array([0x01FF0203, 0x05060708, 1000], np.int32)
    wt.Device(tmp_path / "vii.toml").compile(source, lang="hip")["k"][1, 1](x)
    assert x[0] == 1 * 5 - 1 * 6 + 2 * 7 + 3 * 8 + 1000
