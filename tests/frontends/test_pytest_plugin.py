import os
import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import numpy as np
import pytest

def launch(gpu, room):
    gpu.compile(SAXPY)["saxpy"][1, 64](2.0, np.ones(64, "f"), np.ones(room, "f"), 64)

def test_chips(gpu):
    assert gpu.chip.cus == {"rx5700xt": 40, "small": 20}[gpu.name]

@pytest.mark.wavetank("mi210")
def test_other_chip(gpu):
    assert False

@pytest.mark.wavetank("rx5700xt", "mi210")
class TestOne:
    def test_overrun(self, gpu):
        launch(gpu, 60)

    @pytest.mark.wavetank(check=False)
    def test_unchecked(self, gpu):
        with pytest.raises(Exception, match="out-of-bounds"):
            launch(gpu, 60)

    def test_within(self, gpu, cycle_budget):
        with cycle_budget(1e6):
            launch(gpu, 64)

    def test_over(self, gpu, cycle_budget):
        with cycle_budget(100):
            launch(gpu, 64)

    def test_checked_within_a_budget(self, gpu, cycle_budget):
        with cycle_budget(1e6):
            gpu.compile("__global__ void k(int* p) { *p = blockIdx.x; }", "hip")["k"][2, 1](np.zeros(1, "i"))

class TestOwnFixture:
    @pytest.fixture
    def gpu(self):
        return "mine"

    def test_it(self, gpu):
        assert gpu == "mine"
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "wavetank.frontends.pytest_plugin", "-v", *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.hip"


def test_a_project_that_uses_everything(tmp_path):
    (tmp_path / "small.toml").write_text('base = "rx5700xt"\ncus = 20\n')
    (tmp_path / "pytest.ini").write_text("[pytest]\nwavetank_devices = rx5700xt, small.toml\n")
    (tmp_path / "test_it.py").write_text(f"SAXPY = {str(SAXPY)!r}\n{TESTS}")
    done = run_pytest(tmp_path, "--wavetank-check", "--strict-markers")
    assert dict(re.findall(r"::(test_\S+) ([A-Z]+)\b", done.stdout)) == {
        "test_chips[rx5700xt]": "PASSED",
        "test_chips[small]": "PASSED",
        "test_other_chip[none]": "SKIPPED",
        "test_overrun[rx5700xt]": "FAILED",
        "test_unchecked[rx5700xt]": "PASSED",
        "test_within[rx5700xt]": "PASSED",
        "test_over[rx5700xt]": "FAILED",
        "test_checked_within_a_budget[rx5700xt]": "FAILED",
        "test_it": "PASSED",
    }, done.stdout
    for words in ("saxpy.hip:7", "over the budget of 100", "race in k"):
        assert words in done.stdout


def test_it_loads_nothing_for_other_projects(tmp_path):
    test = "import sys\ndef test(): assert not {'numpy', 'wavetank.chips'} & set(sys.modules)"
    (tmp_path / "test_it.py").write_text(test)
    assert run_pytest(tmp_path).returncode == 0


def test_a_run_that_checks_nothing_fails_unless_it_is_a_chosen_part(tmp_path):
    (tmp_path / "test_it.py").write_text("def test(): pass")
    (tmp_path / "pytest.ini").write_text("[pytest]\nwavetank_check = true\n")
    for arguments, status in (([], 1), (["test_it.py"], 0)):
        done = run_pytest(tmp_path, *arguments)
        assert done.returncode == status and "nothing was checked" in done.stdout


def test_a_wrong_chip_is_a_usage_error(tmp_path):
    done = run_pytest(tmp_path, "--wavetank-devices=mi300")
    assert done.returncode == 4 and "did you mean 'mi300x'" in done.stderr
