"""What calls return, against a recording of AMD's own runtimes."""

import shutil
import subprocess
from pathlib import Path

import pytest

from wavetank.frontends.hip import hipcc, library

HERE = Path(__file__).parent


def by_call(text):
    rows = {}
    for call, *results in (line.split("\t") for line in text.splitlines() if not line.startswith("#")):
        while call in rows:
            call += "'"
        rows[call] = results
    return rows


RECORDED = by_call((HERE / "returns.txt").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("returns")
    hipcc.run(["--genco", "--offload-arch=gfx1030", str(HERE / "returns.hip"), "-o", str(folder / "module")])
    hipcc.run(["-xc++", "-O0", "-w", "-c", str(HERE / "returns.cpp"), "-o", str(folder / "returns.o")])
    return folder


def differences(run, monkeypatch, folder, column):
    monkeypatch.setenv("MODULE", str(folder / "module"))
    ran = run(folder / "returns", device="rx6900xt")
    printed = by_call(ran.out)
    assert ran.status == 0 and len(RECORDED) > 650
    probes = (
        "hipModuleGetFunction",
        "hipModuleGetGlobal",
        "hipGetFunc",
        "hipFuncGet",
        "hipGetProc",
        "hipGetSym",
    )
    assert not any(probe in ran.err for probe in probes)
    expected = {call: results[column] for call, results in RECORDED.items() if results[column] != "-"}
    return {call: (result, printed[call]) for call, result in expected.items() if printed[call] != [result]}


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(("major", "column"), [(6, 0), (7, -1)])
def test_a_program_gets_the_results_of_its_release(run, monkeypatch, folder, major, column):
    runtime = library.folder() / f"libamdhip64.so.{major}"
    subprocess.run(["g++", folder / "returns.o", runtime, "-o", folder / "returns"], check=True)
    assert differences(run, monkeypatch, folder, column) == {}


def test_our_own_programs_get_hip_7s_but_for_the_last_error(run, monkeypatch, folder):
    hipcc.run([str(folder / "returns.o"), "-o", str(folder / "returns")])
    assert differences(run, monkeypatch, folder, -1) == {
        "(hipSetDevice(9), hipDeviceSynchronize(), hipGetLastError())": ("ErrorInvalidDevice", ["Success"])
    }
