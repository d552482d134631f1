"""How a process finds the run that it is part of. Every `import wavetank` asks, so this loads little."""

import os
import sys
from typing import Any

from wavetank.session.children import mark

SESSION_VARIABLE = "WAVETANK_SESSION"  # Names the run's folder.
GUEST_FILE = "guest"  # In the folder of a run that wraps no program, and only checks what a test starts.

_folder: str | None = None


def folder() -> str | None:
    """A process may outlive its wrapper, and then anyone could make a folder of that name."""
    return _folder if _is_ours(_folder) else None


def _is_ours(path: str | None) -> bool:
    try:
        owner = os.lstat(path or "").st_uid
    except OSError:
        return False
    return os.path.isdir(path or "") and (not hasattr(os, "geteuid") or owner == os.geteuid())


def join() -> None:
    """Do what `sitecustomize` would have, in a process that started without it."""
    started_with = [each.wavetank_session for each in _finders()]
    keep_lead()
    _find(*started_with)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _find(_folder))
    if _folder and not started_with:
        from wavetank.session.python.startup import sitecustomize

        sitecustomize.watch(_folder, is_guest=os.path.exists(os.path.join(_folder, GUEST_FILE)))


def keep_lead() -> None:
    """Call it after another import hook may have come before ours."""
    for finder in _finders():
        finder.lead()


def _finders() -> list[Any]:
    return [each for each in sys.meta_path if hasattr(each, "wavetank_session")]


def _find(*known: str | None) -> None:
    """The mark comes first: a program may restore the variables of a run around its own."""
    global _folder
    value = mark.own()
    candidates = [mark.folder_of(value) if value else None, os.environ.get(SESSION_VARIABLE), *known]
    _folder = next(filter(_is_ours, candidates), None)
    if value and not _folder:
        mark.report_lost(value)
