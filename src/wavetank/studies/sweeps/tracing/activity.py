"""From the records of one point to its dependencies, and to any doubt that those are all."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator

from wavetank.studies.sweeps import dependencies
from wavetank.studies.sweeps.dependencies import Snapshot, SweepContext
from wavetank.studies.sweeps.tracing import histories, hooks, log
from wavetank.studies.sweeps.tracing.log import LogRecord
from wavetank.support import cache_folder
from wavetank.toolchain import inputs, paths

# These change no result.
_IDLE_VARIABLES = ("WAVETANK_CACHE", "WAVETANK_PROGRESS", "WAVETANK_TRACEBACK", hooks.LOG_VARIABLE)
_NO_INPUT = re.compile(r"/(proc|sys|dev(?!/shm/))(/|$)|.*/__pycache__(/|$)")
_STREAMS = (stat.S_IFIFO, stat.S_IFSOCK)


class Activity:
    def __init__(
        self,
        context: SweepContext,
        worker: str,
        records: list[LogRecord],
        built_from: inputs.Inputs,
        log_path: str,
    ) -> None:
        self._context, self._worker, self._records, self._built_from = context, worker, records, built_from
        self._present, self._counts = Snapshot(context), Counter(record.kind for record in records)
        self._histories = histories.by_path(records)
        # What is in the cache equals what it stands for, and our own package is one dependency.
        ours = [str(cache_folder.directory()), dependencies.PACKAGE, log_path]
        roots = {way(path) + os.sep for path in ours for way in (os.path.abspath, os.path.realpath)}
        self._ours = tuple(root for root in roots if not (context.folder + os.sep).startswith(root))
        # What the point made and removed again is no input, and nor is anything that was in there.
        made = (path for path, history in self._histories.items() if histories.is_scratch(history))
        self._temporary = {os.path.normpath(path) for path in made if not os.path.lexists(path)}
        templates = (re.escape(os.path.normpath(each.subject)) for each in records if each.kind == "template")
        self._templates = re.compile(f"({'|'.join(templates) or '(?!)'})(/|$)".replace("XXXXXX", r"\w{6}"))

    @property
    def written(self) -> set[str]:
        changed = (path for path, each in self._histories.items() if any(map(histories.is_change, each)))
        return {path for path in changed if not self._is_ignored(path)}

    def has_hooked_worker(self) -> bool:
        return {"start", "hooked"} <= {each.kind for each in self._records if each.process == self._worker}

    def states(self) -> Iterator[tuple[str, str | None]]:
        for name in dict.fromkeys(self._names()):
            yield name, self._present.state(name)
        built_from = {histories.tidy(path): state for path, state in self._built_from.items()}
        for path, fingerprint in built_from.items():
            if self._is_input(path):
                yield f"build:{path}", fingerprint
        for path, history in self._histories.items():
            is_covered = path in built_from and not any(map(histories.is_change, history))
            if not is_covered and self._is_input(path):
                yield from filter(None, [histories.dependency(path, history, self._present)])
        for _, _, stamp, folder in histories.listings(self._records):
            if not self._is_ignored(folder):
                name = f"listing:{histories.tidy(folder)}"
                yield name, histories.steady(name, stamp, self._present)

    def doubts(self) -> Iterator[str]:
        """Why the states may not be all that the point depends on."""
        if inputs.UNKNOWN.items() <= self._built_from.items():
            yield "the compiler cannot list all that it read"
        yield from self._unseen_programs()
        for kind, _, stamp, subject in self._records:
            if kind == "unseen":
                yield subject
            elif kind == "symlink" and not self._is_ours(subject):
                yield "it made a symbolic link"
            elif (
                kind == "read" and stat.S_IFMT(log.mode(stamp)) in _STREAMS and not self._is_ignored(subject)
            ):
                yield f"it read from {self._context.shown(subject)}, which is not a file"
        if not self._counts["end"] or self._counts["hooked"] < self._counts["start"]:
            yield "not all of it could be traced"

    def _unseen_programs(self) -> Iterator[str]:
        """Each program that is asked for must be seen to start, and each that starts to be asked for."""
        compiler = dependencies.stamp(str(paths.zig()))  # The toolchain itself reads all that it has read.
        balance, names = Counter[str](), {}
        for kind, process, stamp, path in self._records:
            is_program = kind == "spawn" and stat.S_ISREG(mode := log.mode(stamp)) and mode & 0o111
            if (is_program and stamp != compiler) or (kind == "start" and process != self._worker):
                balance[stamp] += 1 if is_program else -1
                names[stamp] = self._context.shown(path)
        for stamp in +balance:  # It is linked statically, or got an environment without the hooks.
            yield f"what {names[stamp]} reads cannot be seen"
        for stamp in -balance:  # Go's programs, for one, go around the C library.
            yield f"what started {names[stamp]} cannot be followed"

    def _names(self) -> Iterator[str]:
        """The dependencies that are not paths."""
        # Any program but Python may go through its environment unseen.
        if self._counts["start"] > self._counts["python"]:
            yield "environment:"
        for kind, process, _, subject in self._records:
            if kind == "variable" and subject not in _IDLE_VARIABLES:
                # The worker is given its search path, and each search is a dependency.
                if (process, subject) != (self._worker, "PYTHONPATH"):
                    yield f"variable:{subject}"
            elif kind in ("environment", "argv"):
                yield f"{kind}:"
            elif kind == "read" and subject.startswith("/proc/") and subject.endswith("/environ"):
                yield "environment:"
            elif kind in ("import", "submodule"):
                yield from self._searches(kind, process, subject)

    def _searches(self, kind: str, process: str, place: str) -> Iterator[str]:
        folder, module = os.path.split(place)
        is_on_path = kind == "import" and os.path.normpath(folder) in self._context.search_path
        if is_on_path:
            yield f"import:{module}"
        if not (is_on_path and process == self._worker) and not self._is_ignored(place):
            yield f"module:{place}"

    def _is_input(self, path: str) -> bool:
        return not self._is_ignored(path) and not histories.is_scratch(self._histories.get(path, []))

    def _is_ours(self, path: str) -> bool:
        return (os.path.normpath(path) + os.sep).startswith(self._ours)

    def _is_ignored(self, path: str) -> bool:
        path = os.path.normpath(path)
        if self._is_ours(path) or _NO_INPUT.match(path) or self._templates.match(path):
            return True
        while path not in self._temporary and (parent := os.path.dirname(path)) != path:
            path = parent
        return path in self._temporary
