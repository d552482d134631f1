"""The checked build. A process is checked or not from its start, so these tests start their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def run(setting, *arguments):
    environment = {**os.environ, "WAVETANK_CHECKED": setting}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="it needs _setjmp")
def test_faults_become_exceptions():
    cases = Path(__file__).with_name("checked_cases.py")
    result = run("1", "-m", "pytest", "-q", "-p", "no:cacheprovider", cases)
    assert result.returncode == 0, result.stdout


def test_the_two_builds_never_share_code(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_CACHE", str(tmp_path / "cache"))
    (script := tmp_path / "script.py").write_text(
        "from wavetank.native import compiled\n"
        "@compiled\ndef f(n: int) -> int:\n    assert n > 1\n    return n\nprint(f(1))"
    )
    first, checked, again = (run(setting, script) for setting in "010")
    assert first.stdout == again.stdout == "1\n"
    assert "CheckFailed: an assertion failed, n = 1" in checked.stderr


def test_an_unknown_setting_is_refused():
    assert "WAVETANK_CHECKED is 'yes'" in run("yes", "-c", "import wavetank.native").stderr
