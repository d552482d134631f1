"""Reads in a kernel's TritonGPU IR which arguments each line's accesses use, and whether they are masked.

The IR is Triton's own and may change, so whatever is not recognised counts as anything that it could be.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from wavetank.isa.effects import Access
from wavetank.sanitizer.intent import UNKNOWN, Statement, StatementKey

_NAME = r"%[\w$.-]+"
_VALUE = re.compile(rf"{_NAME}(?:#\d+)?")
_OPERATION = re.compile(rf'\s*(?:((?:{_NAME}(?::\d+)?(?:, )?)+) = )?"?(\w+\.[\w.]+)"?(.*)')
_ALIAS = re.compile(r"^(#\w+) = (.*)$", re.MULTILINE)
_LOCATION = re.compile(r"loc\((#loc\d*)\)$")
_FILE_LINE = re.compile(r'"([^"]*)":(\d+):\d+')
_BUFFER_ADDRESS = re.compile(rf"({_VALUE.pattern})\[({_VALUE.pattern})\](,| mask\b)?")
_TENSOR = re.compile(r"tensor<((?:\d+x)+)\w+, (#\w+)>")
_BLOCKED = re.compile(
    r"#ttg\.blocked<{sizePerThread = \[(.*?)\], threadsPerWarp = \[(.*?)\], warpsPerCTA = \[(.*?)\]"
)

_EVERY_ACCESS = (Access.LOAD, Access.STORE, Access.ATOMIC)
_ACCESSES = {
    **dict.fromkeys(
        ["load", "buffer_load", "buffer_load_to_local", "async_copy_global_to_local"], (Access.LOAD,)
    ),
    **dict.fromkeys(["store", "buffer_store"], (Access.STORE,)),
    # An atomic may become a loop that starts with a load, or a plain store.
    **dict.fromkeys(["atomic_rmw", "atomic_cas", "buffer_atomic_rmw", "buffer_atomic_cas"], _EVERY_ACCESS),
}
_MAY_ACCESS = re.compile(r"^(?!local_).*(load|store|atomic|copy|asm|extern)")

# Where a value may come from, besides the positions of the kernel's arguments.
_ANY_ARGUMENT, _NO_ARGUMENT = -1, -2


def read(text: str, is_pointer: list[bool]) -> dict[StatementKey, Statement]:
    """`is_pointer` has an item for each of the kernel's arguments."""
    aliases = dict(_ALIAS.findall(text))
    found: dict[StatementKey, Statement] = {}
    for function in re.split(r"^\s*tt\.func ", text, flags=re.MULTILINE)[1:]:
        head, *body = function.split("\n")
        flow = _Flow(head, body)
        if head.startswith("public") and len(flow.arguments) != len(is_pointer):
            return {}
        for name, rest in flow.accesses:
            if (place := _place(rest, aliases)) is None:
                return {}  # Its instructions could seem to be those of any line.
            statement = _statement(name, rest, flow, is_pointer, aliases) if name in _ACCESSES else UNKNOWN
            for access in _ACCESSES.get(name, _EVERY_ACCESS):
                key = (*place, access)
                found[key] = _either(found.get(key, statement), statement)
    return found


class _Flow:
    """Which values each value of a function is computed from. Names that are used twice are taken as one."""

    def __init__(self, head: str, body: list[str]) -> None:
        self.arguments = _VALUE.findall(head) if head.startswith("public") else []
        self.accesses: list[tuple[str, str]] = []  # The name of each operation, and the rest of its line.
        self._sources: dict[str, set[str | int]] = defaultdict(set)
        self._sources.update({name: {number} for number, name in enumerate(self.arguments)})
        self._open: list[list[list[str]]] = []  # For each open region, the values that each yield feeds.
        for line in body:
            self._take(line)

    def origins(self, values: Iterable[str]) -> set[int]:
        pending: list[str | int] = list(values)
        seen = set(pending)
        while pending:
            if isinstance(value := pending.pop(), str):
                new = self._sources.get(value, {_ANY_ARGUMENT}) - seen
                seen |= new
                pending += new
        return {each for each in seen if isinstance(each, int)}

    def _take(self, line: str) -> None:
        if line.lstrip().startswith("^"):
            for value in _VALUE.findall(line):
                self._sources[value].add(_ANY_ARGUMENT)
        elif match := _OPERATION.match(line):
            self._define(_results(match[1] or ""), match[2], match[3])
        elif self._open and line.lstrip().startswith("}") and not line.endswith("{"):
            self._open.pop()

    def _define(self, results: list[str], operation: str, rest: str) -> None:
        operands: list[str] = _VALUE.findall(rest)
        name = operation.partition(".")[2]
        sources: set[str | int] = set(operands)
        if rest.endswith("{"):
            self._open.append([[result] for result in results] if operation in ("scf.for", "scf.if") else [])
            sources = set() if self._open[-1] else {_ANY_ARGUMENT}
        if operation == "scf.for":
            self._enter_loop(operands, rest)
        elif operation == "scf.yield" and self._open:
            for targets, operand in zip(self._open[-1], operands, strict=False):
                for target in targets:
                    self._sources[target].add(operand)
        elif name in _ACCESSES or _MAY_ACCESS.match(name):
            self.accesses.append((name, rest))
            sources = {_NO_ARGUMENT} if rest.count("!tt.ptr<") > 1 else set()
        elif name in ("int_to_ptr", "call"):
            sources = {_NO_ARGUMENT}
        elif name == "select":
            sources = set(operands[1:])
        for result in results:
            self._sources[result] |= sources

    def _enter_loop(self, operands: list[str], rest: str) -> None:
        counter, start, _, step = operands[:4]
        self._sources[counter] |= {start, step}
        carried = re.findall(rf"({_NAME}) = ({_VALUE.pattern})", rest.partition("iter_args")[2])
        for targets, (value, first) in zip(self._open[-1], carried, strict=False):
            targets.append(value)
            for target in targets:
                self._sources[target].add(first)


def _results(text: str) -> list[str]:
    """A name such as %x:2 stands for %x#0 and %x#1."""
    found = []
    for name, count in re.findall(rf"({_NAME})(?::(\d+))?", text):
        found += [f"{name}#{number}" for number in range(int(count))] if count else [name]
    return found


def _place(rest: str, aliases: dict[str, str]) -> tuple[str, int] | None:
    """The innermost file and line. The line table charges those of Triton's own library to their callers."""
    match = _LOCATION.search(rest)
    text = aliases.get(match[1], "") if match else ""
    while (inner := re.search(r"#loc\d*", text)) and "fused" not in text:
        text = aliases.get(inner[0], "")
    place = _FILE_LINE.search(text)
    if place is None or "/triton/language/" in place[1]:
        return None
    return re.split(r"[/\\]", place[1])[-1], int(place[2])


def _statement(
    name: str, rest: str, flow: _Flow, is_pointer: list[bool], aliases: dict[str, str]
) -> Statement:
    buffer = _BUFFER_ADDRESS.search(rest)
    origins = flow.origins(buffer.group(1, 2) if buffer else _VALUE.findall(rest)[:1])
    pointers = frozenset(each for each in origins if each >= 0 and is_pointer[each])
    numbers = frozenset(each for each in origins if each >= 0) - pointers
    may_mask = not buffer or bool(buffer[3]) or (name != "buffer_load" and _has_spare_threads(rest, aliases))
    if _NO_ARGUMENT in origins:
        return Statement(frozenset(), numbers, may_mask)
    return Statement(None if _ANY_ARGUMENT in origins or not pointers else pointers, numbers, may_mask)


def _has_spare_threads(rest: str, aliases: dict[str, str]) -> bool:
    """Where several threads hold one element, the compiler masks all but one of them in what writes."""
    tensor = _TENSOR.search(rest)
    layout = _BLOCKED.match(aliases.get(tensor[2], "")) if tensor else None
    if not (tensor and layout):
        return True
    sizes, *factors = (
        [int(each) for each in re.findall(r"\d+", part)] for part in (tensor[1], *layout.groups())
    )
    return any(size < math.prod(tile) for size, *tile in zip(sizes, *factors, strict=True))


def _either(first: Statement, second: Statement) -> Statement:
    """An empty set of pointers stands for memory that was not passed, so it too takes in the other."""
    pointers: frozenset[int] | None = (
        frozenset() if frozenset() in (first.pointers, second.pointers) else None
    )
    if first.pointers and second.pointers:
        pointers = first.pointers | second.pointers
    return Statement(pointers, first.numbers | second.numbers, first.may_mask or second.may_mask)
