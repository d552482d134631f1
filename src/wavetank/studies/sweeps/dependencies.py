"""What a point's result depends on, and whether each such thing is still as it was.

A dependency is named "kind:subject", and its state is a short text. The state is worked out here, both after
a point has run and before its row is used again.
"""

import fnmatch
import functools
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wavetank.support import cache, files
from wavetank.toolchain import inputs

States = dict[str, str | None]  # By name. None is the state of what does not exist.

UNSTEADY = "unsteady"  # The state of what changed while it was in use. Nothing matches it.
PACKAGE = str(Path(__file__).parents[2])

_INSTALLED = (sysconfig.get_path("stdlib"), PACKAGE + os.sep)
_SYSTEM = ("/bin/", "/etc/", "/lib/", "/lib64/", "/opt/", "/usr/", f"{sys.prefix}/", f"{sys.base_prefix}/")
_LARGE_BYTES = 8 << 20
_SETTLED_SECONDS = 2  # Some file systems keep times no finer, so a younger file may change under one stamp.
_MODULE_SUFFIX = re.compile(r"(\.pyc?|(\.[\w-]+)?\.(so|pyd))$")
# These differ with each login, terminal or batch job. They count only for a point that asks for them by name.
_SESSION_VARIABLES = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|HOSTNAME|DISPLAY|WINDOW(ID)?|STY|XAUTHORITY|INVOCATION_ID|JOURNAL_STREAM"
    r"|(SSH|XDG_SESSION|DBUS|TMUX|GNOME_TERMINAL|KONSOLE|KITTY|VSCODE|WT|WSL|JPY|SLURMD?|PBS|LSB)(_\w+)?"
    r"|TERM_SESSION_ID|GPG_TTY|SYSTEMD_EXEC_PID"
)


@dataclass(frozen=True)
class SweepContext:
    """What the points of one sweep have in common. Their environment is that of whoever starts the worker."""

    folder: str  # Where they run.
    search_path: tuple[str, ...]
    argv: tuple[str, ...]
    outputs: tuple[str, ...]  # What the sweep itself writes, which does not count in a folder's listing.

    def is_software(self, name: str) -> bool:
        """Whether a dependency is other than the user's own files. Many points share such ones."""
        kind, _, path = name.partition(":")
        if kind not in ("file", "build", "stamp", "listing") or is_installed(path):
            return True
        is_code = path.startswith(_SYSTEM) or path.endswith((".py", ".so"))
        return is_code and not path.startswith(self.folder + os.sep)

    def shown(self, path: str) -> str:
        return (
            os.path.relpath(path, self.folder) if (path + os.sep).startswith(self.folder + os.sep) else path
        )


class Snapshot:
    """The states of things at one moment."""

    def __init__(self, context: SweepContext) -> None:
        self.context = context
        self._names = functools.cache(_names)
        self._modules = functools.cache(self._by_module)
        self.state = functools.cache(self._state)

    def first_change(self, recorded: Mapping[str, str | None]) -> str | None:
        """A few words on something that is no longer as it was, if anything is."""
        changed = (name for name, state in recorded.items() if self.state(name) != state)
        name = min(changed, key=lambda name: not name.startswith(("file:", "build:")), default=None)
        return None if name is None else self._described(name, recorded[name])

    def _state(self, name: str) -> str | None:
        kind, _, subject = name.partition(":")
        match kind:
            case "file":
                return _contents(subject)
            case "stamp":
                return stamp(subject) or None
            case "build":
                return inputs.fingerprint(subject)
            case "listing":
                paths = (os.path.join(os.path.realpath(subject), name) for name in self._names(subject))
                return _digest(path for path in paths if path not in self.context.outputs)
            case "module":
                return " ".join(self._matches(*os.path.split(subject))) or None
            case "import":
                places = dict.fromkeys(self.context.search_path)
                return _digest(os.path.join(at, name) for at in places for name in self._matches(at, subject))
            case "variable":
                return _digest([os.environ[subject]]) if subject in os.environ else None
            case "environment":
                return _environment()
            case "argv":
                return _digest(self.context.argv)
            case "python":
                return _digest([sys.version, sys.prefix])
            case "wavetank":
                own = sorted(each for each in Path(PACKAGE).rglob("*.*") if each.suffix != ".pyc")
                return _digest(f"{os.path.relpath(path, PACKAGE)} {_contents(str(path))}" for path in own)
        return "unknown"

    def _by_module(self, folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._names(folder):
            module = "*" if name.endswith((".dist-info", ".egg-info")) else _MODULE_SUFFIX.sub("", name)
            if module != name or os.path.isdir(os.path.join(folder, name)):
                found.setdefault(module, []).append(name)
        return found

    def _matches(self, folder: str, module: str) -> list[str]:
        """What a search for the module could find in the folder. "*" stands for all installed packages."""
        if module == "*.pth":
            return fnmatch.filter(self._names(folder), module)
        return self._modules(folder).get(module, [])

    def _described(self, name: str, old: str | None) -> str:
        kind, _, subject = name.partition(":")
        new = self.state(name)
        if kind == "environment":
            names = {each.rpartition("=")[0] for each in {*str(old).split()[1:]} ^ {*str(new).split()[1:]}}
            return f"the environment changed{f' in {min(names)}' if names else ''}"
        if kind in ("module", "import"):
            module = os.path.basename(subject)
            return "the installed packages changed" if "*" in module else f"the module {module} came or went"
        thing = {
            "listing": f"the listing of {self.context.shown(subject)}",
            "variable": f"the variable {subject}",
            "argv": "the command line",
            "python": "Python",
            "wavetank": "wavetank itself",
        }.get(kind, self.context.shown(subject))
        if old == UNSTEADY:
            return f"{thing} changed while the sweep ran"
        return f"{thing} {'is new' if old is None else 'is gone' if new is None else 'changed'}"


def is_installed(path: str) -> bool:
    """Whether it is part of Python, of an installed package or of wavetank."""
    return path.startswith(_INSTALLED) or bool(re.search(r"[\\/](site|dist)-packages[\\/]", path))


def stamp(path: str) -> str:
    """It changes whenever the file does, and is empty if there is none. The hooks write the same."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ""
    numbers = found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return " ".join(f"{number % (1 << 64):x}" for number in numbers)


def _contents(path: str) -> str | None:
    """With the target of a link, since what lies beside that may be read next."""
    if os.path.isdir(path):
        return f"folder {_digest([os.path.realpath(path)])}"
    if not os.path.isfile(path):
        return "special" if os.path.exists(path) else None
    try:
        status = os.stat(path)
        is_settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        digest = _kept_digest(path, stamp(path), status.st_size) if is_settled else inputs.digest(path)
        return _digest([digest, os.readlink(path)]) if os.path.islink(path) else digest
    except OSError:
        return "unreadable"


@functools.lru_cache(maxsize=1 << 16)
def _kept_digest(path: str, stamp: str, size: int) -> str:
    """PyTorch's libraries are gigabytes, so the digests of large files outlast the process."""
    if size < _LARGE_BYTES:
        return inputs.digest(path)
    key = cache.key(path, stamp)
    if not (digest := cache.read("support", key)):
        cache.write("support", key, digest := inputs.digest(path).encode())
    return digest.decode()


def _digest(parts: Iterable[str]) -> str:
    return cache.key(*parts)


def _names(folder: str) -> list[str]:
    with suppress(OSError, ValueError):
        names = os.listdir(folder)
        return sorted(name for name in names if not name.startswith((files.DRAFT_PREFIX, "__pycache__")))
    return []


def _environment() -> str:
    """One digest of it all, and then a byte of each variable's: enough to name one, and to reveal nothing."""
    pairs = sorted(pair for pair in os.environ.items() if not _SESSION_VARIABLES.fullmatch(pair[0]))
    hints = (f"{name}={_digest([text])[:2]}" for name, text in pairs)
    return " ".join([_digest(part for pair in pairs for part in pair), *hints])
