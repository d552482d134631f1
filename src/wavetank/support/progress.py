"""Progress on stderr for work that turns out to take long."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

QUIET_SECONDS = 1.0
TERMINAL_INTERVAL = 0.2
LOG_INTERVAL = 10.0
BAR_WIDTH = 24


class Task:
    """One piece of work. Set `done` and `note` as it goes; another thread draws them."""

    def __init__(self, title: str, total: int | None) -> None:
        self.title = title
        self.total = total
        self.done = 0
        self.note = ""
        self.started = time.monotonic()
        self.is_over = False

    def line(self) -> str:
        parts = [self.title]
        if self.total:
            share = min(self.done / self.total, 1.0)
            parts.append(f"[{'#' * int(share * BAR_WIDTH):{BAR_WIDTH}}] {share:.0%}")
        parts += [self.note, f"{time.monotonic() - self.started:.0f} s"]
        return "".join(filter(str.isprintable, "  ".join(filter(None, parts))))  # Titles hold users' names.


class _Painter:
    """Draws from one thread, which lives while tasks keep coming, so a short task costs little."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks: list[Task] = []
        self._is_awake = self._has_drawn = False
        self._logged = -LOG_INTERVAL

    def add(self, task: Task) -> None:
        with self._lock:
            self._tasks.append(task)
            if not self._is_awake:
                threading.Thread(target=self._paint, daemon=True).start()
                self._is_awake = True

    def drop_finished(self) -> None:
        with self._lock:
            self._tasks = [task for task in self._tasks if not task.is_over]
            if self._has_drawn and not self._tasks:
                self._has_drawn = False
                _write("\r\x1b[K")

    def _paint(self) -> None:
        while True:
            time.sleep(TERMINAL_INTERVAL)
            self.drop_finished()  # Ctrl-C may have kept a task from doing so.
            with self._lock:
                if not self._tasks:
                    self._is_awake = False
                    return
                if time.monotonic() - self._tasks[0].started >= QUIET_SECONDS:
                    self._draw(self._tasks[-1].line())

    def _draw(self, line: str) -> None:
        if _is_terminal():
            # A line that wrapped could not be drawn over, so wrapping is off while it is written.
            self._has_drawn = True
            _write(f"\r\x1b[?7l{line}\x1b[K\x1b[?7h")
        elif time.monotonic() - self._logged >= LOG_INTERVAL:
            self._logged = time.monotonic()
            _write(f"wavetank: {line}\n")


_painter = _Painter()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_painter.__init__)  # type: ignore[misc]


@contextmanager
def task(title: str, total: int | None = None) -> Iterator[Task]:
    """Show `title` once the block has run for a second. WAVETANK_PROGRESS=0 turns that off.

    Tasks may nest, and the innermost is shown.
    """
    current = Task(title, total)
    if os.environ.get("WAVETANK_PROGRESS") == "0":
        yield current
        return
    try:
        _painter.add(current)
        yield current
    finally:
        current.is_over = True
        _painter.drop_finished()


def _is_terminal() -> bool:
    with suppress(AttributeError, ValueError):
        return sys.stderr.isatty()
    return False


def _write(text: str) -> None:
    with suppress(AttributeError, OSError, ValueError):  # A closed stderr is no reason to stop the work.
        sys.stderr.write(text)
        sys.stderr.flush()
