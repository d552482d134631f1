"""Where a session allows it, a read past an allocation works up to the end of its page, as on a card."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from wavetank.engine import runner
from wavetank.engine.memory.overreads import Overreads

SOURCE = """typedef int Descriptor __attribute__((ext_vector_type(4)));
#define KERNEL(name) extern "C" __global__ void name(int* out, int* in, int at)
KERNEL(global) { out[threadIdx.x] = in[threadIdx.x + at]; }
KERNEL(flat) {
  int value;
  asm volatile("flat_load_dword %0, %1\\ns_waitcnt 0" : "=v"(value) : "v"(in + threadIdx.x + at));
  out[threadIdx.x] = value;
}
KERNEL(buffer) {
  Descriptor all = {int(long(in)), int(long(in) >> 32), -1, 0x20000};
  int value, offset = 4 * (threadIdx.x + at);
  asm volatile("buffer_load_dword %0, %1, %2, 0 offen\\ns_waitcnt 0" : "=v"(value) : "v"(offset), "s"(all));
  out[threadIdx.x] = value;
}
KERNEL(scalar) {
  for (int i = 0; i < 64; i++) {
    int value;
    asm volatile("s_load_dword %0, %1, 0\\ns_waitcnt 0" : "=s"(value) : "s"(in + i + at));
    if (threadIdx.x == i) out[i] = value;
  }
}
KERNEL(to_lds) {
  __shared__ volatile int tile[64];
  tile[threadIdx.x] = -1;
  asm volatile("s_waitcnt 0\\ns_mov_b32 m0, 0\\ns_nop 1\\nglobal_load_lds_dword %0, off\\ns_waitcnt 0"
               :: "v"(in + threadIdx.x + at) : "memory");
  out[threadIdx.x] = tile[threadIdx.x];
}
KERNEL(store) { in[threadIdx.x + at] = 1; }
KERNEL(atomic) { atomicAdd(in + threadIdx.x + at, 1); }
"""
READS = ["global", "flat", "buffer", "scalar", "to_lds"]
WAYS = {
    "run": lambda launch: launch,
    "profile": lambda launch: launch.profile,
    "sample": lambda launch: lambda *arguments: launch.profile(*arguments, sample=True),
}


def allowing(**options):
    gpu, notices = wt.Device("mi300x", **options), []
    gpu.gpu.overreads = Overreads(notices.append)
    return gpu, notices


def ones(count=1000):
    return np.ones(count, np.int32)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", READS)
def test_a_read_within_the_page_gives_zeros_and_one_notice(name, way):
    gpu, notices = allowing()
    launch, out = WAYS[way](gpu.compile(SOURCE, lang="hip")[name][1, 64]), np.full(64, -1, np.int32)
    launch(out, ones(), 936)
    assert out.all()
    assert not notices
    for _ in range(2):
        launch(out, ones(), 960)
        assert out.tolist() == [1] * 40 + [0] * 24
    assert len(notices) == 1
    assert f"{name} reads at offset 4000 of argument 'in', which has 4000 bytes" in notices[0]
    # A descriptor's own range check drops a negative offset.
    for data, at in [(ones(), 961), (ones(1024), 961), (ones(), 961 if name == "buffer" else -1)]:
        with pytest.raises(wt.KernelFault, match="out-of-bounds 4-byte read"):
            launch(out, data, at)


@pytest.mark.parametrize("name", READS)
def test_the_api_and_check_stay_exact(name):
    out = np.zeros(64, np.int32)
    with pytest.raises(wt.KernelFault, match="read at offset 4000"):
        wt.Device("mi300x").compile(SOURCE, lang="hip")[name][1, 64](out, ones(), 960)
    launch = allowing()[0].compile(SOURCE, lang="hip")[name][1, 64]
    launch(out, ones(), 960)
    found = [each for each in launch.check(out, ones(), 960) if each.kind == "out-of-bounds"]
    assert [(each.buffer, each.offset) for each in found] == [("argument 'in'", 4000)]


@pytest.mark.parametrize("name", ["store", "atomic"])
def test_writes_there_still_fault(name):
    module, out = allowing()[0].compile(SOURCE, lang="hip"), np.zeros(64, np.int32)
    module["global"][1, 64](out, ones(), 960)
    with pytest.raises(wt.KernelFault, match="write at offset 4000"):
        module[name][1, 64](out, ones(), 960)


def test_a_view_gives_its_arrays_values_and_no_other_host_memory():
    memory = np.arange(2000, dtype=np.int32)
    array = np.ctypeslib.as_array((ctypes.c_int32 * 40).from_address(memory.ctypes.data))
    out = np.zeros(64, np.int32)
    allowing()[0].compile(SOURCE, lang="hip")["global"][1, 64](out, array[:10], 0)
    assert out.tolist() == [*range(40)] + [0] * 24


def test_cycles_do_not_depend_on_the_notice_and_advice_can_run_again():
    gpu, _ = allowing()
    launch, profiles = gpu.compile(SOURCE, lang="hip")["global"][1, 64], []
    for _ in range(2):
        gpu.flush_caches()
        profiles.append(launch.profile(np.zeros(64, np.int32), ones(), 960))
    assert profiles[0].cycles == profiles[1].cycles
    assert profiles[0].instructions == profiles[1].instructions
    assert profiles[0].what_ifs


@pytest.mark.parametrize("jit", ["0", "always"])
def test_threads_and_the_jit(monkeypatch, jit):
    monkeypatch.setenv("WAVETANK_JIT", jit)
    gpu, notices = allowing(threads=3)
    launch = gpu.compile(Path(__file__).parents[1] / "tiers.hip")["in_place"][200, 64]
    for _ in range(2):
        out = np.ones(200 * 64, np.float32)
        launch(out, np.ones(out.size - 100, np.float32), 4000)
        assert out.tolist() == [3] * (out.size - 100) + [1] * 100
    assert len(notices) == 1
    assert (
        runner.history(launch.kernel.program).shared_launches == 1
    )  # The first launch went back to one thread for its notice.
