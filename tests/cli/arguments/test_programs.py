"""Whole programs. Their HIP side is in tests/frontends/hip."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wavetank.record import storage

LAUNCH = """
import os, sys, numpy as np, wavetank as wt
gpu = wt.Device()
def launch(room):
    gpu.compile("saxpy.hip")["saxpy"][1, 64](2.0, np.ones(64, "f"), np.ones(room, "f"), 64)
"""


def shell(text, name="go.sh"):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


def test_arguments_output_and_status_pass_through(command):
    shell('printf "%s|" "$@" > seen; exit 7')
    outcome = command("run --json out.json go.sh -k 'a b' --help --device x")
    assert Path("seen").read_text() == "-k|a b|--help|--device|x|"
    assert (outcome.status, outcome.out) == (7, "")
    assert "--device goes to go.sh" in outcome.err and "go.sh exited with status 7" in outcome.err
    assert json.loads(Path("out.json").read_text())["status"] == 7
    assert "goes to" not in command("run go.sh -- --device x").err
    assert Path("seen").read_text() == "--device|x|"


def test_a_check_of_no_launch_says_so(command):
    outcome = command("check true")
    assert outcome.status == 3 and "Nothing was checked" in outcome.err


def test_children_are_merged_and_a_crash_leaves_a_report(command, saxpy):
    fork = "if pid := os.fork(): os.waitpid(pid, 0)\nelse: launch(60); os._exit(0)"
    Path("bad.py").write_text(f"{LAUNCH}\nlaunch(63)\n{fork}\nos.kill(os.getpid(), 9)\n")
    shell(f'cd "$(dirname "$0")"; exec "{sys.executable}" bad.py')
    outcome = command("check --json out.json --sarif out.sarif ./go.sh")
    result = json.loads(Path("out.json").read_text())
    assert (outcome.status, result["signal"]) == (128 + 9, "SIGKILL")
    assert [each["count"] for each in result["findings"]] == [1 + 4, 1 + 4]
    assert result["kernels"][0]["launches"] == 2
    assert len(json.loads(Path("out.sarif").read_text())["runs"][0]["results"]) == 2
    assert "saxpy.hip:7" in outcome.err and "ended by SIGKILL" in outcome.err


def test_findings_fail_a_script_that_succeeds(command, saxpy):
    Path("bad.py").write_text(f"{LAUNCH}\nlaunch(63)")
    assert command("check bad.py").status == 1


def test_a_scripts_profile_has_its_kernels_copies_and_npu_runs(command, saxpy):
    npu = "npu = wt.npu.NPU()\nfor _ in range(2): npu.reset(); npu.memset_shape(entry=0, a=1, b=1, c=1)"
    Path("my script.py").write_text(f"{LAUNCH}\nlaunch(64); launch(64); gpu.array([1.0])\n{npu}")
    outcome = command("profile --set cus=20 --json out.json 'my script.py'")
    record = storage.load("out.json")
    assert (outcome.status, outcome.out) == (0, "")
    assert [each.chip.keys["cus"] for each in record.launches] == [20, 20]
    assert record.launches[1].start == record.launches[0].cycles
    assert [(each.kind, each.bytes) for each in record.copies] == [("host to device", 8)]
    assert [each.instructions for each in record.npu_runs] == [1, 1]
    assert "saxpy" in outcome.err and "host to device" in outcome.err


def test_python_is_otherwise_as_it_was(command, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("MINE = 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    Path("plain.py").write_text(
        "import sys, sitecustomize\n"
        "assert sitecustomize.MINE and __name__ == '__main__' and sys.argv == ['plain.py', '-x']\n"
        "assert 'wavetank' not in sys.modules and not any(each.endswith('startup') for each in sys.path)"
    )
    assert command("run plain.py -x").status == 0


def test_a_signal_reaches_the_program_and_the_report_is_written(command):
    shell("touch started; exec sleep 60")
    words = [sys.executable, "-m", "wavetank", "run", "--json", "-", "./go.sh"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as wrapper:
        while not os.path.exists("started") and wrapper.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        wrapper.terminate()
        assert json.load(wrapper.stdout)["signal"] == "SIGTERM"
    assert wrapper.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run missing.py", "cannot read missing.py: no such file"),
        ("check ./unbuilt input.txt 4", "unbuilt: no such file"),
        ("run -d mi300 s.py", "did you mean 'mi300x'"),
        ("run --set cuz=1 s.py", "cuz"),
        ("run --grid 4 s.py", "makes its own launches"),
        ("run --wave 64 s.py", "is not a HIP source"),
        ("run --json s.py s.py", "it would replace the input"),
        ("check --portable -d mi210 s.py", "cannot apply"),
        ("profile --estimate s.py", "use --sample"),
        ("debug s.py", "debug takes one launch"),
        ("run a.ipynb", "jupyter execute a.ipynb"),
    ],
)
def test_bad_usage_is_refused_before_the_program_starts(refused, line, message):
    Path("s.py").write_text("open('started', 'w')")
    assert message in refused(line)
    assert not os.path.exists("started")


def test_launch_options_still_pick_one_kernel_of_a_program(command):
    Path("main.hip").write_text("__global__ void k() {}\nint main() { return 3; }\n")
    assert command("run main.hip -g 1 -b 1").status == 0


def test_setup_needs_a_cache_that_it_can_write(refused, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("WAVETANK_CACHE", "file/cache")
    assert "cannot write the cache" in refused("setup")
