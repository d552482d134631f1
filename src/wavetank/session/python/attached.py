"""The session of this Python process, which its scripts, Triton and PyTorch share.

It is imported while the runtime may still be half loaded, so it imports that only on first use.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from wavetank.session import clocks, settings
from wavetank.session.children import joining

if TYPE_CHECKING:
    from wavetank.record.tally import Tally
    from wavetank.runtime.watching import Watcher
    from wavetank.session.session import Session

_lock = threading.RLock()
_session: "Session | None" = None
_is_inherited = False


def session() -> "Session":
    global _session, _is_inherited
    with _lock:
        if _session is None or _is_inherited:
            _session, _is_inherited = _begin(_session), False
        return _session


def replace(new: "Session | None") -> "Session | None":
    """Returns the session that was in use."""
    global _session
    with _lock:
        earlier, _session = _session, new
        return earlier


@contextmanager
def using(new: "Session") -> Iterator["Session"]:
    """Everything that this process launches within the block goes through `new`."""
    from wavetank.runtime import watching

    earlier, watcher = replace(new), watching.install(cast("Watcher", _LateWatcher()))
    try:
        yield new
    finally:
        watching.install(watcher)
        replace(earlier)


def is_wrapped() -> bool:
    return joining.folder() is not None


def is_in_block() -> bool:
    """Whether a test's own check or cycle budget takes this process's launches now."""
    return getattr(_session, "outer", None) is not None


def checker() -> "Session | None":
    """The session that checks what this process launches now, if any does."""
    if _session is None and not is_wrapped():
        return None
    from wavetank.session.python import accounting

    return accounting.checker(session())


def leave_out(sentence: str, count: int = 1) -> None:
    """Tell the verdict, if there will be one, of work that is not checked."""
    if (own := checker()) is not None:
        own.tally.add_unchecked(sentence, count)


def attach() -> None:
    import importlib

    if is_wrapped():
        importlib.import_module("wavetank.runtime.watching").install(_LateWatcher())


def at_exit(action: Callable[[], None]) -> None:
    """Not after Ctrl-C. A process that `multiprocessing` forked skips `atexit`, but runs its finalizers."""
    import multiprocessing.util

    pid, pending = os.getpid(), [action]

    def once() -> None:
        is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        if os.getpid() == pid and pending and not is_interrupted:
            pending.pop()()

    atexit.register(once)
    multiprocessing.util.Finalize(None, once, exitpriority=0)


@clocks.held
def _begin(inherited: "Session | None") -> "Session":
    from wavetank.session.python.accounting import ScriptSession
    from wavetank.session.python.spool import Spool

    if (folder := joining.folder()) is None:
        return inherited or ScriptSession(settings.from_environment(), option="WAVETANK_DEVICE")
    spool = Spool(folder)
    journal = cast("Tally", spool.new_journal())
    own = ScriptSession(spool.settings(), tally=journal, say=spool.say, is_program=True)
    at_exit(own.finish)
    return own


def _after_fork() -> None:
    global _lock, _is_inherited
    _lock, _is_inherited = threading.RLock(), _session is not None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class _LateWatcher:
    def __getattr__(self, name: str) -> Any:
        from wavetank.session.python.scripts import ScriptWatcher

        return getattr(ScriptWatcher(session()), name)
