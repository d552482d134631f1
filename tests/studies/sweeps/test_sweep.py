"""Sweeps of a kernel whose counts follow from its launch shape."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wavetank as wt
from tests.cli.conftest import EXAMPLES
from wavetank.cli.arguments import sweep_file
from wavetank.studies.sweeps import formulas, space, workers

FILE = """
source = "saxpy.hip"
block = [64, 96, 128, 2048]
grid = "N / block_x"
args = ["2", "f32[{N}]=random", "f32[{N}]=ones", "{N}"]
parameters = { N = 2048 }
chip = { clock_mhz = [1000, 2000] }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "saxpy.hip", tmp_path)
    Path("sweep.toml").write_text(FILE)


def saxpy(gpu, groups, fate="fine"):
    """It notes each call in a file, since it runs in another process."""
    with open("calls", "a") as calls:
        print(groups, file=calls)
    if fate == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "raise":
        raise ValueError("=1+1")
    while fate == "hang" or Path(f"hold{groups}").exists():
        Path(f"held{os.getpid()}").touch()
        time.sleep(0.02)
    data = np.ones(64 * groups, np.float32)
    return gpu.compile("saxpy.hip")["saxpy"][groups, 64].profile(2, data, data.copy(), data.size)


def calls():
    return [int(line) for line in Path("calls").read_text().split()] if Path("calls").exists() else []


def read(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_file_gives_a_row_for_each_point_and_a_plot(command):
    outcome = command("sweep sweep.toml -j 1")
    assert outcome.status == 0
    assert "8 points, 4 failed" in outcome.words
    rows = read("sweep.csv")
    assert [(row["block"], row["clock_mhz"]) for row in rows] == [
        (block, clock) for block in ("64", "96", "128", "2048") for clock in ("1000", "2000")
    ]
    assert "cdiv(a, b) rounds up" in rows[2]["reason"]
    assert "1 to 1024 work-items" in rows[6]["reason"]
    good = [row for row in rows if row["status"] == "ok"]
    assert [row["counters.workgroups"] for row in good] == ["32", "32", "16", "16"]
    for row in good:
        assert float(row["seconds"]) == pytest.approx(int(row["cycles"]) / float(row["chip.clock_mhz"]) / 1e6)
        assert int(row["counters.dram_bytes_read"]) >= 2 * 2048 * 4  # Each point starts cold.
        assert (row["wavetank_version"], row["schema_version"]) == (wt.__version__, "1")
    assert len({row["checksum"] for row in good}) == 1
    assert {f"chip.{key}" for key in wt.Device().chip.as_dict()} <= rows[0].keys()
    assert Path("sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_crash_a_hang_and_an_exception_are_rows():
    (hang,) = wt.sweep(saxpy, {"groups": 1, "fate": "hang"}, timeout=0.5)
    assert hang["reason"] == "it took longer than the timeout of 0.5 s"
    results = wt.sweep(saxpy, {"groups": 1, "fate": ["crash", "raise", "fine"]}, workers=1)
    crash, error, fine = (row["reason"] for row in results)
    assert "its process died (killed" in crash
    assert (error, fine) == ("ValueError: =1+1", "")
    assert results.best["fate"] == "fine"


def test_text_stays_text_in_the_csv_and_the_plot():
    names = ["=SUM(A1)", "+1", "-x", "@a", " =1", "$\\bad{$ </svg>"]
    rows = [{"name": name, "shift": -1, "status": "ok", "seconds": 1.0 + n} for n, name in enumerate(names)]
    results = wt.SweepResults(["name", "shift"], rows)
    results.save("rows.csv")
    assert [row["name"] for row in read("rows.csv")] == [*(f"'{name}" for name in names[:-1]), names[-1]]
    assert read("rows.csv")[0]["shift"] == "-1"
    results.save("rows.svg")
    assert "$\\bad{$ &lt;/svg&gt;" in Path("rows.svg").read_text()


SCRIPT = """
import wavetank as wt
from tests.studies.sweeps.test_sweep import saxpy
wt.sweep(saxpy, {"groups": [1, 2, 3, 4]}, output="rows.csv", workers=1)
"""


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes_with_nothing_lost(blow):
    Path("hold3").touch()
    paths = os.pathsep.join([str(EXAMPLES.parent), os.environ.get("PYTHONPATH", "")])
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}) as first:
        try:
            wait_until(lambda: 3 in calls() and Path("rows.csv.journal").read_text().count("\n") == 3)
            with pytest.raises(wt.Error, match="another sweep is writing"):
                wt.sweep(saxpy, {"groups": 1}, output="rows.csv")
        finally:
            first.send_signal(blow)
    if blow == signal.SIGINT:
        assert [row["groups"] for row in read("rows.csv")] == ["1", "2"]
    with open("rows.csv.journal", "a") as torn:
        torn.write('{"key": "cut sho')
    Path("hold3").unlink()
    results = wt.sweep(saxpy, {"groups": [1, 2, 3, 4]}, output="rows.csv", workers=1)
    assert (calls(), results.resumed) == ([1, 2, 3, 3, 4], 2)
    assert [row["counters.workgroups"] for row in read("rows.csv")] == ["1", "2", "3", "4"]
    assert wt.sweep(saxpy, {"groups": [4, 3]}, output="rows.csv").resumed == 2


def test_a_changed_header_is_run_again():
    Path("scale.h").write_text("#define SCALE 1\n")
    Path("saxpy.hip").write_text('#include "scale.h"\n' + Path("saxpy.hip").read_text())
    resumed = []
    for scale in (1, 1, 2):
        Path("scale.h").write_text(f"#define SCALE {scale}\n")
        resumed.append(wt.sweep(saxpy, {"groups": 1}, output="rows.csv", workers=1).resumed)
    assert resumed == [0, 1, 0]


@pytest.mark.parametrize(
    ("name", "options"),
    [("sweep.csv", ""), ("sweep.csv.journal", ""), ("mine.svg", "--plot mine.svg"), ("a.csv", "-o a.csv")],
)
def test_other_files_are_not_replaced_and_nothing_runs(refused, monkeypatch, name, options):
    monkeypatch.delattr(workers.Pool, "outcomes")
    Path(name).write_text("precious,wavetank_version\n")
    before = set(os.listdir())
    assert name in refused(f"sweep sweep.toml {options}")
    assert (Path(name).read_text(), set(os.listdir())) == ("precious,wavetank_version\n", before)


def test_calls_do_not_replace_other_files():
    results = wt.SweepResults(["n"], [{"n": 1, "status": "ok", "seconds": 1.0}])
    for name in ("mine.csv", "mine.png"):
        Path(name).write_text("precious")
        with pytest.raises(wt.Error, match="a file of that name exists"):
            results.save(name)
    with pytest.raises(wt.Error, match=r"mine\.png"):
        wt.sweep(saxpy, {"groups": 1}, plot="mine.png")
    assert (calls(), Path("mine.csv").read_text(), Path("mine.png").read_text()) == ([], *["precious"] * 2)


def test_the_plot_goes_beside_an_input_picture_of_its_name(command, refused, libraries):
    Path("blur.cl").write_text(
        "kernel void blur(read_only image2d_t in, global float* out) { *out = read_imagef(in, (int2)0).x; }"
    )
    Path("blur.toml").write_text('source = "blur.cl"\ngrid = 1\nblock = 1\nargs = ["blur.png", "f32[1]"]')
    Image.new("RGBA", (4, 4)).save("blur.png")
    picture = Path("blur.png").read_bytes()
    for _ in range(2):
        assert command("sweep blur.toml").words.endswith("Wrote blur.csv and blur.plot.png")
    assert "would replace the input" in refused("sweep blur.toml --plot blur.png")
    assert Path("blur.png").read_bytes() == picture
    os.replace("blur.plot.png", "blur.png")  # It is ours now, and still an input.
    assert command("sweep blur.toml").words.endswith("blur.plot.png")


def test_a_script_is_swept_as_a_whole_program():
    Path("app.py").write_text(
        "import sys, numpy as np, wavetank as wt\n"
        "x = np.ones(64, np.float32)\n"
        "launch = wt.Device().compile('saxpy.hip')['saxpy'][1, 64]\n"
        "for _ in range(int(sys.argv[1]) or sys.exit('no launches')): launch(2, x, x, 64)\n"
    )
    none, two = wt.sweep(["app.py", "{2 * n}"], {"n": [0, 1]}, chip={"cus": 20}, output="a.csv", workers=1)
    assert none["reason"] == "app.py exited with 1: no launches"
    assert (two["launches"], two["counters.waves"], two["chip.cus"]) == (2, 4, 20)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("source", "format = 2\nsource", "reads format 1"),
        ("source", 'format = "1"\nsource', "format must be a whole number"),
        ("source =", "source\N{NO-BREAK SPACE}=", "no-break spaces"),
        ("source", "sauce", "did you mean 'source'"),
        ("saxpy.hip", "absent.hip", "no file absent.hip"),
        ("[64, 96, 128, 2048]", "[16, 16]", 'one shape as "16, 16"'),
        ("[64, 96, 128, 2048]", "[]", "must list 1 to"),
        ("N / block_x", "M / block_x", "unknown name M"),
        ("N / block_x", "__import__('os')", "goes beyond numbers"),
        ("clock_mhz", "clock", "clock_mhz"),
        ("N = 2048", "N = 2048, cycles = 1", "the name cycles is taken"),
        ("N = 2048", "N = 2048, timeout = 1", "above the first [table]"),
        ("N = 2048", "N = 1979-05-27", "not a date"),
        ("source", 'where = "N < 0"\nsource', "leaves out all 8"),
        ("source", 'program = "a"\nsource', "cannot go with program"),
        ("source", "timeout = 0\nsource", "above 0"),
        ("source", 'plot.x = "M"\nsource', "the axes are"),
        (
            "N = 2048",
            "N = 1, " + ", ".join(f"a{n} = [1, 2, 3, 4]" for n in range(40)),
            "the limit is 1,000,000",
        ),
    ],
    ids=range(18),
)
def test_a_wrong_file_is_refused_before_anything_runs(refused, old, new, words):
    Path("sweep.toml").write_text(FILE.replace(old, new))
    assert words in refused("sweep sweep.toml")
    assert not Path("sweep.csv").exists()


def test_a_file_as_windows_saves_it():
    clean = sweep_file.plan("sweep.toml").points
    Path("sweep.toml").write_bytes(FILE.replace("source", "Source").replace("\n", "\r\n").encode("utf-8-sig"))
    assert sweep_file.plan("sweep.toml").points == clean


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("cdiv(N, 3), N / 2", (4, 5)),
        ("1 << N", 1024),
        ("4 < N <= 10 and not N % 2", True),
        ("2 if N else 3", 2),
    ],
)
def test_formulas(text, value):
    assert formulas.evaluate(text, {"N": 10}) == value


@pytest.mark.parametrize(
    "text", ["9 ** 9 ** 9", "1 << 10 ** 9", "'a' * 10 ** 9", "1 / 0", "N.real", "-" * 999 + "1"], ids=range(6)
)
def test_formulas_are_bounded(text):
    with pytest.raises(wt.Error):
        formulas.evaluate(text, {"N": 10})


def test_more_samples_extend_fewer():
    axes = {"a": list(range(30)), "b": list(range(30))}
    few, more = (space.points(axes, lambda point: point["a"] % 2, count) for count in (5, 9))
    assert len(more) == 9
    assert all(point in more and point["a"] % 2 for point in few)
