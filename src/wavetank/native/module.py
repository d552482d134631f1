"""The text of an LLVM module while it is being emitted."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

_state = threading.local()


class Site(NamedTuple):
    """A line of Python that code is emitted for."""

    function: str
    file: str
    line: int


class Module:
    def __init__(self) -> None:
        self.symbols: dict[str, str] = {}  # Name to declaration or definition.
        self.imports: set[str] = set()  # Shared functions, as "python.module:qualified.name".
        self._alias_classes: dict[str, int] = {}

    def alias_tag(self, name: str) -> str:
        """Metadata which promises that memory accessed under one name is never accessed under another."""
        number = self._alias_classes.setdefault(name, 1 + 2 * len(self._alias_classes))
        return f", !tbaa !{number}"

    def text(self) -> str:
        lines = [*self.symbols.values(), '!0 = !{!"memory"}']
        for name, number in self._alias_classes.items():
            lines.append(f"!{number} = !{{!{number + 1}, !{number + 1}, i64 0}}")
            lines.append(f'!{number + 1} = !{{!"{name}", !0, i64 0}}')
        return "\n".join(lines)

    @contextmanager
    def define(self, name: str, result: str, parameters: Sequence[str], traits: str = "") -> Iterator["Body"]:
        """Emit a function inside the block. Its parameters are %p0, %p1 and so on."""
        outer, body = getattr(_state, "body", None), Body(self)
        _state.body = body
        self.symbols[name] = ""  # Known already, for a recursive call.
        try:
            yield body
        finally:
            _state.body = outer
        listed = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(parameters))
        header = f'define {result} @"{name}"({listed}) nounwind {traits} {{'
        self.symbols[name] = "\n".join([header, *body.slots, *body.lines, "unreachable", "}"])


class Body:
    """One function's instructions."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.slots: list[str] = []
        self.lines: list[str] = []
        self._names = 0
        # For the messages of a checked build: the statement in hand, and the frame that compiles them all.
        self.site = Site("an entry", "", 0)
        self.compiler: FrameType | None = None

    def fresh(self, prefix: str = "v") -> str:
        self._names += 1
        return f"%{prefix}{self._names}"

    def add(self, line: str) -> None:
        self.lines.append(line)

    def compute(self, expression: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {expression}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")

    def leave(self, terminator: str, then: str | None = None) -> None:
        """End the block, and go on in the block `then` or in an unreachable one."""
        self.add(terminator)
        self.start(then or self.fresh("dead"))


def body() -> Body:
    """The function that this thread is emitting."""
    current: Body = _state.body
    return current


def emitting() -> bool:
    return getattr(_state, "body", None) is not None
