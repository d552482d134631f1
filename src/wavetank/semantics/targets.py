"""How an emitter asks about its target, while targets that would get the same answers share one handler.

A definition names what it will ask with `alike=agreeing_on(...)`. Its form then holds the first base of each
such group, and to ask anything on which the group differs is an error.
"""

import functools
from typing import TYPE_CHECKING

from wavetank.isa import targets
from wavetank.isa.targets import Target
from wavetank.semantics.registry import DEFINITIONS, Alike

if TYPE_CHECKING:
    from wavetank.semantics.context import Context


def _answer(name: str, question: str) -> object:
    """A target's feature or table of that name."""
    target = targets.target(name)
    if question in targets.FEATURES:
        return target.has(question)
    return tuple(target.table(question).items()) if target.has_table(question) else None


@functools.cache
def agreeing_on(*questions: str) -> Alike:
    """The groups of bases that have the same of these features and tables."""
    groups: dict[tuple[object, ...], list[str]] = {}
    for base in targets.BASES:
        groups.setdefault(tuple(_answer(base, question) for question in questions), []).append(base)
    return tuple(map(tuple, groups.values()))


def asking(c: "Context", *questions: str) -> Target:
    """The target, to be asked for these features and tables and no others."""
    return _checked(c.form.name, c.form.target, questions)


def has(c: "Context", feature: str) -> bool:
    return asking(c, feature).has(feature)


@functools.cache
def _checked(mnemonic: str, base: str, questions: tuple[str, ...]) -> Target:
    if not base:
        raise ValueError(
            f"{mnemonic} asks for {', '.join(questions)}, and so must be defined with uses_target"
        )
    group = next((group for group in DEFINITIONS[mnemonic].alike if base in group), (base,))
    sharers = [name for name in targets.NAMES if targets.representative(name) in group]
    for question in questions:
        if len({_answer(name, question) for name in sharers}) > 1:
            raise ValueError(f"{mnemonic} asks for {question}, in which the targets of one handler differ")
    return targets.target(base)
