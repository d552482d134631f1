"""What we link outlives the cache, and what we cannot offload is refused."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wavetank.frontends.hip import hipcc, library
from wavetank.support.errors import CompileError

PART = "#include <hip/hip_runtime_api.h>\nint release(void* pointer) { return hipFree(pointer); }"
MAIN = """
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
int release(void*);
int main() {
  void *a, *b;
  int (*by_name)(void*) = dlsym(dlopen("libamdhip64.so.7", RTLD_NOW), "hipFree");
  return hipMalloc(&a, 4) || hipMalloc(&b, 4) || release(a) || by_name(b) ? 1 : 42;
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.c").write_text(PART)
    Path("main.c").write_text(MAIN)


def test_a_program_and_its_library_need_nothing_in_the_cache(run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        shutil.copytree(library.folder(), "cached", symlinks=True)
        patch.setattr(library, "folder", lambda: tmp_path / "cached")
        hipcc.run(["-shared", "-fPIC", "part.c", "-o", "part.so"])
        hipcc.run(["main.c", "./part.so", "-o", "main"])
    shutil.rmtree("cached")
    for built in ("main", "part.so"):
        assert os.fsencode(tmp_path / "cached") not in Path(built).read_bytes()
    assert run("./main", mode="profile").status == 42
    # A cache below a file can be neither read nor made.
    assert subprocess.call(["./main"], env=os.environ | {"WAVETANK_CACHE": "main.c/cache"}) == 42


def test_a_program_whose_wavetank_has_gone_says_so_and_runs_under_another(run):
    hipcc.run(["main.c", "part.c", "-o", "main"])
    python = os.fsencode(sys.executable)
    Path("main").write_bytes(Path("main").read_bytes().replace(python, python[:-1] + b"?"))
    assert run("./main").status == 42
    Path("main.c").write_text("int release(void*); int main() { return release(0); }")
    hipcc.run(["main.c", "part.c", "-o", "main"])
    Path("main").write_bytes(Path("main").read_bytes().replace(python, python[:-1] + b"?"))
    alone = subprocess.run(["./main"], capture_output=True, text=True)
    assert alone.returncode == 2 and "needs the wavetank that linked it" in alone.stderr


@pytest.mark.parametrize(
    ("directive", "flags"),
    [
        ("#pragma omp target teams", "-fopenmp"),
        ("#  pragma  omp \\\n  target", "-w"),
        ('#define OFFLOAD _Pragma("omp target")\nOFFLOAD', "-fopenmp"),
        ("#define WHERE target\n#pragma omp WHERE", ""),
        ("#ifdef _OPENMP\n#pragma omp target\n#endif", "-fopenmp"),
        ("[[omp::directive(target)]]", "-fopenmp"),
    ],
)
def test_a_target_region_is_refused(directive, flags):
    Path("region.cpp").write_text(f"void f(int x) {{\n{directive}\nx++; }}")
    with pytest.raises(CompileError, match=r"region.cpp:\d: error: this is an OpenMP target region"):
        hipcc.run(["-c", "region.cpp", *flags.split()])
    hipcc.run(["-c", "region.cpp", *flags.split(), "-foffload=disable"])


def test_what_only_looks_like_a_target_region_is_not():
    Path("plain.cpp").write_text(
        'const char* text = "#pragma omp target"; // #pragma omp target\n'
        "#pragma omp declare target\nint target;\n#pragma omp end declare target\n"
        "void f() {\n#if 0\n#pragma omp target\n#endif\n#pragma omp parallel shared(target)\ntarget++; }"
    )
    hipcc.run(["-c", "plain.cpp", "-fopenmp"])
    assert Path("plain.o").exists()


def test_a_partial_link_leaves_the_runtime_to_the_last():
    hipcc.run(["-r", "main.c", "part.c", "-o", "both.o"])
    assert b"wavetank_first_use" not in Path("both.o").read_bytes()
    with pytest.raises(CompileError, match="-static cannot apply"):
        hipcc.run(["-static", "both.o"])
