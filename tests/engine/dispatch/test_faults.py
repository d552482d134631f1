"""A kernel that goes wrong gets an error that says where, and harms nothing."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import wavetank as wt

SOURCE = """__global__ void copy(float* out, const float* in, int shift) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i + shift];
  out[i] = value;
}
__global__ void shared(int* out, int index) {
  __shared__ int tile[64];
  tile[threadIdx.x + index] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x];
}
__device__ __noinline__ int forever(int n) { volatile int frame[8] = {n}; return forever(n + 1) + frame[1]; }
__global__ void recurse(int* out) { *out = forever(0); }
__global__ void spin(volatile int* flag) { while (!*flag) {} }
__global__ void count(int* counts, int index) { atomicAdd((int*)((char*)counts + index), 1); }
__global__ void call(void (*function)()) { function(); }
"""


@pytest.fixture(scope="module")
def module():
    return wt.Device().compile(SOURCE, lang="hip")


def assembled(body, vgprs=8):
    source = f"""
    .text
    .globl k
    .p2align 8
    k: {body}
    .rodata
    .p2align 6
    .amdhsa_kernel k
      .amdhsa_next_free_vgpr {vgprs}
      .amdhsa_next_free_sgpr 8
    .end_amdhsa_kernel"""
    return wt.Device().compile(source, lang="asm")["k"][1, 32]


def test_only_tensiles_address_may_lie_outside_lds(module):
    launch, out = module["shared"][1, 64], np.ones(64, np.int32)
    launch(out, 0xF00000 // 4)
    assert not out.any()
    assert launch.profile(out, 0xF00000 // 4).counters["lds_bytes_written"] == 0
    assert "out-of-bounds" not in [each.kind for each in launch.check(out, 0xF00000 // 4)]
    for index in (0xF00000 // 4 - 1, 0x1000000 // 4 - 63):
        with pytest.raises(wt.KernelFault, match="of LDS"):
            launch(out, index)


def test_a_write_past_the_end_names_buffer_offset_work_item_and_line(module):
    memory = np.full(256, -1, np.float32)
    with pytest.raises(wt.KernelFault) as caught:
        module["copy"][2, 64](memory[:100], np.ones(128, np.float32), 0)
    fault = caught.value
    assert (fault.buffer, fault.offset, fault.source) == ("argument 'out'", 400, "source.hip:4")
    assert (fault.workgroup, fault.work_item) == ((1, 0, 0), (36, 0, 0))
    for words in ("write", "'out'", "offset 400", "element 100 of 100", "(100, 0, 0)", "out[i] = value;"):
        assert words in str(fault)
    assert (memory[100:] == -1).all()


@pytest.mark.parametrize(("shift", "offset"), [(-1, -4), (1, 256), (2**30, 2**32), (-(2**31), -(2**33))])
def test_a_read_outside_is_charged_to_its_buffer(module, shift, offset):
    with pytest.raises(wt.KernelFault, match="read") as caught:
        module["copy"][1, 64](np.zeros(64, np.float32), np.zeros(64, np.float32), shift)
    assert (caught.value.buffer, caught.value.offset) == ("argument 'in'", offset)


def test_the_device_works_after_a_fault(module):
    data, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    with pytest.raises(wt.KernelFault, match="null"):
        module["copy"][1, 64](None, data, 0)
    module["copy"][1, 64](out, data, 0)
    np.testing.assert_array_equal(out, data)


def test_a_read_only_array_is_never_written(module):
    frozen = np.frombuffer(bytes(256), np.float32)
    with pytest.raises(wt.KernelFault, match="read-only"):
        module["copy"][1, 64](frozen, np.ones(64, np.float32), 0)
    assert not frozen.any()


def test_a_freed_device_array_is_gone(module):
    address = np.uint64(module.device.zeros(64).address)
    with pytest.raises(wt.KernelFault, match="out-of-bounds"):
        module["copy"][1, 64](address, np.ones(64, np.float32), 0)


@pytest.mark.parametrize(
    ("kernel", "arguments", "words"),
    [
        ("shared", [1], "write at offset 256 of LDS, which has 256 bytes"),
        ("shared", [-1], "write at offset -4 of LDS"),
        ("recurse", [], "of scratch.*stack_bytes"),
        ("count", [2], "misaligned"),
        ("count", [256], "write at offset 256 of argument 'counts'"),
    ],
)
def test_other_memory(module, kernel, arguments, words):
    with pytest.raises(wt.KernelFault, match=words):
        module[kernel][1, 64](np.zeros(64, np.int32), *arguments)


def test_a_wild_call(module):
    with pytest.raises(wt.KernelFault, match="jump to 0x1234"):
        module["call"][1, 1](np.uint64(0x1234))


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (".long 0xffffffff", wt.UnsupportedInstruction, "ff ff ff ff"),
        ("ds_add_u32 v0, v1 gds", wt.UnsupportedInstruction, r"(?s)GDS.*ds_add_u32 v0, v1 gds"),
        ("s_trap 3", wt.UnsupportedInstruction, "trap handler"),
        ("s_trap 2", wt.KernelFault, "trapped"),
        ("s_nop 0", wt.KernelFault, "s_endpgm"),
        ("s_branch 30000", wt.KernelFault, "outside the code"),
        ("v_mov_b32 v8, 0", wt.KernelFault, "uses v8.*allocates 8 VGPRs"),
    ],
)
def test_code_that_cannot_run(body, error, words):
    with pytest.raises(error, match=words):
        assembled(body)()


def test_an_unknown_instruction_is_an_error_only_where_a_wave_reaches_it():
    launch = assembled("s_cmp_eq_u32 0, 0\n s_cbranch_scc1 end\n .long 0xffffffff\n end: s_endpgm")
    assert launch().instructions == 3


def test_the_budget_is_exact():
    launch = assembled("s_nop 0\n s_nop 0\n s_endpgm")
    launch.device.instruction_budget = 3
    assert launch().instructions == 3
    launch.device.instruction_budget = 2
    with pytest.raises(wt.BudgetExceeded, match="budget of 2"):
        launch()


def test_the_budget_names_the_endless_loop():
    launch = wt.Device(instruction_budget=1e5).compile(SOURCE, lang="hip")["spin"][4, 64]
    with pytest.raises(wt.BudgetExceeded, match=r"while \(!\*flag\)"):
        launch(np.zeros(1, np.int32))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("method", ["__call__", "profile"])
def test_ctrl_c_stops_an_endless_kernel_and_the_device_goes_on(method):
    script = f"""
import signal, numpy as np, wavetank as wt
signal.signal(signal.SIGINT, signal.default_int_handler)
run = wt.Device().compile({SOURCE!r}, lang="hip")["spin"][4, 64].{method}
run(np.ones(1, np.int32))
try:
    print("started", flush=True)
    run(np.zeros(1, np.int32))
except KeyboardInterrupt:
    print(run(np.ones(1, np.int32)).instructions > 0)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "True\n"
        finally:
            process.kill()
