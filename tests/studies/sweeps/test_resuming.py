"""A row is used again only if a new run would give it, and then it is."""

import csv
import json
import os
import py_compile
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from tests.cli.conftest import EXAMPLES
from tests.studies.sweeps.test_sweep import folder, read
from wavetank.studies.sweeps import dependencies, journal, workers
from wavetank.studies.sweeps.tracing import hooks

__all__ = ["folder"]

VERSION_1 = Path(__file__).parent / "version_1"  # As release 0.1.0 wrote them.

pytestmark = pytest.mark.thorough
traced = pytest.mark.skipif(not hooks.has_native(), reason="needs x86-64 Linux with glibc")
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def write(**contents):
    """`a__b_py` is a/b.py."""
    for name, text in contents.items():
        path = Path(".".join(name.replace("__", "/").rsplit("_", 1)))
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def launch(gpu, groups):
    data = np.ones(64 * groups, np.float32)
    return gpu.compile("saxpy.hip")["saxpy"][groups, 64].profile(2, data, data.copy(), data.size)


@pytest.fixture
def verdict(monkeypatch, capsys):
    """Why a sweep would run its points again, or None if it resumes them all. It runs none."""

    def skipped(self, requests):
        return ((number, {"reason": "skipped"}) for number in range(len(requests)))

    def ask(sweep):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setattr(workers.Pool, "outcomes", skipped)
            results = sweep()
        reasons = [line for line in capsys.readouterr().err.splitlines() if " again: " in line]
        assert len(reasons) == (results.resumed < len(results))
        return reasons[0].partition(" again: ")[2] if reasons else None

    return ask


@contextmanager
def changed(path, text):
    """None stands for no file."""
    path = Path(path)
    old = path.read_bytes() if path.exists() else None
    path.unlink() if text is None else path.write_text(text)
    try:
        yield
    finally:
        path.unlink() if old is None else path.write_bytes(old)


LAUNCH = """
import numpy as np, wavetank as wt
def launch(gpu, groups):
    data = np.ones(64 * groups, np.float32)
    return gpu.compile("saxpy.hip")["saxpy"][groups, 64].profile(2, data, data.copy(), data.size)
"""
SWEEP = """
results = wt.sweep({}, {{"scale": [int(word) for word in "1".split()]}}, output="rows.csv", workers=1)
print(results.resumed, *(row["counters.workgroups"] for row in results))
"""


@traced
def test_an_option_of_the_script_and_added_values():
    point = """
import argparse
parser = argparse.ArgumentParser(); parser.add_argument("--n", type=int); args = parser.parse_args()
def point(gpu, scale):
    return launch(gpu, args.n * scale)
"""
    write(run_py=LAUNCH + point + SWEEP.format("point"))
    assert [python("run.py", "--n", n) for n in "223"] == [["0", "2"], ["1", "2"], ["0", "3"]]
    write(run_py="# The lines move.\n" + LAUNCH + point + SWEEP.format("point").replace('"1"', '"1 2"'))
    assert python("run.py", "--n", "3") == ["1", "3", "6"]


@traced
def test_an_edited_method():
    bench = "class Bench:\n    def point(self, gpu, scale):\n        return launch(gpu, {} * scale)\n"
    found = []
    for groups in (2, 2, 3):
        write(run_py=LAUNCH + bench.format(groups) + SWEEP.format("Bench().point"))
        found.append(python("run.py"))
    assert found == [["0", "2"], ["1", "2"], ["0", "3"]]


@traced
def test_a_worker_gets_the_callers_modules_with_what_was_set_in_them():
    point = """
import sys, config, pytest
config.N, config.Limits.most, config.shape.rows = map(int, sys.argv[1:])
def point(gpu, scale):
    return launch(gpu, config.groups() * pytest.MINE)
"""
    write(
        run_py=LAUNCH + point + SWEEP.format("point"),
        pytest_py="MINE = 1",  # It hides an installed package.
        config_py="N = 1\nclass Limits: most = 1\nclass Shape: pass\nshape = Shape(); shape.rows = 1\n"
        "def groups(): return N * Limits.most * shape.rows\n",
    )
    found = [python("run.py", *numbers) for numbers in ("235", "235", "237")]
    assert found == [["0", "30"], ["1", "30"], ["0", "42"]]


@traced
def test_a_module_of_a_swept_script(command):
    write(
        bench_py=LAUNCH + "import sys, config\nlaunch(wt.Device(), config.N * int(sys.argv[1]))",
        script_toml='program = ["bench.py", "{B}"]\nparameters = { B = 2 }',
    )
    found = []
    for n in (3, 3, 10):
        write(config_py=f"N = {n}")
        outcome = command("sweep script.toml")
        found.append((read("script.csv")[0]["counters.workgroups"], "from an earlier run" in outcome.words))
    assert found == [("6", False), ("6", True), ("20", False)]
    assert "running 1 point again: config.py changed\n" in outcome.err


def reader(gpu):
    import ctypes
    import glob
    import importlib.metadata
    import tempfile

    import direct  # noqa: F401
    import installed  # noqa: F401

    with suppress(ImportError):
        import optional  # noqa: F401
    importlib.metadata.version("installed")
    np.load("data.npy")
    os.path.exists("override.txt")
    os.path.getsize("sized.txt")
    glob.glob("parts/*.txt")
    os.listdir()
    os.environ.get("KNOB")
    Path(os.path.realpath("current/value.txt")).read_text()
    libc = ctypes.CDLL(None)
    libc.fopen(b"native.txt", b"r")
    libc.glob(b"sets/*.bin", 0, None, ctypes.create_string_buffer(256))
    libc.syscall(257, -100, b"numbered.txt", 0)  # openat(AT_FDCWD, ...)
    libc.getenv(b"NATIVE_KNOB")
    # None of these is an input.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "a").write_text("a")
        Path(scratch, "a").read_text()
    with open("out/log.txt", "a") as log:
        log.write("a")
    profile = launch(gpu, 1)
    profile.save("out/profile.json")
    return profile


@traced
def test_all_that_a_function_reads(verdict, monkeypatch):
    write(
        lib__direct_py="import indirect",
        lib__indirect_py="N = 1",
        parts__a_txt="",
        sets__a_txt="",
        one__value_txt="1",
        two__value_txt="2",
        out__log_txt="",
        native_txt="1",
        sized_txt="1",
        lib__scale_h="",
        saxpy_hip='#if __has_include("lib/later.h")\n#endif\n#include "lib/scale.h"\n'
        + Path("saxpy.hip").read_text(),
    )
    Path("site-packages/installed-1.dist-info").mkdir(parents=True)
    Path("site-packages/installed-1.dist-info/METADATA").write_text("Name: installed\nVersion: 1\n")
    Path("site-packages/installed.py").write_text("VERSION = 1")
    Path("first").mkdir()
    Path("current").symlink_to("one")
    np.save("data.npy", [1])
    for name in ("site-packages", "lib", "first"):
        monkeypatch.syspath_prepend(name)

    def sweep():
        return wt.sweep(reader, output="rows.csv")

    assert sweep().failed == []
    assert verdict(sweep) is None
    for path, text, reason in [
        ("lib/direct.py", "", "lib/direct.py changed"),
        ("lib/indirect.py", "N = 2", "lib/indirect.py changed"),
        ("site-packages/installed.py", "VERSION = 2", "site-packages/installed.py changed"),
        ("lib/other-2.dist-info", "", "the installed packages changed"),
        ("lib/optional.py", "", "the module optional came or went"),
        ("first/indirect.py", "", "the module indirect came or went"),
        ("data.npy", None, "data.npy is gone"),
        ("native.txt", "2", "native.txt changed"),
        ("numbered.txt", "", "numbered.txt is new"),
        ("override.txt", "", "override.txt is new"),
        ("parts/b.txt", "", "the listing of parts changed"),
        ("sets/a.bin", "", "the listing of sets changed"),
        ("saxpy.hip", "", "saxpy.hip changed"),
        ("lib/scale.h", "//", "lib/scale.h changed"),
        ("lib/later.h", "", "lib/later.h is new"),
        ("lib/unrelated.py", "", None),
        ("out/log.txt", "", None),
        ("out/profile.json", None, None),
    ]:
        with changed(path, text):
            assert verdict(sweep) == reason, path
    for name in ("KNOB", "NATIVE_KNOB", "UNRELATED"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "a secret")
            assert verdict(sweep) == (None if name == "UNRELATED" else f"the variable {name} is new")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["other"])
        assert verdict(sweep) is None
        patch.setattr(sys, "path", [each for each in sys.path if not each.endswith("lib")])
        assert "came or went" in verdict(sweep)
    with chdir("first"):
        assert verdict(lambda: wt.sweep(reader, output="../rows.csv")) == "the sweep's folder changed"
    assert verdict(sweep) is None
    write(sized_txt="12")
    assert verdict(sweep) == "sized.txt changed"
    Path("current").unlink()
    Path("current").symlink_to("two")
    assert verdict(sweep) == "current changed"


def by_command_line(gpu):
    assert "a secret" in dict(os.environ).values()
    return launch(gpu, int(sys.argv[1]))


@traced
def test_the_command_line_and_the_whole_environment(verdict, monkeypatch):
    def sweep():
        return wt.sweep(by_command_line, output="rows.csv")

    monkeypatch.setenv("TOKEN", "a secret")
    monkeypatch.setattr(sys, "argv", ["script", "3"])
    assert sweep().best["counters.workgroups"] == 3
    assert "a secret" not in Path("rows.csv.journal").read_text()
    monkeypatch.setenv("SSH_CONNECTION", "another login")
    assert verdict(sweep) is None
    sys.argv[1] = "4"
    assert verdict(sweep) == "the command line changed"
    sys.argv[1] = "3"
    monkeypatch.setenv("ANY", "1")
    assert verdict(sweep) == "the environment changed in ANY"


def remembering(gpu, groups):
    import table

    return launch(gpu, groups * table.size())


def configured(gpu):
    import quick

    return launch(gpu, quick.N)


@traced
def test_an_edit_within_the_second_of_a_modules_bytecode(monkeypatch):
    monkeypatch.syspath_prepend(".")
    write(quick_py="N = 1")
    os.utime("quick.py", (1000.1, 1000.1))
    os.utime(py_compile.compile("quick.py"), (1000.2, 1000.2))
    write(quick_py="N = 2")
    os.utime("quick.py", (1000.3, 1000.3))
    assert wt.sweep(configured, output="rows.csv").best["counters.workgroups"] == 2


def counting(gpu):
    Path("count.txt").write_text(Path("count.txt").read_text() + "1")
    return launch(gpu, 1)


def generating(gpu):
    if not os.path.exists("made.txt"):
        Path("made.txt").write_text("1")
    return launch(gpu, int(Path("made.txt").read_text()))


@traced
def test_what_a_worker_read_for_an_earlier_point_counts_for_later_ones(monkeypatch):
    write(table_py="import functools\n@functools.cache\ndef size(): return int(open('size.txt').read())")
    monkeypatch.syspath_prepend(".")
    for size in (1, 3):
        write(size_txt=str(size))
        results = wt.sweep(remembering, {"groups": [1, 2]}, output="rows.csv", workers=1)
        assert [row["counters.workgroups"] for row in results] == [size, 2 * size]


@traced
def test_files_that_a_point_changes(verdict):
    write(count_txt="")
    assert wt.sweep(counting, output="a.csv").succeeded
    assert verdict(lambda: wt.sweep(counting, output="a.csv")) == "count.txt changed while the sweep ran"
    assert wt.sweep(generating, output="b.csv").succeeded
    assert verdict(lambda: wt.sweep(generating, output="b.csv")) is None
    write(made_txt="2")
    assert verdict(lambda: wt.sweep(generating, output="b.csv")) == "made.txt changed"


KERNEL = """
source = "saxpy.hip"
device = "chips/mine.toml"
grid = 1
block = 64
args = ["2", "x{n}.npy", "f32[64]=@y.bin", "64"]
flags = ["-Ifirst", "-Isecond"]
parameters = { n = [1, 2] }
"""


def test_all_that_a_kernels_launch_reads(verdict, monkeypatch, tmp_path):
    write(
        sweep_toml=KERNEL,
        chips__mine_toml='base = "family.toml"\nname = "mine"',
        chips__family_toml='base = "rx5700xt"\ncus = 20',
        first__other_h="",
        second__scale_h="",
        saxpy_hip="#include <scale.h>\n" + Path("saxpy.hip").read_text(),
        package__a_py="",
    )
    for name in ("x1.npy", "x2.npy"):
        np.save(name, np.ones(64, np.float32))
    Path("y.bin").write_bytes(bytes(256))
    monkeypatch.setattr(dependencies, "PACKAGE", str(tmp_path / "package"))

    def sweep():
        return wt.sweep_file("sweep.toml", output="rows.csv", workers=1)

    assert sweep().failed == []
    for path, text, reason in [
        ("chips/family.toml", 'base = "rx5700xt"\ncus = 40', "the chip changed"),
        ("y.bin", "", "y.bin changed"),
        ("second/scale.h", "//", "second/scale.h changed"),
        ("first/scale.h", "", "first/scale.h is new"),
        ("package/a.py", "#", "wavetank itself changed"),
        ("sweep.toml", KERNEL.replace('"2"', '"3"'), "the launch changed"),
        ("sweep.toml", "# A comment\n" + KERNEL, None),
        ("first/other.h", "//", None),
    ]:
        with changed(path, text):
            assert verdict(sweep) == reason, path
    np.save("x1.npy", np.zeros(64, np.float32))
    assert sweep().resumed == 1


PROGRAM = """
#include <hip/hip_runtime.h>
#include <fstream>
#include "groups.h"
extern "C" int factor();
__global__ void nothing() {}
int main() {
  int size = 0;
  std::ifstream("size.txt") >> size;
  nothing<<<GROUPS * size * factor(), 64>>>();
  return hipDeviceSynchronize();
}
"""


def build(source, *flags):
    subprocess.run(["gcc", "-x", "c", "-", *flags], input=source, text=True, check=True)


@traced
@needs_gcc
def test_a_hip_program_from_source_and_built(verdict, command, monkeypatch):
    flags = ["-Llib", "-lfactor", f"-Wl,-rpath,{os.getcwd()}/first:{os.getcwd()}/lib"]
    write(app_hip=PROGRAM, groups_h="#define GROUPS 2", size_txt="3", first__a_txt="", lib__a_txt="")
    write(source_toml=f'program = ["app.hip"]\nflags = {json.dumps(flags)}')
    write(go_sh="#!/bin/sh\n. ./settings.sh; ./app", settings_sh="")
    Path("go.sh").chmod(0o755)
    build("int factor() { return 5; }", "-shared", "-o", "lib/libfactor.so")
    assert command(f"hipcc app.hip -o app {' '.join(flags)}").status == 0
    sweeps = {
        "source": lambda: wt.sweep_file("source.toml", output="source.csv"),
        "built": lambda: wt.sweep(["./app"], output="built.csv"),
        "shell": lambda: wt.sweep(["./go.sh"], output="shell.csv"),
    }
    for name, sweep in sweeps.items():
        assert sweep().best["counters.workgroups"] == 30
        assert verdict(sweep) is None
        for path, users in [
            ("size.txt", sweeps),
            ("lib/libfactor.so", sweeps),
            ("first/libfactor.so", sweeps),
            ("groups.h", ["source"]),
            ("app", ["built", "shell"]),
            ("settings.sh", ["shell"]),
        ]:
            with changed(path, "4"):
                assert (verdict(sweep) or "").startswith(path) == (name in users), (name, path)
        with monkeypatch.context() as patch:
            patch.setenv("KNOB", "1")
            assert verdict(sweep) == "the environment changed in KNOB"
    build("int factor() { return 7; }", "-shared", "-o", "lib/libfactor.so")
    assert sweeps["built"]().best["counters.workgroups"] == 42


def hidden(gpu, way):
    if way == "static":
        subprocess.run(["./static"], check=True)
    elif way == "raw":
        subprocess.run(["./dynamic", "/bin/true"], check=True)
    elif way == "cleared":
        subprocess.run(["/bin/sh", "-c", "/usr/bin/env -i ./dynamic"], check=True)
    else:
        os.close(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK))
    return launch(gpu, 1)


@traced
@needs_gcc
@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("static", "what static reads cannot be seen"),
        ("cleared", "what dynamic reads cannot be seen"),
        ("raw", "what started /bin/true cannot be followed"),
        ("pipe", "it read from pipe, which is not a file"),
    ],
)
def test_what_cannot_be_seen_is_run_again(verdict, way, reason):
    execve = 'asm volatile("syscall" :: "a"(59), "D"(v[1]), "S"(v + 1), "d"(e))'
    source = f"int main(int n, char** v, char** e) {{ if (n > 1) {execve}; }}"
    build(source, *(["-static", "-o", "static"] if way == "static" else ["-o", "dynamic"]))
    os.mkfifo("pipe")
    assert wt.sweep(hidden, {"way": way}, output="rows.csv").succeeded
    assert verdict(lambda: wt.sweep(hidden, {"way": way}, output="rows.csv")) == reason


def test_without_the_native_hooks_only_kernels_resume(verdict, monkeypatch):
    monkeypatch.setattr(hooks, "has_native", lambda: False)
    assert wt.sweep(launch, {"groups": 1}, output="rows.csv").succeeded
    assert "only on x86-64 Linux" in verdict(lambda: wt.sweep(launch, {"groups": 1}, output="rows.csv"))


def test_a_failed_point_is_tried_again():
    write(sweep_toml='source = "saxpy.hip"\ngrid = 1\nblock = 64\nargs = "2 x.npy f32[64] 64"')
    assert wt.sweep_file("sweep.toml", output="rows.csv").failed
    np.save("x.npy", np.ones(64, np.float32))
    assert wt.sweep_file("sweep.toml", output="rows.csv").succeeded
    assert not Path("rows.earlier").exists()


def test_a_restart_that_was_cut_short_does_not_bring_old_rows_back(monkeypatch):
    write(sweep_toml='source = "saxpy.hip"\ngrid = 1\nblock = 64\nargs = "2 f32[64] f32[64] 64"')
    assert wt.sweep_file("sweep.toml", output="rows.csv").succeeded
    with monkeypatch.context() as patch, pytest.raises(AttributeError):
        patch.delattr(workers.Pool, "outcomes")
        wt.sweep_file("sweep.toml", output="rows.csv", restart=True)
    assert [wt.sweep_file("sweep.toml", output="rows.csv").resumed for _ in range(2)] == [0, 1]


@pytest.fixture
def version_1():
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    shutil.copy(EXAMPLES / "saxpy.hip", ".")


def lines(path):
    return Path(path).read_bytes().splitlines()


def test_a_version_1_journal_opens_whole_and_its_points_run_again(version_1, command):
    with journal.opened(Path("sweep.csv")) as log:
        assert list(log.entries()) == [
            json.loads(line) for line in lines(VERSION_1 / "sweep.csv.journal")[1:]
        ]
    outcome = command("sweep sweep.toml -j 1")
    assert "running 2 points again: an earlier release did not record all that they read" in outcome.err
    assert "3 points, 1 failed ─" in outcome.words
    header, *entries = lines("sweep.csv.journal")
    assert json.loads(header)["schema_version"] == 2
    assert entries[:2] == lines(VERSION_1 / "sweep.csv.journal")[1:]
    assert list(read("sweep.csv")[0])[:12] == list(read(VERSION_1 / "sweep.csv")[0])[:12]
    assert "2 from an earlier run" in command("sweep sweep.toml -j 1").words


def test_rows_that_a_changed_sweep_displaces_are_kept(version_1, command):
    Path("sweep.csv.journal").unlink()
    write(sweep_toml=Path("sweep.toml").read_text().replace("[64, 128, 2048]", "[256]"))
    assert "sweep.csv had other rows, which are now in sweep.earlier/1.csv" in command("sweep sweep.toml").err
    assert Path("sweep.earlier/1.csv").read_bytes() == (VERSION_1 / "sweep.csv").read_bytes()
    write(sweep_toml=Path("sweep.toml").read_text().replace("[256]", "[256, 512]"))
    command("sweep sweep.toml")
    assert ([row["block"] for row in read("sweep.csv")], os.listdir("sweep.earlier")) == (
        ["256", "512"],
        ["1.csv"],
    )


@pytest.mark.parametrize(("delimiter", "status"), [(",", "ok"), (";", "ok"), (",", "failed")])
def test_notes_that_a_user_added_to_the_rows_are_kept(delimiter, status):
    results = wt.SweepResults(["n"], [{"n": 1, "status": status, "seconds": 1.0}])
    results.save("rows.csv")
    header, row = csv.reader(Path("rows.csv").read_text().splitlines())
    with open("rows.csv", "w", encoding="utf-8-sig", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([[*header, "note"], [*row, "mine"]])
    edited = Path("rows.csv").read_bytes()
    results.save("rows.csv")
    assert Path("rows.earlier/1.csv").read_bytes() == edited


def test_a_journal_that_is_damaged_or_newer(verdict):
    def sweep():
        return wt.sweep_file("sweep.toml", output="rows.csv", workers=1)

    write(sweep_toml='source = "saxpy.hip"\ngrid = 1\nblock = 64\nargs = "2 f32[64] f32[64] 64"')
    assert sweep().succeeded
    text = Path("rows.csv.journal").read_text()
    Path("rows.csv.journal").write_text(text + '[]\n{"point": 1}\n{"figures": {"seconds": 1, "cycles": 1}}\n')
    assert verdict(sweep) is None
    Path("rows.csv.journal").write_text(text.replace('"variable:', '"variable:X', 1))
    assert verdict(sweep) == "the journal is damaged"
    Path("rows.csv.journal").write_text(text.replace('"schema_version": 2', '"schema_version": 3'))
    with pytest.raises(wt.Error, match="upgrade wavetank"):
        sweep()
