"""No process of a program escapes its check. conformance/test_children.py has the slower ways."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from wavetank.frontends import programs, testing
from wavetank.session.children import family, mark, stragglers
from wavetank.session.settings import Settings
from wavetank.toolchain import host

HERE = Path(__file__).parent
CHECK = Settings("check")
SOURCE = str(HERE.parents[2] / "src")
JOINED = f"import sys; sys.path[:0] = [{SOURCE!r}]; from wavetank import _joining; print(_joining.folder())"

pytestmark = pytest.mark.skipif(not (host.is_supported() and mark.is_possible()), reason="it needs Linux")


def test_children_are_checked_however_they_start():
    ways = ["own_path", "isolated", "system_call", "orphan"]
    outcome = programs.run([HERE / "escapes.py", "clean", *ways], CHECK)
    assert (outcome.status, outcome.tally.launches.total(), outcome.tally.unchecked) == (0, 5, {})
    assert {(each.kind, each.kernel) for each in outcome.tally.findings} == {
        ("race", f"by_{w}") for w in ways
    }


@pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")
def test_each_way_to_start_a_program_keeps_our_entry_and_theirs(tmp_path, capfd):
    subprocess.run(["cc", "-w", HERE / "starters.c", "-o", tmp_path / "starters"], check=True)
    programs.run([tmp_path / "starters"], env={"PATH": os.defpath})
    assert [line.rpartition("/")[2] for line in capfd.readouterr().out.split()] == ["startup:theirs"] * 12


def test_lists_do_not_grow_from_parent_to_child(capfd):
    programs.run(["sh", "-c", "printenv LD_PRELOAD; env env env printenv LD_PRELOAD"])
    first, later = capfd.readouterr().out.split()
    assert first == later


def test_a_process_joins_only_the_run_that_started_it():
    def joined(**options):
        return subprocess.check_output(
            [sys.executable, "-IS", "-c", JOINED], env={}, text=True, **options
        ).strip()

    with family.Family(CHECK) as one, family.Family(CHECK) as other:
        assert [joined(preexec_fn=each.mark.apply) for each in (one, other)] == [one.folder, other.folder]
        assert joined() not in (one.folder, other.folder)
        undo = one.mark.apply()
        value = mark.own()
        undo()
    with family.Family(CHECK):  # It gets the first one's descriptor.
        assert mark.folder_of(value) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_another_users_process_does_not_join_and_is_named(capfd):
    code = "import os, socket, wavetank; os.setuid(65534); os.fork() or print(wavetank._joining.folder())"
    outcome = programs.run([sys.executable, "-c", code], CHECK)
    assert capfd.readouterr().out == "None\n"
    assert ["another user's" in each for each in outcome.tally.unchecked] == [True]


def test_a_daemon_is_named_and_left_alone(monkeypatch, capfd):
    monkeypatch.setattr(stragglers, "IDLE_PATIENCE", 0.1)
    outcome = programs.run(["sh", "-c", "sleep 30 & echo $!"], CHECK)
    os.kill(int(capfd.readouterr().out), signal.SIGKILL)
    assert [each.partition(",")[0] for each in outcome.tally.unchecked] == ["`sleep 30` outlived the program"]


def test_a_launch_that_is_killed_is_named(tmp_path):
    (tmp_path / "killed.py").write_text(
        "import signal, racy\n"
        "from wavetank.sanitizer.checked_run import CheckedRun\n"
        "CheckedRun.advance = lambda *_: signal.raise_signal(signal.SIGKILL)\n"
        "racy.launch('clean')\n"
    )
    outcome = programs.run(
        ["sh", "-c", f"PYTHONPATH={HERE} {sys.executable} {tmp_path}/killed.py; true"], CHECK
    )
    assert outcome.status == 0
    assert [each.partition(":")[0] for each in outcome.tally.unchecked] == ["clean was cut short"]


def test_a_python_without_wavetank_is_named_if_it_has_triton(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "triton.py").touch()
    for code, count in (("pass", 0), ("import triton", 1)):
        outcome = programs.run([tmp_path / "bare/bin/python", "-c", code], CHECK, cwd=tmp_path, env={})
        assert ["lacks wavetank" in each for each in outcome.tally.unchecked] == [True] * count


def test_pytests_own_import_hook_does_not_hide_a_launch(tmp_path):
    (tmp_path / "test_it.py").write_text("import racy\ndef test(): racy.launch('other')")
    (tmp_path / "conftest.py").write_text("import pytest\npytest.register_assert_rewrite('wavetank')")
    environment = os.environ | {"PYTHONPATH": str(HERE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    outcome = programs.run([sys.executable, "-m", "pytest"], CHECK, cwd=tmp_path, env=environment)
    assert [each.kernel for each in outcome.tally.findings] == ["by_other"]


def test_a_tests_child_is_checked_with_no_wrapper():
    before = dict(os.environ), mark.own()
    with pytest.raises(AssertionError, match="race in by_other"), testing.no_findings():
        subprocess.run([sys.executable, HERE / "racy.py", "other"], check=True)
    assert (dict(os.environ), mark.own()) == before
