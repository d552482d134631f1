"""Runs first in every Python process of a traced point, and logs what the C library cannot tell.

That is which modules it seeks and which variables it reads. It may meet any Python, with or without wavetank,
so it needs only the standard library.
"""

from __future__ import annotations

import _thread
import importlib
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_LOG = os.environ.get("WAVETANK_TRACE", "")
_LOGS_FILES = not os.environ.get("WAVETANK_TRACE_NATIVE")
_WRITING = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)

_busy: set[int] = set()  # The threads whose calls are our own.
_variables: set[object] = set()


def _note(kind: str, subject: str = "", stamp: str = "") -> None:
    _busy.add(_thread.get_ident())
    try:
        file = os.open(_LOG, _WRITING)
        try:
            os.write(file, os.fsencode(f"{kind}\0{os.getpid()}\0{stamp}\0{subject}\0"))
        finally:
            os.close(file)
    except OSError:
        pass  # The process has outlived its sweep, or the disk is full. Then the point's end is missing too.
    finally:
        _busy.discard(_thread.get_ident())


def _whole(path: Any) -> str:
    name = os.fsdecode(path)
    return name if os.path.isabs(name) else os.path.join(os.getcwd(), name)


def _note_file(kind: str, path: Any) -> None:
    try:
        found = os.stat(path)
        numbers = found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        _note(kind, _whole(path), " ".join(f"{number % (1 << 64):x}" for number in numbers))
    except OSError:
        _note(kind, _whole(path))


def _caller(*passed: str) -> str:
    """The module that the call in hand came from, beyond this one and those."""
    frame = sys._getframe()
    while frame.f_back and (frame.f_globals is globals() or frame.f_globals.get("__name__") in passed):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _audit(event: str, arguments: Any) -> None:
    if event == "os.listdir" and isinstance(arguments[0], str):
        # These two list whole folders, and care for a few names. Any new file would count as a change.
        caller, folder = _caller(), _whole(arguments[0])
        if caller.endswith(("_bootstrap_external", "_frozen_importlib_external")):
            _note("index", folder)
        elif caller in ("importlib.metadata", "importlib_metadata"):
            _note("index", folder)
            _note("import", os.path.join(folder, "*"))
    elif _LOGS_FILES and event in ("open", "import", "os.mkdir") and _thread.get_ident() not in _busy:
        _audit_file(event, *arguments[:3])


def _audit_file(event: str, path: Any, second: Any, flags: Any) -> None:
    """Enough for a worker that runs only wavetank's own code, on any system."""
    if event == "os.mkdir":
        _note_file("create", path)
    elif event == "import" and second:
        _note_file("read", second)  # An extension module.
    elif event == "open" and not isinstance(path, int) and _caller() != "shutil":
        _note_file("write" if flags & (os.O_TRUNC | os.O_EXCL) else "read", path)


class _Finder:
    """It stands just before the finder that searches folders, and finds nothing."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        for folder in sys.path if path is None else path:
            if isinstance(folder, str):
                place = os.path.join(_whole(folder), name.rpartition(".")[2])
                _note("import" if path is None else "submodule", place)


class _Listed(str):
    """The name of a variable that is being copied, and not asked for."""

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class _Environment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: Any) -> Any:
        if type(name) in (str, bytes) and name not in _variables:
            _variables.add(name)
            _note("variable", os.fsdecode(name))
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[Any]:
        # Ours and subprocess's copies are for other processes, which are traced in their turn.
        caller = _caller("os", "collections.abc", "_collections_abc")
        if caller != "subprocess" and not caller.startswith("wavetank."):
            _note("environment")
        return (_Listed(name) if isinstance(name, str) else name for name in super().__iter__())


def _get_data(loader: SourceFileLoader, path: str, get_data: Any = SourceFileLoader.get_data) -> Any:
    """Python dates bytecode in whole seconds, so it would miss a quick edit that kept the source's size."""
    if str(path).endswith(".pyc") and "-packages" not in str(path):
        built, edited = os.stat(path).st_mtime_ns, os.stat(loader.path).st_mtime_ns
        if 0 < edited - built < 10**9:
            raise FileNotFoundError(path)
    return get_data(loader, path)


def _install() -> None:
    _note("python")
    finder = _Finder()
    for name, module in list(sys.modules.items()):
        if getattr(module, "__file__", None) and "." not in name:
            finder.find_spec(name)
    for folder in sys.path:
        _note("import", os.path.join(_whole(folder), "*.pth"))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    for environment in (os.environ, getattr(os, "environb", os.environ)):
        environment.__class__ = _Environment
    SourceFileLoader.get_data = _get_data  # type: ignore[method-assign, assignment]
    sys.addaudithook(_audit)


def _give_way() -> None:
    """Leave the path as the program would have it, and run the sitecustomize that this one hides."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(__file__)]
    own = sys.modules["_wavetank_tracing"] = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    if _LOG:
        _install()
    _give_way()
