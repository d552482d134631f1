"""Compiling through the cache. A warm call reads a few files and starts no process."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack

from wavetank.binary import CodeObject
from wavetank.support import cache, files
from wavetank.toolchain import device_libraries, inputs, options
from wavetank.toolchain.source import load

_SECTION = "kernels"


def compile(
    source: files.PathLike,
    *,
    target: str,
    lang: str | None = None,
    wave: int | None = None,
    cu_mode: bool = False,
    defines: Mapping[str, Any] | None = None,
    flags: Sequence[str] = (),
) -> CodeObject:
    """Compile a .hip, .cu, .cpp, .cl or .s file, or source text in `lang`, to a linked code object."""
    chosen = options.check(target, wave, cu_mode, defines, flags)
    unit = load(source, lang)
    key = build_key(repr(chosen), unit.path, unit.language, unit.text)
    entry = lookup(_SECTION, key)
    if entry is None:
        from wavetank.toolchain import build

        entry = build.build(unit, chosen)._asdict()
        store(_SECTION, key, entry)
    return CodeObject(entry["data"], unit.name, entry["sources"], entry["warnings"], entry["typed"])


def linked(code: CodeObject) -> CodeObject:
    """A code object as the linker would leave it; the same one if it is linked already."""
    if not code.relocatable:
        return code
    key = cache.key(inputs.toolchain_key(), code.data)
    data = cache.read(_SECTION, key)
    if data is None:
        from wavetank.toolchain import build

        data = build.link(code)
        cache.write(_SECTION, key, data)
    return CodeObject(data, code.name, code.sources)


def build_key(*parts: str) -> str:
    """A key that also covers what a build takes from this machine, other than files."""
    variables = [os.environ.get(variable, "") for variable in inputs.VARIABLES]
    return cache.key(inputs.toolchain_key(), repr(device_libraries.installed()), *variables, *parts)


def lookup(section: str, key: str) -> dict[str, Any] | None:
    """A build's entry, if none of its "inputs" has changed."""
    stored = cache.read(section, key)
    if stored is None:
        return None
    entry: dict[str, Any] = msgpack.unpackb(stored, unicode_errors="surrogateescape")
    if not inputs.unchanged(entry["inputs"]):
        return None
    inputs.note(entry["inputs"])
    return entry


def store(section: str, key: str, entry: dict[str, Any]) -> None:
    inputs.note(entry["inputs"])
    cache.write(section, key, msgpack.packb(entry, unicode_errors="surrogateescape"))
