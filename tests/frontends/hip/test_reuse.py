"""A program from the cache equals one that is built afresh, and a build loses no file."""

import subprocess
from pathlib import Path

import pytest

from tests.toolchain.test_repairs import HIP as HALVE
from wavetank.frontends import hip
from wavetank.frontends.hip import hipcc
from wavetank.support.errors import CompileError, FileError
from wavetank.toolchain import tools


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("main.c").write_text("int version(void); int main(void) { return version(); }")


def library(path, version):
    Path("v.c").write_text(f"int version(void) {{ return {version}; }}")
    Path(path).parent.mkdir(exist_ok=True)
    hipcc.run(["v.c", "--emit-static-lib", "-o", path])


def status(*flags):
    return subprocess.run([hip.build_program([Path("main.c")], "gfx1010", flags=flags)]).returncode


@pytest.mark.parametrize("flags", [["-lv"], ["-l:libv.a"], ["-Wl,--library=v"]])
def test_a_library_that_is_rebuilt_or_appears_earlier_is_linked(flags):
    flags = ["-Lfirst", "-Llast", *flags]
    for version, path in enumerate(["last/libv.a", "last/libv.a", "first/libv.a"], 1):
        library(path, version)
        assert status(*flags) == version


def test_an_unchanged_program_starts_no_tool_and_repeats_its_warnings(monkeypatch, capfd):
    Path("main.c").write_text("#warning mind this\nint main(void) { return 7; }")
    assert status() == 7
    first = capfd.readouterr().err
    monkeypatch.delattr(tools.Workspace, "execute")
    assert status() == 7
    assert "mind this" in first and "mind this" in capfd.readouterr().err


def test_flags_and_folders_from_the_environment_count(monkeypatch):
    Path("main.c").write_text("#include <v.h>\nint main(void) { return V + MORE; }")
    for version in (1, 2):
        Path(str(version)).mkdir()
        Path(str(version), "v.h").write_text(f"#define V {version}")
        monkeypatch.setenv("CPATH", f"absent:{version}")
        monkeypatch.setenv("HIPCC_COMPILE_FLAGS_APPEND", f"-D 'MORE=10 * {version}'")
        assert status() == 11 * version


def test_a_header_in_a_system_folder_counts():
    Path("main.c").write_text("#include <v.h>\nint main(void) { return V; }")
    Path("system").mkdir()
    for version in (1, 2):
        Path("system/v.h").write_text(f"#define V {version}")
        assert status("-isystem", "system") == version


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(path.read_bytes()[:3000]), lambda path: path.chmod(0o600)]
)
def test_a_damaged_program_is_built_again(damage):
    Path("main.c").write_text(f'int main(void) {{ return "{Path.cwd()}"[0]; }}')
    damage(hip.build_program([Path("main.c")], "gfx1010"))
    assert status() == ord("/")


@pytest.mark.parametrize(
    "arguments",
    [
        "a.c -o a.c",
        "a.c -o a.h",
        "a.c -o b.c",
        "-c a.c -o a.h",
        "-E a.c -o a.h",
        "-S a.c",
        "-c a.c -MD -MF a.h",
        "-c a.c -Wp,-MD,a.h",
        "-c a.c -MMD",
        "-MM a.c -o b.c",
        "a.c --emit-static-lib -o b.c",
    ],
)
def test_a_build_replaces_no_source(arguments):
    theirs = {
        "a.c": '#include "a.h"\nint main(void) {}',
        "a.h": "#define N 1\n",
        "b.c": "int b;\n",
        "a.s": "nop\n",
        "a.d": "import std.stdio;\n",
    }
    for name, text in theirs.items():
        Path(name).write_text(text)
    with pytest.raises(FileError, match="cannot write"):
        hipcc.run(arguments.split())
    assert {name: Path(name).read_text() for name in theirs} == theirs


def test_a_build_replaces_earlier_products_but_not_one_that_it_links():
    Path("v.c").write_text("int version(void) { return 3; }")
    for _ in range(2):
        for arguments in ("-c v.c -MD", "-S v.c", "-E v.c -o v.i", "-M v.c -o rules", "main.c v.o -o main"):
            hipcc.run(arguments.split())
    assert subprocess.run(["./main"]).returncode == 3
    with pytest.raises(FileError, match="would replace the input"):
        hipcc.run(["main.c", "v.o", "-o", "v.o"])


@pytest.mark.parametrize("flags", [[], ["-MMD"]])
def test_another_installs_hip_header_is_refused_in_host_code_too(flags):
    Path("rocm/hip").mkdir(parents=True)
    for name in ("hip_runtime.h", "only_theirs.h"):
        Path("rocm/hip", name).touch()
    Path("a.c").write_text("#include <hip/only_theirs.h>")
    with pytest.raises(CompileError, match="another HIP install"):
        hipcc.run(["-Irocm", "-c", "a.c", *flags])


@pytest.mark.parametrize("flags", [[], ["-fgpu-rdc"]])
def test_a_programs_barriers_keep_their_waits(run, libraries, flags):
    main = """int main() {
        int* out;
        hipHostMalloc(&out, 1024);
        halve<<<1, 256>>>(out, 8);
        hipDeviceSynchronize();
        return out[0] != 255 * 256 / 2;
    }"""
    Path("halve.hip").write_text(HALVE + main)
    hipcc.run(["halve.hip", "-o", "halve", *flags])
    ran = run("./halve", mode="check")
    assert (ran.status, list(ran.tally.findings)) == (0, [])


def test_and_so_does_their_assembly(libraries):
    Path("halve.hip").write_text(HALVE)
    hipcc.run(["halve.hip", "--offload-arch=gfx90a", "--cuda-device-only", "-S"])
    lines = [line.strip() for line in Path("halve.s").read_text().splitlines()]
    ordered = [line for line in lines if line.startswith(("s_barrier", "ds_", "s_waitcnt"))]
    before = [ordered[number - 1] for number, line in enumerate(ordered) if line == "s_barrier"]
    assert before == ["s_waitcnt lgkmcnt(0)"] * 3
