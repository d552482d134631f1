"""Reads the effects at the end of an opcode's row. tables/README.md lists the words."""

import re
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import Any

from wavetank.isa.effects import (
    Access,
    Atomic,
    Barrier,
    Cache,
    Control,
    Effects,
    Logic,
    Operation,
    Scope,
    Shape,
    Space,
)

_TYPE = re.compile(r"(?P<type>(?:[biuf]|bf|xf|fp|iu)\d+)(?:x(?P<elements>\d+))?")
_CONDITIONS = frozenset(
    [
        "f",
        "lt",
        "eq",
        "le",
        "gt",
        "lg",
        "ne",
        "ge",
        "o",
        "u",
        "nge",
        "nlg",
        "ngt",
        "nle",
        "neq",
        "nlt",
        "t",
        "class",
        "bit0",
        "bit1",
        "scc0",
        "scc1",
        "vccz",
        "vccnz",
        "execz",
        "execnz",
        "debug",
        "halves",
    ]
)
_SPACES = {
    "FLAT": Space.FLAT,
    "GLOBAL": Space.GLOBAL,
    "SCRATCH": Space.SCRATCH,
    "MUBUF": Space.BUFFER,
    "MTBUF": Space.BUFFER,
    "MIMG": Space.IMAGE,
    "DS": Space.LDS,
    "LDSDIR": Space.LDS,
}
# What a row starts with. It may have one of each field, and needs at least one.
_KINDS: dict[str, tuple[str, Enum]] = {
    member.name.lower(): (field, member)
    for field, members in (("operation", Operation), ("access", Access), ("control", Control))
    for member in members
    if member.name not in ("NONE", "NEXT")
}
_FLAGS = frozenset(name for name, default in Effects._field_defaults.items() if default is False)
_TYPED = frozenset(
    _KINDS[word][1]
    for word in [
        "move",
        "select",
        "swap",
        "pack",
        "shift",
        "logic",
        "add",
        "subtract",
        "multiply",
        "multiply_add",
        "transcendental",
        "dot",
        "matrix",
        "min_max",
        "compare",
        "convert",
        "arithmetic",
        "interpolate",
    ]
)


def caches(names: str) -> Cache:
    return Cache(sum(Cache[name.upper()] for name in names.split(",")))


def _condition(name: str) -> str:
    if name not in _CONDITIONS:
        raise KeyError(name)
    return name


def _type(name: str) -> str:
    if not _TYPE.fullmatch(name):
        raise KeyError(name)
    return name


_SETTINGS: dict[str, Callable[[str], object]] = {
    "atomic": lambda name: Atomic[name.upper()],
    "barrier": lambda names: Barrier(sum(Barrier[name.upper()] for name in names.split(","))),
    "condition": _condition,
    "discards": caches,
    "invalidates": caches,
    "logic": lambda name: Logic[name.upper()],
    "result": _type,
    "scope": lambda name: Scope[name.upper()],
    "shape": lambda sizes: Shape(*map(int, sizes.split("x"))),
    "space": lambda name: Space[name.upper()],
    "type_b": _type,
    "warms": caches,
    "writes_back": caches,
}
# A setting that says what kind of instruction it is needs no second word for that.
_IMPLIED: dict[str, dict[str, Enum]] = {
    "atomic": {"access": Access.ATOMIC},
    "invalidates": {"access": Access.CACHE},
    "discards": {"access": Access.CACHE},
    "writes_back": {"access": Access.CACHE},
    "logic": {"operation": Operation.LOGIC},
    "warms": {"operation": Operation.WARM},
}


@cache
def parse(words: str, encoding: str) -> Effects:
    """Raises `ValueError` for a word that is unknown, and for a row that leaves something unsaid."""
    fields: dict[str, Any] = {}
    for word in words.split():
        try:
            fields |= _meaning(word)
        except KeyError:
            raise ValueError(f"{word!r} is no effect") from None
    fields.setdefault("result", fields.get("type", ""))
    effects = Effects(**fields)
    if encoding in _SPACES and (effects.touches_memory or effects.access is Access.QUERY):
        effects = effects._replace(space=fields.get("space", _SPACES[encoding]))
    if lacking := _lacking(effects):
        raise ValueError(f"the effects {words!r} lack {lacking}")
    return effects


def _meaning(word: str) -> dict[str, Any]:
    name, _, value = word.partition("=")
    if value:
        return {name: _SETTINGS[name](value), **_IMPLIED.get(name, {})}
    if word in _FLAGS:
        return {word: True}
    if typed := _TYPE.fullmatch(word):
        return {"type": typed["type"], "elements": int(typed["elements"] or 1)}
    field, member = _KINDS[word]
    return {field: member}


def _lacking(effects: Effects) -> str:
    operation, access, control = effects.operation, effects.access, effects.control
    if (operation, access, control, effects.barrier) == Effects()[:4]:
        return "an operation, an access, a control or a barrier"
    if operation in _TYPED and not effects.type:
        return "a type"
    if operation is Operation.MATRIX and not effects.shape:
        return "a shape"
    if (operation is Operation.COMPARE or control is Control.CONDITIONAL_BRANCH) and not effects.condition:
        return "a condition"
    if access is Access.ATOMIC and effects.atomic is Atomic.NONE:
        return "the kind of atomic"
    if access is Access.CACHE and not (effects.invalidates or effects.writes_back or effects.discards):
        return "the caches"
    return "a space" if effects.touches_memory and effects.space is Space.NONE else ""
