"""The ways out of a check that take longer to try than those of tests/session/children."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wavetank.frontends import hip, programs, testing
from wavetank.frontends.hip import library
from wavetank.session.children import mark
from wavetank.session.settings import Settings
from wavetank.toolchain import host

ROOT = Path(__file__).parents[1]
CHILDREN = ROOT / "tests" / "session" / "children"
CHECK = Settings("check")
PATH = f"import sys; sys.path[:0] = [{str(ROOT / 'src')!r}, {str(CHILDREN)!r}]\n"
RACY = """#include <hip/hip_runtime.h>
__global__ void racy(int* x) { *x = blockIdx.x; }
int main() { int* x; (void)hipMalloc(&x, 4); racy<<<2, 1>>>(x); }
"""
TRITON = """import torch, triton, triton.language as tl
@triton.jit
def racy(x):
    tl.store(x, tl.program_id(0))
racy[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
"""

pytestmark = pytest.mark.skipif(not (host.is_supported() and mark.is_possible()), reason="it needs Linux")
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"it needs {module}")


def races(outcome):
    assert (outcome.status, outcome.tally.unchecked) == (0, {})
    return {each.kernel for each in outcome.tally.findings if each.kind == "race"}


def test_python_children(capfd):
    ways = [
        "no_variables",
        "no_site",
        "ignoring",
        "hidden",
        "cleared",
        "fork",
        "spawn",
        "forkserver",
        "abrupt",
        "nested",
    ]
    assert races(programs.run([CHILDREN / "escapes.py", *ways], CHECK)) == {f"by_{way}" for way in ways}
    assert "their sitecustomize ran" in capfd.readouterr().out


def test_a_profile_within_a_check_is_named():
    command = [sys.executable, "-m", "wavetank", "profile", "--no-advice", CHILDREN / "racy.py", "other"]
    tally = programs.run(command, CHECK).tally
    assert [each.partition(",")[0] for each in tally.unchecked] == ["racy.py ran under a profile of its own"]


@pytest.fixture
def racy(tmp_path):
    (tmp_path / "racy.hip").write_text(RACY)
    return hip.build_program([tmp_path / "racy.hip"], "gfx1010")


@pytest.mark.parametrize(
    "start", ["env -i", "LD_LIBRARY_PATH=. LD_PRELOAD=", "exec env -u WAVETANK_HIP_SOCKET"]
)
def test_a_hip_program_with_other_variables(racy, start):
    assert races(programs.run(["sh", "-c", f"{start} {racy}"], CHECK)) == {"racy"}


def test_a_hip_program_that_is_started_past_the_c_library(racy):
    code = f"import ctypes; ctypes.CDLL(None).syscall(59, b'{racy}', (ctypes.c_char_p * 2)(b'racy'), None)"
    assert races(programs.run([sys.executable, "-c", code], CHECK)) == {"racy"}


def test_a_hip_program_that_a_test_starts(racy):
    with pytest.raises(AssertionError, match="race in racy"), testing.no_findings():
        subprocess.run([racy], check=True)


@needs_cc
def test_a_program_that_names_amds_library_finds_ours_or_is_named(tmp_path):
    name = f"{library.PLAIN_NAME}.{library.OWN_MAJOR}"
    (tmp_path / "amd.c").write_text("void __hipRegisterFatBinary() {} int hipInit() { return 100; }")
    (tmp_path / "app.c").write_text("int hipInit(int); int main() { return hipInit(0); }")
    subprocess.run(["cc", "-shared", "amd.c", f"-Wl,-soname,{name}", "-o", name], cwd=tmp_path, check=True)
    for rpath, status in (([], 0), ([f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"], 100)):
        subprocess.run(["cc", "app.c", name, *rpath, "-o", "app"], cwd=tmp_path, check=True)
        outcome = programs.run(["sh", "-c", "LD_LIBRARY_PATH=. ./app"], CHECK, cwd=tmp_path)
        assert outcome.status == status
        assert ["app is bound to" in each for each in outcome.tally.unchecked] == [True] * bool(rpath)


@needs("triton")
def test_triton_in_an_isolated_python_and_in_its_interpreter(tmp_path):
    (tmp_path / "kernel.py").write_text(PATH + TRITON)
    command = [sys.executable, "-I", tmp_path / "kernel.py"]
    assert races(programs.run(command, CHECK)) == {"racy"}
    tally = programs.run(command, CHECK, env=os.environ | {"TRITON_INTERPRET": "1"}).tally
    assert [each.partition(",")[0] for each in tally.unchecked] == ["racy ran in Triton's interpreter"]


@needs("xdist")
def test_the_workers_of_pytest(tmp_path):
    test = "import racy\ndef test_one(): racy.launch('other')\ndef test_two(): racy.launch('clean')\n"
    (tmp_path / "test_it.py").write_text(PATH + test)
    command = [sys.executable, "-m", "pytest", "-n1"]
    assert races(programs.run(command, CHECK, cwd=tmp_path)) == {"by_other"}
    done = subprocess.run([*command, "--wavetank-check"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout and "checked 2 launches in 2 tests" in done.stdout


def test_the_workers_of_a_sweep(tmp_path):
    (tmp_path / "sweep.py").write_text(
        f"{PATH}import numpy as np, racy, wavetank as wt\n"
        "def point(gpu, n):\n"
        "    return gpu.compile(racy.SOURCE, 'hip')['by_other'][n, 1].profile(np.zeros(2, 'i'))\n"
        "assert len(wt.sweep(point, {'n': [1, 2]}, workers=1).succeeded) == 2\n"
    )
    assert races(programs.run([tmp_path / "sweep.py"], CHECK)) == {"by_other"}
