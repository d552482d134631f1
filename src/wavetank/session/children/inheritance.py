"""The variables of a wrapped program, and the library that keeps them in all its processes."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from wavetank.session import dynamic_loader
from wavetank.session.children.joining import SESSION_VARIABLE
from wavetank.support import cache, cached_folders
from wavetank.toolchain import host

SEEDS_VARIABLE = "WAVETANK_FIXED_SEEDS"  # For seeds.c, and for sitecustomize.

_HERE = Path(__file__).parent
_NAME = "libwavetank-children.so"
_RULES_FILE = "environment"
# exec.c's rules: our entry leads the list, is anywhere in it, or is the value unless there is another.
_LEADS, _IS_LISTED, _IS_DEFAULT = "^", "+", "?"
_LISTS = {
    "PYTHONPATH": _LEADS,
    "LD_LIBRARY_PATH": _LEADS,
    "LD_PRELOAD": _IS_LISTED,
    "ASAN_OPTIONS": _IS_LISTED,
}


def keeping(private: str, before: Mapping[str, str], ours: Mapping[str, str]) -> dict[str, str]:
    """The environment `before` with `ours`, in which a list ends with what it was before."""
    whole = {**before, **ours}
    if not host.is_supported():
        return whole
    added = dynamic_loader.preloading(folder() / _NAME)
    whole |= dynamic_loader.ahead(added, whole)
    rules = []
    for name in dict.fromkeys([*ours, *added]):
        value = whole[name]
        if name in _LISTS and before.get(name):
            value = value.removesuffix(os.pathsep + before[name])
        rules.append(os.fsencode(f"{_LISTS.get(name, _IS_DEFAULT)}{name}={value}\0"))
    Path(private, _RULES_FILE).write_bytes(b"".join(rules))
    return whole


@functools.cache
def _key() -> str:
    sources = [*_HERE.glob("*.c"), Path(__file__), _HERE.parent / "c_libraries.py"]
    return cache.key(*(path.read_bytes() for path in sorted(sources)))


def folder() -> Path:
    return cached_folders.kept("hip", f"children-{_key()}", _NAME, _build)


def _build(target: Path) -> None:
    from wavetank.session import c_libraries

    names = f'#define SESSION_VARIABLE "{SESSION_VARIABLE}"\n#define RULES_FILE "{_RULES_FILE}"\n'
    names += f'#define SEEDS_VARIABLE "{SEEDS_VARIABLE}"\n'
    with c_libraries.building("the library for programs' children", _HERE) as builder:
        sources = sorted(_HERE.glob("*.c"))
        builder.link(
            target / _NAME, *(builder.compile(each.stem, names + each.read_text()) for each in sources)
        )
