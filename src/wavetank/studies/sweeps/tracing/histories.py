"""What a point did with each path, in order, and how it therefore depends on what is there."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from wavetank.studies.sweeps import dependencies
from wavetank.studies.sweeps.dependencies import UNSTEADY, Snapshot
from wavetank.studies.sweeps.tracing import log
from wavetank.studies.sweeps.tracing.log import LogRecord
from wavetank.support import files

History = list[LogRecord]

_WRITES = ("write", "append", "create")
_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]+\.pyc$")


def by_path(records: Iterable[LogRecord]) -> dict[str, History]:
    found: dict[str, History] = defaultdict(list)
    moving: dict[str, str] = {}  # By process.
    for record in records:
        if record.kind not in ("look", "read", "move", "spawn", "start", *_WRITES):
            continue
        kind, path = record.kind, tidy(record.subject)
        if kind == "read" and (module := _BYTECODE.search(path)):
            # Python has compared the bytecode with its source, so that stands for it.
            path = f"{path[: module.start()]}{module[1]}.py"
            record = record._replace(stamp=found[path][-1].stamp if found[path] else dependencies.stamp(path))
        elif kind == "move":
            moving[record.process] = path
        elif kind == "write" and files.DRAFT_PREFIX in moving.pop(record.process, ""):
            # Before we replace a file for the user, we look whether it is ours, which decides no result.
            # The point may have looked too, so the file still counts if it is read back.
            found[path].clear()
            record = record._replace(kind="append")
        elif kind == "write" and record.stamp and record.stamp == dependencies.stamp(path):
            record = record._replace(kind="look")  # It failed.
        found[path].append(record)
    return found


def listings(records: Iterable[LogRecord]) -> Iterator[LogRecord]:
    """Less those that serve Python's search for modules, as all do until its hook is in place."""
    pending: dict[str, list[LogRecord]] = defaultdict(list)
    excused: Counter[tuple[str, str]] = Counter()
    for record in records:
        kind, process, _, folder = record
        if kind == "start":
            yield from pending.pop(process, ())
        elif kind == "python":
            pending.pop(process, None)
        elif kind == "index":
            excused[process, tidy(folder)] += 1
        elif kind == "list" and excused[process, tidy(folder)]:
            excused[process, tidy(folder)] -= 1
        elif kind == "list":
            pending[process].append(record)
    for rest in pending.values():
        yield from rest


def dependency(path: str, history: History, present: Snapshot) -> tuple[str, str | None] | None:
    """Its name and state, unless the point only wrote there."""
    name = f"file:{path}"
    first_change = next((place for place, each in enumerate(history) if is_change(each)), len(history))
    before, after = history[:first_change], history[first_change:]
    stamps = {each.stamp for each in before}
    if any(each.stamp and each.kind != "look" and not _is_folder(each) for each in before):
        return name, steady(name, stamps.pop(), present) if len(stamps) == 1 else UNSTEADY
    if after:
        # It may have made the file because it was missing, or read it back. Then it must stay as it is.
        is_input = before or any(each.kind not in _WRITES for each in after)
        return (name, present.state(name)) if is_input else None
    if "" in stamps:
        return name, None if len(stamps) == 1 else UNSTEADY
    if _is_folder(before[0]):
        return name, present.state(name) or UNSTEADY
    if present.context.is_software(name):  # Each machine of a cluster may have its own copy.
        return name, steady(name, before[0].stamp, present)
    # It saw only the size and the times, as make does. The file may be too large to read.
    return f"stamp:{path}", before[0].stamp


def steady(name: str, stamp: str, present: Snapshot) -> str | None:
    """The present state of a path, if that is the one that the point met."""
    state = present.state(name)
    return state if dependencies.stamp(name.partition(":")[2]) == stamp else UNSTEADY


def is_change(record: LogRecord) -> bool:
    return record.kind in _WRITES and not (record.kind == "create" and record.stamp)


def is_scratch(history: History) -> bool:
    """Whether the point made the file afresh before it knew anything of it."""
    return bool(history) and history[0].kind != "append" and is_change(history[0])


def tidy(path: str) -> str:
    """One spelling for each path. A ".." stays, since it may follow a link."""
    return re.sub(r"/\.?(?=/|$)", "", path) or os.sep


def _is_folder(record: LogRecord) -> bool:
    return stat.S_ISDIR(log.mode(record.stamp))
