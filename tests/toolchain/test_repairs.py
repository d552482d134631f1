"""Correct source from which plain LLVM 22 makes wrong code."""

import re
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from wavetank import isa, toolchain
from wavetank.toolchain import repairs

BODY = """
    int t = ID, active = 128;
    sums[t] = t;
    BARRIER;
    for (int r = 0; r < rounds; r++, active /= 2) {
        BARRIER;
        if (t < active) sums[t] += sums[t + active];
    }
    BARRIER;
    out[t] = sums[0];
}
"""
HIP = 'extern "C" __global__ void halve(int* out, int rounds) {\n__shared__ int sums[256];' + BODY
HIP = HIP.replace("ID", "threadIdx.x").replace("BARRIER", "__syncthreads()")
IN_GLOBAL = HIP.replace("__shared__ int sums[256]", "int* sums = out + 256")
OPENCL = "kernel void halve(global int* out, int rounds) {\nlocal int sums[256];" + BODY
OPENCL = OPENCL.replace("ID", "get_local_id(0)").replace("BARRIER", "barrier(CLK_LOCAL_MEM_FENCE)")
BARE = HIP.replace("        __syncthreads()", "        __builtin_amdgcn_s_barrier()")


def check(module):
    out = np.zeros(512, np.int32)
    findings = list(module["halve"][1, 256].check(out, np.int32(8)))
    assert findings or out[:256].tolist() == [255 * 256 // 2] * 256
    return findings


def instructions(code, wave=None):
    (kernel,) = code.kernels.values()
    (span,) = code.code
    return isa.disassemble(code.image(0)[kernel.entry : span.stop], code.target, kernel.descriptor.wave)


@pytest.fixture
def unmended(monkeypatch, tmp_path):
    """Compiles as plain clang 22 does."""

    def compile(text, target, **options):
        with monkeypatch.context() as patch:
            patch.setenv("WAVETANK_CACHE", str(tmp_path))
            patch.setattr(repairs.Audit, "run", lambda _, generate: generate([], []))
            return toolchain.compile(text, target=target, lang="hip", **options)

    return compile


@pytest.mark.parametrize(
    ("chip", "options"),
    [
        *((chip, {}) for chip in ("rx590", "vega64", "rx5700xt", "rx6900xt", "rx7900xtx", "mi210", "mi300x")),
        *((chip, {}) for chip in ("mi100", "mi355x", "radeon8060s", "rx9070xt")),
        ("rx9070xt", {"wave": 64, "cu_mode": True}),
        ("rx7900xtx", {"wave": 64, "cu_mode": True}),
        ("rx5700xt", {"flags": ["-O1", "-g"]}),
    ],
)
def test_a_barrier_in_a_loop_waits_for_the_last_rounds_lds_writes(chip, options):
    assert check(wt.Device(chip).compile(HIP, lang="hip", **options)) == []


@pytest.mark.parametrize("chip", ["rx5700xt", "rx7900xtx", "rx9070xt"])
def test_and_for_its_stores_where_a_workgroup_spans_two_cus(chip):
    assert check(wt.Device(chip).compile(IN_GLOBAL, lang="hip")) == []


def test_opencl_too(libraries):
    assert check(wt.Device().compile(OPENCL, lang="opencl")) == []


def test_a_barrier_with_no_fence_is_still_the_authors_bug():
    (finding,) = check(wt.Device().compile(BARE, lang="hip"))
    assert finding.kind == "race" and "compiler" not in str(finding)


@pytest.mark.parametrize(
    ("target", "wait"),
    [
        *((each, "s_waitcnt lgkmcnt(0)") for each in ("gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1151")),
        ("gfx1201", "s_wait_dscnt 0x0"),
    ],
)
def test_nothing_changes_but_the_wait(unmended, target, wait):
    def plain(code):  # Branches span the new instruction, and padding gives way to it.
        lines = (re.sub(r"^(s_c?branch\w*) .*", r"\1", line) for line in instructions(code))
        return [line for line in lines if not line.startswith(("s_code_end", "s_nop"))]

    ours, theirs = plain(toolchain.compile(HIP, target=target, lang="hip")), plain(unmended(HIP, target))
    place = next(number for number, pair in enumerate(zip(ours, theirs, strict=False)) if len(set(pair)) > 1)
    assert ours == [*theirs[:place], wait, *theirs[place:]]
    assert theirs[place] in ("s_barrier", "s_barrier_signal -1")


@pytest.mark.parametrize("target", ["gfx1010", "gfx942", "gfx1201"])
def test_code_that_lost_nothing_is_the_compilers_own(unmended, target):
    text = (Path(__file__).parents[2] / "examples" / "matmul.hip").read_text()
    assert toolchain.compile(text, target=target, lang="hip").data == unmended(text, target).data


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950"])
def test_a_release_waits_for_its_write_back(target):
    text = """__global__ void k(int* data, int* flag) {
        if (data[threadIdx.x]) __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    }"""
    code = toolchain.compile(text, target=target, lang="hip")
    body = code.image(0)[code.code[0].start : code.code[0].stop]
    lines = isa.disassemble(body, "gfx90a" if target == "gfx90a" else "gfx942")
    ordered = [line.split()[0] for line in lines if re.match("buffer_wbl2|global_store|.* vmcnt", line)]
    assert ordered[-3:] == ["buffer_wbl2", "s_waitcnt", "global_store_dword"]


def test_a_fence_in_a_loop_waits_for_the_last_rounds_store():
    text = """__global__ void k(int* data, int* flag, int n) {
        _Pragma("nounroll") for (int i = 0; i < n; i++) {
            __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
            __hip_atomic_store(flag, i, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
            data[i] = n;
        }
    }"""
    lines = instructions(toolchain.compile(text, target="gfx900", lang="hip"))
    ordered = [line.split()[0] for line in lines if re.match("global_store|.* vmcnt", line)]
    assert ordered == ["s_waitcnt", "global_store_dword", "global_store_dword"]


@pytest.mark.parametrize(
    ("chip", "has_source", "words"),
    [
        ("mi210", True, "the compiler dropped the barrier's wait"),
        ("rx9070xt", False, "the compiler dropped the barrier's wait"),
        ("rx5700xt", False, "the compiler dropped the barrier's wait"),
        ("mi210", False, "If the source has that, the compiler dropped the wait"),
    ],
)
def test_in_another_compilers_binary_the_finding_names_the_compiler(
    unmended, tmp_path, chip, has_source, words
):
    (tmp_path / "halve.hip").write_text(HIP)
    gpu = wt.Device(chip)
    data = unmended(tmp_path / "halve.hip", gpu.chip.target).data
    if not has_source:
        (tmp_path / "halve.hip").unlink()
    (finding,) = check(gpu.load(data))
    assert finding.kind == "race" and words in f"{finding.message} {finding.fix}"


@pytest.mark.parametrize("chip", ["rx590", "vega64", "rx5700xt", "rx7900xtx", "mi300x", "rx9070xt"])
@pytest.mark.parametrize(("kind", "constant"), [("int", 2), ("int", -3), ("unsigned", 1), ("unsigned", 7)])
def test_an_aligned_uniform_read_whose_parts_are_not_aligned(chip, kind, constant):
    text = f"""__global__ void k(const char* __restrict__ p, int2* __restrict__ out, {kind} at) {{
        const int* words = (const int*)(p + at + {constant});
        *out = int2{{words[0], words[1]}};
    }}"""
    words, out = np.arange(8, dtype=np.int32), np.zeros(2, np.int32)
    wt.Device(chip).compile(text, lang="hip")["k"][1, 1](words.view(np.int8), out, 12 - constant)
    assert out.tolist() == [3, 4]


@pytest.mark.parametrize(("kind", "at", "constant"), [("char", 2, 3), ("short", 4, 2), ("short", 3, 3)])
def test_a_narrow_uniform_read_drops_fewer_bits(kind, at, constant):
    text = f"""__global__ void k(const char* __restrict__ p, int* __restrict__ out, int at) {{
        *out = *(const {kind}*)(p + at + {constant});
    }}"""
    data, out = np.arange(16, dtype=np.int8), np.zeros(1, np.int32)
    wt.Device("rx9070xt").compile(text, lang="hip")["k"][1, 1](data, out, at)
    assert out[0] == data[at + constant :][:2].view(np.int8 if kind == "char" else np.int16)[0]


@pytest.mark.parametrize(
    ("inner", "outer", "is_at_risk"),
    [
        ("V_BFE_I32_e64 %1.sub0:vreg_64, 0, 8", "V_AND_B32_e64 killed %2:vgpr_32, 255", True),
        ("V_ASHRREV_I32_e64 16, %1:vgpr_32", "V_AND_B32_e64 %0:sreg_32, %2:vgpr_32", True),
        ("V_LSHRREV_B32_e64 16, %1:vgpr_32", "V_LSHRREV_B32_e64 16, %2:vgpr_32", True),
        ("V_ASHRREV_I16_e64 8, %1:vgpr_32", "V_ADD_U32_e64 %1:vgpr_32, %2:vgpr_32, 0", True),
        ("V_ASHRREV_I16_e64 8, %1:vgpr_32", "V_MUL_LO_U16_e64 %1:vgpr_32, %2:vgpr_32", False),
        ("V_LSHRREV_B32_e64 16, %1:vgpr_32", "V_AND_B32_e64 %2:vgpr_32, 255", False),
        ("V_BFE_I32_e64 %1:vgpr_32, 8, 8", "V_CVT_F32_I32_e64 %2:vgpr_32, 0, 0", False),
    ],
)
def test_the_sdwa_pass_is_left_out_only_where_one_pick_would_spoil_another(inner, outer, is_at_risk):
    """The conformance suite runs a whole kernel that the pass gets wrong."""
    lines = ["%0:sreg_32 = S_MOV_B32 65535", f"%2:vgpr_32 = {inner}", f"%3:vgpr_32 = nuw {outer}"]
    assert repairs.sdwa.is_at_risk("".join(f"  {line}, implicit $exec\n" for line in lines)) == is_at_risk


@pytest.mark.parametrize("chip", ["rx590", "vega64"])
def test_saturating_arithmetic_with_a_literal(chip):
    text = """__global__ void k(unsigned* x) {
        unsigned* own = x + threadIdx.x;
        own[2] = *own < 121 ? 121 - *own : 0;
        own[4] = __builtin_elementwise_add_sat(*own, 0xffffff90u);
    }"""
    x = np.array([100, 126, 0, 0, 0, 0], np.uint32)
    wt.Device(chip).compile(text, lang="hip")["k"][1, 2](x)
    assert x[2:].tolist() == [21, 0, 0xFFFFFF90 + 100, 0xFFFFFFFF]


def test_a_trap_that_other_blocks_follow_compiles_for_gfx11():
    text = """__global__ void k(long* x, int n) {
        int i = threadIdx.x;
        bool done = false;
        if (n) {
            if (__builtin_amdgcn_read_exec_lo() != ~0u) __builtin_trap();
            while (__any(!done)) { done = true; asm volatile("" : "+v"(i)); }
        }
        x[i] += x[i + n];
    }"""
    kernel, x = wt.Device("rx7900xtx").compile(text, lang="hip")["k"], np.arange(64)
    kernel[1, 32](x, 32)
    assert x[:32].tolist() == [2 * i + 32 for i in range(32)]
    with pytest.raises(wt.KernelFault, match="trap"):
        kernel[1, 16](x, 32)


def test_a_stochastic_conversion_to_fp4_keeps_the_other_bytes():
    text = """typedef float pair __attribute__((ext_vector_type(2)));
    __global__ void k(const unsigned* old, unsigned* out) {
        pair values = {1, 2};
        out[0] = __builtin_amdgcn_cvt_scalef32_sr_pk_fp4_f32(old[0], values, 0, 1, 0);
        out[1] = __builtin_amdgcn_cvt_scalef32_sr_pk_fp4_f32(old[1], values, 0, 1, 2);
    }"""
    old, out = np.array([0x11223344, 0x55667788], np.uint32), np.zeros(2, np.uint32)
    assert wt.Device("mi355x").compile(text, lang="hip")["k"][1, 1].check(old, out) == []
    assert out.tolist() == [0x11223342, 0x55427788]  # In E2M1, 1 is 0b0010 and 2 is 0b0100.
