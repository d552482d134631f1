"""The table from mnemonic to definition."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypedDict, TypeVar, Unpack

from wavetank.isa.instruction import Instruction
from wavetank.native.types import Type
from wavetank.semantics.context import Context

Emitter = TypeVar("Emitter", bound=Callable[[Context], None])
Alike = tuple[tuple[str, ...], ...]


class Definition(NamedTuple):
    """What an operation does, and what its handler's code depends on besides the operands."""

    name: str  # One of its mnemonics, which stands for them all.
    emit: Callable[[Context], None]
    uses_mode: bool = False  # The float bits of MODE.
    uses_target: bool = False
    alike: Alike = ()  # Groups of targets that differ in nothing that it uses, and so share handlers.
    static: tuple[str, ...] = ()  # Immediates that are built into the code instead of read from the op.
    rounds: Type | None = None  # The float type whose rounding mode applies.
    refuse: Callable[[Instruction, str], str | None] | None = None  # Why a use on a target is not simulated.
    called: bool = False  # The JIT never builds it in, and so need not emit it to find that out.


class Traits(TypedDict, total=False):
    uses_mode: bool
    uses_target: bool
    alike: Alike
    static: tuple[str, ...]
    rounds: Type | None
    called: bool
    refuse: Callable[[Instruction, str], str | None]


DEFINITIONS: dict[str, Definition] = {}


def expand(names: str) -> list[str]:
    """Split at spaces and expand braces as a shell does: "v_{min,max}_u16" is two names."""
    result = []
    for name in names.split():
        if found := "{" in name and re.search(r"\{([^{}]*)\}", name):
            for option in found[1].split(","):
                result += expand(name[: found.start()] + option + name[found.end() :])
        else:
            result.append(name)
    return result


def define(names: str, emit: Callable[[Context], None], **traits: Unpack[Traits]) -> None:
    """Give one meaning to an operation under all the names that targets have for it.

    The opcode tables say what exists, so a spelling that no target has is never looked up. One that is
    missing or wrong fails tests/semantics, which runs every mnemonic of every target.
    """
    mnemonics = expand(names)
    definition = Definition(mnemonics[0], emit, **traits)
    for mnemonic in mnemonics:
        if DEFINITIONS.setdefault(mnemonic, definition) is not definition:
            raise ValueError(f"{mnemonic} is defined twice")


def operation(names: str, **traits: Unpack[Traits]) -> Callable[[Emitter], Emitter]:
    """`define`, as a decorator."""

    def register(emit: Emitter) -> Emitter:
        define(names, emit, **traits)
        return emit

    return register
