"""Programs built from source for `wavetank run`, kept until a file that they depend on changes."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from wavetank.frontends.hip import library
from wavetank.support import cache, cached_folders, files
from wavetank.toolchain import command_line, compiler, host

_SECTION = "programs"


def cached(sources: Sequence[Path], arguments: Sequence[str], flags: Sequence[str]) -> Path:
    line = command_line.parse([*arguments, *(os.path.join(os.curdir, source) for source in sources), *flags])
    runtime, name = library.folder(), sources[0].stem.lstrip(".") or "main"
    key = compiler.build_key(os.getcwd(), repr((line, host.find(), runtime)))
    entry = compiler.lookup(_SECTION, key)
    folder = entry and cached_folders.find(_SECTION, entry["folder"])
    if not entry or not folder:
        entry, folder = _build(line, name)
        compiler.store(_SECTION, key, entry)
    if entry["warnings"]:
        print(entry["warnings"], file=sys.stderr)
    if not os.access(folder / name, os.X_OK):  # The cache came out of an archive that keeps no modes.
        (folder / name).chmod(0o700)
    with suppress(OSError):  # A finding quotes a source that has no checksum only if it is the older.
        if any(source.stat().st_mtime > (folder / name).stat().st_mtime for source in sources):
            os.utime(folder / name)
    return folder / name


def _build(line: command_line.CommandLine, name: str) -> tuple[dict[str, Any], Path]:
    from wavetank.toolchain import programs
    from wavetank.toolchain.tools import new_workspace

    with new_workspace() as workspace:
        line.output = str(workspace.folder / name)
        built = programs.build(line, library.link_arguments, list_inputs=True)
        program = Path(line.output).read_bytes()
    # Named by its contents, so that it never replaces a program that another process is about to run.
    key = cache.key(name, program)
    folder = cached_folders.kept(
        _SECTION, key, "[!.]*", lambda draft: files.write_bytes(draft / name, program, 0o700)
    )
    return {"folder": key, "inputs": built.inputs, "warnings": built.warnings}, folder
