import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from tests.record import samples
from wavetank import report
from wavetank.cli.commands import demo
from wavetank.record import storage

EXAMPLES = Path(__file__).parents[3] / "examples"
SECTIONS = [
    "Time",
    "Occupancy",
    "Unit utilisation",
    "hit rate",
    "Where the wave cycles went",
    "Hottest source lines",
]


def saxpy_line(n):
    arguments = f"-a 2 -a 'f32[{n}]=arange' -a 'f32[{n}]=1' -a {n}"
    return f"profile {{examples}}/saxpy.hip -g {n // 256} -b 256 {arguments}"


def test_a_profile_is_shown_and_saved(command):
    outcome = command(f"{saxpy_line(4096)} --json p.json --trace p.pftrace --save y=y.npy")
    assert (outcome.status, outcome.err) == (0, "")
    assert all(section in outcome.out for section in SECTIONS)
    assert " 7 y[i] = a * x[i] + y[i];" in outcome.words
    assert max(map(len, outcome.out.splitlines())) <= 80
    np.testing.assert_array_equal(np.load("y.npy"), 2 * np.arange(4096) + 1)

    x, y = np.arange(4096, dtype=np.float32), np.ones(4096, np.float32)
    profile = wt.Device().compile(EXAMPLES / "saxpy.hip")["saxpy"][16, 256](2, x, y, 4096)
    (launch,) = storage.load("p.json").launches
    assert (launch.instructions, launch.waves) == (profile.instructions, 128)
    assert f"({launch.cycles:,} cycles)" in outcome.out

    assert command("profile p.json --trace again.pftrace").out == outcome.out
    assert Path("again.pftrace").read_bytes() == Path("p.pftrace").read_bytes()
    assert command(f"{saxpy_line(4096)} --json -").out == Path("p.json").read_text()


def test_sampling_says_so(command):
    n = 1 << 21
    small = "--set cus=4 --set l2_kib=256"
    assert re.search(
        r"Sampled [\d,]+ of 8,192 workgroups", command(f"{saxpy_line(n)} {small} --estimate").words
    )
    assert "Sampled" in command(f"{saxpy_line(n)} {small} --sample --save y=y.npy").out
    np.testing.assert_array_equal(np.load("y.npy"), 2 * np.arange(n) + 1)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--estimate --save y=y.npy", "--estimate computes no outputs"),
        ("--estimate --sample", "--estimate computes no outputs"),
        ("--json report.html", "use --html"),
        ("--trace p.json", "another format"),
        ("--trace -", "--trace needs a file"),
        ("--trace absent/p.pftrace", "there is no folder absent"),
    ],
)
def test_bad_options(refused, option, message):
    assert message in refused(f"{saxpy_line(256)} {option}")


def test_bad_uses_of_a_saved_profile(refused):
    report.save(samples.record(), "p.json")
    assert "only --json, --trace and --html apply" in refused("profile p.json --device vega64")
    assert "would replace the input" in refused("profile p.json --json p.json")
    Path("p.json").write_text(json.dumps({"format": "wavetank-profile", "schema_version": 99}))
    assert "upgrade wavetank" in refused("profile p.json")


def test_the_demo_verifies_both_kernels_and_reports_what_it_measured(command):
    outcome = command("demo --size 128 --device rx6900xt --set cus=8 --json demo.json")
    assert outcome.status == 0
    assert outcome.out.count("matches NumPy") == 2
    naive, tiled = storage.load("demo.json").launches
    ratio = re.search(r"matmul_tiled is ([\d.]+) times as fast as matmul_naive", outcome.words)
    assert float(ratio[1]) == pytest.approx(naive.cycles / tiled.cycles, abs=0.05)
    assert "matmul.hip:16: sum += a[row * n + k] * b[k * n + col];" in outcome.words

    suggested = shlex.split(outcome.out[outcome.out.index("wavetank profile") :].replace("\\\n", ""))
    assert f"({naive.cycles:,} cycles)" in command(shlex.join(suggested[1:])).out


def test_the_demo_fails_on_a_wrong_result(command, monkeypatch):
    Path("wrong.hip").write_text(demo.SOURCE.read_text().replace("tile_b[k][x]", "tile_b[x][k]"))
    monkeypatch.setattr(demo, "SOURCE", Path("wrong.hip"))
    outcome = command("demo --size 20")
    assert outcome.status == 1
    assert "matmul_tiled DIFFERS from NumPy" in outcome.words and "as fast" not in outcome.words


def test_the_demo_bundles_the_example():
    assert demo.SOURCE.read_text() == (EXAMPLES / "matmul.hip").read_text()
