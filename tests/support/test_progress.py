import gc
import io
import sys
import threading
import time

import pytest

from wavetank.support import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def no_earlier_tasks():
    gc.collect()  # A traceback of another test may hold an interrupted one.


def test_a_long_task_is_drawn_and_then_erased(monkeypatch):
    monkeypatch.delenv("WAVETANK_PROGRESS", raising=False)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress.task("Outer"), progress.task("Inner\x1b[2J", total=4) as task:
        task.done, deadline = 1, time.monotonic() + 30
        while "25%" not in sys.stderr.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert "Inner[2J  [######                  ] 25%" in sys.stderr.getvalue()
    assert sys.stderr.getvalue().endswith("\r\x1b[K")


def test_a_short_task_shows_nothing(capsys):
    with progress.task("Quick"):
        pass
    assert not capsys.readouterr().err


@pytest.mark.parametrize("method", ["add", "drop_finished"])
def test_ctrl_c_in_the_painter_leaves_no_task_behind(monkeypatch, method):
    def interrupted(*arguments):
        if method == "add":
            original(*arguments)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt

    monkeypatch.delenv("WAVETANK_PROGRESS", raising=False)
    original, caller = getattr(progress._painter, method), threading.current_thread()
    with monkeypatch.context() as patch:
        patch.setattr(progress._painter, method, interrupted)
        with pytest.raises(KeyboardInterrupt), progress.task("Cut short"):
            pass
    progress._painter.drop_finished()
    assert not progress._painter._tasks
