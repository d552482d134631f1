import os
import re
import subprocess
from pathlib import Path

import pytest

from wavetank import binary
from wavetank.frontends import hip
from wavetank.frontends.hip import hipcc, sdk
from wavetank.support.errors import CompileError, FileError
from wavetank.toolchain import command_line, device_libraries
from wavetank.toolchain.command_line import Input

MANAGED = """
#include "amount.h"
__managed__ int total = 30;
__global__ void add() { total += AMOUNT; }
int main() {
  total += 2;
  add<<<1, 1>>>();
  hipDeviceSynchronize();
  return total;
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a folder").mkdir()
    monkeypatch.chdir(tmp_path / "a folder")


def test_a_source_is_built_again_only_when_a_header_changes(run):
    Path("main.hip").write_bytes(MANAGED.replace("\n", "\r\n").encode("utf-16"))
    Path("amount.h").write_text("#define AMOUNT 10")
    assert run("main.hip").status == 42
    built = hip.build_program([Path("main.hip")], "gfx1010")
    assert hip.build_program([Path("main.hip")], "gfx1010") == built
    Path("amount.h").write_text("#error it changed")
    with pytest.raises(CompileError, match="it changed"):
        hip.build_program([Path("main.hip")], "gfx1010")


def test_separate_compilation_and_the_choice_of_a_chip(run, libraries):
    Path("twice.hip").write_text("__device__ int twice(int x) { return 2 * x; }")
    Path("main.cpp").write_text(
        "__device__ int twice(int); __global__ void k(int* x) { *x = twice(*x); }"
        "int main() { int* x; hipHostMalloc(&x, 4); *x = 21;"
        "k<<<1, 1>>>(x); hipDeviceSynchronize(); return *x; }"
    )
    flags = ["-fgpu-rdc", "--offload-arch=gfx90a"]
    hipcc.run([*flags, "-MMD", "-c", "twice.hip"])
    assert Path("twice.d").read_text().replace("\\\n", "").split()[:2] == ["twice.o:", "twice.hip"]
    hipcc.run([*flags, "main.cpp", "twice.o", "-o", "main"])
    assert [code.target for code in binary.read(Path("main").read_bytes(), "main")] == ["gfx90a"]
    ran = run("./main")
    assert ran.status == 42 and "using mi210" in ran.err


def test_each_source_keeps_its_own_static_kernel(run):
    part = """static __global__ void k(int* x) { *x = *x * 10 + DIGIT; }
    void step_DIGIT(int* x) { k<<<1, 1>>>(x); hipDeviceSynchronize(); }"""
    main = """void step_4(int*);
    int main() { int* x; hipHostMalloc(&x, 4); *x = 0; step_4(x); step_2(x); return *x; }"""
    Path("a.hip").write_text(part.replace("DIGIT", "4"))
    Path("b.hip").write_text(part.replace("DIGIT", "2") + main)
    assert run(hip.build_program([Path("a.hip"), Path("b.hip")], "gfx1010")).status == 42


def test_plain_cxx_and_c_may_use_our_names(run):
    Path("one.c").write_text("int one(void) { int class = 1; return class; }")
    Path("main.cc").write_text(
        'struct float3 { int n; }; extern "C" int one(); int main() { return float3{one()}.n; }'
    )
    hipcc.run(["main.cc", "one.c"])
    assert run("./a.out").status == 1


def test_a_command_line_is_sorted():
    Path("more").write_text("'-DA=1 2' -lm")
    words = "-O2 a.cu -x c b -x none c.o @more --offload-arch=gfx900,gfx906 -MF d -oe --hip-link"
    line = command_line.parse(words.split())
    assert line.linked == [Input("a.cu", "hip"), Input("b", "c"), "c.o", "-lm"]
    assert (line.flags, line.dependencies) == (["-O2", "-DA=1 2"], ["-MF", "d"])
    assert (line.targets, line.output) == (["gfx900", "gfx906"], "e")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-O2", "no input files"),
        ("a.hip -o", "-o needs a value"),
        ("-c a.hip a.hip -o a.o", "-o names one file"),
        ("-c a.hip --offload-arch=sm_80", "unknown target"),
        ("@loop", "nest more than"),
    ],
)
def test_bad_command_lines(line, cause):
    Path("a.hip").write_text("int a;")
    Path("loop").write_text("@loop")
    with pytest.raises(CompileError, match=cause):
        hipcc.run(line.split())


def test_an_sdk_answers_as_rocm_does_and_spares_other_files():
    for _ in range(2):
        sdk.write(Path("sdk"), "gfx942")
    assert subprocess.check_output(["sdk/bin/hipconfig", "--rocmpath"], text=True) == os.path.abspath("sdk")
    assert subprocess.check_output(["sdk/bin/rocm_agent_enumerator", "-t", "GPU"]) == b"gfx942\n"
    assert b"clang version" in subprocess.check_output(["sdk/bin/hipcc", "--version"])
    with pytest.raises(FileError, match="holds other files"):
        sdk.write(Path(), "gfx942")
    sdk.write(Path("sdk"), "gfx1010")
    Path("sdk/bin/hipconfig").write_text("mine")
    with pytest.raises(FileError, match="hipconfig is not as wavetank wrote it"):
        sdk.write(Path("sdk"), "gfx942")
    assert Path("sdk/bin/hipconfig").read_text() == "mine"


def test_printf_returns_its_count_of_bytes(run, libraries):
    Path("say.hip").write_text(
        '__global__ void say(int* count) { *count = printf("%d apples\\n", 120); }'
        "int main() { int* count; hipHostMalloc(&count, 4);"
        "say<<<1, 1>>>(count); hipDeviceSynchronize(); return *count; }"
    )
    ran = run("say.hip", mode="check")
    assert (ran.out, ran.status, list(ran.tally.findings)) == ("120 apples\n", 11, [])


@pytest.mark.parametrize("side", [[], ["--cuda-device-only"]])
def test_assembly_shows_the_code_of_every_target(libraries, side):
    Path("k.hip").write_text("__global__ void k(int* x) { *x = 1; }")
    hipcc.run(["k.hip", "-S", "--offload-arch=gfx900,gfx1030", *side])
    text = Path("k.s").read_text()
    assert re.findall(r'(?m)^\s*\.amdgcn_target ".*--(\w+)', text) == ["gfx900", "gfx1030"]
    if not side:
        hipcc.run(["k.s", "-c"])
        assert b"__hipRegisterFatBinary" in Path("k.o").read_bytes()


def test_assembly_of_both_sides_needs_no_download(monkeypatch):
    monkeypatch.setattr(device_libraries, "are_at_hand", lambda: False)
    monkeypatch.delattr(device_libraries, "find")
    Path("k.hip").write_text("__global__ void k(int* x) { *x = 1; }")
    hipcc.run(["k.hip", "-S"])
    assert "s_endpgm" in Path("k.s").read_text()


def test_a_half_takes_a_temporary_raw_value_on_both_sides(run):
    Path("raw.hip").write_text(
        "#include <hip/hip_fp16.h>\n"
        "__host__ __device__ int six() { __half h; h = __half_raw{6}; return float(h); }"
        "__global__ void k(int* x) { *x = six(); }"
        "int main() { int* x; hipHostMalloc(&x, 4); __half h; h = __half_raw{7};"
        "k<<<1, 1>>>(x); hipDeviceSynchronize(); return *x * float(h); }"
    )
    assert run("raw.hip").status == 42
