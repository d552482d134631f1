"""The plain values in the user's own modules, such as `config.N`, which the caller may have set.

A worker imports those modules afresh, and would otherwise compute with what their files say.
"""

import argparse
import importlib
import inspect
import os
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import cloudpickle
import numpy as np

from wavetank.studies.sweeps import dependencies

ModuleSettings = list[
    tuple[str, str | None, str, object]
]  # A module, a class or function in it, a name, a value.

_PLAIN = (type(None), int, float, complex, str, bytes, range, PurePath, np.generic, np.dtype)
_NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_DEEPEST = 16

# By the id of a module's spec, which a reload renews: the spec, and the stamp of its file at the first sweep.
_first_stamps: dict[int, tuple[object, str]] = {}
_applied: set[tuple[str, str | None, str]] = set()


def collect(named: Iterable[object], words: set[str]) -> ModuleSettings:
    """Those that code could name, in the modules that can be reached from `named` and `words`."""
    modules, words = _reached(named, set(words))
    found: ModuleSettings = []
    for name, module in sorted(modules.items()):
        if not _is_edited(module):  # Or else what we hold is out of date, and the file is what is meant.
            owners = {None: module} | {key: each for key, each in vars(module).items() if _is_of(each, name)}
            found += [
                (name, place, key, value)
                for place, owner in owners.items()
                for key, value in vars(owner).items()
                if key in words and not key.startswith("_") and _is_plain(value)
            ]
    return found


def apply(settings: ModuleSettings) -> None:
    """Once in each process: what a module does with its values after that is its own affair."""
    for module, place, name, value in settings:
        if (module, place, name) not in _applied:
            _applied.add((module, place, name))
            with suppress(ImportError, AttributeError):  # If the function needs it, that will say so.
                owner = importlib.import_module(module)
                _set(owner if place is None else getattr(owner, place), name, value)


def _set(owner: object, name: str, value: object) -> None:
    """An equal value stays, since other modules may hold that very object."""
    own = vars(owner).get(name, object())
    if not _is_plain(own) or cloudpickle.dumps(own) != cloudpickle.dumps(value):
        setattr(owner, name, value)


def _reached(named: Iterable[object], words: set[str]) -> tuple[dict[str, types.ModuleType], set[str]]:
    modules: dict[str, types.ModuleType] = {}
    pending = [*named, *(sys.modules.get(word) for word in words)]  # A function may import inside itself.
    seen: set[int] = set()
    while pending:
        value = pending.pop()
        name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        if id(value) in seen or not isinstance(name, str) or not _is_users(sys.modules.get(name)):
            continue
        seen.add(id(value))
        modules[name] = module = sys.modules[name]
        fresh = {word for function in _functions(value) for word in _words(function.__code__)}
        words |= fresh
        pending += [module, *(sys.modules.get(word) for word in fresh)]
        pending += value.__mro__ if isinstance(value, type) else [type(value)]
        pending += [each for one in modules.values() for key, each in vars(one).items() if key in words]
    return modules, words


def _functions(value: Any) -> Iterator[types.FunctionType]:
    for each in vars(value).values() if isinstance(value, type) else [value]:
        each = each.fget if isinstance(each, property) else each
        each = each.__func__ if isinstance(each, classmethod) else each
        each = inspect.unwrap(each) if callable(each) else each
        if inspect.isfunction(each):
            yield each


def _words(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        yield from _words(each) if inspect.iscode(each) else [each] if isinstance(each, str) else ()


def _is_users(module: types.ModuleType | None) -> bool:
    """Whether a worker imports it, and from a file that is not installed."""
    file = vars(module).get("__file__") if inspect.ismodule(module) else None
    if not isinstance(file, str) or module is sys.modules.get("__main__") or not file.endswith(".py"):
        return False
    return not dependencies.is_installed(file)


def _is_edited(module: types.ModuleType) -> bool:
    stamp = dependencies.stamp(os.fspath(module.__file__ or ""))
    return _first_stamps.setdefault(id(module.__spec__), (module.__spec__, stamp))[1] != stamp


def _is_of(value: object, module: str) -> bool:
    is_owner = type(value) is type or inspect.isfunction(value) or inspect.isabstract(value)
    return is_owner and value.__module__ == module


def _is_record(value: object) -> bool:
    """An instance of a class of the user's, with no base from elsewhere that may hold more than we see."""
    is_own = all(_is_users(sys.modules.get(each.__module__)) for each in type(value).__mro__[:-1])
    return is_own and hasattr(value, "__dict__")


def _is_plain(value: Any, depth: int = 0) -> bool:
    if isinstance(value, _PLAIN) or (type(value) is np.ndarray and not value.dtype.hasobject):
        return True
    if type(value) in (list, tuple, set, frozenset):
        inner = value
    elif type(value) is dict:
        inner = value.items()
    elif type(value) in _NAMESPACES or _is_record(value):
        inner = vars(value).values()
    else:
        return False
    return depth < _DEEPEST and all(_is_plain(each, depth + 1) for each in inner)
