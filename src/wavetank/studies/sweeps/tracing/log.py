"""The log that the hooks append to. A record is four fields, each ended by a zero byte."""

import os
from contextlib import suppress
from typing import NamedTuple


class LogRecord(NamedTuple):
    """The kinds whose subject is a path have a stamp of what was there before the call:

    look, read, list    It asked about the path, opened it, or listed the folder.
    write, append       It set or extended the contents.
    create              It made a file or a folder, unless there was one.
    symlink             It made a symbolic link.
    move                It renamed the path to that of the `write` that follows.
    template            It made a file or a folder with other letters for the Xs.
    spawn, start        It asked for a program to be run; the linker started one.

    The others:

    hooked, python      `calls.c`, or the hook for Python, is at work in this process.
    import, submodule   It sought a module at this path, less its suffix.
    index               Its next listing of this folder only serves such searches.
    variable            It asked for this variable of the environment.
    environment, argv   It went through all of the variables, or read the command line.
    unseen              It did this, and we cannot tell what it learnt.
    end                 The point is over.
    """

    kind: str
    process: str
    stamp: str  # As `dependencies.stamp` gives it.
    subject: str


def take(path: str) -> list[LogRecord]:
    """The records so far, which are removed. One that is cut short is left out."""
    try:
        with open(path, "r+b") as stream:
            fields = iter(os.fsdecode(stream.read()).split("\0")[:-1])
            stream.truncate(0)
    except OSError:
        return []
    return list(map(LogRecord._make, zip(fields, fields, fields, fields, strict=False)))


def add(path: str, kind: str) -> None:
    with suppress(OSError), open(path, "ab") as stream:
        stream.write(f"{kind}\0{os.getpid()}\0\0\0".encode())


def mode(stamp: str) -> int:
    return int(stamp.partition(" ")[0] or "0", 16)
